"""Collecting decisions, and crediting each to the seat that made it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from cardrl.engine.jit import Array
from cardrl_baselines.network import SlotNetwork


class Arena(Protocol):
    """Tables that take one decision each a step. `SelfPlay` is one."""

    num_players: int

    def observe(self) -> tuple[Array, Array, Array]: ...
    def points(self) -> Array: ...
    def step(self, actions: Array) -> tuple[Array, Array]: ...


@dataclass
class Rollout:
    """Each tensor is `(time, tables, ...)`."""

    observations: Tensor
    masks: Tensor
    seats: Tensor
    actions: Tensor
    log_probs: Tensor
    values: Tensor
    advantages: Tensor
    usable: Tensor
    memory: Tensor | None
    """A recurrent network's state at the start, `(tables, seats, ...)`."""
    points: Tensor | None
    """What the slots truly held, for a critic that sees all cards."""


def advantages(
    seats: Array, values: Array, rewards: Array, ended: Array, gae_lambda: float
) -> tuple[Array, Array]:
    """Undiscounted GAE along each seat's own decisions.

    `rewards` is `(time, tables, seats)` and the rest `(time, tables)`. A decision is credited with
    all that its seat is paid until it decides again. Also returns which decisions are usable: a
    seat's last one in an unfinished episode only lends its value to the one before.
    """
    tables, shape = np.arange(seats.shape[1]), rewards.shape[1:]
    to_come, has_future = np.zeros(shape, np.float32), np.zeros(shape, bool)
    result, usable = np.zeros(seats.shape, np.float32), np.zeros(seats.shape, bool)
    for time in reversed(range(len(seats))):
        to_come[ended[time]], has_future[ended[time]] = 0, True
        to_come += rewards[time]
        actor = tables, seats[time]
        usable[time] = has_future[actor]
        result[time] = (to_come[actor] - values[time]) * usable[time]
        to_come[actor], has_future[actor] = values[time] + gae_lambda * result[time], True
    return result, usable


class Collector:
    """Plays a network in an arena, carrying its memory from one rollout to the next."""

    def __init__(self, arena: Arena, network: SlotNetwork, generator: torch.Generator) -> None:
        self.arena, self.network, self.generator = arena, network, generator
        self.device = generator.device
        self._memory: Tensor | None = None

    @torch.no_grad()
    def collect(self, horizon: int, gae_lambda: float) -> Rollout:
        steps, outcomes, points, first_memory = [], [], [], None
        for time in range(horizon):
            seats, rows, masks = (torch.from_numpy(a).to(self.device) for a in self.arena.observe())
            recalled, memory = self._recall(seats, rows)
            first_memory = first_memory if time else memory
            if self.network.critic is not None:
                points.append(torch.from_numpy(self.arena.points()).to(rows))
            logits, values = self.network(rows, masks, recalled, points[-1] if points else None)
            log_probs = logits.log_softmax(-1)
            actions = self._sample(log_probs)
            steps.append((rows, masks, seats, actions, log_probs.gather(1, actions)[:, 0], values))
            outcomes.append(self.arena.step(actions[:, 0].cpu().numpy()))
        rows, masks, seats, actions, log_probs, values = map(torch.stack, zip(*steps, strict=True))
        rewards, ended = map(np.stack, zip(*outcomes, strict=True))
        credit = advantages(seats.cpu().numpy(), values.cpu().numpy(), rewards, ended, gae_lambda)
        gains, usable = (torch.from_numpy(array).to(self.device) for array in credit)
        extras = first_memory, torch.stack(points) if points else None
        return Rollout(rows, masks, seats, actions, log_probs, values, gains, usable, *extras)

    def _sample(self, log_probs: Tensor) -> Tensor:
        cumulative = log_probs.exp().cumsum(-1)
        if not cumulative[:, -1].isfinite().all():
            raise FloatingPointError("the policy's output is not a number")
        luck = 1 - torch.rand(len(log_probs), 1, generator=self.generator, device=self.device)
        return torch.searchsorted(cumulative, luck * cumulative[:, -1:])

    def _recall(self, seats: Tensor, rows: Tensor) -> tuple[Tensor | None, Tensor | None]:
        """What the acting seats recall, and every seat's memory as it was before."""
        recall, n = self.network.recall, self.arena.num_players
        if recall is None:
            return None, None
        before = (
            recall.blank(len(rows) * n, rows.shape[1]) if self._memory is None else self._memory
        )
        keys = torch.arange(len(rows), device=self.device) * n + seats
        recalled, self._memory = recall(rows[None], before, keys[None])
        return recalled[0], before.unflatten(0, (len(rows), n))
