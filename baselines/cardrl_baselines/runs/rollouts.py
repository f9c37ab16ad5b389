"""Playing a network at tables, and handing its decisions back in minibatches."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cardrl_baselines.networks.feeds import Feed, Inputs, feed_for
from cardrl_baselines.networks.slot import Output
from cardrl_baselines.runs.arena import Arena
from cardrl_baselines.runs.credit import Credit
from cardrl_baselines.runs.settings import RewardSettings

GRAIN = 32
"""Minibatches are filled to a multiple of it, because PyTorch builds kernels for each new shape."""


class Choice(NamedTuple):
    """What each table's acting seat must decide now, with the network's masked outputs."""

    observations: Tensor
    masks: Tensor
    seats: Tensor
    new_episode: Tensor
    """This is the first decision of an episode at its table."""
    logits: Tensor
    values: Tensor


Behaviour = Callable[[Choice], Tensor]
"""The probability with which to play each action."""


class Minibatch:
    """Finished decisions. `log_probs` and `values` are as they were when each was made."""

    def __init__(self, rows: Inputs, feed: Feed, autocast: torch.autocast) -> None:
        self.observations, self.masks = rows["observations"], rows["masks"]
        self.actions, self.log_probs = rows["actions"], rows["log_probs"]
        self.values, self.returns = rows["values"], rows["returns"]
        self._rows, self._feed, self._autocast = rows, feed, autocast

    def through(self, network: nn.Module) -> Output:
        """The masked logits and the values that `network` gives these decisions now."""
        with self._autocast:
            return self._feed.replay(network, self._rows)

    def chosen(self, by_action: Tensor) -> Tensor:
        """From `(batch, actions)`, the entry of each action that was played."""
        return by_action.gather(1, self.actions[:, None])[:, 0]


@dataclass(frozen=True)
class Playing:
    """What all of a run's collectors share."""

    reward: RewardSettings
    generator: torch.Generator
    autocast: torch.autocast


class Collector:
    """Plays at the tables of one arena. Unfinished decisions wait for the next rollout."""

    def __init__(self, arena: Arena, network: nn.Module, playing: Playing) -> None:
        self._arena, self._network, self._playing = arena, network, playing
        self._feed, self._credit = feed_for(network), Credit(arena.num_envs, arena.num_players)
        self._device = playing.generator.device
        self._first_keys = torch.arange(arena.num_envs, device=self._device) * arena.num_players
        self._steps: list[Inputs] = []
        self._started = False
        self._rows: Inputs = {}
        self._finished = torch.zeros(0, dtype=torch.int64)

    @torch.no_grad()
    def collect(self, horizon: int, behaviour: Behaviour, trace_lambda: float) -> int:
        """Play `horizon` steps, or more if no decision is finished by then. Returns how many."""
        if not self._started:
            self._step, self._ended = self._arena.reset(), np.ones(self._arena.num_envs, bool)
            self._started = True
        self._rows, steps = {}, 0
        self._network.eval()
        while steps < horizon or not self._credit.any_finished(trace_lambda):
            self._steps.append(self._play(behaviour))
            steps += 1
        self._network.train()
        rows = {name: torch.cat([step[name] for step in self._steps]) for name in self._steps[0]}
        values, discount = rows["values"].cpu().numpy(), self._playing.reward.discount
        returns, finished = (
            torch.from_numpy(array).to(self._device)
            for array in self._credit.settle(values, trace_lambda, discount)
        )
        self._steps = [_selected(rows, (~finished).nonzero()[:, 0])]
        self._rows, self._finished = rows | {"returns": returns}, finished.nonzero()[:, 0]
        return steps * self._arena.num_envs

    def minibatches(self, count: int) -> Iterator[Minibatch]:
        """Every finished decision, in `count` random groups. A few come twice, to fill those."""
        for chosen in self._by_seat(count) if self._feed.needs_history else self._shuffled(count):
            yield Minibatch(_selected(self._rows, chosen), self._feed, self._playing.autocast)

    def _play(self, behaviour: Behaviour) -> Inputs:
        step, playing = self._step, self._playing
        arrays = step.observation, step.action_mask, step.seat, self._ended
        observations, masks, seats, new = (torch.from_numpy(a).to(self._device) for a in arrays)
        inputs = {"observations": observations, "masks": masks, "keys": self._first_keys + seats}
        with playing.autocast:
            logits, values = self._feed.play(self._network, inputs, self._arena.true_points)
        probabilities = behaviour(Choice(observations, masks, seats, new, logits, values))
        actions = self._sample(probabilities)
        after = self._step = self._arena.step(actions[:, 0].cpu().numpy())
        self._ended = after.round_over if playing.reward.episode == "round" else after.terminated
        self._credit.add(step.seat, after.rewards, self._ended)
        log_probs = probabilities.gather(1, actions)[:, 0].log()
        return inputs | {"actions": actions[:, 0], "log_probs": log_probs, "values": values}

    def _sample(self, probabilities: Tensor) -> Tensor:
        cumulative = probabilities.cumsum(-1)
        if not cumulative[:, -1].isfinite().all():
            raise FloatingPointError("the policy's output is not a number")
        luck = torch.rand(
            len(cumulative), 1, generator=self._playing.generator, device=self._device
        )
        return torch.searchsorted(cumulative, (1 - luck) * cumulative[:, -1:])

    def _permutation(self, size: int) -> Tensor:
        return torch.randperm(size, generator=self._playing.generator, device=self._device)

    def _shuffled(self, count: int) -> list[Tensor]:
        order = self._finished[self._permutation(len(self._finished))]
        size = math.ceil(len(order) / count / GRAIN) * GRAIN
        return list(order[torch.arange(size * count, device=self._device) % len(order)].split(size))

    def _by_seat(self, count: int) -> list[Tensor]:
        keys, seat = self._rows["keys"][self._finished].unique(return_inverse=True)
        groups = min(count, len(keys))
        group = self._permutation(len(keys))[seat] % groups
        return [self._finished[group == index % groups] for index in range(count)]


def _selected(rows: Inputs, chosen: Tensor) -> Inputs:
    return {name: tensor.index_select(0, chosen) for name, tensor in rows.items()}


class Rollouts:
    """A network's play at every table size of a run."""

    def __init__(self, collectors: list[Collector], tables: int, horizon: int, minibatch: int):
        self._collectors, self._horizon = collectors, horizon
        # It depends on the settings alone, so that all ranks take the same number of steps.
        self._count = max(tables * horizon // minibatch, 1)

    def collect(self, behaviour: Behaviour, trace_lambda: float) -> int:
        """Play on, and work out the lambda-returns. Returns how many decisions were made."""
        return sum(c.collect(self._horizon, behaviour, trace_lambda) for c in self._collectors)

    def minibatches(self, epochs: int = 1) -> Iterator[Minibatch]:
        """The decisions that the last `collect` finished, with the table sizes taking turns."""
        for _ in range(epochs):
            for batches in zip(
                *(c.minibatches(self._count) for c in self._collectors), strict=True
            ):
                yield from batches
