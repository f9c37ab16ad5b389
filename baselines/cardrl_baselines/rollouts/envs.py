"""The tables that a run trains at. Both kinds count the habits of the games that they finish."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import cardrl
from cardrl.common.checks import text
from cardrl.common.settings import Settings, setting
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.tables import Tables
from cardrl.engine.rng import spread
from cardrl.engine.state import NOBODY
from cardrl.envs.self_play import SelfPlayStep
from cardrl.envs.tables_with_opponents import LEARNER, TablesWithOpponents
from cardrl.errors import CardrlError

WIN_SCALE = 5.0
"""Brings a round's change in the chance of winning to about the size of its scaled margin."""


@dataclass(frozen=True)
class RewardSettings(Settings):
    episode: str = setting(
        "round",
        "Where returns stop: after each `round`, or after the `game`",
        choices=("round", "game"),
    )
    discount: float = setting(
        1.0, "The discount for each of a seat's own decisions", between=(0.0, 1.0)
    )
    winning: float = setting(
        0.0,
        "The share of a round's reward that pays for the chance to win, at the start",
        between=(0.0, 1.0),
    )
    final_winning: float = setting(
        0.0, "The value of `reward.winning` at the end", between=(0.0, 1.0)
    )
    step_cost: float = setting(0.0, "Cost of a decision, against stalling", between=(0.0, 1.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.episode == "game" and (self.winning or self.final_winning):
            raise CardrlError(
                'reward.episode = "game" needs no estimate: set winning and final_winning to 0'
            )


@dataclass(frozen=True)
class OpponentSettings(Settings):
    agents: tuple[str, ...] = setting((), "Fixed agents to train against", check=text, listed=True)
    weights: tuple[float, ...] = setting(
        (),
        "How often each of `agents` is drawn; evenly by default",
        between=(0.0, 1e100),
        listed=True,
    )
    past: int = setting(0, "Earlier copies of the learner to train against", between=(0, 64))
    share: float = setting(
        0.0,
        "The share of games in which opponents hold every seat but the learner's",
        between=(0.0, 1.0),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.agents or self.past) != bool(self.share):
            raise CardrlError("[opponents] needs both a share and agents or past, or neither")
        if self.weights:
            cardrl.Pool(self.agents, self.weights)  # It checks them.


class TrainingEnv(cardrl.SelfPlay):
    """Pays a config's `[reward]`. Score margins are in round spreads, so that they are near 1.

    `winning()` is the share of a round's reward that is the change in the estimated chance of
    winning the game. Those changes add up to the game's true result.
    """

    def __init__(
        self, game: str, reward: RewardSettings, winning: Callable[[], float], /, **keywords: Any
    ) -> None:
        super().__init__(game, **keywords)
        self.reward = reward
        self._winning = winning
        self.habits = EpisodeStatistics(self.tables)
        self._chances = np.empty((self.num_envs, self.num_players))
        self._earned = np.zeros((self.num_envs, self.num_players))
        """Each seat's rewards so far in its episode."""

    def reset(self, seed: Any = None) -> SelfPlayStep:
        self._earned[:] = 0
        return super().reset(seed)

    def step(self, actions: Any) -> SelfPlayStep:
        if not (cost := self.reward.step_cost):
            return super().step(actions)
        seats = self.tables.records["actor"].copy()
        self._earned[np.arange(self.num_envs), seats] -= cost
        step = super().step(actions)
        step.rewards[np.arange(self.num_envs), seats] -= cost
        if step.transitions is not None:
            step.transitions.reward[:] -= cost
        return step

    def step_some(self, rows: np.ndarray, actions: np.ndarray) -> tuple[SelfPlayStep, np.ndarray]:
        """As `step` at `rows`, but a table may be left waiting for an opponent's move.

        Returns the step, and the tables at which the learner is to act. Its observations, masks and
        seats are for those tables alone.
        """
        self._begin_step()
        seats = self.tables.actors(rows)
        if self.reward.step_cost:
            self._earned[rows, seats] -= self.reward.step_cost
        self._learner.step_without_waiting(rows, actions)
        self._rewards[rows, seats] -= self.reward.step_cost
        terminated = self.tables.records["over"].copy()
        if terminated.any():
            self._learner.deal(np.flatnonzero(terminated))
        rows = self._learner.learners_rows()
        self._seats = seats = self.tables.actors(rows)
        seen = self.tables.observe_under(self._options, rows, seats)
        return SelfPlayStep(*seen, seats, self._rewards, self._round_over, terminated, None), rows

    def round_rewards(self, rows: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        game = self.tables.game
        self.habits.note(rows)
        if self.tables.options.reward == "score":
            rewards = rewards / game.round_spread
        if self.reward.winning or self.reward.final_winning:
            records = self.tables.copies(rows)
            share = self._winning()
            first = records["rounds_scored"][:, None] == 1
            before = np.where(first, 1 / self.num_players, self._chances[rows])
            after = self._chances[rows] = game.win_probabilities(records)
            rewards = (1 - share) * rewards + share * WIN_SCALE * (after - before)
        self._earned[rows] += rewards
        ended = rows if self.reward.episode == "round" else rows[self.tables.records["over"][rows]]
        self.habits.note_returns(
            self._earned[ended][self._learner.dispatcher.owners[ended] == LEARNER]
        )
        self._earned[ended] = 0
        return rewards

    def true_points(self) -> np.ndarray:
        """The points in each slot, with the seats in the order of the observations."""
        records = self.tables.records
        n = self.num_players
        order = (records["actor"][:, None] + np.arange(n)) % n
        return self.tables.game.slot_points(records)[np.arange(len(records))[:, None], order]


class LookaheadTables:
    """Tables for an algorithm that reads their `records`, hidden cards too, and makes each move."""

    def __init__(self, game: Game, options: Options, count: int, seed: int, share: float) -> None:
        self._seated = TablesWithOpponents(game, options, count, None, None, opponent_share=share)
        self._seated.seed(spread(seed, count))
        self._tables = self._seated.tables
        self._rows = self._seated.rows
        self.records = self._tables.records
        self.num_actions = self._tables.num_actions
        self.set_opponents = self._seated.set_opponents
        self.habits = EpisodeStatistics(self._tables)

    def deal(self) -> None:
        """Start a game at each table that has none in progress."""
        if len(rows := np.flatnonzero(self.records["over"] | (self.records["game"] < 0))):
            self.habits.note(rows)
            self._seated.deal(rows)

    def ask_opponents(self, actions: np.ndarray) -> np.ndarray:
        """Write into `actions` the move of each of the config's opponents that is to act.

        Returns the learner's seat at each table, or -1 where it holds them all.
        """
        dispatcher = self._seated.dispatcher
        seats = self._tables.actors(self._rows)
        is_fixed = dispatcher.owners != LEARNER
        if len(theirs := np.flatnonzero(is_fixed[self._rows, seats])):
            actions[theirs] = dispatcher.choose(theirs, seats[theirs])
        return np.where(is_fixed.any(axis=1), self._seated.seats, NOBODY)

    def move(self, actions: np.ndarray) -> None:
        """Play one action at every table."""
        self._tables.move(self._rows, actions)


class EpisodeStatistics:
    """What happens how often in the games that some tables finish."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._finished = bytearray()
        self._counts = Counter[str]()

    def note(self, rows: np.ndarray) -> None:
        """Keep the games at `rows` that are over. Counting many at once is far quicker."""
        if len(over := rows[self._tables.records["over"][rows]]):
            self._finished += self._tables.copies(over).tobytes()
            if len(self._finished) > 1 << 22:
                self._counts = self.take()

    def note_returns(self, returns: np.ndarray) -> None:
        """Count the undiscounted return of each of the learner's seats whose episode has ended."""
        self._counts["episodes"] += len(returns)
        self._counts["returns"] += float(returns.sum())  # type: ignore[assignment]

    def take(self) -> Counter[str]:
        """The counts since this was last asked."""
        counts = self._counts
        games = np.frombuffer(self._finished, self._tables.game.dtype)
        self._finished = bytearray()
        self._counts = Counter()
        fields = {
            "rounds": "rounds_scored",
            "turns": "turns_played",
            "turn_limit_hits": "limit_hits",
        }
        counts.update({name: int(games[field].sum()) for name, field in fields.items()})
        counts.update({name: int(games["habits"][name].sum()) for name in self._tables.game.habits})
        return counts
