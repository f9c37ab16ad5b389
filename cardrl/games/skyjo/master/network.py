"""The afterstate network, compiled. `cardrl_baselines` has its twin in PyTorch, for training.

    hidden = relu(embeddings of eight columns + linear(move) + linear(context))
    features = relu(linear(hidden)), and then residual layers
    corrections, sharpness = linear(features)
    chances = softmax((corrections - standings) * stakes * exp(sharpness))

Most inputs and activations are zero, and the layers skip those.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cardrl.engine.intrinsics import lowest_bit, small
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.simd import LANES, add_scaled, loader, nonzero_bits, relu, store
from cardrl.engine.state import seat_after
from cardrl.games.skyjo.master.afterstates import COLUMN_KINDS, FLIPPING, POSITION, SYMBOLS
from cardrl.games.skyjo.master.inputs import (
    CONTEXT_BLOCKS,
    CONTEXT_SIZE,
    INPUTS,
    MOVE_SIZE,
    NOTES,
    TOLD,
    describe_context,
    describe_move,
)
from cardrl.games.skyjo.state import (
    CLEARED,
    COLUMNS,
    HIDDEN,
    LOWEST,
    MAX_PLAYERS,
    NUM_ACTIONS,
    SLOTS,
)

MAX_WIDTH, MAX_DEPTH = 512, 4
OUTPUTS = MAX_PLAYERS + 1
CORRECTION_UNIT = 8
"""Points."""
MAX_SHARPNESS = 2.0

_BLOCKS = MAX_WIDTH // LANES
_OUTPUT_LANES = 16
_CACHE_LINE = 64

NETWORK = np.dtype(
    [
        ("columns", np.float32, (_BLOCKS, 2, len(COLUMN_KINDS), LANES)),
        ("move", np.float32, (_BLOCKS, LANES, LANES)),
        ("context", np.float32, (_BLOCKS, CONTEXT_BLOCKS, LANES, LANES)),
        ("hidden_bias", np.float32, (_BLOCKS, LANES)),
        ("features", np.float32, (_BLOCKS, LANES, LANES)),
        ("features_bias", np.float32, (LANES,)),
        ("residual", np.float32, (MAX_DEPTH, LANES, LANES)),
        ("residual_bias", np.float32, (MAX_DEPTH, LANES)),
        ("outputs", np.float32, (LANES, _OUTPUT_LANES)),
        ("outputs_bias", np.float32, (_OUTPUT_LANES,)),
        ("blocks", np.int64),
        ("depth", np.int64),
    ],
    align=True,
)
"""Weights by input and then by output. The hidden layer is cut into `blocks` of `LANES` units."""

FRAME = np.dtype(
    [
        ("from_context", np.float32, (_BLOCKS, LANES)),
        ("hidden", np.float32, (_BLOCKS, LANES)),
        ("features", np.float32, (LANES,)),
        ("outputs", np.float32, (_OUTPUT_LANES,)),
        ("inputs", INPUTS),
        ("notes", NOTES),
        ("position", POSITION),  # where a decision is to be made
        ("dealing", POSITION),  # that, with a deck to draw from
        ("holding", POSITION),  # that, once a card is picked up
        ("after", POSITION),  # the afterstate that `evaluate` looks at
        ("chances", np.float64, (MAX_PLAYERS,)),  # what it finds: each seat's chance to win
        ("rated", np.float64, (NUM_ACTIONS, MAX_PLAYERS)),  # the same, for each action
        ("best_chances", np.float64, (MAX_PLAYERS,)),
        ("bounds", np.float64, (SLOTS,)),
        ("odds", np.float64, (SYMBOLS,)),  # of drawing each kind
        ("twins", np.int64, (SLOTS,)),  # for each slot, the first one that is just like it
        ("uses", np.int64, (SYMBOLS,)),  # the best action for each kind that might be drawn
    ],
    align=True,
)
"""The working memory for one turn of look-ahead."""

_load = loader(LANES)
_load_outputs = loader(_OUTPUT_LANES)


def _column_features() -> Array:
    low, middle, high = COLUMN_KINDS.T
    counts = np.eye(SYMBOLS)[COLUMN_KINDS].sum(axis=1)
    points = np.where(COLUMN_KINDS < HIDDEN, COLUMN_KINDS + LOWEST, 5) * (COLUMN_KINDS != CLEARED)
    paired = (middle < HIDDEN) & ((low == middle) | (middle == high))
    pair = paired * points[:, 1]
    odd_one = paired * (points.sum(axis=1) - 2 * pair)
    numbers = [*np.sort(points).T / 4 - 1, paired, pair / 4, odd_one / 4]
    numbers += [pair / 4 * counts[:, symbol] for symbol in (HIDDEN, FLIPPING)]
    return np.column_stack([counts, *numbers]).astype(np.float32)


COLUMN_FEATURES = _column_features()
"""Of each kind of column. Two small layers make its embedding from them."""


def aligned(count: int, dtype: np.dtype[Any]) -> Array:
    """Blank records that start on a cache line, which vectors are much quicker to load from."""
    raw = np.zeros(count * dtype.itemsize + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + count * dtype.itemsize].view(dtype)


def pack(weights: Mapping[str, Array], into: Array | None = None) -> Array:
    """The PyTorch network's weights as one `NETWORK` record, with every column's embedding."""
    packed = aligned(1, NETWORK) if into is None else into
    network = packed[0]
    embedded = COLUMN_FEATURES
    for name in ("column.0", "column.2"):
        embedded = np.maximum(embedded @ weights[f"{name}.weight"].T + weights[f"{name}.bias"], 0)
    by_input = _in_blocks(weights["hidden.weight"]).swapaxes(1, 2)
    blocks = network["blocks"] = len(by_input)
    move, context, columns = np.split(by_input, [MOVE_SIZE, -2 * embedded.shape[1]], axis=1)
    if (read := context.shape[1]) not in (CONTEXT_SIZE, CONTEXT_SIZE - TOLD):
        raise ValueError(f"the hidden layer reads {read} inputs of context")
    np.matmul(embedded, columns.reshape(blocks, 2, -1, LANES), out=network["columns"][:blocks])
    network["move"][:blocks, :MOVE_SIZE] = move
    network["context"].reshape(_BLOCKS, -1, LANES)[:blocks, :read] = context
    network["hidden_bias"][:blocks] = _in_blocks(weights["hidden.bias"])
    network["features"][:blocks] = _in_blocks(weights["features.weight"].T)
    network["features_bias"] = weights["features.bias"]
    network["depth"] = sum(name.startswith("residual.") for name in weights) // 2
    for layer in range(network["depth"]):
        network["residual"][layer] = weights[f"residual.{layer}.weight"].T
        network["residual_bias"][layer] = weights[f"residual.{layer}.bias"]
    network["outputs"][:, :OUTPUTS] = weights["outputs.weight"].T
    network["outputs_bias"][:OUTPUTS] = weights["outputs.bias"]
    return packed


def _in_blocks(by_unit: Array) -> Array:
    """Cut the first axis into blocks of `LANES`, filling the last with units that stay zero."""
    spare = np.zeros((-len(by_unit) % LANES, *by_unit.shape[1:]), np.float32)
    return np.concatenate([by_unit, spare]).reshape(-1, LANES, *by_unit.shape[1:])


@inlined
def _add_layer(total: Any, numbers: Array, weights: Array, load: Any) -> Any:
    """`total + numbers @ weights`, for `LANES` numbers."""
    remaining = nonzero_bits(_load(numbers))
    while remaining:
        index = small(lowest_bit(remaining))
        total = add_scaled(total, load(weights[index]), numbers[index])
        remaining &= remaining - 1
    return total


@compiled
def prepare(network: Record, frame: Record, position: Record) -> None:
    """Do the work that all of the mover's afterstates from `position` share."""
    inputs = frame.inputs
    describe_context(position, frame.notes, inputs)
    for block in range(network.blocks):
        total = _load(network.hidden_bias[block])
        for column in range(COLUMNS):
            total = add_scaled(
                total, _load(network.columns[block, 1, inputs.columns[1, column]]), 1
            )
        for part in range(CONTEXT_BLOCKS):
            numbers = inputs.context[part * LANES :]
            total = _add_layer(total, numbers, network.context[block, part], _load)
        store(frame.from_context[block], total)


