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
        self.met = np.zeros(shape, np.int16)
        """The round in which each seat last decided, or 0 if it has not in this game."""
        self.substitute: Callable[[Player, Array, Array], Array] | None = None
        """If set, it makes a player's actions at some rows legal, and a bad one does not raise."""
        self._keep_history_for(players)

    def admit(self, players: Sequence[Player]) -> int:
        """Add players, and drop those who sit nowhere. Returns the index of the first new one."""
        seated = np.unique(self.owners[self.owners != self.OUTSIDER])
        renumbered = np.searchsorted(seated, self.owners)
        self.owners = np.where(self.owners == self.OUTSIDER, self.OUTSIDER, renumbered)
        self.players = [*(self.players[index] for index in seated), *players]
        self._keep_history_for(players)
        return len(seated)

    def _keep_history_for(self, players: Sequence[Player]) -> None:
        self.tables.keeps_history |= any(player.reads_seats for player in players)

    def start(self, rows: Array, owners: Array | int) -> None:
        """Begin the next game at `rows`, with these players in its seats."""
        self.finish(rows[self.tables.records["over"][rows]])
        self.tables.start(rows)
        self.owners[rows] = owners
        self.met[rows] = 0

    def finish(self, rows: Array) -> None:
        """Count how users' agents played in the finished games at `rows`, and empty the seats."""
        for index, player in enumerate(self.players):
            if player.is_watched and len(rows):
                games, seats = (self.owners[rows] == index).nonzero()
                records = self.tables.records
                player.note(records["habits"][rows[games], seats], records["round"][rows[games]])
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

    def choose_at(self, table: Table) -> int:
        """The action of the only player for the actor at `table`, which becomes the only table."""
        self.tables = table.as_tables()
        return int(self.choose(np.array([0]), np.array([table.actor]))[0])

    def _offer(self, player: Player, rows: Array, seats: Array) -> Array:
        observations, masks = self.tables.observe_under(player.options, rows, seats)
        if player.offered is None:
            return self._ask(player, rows, seats, observations, masks)
        layout = player.game.layout_under(player.options)
        offered = player.offered.narrow(layout, observations, masks)
        # Where the narrower rules leave only a pass, they would not have asked at all.
        asked = (offered.sum(axis=1) > 1) | (masks.sum(axis=1) == 1)
        actions: Array = offered.argmax(axis=1)
        if asked.any():
            given = (array[asked] for array in (rows, seats, observations, offered))
            actions[asked] = self._ask(player, *given)
        return actions

    def _ask(
        self, player: Player, rows: Array, seats: Array, observations: Array, masks: Array
    ) -> Array:
        records = self.tables.records
        met = self.met
        try:
            if player.reads_seats:
                source = _Source(self.tables.game, player.options, self, rows, seats)
                keys = player.keys_for(*met.shape) + rows * met.shape[1] + seats
                last = met[rows, seats]
                now = records["round"][rows]
                given = Seats(observations, masks, keys, last == 0, last != now, source)
                met[rows, seats] = now
                try:
                    answer = player.decide(given)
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
                actions = self.substitute(player, rows, actions)
            wrong = kernels_for(player.game).first_illegal(records["legal"][rows], actions)
            if wrong >= 0:
                raise refusal(player.game, records[rows[wrong]], int(actions[wrong]))
        except IllegalActionError as error:
            raise AgentError(f"the agent {player.name} made an illegal move: {error}") from error
        return actions
