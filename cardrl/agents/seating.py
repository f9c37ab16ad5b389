"""Agents seated at tables: asking each for its moves, and showing it only what its seat knows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec, name_of, offered_to, options_for, resolve
from cardrl.agents.protocol import Seats, Stochastic
from cardrl.checks import seed_of
from cardrl.core.actions import as_actions, refusal
from cardrl.core.game import Game, View
from cardrl.core.options import Options
from cardrl.core.safety import OwnsArrays
from cardrl.core.table import Table
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.kernels import kernels_for
from cardrl.errors import AgentError, IllegalActionError


class Player:
    """An agent, with its name and the options as it sees them."""

    def __init__(
        self, spec: AgentSpec, game: Game, options: Options, seed: int, trust_code: bool = False
    ) -> None:
        self.agent = resolve(spec, game, options, seed, trust_code)
        self.name, self.game = name_of(spec), game
        self.options = options_for(self.agent, game, options)
        self._offered = offered_to(self.agent, self.options)

    def reseed(self, seed: int) -> None:
        if isinstance(self.agent, Stochastic):
            self.agent.reseed(seed)

    def choose(self, seating: "Seating", rows: Array, seats: Array) -> Array:
        """Legal actions for the acting `seats` at `rows`."""
        observations, masks = seating.tables.observe_under(self.options, rows, seats)
        if self._offered is None:
            return self._ask(seating, rows, seats, observations, masks)
        offered = self._offered.narrow(self.game.layout_under(self.options), observations, masks)
        # Where the narrower rules leave only a pass, they would not have asked at all.
        asked = (offered.sum(axis=1) > 1) | (masks.sum(axis=1) == 1)
        actions: Array = offered.argmax(axis=1)
        if asked.any():
            given = (array[asked] for array in (rows, seats, observations, offered))
            actions[asked] = self._ask(seating, *given)
        return actions

    def _ask(
        self, seating: "Seating", rows: Array, seats: Array, observations: Array, masks: Array
    ) -> Array:
        records, met = seating.tables.records, seating.met
        try:
            if hasattr(self.agent, "decide"):
                source = _Source(self.options, seating, rows, seats)
                keys = rows * met.shape[1] + seats
                last, now = met[rows, seats], records["round"][rows]
                given = Seats(observations, masks, keys, last == 0, source, last != now)
                met[rows, seats] = now
                try:
                    answer = self.agent.decide(given)
                finally:
                    given._source = None
            else:
                answer = self.agent.act(observations, masks)
        except Exception as error:
            raise AgentError(
                f"the agent {self.name} crashed: {type(error).__name__}: {error}"
            ) from error
        try:
            actions = as_actions(answer, len(rows))
            wrong = kernels_for(self.game).first_illegal(records["legal"][rows], actions)
            if wrong >= 0:
                raise refusal(self.game, records[rows[wrong]], int(actions[wrong]))
        except IllegalActionError as error:
            raise AgentError(f"the agent {self.name} made an illegal move: {error}") from error
        return actions


def players_for(
    specs: Sequence[AgentSpec], game: Game, options: Options, seed: int, trust_code: bool = False
) -> list[Player]:
    """Each with a seed of its own, unrelated to those of the deals."""
    seeds = np.random.SeedSequence(seed, spawn_key=(1,)).generate_state(len(specs), np.uint64)
    players = []
    for spec, own in zip(specs, seeds.tolist(), strict=True):
        if isinstance(spec, Stochastic):  # An agent that has played before starts afresh.
            spec.reseed(int(np.random.SeedSequence([spec.seed, own]).generate_state(1)[0]))
        players.append(Player(spec, game, options, own, trust_code))
    return players


@dataclass
class _Source:
    options: Options
    seating: "Seating"
    rows: Array
    seats: Array

    def view(self, index: int) -> View:
        row, seat = int(self.rows[index]), int(self.seats[index])
        return self.seating.tables.public_view(row, seat, self.options)

    def resample(self, index: int, seed: int | None) -> Any:
        row, tables = int(self.rows[index]), self.seating.tables
        records = tables.copies(np.array([row]))
        past = tables.scores_at(row), tables.history_at(row)
        table = Table.taken_up(tables.game, self.options, records, *past)
        table.resample(int(self.seats[index]), seed_of(seed))
        return self.seating.as_env(table)


class Seating(OwnsArrays):
    """Who sits where. `owners[row, seat]` is an index into `players`, or `OUTSIDER`.

    `as_env` makes the env that `Seat.resample` returns.
    """

    OUTSIDER = -1

    def __init__(
        self, tables: Tables, players: Sequence[Player], as_env: Callable[[Table], Any]
    ) -> None:
        self.tables, self.players, self.as_env = tables, list(players), as_env
        shape = (len(tables), tables.options.num_players)
        self.owners = np.full(shape, self.OUTSIDER)
        self.met = np.zeros(shape, np.int16)
        """The round in which each seat last decided, or 0 if it has not in this game."""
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
        self.tables.keeps_history |= any(hasattr(player.agent, "decide") for player in players)

    def start(self, rows: Array, owners: Array | int) -> None:
        """Begin the next game at `rows`, with these players in its seats."""
        self.tables.start(rows)
        self.owners[rows], self.met[rows] = owners, 0

    def choose(self, rows: Array, seats: Array) -> Array:
        """The action of whoever owns each acting seat. None may be an outsider."""
        if len(self.players) == 1:
            return self.players[0].choose(self, rows, seats)
        owners, actions = self.owners[rows, seats], np.empty(len(rows), np.int64)
        for index, player in enumerate(self.players):
            own = np.flatnonzero(owners == index)
            if len(own):
                actions[own] = player.choose(self, rows[own], seats[own])
        return actions
