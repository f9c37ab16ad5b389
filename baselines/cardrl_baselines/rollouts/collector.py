"""Playing a network at tables, and handing its decisions back in minibatches."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cardrl.envs.returns import LambdaReturns
from cardrl.errors import CardrlError
from cardrl_baselines.networks import forward
from cardrl_baselines.networks.forward import Output, Rows, each
from cardrl_baselines.rollouts.envs import TrainingEnv
from cardrl_baselines.rollouts.sampling import sampling_kernel

GRAIN = 8
"""Minibatches are filled to a multiple of it, because PyTorch builds kernels for each new shape."""
Autocast = Callable[[], AbstractContextManager[Any]]


class Choice(NamedTuple):
    """What each table's acting seat must decide now, with the network's masked outputs.

    A row for each table: `observations`, `masks`, `seats`, `new_episode`, `logits` and `values`.
    """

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

    def __init__(self, rows: Rows, sizes: list[int], autocast: Autocast) -> None:
        self.observations = rows["observations"]
        self.masks = rows["masks"]
        self.actions = rows["actions"]
        self.log_probs = rows["log_probs"]
        self.values = rows["values"]
        self.returns = rows["returns"]
        self._rows = rows
        self._sizes = sizes
        self._autocast = autocast

    def through(self, network: nn.Module) -> Output:
        """The masked logits and the values that `network` gives these decisions now."""
        with self._autocast():
            if forward.is_recurrent(network):
                return forward.call_in_sequence(network, self._rows, self._sizes)
            return forward.call(network, self._rows)[0]

    def chosen(self, by_action: Tensor) -> Tensor:
        """From `(batch, actions)`, the entry of each action that was played."""
        return by_action.gather(1, self.actions[:, None])[:, 0]


class RolloutCollector:
    """Plays at the tables of one env. Unfinished decisions wait for the next rollout."""

    def __init__(
        self,
        env: TrainingEnv,
        network: nn.Module,
        rng: np.random.Generator,
        device: torch.device,
        autocast: Autocast,
    ) -> None:
        self._env = env
        self._network = network
        self._autocast = autocast
        self._rng = rng
        self._device = device
        self._sample = sampling_kernel()
        self._returns = LambdaReturns(env.num_envs, env.num_players)
        self._states = (
            forward.SeatStates(network, device) if forward.is_recurrent(network) else None
        )
        self._sees_all = getattr(network, "sees_all_cards", False)
        self._ended = np.ones(env.num_envs, bool)
        self._episodes = np.zeros(env.num_envs, int)
        # Observations are most of a rollout, so they are written in place into a lasting buffer.
        self._observations = torch.empty(0, 1)
        self._count = 0
        self._rows: Rows = {}
        self._finished = self._waiting = np.zeros(0, np.int64)

    @torch.no_grad()
    def collect(self, horizon: int, behaviour: Behaviour, trace_lambda: float) -> int:
        """Play `horizon` steps, or more if no decision is finished by then. Returns how many."""
        if not self._rows:  # Not before, since the run may seat its past opponents first.
            self._step = self._env.reset()
        self._count = 0
        steps = 0
        parts = [self._stored(self._selected(self._waiting), horizon)] if self._rows else []
        self._network.eval()
        while steps < horizon or not self._returns.any_finished(trace_lambda):
            parts.append(self._stored(self._play(behaviour), horizon))
            steps += 1
        self._network.train()
        parts = [{name: part[name] for name in parts[-1]} for part in parts]
        self._rows = each(lambda *tensors: torch.cat(tensors), *parts)
        values = self._rows["values"].cpu().numpy()
        discount = self._env.reward.discount
        returns, finished = self._returns.compute_returns(values, trace_lambda, discount)
        self._returns.forget(finished)
        self._rows |= {"observations": self._observations, "returns": self._tensor(returns)}
        self._finished = np.flatnonzero(finished)
        self._waiting = np.flatnonzero(~finished)
        return steps * self._env.num_envs

    def minibatches(self, count: int) -> Iterator[Minibatch]:
        """Every finished decision, in `count` random groups."""
        grouped = self._in_sequences if self._states else self._shuffled
        for chosen, sizes in grouped(count):
            yield Minibatch(self._selected(chosen), sizes, self._autocast)

    def _play(self, behaviour: Behaviour) -> Rows:
        env = self._env
        step = self._step
        arrays = step.observation, step.action_mask, step.seat.copy(), self._ended
        observations, masks, seats, new = map(self._tensor, arrays)
        rows = {"observations": observations, "masks": masks}
        if self._sees_all:
            rows["points"] = self._tensor(env.true_points()).float()
        with self._autocast():
            if self._states:
                numbers = np.arange(env.num_envs) * env.num_players + step.seat
                sequences = self._episodes * env.num_envs * env.num_players + numbers
                rows["sequence"] = self._tensor(sequences)
                rows["fresh"] = self._tensor(self._returns.is_first(step.seat))
                logits, values = self._states.call(rows, numbers)
            else:
                logits, values = forward.call(self._network, rows)[0]
        chances = behaviour(Choice(observations, masks, seats, new, logits, values))
        if chances.shape != masks.shape:
            raise CardrlError(f"a behaviour must return probabilities of shape {list(masks.shape)}")
        # On a GPU, this is the one place where a step waits for it.
        probabilities = np.ascontiguousarray(chances.float().numpy(force=True))
        actions = np.empty(env.num_envs, np.int64)
        log_probs = np.empty(env.num_envs, np.float32)
        if not self._sample(
            probabilities, self._rng.random(env.num_envs, np.float32), actions, log_probs
        ):
            raise FloatingPointError("the policy's output is not a number")
        after = self._step = env.step(actions)
        self._ended = after.round_over if env.reward.episode == "round" else after.terminated
        self._returns.add(step.seat, after.rewards, self._ended)
        self._episodes += self._ended
        played = {"actions": self._tensor(actions), "log_probs": self._tensor(log_probs)}
        return rows | played | {"values": values}

    def _stored(self, rows: Rows, horizon: int) -> Rows:
        """`rows` without their observations, which go into the buffer."""
        new = rows.pop("observations")
        start = self._count
        self._count += len(new)
        if self._count > len(self._observations):
            room = self._count + (horizon + self._env.num_players) * self._env.num_envs
            old = self._observations
            self._observations = new.new_empty(room, new.shape[1])
            self._observations[:start] = old[:start]
        self._observations[start : self._count] = new
        return rows

    def _shuffled(self, count: int) -> list[tuple[np.ndarray, list[int]]]:
        """Groups of one size. A few decisions come twice, to fill them."""
        order = self._rng.permutation(self._finished)
        size = math.ceil(len(order) / count / GRAIN) * GRAIN
        return [(chosen, [size]) for chosen in np.resize(order, (count, size))]

    def _in_sequences(self, count: int) -> Iterator[tuple[np.ndarray, list[int]]]:
        """Groups of whole sequences, each a seat's decisions in one episode, packed by time."""
        sequences = self._rows["sequence"].cpu().numpy()[self._finished]
        _, which, lengths = np.unique(sequences, return_inverse=True, return_counts=True)
        times = which.argsort(kind="stable").argsort() - (lengths.cumsum() - lengths)[which]
        order = np.lexsort((which, -lengths[which], times))
        groups = min(count, len(lengths))
        group = self._rng.permutation(len(lengths))[which[order]] % groups
        for index in range(count):
            chosen = order[group == index % groups]
            yield self._finished[chosen], np.bincount(times[chosen]).tolist()

    def _selected(self, chosen: np.ndarray) -> Rows:
        indices = self._tensor(chosen)
        return dict(each(lambda part: part.index_select(0, indices), self._rows))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return forward.on_device(array, self._device)


class Rollouts:
    """A network's play at every table size of a run."""

    def __init__(
        self, collectors: list[RolloutCollector], tables: int, horizon: int, minibatch: int
    ):
        self._collectors = collectors
        self._horizon = horizon
        # It depends on the settings alone, so that all ranks take the same number of steps.
        self._count = max(tables * horizon // minibatch, 1)

    def collect(self, behaviour: Behaviour, trace_lambda: float) -> int:
        """Play on, and work out the lambda-returns. Returns how many decisions were made."""
        return sum(c.collect(self._horizon, behaviour, trace_lambda) for c in self._collectors)

    def minibatches(self, epochs: int = 1) -> Iterator[Minibatch]:
        """The decisions that the last `collect` finished, with the table sizes taking turns."""
        for _ in range(epochs):
            by_size = (collector.minibatches(self._count) for collector in self._collectors)
            for batches in zip(*by_size, strict=True):
                yield from batches
