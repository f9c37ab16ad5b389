"""95% intervals over deals. Games of one deal share their luck, so they are not independent."""

import math
from typing import TypeAlias

from cardrl.engine.jit import Array

Interval: TypeAlias = tuple[float, float]


def student(degrees: float) -> float:
    """The 97.5% point of Student's t."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, 0.975))


def mean_interval(by_deal: Array) -> Interval | None:
    """Student's interval for the mean. One deal gives none."""
    deals = len(by_deal)
    if deals < 2:
        return None
    mean = by_deal.mean()
    half = student(deals - 1) * by_deal.std(ddof=1) / math.sqrt(deals)
    return float(mean - half), float(mean + half)


def win_interval(shares: Array) -> Interval:
    """Wilson's interval for shares of wins `(deals, seats)`, at their effective sample size.

    That is the number of independent games that would vary as little as these deals do (Korn and
    Graubard's method for clustered samples). It stays honest near 0 and 1, where Student's fails.
    """
    deals = len(shares)
    rate = float(shares.mean())
    if deals < 2:
        return 0.0, 1.0
    variance = float(shares.mean(axis=1).var(ddof=1)) / deals
    games = rate * (1 - rate) / variance if variance > 1e-20 else float(shares.size)
    z = student(deals - 1)
    centre = (rate + z * z / (2 * games)) / (1 + z * z / games)
    half = z * math.sqrt(rate * (1 - rate) / games + (z / (2 * games)) ** 2) / (1 + z * z / games)
    return max(min(centre - half, rate), 0.0), min(max(centre + half, rate), 1.0)


def pairing_gain(by_game: Array) -> float | None:
    """How many unpaired games each of these `(deals, seats)` is worth, if that can be told."""
    return variance_ratio(by_game, by_game.mean(axis=1) * math.sqrt(by_game.shape[1]))


def variance_ratio(noisy: Array, quiet: Array) -> float | None:
    """How many `noisy` samples a `quiet` one is worth, if that can be told."""
    variance = float(quiet.var(ddof=1)) if len(quiet) > 1 else 0.0
    return float(noisy.var(ddof=1)) / variance if variance > 1e-20 else None
