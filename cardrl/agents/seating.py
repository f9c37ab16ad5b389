"""Agents seated at tables: asking each for its moves, and showing it only what its seat knows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cardrl.agents.bots import RandomBot
from cardrl.agents.loading import AgentSpec, name_of, resolve, rules_for
from cardrl.agents.protocol import Seats
from cardrl.agents.search import SearchAgent
from cardrl.envs.actions import as_actions, refusal
from cardrl.envs.aec import CardEnv
from cardrl.envs.tables import Tables
from cardrl.errors import AgentError, CardrlError, IllegalActionError
from cardrl.games.game import Game, View, player_name
from cardrl.games.jit import Array
from cardrl.games.loops import kernels_for
from cardrl.games.table import Rules


class Player:
    """An agent, with its name and the rules as it sees them."""

    def __init__(self, spec: AgentSpec, game: Game, rules: Rules, seed: int) -> None:
        self.agent = resolve(spec, game, rules, seed)
        self.name, self.game = name_of(spec), game
        self.rules = rules_for(self.agent, game, rules)

    def reseed(self, seed: int) -> None:
        if isinstance(self.agent, RandomBot | SearchAgent):
            self.agent.reseed(seed)

    @cached_property
    def blank_env(self) -> CardEnv:
        return CardEnv(self.game.name, **self.rules.as_dict())

    def choose(self, tables: Tables, rows: Array, seats: Array, met: Array) -> Array:
        """Legal actions for the acting `seats` at `rows`. `met` marks seats that have decided."""
        observations, masks = tables.observe(rows, seats, self.rules.memory_mode)
        try:
            if hasattr(self.agent, "decide"):
                keys, source = rows * met.shape[1] + seats, _Source(self, tables, rows, seats)
                given = Seats(observations, masks, keys, ~met[rows, seats], source)
                met[rows, seats] = True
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
            legal = tables.records["legal"][rows]
            wrong = kernels_for(self.game, "tracked").first_illegal(legal, actions)
            if wrong >= 0:
                raise refusal(self.game, tables.records[rows[wrong]], int(actions[wrong]))
        except IllegalActionError as error:
            raise AgentError(f"the agent {self.name} made an illegal move: {error}") from error
        return actions


@dataclass
class _Source:
    player: Player
    tables: Tables
    rows: Array
    seats: Array

    def view(self, index: int) -> View:
        memory = self.player.rules.memory_mode
        return self.tables.view(int(self.rows[index]), int(self.seats[index]), memory)

    def resample(self, index: int, seed: int | None) -> CardEnv:
        row, env = int(self.rows[index]), self.player.blank_env.clone()
        env._take_over(self.tables.copies(np.array([row])), self.tables.scores_at(row))
        return env.resample(player_name(self.seats[index]), seed)


class Seating:
    """Who sits where. `owners[row, seat]` is an index into `players`, or `OUTSIDER`."""

    OUTSIDER = -1

    def __init__(self, tables: Tables, players: Sequence[Player]) -> None:
        self.tables, self.players = tables, list(players)
        shape = (len(tables), tables.rules.num_players)
        self.owners = np.full(shape, self.OUTSIDER)
        self._met = np.zeros(shape, bool)

    def admit(self, players: Sequence[Player]) -> int:
        """Add players, and drop those who sit nowhere. Returns the index of the first new one."""
        seated = np.unique(self.owners[self.owners != self.OUTSIDER])
        renumbered = np.searchsorted(seated, self.owners)
        self.owners = np.where(self.owners == self.OUTSIDER, self.OUTSIDER, renumbered)
        self.players = [*(self.players[index] for index in seated), *players]
        return len(seated)

    def start(self, rows: Array, owners: Array) -> None:
        """Begin the next game at `rows`, with these players in its seats."""
        self.tables.start(rows)
        self.owners[rows], self._met[rows] = owners, False

    def choose(self, rows: Array, seats: Array) -> Array:
        """The action of whoever owns each acting seat. None may be an outsider."""
        if len(self.players) == 1:
            return self.players[0].choose(self.tables, rows, seats, self._met)
        owners, actions = self.owners[rows, seats], np.empty(len(rows), np.int64)
        for index, player in enumerate(self.players):
            own = np.flatnonzero(owners == index)
            if len(own):
                actions[own] = player.choose(self.tables, rows[own], seats[own], self._met)
        return actions


def choose(agent: Any, env: Any) -> int:
    """The action that `agent`, of either kind, takes for the seat that is to act in an AEC env."""
    table: CardEnv = getattr(env, "unwrapped", None)  # type: ignore[assignment]
    if not isinstance(table, CardEnv):
        raise CardrlError(f"choose needs an env from cardrl.env, not {type(env).__name__}")
    _, _, over, _, _ = table.last(observe=False)
    if over:
        raise CardrlError("the game is over, so there is nothing to choose: step with None")
    moment = np.random.SeedSequence([table._seed, table._game_number, len(table._actions)])
    player = Player(agent, table._game, table._rules, int(moment.generate_state(1)[0]))
    tables, rows = Tables(table._game, table._rules, table._tables), np.zeros(1, np.int64)
    tables.round_scores[0] = list(table._round_scores)
    met = np.frombuffer(table._met, bool)[None]
    return int(player.choose(tables, rows, tables.actors(rows), met)[0])
