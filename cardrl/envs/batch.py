"""Many tables, stepped by one call."""

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import numpy as np

from cardrl.common.checks import MAX_SEED, check_int, flag, seed_of, sequence
from cardrl.core.actions import as_actions, refusal
from cardrl.core.global_state import global_state, true_cards
from cardrl.core.registry import get_game
from cardrl.core.safety import OwnsArrays, one_caller
from cardrl.core.tables import MAX_TABLES, Tables, require_room
from cardrl.engine.jit import Array
from cardrl.engine.kernels import kernels_for, observing_kernels_for
from cardrl.engine.rng import spread
from cardrl.envs.fixed_settings import UNREADABLE, FixedSettings, settings_of
from cardrl.errors import CardrlError
from cardrl.render.notebook import short_repr

MAX_THREADS = 256
DEFAULT_TABLES = 1024


class BatchStep(NamedTuple):
    """What `Batch.reset` and `Batch.step` return, with a row for each table."""

    observation: Array
    """What each table's acting seat observes, as `layout.dtype` `(num_envs, layout.size)`."""
    action_mask: Array
    """1 for each legal action of the acting seat, as int8 `(num_envs, num_actions)`."""
    seat: Array
    """The acting seat, as int64 `(num_envs,)`."""
    rewards: Array
    """What the step paid each seat, from seat 0 on, as float32 `(num_envs, num_players)`."""
    terminated: Array
    """Whether the step ended a game, as bool `(num_envs,)`. The observation is then of the next."""


def count_tables(num_envs: object, seed: object, default: int) -> int:
    """`num_envs`, or else as many as there are seeds in a list."""
    if num_envs is None:
        listed = isinstance(seed, list | tuple | range | np.ndarray)
        num_envs = len(sequence("seed", seed)) if listed else default
    return check_int("num_envs", num_envs, 1, MAX_TABLES)


def table_seeds(seed: object, count: int) -> Array:
    """A seed for each of `count` tables, from one seed, a list of them, or `None`."""
    if not isinstance(seed, list | tuple | range | np.ndarray):
        return spread(seed_of(seed), count)
    seeds = sequence("seed", seed)
    if len(seeds) != count:
        raise CardrlError(f"a list of seeds needs one for each of {count} tables, not {len(seeds)}")
    return np.array([check_int("each seed", each, 0, MAX_SEED) for each in seeds], np.uint64)


