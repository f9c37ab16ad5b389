"""Skyjo tables for `td`. Every seat's move is a step, and comes with an expected backup."""

from collections import Counter
from typing import Any, Self

import numpy as np

import cardrl
from cardrl.checks import require_memory
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.engine.records import NOBODY
from cardrl.engine.rng import spread
from cardrl.envs.learner_tables import LEARNER, LearnerTables
from cardrl.errors import CardrlError
from cardrl.games.skyjo import GAME
from cardrl.games.skyjo.master.backups import BACKUP
from cardrl.games.skyjo.master.kernels import back_up_tables
from cardrl.games.skyjo.master.lookahead import NO_ACTION
from cardrl.games.skyjo.master.network import FRAME, aligned
from cardrl_baselines.runs.arena import count_habits
from cardrl_baselines.runs.config import Config
from cardrl_baselines.runs.run import Run


class AfterstateTables(LearnerTables):
    """A run's arena, with the config's opponents. Their moves are steps too."""

    def __init__(self, config: Config, options: Options, count: int, seed: int) -> None:
        share = config.opponents.share
        super().__init__(GAME, options, count, self._count_games, None, opponent_share=share)
        self.counts: Counter[str] = Counter()
        self._fixed_agents = [
            cardrl.load_agent(agent, GAME.id, trust_code=config.trust_code, **options.as_dict())
            for agent in config.opponents.agents
        ]
        self._back_up = back_up_tables()
        self._frames, self._spare = aligned(1, FRAME), np.zeros(1, GAME.dtype)
        self._row = np.empty(GAME.layout(options.num_players).size, np.float32)
        self.set_past_agents([])
        self.seed(spread(seed, count))
        self.restart(self.rows)

    @classmethod
    def of(cls, run: Run) -> list[Self]:
        """Tables for each of the config's table sizes, and for each of its variants."""
        config, settings = run.config, run.config.td
        if config.game != GAME.name:
            raise CardrlError(
                f"td cannot learn {config.game}: it looks ahead in Skyjo, where all seats know the "
                "same. Use ppo, q or nfsp"
            )
        variants = [GAME.options.parse(config.rules | rules) for rules in settings.variants]
        groups = [*config.tables(), *variants]
        if settings.horizon < (least := 4 * max(options.num_players for options in groups)):
            raise CardrlError(
                f"td.horizon must be at least {least}, so that every seat has two turns in it"
            )
        steps = len(groups) * settings.tables * settings.horizon
        require_memory(3 * steps * BACKUP.itemsize, f"A rollout of {steps:,} steps")
        seeds = run.rng.integers(2**63, size=len(groups)).tolist()
        arenas = [cls(config, o, settings.tables, s) for o, s in zip(groups, seeds, strict=True)]
        run.arenas += arenas
        return arenas

    def set_past_agents(self, past: list[Any]) -> None:
        if agents := [*self._fixed_agents, *past]:
            self.set_opponents(cardrl.Pool(agents))

    def play(self, network: Array, noise: Array) -> tuple[Array, int]:
        """`BACKUP` records `(steps, tables)`, and how many of the moves were the learner's.

        It plays the action with the highest log-odds of winning plus `noise[step, table, action]`.
        """
        backups, records = np.zeros(noise.shape[:2], BACKUP), self.tables.records
        decisions = backups.size
        for step, step_noise in zip(backups, noise, strict=True):
            actions, seats = np.full(len(self.rows), NO_ACTION), self.tables.actors(self.rows)
            is_fixed = self._seating.owners != LEARNER
            if len(theirs := np.flatnonzero(is_fixed[self.rows, seats])):
                actions[theirs] = self._seating.choose(theirs, seats[theirs])
            learners = np.where(is_fixed.any(axis=1), self.seats, NOBODY)
            scratch = self._spare, self._row
            self._back_up(
                network, self._frames, records, learners, actions, step_noise, *scratch, step
            )
            self._move(self.rows, actions)
            decisions -= len(theirs)
            step["ends_game"] = records["over"]
            if len(finished := np.flatnonzero(records["over"])):
                self.restart(finished)
        return backups, decisions

    def seen_from(self, seats: Array, chances: Array) -> Array:
        """Rows of chances by absolute seat, each turned to start at one of `seats`."""
        n, order = self.options.num_players, np.arange(chances.shape[1])
        return np.take_along_axis(chances, (seats[:, None] + order) % n, axis=1) * (order < n)

    def _let_others_play(self, rows: Array) -> None:
        """They move in `play`."""

    def _count_games(self, rows: Array, _rewards: Array) -> None:
        if len(over := rows[self.tables.records["over"][rows]]):
            self.counts.update(count_habits(GAME, self.tables.copies(over)))
