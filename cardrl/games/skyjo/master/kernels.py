"""The look-ahead over arrays. Each kernel is compiled when first used, and checks no index."""

from functools import cache
from typing import Any

import numpy as np

from cardrl.engine.bot_kernels import GIVEN_MASKS, GIVEN_ROWS
from cardrl.engine.jit import Array, Sources, kernel
from cardrl.engine.kernels import INTS, ROW, ROWS
from cardrl.engine.simd import DOUBLE, records_of
from cardrl.engine.state import NOBODY
from cardrl.games.skyjo import GAME
from cardrl.games.skyjo.master.afterstates import read
from cardrl.games.skyjo.master.backups import BACKUP, add_estimate, back_up
from cardrl.games.skyjo.master.lookahead import deepen, rate
from cardrl.games.skyjo.master.network import FRAME, NETWORK
from cardrl.games.skyjo.state import NUM_ACTIONS, TABLE

SOURCES = Sources("skyjo-master", *GAME.sources.files)

_NETWORKS, _FRAMES, _TABLES, _BACKUPS = map(records_of, (NETWORK, FRAME, TABLE, BACKUP))
_CHANCES = DOUBLE[:, ::1]


def _compiled(function: Any, *arguments: Any) -> Any:
    return kernel(SOURCES, function.__name__, function, _NETWORKS, _FRAMES, *arguments)


@cache
def rate_rows() -> Any:
    def rate_rows(
        networks: Array, frames: Array, rows: Array, masks: Array, margin: float, values: Array
    ) -> None:
        for i in range(len(rows)):
            read(rows[i], frames[0].position)
            best = rate(networks[0], frames[0])
            if margin:
                deepen(networks[0], frames, best, margin)
            for action in range(NUM_ACTIONS):
                values[i, action] = frames[0].rated[action, 0] if masks[i, action] else -np.inf

    return _compiled(rate_rows, GIVEN_ROWS, GIVEN_MASKS, DOUBLE, _CHANCES)


@cache
def estimate_tables() -> Any:
    def estimate_tables(
        networks: Array, frames: Array, tables: Array, row: Array, chances: Array
    ) -> None:
        for i in range(len(tables)):
            add_estimate(networks[0], frames[0], tables[i], NOBODY, row, 1.0, chances[i])

    return _compiled(estimate_tables, _TABLES, ROW, _CHANCES)


@cache
def back_up_tables() -> Any:
    def back_up_tables(
        networks: Array,
        frames: Array,
        tables: Array,
        learners: Array,
        actions: Array,
        noise: Array,
        spare: Array,
        row: Array,
        steps: Array,
    ) -> None:
        network = networks[0]
        frame = frames[0]
        for i in range(len(tables)):
            actions[i] = back_up(
                network, frame, tables[i], learners[i], actions[i], noise[i], spare, row, steps[i]
            )

    return _compiled(back_up_tables, _TABLES, INTS, INTS, ROWS, _TABLES, ROW, _BACKUPS)
