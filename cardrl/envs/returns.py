"""Lambda-returns and generalised advantage estimation (GAE), along each seat's own decisions."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from cardrl.common.checks import number
from cardrl.engine.jit import Array, Sources, kernel
from cardrl.engine.kernels import FLAGS, INT, INTS, ROW, ROWS
from cardrl.errors import CardrlError

OPEN, ENDED = -1, -2
"""In place of a seat's next decision: it is still to come, or the episode ended first."""


def advantages(
    seats: Any,
    values: Any,
    rewards: Any,
    terminated: Any,
    discount: float = 1.0,
    gae_lambda: float = 0.95,
) -> tuple[Array, Array]:
    """Generalised advantage estimates for turn-based play, as `SelfPlay` and `Batch` step it.

    A table's next row is usually another seat's, so each decision is joined to the next one of its
    own seat. It is paid all that the seat earns until then, or until the game's end.

    Args:
        seats: `(steps, tables)`: the seat that decided.
        values: `(steps, tables)`: that seat's value of its observation.
        rewards: `(steps, tables, seats)`: what the step paid each seat.
        terminated: `(steps, tables)`: whether the step ended the game. Give `round_over` instead
            to make each round an episode.
        discount: It applies once for each of a seat's own decisions.
        gae_lambda: At 0 an advantage is a one-step error, and at 1 it uses the whole return.

    Returns:
        The advantages as float32, and `valid`, both `(steps, tables)`. `advantages + values` is
        the target for the values. A seat's last decision in an unfinished game has no successor,
        so it is not valid and its advantage is 0. The decision before it bootstraps from its value.

    Raises:
        CardrlError: The shapes disagree, a seat is not at the table, or a number is not finite.

    Example:
        Two seats move in turn at one table, and seat 0 wins with the third move.

        >>> seats = [[0], [1], [0]]
        >>> values = [[0.0], [0.0], [0.5]]
        >>> rewards = [[[0, 0]], [[0, 0]], [[1, -1]]]
        >>> terminated = [[False], [False], [True]]
        >>> found, valid = cardrl.advantages(seats, values, rewards, terminated, gae_lambda=0.5)
        >>> found[:, 0].tolist()
        [0.75, -1.0, 0.5]
    """
    discount = number("discount", discount, 0, 1)
    gae_lambda = number("gae_lambda", gae_lambda, 0, 1)
    rewards = _finite("rewards", rewards)
    if rewards.ndim != 3:
        raise CardrlError(
            f"rewards must have the shape (steps, tables, seats), not {rewards.shape}"
        )
    steps, tables, num_players = rewards.shape
    seats = _indices("seats", seats, num_players, np.int64)
    values = _finite("values", values)
    terminated = _indices("terminated", terminated, 2, bool)
    for name, array in {"seats": seats, "values": values, "terminated": terminated}.items():
        if array.shape != (steps, tables):
            raise CardrlError(
                f"{name} must have the shape (steps, tables), which by the rewards is "
                f"{(steps, tables)}, not {array.shape}"
            )

    decisions = LambdaReturns(tables, num_players)
    decisions.add(seats.ravel(), rewards.reshape(seats.size, num_players), terminated.ravel())
    returns, _ = decisions.compute_returns(values.ravel(), gae_lambda, discount)
    returns -= values.ravel()
    return returns.reshape(steps, tables), decisions.has_successor().reshape(steps, tables)


