"""Joining each seat's decision to its next one, for replay buffers."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cardrl.common.memory import reuse_freed_memory
from cardrl.core.layout import Layout
from cardrl.core.safety import OwnsArrays
from cardrl.engine.jit import Array, Sources, inlined, kernel
from cardrl.engine.kernels import INTS, MASKS
from cardrl.engine.simd import loader, store

_SOURCES = Sources("transitions", Path(__file__))
_load_16_bytes = loader(4)
_load_64_bytes = loader(16)


class Transitions(NamedTuple):
    """Completed decisions, one a row."""

    env: Array
    """The table's number."""
    seat: Array
    """The seat that decided."""
    observation: Array
    """What it observed."""
    action_mask: Array
    """Its legal actions."""
    action: Array
    """The action that it played."""
    reward: Array
    """All that the seat was paid before its next decision."""
    next_observation: Array
    """What it observes at that next decision."""
    next_action_mask: Array
    """All ones where `terminated`, so that a masked maximum stays finite."""
    terminated: Array
    """The game ended, and `next_observation` is the seat's last sight of it."""


class TransitionBuilder(OwnsArrays):
    """Each seat's latest decision, until it decides again or its game ends."""

    def __init__(self, tables: int, seats: int, layout: Layout, num_actions: int) -> None:
        # Each array has a row for each place, which is `table * seats + seat`.
        self._seats = seats
        self._firsts = np.arange(tables) * seats
        places = tables * seats
        self.is_open = np.zeros(places, bool)
        self._acting = self._firsts.copy()
        self._rewards = np.zeros(places, np.float32)
        self._actions = np.zeros(places, np.int64)
        self._observations = np.zeros((places, layout.size), layout.dtype)
        self._masks = np.zeros((places, num_actions), np.int8)
        reuse_freed_memory()

    def open(self, actions: Array, rewards: Array, finished: Array) -> tuple[Array, Array]:
        """Note a step's actions and rewards. Returns the tables and seats whose game it ended."""
        self._actions[self._acting] = actions
        self.is_open[self._acting] = True
        self._rewards += rewards.ravel()
        by_table = self.is_open.reshape(-1, self._seats)
        which, seats = np.divmod(by_table[finished].ravel().nonzero()[0], self._seats)
        by_table[finished] = False
        return finished[which], seats

    def close(
        self, seats: Array, observations: Array, masks: Array, last: tuple[Array, Array, Array]
    ) -> Transitions:
        """Complete the decisions of the `seats` that now act again, and those whose game ended.

        `last` has the latter's tables, seats and last observations.
        """
        self._acting = acting = self._firsts + seats
        again = acting[self.is_open[acting]]
        places = np.concatenate([again, last[0] * self._seats + last[1]])
        count = len(again)
        seen, after = _exchanged(self._observations, acting, observations, places, count)
        offered, after_masks = _exchanged(self._masks, acting, masks, places, count)
        after[count:] = last[2]
        after_masks[count:] = 1
        decided = seen, offered, self._actions[places], self._rewards[places]
        self._rewards[acting] = 0
        terminated = np.arange(len(places)) >= count
        return Transitions(
            *np.divmod(places, self._seats), *decided, after, after_masks, terminated
        )


def _exchanged(kept: Array, acting: Array, new: Array, places: Array, count: int) -> Array:
    """Put `new` into `kept`. Returns the old rows at `places`, and the first `count` new."""
    both = np.empty((2, len(places), kept.shape[1]), kept.dtype)
    kept.take(places[count:], axis=0, out=both[0, count:], mode="clip")
    exchange_kernel()(
        kept.view(np.int8), acting, new.view(np.int8), places[:count], *both.view(np.int8)
    )
    return both


@inlined
def _copy(source: Array, target: Array) -> None:
    """A row of at least 16 bytes. The last 16 may overlap those before."""
    wide = len(source) & ~63
    last = len(source) - 16
    for first in range(0, wide, 64):
        store(target[first:], _load_64_bytes(source[first:]))
    for first in range(wide, last, 16):
        store(target[first:], _load_16_bytes(source[first:]))
    store(target[last:], _load_16_bytes(source[last:]))


@functools.cache
def exchange_kernel() -> Any:
    def exchange(
        kept: Array, acting: Array, new: Array, places: Array, old: Array, after: Array
    ) -> None:
        """`places` are some of `acting`, in the same order."""
        done = 0
        for table, place in enumerate(acting):
            if done < len(places) and places[done] == place:
                _copy(kept[place], old[done])
                _copy(new[table], after[done])
                done += 1
            _copy(new[table], kept[place])

    return kernel(_SOURCES, "exchange", exchange, MASKS, INTS, MASKS, INTS, MASKS, MASKS)
