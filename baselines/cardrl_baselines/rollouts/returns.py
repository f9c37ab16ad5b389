"""Lambda-returns along each seat's own decisions."""

import numpy as np

from cardrl.engine.jit import Array

OPEN, ENDED = -1, -2
"""In place of a seat's next decision: it is still to come, or the episode ended first."""


class LambdaReturns:
    """Numbers the decisions at some tables, and joins each to its seat's next.

    A decision's reward is all that its seat is paid until it decides again.
    """

    def __init__(self, tables: int, num_players: int) -> None:
        self._latest = np.full((tables, num_players), OPEN)
        self._next, self._times = np.zeros((2, 0), np.int64)
        self._rewards, self._time = np.zeros(0, np.float32), 0
        self._episodes = np.zeros(tables, np.int64)

    def place(self, seats: Array) -> tuple[Array, Array]:
        """For each table's acting seat: a number for its episode, and whether it is new to it."""
        tables = np.arange(len(seats))
        numbers = (self._episodes * len(seats) + tables) * self._latest.shape[1] + seats
        return numbers, self._latest[tables, seats] == OPEN

    def add(self, seats: Array, rewards: Array, ended: Array) -> None:
        """One step: who decided at each table, what all were paid, and where an episode ended."""
        tables, latest = np.arange(len(seats)), self._latest
        new, before = len(self._next) + tables, latest[tables, seats]
        self._next = np.concatenate([self._next, np.full(len(new), OPEN)])
        self._rewards = np.concatenate([self._rewards, np.zeros(len(new), np.float32)])
        self._times = np.concatenate([self._times, np.full(len(new), self._time)])
        self._time += 1
        self._next[before[before != OPEN]] = new[before != OPEN]
        latest[tables, seats] = new
        waiting = latest != OPEN
        self._rewards[latest[waiting]] += rewards[waiting]
        self._next[latest[waiting & ended[:, None]]] = ENDED
        latest[ended] = OPEN
        self._episodes += ended

    def any_finished(self, trace_lambda: float) -> bool:
        return bool((self._next == ENDED if trace_lambda == 1 else self._next != OPEN).any())

    def settle(self, values: Array, trace_lambda: float, discount: float) -> tuple[Array, Array]:
        """The lambda-return of each decision, and which are finished. Those are then forgotten.

        A seat's latest decision is not: it only lends its value to the one before. At lambda 1
        nothing is bootstrapped, so no decision is finished before its episode is.
        """
        returns, finished = values.copy(), self._next != OPEN
        steps = np.split(np.arange(len(values)), np.flatnonzero(np.diff(self._times)) + 1)
        for step in reversed(steps):
            last, linked = step[self._next[step] == ENDED], step[self._next[step] >= 0]
            after = self._next[linked]
            to_come = values[after] + trace_lambda * (returns[after] - values[after])
            returns[last] = self._rewards[last]
            returns[linked] = self._rewards[linked] + discount * to_come
            if trace_lambda == 1:
                finished[linked] = finished[after]
        self._keep(~finished)
        return returns, finished

    def _keep(self, kept: Array) -> None:
        numbers = np.cumsum(kept) - 1
        self._next, self._times = self._next[kept], self._times[kept]
        self._rewards = self._rewards[kept]
        for pointers in (self._next, self._latest):
            pointers[pointers >= 0] = numbers[pointers[pointers >= 0]]