@compiled
def evaluate(network: Record, frame: Record) -> float:
    """Set `frame.chances` for `frame.after`, and return the mover's."""
    inputs = frame.inputs
    after = frame.after
    describe_move(after, frame.notes, inputs)
    for block in range(network.blocks):
        total = _load(frame.from_context[block])
        for column in range(COLUMNS):
            total = add_scaled(
                total, _load(network.columns[block, 0, inputs.columns[0, column]]), 1
            )
        store(frame.hidden[block], relu(_add_layer(total, inputs.move, network.move[block], _load)))
    total = _load(network.features_bias)
    for block in range(network.blocks):
        total = _add_layer(total, frame.hidden[block], network.features[block], _load)
    store(frame.features, relu(total))
    for layer in range(network.depth):
        total = _load(network.residual_bias[layer])
        total = _add_layer(total, frame.features, network.residual[layer], _load)
        store(frame.features, add_scaled(_load(frame.features), relu(total), 1))
    outputs = frame.outputs
    bias = _load_outputs(network.outputs_bias)
    store(outputs, _add_layer(bias, frame.features, network.outputs, _load_outputs))

    scale = inputs.stakes * np.exp(min(max(outputs[MAX_PLAYERS], -MAX_SHARPNESS), MAX_SHARPNESS))
    own = CORRECTION_UNIT * outputs[0] - inputs.standings[0]
    everyone = frame.chances[after.mover] = 1.0
    for k in range(1, after.num_players):
        log_odds = scale * (CORRECTION_UNIT * outputs[k] - inputs.standings[k] - own)
        odds = frame.chances[seat_after(after, after.mover, k)] = np.exp(min(log_odds, 80.0))
        everyone += odds
    for seat in range(after.num_players):
        frame.chances[seat] /= everyone
    return frame.chances[after.mover]