def _finite(name: str, given: Any) -> Array:
    try:
        array: Array = np.require(given, np.float32, ["C", "W", "E"])
    except (TypeError, ValueError, RuntimeError) as error:
        raise CardrlError(f"{name} must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise CardrlError(f"{name} must be finite, but these hold NaN or infinity")
    return array


def _indices(name: str, given: Any, count: int, dtype: type) -> Array:
    """Whole numbers below `count`, also from a buffer of floats."""
    is_whole = isinstance(given, np.ndarray) and given.dtype.kind in "biu"
    array = given if is_whole else _finite(name, given)
    in_range = array.min(initial=0) >= 0 and array.max(initial=0) < count
    if not in_range or not (is_whole or (array == array.round()).all()):
        raise CardrlError(f"{name} must hold whole numbers from 0 to {count - 1}")
    return np.require(array, dtype, ["C", "W", "E"])


class LambdaReturns:
    """Numbers the decisions at some tables, and joins each to its seat's next.

    A decision's reward is all that its seat is paid until it decides again.
    """

    def __init__(self, tables: int, num_players: int) -> None:
        self._latest = np.full((tables, num_players), OPEN)
        self._nexts = np.zeros(0, np.int64)
        self._rewards = np.zeros(0, np.float32)
        self._count = 0
        self._link, self._compute_returns = returns_kernels()

    def is_first(self, tables: Array, seats: Array) -> Array:
        """Whether each of these seats has yet to decide in its episode."""
        return np.asarray(self._latest[tables, seats] == OPEN)

    def add(self, seats: Array, rewards: Array, ended: Array) -> None:
        """Whole steps, end to end: who decided, what all were paid, and where an episode ended.

        The seat is negative at a table where the learner made no decision in that step.
        """
        if self._count + len(seats) > len(self._nexts):
            room = 2 * self._count + len(seats)
            self._nexts = _grown(self._nexts, room)
            self._rewards = _grown(self._rewards, room)
        latest = self._latest.ravel()
        arrays = seats, rewards, ended, latest, self._nexts, self._rewards
        self._count = self._link(self._count, *arrays)

    def has_successor(self) -> Array:
        """Whether each decision's seat has decided again, or its episode has ended."""
        return np.asarray(self._nexts[: self._count] != OPEN)

    def any_finished(self, trace_lambda: float) -> bool:
        nexts = self._nexts[: self._count]
        return bool((nexts == ENDED if trace_lambda == 1 else nexts != OPEN).any())

    def compute_returns(
        self, values: Array, trace_lambda: float, discount: float
    ) -> tuple[Array, Array]:
        """Each decision's lambda-return, which less its value is GAE, and which are finished.

        A decision is finished once it has a successor. At lambda 1 nothing is bootstrapped, so only
        the end of the episode finishes it.
        """
        assert len(values) == self._count
        returns = np.empty_like(values)
        finished = np.empty(len(values), bool)
        rates = np.array([trace_lambda, discount], np.float32)
        self._compute_returns(self._nexts, self._rewards, values, rates, returns, finished)
        return returns, finished

    def forget(self, finished: Array) -> None:
        """Drop the finished decisions, and number the others from 0."""
        kept = np.flatnonzero(~finished)
        numbers = np.cumsum(~finished) - 1
        self._count = count = len(kept)
        self._nexts[:count] = self._nexts[kept]
        self._rewards[:count] = self._rewards[kept]
        for pointers in (self._nexts[:count], self._latest):
            pointers[pointers >= 0] = numbers[pointers[pointers >= 0]]


def _grown(array: Array, size: int) -> Array:
    grown = np.empty(size, array.dtype)
    grown[: len(array)] = array
    return grown


def _link(
    new: int, seats: Array, paid: Array, ended: Array, latest: Array, nexts: Array, rewards: Array
) -> int:
    """Add decisions, numbered from `new`, and return the next number.

    `latest` has each seat's last decision, table by table.
    """
    num_players = paid.shape[1]
    table = 0  # where this table's seats begin in `latest`
    for row, actor in enumerate(seats):
        if actor >= 0:
            if latest[table + actor] != OPEN:
                nexts[latest[table + actor]] = new
            latest[table + actor] = new
            nexts[new] = OPEN
            rewards[new] = 0
            new += 1
        for seat in range(num_players):
            waiting = latest[table + seat]
            if waiting != OPEN:
                rewards[waiting] += paid[row, seat]
                if ended[row]:
                    nexts[waiting] = ENDED
                    latest[table + seat] = OPEN
        table += num_players
        if table == len(latest):
            table = 0
    return new


def _compute_returns(
    nexts: Array, rewards: Array, values: Array, rates: Array, returns: Array, finished: Array
) -> None:
    """Each decision's lambda-return, from the last back. `rates` are lambda and the discount."""
    trace_lambda = rates[0]
    discount = rates[1]
    for now in range(len(values) - 1, -1, -1):
        after = nexts[now]
        if after == OPEN:
            returns[now] = values[now]
            finished[now] = False
        elif after == ENDED:
            returns[now] = rewards[now]
            finished[now] = True
        else:
            to_come = values[after] + trace_lambda * (returns[after] - values[after])
            returns[now] = rewards[now] + discount * to_come
            finished[now] = trace_lambda < 1 or finished[after]


_SOURCES = Sources("returns", Path(__file__))


@functools.cache
def returns_kernels() -> tuple[Any, Any]:
    """The two functions above, as machine code. They check no bounds."""
    return (
        kernel(_SOURCES, "link", _link, INT, INTS, ROWS, FLAGS, INTS, INTS, ROW),
        kernel(_SOURCES, "compute_returns", _compute_returns, INTS, ROW, ROW, ROW, ROW, FLAGS),
    )
