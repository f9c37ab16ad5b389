"""A trained policy as one ONNX graph, from the observation and the mask to the probabilities."""

import contextlib
import json
import logging
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import cardrl
from cardrl.agents import onnx_policies
from cardrl.agents.loading import files_of, load_player, saved_policy, split_temperature
from cardrl.agents.policy_files import SavedPolicy
from cardrl.agents.protocol import Seats
from cardrl.agents.trained import masks_in_training
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError, import_extra
from cardrl_baselines.networks.forward import ILLEGAL, call, each, is_recurrent

TIE = 1e-5
"""Logits this close to the best are made equal to it, so that rounding does not choose the move."""
TOLERANCE = 1e-3
CHECKED_GAMES = 8
_MAX_BATCH = 2**21
"""Torch 2.6 needs a bound to trace under. The graph does not keep it."""


class WholePolicy(nn.Module):
    """A network with all that its agent adds: the narrower masks of its training, and a softmax."""

    def __init__(self, network: Any, saved: SavedPolicy, options: Options) -> None:
        super().__init__()
        self.network = network
        self.options = options
        self.layout = saved.game.layout_under(options)
        self.boltzmann = saved.facts.get("boltzmann", 1)
        self.first = network.initial_state(1) if is_recurrent(network) else ()

    def forward(self, observation: Tensor, mask: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        masks = masks_in_training(self.options, self.layout, observation, mask, torch)
        masks = masks.to(torch.int8)
        parts = iter(state)
        rows = {"observations": observation, "masks": masks}
        (logits, _), after = call(self.network, rows, each(lambda _: next(parts), self.first))
        best = logits.amax(1, keepdim=True)
        gaps = torch.where(logits >= best - TIE, 0, (logits - best) / self.boltzmann)
        return gaps.masked_fill(masks == 0, ILLEGAL).softmax(1), *_flat(after)


def exported(spec: str, game: str | None, num_players: int | None, trust_code: bool) -> bytes:
    """The ONNX file of `champion` or of a saved policy, once it has played as its source does."""
    onnx_policies.runtime()
    onnx = import_extra("onnx", "onnx", "Exporting a policy")
    import_extra("onnxscript", "onnx", "Exporting a policy")
    name, temperature = split_temperature(spec)
    saved = _source(str(name), game)
    options = (
        saved.options if num_players is None else replace(saved.options, num_players=num_players)
    )
    source = load_player(saved.agent(trust_code), saved.game, options, temperature=temperature)
    network = source.agent.network
    whole = WholePolicy(network, saved, options).eval()
    step = cardrl.batch(saved.game.id, 3, seed=0, **options.as_arguments()).reset()
    state = _flat(network.initial_state(3) if is_recurrent(network) else ())
    example = torch.tensor(step.observation).float(), torch.tensor(step.action_mask).bool(), *state
    try:
        model = _graph(whole, example)
    except Exception as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise CardrlError(f"torch.onnx cannot export {saved.name}: {cause}") from error
    first = [part.numpy(force=True)[0] for part in _flat(whole.first)]
    declared = {key: options.as_dict()[key] for key in options.SHORTCUTS}
    about = {
        "format": onnx_policies.FORMAT,
        "format_version": onnx_policies.FORMAT_VERSION,
        "game": saved.game.id,
        "num_players": options.num_players,
        "encoding": options.encoding,
        "memory": options.memory_mode,
        "temperature": source.temperature,
        "episode": saved.facts.get("episode", "game"),
        "initial_state": json.dumps([{"dtype": p.dtype.name, "values": p.tolist()} for p in first]),
        "declarations": json.dumps(declared),
        "trained_rules": json.dumps(saved.trained_rules),
        "checksum": onnx_policies.BLANK_CHECKSUM,
    }
    for node in model.graph.node:  # These hold stack traces, with the paths of the user's files.
        node.ClearField("metadata_props")
    onnx.helper.set_model_props(model, {key: str(value) for key, value in about.items()})
    data = onnx_policies.sealed(model.SerializeToString())
    _check(source.agent, onnx_policies.onnx_agent(data, "the export"), saved.game, options)
    return data


def _source(spec: str, game: str | None) -> SavedPolicy:
    is_champion = spec.strip().casefold() == "champion"
    files = files_of(spec)
    if is_champion and game is None:
        raise CardrlError("each game has a champion: say which with --game")
    if is_champion or (files and files[0].suffix not in (".py", ".zip", ".onnx")):
        saved = saved_policy(spec, get_game(game)) if is_champion else SavedPolicy.read(files[0])
        if game is not None and get_game(game) is not saved.game:
            raise CardrlError(f"{spec} plays {saved.game.name}, not {game}")
        if saved.kind == "network":
            return saved
    raise CardrlError(
        f"{spec} cannot be exported: give champion, or the policy file or run folder of a PyTorch "
        "network, as ppo, q and nfsp train"
    )


def _graph(whole: WholePolicy, example: tuple[Tensor, ...]) -> Any:
    batch = {0: torch.export.Dim("batch", max=_MAX_BATCH)}
    count = len(example) - 2
    shapes = (batch, batch, (batch,) * count)[: 2 + bool(count)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), _plain_attention(), warnings.catch_warnings(action="ignore"):
        whole(*example)  # A network may make some tensors at its first call.
        # Only the strict tracer follows `len(observations)` for any batch size.
        program = torch.export.export(whole, example, dynamic_shapes=shapes, strict=True)
        converted: Any = torch.onnx.export(
            program,
            dynamo=True,
            verbose=False,
            input_names=["observation", "action_mask", *(f"state_{i}" for i in range(count))],
            output_names=["probabilities", *(f"next_state_{i}" for i in range(count))],
        )
    return converted.model_proto


@contextlib.contextmanager
def _plain_attention() -> Iterator[None]:
    """ONNX has nothing for the fused operators that torch's transformer layers use in inference."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)


def _check(original: Any, export: Any, game: Game, options: Options) -> None:
    """Let both agents play some games together, in batches of many sizes."""
    # A low temperature would magnify mere rounding.
    source, copy = (load_player(each, game, options, temperature=1) for each in (original, export))
    gaps = []

    class Both:
        name = "exported to ONNX"

        def decide(self, seats: Seats) -> Any:
            expected = source.action_probabilities(seats)
            gaps.append(np.abs(expected - copy.action_probabilities(seats)).max())
            return expected.argmax(axis=1)

    both = Both()
    vars(both).update({key: options.as_dict()[key] for key in options.SHORTCUTS})
    rules: dict[str, Any] = options.as_arguments() | {"rounds": 2, "target": 100}
    cardrl.evaluate(game.id, both, "random", CHECKED_GAMES, **rules)
    if not (gap := np.max(gaps)) <= TOLERANCE:
        raise CardrlError(f"the export's probabilities differ from {source.name}'s by {gap:.2g}")


def _flat(state: Any) -> list[Tensor]:
    parts: list[Tensor] = []
    each(parts.append, state)
    return parts
