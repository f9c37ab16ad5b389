"""Ratings from a cross-play matrix, on the Elo scale.

The model is Luce's: a seat's chance to win is its strength over the sum of all strengths at the
table. For two players that is Bradley and Terry's. Entry `[i, j]` of a matrix is what `i` won alone
against copies of `j`.
"""

import math
from statistics import NormalDist

import numpy as np

from cardrl.engine.jit import Array
from cardrl.evaluation.intervals import student

ELO_PER_LOG = 400 / np.log(10)
RESAMPLES = 1000
BLOCKS = 500
"""More deals than this are summed in blocks, so that memory does not grow with the games."""
_ITERATIONS = 100


class CrossPlay:
    """The results of matches on the same `deals`, and the ratings that they imply."""

    def __init__(self, agents: int, num_players: int, deals: int) -> None:
        self.num_players = num_players
        self.deals = deals
        self._starts = np.arange(blocks := min(deals, BLOCKS)) * deals // blocks
        self._won = np.zeros((agents, agents, blocks))
        self._games = np.full((agents, agents), float(deals * num_players))

    def add(self, i: int, j: int, by_deal: Array, worth: float = 1) -> None:
        """A match's win rate in each deal. One of its games is `worth` so many plain ones."""
        self._won[i, j] = np.add.reduceat(by_deal, self._starts)
        self._games[i, j] = self.deals * self.num_players * worth
        if self.num_players == 2:  # Read from the other side, it is the same games.
            self._won[j, i] = np.add.reduceat(1 - by_deal, self._starts)
            self._games[j, i] = self._games[i, j]

    @property
    def win_rates(self) -> Array:
        return np.asarray(self._won.sum(axis=-1) / self.deals).clip(0, 1)

    def largest_group(self) -> Array:
        """The most agents that no clean sweep sets apart; of equal groups, the strongest."""
        beats = self._beats()
        groups = beats & beats.T
        return np.flatnonzero(groups[np.lexsort((beats.sum(axis=1), groups.sum(axis=1)))[-1]])

    def ratings(self, anchors: Array, seed: int) -> tuple[Array, Array]:
        """Ratings whose mean over `anchors` is zero, and their 95% intervals `(agents, 2)`.

        An interval is the wider of two Bayesian bootstraps. One weighs whole deals, since all
        matches share them. The other takes games as independent, since a few deals may agree by
        chance. Where a clean sweep sets an agent apart from the anchors, its far end is infinite.
        """
        rng = np.random.default_rng(seed)
        rates = self.win_rates
        blocks = len(self._starts)
        shape = (RESAMPLES, *rates.shape)
        weights = rng.exponential(size=(blocks, RESAMPLES))
        sizes = np.diff(self._starts, append=self.deals)
        by_deal = np.moveaxis(self._won @ weights / (sizes @ weights), -1, 0).clip(0, 1)
        # Jeffreys' prior: over all its matches, each agent gets half a win and half a loss more.
        prior = 0.5 / (len(rates) - 1) / (1 if self.num_players == 2 else 2)

        def rated(wins: Array, losses: Array, start: Array | None = None) -> Array:
            elo = fit(self._mirrored(wins / (wins + losses)), self.num_players, start)
            return np.asarray(elo - elo[..., anchors].mean(axis=-1, keepdims=True))

        def drawn(counts: Array | float) -> Array:
            return np.maximum(rng.gamma(counts, size=shape), prior / 1000)

        wins = rates * self._games + prior
        losses = (1 - rates) * self._games + prior
        estimate = rated(wins, losses)
        over_games = rated(drawn(wins), drawn(losses), estimate)
        wins = by_deal * self._games
        losses = (1 - by_deal) * self._games
        over_deals = rated(wins + drawn(prior), losses + drawn(prior), estimate)
        # A bootstrap of few blocks is too narrow, so its percentiles are moved out (Hesterberg).
        tail = NormalDist().cdf(-student(blocks - 1) * math.sqrt((blocks + 1) / (blocks - 1)))
        ends = np.vstack(
            [
                np.quantile(over_games, [0.025, 0.975], axis=0),
                np.quantile(over_deals, [tail, 1 - tail], axis=0),
            ]
        )
        beats = self._beats()
        low = np.where(beats[:, anchors].any(axis=1), ends.min(axis=0), -np.inf)
        high = np.where(beats[anchors].any(axis=0), ends.max(axis=0), np.inf)
        return estimate, np.column_stack([low, high])

    def _mirrored(self, rates: Array) -> Array:
        if self.num_players > 2:
            return rates
        return np.triu(rates) + np.tril(1 - rates.swapaxes(-1, -2), -1)

    def _beats(self) -> Array:
        """Whether a chain of agents leads from `i` to `j`, each winning a game from the next."""
        from scipy.sparse.csgraph import shortest_path

        rates = self.win_rates
        return np.asarray(shortest_path((rates > 0) | (rates.T < 1)) < np.inf)


def fit(win_rates: Array, num_players: int, start: Array | None = None) -> Array:
    """Maximum-likelihood ratings with mean zero, for matrices `(..., agents, agents)`."""
    count = win_rates.shape[-1]
    rates = win_rates.reshape(-1, count, count)
    played = 1 - np.eye(count)
    logs = np.zeros(rates.shape[:-1]) + (0 if start is None else start / ELO_PER_LOG)
    moving = np.arange(len(rates))
    for _ in range(_ITERATIONS):  # Newton's method
        gaps = logs[moving, :, None] - logs[moving, None, :]
        expected = 1 / (1 + (num_players - 1) * np.exp(-gaps))
        surprise = (rates[moving] - expected) * played
        weight = expected * (1 - expected) * played
        slope = surprise.sum(-1) - surprise.sum(-2)
        weight = weight + weight.swapaxes(-1, -2)
        curvature = np.eye(count) * weight.sum(-1)[..., None] - weight + 1 / count
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        longest = np.abs(step).max(-1)
        logs[moving] += step / np.maximum(longest[:, None], 1)
        if not len(moving := moving[longest > 1e-4]):
            break
    elo = ELO_PER_LOG * (logs - logs.mean(-1, keepdims=True))
    return np.asarray(elo.reshape(win_rates.shape[:-1]))
