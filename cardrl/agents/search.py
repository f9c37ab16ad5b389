"""Information-set Monte Carlo search, with `expert` rollouts on common random numbers."""

import copy
from typing import Any, Self

import numpy as np

from cardrl.agents.bots import ExpertBot, GameAgent
from cardrl.agents.protocol import Seat, Seats, Seedable
from cardrl.common.checks import check_int
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.tables import repeated
from cardrl.engine.bot_kernels import SCRATCH, bot_kernels_for
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError

DEFAULT_BUDGET = 512
MIN_BUDGET = 16
MAX_BUDGET = 100_000
CANDIDATES = 4
WINDOW = 3.0
"""Moves that the expert rates this many points below its best are not searched."""
CONFIDENCE = 1.0
"""A move must beat the expert's by this many standard errors to be played instead."""


class SearchAgent(GameAgent, Seedable):
    """Tries the expert's best few moves in many deals of the unknown cards.

    `budget` is the most rollouts for one decision. Half are shared among the candidates, and the
    rest settle it between the best of them and the expert's own choice. Each rollout goes to the
    end of the round, and is worth the chance of winning the game from there.
    """

    games_per_chunk = 50
    """It is slow, so a match is cut into small chunks for its jobs."""

    def __init__(self, game: Game, seed: int, budget: int = DEFAULT_BUDGET) -> None:
        super().__init__(game, "search")
        self.budget = check_int("the search budget", budget, MIN_BUDGET, MAX_BUDGET)
        self._expert = ExpertBot(game)
        Seedable.__init__(self, seed)

    def check_table(self, game: Game, options: Options) -> None:
        super().check_table(game, options)
        try:
            options.check_resample()
        except CardrlError as error:
            raise CardrlError(f"search cannot play under these rules. {error}") from None

    def under(self, options: Options) -> Self:
        if (expert := self._expert.under(options)) is self._expert:
            return self
        told = copy.copy(self)
        told._expert = expert
        return told

    def act(self, _observations: Any, _action_masks: Any) -> Array:
        raise CardrlError("search needs more than an observation: use cardrl.choose(agent, env)")

    def decide(self, seats: Seats) -> Array:
        ratings = self._expert.action_values(seats.observations, seats.action_masks)
        actions: Array = ratings.argmax(axis=1)
        close = ratings >= ratings.max(axis=1, keepdims=True) - WINDOW
        for index in np.flatnonzero(close.sum(axis=1) > 1).tolist():
            # Equal ratings mark slots that are alike, so one of them is enough.
            values, firsts = np.unique(-ratings[index], return_index=True)
            candidates = firsts[values <= values[0] + WINDOW][:CANDIDATES]
            if len(candidates) > 1:
                actions[index] = self._search(seats[index], candidates)
        return actions

    def _search(self, seat: Seat, candidates: Array) -> int:
        world = seat.resample(0).table.records
        if not (world["legal"] >> candidates & 1).all():
            raise CardrlError("search got a mask that allows an action which the rules do not")
        values = self._roll_out(seat, world, candidates, self.budget // 2)
        gains = values[1:] - values[0]
        best = gains.mean(axis=1).argmax()
        gain = gains[best]
        if gain.mean() > 0:
            usual, other = self._roll_out(seat, world, candidates[[0, 1 + best]], self.budget // 2)
            gain = np.concatenate([gain, other - usual])
        convincing = gain.mean() > CONFIDENCE * gain.std() / np.sqrt(len(gain))
        return int(candidates[1 + best if convincing else 0])

    def _roll_out(self, seat: Seat, world: Array, actions: Array, rollouts: int) -> Array:
        """The chance of winning after each action (rows), in the same deals (columns)."""
        deals = rollouts // len(actions)
        num_actions = len(seat.action_mask)
        me = int(world["actor"][0])
        num_players = int(world["num_players"][0])
        seeds = self.rng.integers(2**64, size=deals, dtype=np.uint64)
        tables = repeated(world, deals * len(actions))
        bot_kernels_for(self.game).roll_out(
            tables,
            me,
            np.repeat(actions, deals),
            np.tile(seeds, len(actions)),
            self._expert.weights(num_players),
            np.zeros(SCRATCH, np.float32),
            np.empty(num_actions, np.float32),
            np.empty_like(seat.observation),
            np.empty(num_actions, np.int8),
        )
        return self.game.win_probabilities(tables)[:, me].reshape(len(actions), deals)
