"""Lambda-returns along each seat's own decisions."""

import numpy as np

from cardrl.engine.jit import Array
from cardrl_baselines.rollouts.kernels import ENDED, OPEN, compiled, compute_returns, link


class LambdaReturns:
    """Numbers the decisions at some tables, and joins each to its seat's next.

    A decision's reward is all that its seat is paid until it decides again.
    """

    def __init__(self, tables: int, num_players: int) -> None:
        self._latest = np.full((tables, num_players), OPEN)
        self._episodes = np.zeros(tables, int)
        self._nexts = np.zeros(tables, np.int64)
        self._rewards = np.zeros(tables, np.float32)
        self._count = 0
        self._link = compiled(link)
        self._compute_returns = compiled(compute_returns)

    def place(self, seats: Array) -> tuple[Array, Array]:
        """For each table's acting seat: a number for its episode, and whether it is new to it."""
        tables = np.arange(len(seats))
        numbers = (self._episodes * len(seats) + tables) * self._latest.shape[1] + seats
        return numbers, self._latest[tables, seats] == OPEN

    def add(self, seats: Array, rewards: Array, ended: Array) -> None:
        """One step: who decided at each table, what all were paid, and where an episode ended."""
        if self._count + len(seats) > len(self._nexts):
            self._nexts = np.tile(self._nexts, 2)
            self._rewards = np.tile(self._rewards, 2)
        latest = self._latest.ravel()
        self._link(self._count, seats, rewards, ended, latest, self._nexts, self._rewards)
        self._count += len(seats)
        self._episodes += ended

    def any_finished(self, trace_lambda: float) -> bool:
        nexts = self._nexts[: self._count]
        return bool((nexts == ENDED if trace_lambda == 1 else nexts != OPEN).any())

    def compute_returns(
        self, values: Array, trace_lambda: float, discount: float
    ) -> tuple[Array, Array]:
        """The lambda-return of each decision, and which are finished. Those are then forgotten.

        A decision is finished once its seat has decided again or its episode has ended. At lambda 1
        nothing is bootstrapped, so only the end of the episode finishes it.
        """
        assert len(values) == self._count
        returns = np.empty_like(values)
        finished = np.empty(len(values), bool)
        rates = np.array([trace_lambda, discount], np.float32)
        self._compute_returns(self._nexts, self._rewards, values, rates, returns, finished)
        kept = np.flatnonzero(~finished)
        numbers = np.cumsum(~finished) - 1
        self._count = count = len(kept)
        self._nexts[:count] = self._nexts[kept]
        self._rewards[:count] = self._rewards[kept]
        for pointers in (self._nexts[:count], self._latest):
            pointers[pointers >= 0] = numbers[pointers[pointers >= 0]]
        return returns, finished
