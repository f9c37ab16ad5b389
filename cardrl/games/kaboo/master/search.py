"""`master:deep`: a local best response (Lisý and Bowling, 2017) to a model of its rivals."""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cardrl.agents.dispatcher import AgentDispatcher
from cardrl.agents.player import Player
from cardrl.agents.protocol import Seat, Seats
from cardrl.core.from_view import table_from_view
from cardrl.core.layout import ROUND_UNIT
from cardrl.core.table import Table
from cardrl.core.tables import Tables, repeated
from cardrl.engine.jit import Array
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.master import inference
from cardrl.games.kaboo.master.agent import KabooMaster, Weights
from cardrl.games.kaboo.master.inputs import UNIT

DEALS = 512
"""Deals of the hidden cards that are weighed for one decision."""
BATCH, BATCHES = 256, 6
"""Rollouts of each move between two looks at the results, and the most such batches."""
DEPTH = 6
"""The moves in a rollout, after which the critic values the table. More mostly add noise."""
WINDOW, CANDIDATES = 1.2, 3
"""The best few moves are rolled out, if the network puts them within so many points of the best."""
TIE = 1e-4
"""Moves that are rated this close, in log-odds, point at cards that are alike. One is tried."""
ERROR = 0.6
"""The network's usual error in the gap between two close moves, in points."""
CONFIDENCE = 1.0
"""A move is dropped when it is this many standard errors behind."""
SOFTNESS = 3.0
"""The temperature at which `master` stands for an unknown rival, when deals are weighed."""
LEAST_DOUBT = 0.01
"""A floor on `p * (1 - p)`, the slope of a chance `p` in its log-odds."""


class Prior(NamedTuple):
    """What the network says of some moves."""

    gaps: Array
    """The points that each is behind the first."""
    error: float
    """The usual error of such a gap."""
    slope: float
    """What a point adds to a rollout's result."""


class KabooSearch(KabooMaster):
    """Rolls out its close moves in the deals that the rivals' play makes likely.

    It needs the round's history, so only `decide` searches. The other methods are `master`'s.
    It takes its rivals to play as `master` does, unless it is given a `rival` to respond to.
    With `for_points` it plays for its margin in the round, and not for the win.
    """

    games_per_chunk = 20

    def __init__(
        self,
        name: str,
        weights: Sequence[Weights],
        rival: Player | None = None,
        for_points: bool = False,
    ) -> None:
        super().__init__(name, weights, shipped=True)
        self.rival = rival
        self.for_points = for_points

    def decide(self, seats: Seats) -> Array:
        rows, masks, num_players = self.checked(seats.observations, seats.action_masks)
        log_odds = self.considered_log_odds(rows, masks, num_players)
        actions: Array = log_odds.argmax(axis=1)
        rounds_left = self.game.layout(num_players).read(rows, "table.rounds_left") * ROUND_UNIT
        for index, rated in enumerate(log_odds):
            moves = np.argsort(-rated, kind="stable")[: np.isfinite(rated).sum()]
            moves = moves[np.diff(rated[moves], prepend=np.inf) < -TIE]
            per_point = 1 / (UNIT * np.sqrt(rounds_left[index] + 0.5))
            gaps = (rated[moves] - rated.max()) / per_point
            slope = per_point * max(expit(rated.max()) * expit(-rated.max()), LEAST_DOUBT)
            prior = Prior(gaps[gaps >= -WINDOW][:CANDIDATES], ERROR, slope)
            if self.for_points:  # The network values wins, so it has little to say.
                prior = Prior(gaps, 100.0, 1.0)
            if len(prior.gaps) > 1:
                actions[index] = self._search(seats[index], moves[: len(prior.gaps)], prior)
        return actions

    def _search(self, seat: Seat, moves: Array, prior: Prior) -> int:
        """The best of `moves` by `prior` and rollouts, each weighted by its precision."""
        table = table_from_view(GAME, seat.view(), {}, 0)
        rng = np.random.default_rng(zlib.crc32(seat.observation.tobytes()))
        model = self.rival or Player(self, self.name, GAME, table.options, 0, SOFTNESS)
        deals = inference.deal(table, DEALS, rng)
        weights = inference.weigh(table, deals, partial(odds_of, model))
        results = np.empty((len(moves), 0))
        expected = prior.gaps
        for _ in range(BATCHES):
            worlds = deals.copies(rng.choice(DEALS, BATCH, p=weights))
            inference.shuffle_unseen(worlds, rng)
            results = np.hstack([results, self.roll_out(table, worlds, moves) / prior.slope])

            gains = results - results[0]
            count = results.shape[1]
            noise = (gains.var(axis=1) + 25 / count) / count  # A few equal results prove little.
            share = prior.error**2 / (prior.error**2 + noise)
            gaps = share * gains.mean(axis=1) + (1 - share) * (expected - expected[0])
            best = moves[gaps.argmax()]
            doubts = np.sqrt(share * noise)
            kept = gaps + CONFIDENCE * np.maximum(doubts, doubts[gaps.argmax()]) >= gaps.max()
            moves = moves[kept]
            expected = expected[kept]
            results = results[kept]
            if len(moves) == 1:
                break
        return int(best)

    def roll_out(self, table: Table, worlds: Array, moves: Array) -> Array:
        """The actor's chance to win, or its margin, after each of `moves` in each of `worlds`.

        The critic knows neither a `rival` nor margins, so for those the round is played to its end.
        """
        tables = Tables(GAME, table.options, repeated(worlds, len(moves)))
        tables.keeps_scores = False
        tables.records["asks_all"] = False  # Nobody guesses a snap.
        every_row = np.arange(len(tables))
        to_the_end = self.rival or self.for_points
        rows = every_row[~tables.move(every_row, np.repeat(moves, len(worlds)))[1]]
        depth = 1
        while len(rows) and (to_the_end or depth < DEPTH):
            own = (tables.actors(rows) == table.actor) | (self.rival is None)
            actions = np.empty(len(rows), np.int64)
            if own.any():
                actions[own] = self.rate(tables.copies(rows[own]))[1].argmax(axis=1)
            if self.rival and not own.all():
                actions[~own] = _ask(self.rival, tables, rows[~own])
            rows = rows[~tables.move(rows, actions)[1]]
            depth = depth + 1

        results = tables.records["rewards"][:, table.actor].astype(float)
        ended = np.setdiff1d(every_row, rows)
        for part, value in ((rows, self.win_probabilities), (ended, self.chances_after)):
            if len(part) and not self.for_points:
                results[part] = value(tables.copies(part))[:, table.actor]
        return results.reshape(len(moves), len(worlds))


def odds_of(rival: Player, tables: Tables) -> Array:
    """The probability of each action, if `rival` acts at each table."""
    rows = np.arange(len(tables))
    if rival.temperature:
        return rival.probabilities(*tables.observe_under(rival.options, rows, tables.actors(rows)))
    return np.eye(tables.num_actions)[_ask(rival, tables, rows)]


def _ask(rival: Player, tables: Tables, rows: Array) -> Array:
    return AgentDispatcher(tables, [rival], as_env=lambda table: table).choose(
        rows, tables.actors(rows)
    )
