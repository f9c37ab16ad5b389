"""The kernels that run a game's compiled bots. Each is compiled when first used."""

import functools
from functools import cached_property
from typing import Any

import numba
import numpy as np

from cardrl.engine.jit import Array, inlined
from cardrl.engine.kernels import (
    INT,
    INTS,
    KEY,
    KEYS,
    MASK,
    ROW,
    ROWS,
    Compilable,
    KernelSet,
    reseed,
    write_mask,
)
from cardrl.engine.rng import derive, pick_bit

GIVEN_ROWS, GIVEN_MASKS = (
    numba.types.Array(dtype, 2, "C", readonly=True) for dtype in (numba.float32, numba.int8)
)
SCRATCH = 128
"""Floats that a bot may use for its plan."""


@inlined
def best_legal(ratings: Array, mask: Array) -> int:
    best = -1
    best_rating = -np.inf
    for action in range(len(mask)):
        if mask[action] and (best < 0 or ratings[action] > best_rating):
            best = action
            best_rating = ratings[action]
    return best


class BotKernels(KernelSet):
    def __reduce__(self) -> tuple[Any, ...]:
        return bot_kernels_for, (self.game,)

    @cached_property
    def random(self) -> Any:
        def random(masks: Array, seed: np.uint64, call: int, actions: Array) -> None:
            for i in range(len(masks)):
                legal = 0
                for action in range(masks.shape[1]):
                    legal |= (masks[i, action] != 0) << action
                actions[i] = pick_bit(legal, derive(seed, call), i)

        return self.compile(random, GIVEN_MASKS, KEY, INT, INTS)

    @cached_property
    def greedy(self) -> Any:
        choose = self.game.bots.greedy

        def greedy(rows: Array, masks: Array, actions: Array) -> None:
            for i in range(len(rows)):
                action = choose(rows[i], masks[i])
                if not masks[i, action]:  # The caller has ruled it out: play the first one left.
                    action = 0
                    while not masks[i, action]:
                        action += 1
                actions[i] = action

        return self.compile(greedy, GIVEN_ROWS, GIVEN_MASKS, INTS)

    @cached_property
    def expert(self) -> Any:
        rate = self.game.bots.rate

        def expert(
            rows: Array, masks: Array, weights: Array, scratch: Array, ratings: Array, best: Array
        ) -> None:
            for i in range(len(rows)):
                ratings[i] = -np.inf
                rate(rows[i], masks[i], weights, ratings[i], scratch)
                best[i] = best_legal(ratings[i], masks[i])

        arguments = (GIVEN_ROWS, GIVEN_MASKS, ROW, ROW, ROWS, INTS)
        return self.compile(expert, *arguments)

    @cached_property
    def roll_out(self) -> Any:
        move = self.game.rules.move
        resample = self.game.rules.resample
        rate = self.game.bots.rate
        imagine = self.game.bots.imagine
        observe = self.game.observers["tracked"]["features"].observe

        def roll_out(
            tables: Array,
            seat: int,
            actions: Array,
            seeds: Array,
            weights: Array,
            scratch: Array,
            ratings: Array,
            row: Array,
            mask: Array,
        ) -> None:
            """At each table: deal afresh, play its action, and let experts finish the round."""
            for i in range(len(tables)):
                table = tables[i]
                action = actions[i]
                reseed(table, seeds[i])
                resample(table, seat)
                imagine(table, seat)
                while not move(table, action):
                    observe(table, table.actor, row)
                    write_mask(table, table.actor, mask)
                    ratings[:] = -np.inf
                    rate(row, mask, weights, ratings, scratch)
                    action = best_legal(ratings, mask)

        arguments = (self.tables_type, INT, INTS, KEYS, ROW, ROW, ROW, ROW)
        return self.compile(roll_out, *arguments, MASK)


@functools.cache
def bot_kernels_for(game: Compilable) -> BotKernels:
    return BotKernels(game)
