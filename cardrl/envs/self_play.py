"""Batched self-play: every step is a decision of the learner."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cardrl.agents.opponents import Opponents
from cardrl.checks import flag
from cardrl.core.actions import as_actions
from cardrl.core.global_state import global_state
from cardrl.core.registry import get_game
from cardrl.core.safety import OwnsArrays, one_caller
from cardrl.engine.jit import Array
from cardrl.envs.batch import count_tables, table_seeds
from cardrl.envs.learner_tables import LearnerTables
from cardrl.envs.transitions import OpenDecisions, Transitions
from cardrl.errors import CardrlError, IllegalActionError
from cardrl.render.notebook import short_repr

DEFAULT_TABLES = 256


class SelfPlayStep(NamedTuple):
    observation: Array
    """`layout.dtype` `(num_envs, layout.size)`: what each table's acting seat observes."""
    action_mask: Array
    """int8 `(num_envs, num_actions)`."""
    seat: Array
    """int64 `(num_envs,)`: the acting seat, which is always the learner's."""
    rewards: Array
    """float32 `(num_envs, num_players)`: all paid since the step before, by absolute seat."""
    round_over: Array
    """bool `(num_envs,)`: a round ended, and the observation is of the next one."""
    terminated: Array
    """bool `(num_envs,)`: so did its game."""
    transitions: Transitions | None
    """If asked for: the learner's decisions that this step completed."""


class SelfPlay(OwnsArrays):
    """`num_envs` tables of one game. A finished table starts its next game in the same step.

    In `opponent_share` of the games, `opponents` hold all seats but one and move between steps.
    In the rest, and without opponents, the learner holds every seat. Seeds are as in `Batch`.
    Only with `trust_code` may an opponent's file run the code that it names.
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
        self._learner = LearnerTables(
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
        self._open = OpenDecisions(*sizes) if transitions else None
        self.tables, self._rows = self._learner.tables, self._learner.rows
        self._learner.seed(table_seeds(seed, self.num_envs))
        self._seats: Array | None = None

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
        if self._open is not None:
            self._open.is_open[:] = False
        self._learner.restart(self._rows)
        return self._end_step(np.zeros(self.num_envs, bool), [])

    @one_caller
    def step(self, actions: Any) -> SelfPlayStep:
        """Play one action at every table. If any is illegal, raise before a table moves."""
        seats, actions = self._require_reset(), as_actions(actions, self.num_envs)
        self._begin_step()
        try:
            self._learner.step(self._rows, actions)
        except IllegalActionError:
            self._seats = seats
            raise
        terminated = self._round_over & self.tables.records["over"]
        finished, completed = terminated.nonzero()[0], []
        if self._open is not None:
            self._open.open(seats, actions)
            self._open.rewards += self._rewards
            completed.append(self._last_transitions(self._open, finished))
        if len(finished):
            self._learner.restart(finished)
        return self._end_step(terminated, completed)

    def state(self) -> Array:
        """The whole truth of each table, as `env.state()` gives it, for centralised critics."""
        self._require_reset()
        return global_state(self.tables)

    def set_opponents(self, opponents: Opponents | None) -> None:
        """Play others, or none, from each table's next game on."""
        self._learner.set_opponents(opponents)

    def round_rewards(self, rows: Array, rewards: Array) -> Array:
        """What to pay each seat for a round just scored at tables `rows`. Override it to shape."""
        return rewards

    def _require_reset(self) -> Array:
        if self._seats is None:
            raise CardrlError("call reset() first, and again after an opponent has crashed")
        return self._seats

    def _begin_step(self) -> None:
        self._seats = None  # If an opponent crashes, the tables are left in the middle of a step.
        self._rewards = np.zeros((self.num_envs, self.num_players), np.float32)
        self._round_over = np.zeros(self.num_envs, bool)

    def _pay(self, rows: Array, rewards: Array) -> None:
        self._rewards[rows], self._round_over[rows] = self.round_rewards(rows, rewards), True

    def _last_transitions(self, decisions: OpenDecisions, finished: Array) -> Transitions:
        which, seats = decisions.is_open[finished].nonzero()
        rows, seats = finished[which], np.ascontiguousarray(seats)
        observations, masks = self.tables.observe_under(self._options, rows, seats)
        return decisions.close(rows, seats, observations, np.ones_like(masks), terminated=True)

    def _end_step(self, terminated: Array, completed: list[Transitions]) -> SelfPlayStep:
        self._seats = seats = self.tables.records["actor"].astype(np.int64)
        observations, masks = self.tables.observe_under(self._options, self._rows, seats)
        transitions = None
        if self._open is not None:
            rows = np.flatnonzero(self._open.is_open[self._rows, seats])
            again = self._open.close(rows, seats[rows], observations[rows], masks[rows], False)
            transitions = Transitions(*map(np.concatenate, zip(again, *completed, strict=True)))
            self._open.see(seats, observations, masks)
        outcome = self._rewards, self._round_over, terminated
        return SelfPlayStep(observations, masks, seats.copy(), *outcome, transitions)

    def __repr__(self) -> str:
        return short_repr(self, self._game, self._options, num_envs=self.num_envs)
