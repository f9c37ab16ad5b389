"""Feeding decisions to a network.

Most networks need an observation and a mask. The slot network's memory and critic need more, and
this is the only place that knows it.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from cardrl.engine.jit import Array
from cardrl_baselines.networks.slot import ILLEGAL, Output, SlotNetwork

Inputs = dict[str, Tensor]
"""A row for each decision: `observations`, `masks`, `keys` for its table and seat, and whatever a
feed adds in play so that it can run the network on the decision again."""


class Feed:
    needs_history = False
    """A minibatch must hold all of a seat's decisions, in order."""

    def play(
        self, network: nn.Module, inputs: Inputs, true_points: Callable[[], Array] | None = None
    ) -> Output:
        """Masked logits and values, for decisions as they are made."""
        return self.replay(network, inputs)

    def replay(self, network: nn.Module, inputs: Inputs) -> Output:
        """The same, for decisions that were made before."""
        logits, values = network(inputs["observations"].float(), inputs["masks"])
        return Output(logits.float().masked_fill(inputs["masks"] == 0, ILLEGAL), values.float())


class SlotFeed(Feed):
    def __init__(self, network: SlotNetwork) -> None:
        self.needs_history = network.recall is not None
        self._states: dict[int, Tensor] = {}  # by the observation's size, a row for each key

    def play(
        self, network: nn.Module, inputs: Inputs, true_points: Callable[[], Array] | None = None
    ) -> Output:
        assert isinstance(network, SlotNetwork)
        observations, recalled = inputs["observations"], None
        if network.critic is not None and true_points is not None:
            inputs["points"] = torch.from_numpy(true_points()).to(observations.device).float()
        if network.recall is not None:
            keys, size = inputs["keys"], observations.shape[1]
            states = self._states.get(size, network.recall.blank(0, size))
            if (missing := int(keys.max()) + 1 - len(states)) > 0:
                states = self._states[size] = torch.cat(
                    [states, network.recall.blank(missing, size)]
                )
            inputs["state"] = states[keys]
            (recalled,), states[keys] = network.recall(observations[None], inputs["state"])
        return network(observations, inputs["masks"], recalled, inputs.get("points"))

    def replay(self, network: nn.Module, inputs: Inputs) -> Output:
        assert isinstance(network, SlotNetwork)
        recalled = None if network.recall is None else _recalled(network.recall, inputs)
        return network(inputs["observations"], inputs["masks"], recalled, inputs.get("points"))


def _recalled(recall: nn.Module, inputs: Inputs) -> Tensor:
    """Run the memory along each seat's decisions, from its state at the first."""
    _, seat, lengths = inputs["keys"].unique(return_inverse=True, return_counts=True)
    by_seat, starts = seat.argsort(stable=True), lengths.cumsum(0) - lengths
    time = by_seat.argsort() - starts[seat]
    observations = inputs["observations"]
    padded = observations.new_zeros(int(lengths.max()), len(lengths), observations.shape[1])
    padded[time, seat] = observations
    recalled: Tensor = recall(padded, inputs["state"][by_seat[starts]])[0]
    return recalled[time, seat]


def feed_for(network: nn.Module) -> Feed:
    return SlotFeed(network) if isinstance(network, SlotNetwork) else Feed()
