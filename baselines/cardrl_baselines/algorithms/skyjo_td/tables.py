"""Skyjo tables for `td`. Every seat's move is a step, and comes with an expected backup."""

from typing import Any, Self

import numpy as np

from cardrl import CardrlError
from cardrl.games.skyjo import GAME
from cardrl.games.skyjo.master.backups import BACKUP
from cardrl.games.skyjo.master.kernels import back_up_tables
from cardrl.games.skyjo.master.lookahead import NO_ACTION
from cardrl.games.skyjo.master.network import FRAME, aligned
from cardrl_baselines import Run


class AfterstateTables:
    """Tables under one set of options, with the config's opponents. Their moves are steps too."""

    def __init__(self, run: Run, options: Any) -> None:
        self.options = options
        self.tables = run.lookahead_tables(options, run.config.td.tables)
        self._back_up = back_up_tables()
        self._frames = aligned(1, FRAME)
        row = np.empty(GAME.layout(options.num_players).size, np.float32)
        self._scratch = np.zeros(1, GAME.dtype), row

    @classmethod
    def of(cls, run: Run) -> list[Self]:
        """Tables for each of the config's table sizes, and for each of its variants."""
        config = run.config
        settings = run.config.td
        if config.game != GAME.name:
            raise CardrlError(f"td cannot learn {config.game}: it is for Skyjo. Use ppo, q or nfsp")
        variants = [GAME.options.parse(config.rules | rules) for rules in settings.variants]
        groups = [*config.tables(), *variants]
        if settings.horizon < (least := 4 * max(options.num_players for options in groups)):
            raise CardrlError(
                f"td.horizon must be at least {least}, so that every seat has two turns in it"
            )
        steps = len(groups) * settings.tables * settings.horizon
        run.require_memory(steps * BACKUP.itemsize, f"A rollout of {steps:,} steps")
        return [cls(run, options) for options in groups]

    def play(self, network: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, int]:
        """`BACKUP` records `(steps, tables)`, and how many of the moves were the learner's.

        It plays the action with the highest log-odds of winning plus `noise[step, table, action]`.
        """
        backups = np.zeros(noise.shape[:2], BACKUP)
        records = self.tables.records
        decisions = 0
        for step, step_noise in zip(backups, noise, strict=True):
            self.tables.deal()
            actions = np.full(len(records), NO_ACTION)
            learners = self.tables.ask_opponents(actions)
            decisions += int(np.count_nonzero(actions == NO_ACTION))
            self._back_up(
                network, self._frames, records, learners, actions, step_noise, *self._scratch, step
            )
            self.tables.move(actions)
            step["ends_game"] = records["over"]
        return backups, decisions

    def seen_from(self, seats: np.ndarray, chances: np.ndarray) -> np.ndarray:
        """Rows of chances by absolute seat, each turned to start at one of `seats`."""
        n = self.options.num_players
        order = np.arange(chances.shape[1])
        return np.take_along_axis(chances, (seats[:, None] + order) % n, axis=1) * (order < n)
