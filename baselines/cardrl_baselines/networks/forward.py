"""Calling any network, whether or not it remembers.

A network with a method `initial_state(batch_size)` is recurrent: it takes a state after the masks,
and returns the next one after the values. Here a feed-forward network has the empty state `()`.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

ILLEGAL = -1e9
"""The logit of a masked action."""
Rows = dict[str, Any]
"""Tensors with a row for each decision: `observations`, `masks`, and whatever else is known."""


class Output(NamedTuple):
    logits: Tensor
    values: Tensor


def each(function: Callable[..., Any], first: Any, *others: Any) -> Any:
    """Map `function` over the tensors in some dicts and tuples that are nested alike."""
    if isinstance(first, Tensor):
        return function(first, *others)
    if isinstance(first, dict):
        return {k: each(function, v, *(other[k] for other in others)) for k, v in first.items()}
    make = getattr(first, "_make", tuple)  # A named tuple keeps its names.
    return make(each(function, *parts) for parts in zip(first, *others, strict=True))


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    """It shares the array's memory on the CPU, and does not wait for a GPU."""
    tensor = torch.from_numpy(array)
    return tensor if device.type == "cpu" else tensor.to(device, non_blocking=True)


def device_of(network: nn.Module) -> torch.device:
    tensors = itertools.chain(network.parameters(), network.buffers())
    return next((tensor.device for tensor in tensors), torch.device("cpu"))


def is_recurrent(network: nn.Module) -> bool:
    return hasattr(network, "initial_state")


def call(network: nn.Module, rows: Rows, state: Any = ()) -> tuple[Output, Any]:
    """The masked logits and the values of one decision for each row, and the next state."""
    arguments = rows["observations"].float(), rows["masks"]
    if not isinstance(state, tuple) or state:
        logits, values, after = network(*arguments, state, **_for_the_critic(rows))
        state = each(lambda old, new: new.to(old.dtype), state, after)
    else:
        if isinstance(output := network(*arguments, **_for_the_critic(rows)), Output):
            return output, state  # The slot network has masked its logits itself.
        logits, values = output
    return Output(torch.where(rows["masks"].bool(), logits.float(), ILLEGAL), values.float()), state


def call_in_sequence(network: Any, rows: Rows, sizes: list[int]) -> Output:
    """Run a recurrent network along sequences of decisions, from the `state` of each one's first.

    The rows are in the order of a `PackedSequence`: `sizes[t]` sequences have a decision `t`.
    """
    firsts = each(itemgetter(slice(sizes[0])), (rows["state"], rows["fresh"]))
    state = _restarted(network, *firsts)
    if hasattr(network, "forward_packed"):  # The slot network does most of its work at once.
        packed = rows["observations"], rows["masks"], state, sizes
        return Output(*network.forward_packed(*packed, **_for_the_critic(rows)))
    outputs = []
    steps = (rows[name].split(sizes) for name in ("observations", "masks"))
    for observations, masks in zip(*steps, strict=True):
        state = each(itemgetter(slice(len(masks))), state)
        output, state = call(network, {"observations": observations, "masks": masks}, state)
        outputs.append(output)
    return Output(*map(torch.cat, zip(*outputs, strict=True)))


class SeatStates:
    """A recurrent network's state for each of many seats, which are numbered from 0."""

    def __init__(self, network: Any, device: torch.device) -> None:
        self._network = network
        self._device = device
        self._count = 0
        self._states: Any = None

    def call(self, rows: Rows, numbers: np.ndarray) -> Output:
        """One decision of the seats with these `numbers`, starting afresh where `rows["fresh"]`.

        The states that the decisions were made in are added to `rows`.
        """
        seats = on_device(numbers.astype(np.int64), self._device)
        if (needed := int(numbers.max(initial=0)) + 1) > self._count:
            new = self._network.initial_state(2 * needed - self._count)
            held = [each(lambda part: part.to(self._device), new)]
            held = [self._states, *held] if self._count else held
            self._states = each(lambda *parts: torch.cat(parts), *held)
            self._count = 2 * needed
        stored = each(itemgetter(seats), self._states)
        rows["state"] = _restarted(self._network, stored, rows["fresh"])
        output, after = call(self._network, rows, each(torch.clone, rows["state"]))
        each(lambda kept, new: kept.index_copy_(0, seats, new), self._states, after)
        return output


def _restarted(network: Any, state: Any, fresh: Tensor) -> Any:
    def pick(initial: Tensor, kept: Tensor) -> Tensor:
        return torch.where(fresh.view(-1, *[1] * (kept.ndim - 1)), initial.to(kept), kept)

    return each(pick, network.initial_state(len(fresh)), state)


def _for_the_critic(rows: Rows) -> Rows:
    """The true points of the cards, which only a slot network that `sees_all_cards` is given."""
    return {"points": rows["points"]} if "points" in rows else {}


@contextlib.contextmanager
def using_threads(count: int) -> Iterator[None]:
    """Small networks gain little from threads, and crawl when another program takes a core."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
