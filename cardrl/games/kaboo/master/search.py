"""`master:deep`: a local best response (Lisý and Bowling, 2017) to a model of its rivals."""

import zlib
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from cardrl.agents.player import Player
from cardrl.agents.protocol import Seat, Seats
from cardrl.agents.seating import Seating
from cardrl.core.from_view import table_from_view
from cardrl.core.layout import ROUND_UNIT
from cardrl.core.table import Table
from cardrl.core.tables import Tables, repeated
from cardrl.engine.jit import Array
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.master import inference
from cardrl.games.kaboo.master.agent import KabooMaster
from cardrl.games.kaboo.master.inputs import UNIT

DEALS = 512
"""Deals of the hidden cards that are weighed for one decision."""
BATCH, BATCHES = 192, 3
"""Rollouts of each move between two looks at the results, and the most such batches."""
WINDOW, CANDIDATES = 1.0, 3
"""The best few moves are rolled out, if the network puts them within so many points of the best."""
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
    slope: float | None
    """What a point adds to the chance to win, or `None` if the search plays for the points."""


class KabooSearch(KabooMaster):
    """Rolls out its close moves in the deals that the rivals' play makes likely.

    It needs the round's history, so only `decide` searches. The other methods are `master`'s.
    """

    rival: Player | None = None
    """The agent that it responds to. Without one, it takes its rivals to play as `master` does."""
    for_points = False
    """Whether it plays for its margin in the round, and not for the win."""

    def decide(self, seats: Seats) -> Array:
        rows, masks, num_players = self.checked(seats.observations, seats.action_masks)
        log_odds = self.considered_log_odds(rows, masks, num_players)
        actions: Array = log_odds.argmax(axis=1)
        rounds_left = self.game.layout(num_players).read(rows, "table.rounds_left") * ROUND_UNIT
        for index, rated in enumerate(log_odds):
            moves = np.argsort(-rated, kind="stable")[: np.isfinite(rated).sum()]
            per_point = 1 / (UNIT * np.sqrt(rounds_left[index] + 0.5))
            gaps = (rated[moves] - rated.max()) / per_point
            slope = per_point * max(expit(rated.max()) * expit(-rated.max()), LEAST_DOUBT)
            prior = Prior(gaps[gaps >= -WINDOW][:CANDIDATES], ERROR, slope)
            if self.for_points:  # The network values wins, so it has little to say.
                prior = Prior(gaps, 100.0, None)
            if len(prior.gaps) > 1:
                actions[index] = self._search(seats[index], moves[: len(prior.gaps)], prior)
        return actions

    def _search(self, seat: Seat, moves: Array, prior: Prior) -> int:
        """The best of `moves` by `prior` and rollouts, each weighted by its precision."""
        table = table_from_view(GAME, seat.view(), {}, 0)
        rng = np.random.default_rng(zlib.crc32(seat.observation.tobytes()))
        model = self.rival or Player(self, self.name, GAME, table.options, 0, SOFTNESS)
        deals, weights = inference.weighed_deals(table, partial(_odds, model), DEALS, rng)
        results, expected = np.empty((len(moves), 0)), prior.gaps
        for _ in range(BATCHES):
            worlds = deals.copies(rng.choice(DEALS, BATCH, p=weights))
            inference.shuffle_unseen(worlds, rng)
            ended = self.roll_out(table, worlds, moves, self.rival)
            points = self.chances_after(ended) / prior.slope if prior.slope else ended["rewards"]
            results = np.hstack([results, points[:, table.actor].reshape(len(moves), BATCH)])

            gains, count = results - results[0], results.shape[1]
            noise = (gains.var(axis=1) + 25 / count) / count  # A few equal results prove little.
            share = prior.error**2 / (prior.error**2 + noise)
            gaps = share * gains.mean(axis=1) + (1 - share) * (expected - expected[0])
            best, doubts = moves[gaps.argmax()], np.sqrt(share * noise)
            kept = gaps + CONFIDENCE * np.maximum(doubts, doubts[gaps.argmax()]) >= gaps.max()
            moves, expected, results = moves[kept], expected[kept], results[kept]
            if len(moves) == 1:
                break
        return int(best)

    def roll_out(self, table: Table, worlds: Array, moves: Array, rival: Player | None) -> Array:
        """The tables at the round's end, after each of the actor's `moves` in each of `worlds`."""
        tables = Tables(GAME, table.options, repeated(worlds, len(moves)))
        tables.keeps_scores, records = False, tables.records
        records["asks_all"] = False  # Nobody guesses a snap.
        rows, actions = np.arange(len(records)), np.repeat(moves, len(worlds))
        while len(rows):
            rows = rows[~tables.move(rows, actions)[1]]
            own = (tables.actors(rows) == table.actor) | (rival is None)
            actions = np.empty(len(rows), np.int64)
            if own.any():
                actions[own] = self.rate(tables.copies(rows[own]))[1].argmax(axis=1)
            if rival is not None and not own.all():
                actions[~own] = _ask(rival, tables, rows[~own])
        return records


def _odds(rival: Player, tables: Tables) -> Array:
    rows = np.arange(len(tables))
    if rival.temperature:
        return rival.probabilities(*tables.observe_under(rival.options, rows, tables.actors(rows)))
    return np.eye(tables.num_actions)[_ask(rival, tables, rows)]


def _ask(rival: Player, tables: Tables, rows: Array) -> Array:
    return Seating(tables, [rival], as_env=lambda table: table).choose(rows, tables.actors(rows))
