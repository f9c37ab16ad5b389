"""Joining each seat's decision to its next one, for replay buffers."""

from typing import NamedTuple

import numpy as np

from cardrl.core.layout import Layout
from cardrl.core.safety import OwnsArrays
from cardrl.engine.jit import Array


class Transitions(NamedTuple):
    """Completed decisions, one a row. `reward` is all that the seat was paid before its next."""

    env: Array
    seat: Array
    observation: Array
    action_mask: Array
    action: Array
    reward: Array
    next_observation: Array
    next_action_mask: Array
    """All ones where `terminated`, so that a masked maximum stays finite."""
    terminated: Array
    """The game ended, and `next_observation` is the seat's last sight of it."""


class OpenDecisions(OwnsArrays):
    """Each seat's latest decision, until it decides again or its game ends."""

    def __init__(self, tables: int, seats: int, layout: Layout, num_actions: int) -> None:
        self.is_open = np.zeros((tables, seats), bool)
        self.rewards = np.zeros((tables, seats), np.float32)
        self._observations = np.zeros((tables, seats, layout.size), layout.dtype)
        self._masks = np.zeros((tables, seats, num_actions), np.int8)
        self._actions = np.zeros((tables, seats), np.int64)

    def see(self, seats: Array, observations: Array, masks: Array) -> None:
        """Keep what each table's acting seat is about to decide on."""
        at = np.arange(len(seats)), seats
        self._observations[at], self._masks[at], self.rewards[at] = observations, masks, 0

    def open(self, seats: Array, actions: Array) -> None:
        at = np.arange(len(seats)), seats
        self._actions[at], self.is_open[at] = actions, True

    def close(
        self, rows: Array, seats: Array, observations: Array, masks: Array, terminated: bool
    ) -> Transitions:
        at = rows, seats
        self.is_open[at] = False
        decided = self._observations[at], self._masks[at], self._actions[at], self.rewards[at]
        return Transitions(*at, *decided, observations, masks, np.full(len(rows), terminated))
