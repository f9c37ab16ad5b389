"""Ratings from a cross-play matrix, on the Elo scale.

The model is Luce's: a seat's chance to win is its strength over the sum of all strengths at the
table. For two players that is Bradley and Terry's.
"""

import numpy as np

from cardrl.engine.jit import Array

ELO_PER_LOG = 400 / np.log(10)
RESAMPLES = 1000
_ITERATIONS = 100


def fit(win_rates: Array, num_players: int, games: int) -> Array:
    """Maximum-likelihood ratings with mean zero, for matrices `(..., agents, agents)`.

    Entry `[i, j]` is what `i` won alone against copies of `j`. Each match gets one more game,
    at par, so that an agent that never lost has a finite rating.
    """
    rates = (win_rates * games + 1 / num_players) / (games + 1)
    count = rates.shape[-1]
    played, logs = 1 - np.eye(count), np.zeros(rates.shape[:-1])
    for _ in range(_ITERATIONS):  # Newton's method
        gaps = logs[..., :, None] - logs[..., None, :]
        expected = 1 / (1 + (num_players - 1) * np.exp(-gaps))
        surprise, weight = (rates - expected) * played, expected * (1 - expected) * played
        slope, weight = surprise.sum(-1) - surprise.sum(-2), weight + weight.swapaxes(-1, -2)
        curvature = np.eye(count) * weight.sum(-1)[..., None] - weight + 1 / count
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        logs += step / np.maximum(np.abs(step).max(-1, keepdims=True), 1)
        if np.abs(step).max() < 1e-9:
            break
    return np.asarray(ELO_PER_LOG * (logs - logs.mean(-1, keepdims=True)))


def intervals(by_deal: Array, num_players: int, seed: int) -> Array:
    """95% bootstrap intervals `(agents, 2)` from win rates `(agents, agents, deals)`.

    All matches use the same deals, so whole deals are resampled.
    """
    deals, rng = by_deal.shape[-1], np.random.default_rng(seed)
    draws = (
        np.bincount(rng.integers(deals, size=deals), minlength=deals) for _ in range(RESAMPLES)
    )
    matrices = np.stack([by_deal @ counts / deals for counts in draws])
    ratings = fit(matrices, num_players, deals * num_players)
    return np.asarray(np.percentile(ratings, [2.5, 97.5], axis=0).T)
