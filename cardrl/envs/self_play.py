"""Batched self-play: every step is a decision of the learner."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cardrl.agents.opponents import Opponents
from cardrl.common.checks import flag
from cardrl.core.actions import as_actions
from cardrl.core.global_state import global_state, true_cards
from cardrl.core.registry import get_game
from cardrl.core.safety import OwnsArrays, one_caller
from cardrl.engine.jit import Array
from cardrl.envs.batch import count_tables, table_seeds
from cardrl.envs.fixed_settings import UNREADABLE, FixedSettings, settings_of
from cardrl.envs.tables_with_opponents import TablesWithOpponents
from cardrl.envs.transitions import TransitionBuilder, Transitions
from cardrl.errors import CardrlError, IllegalActionError
from cardrl.render.notebook import short_repr

DEFAULT_TABLES = 256


class SelfPlayStep(NamedTuple):
    """What `SelfPlay` returns, with a row for each table. Its arrays are the caller's to keep."""

    observation: Array
    """What each table's acting seat observes, as `layout.dtype` `(num_envs, layout.size)`."""
    action_mask: Array
    """1 for each legal action of the acting seat, as int8 `(num_envs, num_actions)`."""
    seat: Array
    """The acting seat, which is always the learner's, as int64 `(num_envs,)`."""
    rewards: Array
    """What each seat was paid since the step before, as float32 `(num_envs, num_players)`.

    The columns are seat 0, seat 1 and so on, whoever is to act.
    """
    round_over: Array
    """Whether a round ended, as bool `(num_envs,)`. The observation is then of the next round."""
    terminated: Array
    """Whether that round ended its game, as bool `(num_envs,)`."""
    transitions: Transitions | None
    """The learner's decisions that this step completed, if `transitions=True` was given."""


