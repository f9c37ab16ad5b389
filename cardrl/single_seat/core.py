"""Tables at which one seat is the learner's and agents play the rest."""

import warnings
from typing import Any

import numpy as np
from gymnasium import spaces

from cardrl.agents.seating import Seating
from cardrl.checks import one_of, whole
from cardrl.envs import actions as checks
from cardrl.envs.tables import MAX_TABLES, Tables
from cardrl.errors import CardrlError
from cardrl.games import get_game
from cardrl.games.chance import spread
from cardrl.games.game import View
from cardrl.games.jit import Array
from cardrl.games.loops import kernels_for
from cardrl.render import Screen
from cardrl.single_seat.opponents import Lineup, Opponents


class LearnerTables:
    def __init__(
        self,
        game: str,
        count: int,
        *,
        opponents: Opponents = "greedy",
        seat: int | None = None,
        illegal: str = "substitute",
        render_mode: str | None = None,
        render_seat: int | str | None = None,
        **rules: Any,
    ) -> None:
        self.game = get_game(game)
        self.rules = self.game.rules.parse(rules)
        n = self.rules.num_players
        self.rows = np.arange(whole("num_envs", count, 1, MAX_TABLES))
        self.layout = self.game.layout(n, self.rules.memory_mode)
        self.observation_space = spaces.Box(*self.layout.bounds())
        self.action_space: spaces.Discrete[Any] = spaces.Discrete(self.game.num_actions(n))
        self.screen = Screen(render_mode, render_seat, n)
        self.seats = np.zeros(count, np.int64)
        self.tables = Tables.seeded(self.game, self.rules, np.zeros(count, np.uint64))
        self._fixed_seat = None if seat is None else whole("seat", seat, 0, n - 1)
        self._substitutes = one_of("illegal mode", illegal, checks.ILLEGAL_MODES) == "substitute"
        self._seating = Seating(self.tables, [])
        self._owed = np.zeros(count, np.float32)
        self._chance: np.random.Generator | None = None
        self._warned = False
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Opponents) -> None:
        """Games in progress keep theirs."""
        self._lineup = Lineup(opponents, self.game, self.rules)
        self._first_owner = self._seating.admit(self._lineup.players)
        if self._chance is not None:
            self._seed_opponents(self._chance)

    def reset(self, seeds: Array | None, options: object) -> None:
        """Start the first game of each seed, or else every table's next game."""
        if options:
            warnings.warn("a single-seat env ignores reset options", stacklevel=3)
        if seeds is None and self._chance is None:
            seeds = np.random.SeedSequence().generate_state(len(self.rows), np.uint64)
        if seeds is not None:
            self.tables.records["seed"], self.tables.records["game"] = seeds, -1
            self._chance = np.random.default_rng(seeds[:4].tolist())
            self._seed_opponents(self._chance)
        self.restart(self.rows)

    def restart(self, rows: Array) -> None:
        """Deal the next game at `rows`, and play until it is the learner's turn."""
        chance, n = self._require_reset(), self.rules.num_players
        fixed = self._fixed_seat
        seats = self.seats[rows] = (
            chance.integers(n, size=len(rows)) if fixed is None else np.full(len(rows), fixed)
        )
        owners = np.full((len(rows), n), Seating.OUTSIDER)
        others = (seats[:, None] + np.arange(1, n)) % n
        np.put_along_axis(
            owners, others, self._first_owner + self._lineup.draw(len(rows), chance), 1
        )
        self._seating.start(rows, owners)
        self._owed[rows] = 0
        self._let_others_play(rows)

    def step(self, actions: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Play `actions` at `rows`. Returns, for every table: reward, game over, and illegal."""
        self._require_reset()
        illegal = np.zeros(len(self.rows), bool)
        if self._substitutes:
            actions, illegal[rows] = self._made_legal(actions, rows)
        self._move(rows, actions)
        self._let_others_play(rows)
        rewards = np.zeros_like(self._owed)
        rewards[rows], self._owed[rows] = self._owed[rows], 0
        return rewards, self.over(), illegal

    def over(self) -> Array:
        return self.tables.records["over"].copy()

    def observe(self, rows: Array) -> tuple[Array, Array]:
        self._require_reset()
        return self.tables.observe(rows, self.seats[rows], self.rules.memory_mode)

    def masks(self) -> Array:
        self._require_reset()
        legal = self.tables.records["legal"][:, None]
        return np.asarray((legal >> np.arange(self.tables.num_actions) & 1).astype(bool))

    def view(self, row: int) -> View:
        self._require_reset()
        return self.tables.view(row, int(self.seats[row]), self.rules.memory_mode)

    def render(self, row: int) -> str | Array | None:
        self._require_reset()
        memory = self.rules.memory_mode
        return self.screen.render(
            self.game, lambda seat: self.tables.view(row, seat, memory), int(self.seats[row])
        )

    def _require_reset(self) -> np.random.Generator:
        if self._chance is None:
            raise CardrlError("call reset() first: no game has been dealt yet")
        return self._chance

    def _seed_opponents(self, chance: np.random.Generator) -> None:
        players = self._lineup.players
        for player, seed in zip(
            players, spread(int(chance.integers(2**63)), len(players)), strict=True
        ):
            player.reseed(int(seed))

    def _move(self, rows: Array, actions: Array) -> None:
        rewards, scored = self.tables.move(rows, actions)
        if scored.any():
            paid = rows[scored]
            self._owed[paid] += rewards[scored, self.seats[paid]]

    def _let_others_play(self, rows: Array) -> None:
        while len(rows):
            actors = self.tables.actors(rows)
            waiting = (actors != self.seats[rows]) & ~self.tables.records["over"][rows]
            rows, actors = rows[waiting], actors[waiting]
            if len(rows):
                self._move(rows, self._seating.choose(rows, actors))

    def _made_legal(self, actions: Array, rows: Array) -> tuple[Array, Array]:
        """Substitute for actions that are in the space but masked."""
        legal = self.tables.records["legal"][rows]
        in_space = (actions >= 0) & (actions < self.tables.num_actions)
        if not in_space.all():
            checks.as_action(int(actions[in_space.argmin()]), self.tables.num_actions)  # raises
        masked = legal >> actions & 1 == 0
        if not masked.any():
            return actions, masked
        if not self._warned:
            warnings.warn(checks.SUBSTITUTE_WARNING, stacklevel=4)
            self._warned = True
        keys, drawn = (
            self._require_reset().integers(2**64, size=len(rows), dtype=np.uint64),
            actions.copy(),
        )
        kernels_for(self.game, "tracked").sample(legal, keys, 0, drawn)
        return np.where(masked, drawn, actions), masked