class Batch(FixedSettings, OwnsArrays):
    """Many tables of one game. A finished table starts its next game in the same step.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        num_envs: The number of tables: by default 1,024, or one for each of a list of seeds.
        seed: One seed, which is spread over the tables, or a list. With a list, table `i` plays as
            `env.reset(seed=seeds[i])` and then `env.reset()` would.
        num_threads: The threads that share the tables, until `close`.
        copy: With `False`, every step returns the same arrays, overwritten.
        **rules: The game's options.

    Attributes:
        layout: The `Layout` of its observations.
        num_actions: The length of an action mask.
        num_envs: The number of tables.
        num_players: The number of seats at each.

    Raises:
        CardrlError: An argument is wrong, or the tables would not fit in memory.

    Example:
        >>> batch = cardrl.batch("skyjo", num_envs=64, seed=0)
        >>> step = batch.reset()
        >>> step = batch.step(batch.sample_actions())
        >>> step.observation.shape, step.rewards.shape
        ((64, 358), (64, 2))
    """

    def __init__(
        self,
        game: str,
        num_envs: int | None = None,
        *,
        seed: int | Sequence[int] | Array | None = None,
        num_threads: int = 1,
        copy: bool = True,
        **rules: Any,
    ) -> None:
        self._game = get_game(game)
        self._options = self._game.options.parse(rules)
        self.num_envs = count_tables(num_envs, seed, DEFAULT_TABLES)
        self.num_players = self._options.num_players
        self.num_actions = self._game.num_actions(self.num_players)
        self.layout = self._game.layout_under(self._options)
        threads = min(check_int("num_threads", num_threads, 1, MAX_THREADS), self.num_envs)
        self._shares = list(
            itertools.pairwise(self.num_envs * i // threads for i in range(threads + 1))
        )
        self._copy = flag("copy", copy)
        require_room(self._game, self._options, self.num_envs, observations=1 + self._copy)
        self._kernels = kernels_for(self._game)
        options = self._options
        self._observing = observing_kernels_for(self._game, options.memory_mode, options.encoding)
        self._pools: dict[int, ThreadPoolExecutor] = {}
        """By process id: a forked child has none of its parent's threads."""
        self._step: BatchStep | None = None
        self._next_sample: Array | None = None
        self._sampling = False
        self._seed(seed)
        self._settings = settings_of(
            options,
            game=game,
            num_envs=self.num_envs,
            seed=UNREADABLE,
            num_threads=num_threads,
            copy=copy,
        )

    @property
    def rules(self) -> dict[str, Any]:
        """Every option, with the defaults filled in."""
        return self._options.as_dict()

    @one_caller
    def reset(self, seed: int | Sequence[int] | Array | None = None) -> BatchStep:
        """Start each table's next game, or the first game of a new `seed`."""
        if seed is not None:
            self._seed(seed)
        rows = np.arange(self.num_envs)
        records = self._tables.records
        self._tables.start(rows)
        self._legal = records["legal"].copy()
        self._next_sample = None
        step = self._outputs()
        step.seat[:] = records["actor"]
        step.rewards[:] = 0
        step.terminated[:] = False
        self._observing.observe_rows(records, rows, step.seat, step.observation, step.action_mask)
        return step

    @one_caller
    def step(self, actions: Any) -> BatchStep:
        """Play one action at every table.

        Args:
            actions: An array or a list of `num_envs` whole numbers.

        Raises:
            IllegalActionError: An action is illegal. No table has moved.
        """
        self._require_reset()
        records = self._tables.records
        actions = as_actions(actions, len(records))
        row = self._kernels.first_illegal(self._legal, actions)
        if row >= 0:
            raise refusal(self._game, records[row], int(actions[row]), f" at table {row}")
        step = self._outputs()
        run = self._observing.step_range
        arrays = (records, actions, self._legal, *step)
        sampling = self._sampling
        self._sampling = False
        self._next_sample = None
        if len(self._shares) == 1:
            run(0, len(records), *arrays)
            return step

        # A caller who sampled for this step will for the next, so the threads share that work too.
        sample = np.empty_like(actions) if sampling else None

        def work(start: int, stop: int) -> None:
            run(start, stop, *arrays)
            if sample is not None:
                own = slice(start, stop)
                self._kernels.sample(self._legal[own], self._seeds[own], self._samples, sample[own])

        if (process := os.getpid()) not in self._pools:
            self._pools = {process: ThreadPoolExecutor(len(self._shares) - 1, "cardrl")}
        others = [self._pools[process].submit(work, *share) for share in self._shares[1:]]
        try:
            work(*self._shares[0])
        except BaseException:  # Such as Ctrl-C: the threads must not outlast the call.
            wait(others)
            raise
        for other in others:
            other.result()
        self._next_sample = sample
        return step

    def sample_actions(self) -> Array:
        """A uniformly random legal action for each table."""
        self._require_reset()
        actions = self._next_sample
        self._next_sample = None
        self._sampling = True
        if actions is None:
            actions = np.empty(len(self._seeds), np.int64)
            self._kernels.sample(self._legal, self._seeds, self._samples, actions)
        self._samples += 1
        return actions

    def state(self) -> Array:
        """The whole truth of each table, as `env.state()` gives it, for centralised critics."""
        self._require_reset()
        return global_state(self._tables)

    def true_cards(self) -> Array:
        """The card in every slot, hidden or not, as a target for a critic or a belief head.

        Returns:
            int8 `(num_envs, num_players, slots)`, with the codes and the seat order of `slots.card`
            in the `cards` encoding: the acting seat comes first. No card is hidden, so none is 15.
        """
        self._require_reset()
        return true_cards(self._tables)

    @one_caller
    def close(self) -> None:
        """Stop the worker threads, if there are any."""
        if pool := self._pools.pop(os.getpid(), None):
            pool.shutdown()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pools": {}}

    def _seed(self, seed: object) -> None:
        self._seeds = table_seeds(seed, self.num_envs)
        self._tables = Tables.seeded(self._game, self._options, self._seeds)
        self._samples = 0

    def _require_reset(self) -> None:
        if self._step is None:
            raise CardrlError("call reset() first: no game has been dealt yet")

    def _outputs(self) -> BatchStep:
        if self._copy or self._step is None:
            count = len(self._seeds)
            self._step = BatchStep(
                np.empty((count, self.layout.size), self.layout.dtype),
                np.empty((count, self.num_actions), np.int8),
                np.empty(count, np.int64),
                np.empty((count, self.num_players), np.float32),
                np.empty(count, bool),
            )
        return self._step

    def __repr__(self) -> str:
        return short_repr(self, self._game, self._options, num_envs=self.num_envs)
