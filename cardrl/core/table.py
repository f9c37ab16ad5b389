"""One game in progress."""

import copy
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from cardrl.core.game import Game, View
from cardrl.core.history import NO_HISTORY, History
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.core.replay_file import GameRecord, result_of
from cardrl.core.safety import OwnsArrays
from cardrl.core.setup import NO_SETUP, Setup
from cardrl.core.tables import Tables, blank_tables, copy_of, field_reader, for_users, view_of
from cardrl.engine.jit import Array
from cardrl.engine.kernels import LOG_FILLING, SCORED, kernels_for, observing_kernels_for
from cardrl.errors import CardrlError

_ONLY_ROW = np.zeros(1, np.int64)
# Looking these up in NumPy at each step would cost a twentieth of the speed.
_empty = np.empty
_INT8 = np.dtype(np.int8)


class Table(OwnsArrays):
    """A table, with all that a replay or a view of it needs. Seats and actions are not checked."""

    setup: Setup | None
    """How the seed's deal was changed, or `None` if no seed deals this game."""
    history: History
    branch: int
    """0, or a number that tells this copy of a game from the others, to seed agents apart."""

    def __init__(self, game: Game, options: Options) -> None:
        self.game = game
        self.options = options
        self.memory = options.memory_mode
        self.num_actions = game.num_actions(options.num_players)
        self.records = blank_tables(game, options, 1)
        """An array of the one record."""
        self.seed = self.game_number = 0
        self._kernels = kernels_for(game)
        self._observing = observing_kernels_for(game, self.memory, options.encoding)
        layout = game.layout_under(options)
        self._size = layout.size
        self._dtype = layout.dtype
        self._forget(None)

    @classmethod
    def dealt_as(cls, record: GameRecord, **shown: Any) -> Self:
        """The recorded game before its first move. `shown` is for `Options.shown_as`."""
        game = get_game(record.game)
        table = cls(game, game.options.parse(record.rules).shown_as(**shown))
        setup = Setup.parse(game, table.options, record.setup)
        table.start(record.seed, record.game_number, setup)
        return table

    @classmethod
    def taken_up(
        cls,
        game: Game,
        options: Options,
        records: Array,
        round_scores: Iterable[tuple[int, ...]],
        history: History = NO_HISTORY,
    ) -> Self:
        """A game whose earlier moves are not known."""
        table = cls(game, options)
        table.records = records
        table.round_scores = tuple(round_scores)
        table.history = history
        return table

    @property
    def actor(self) -> int:
        return int(self.records["actor"][0])

    def start(self, seed: int, game_number: int, setup: Setup = NO_SETUP) -> None:
        self.seed = seed
        self.game_number = game_number
        records = self.records
        records["seed"] = seed
        records["game"] = game_number
        self._kernels.start(records, _ONLY_ROW)
        setup.arrange(self._kernels, records)
        self._forget(setup)

    def move(self, action: int) -> int:
        """The next actor; or `SCORED` at a round's end; or `REFUSED`, with nothing changed."""
        outcome: int = self._kernels.move_one(self.records, action)
        if outcome >= 0:
            self.actions.append(action)
        elif outcome == SCORED:
            self.actions.append(action)
            self._close_round()
        elif outcome == LOG_FILLING:
            self.actions.append(action)
            self.history = self.history.updated(self.records[0])
            return self.actor
        return outcome

    def observe(self, seat: int) -> dict[str, Array]:
        row = _empty(self._size, self._dtype)
        mask = _empty(self.num_actions, _INT8)
        self._observing.observe_one(self.records, seat, row, mask)
        return {"observation": row, "action_mask": mask}

    def view(self, seat: int | None, memory: str | None = None) -> View:
        """What `seat` knows under the game's memory or another. `None` sees every card."""
        return view_of(self.game, self.records[0], seat, memory or self.memory, self.round_scores)

    def public_view(self, seat: int) -> View:
        """That view, with the further keys that users get."""
        return for_users(self.view(seat), self.game, self.options, self.records[0], self.history)

    def read(self, *fields: str) -> tuple[Any, ...]:
        """Fields of the record, in its order. One with an entry a seat gives all of those."""
        return field_reader(self.game, self.options.num_players, *fields)(self.records.tobytes())

    def as_tables(self) -> Tables:
        """This very game, as the only one of some tables."""
        tables = Tables(self.game, self.options, self.records)
        tables.round_scores[0] = list(self.round_scores)
        tables.histories[0] = self.history
        return tables

    def clone(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__.copy()
        twin.records = copy_of(self.records)
        twin.actions = self.actions[:]
        self._branch_off(twin)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self)] = twin = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(vars(self), memo))
        self._branch_off(twin)
        return twin

    def _branch_off(self, twin: Self) -> None:
        self._copies += 1
        twin.branch = hash((self.branch, self._copies)) % 2**64
        twin._copies = 0

    def resample(self, seat: int, seed: int) -> None:
        """Deal afresh all that `seat` does not know, later rounds too."""
        self.options.check_resample()
        with self.options.forgetting(self.records[0], seat):
            self._kernels.resample(self.records, seat, np.uint64(seed))
        self.seed = int(self.records["seed"][0])
        self.game_number = 0
        self.setup = None
        self.actions = bytearray()
        self.branch = self._copies = 0

    def record(self) -> GameRecord:
        if self.setup is None:
            raise CardrlError(
                "no seed deals a game that was resampled or made from a view: it has no replay"
            )
        return GameRecord(
            game=self.game.name,
            rules=self.options.as_dict(),
            seed=self.seed,
            game_number=self.game_number,
            setup=self.setup.as_options(self.game),
            actions=list(self.actions),
            result=result_of(self.view(0)),
        )

    def _forget(self, setup: Setup | None) -> None:
        self.setup = setup
        self.actions = bytearray()
        self.round_scores: tuple[tuple[int, ...], ...] = ()
        self.history = NO_HISTORY
        self.branch = self._copies = 0

    def _close_round(self) -> None:
        self.round_scores += (self.read("scores"),)
        if self.setup is not None:
            self.setup.stack_next_round(self._kernels, self.records)
