"""Tables at which a learner holds some seats, and agents play the rest.

`cardrl.SelfPlay`, the Gymnasium envs and the trainer all stand on this.
"""

from collections.abc import Callable

import numpy as np

from cardrl.agents.dispatcher import AgentDispatcher, Player
from cardrl.agents.opponents import Opponents, load_opponents
from cardrl.common.checks import check_int, flag, number
from cardrl.core.actions import IllegalActions
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.safety import OwnsArrays
from cardrl.core.setup import NO_SETUP, Setup
from cardrl.core.tables import MAX_TABLES, Tables, require_room
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread
from cardrl.envs.aec import env_at
from cardrl.errors import CardrlError

LEARNER = AgentDispatcher.OUTSIDER


class TablesWithOpponents(OwnsArrays):
    """In `opponent_share` of the games the learner has one seat, and in the rest all of them.

    `on_round_end(rows, rewards)` hears of each round as it is scored, whoever moved last.
    `observations` is how many of each table the caller holds at a time, for the memory check.
    """

    def __init__(
        self,
        game: Game,
        options: Options,
        count: int,
        on_round_end: Callable[[Array, Array], None] | None,
        opponents: Opponents | None,
        *,
        opponent_share: float = 1.0,
        seat: int | None = None,
        illegal: str = "raise",
        observations: int = 2,
        trust_code: bool = False,
    ) -> None:
        self._trust_code = flag("trust_code", trust_code)
        self.game = game
        self.options = options
        self._on_round_end = on_round_end
        self.rows = np.arange(check_int("num_envs", count, 1, MAX_TABLES))
        self._share = number("opponent_share", opponent_share, 0, 1)
        self._fixed_seat = (
            None if seat is None else check_int("seat", seat, 0, options.num_players - 1)
        )
        self._illegal = IllegalActions(illegal)
        require_room(game, options, len(self.rows), observations + 1)  # The opponents' too.
        self.tables = Tables.seeded(game, options, np.zeros(count, np.uint64))
        self.seats = np.zeros(count, np.int64)
        """The learner's seat, at tables where it has only one."""
        self.rng: np.random.Generator | None = None
        """Draws seats and opponents. `seed` makes it."""
        self._own_rngs: dict[int, np.random.Generator] = {}
        self._waited = np.zeros(count)
        """For how many steps each table has not moved, counting this one."""
        self.interrupted = False
        """An opponent raised, and left some tables at a move that is not the learner's."""
        self.dispatcher = AgentDispatcher(self.tables, [], env_at)
        self.set_opponents(opponents)

    def set_opponents(self, opponents: Opponents | None) -> None:
        """Games in progress keep theirs."""
        loaded: tuple[list[Player], Array | None] = [], None
        if opponents is not None:
            loaded = load_opponents(opponents, self.game, self.options, self._trust_code)
        self._players, self._probabilities = loaded
        self._first_owner = self.dispatcher.admit(self._players)
        self.tables.keeps_scores = bool(self.dispatcher.players)
        if self.rng is not None:
            self._seed_opponents(self.rng)

    def seed(self, seeds: Array) -> None:
        """Make each table's next game the first of its seed."""
        self.tables.records["seed"] = seeds
        self.tables.records["game"] = -1
        self.rng = np.random.default_rng(seeds[:4].tolist())
        self._seed_opponents(self.rng)
        self._own_rngs = {}

    def seed_apart(self, row: int, seed: int) -> None:
        """Give one table the games, seats and opponents that it would have alone, from `seed`."""
        self.tables.records["seed"][row] = seed
        self.tables.records["game"][row] = -1
        self._own_rngs[row] = rng = np.random.default_rng(seed)
        _opponents_seed(rng)

    def restart(self, rows: Array, setup: Setup = NO_SETUP) -> None:
        """Deal the next game at `rows`, and play until the learner must decide."""
        self.deal(rows, setup)
        self._let_others_play(rows)

    def deal(self, rows: Array, setup: Setup = NO_SETUP) -> None:
        self.interrupted &= len(rows) < len(self.rows)
        rng = self.require_ready()
        self.dispatcher.start(rows, self._draw_owners(rows, rng) if self._players else LEARNER)
        if setup is not NO_SETUP:
            for row in rows.tolist():
                self.tables.set_up(row, setup)

    def step(self, rows: Array, actions: Array) -> Array:
        """Play the learner's `actions`, and on until it must decide again or the game is over.

        Returns which actions were illegal, and so replaced.
        """
        self.require_ready()
        actions, illegal = self._illegal.made_legal(self.game, self.tables.records, rows, actions)
        self._move(rows, actions)
        self._let_others_play(rows)
        return illegal

    def step_without_waiting(self, rows: Array, actions: Array) -> None:
        """Play the learner's `actions`, and leave some tables at an opponent's move.

        A network costs much the same for one row as for dozens. So one opponent is called: that
        whose tables have waited longest in all. Another is called only while more tables wait for
        it than for the learner.
        """
        self._move(rows, actions)
        self._waited += 1
        self._waited[rows] = 1
        has_called = False
        while self.dispatcher.players:
            playing = self.rows[~self.tables.records["over"]]
            seats = self.tables.actors(playing)
            owners = self.dispatcher.owners[playing, seats]
            waited = np.bincount(owners - LEARNER, self._waited[playing], minlength=2)[1:]
            theirs = owners == waited.argmax()
            if theirs.sum() <= ((owners == LEARNER).sum() if has_called else 0):
                break
            self._waited[playing[theirs]] = 1
            self._move(playing[theirs], self.dispatcher.choose(playing[theirs], seats[theirs]))
            has_called = True

    def learners_rows(self) -> Array:
        """The tables at which the learner is to act."""
        if not self.dispatcher.players:
            return self.rows
        owners = self.dispatcher.owners[self.rows, self.tables.actors(self.rows)]
        return np.flatnonzero(owners == LEARNER)

    def require_reset(self) -> np.random.Generator:
        if self.rng is None:
            raise CardrlError("call reset() first: no game has been dealt yet")
        return self.rng

    def require_ready(self) -> np.random.Generator:
        if self.interrupted:
            raise CardrlError("an opponent failed in the middle of a step: reset() every table")
        return self.require_reset()

    def _seed_opponents(self, rng: np.random.Generator) -> None:
        seeds = spread(_opponents_seed(rng), len(self._players)).tolist()
        for player, seed in zip(self._players, seeds, strict=True):
            player.reseed(seed)

    def _draw_owners(self, rows: Array, rng: np.random.Generator) -> Array:
        n = self.options.num_players
        count = len(rows)
        fixed = self._fixed_seat
        self.seats[rows] = rng.integers(n, size=count) if fixed is None else fixed
        drawn: Array = np.arange(len(self._players))
        if self._probabilities is not None:
            drawn = rng.choice(drawn, (count, n - 1), p=self._probabilities)
        if self._own_rngs:
            self._draw_apart(rows, drawn)
        owners = np.full((count, n), LEARNER)
        others = (self.seats[rows, None] + np.arange(1, n)) % n
        np.put_along_axis(owners, others, self._first_owner + drawn, 1)
        if self._share < 1:
            owners[rng.random(count) >= self._share] = LEARNER
        return owners

    def _draw_apart(self, rows: Array, drawn: Array) -> None:
        """Draw again, in the same order, for each table that has a generator of its own."""
        n = self.options.num_players
        for index, row in enumerate(rows.tolist()):
            if (rng := self._own_rngs.get(row)) is not None:
                if self._fixed_seat is None:
                    self.seats[row] = rng.integers(n)
                if self._probabilities is not None:
                    drawn[index] = rng.choice(len(self._players), n - 1, p=self._probabilities)

    def _move(self, rows: Array, actions: Array) -> None:
        rewards, scored = self.tables.move(rows, actions)
        if self._on_round_end and len(ended := scored.nonzero()[0]):
            self._on_round_end(rows[ended], rewards[ended])

    def _let_others_play(self, rows: Array) -> None:
        self.interrupted = True
        while self.dispatcher.players and len(rows):
            seats = self.tables.actors(rows)
            theirs = self.dispatcher.owners[rows, seats] != LEARNER
            theirs &= ~self.tables.records["over"][rows]
            if len(rows := rows[theirs]):
                self._move(rows, self.dispatcher.choose(rows, seats[theirs]))
        self.interrupted = False


def _opponents_seed(rng: np.random.Generator) -> int:
    """The first thing that is drawn from a new generator."""
    return int(rng.integers(2**63))
