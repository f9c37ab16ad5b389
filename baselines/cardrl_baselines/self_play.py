"""Tables of one size at which a network plays itself, and sometimes fixed agents."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.agents.seating import Seating, players_for
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.envs.aec import env_at
from cardrl.games import get_game
from cardrl.games.options import Options
from cardrl_baselines.config import Config

WIN_SCALE = 5.0
"""Brings a round's change in the chance of winning to about the size of its scaled margin."""


class SelfPlay:
    """Every step is a decision of the learner: fixed agents move in between.

    An episode is a round. Its reward blends the score margin with the change in the chance of
    winning the game. Those changes add up to the game's true result.
    """

    def __init__(
        self, config: Config, rules: Options, seed: int, past: Sequence[AgentSpec] = ()
    ) -> None:
        self.game, self.config = get_game(config.game), config
        self.num_players, self.memory = rules.num_players, rules.memory_mode
        rules = rules.parse(rules.as_dict() | {"reward": "score"})
        self.tables = Tables.seeded(self.game, rules, spread(seed, config.ppo.tables))
        self.rows = np.arange(len(self.tables))
        self.winning = config.reward.winning
        self.counts: Counter[str] = Counter()
        self._seating = Seating(
            self.tables,
            players_for([*config.opponents.agents, *past], self.game, rules, seed),
            env_at,
        )
        self._rng = np.random.default_rng(seed)
        self._chances = np.empty((len(self.rows), self.num_players))
        self._rewards, self._ended = np.zeros_like(self._chances), np.zeros(len(self.rows), bool)
        self._start(self.rows)
        self._let_agents_play()

    def observe(self) -> tuple[Array, Array, Array]:
        """The acting seats, with their observations and masks."""
        seats = self.tables.actors(self.rows)
        return seats, *self.tables.observe(self.rows, seats, self.memory)

    def points(self) -> Array:
        """The true points in each slot, with the seats in the order of the observations."""
        n = self.num_players
        order = (self.tables.actors(self.rows)[:, None] + np.arange(n)) % n
        return self.game.slot_points(self.tables.records)[self.rows[:, None], order]

    def step(self, actions: Array) -> tuple[Array, Array]:
        """Rewards `(tables, seats)`, and at which tables a round ended."""
        self._rewards, self._ended = np.zeros_like(self._rewards), np.zeros_like(self._ended)
        self._rewards[self.rows, self.tables.actors(self.rows)] -= self.config.reward.step_cost
        self._move(self.rows, actions)
        self._let_agents_play()
        return self._rewards, self._ended

    def _start(self, rows: Array) -> None:
        n, agents = self.num_players, len(self._seating.players)
        owners = np.full((len(rows), n), Seating.OUTSIDER)
        if agents:
            mixed = self._rng.random(len(rows)) < self.config.opponents.share
            others = np.arange(n) != self._rng.integers(n, size=(len(rows), 1))
            drawn = self._rng.integers(agents, size=(len(rows), 1))
            owners = np.where(mixed[:, None] & others, drawn, owners)
        self._seating.start(rows, owners)
        self._chances[rows] = 1 / n

    def _let_agents_play(self) -> None:
        rows = self.rows
        while self._seating.players and len(rows):
            seats = self.tables.actors(rows)
            theirs = self._seating.owners[rows, seats] != Seating.OUTSIDER
            if len(rows := rows[theirs]):
                self._move(rows, self._seating.choose(rows, seats[theirs]))

    def _move(self, rows: Array, actions: Array) -> None:
        margins, scored = self.tables.move(rows, actions)
        if not scored.any():
            return
        rows, records = rows[scored], self.tables.copies(rows[scored])
        chances = self.game.win_probabilities(records)
        self._rewards[rows] += (1 - self.winning) * margins[scored] / self.game.round_spread
        self._rewards[rows] += self.winning * WIN_SCALE * (chances - self._chances[rows])
        self._chances[rows], self._ended[rows] = chances, True
        if (over := records["over"]).any():
            self._count(self.tables.copies(rows[over]))
            self._start(rows[over])

    def _count(self, games: Array) -> None:
        self.counts["rounds"] += int(games["rounds_scored"].sum())
        self.counts["turns"] += int(games["turns_played"].sum())
        self.counts["turn_limit_hits"] += int(games["limit_hits"].sum())
        for habit in self.game.habits:
            self.counts[habit] += int(games["habits"][habit].sum())
