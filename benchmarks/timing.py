"""Rates and ratios that hold up on a noisy machine."""

import time
from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

Work: TypeAlias = Callable[[], int]
"""Does a little, and returns how many steps that was."""


class Race:
    """Runs the entrants in turn, round after round, so that a slow spell hits all alike."""

    def __init__(self, entrants: Mapping[str, Work], rounds: int, seconds: float = 0.1) -> None:
        for work in entrants.values():
            work()
        laps = [[_rate(work, seconds) for work in entrants.values()] for _ in range(rounds)]
        self._rates = dict(zip(entrants, np.array(laps).T, strict=True))

    def rate(self, name: str) -> float:
        """The median of the steps a second."""
        return float(np.median(self._rates[name]))

    def ratio(self, name: str, peer: str) -> float:
        """The median of the ratios within a round."""
        return float(np.median(self._rates[name] / self._rates[peer]))


def _rate(work: Work, seconds: float) -> float:
    steps = 0
    started = time.perf_counter()
    while (elapsed := time.perf_counter() - started) < seconds or not steps:
        steps += work()
    return steps / elapsed


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
