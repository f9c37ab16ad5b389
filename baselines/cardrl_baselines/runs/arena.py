"""Self-play tables that pay a config's `[reward]`, and count how the games go."""

from collections import Counter
from typing import Any

import numpy as np

import cardrl
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl_baselines.runs.config import Config

WIN_SCALE = 5.0
"""Brings a round's change in the chance of winning to about the size of its scaled margin."""


class Arena(cardrl.SelfPlay):
    """Score margins are paid in round spreads, so that rewards are near 1 in size.

    Where an episode is a round, they are blended with the change in the estimated chance of
    winning the game. Those changes add up to the game's true result.
    """

    def __init__(
        self, config: Config, options: Options, num_envs: int, seed: int, transitions: bool
    ) -> None:
        rules, self._reward = options.as_arguments(), config.reward
        share = config.opponents.share
        super().__init__(
            config.game, num_envs, seed=seed, opponent_share=share, transitions=transitions, **rules
        )
        self.winning = config.reward.winning
        self.counts: Counter[str] = Counter()
        self._win_probabilities = np.empty((self.num_envs, self.num_players))
        self._fixed_agents = [
            cardrl.load_agent(agent, config.game, trust_code=config.trust_code, **rules)
            for agent in config.opponents.agents
        ]
        self.set_past_agents([])

    def set_past_agents(self, past: list[Any]) -> None:
        if agents := [*self._fixed_agents, *past]:
            self.set_opponents(cardrl.Pool(agents))

    def true_points(self) -> Array:
        """The points in each slot, with the seats in the order of the observations."""
        n = self.num_players
        order = (self._require_reset()[:, None] + np.arange(n)) % n
        return self._game.slot_points(self._tables.records)[self._rows[:, None], order]

    def _begin_step(self) -> None:
        seats = self._seats
        super()._begin_step()
        if seats is not None and self._reward.step_cost:
            self._rewards[self._rows, seats] = -self._reward.step_cost

    def _pay(self, rows: Array, rewards: Array) -> None:
        records = self._tables.copies(rows)
        if self._options.reward == "score":
            rewards = rewards / self._game.round_spread
        if self._reward.winning or self._reward.final_winning:
            first = records["rounds_scored"][:, None] == 1
            before = np.where(first, 1 / self.num_players, self._win_probabilities[rows])
            after = self._win_probabilities[rows] = self._game.win_probabilities(records)
            rewards = (1 - self.winning) * rewards + self.winning * WIN_SCALE * (after - before)
        if (over := records["over"]).any():
            self.counts.update(count_habits(self._game, self._tables.copies(rows[over])))
        super()._pay(rows, self._rewards[rows] + rewards)


def count_habits(game: Game, finished: Array) -> dict[str, int]:
    """What happened how often, in the table records of some finished games."""
    fields = {"rounds": "rounds_scored", "turns": "turns_played", "turn_limit_hits": "limit_hits"}
    counts = {name: int(finished[field].sum()) for name, field in fields.items()}
    return counts | {habit: int(finished["habits"][habit].sum()) for habit in game.habits}
