"""The compiled parts of a rollout: sampling actions, and working out the returns."""

import functools
import math
from pathlib import Path
from typing import Any

from cardrl.engine.jit import Array, Sources, kernel
from cardrl.engine.kernels import FLAGS, INT, INTS, ROW, ROWS

OPEN, ENDED = -1, -2
"""In place of a seat's next decision: it is still to come, or the episode ended first."""


def sample(probabilities: Array, luck: Array, actions: Array, log_probs: Array) -> bool:
    """Draw each row's action, by `luck` from 0 up to 1. False if a row has no finite sum."""
    for row in range(len(actions)):
        total = 0.0
        for chance in probabilities[row]:
            total += chance
        if not 0 < total < math.inf:
            return False
        left = luck[row] * total
        for action, chance in enumerate(probabilities[row]):
            if chance > 0 and left >= 0:
                actions[row] = action
                left = left - chance
        log_probs[row] = math.log(probabilities[row, actions[row]])
    return True


def link(
    first: int, seats: Array, paid: Array, ended: Array, latest: Array, nexts: Array, rewards: Array
) -> None:
    """Add one decision at each table, numbered from `first`. `latest` is by table and seat."""
    num_players = paid.shape[1]
    for table, actor in enumerate(seats):
        new = first + table
        own = table * num_players + actor
        if latest[own] != OPEN:
            nexts[latest[own]] = new
        latest[own] = new
        nexts[new] = OPEN
        rewards[new] = 0
        for seat in range(num_players):
            waiting = latest[table * num_players + seat]
            if waiting != OPEN:
                rewards[waiting] += paid[table, seat]
                if ended[table]:
                    nexts[waiting] = ENDED
                    latest[table * num_players + seat] = OPEN


def compute_returns(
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


_SOURCES = Sources("rollouts", Path(__file__))
_ARGUMENTS: dict[Any, tuple[Any, ...]] = {
    sample: (ROWS, ROW, INTS, ROW),
    link: (INT, INTS, ROWS, FLAGS, INTS, INTS, ROW),
    compute_returns: (INTS, ROW, ROW, ROW, ROW, FLAGS),
}


@functools.cache
def compiled(function: Any) -> Any:
    """One of the functions above, as machine code. It checks no bounds."""
    return kernel(_SOURCES, function.__name__, function, *_ARGUMENTS[function])
