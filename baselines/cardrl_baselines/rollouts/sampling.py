"""Drawing an action for each table, compiled."""

import functools
import math
from pathlib import Path
from typing import Any

from cardrl.engine.jit import Array, Sources, kernel
from cardrl.engine.kernels import INTS, ROW, ROWS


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


_SOURCES = Sources("sampling", Path(__file__))


@functools.cache
def sampling_kernel() -> Any:
    """`sample` as machine code. It checks no bounds."""
    return kernel(_SOURCES, "sample", sample, ROWS, ROW, INTS, ROW)
