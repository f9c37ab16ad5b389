"""Playing a network at tables, and handing its decisions back in minibatches."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from cardrl.engine.state import NOBODY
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

    Each field has a row for each table, or with `skip_waiting` for each of `tables`.
    """

    observations: Tensor
    """What the acting seat observes."""
    masks: Tensor
    """Its legal actions."""
    seats: Tensor
    """Its number."""
    new_episode: Tensor
    """Whether this is the learner's first decision of an episode at its table."""
    logits: Tensor
    """The network's output for each action, and a very low number where that is illegal."""
    values: Tensor
    """The network's value of the observation."""
    tables: Tensor
    """The table's number."""


Behaviour = Callable[[Choice], Tensor]
"""The probability with which to play each action."""


class Minibatch:
    """Finished decisions, with a row for each.

    Attributes:
        observations: What the seat observed.
        masks: Its legal actions.
        actions: The action that it played.
        log_probs: The log of the probability with which the behaviour played that action.
        values: The network's value at the time.
        returns: The lambda-return. Less `values`, it is the generalised advantage estimate.
        true_cards: What `SelfPlay.true_cards` gave at the time, if `Run.rollouts` was asked for it.
    """

    def __init__(self, rows: Rows, sizes: list[int], autocast: Autocast) -> None:
        self.observations = rows["observations"]
        self.masks = rows["masks"]
        self.actions = rows["actions"]
        self.log_probs = rows["log_probs"]
        self.values = rows["values"]
        self.returns = rows["returns"]
        self.true_cards = rows.get("true_cards")
        self._rows = rows
        self._sizes = sizes
        self._autocast = autocast

    def through(self, network: nn.Module) -> Output:
        """The masked logits and the values that `network` gives these decisions now.

        Args:
            network: The one that played, or any with the same inputs, such as a target network.
        """
        with self._autocast():
            if forward.is_recurrent(network):
                return forward.call_in_sequence(network, self._rows, self._sizes)
            return forward.call(network, self._rows)[0]

    def chosen(self, by_action: Tensor) -> Tensor:
        """The entry of each action that was played.

        Args:
            by_action: `(batch, actions)`, such as log-probabilities or action values.
        """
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
        true_cards: bool,
        skip_waiting: bool,
    ) -> None:
        self._true_cards = true_cards
        self._skip_waiting = skip_waiting
        self._tables = np.arange(env.num_envs)
        """Those at which the learner is to act."""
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
        """Make `horizon` decisions a table, or more if none is finished. Returns how many."""
        if not self._rows:  # Not before, since the run may seat its past opponents first.
            self._step = self._env.reset()
        self._count = 0
        steps = 0
        parts = [self._stored(self._selected(self._waiting), horizon)] if self._rows else []
        self._network.eval()
        while steps < horizon * self._env.num_envs or not self._returns.any_finished(trace_lambda):
            steps += len(self._tables)
            parts.append(self._stored(self._play(behaviour), horizon))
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
        return steps

    def minibatches(self, count: int) -> Iterator[Minibatch]:
        """Every finished decision, in `count` random groups."""
        grouped = self._in_sequences if self._states else self._shuffled
        for chosen, sizes in grouped(count):
            yield Minibatch(self._selected(chosen), sizes, self._autocast)

    def _play(self, behaviour: Behaviour) -> Rows:
        env = self._env
        step = self._step
        tables = self._tables
        arrays = step.observation, step.action_mask, step.seat.copy(), self._ended[tables]
        observations, masks, seats, new = map(self._tensor, arrays)
        rows = {"observations": observations, "masks": masks}
        if self._sees_all:
            rows["points"] = self._tensor(env.true_points()[tables]).float()
        if self._true_cards:
            rows["true_cards"] = self._tensor(env.true_cards()[tables])
        with self._autocast():
            if self._states:
                numbers = tables * env.num_players + step.seat
                sequences = self._episodes[tables] * env.num_envs * env.num_players + numbers
                rows["sequence"] = self._tensor(sequences)
                rows["fresh"] = self._tensor(self._returns.is_first(tables, step.seat))
                logits, values = self._states.call(rows, numbers)
            else:
                logits, values = forward.call(self._network, rows)[0]
        chances = behaviour(
            Choice(observations, masks, seats, new, logits, values, self._tensor(tables.copy()))
        )
        if chances.shape != masks.shape:
            raise CardrlError(f"a behaviour must return probabilities of shape {list(masks.shape)}")
        # On a GPU, this is the one place where a step waits for it.
        probabilities = np.ascontiguousarray(chances.float().numpy(force=True))
        actions = np.empty(len(tables), np.int64)
        log_probs = np.empty(len(tables), np.float32)
        if not self._sample(
            probabilities, self._rng.random(len(tables), np.float32), actions, log_probs
        ):
            raise FloatingPointError("the policy's output is not a number")
        self._advance(actions)
        played = {"actions": self._tensor(actions), "log_probs": self._tensor(log_probs)}
        return rows | played | {"values": values}

    def _advance(self, actions: np.ndarray) -> None:
        """Play `actions`, and on until the learner is to act at some table."""
        env = self._env
        while True:
            seats = np.full(env.num_envs, NOBODY)
            seats[self._tables] = self._step.seat
            self._ended[self._tables] = False
            if self._skip_waiting:
                self._step, self._tables = env.step_some(self._tables, actions)
            else:
                self._step = env.step(actions)
            ended = (
                self._step.round_over if env.reward.episode == "round" else self._step.terminated
            )
            self._returns.add(seats, self._step.rewards, ended)
            self._ended |= ended
            self._episodes += ended
            if len(self._tables):
                return
            actions = actions[:0]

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
    """A network's play at every table size of a run. `Run.rollouts` makes it."""

    def __init__(
        self, collectors: list[RolloutCollector], tables: int, horizon: int, minibatch: int
    ):
        self._collectors = collectors
        self._horizon = horizon
        # It depends on the settings alone, so that all ranks take the same number of steps.
        self._count = max(tables * horizon // minibatch, 1)

    def collect(self, behaviour: Behaviour, trace_lambda: float) -> int:
        """Play on, and work out the lambda-returns.

        Args:
            behaviour: A function from a `Choice` to the probability of each action.
            trace_lambda: The lambda of the returns, from 0 for one step to 1 for the whole episode.

        Returns:
            How many decisions were made.
        """
        return sum(c.collect(self._horizon, behaviour, trace_lambda) for c in self._collectors)

    def minibatches(self, epochs: int = 1) -> Iterator[Minibatch]:
        """The decisions that the last `collect` finished, with the table sizes taking turns.

        Args:
            epochs: How many times each decision is given.
        """
        for _ in range(epochs):
            by_size = (collector.minibatches(self._count) for collector in self._collectors)
            for batches in zip(*by_size, strict=True):
                yield from batches