class SelfPlay(FixedSettings, OwnsArrays):
    """`num_envs` tables of one game. A finished table starts its next game in the same step.

    In `opponent_share` of the games, `opponents` hold all seats but one and move between steps.
    In the rest, and without opponents, the learner holds every seat.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        num_envs: How many tables: 256, or else one for each seed in a list.
        seed: One seed, which is spread over the tables, or a list with one for each.
        opponents: An agent, a list with one for each other seat, or a `Pool`.
        opponent_share: The share of games that are played against them.
        transitions: Whether each step lists the decisions that it completed, for a replay buffer.
        trust_code: Lets an opponent's file run the code that it names.
        **rules: The game's options.

    Attributes:
        layout: The `Layout` of its observations.
        num_actions: The length of an action mask.
        num_envs: The number of tables.
        num_players: The number of seats at each.

    Raises:
        CardrlError: An argument is bad, or the tables would not fit in memory.

    Example:
        >>> play = cardrl.SelfPlay("kaboo", 64, seed=0, reward="score", snap_prompts="known")
        >>> step = play.reset()
        >>> step = play.step(step.action_mask.argmax(axis=1))
        >>> step.observation.shape, step.seat.shape, step.rewards.shape
        ((64, 369), (64,), (64, 2))
    """

    def __init__(
        self,
        game: str,
        num_envs: int | None = None,
        *,
        seed: int | Sequence[int] | Array | None = None,
        opponents: Opponents | None = None,
        opponent_share: float = 1.0,
        transitions: bool = False,
        trust_code: bool = False,
        **rules: Any,
    ) -> None:
        self._game = get_game(game)
        self._options = options = self._game.options.parse(rules)
        self.num_envs = count_tables(num_envs, seed, DEFAULT_TABLES)
        self.num_players = options.num_players
        self.num_actions = self._game.num_actions(self.num_players)
        self.layout = self._game.layout_under(options)
        transitions = flag("transitions", transitions)
        self._learner = TablesWithOpponents(
            self._game,
            options,
            self.num_envs,
            self._pay,
            opponents,
            opponent_share=opponent_share,
            trust_code=trust_code,
            observations=2 + transitions * (self.num_players + 6),
        )
        sizes = self.num_envs, self.num_players, self.layout, self.num_actions
        self._builder = TransitionBuilder(*sizes) if transitions else None
        self.tables = self._learner.tables
        self._rows = self._learner.rows
        self._learner.seed(table_seeds(seed, self.num_envs))
        self._seats: Array | None = None
        self._settings = settings_of(
            options,
            game=game,
            num_envs=self.num_envs,
            seed=UNREADABLE,
            opponents=opponents,
            opponent_share=opponent_share,
            transitions=transitions,
            trust_code=trust_code,
        )

    @property
    def rules(self) -> dict[str, Any]:
        """Every option, with the defaults filled in."""
        return self._options.as_dict()

    @one_caller
    def reset(self, seed: int | Sequence[int] | Array | None = None) -> SelfPlayStep:
        """Start each table's next game, or the first game of a new `seed`."""
        if seed is not None:
            self._learner.seed(table_seeds(seed, self.num_envs))
        self._begin_step()
        if self._builder is not None:
            self._builder.is_open[:] = False
        self._learner.restart(self._rows)
        return self._end_step(
            np.zeros(self.num_envs, bool), self._final_observations(self._rows[:0], self._rows[:0])
        )

    @one_caller
    def step(self, actions: Any) -> SelfPlayStep:
        """Play one action at every table, and the opponents' moves up to the learner's next.

        Args:
            actions: An array or a list of `num_envs` whole numbers.

        Raises:
            IllegalActionError: An action is illegal. No table has moved.
            AgentError: An opponent failed. Call `reset` before the next step.
        """
        seats = self._require_reset()
        actions = as_actions(actions, len(seats))
        self._begin_step()
        try:
            self._learner.step(self._rows, actions)
        except IllegalActionError:
            self._seats = seats
            raise
        terminated = self._round_over & self.tables.records["over"]
        finished = terminated.nonzero()[0]
        last = None
        if self._builder is not None:
            last = self._final_observations(*self._builder.open(actions, self._rewards, finished))
        if len(finished):
            self._learner.restart(finished)
        return self._end_step(terminated, last)

    def state(self) -> Array:
        """The whole truth of each table, as `env.state()` gives it, for centralised critics."""
        self._require_reset()
        return global_state(self.tables)

    def true_cards(self) -> Array:
        """The card in every slot, hidden or not, as a target for a critic or a belief head.

        Returns:
            int8 `(num_envs, num_players, slots)`, with the codes and the seat order of `slots.card`
            in the `cards` encoding: the acting seat comes first. No card is hidden, so none is 15.
        """
        self._require_reset()
        return true_cards(self.tables)

    def set_opponents(self, opponents: Opponents | None) -> None:
        """Play against `opponents`, or with `None` against nobody, from each table's next game."""
        self._learner.set_opponents(opponents)
        self._settings["opponents"] = opponents

    def round_rewards(self, rows: Array, rewards: Array) -> Array:
        """What each seat is paid for a round that was just scored. Override it to shape rewards.

        Args:
            rows: The tables at which a round has ended.
            rewards: What the rules pay there, `(len(rows), num_players)`.
        """
        return rewards

    def _require_reset(self) -> Array:
        if self._seats is None:
            raise CardrlError("call reset() first, and again after an opponent has crashed")
        return self._seats

    def _begin_step(self) -> None:
        self._seats = None  # If an opponent crashes, the tables are left in the middle of a step.
        self._rewards = np.zeros((len(self._rows), self._options.num_players), np.float32)
        self._round_over = np.zeros(len(self._rows), bool)

    def _pay(self, rows: Array, rewards: Array) -> None:
        self._rewards[rows] = self.round_rewards(rows, rewards)
        self._round_over[rows] = True

    def _final_observations(self, rows: Array, seats: Array) -> tuple[Array, Array, Array]:
        return rows, seats, self.tables.observe_under(self._options, rows, seats)[0]

    def _end_step(self, terminated: Array, last: Any) -> SelfPlayStep:
        self._seats = seats = self.tables.records["actor"].astype(np.int64)
        observations, masks = self.tables.observe_under(self._options, self._rows, seats)
        transitions = (
            self._builder.close(seats, observations, masks, last) if self._builder else None
        )
        outcome = self._rewards, self._round_over, terminated
        return SelfPlayStep(observations, masks, seats.copy(), *outcome, transitions)

    def __repr__(self) -> str:
        return short_repr(self, self._game, self._options, num_envs=self.num_envs)
