"""Agents seated at tables: asking each for its moves, and showing it only what its seat knows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cardrl.agents.player import Player
from cardrl.agents.protocol import Seats
from cardrl.common.checks import seed_of
from cardrl.core.actions import as_actions, refusal
from cardrl.core.game import Game, View
from cardrl.core.options import Options
from cardrl.core.safety import OwnsArrays
from cardrl.core.table import Table
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.kernels import kernels_for
from cardrl.errors import AgentError, IllegalActionError


@dataclass
class _Source:
    game: Game
    options: Options
    dispatcher: "AgentDispatcher"
    rows: Array
    seats: Array

    def view(self, index: int) -> View:
        row = int(self.rows[index])
        seat = int(self.seats[index])
        return self.dispatcher.tables.public_view(row, seat, self.options)

    def resample(self, index: int, seed: int | None) -> Any:
        row = int(self.rows[index])
        tables = self.dispatcher.tables
        records = tables.copies(np.array([row]))
        past = tables.scores_at(row), tables.history_at(row)
        table = Table.taken_up(tables.game, self.options, records, *past)
        table.resample(int(self.seats[index]), seed_of(seed))
        return self.dispatcher.as_env(table)

    def choose(self, player: Player) -> Array:
        """The moves of a pool to which an agent passes its seats on."""
        return self.dispatcher._offer(player, self.rows, self.seats)


class AgentDispatcher(OwnsArrays):
    """Who sits where. `owners[row, seat]` is an index into `players`, or `OUTSIDER`.

    `as_env` makes the env that `Seat.resample` returns.
    """

    OUTSIDER = -1

    def __init__(
        self, tables: Tables, players: Sequence[Player], as_env: Callable[[Table], Any]
    ) -> None:
        self.tables = tables
        self.players = list(players)
        self.as_env = as_env
        shape = (len(tables), tables.options.num_players)
        self.owners = np.full(shape, self.OUTSIDER)
        self._marks: dict[Player, Array] = {}
        """What is kept of a player for each table and seat, which is 0 before it first decides.

        For a pool it is its member's number, from 1. For an agent with `decide`, it is the round of
        its last decision.
        """
        self.substitute: Callable[[Player, Array, Array], Array] | None = None
        """If set, it makes a player's actions at some rows legal, and a bad one does not raise."""
        self._keep_history_for(players)

    def admit(self, players: Sequence[Player]) -> int:
        """Add players, and drop those who sit nowhere. Returns the index of the first new one."""
        # An agent without memory that stays on needs only one player, and so only one call a step.
        staying = {
            (id(p.agent), p.temperature): i for i, p in enumerate(players) if not p.reads_seats
        }
        seated: list[int] = []
        owners = self.owners.copy()
        moved = {}
        for index in np.unique(owners[owners != self.OUTSIDER]).tolist():
            old = self.players[index]
            if (key := (id(old.agent), old.temperature)) in staying:
                moved[index] = staying[key]
            else:
                self.owners[owners == index] = len(seated)
                seated.append(index)
        for index, new in moved.items():
            self.owners[owners == index] = len(seated) + new
        kept = [self.players[index] for index in seated]
        for dropped in set(self.players) - set(kept):
            for player in (dropped, *dropped.members):
                self._marks.pop(player, None)
        self.players = [*kept, *players]
        self._keep_history_for(players)
        return len(seated)

    def _keep_history_for(self, players: Sequence[Player]) -> None:
        self.tables.keeps_history |= any(player.reads_seats for player in players)

    def start(self, rows: Array, owners: Array | int) -> None:
        """Begin the next game at `rows`, with these players in its seats."""
        self.finish(rows[self.tables.records["over"][rows]])
        self.tables.start(rows)
        self.owners[rows] = owners
        for marks in self._marks.values():
            marks[rows] = 0

    def finish(self, rows: Array) -> None:
        """Count how users' agents played in the finished games at `rows`, and empty the seats."""
        for index, player in enumerate(self.players if len(rows) else ()):
            for number, member in enumerate(player.members or [player], 1):
                if member.is_watched:
                    held = self.owners[rows] == index
                    if player.members:
                        held &= self._marks_of(player)[rows] == number
                    games, seats = held.nonzero()
                    records = self.tables.records
                    member.note(
                        records["habits"][rows[games], seats], records["round"][rows[games]]
                    )
        self.owners[rows] = self.OUTSIDER

    def choose(self, rows: Array, seats: Array) -> Array:
        """The legal action of whoever owns each acting seat. None may be an outsider."""
        if len(self.players) == 1:
            return self._offer(self.players[0], rows, seats)
        owners = self.owners[rows, seats]
        actions = np.empty(len(rows), np.int64)
        for index, player in enumerate(self.players):
            own = np.flatnonzero(owners == index)
            if len(own):
                actions[own] = self._offer(player, rows[own], seats[own])
        return actions

    def probabilities(self, rows: Array, seats: Array) -> Array:
        """The distribution from which the only player draws each acting seat's move.

        A row is NaN if the player cannot tell it, and zero if its narrower rules would not ask it.
        """
        told = np.zeros((len(self.tables), self.tables.num_actions))
        self._offer(self.players[0], rows, seats, told)
        return told[rows]

    def move_to(self, table: Table) -> tuple[Array, Array]:
        """Make `table` the only table. Returns its row and its acting seat, as `choose` takes."""
        self.tables = table.as_tables()
        return np.array([0]), np.array([table.actor])

    def choose_at(self, table: Table) -> int:
        """The action of the only player for the actor at `table`."""
        return int(self.choose(*self.move_to(table))[0])

    def _marks_of(self, player: Player) -> Array:
        if player not in self._marks:
            self._marks[player] = np.zeros(self.owners.shape, np.int32)
        return self._marks[player]

    def _offer(self, player: Player, rows: Array, seats: Array, told: Array | None = None) -> Array:
        """The player's actions. If `told` is given, their distributions go into its `rows`."""
        if player.members:
            return self._offer_to_members(player, rows, seats)
        observations, masks = self.tables.observe_under(player.options, rows, seats)
        if player.offered is None:
            return self._ask(player, rows, seats, observations, masks, told)
        layout = player.game.layout_under(player.options)
        offered = player.offered.narrow(layout, observations, masks)
        # Where the narrower rules leave only a pass, they would not have asked at all.
        asked = (offered.sum(axis=1) > 1) | (masks.sum(axis=1) == 1)
        actions: Array = offered.argmax(axis=1)
        if asked.any():
            given = rows[asked], seats[asked], observations[asked], offered[asked]
            actions[asked] = self._ask(player, *given, told)
        return actions

    def _offer_to_members(self, pool: Player, rows: Array, seats: Array) -> Array:
        marks = self._marks_of(pool)
        numbers = marks[rows, seats]
        if count := np.count_nonzero(new := numbers == 0):
            numbers[new] = 1 + pool.rng.choice(len(pool.members), count, p=pool.agent.weights)
            marks[rows, seats] = numbers
        actions = np.empty(len(rows), np.int64)
        for number in np.unique(numbers).tolist():
            own = numbers == number
            actions[own] = self._offer(pool.members[number - 1], rows[own], seats[own])
        return actions

    def _ask(
        self,
        player: Player,
        rows: Array,
        seats: Array,
        observations: Array,
        masks: Array,
        told: Array | None,
    ) -> Array:
        records = self.tables.records
        try:
            if player.reads_seats or told is not None:
                given = self._seats_for(player, rows, seats, observations, masks)
                try:
                    if told is None:
                        answer = player.decide(given)
                    else:
                        answer, probabilities = player.ask(given)
                        told[rows] = np.nan if probabilities is None else probabilities
                finally:
                    given._source = None
            else:
                answer = player.act(observations, masks)
        except Exception as error:
            raise AgentError(
                f"the agent {player.name} crashed: {type(error).__name__}: {error}"
            ) from error
        try:
            actions = as_actions(answer, len(rows))
            if self.substitute is not None:
                seated = self.players[self.owners[rows[0], seats[0]]]  # The pool, for a member.
                actions = self.substitute(seated, rows, actions)
            wrong = kernels_for(player.game).first_illegal(records["legal"][rows], actions)
            if wrong >= 0:
                raise refusal(player.game, records[rows[wrong]], int(actions[wrong]))
        except IllegalActionError as error:
            raise AgentError(f"the agent {player.name} made an illegal move: {error}") from error
        return actions

    def _seats_for(
        self, player: Player, rows: Array, seats: Array, observations: Array, masks: Array
    ) -> Seats:
        marks = self._marks_of(player)
        keys = player.keys_for(*marks.shape) + rows * marks.shape[1] + seats
        last = marks[rows, seats]
        now = marks[rows, seats] = self.tables.records["round"][rows]
        source = _Source(self.tables.game, player.options, self, rows, seats)
        return Seats(observations, masks, keys, last == 0, last != now, source)
