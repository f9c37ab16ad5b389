"""A game between a person and some agents, whatever the person sits in front of."""

import contextlib
import itertools
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.agents.loading import load_agent
from cardrl.core.actions import legal_actions
from cardrl.core.record import GameRecord
from cardrl.engine.rng import spread
from cardrl.envs.aec import CardEnv
from cardrl.envs.choose import choose
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.reviewing import review, review_page

HUMAN, JUDGE = "human", "master"


class HumanGame:
    """`opponents` sit in turn after `seat`. If there is only one, it takes every other seat."""

    def __init__(
        self,
        game: str,
        rules: dict[str, Any],
        seat: int,
        opponents: Sequence[str],
        seed: int,
        path: Path,
        trust_code: bool = False,
    ) -> None:
        n, self.seat, self.path = rules["num_players"], seat, path
        self.players, self._agents = [HUMAN] * n, {}
        for k, spec, own in zip(range(1, n), itertools.cycle(opponents), spread(seed, n)):
            other = (seat + k) % n
            self.players[other] = spec
            self._agents[other] = load_agent(
                spec, game, seed=int(own), trust_code=trust_code, **rules
            )
        self._env = CardEnv(game, **rules)
        self._env.reset(seed=seed)
        self.table = self._env.table

    @property
    def over(self) -> bool:
        return all(self._env.terminations.values())

    @property
    def asked(self) -> bool:
        """Whether the person is to move."""
        return not self.over and self.table.actor == self.seat

    def memory(self, remember: bool) -> str:
        """The view to show: without help, a look is shown only until the person's next move."""
        return "none" if "none" in self.table.game.observers and not remember else "tracked"

    def moves(self) -> dict[int, str]:
        """The legal actions, with their names."""
        return {a: self._env.action_name(a) for a in legal_actions(self.table.records[0])}

    def step(self, action: int | None = None) -> None:
        """Make the person's move, or else that of the agent whose turn it is."""
        if action is None:
            with contextlib.redirect_stdout(sys.stderr):
                action = choose(self._agents[self.table.actor], self._env)
        self._env.step(action)

    def odds(self) -> dict[int, float]:
        """The person's chance to win after each legal action, best first, as the judge sees it."""
        values = self._judge.action_values(self.table.as_tables(), np.array([0]))[0]
        return {a: float(values[a]) for a in sorted(self.moves(), key=lambda a: -values[a])}

    def review_page(self) -> str:
        return review_page(review(self._record(), JUDGE, seat=self.seat))

    def save(self) -> None:
        self._record().save(self.path)

    def _record(self) -> GameRecord:
        return self.table.record().played_by(self.players)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(JUDGE, self.table.game, self.table.options)
