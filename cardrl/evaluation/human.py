"""A game between a person and some agents, whatever the person sits in front of."""

import contextlib
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cardrl.agents.loading import load_agent
from cardrl.core.actions import legal_actions
from cardrl.engine.rng import spread
from cardrl.envs.aec import CardEnv
from cardrl.envs.choose import choose

HUMAN = "human"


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
    ) -> None:
        n, self.seat, self.path = rules["num_players"], seat, path
        self.players, self._agents = [HUMAN] * n, {}
        for k, spec, own in zip(range(1, n), itertools.cycle(opponents), spread(seed, n)):
            other = (seat + k) % n
            self.players[other] = spec
            self._agents[other] = load_agent(spec, game, seed=int(own), **rules)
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

    def hint(self) -> int:
        return choose("expert", self._env)

    def save(self) -> None:
        self.table.record().played_by(self.players).save(self.path)
