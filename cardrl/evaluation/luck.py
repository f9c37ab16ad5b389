"""The luck of a move: the judge's value of what came, minus its mean over what could have come.

What could have come is found by playing the same move, under the real rules, on copies of the
table with the unseen cards rearranged. The real table is distributed as those copies are, whatever
the players did before, so luck has mean zero for any judge. A better judge only removes more noise.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from cardrl.core.game import Chance
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.state import KINDS, NOWHERE
from cardrl.evaluation.judge import Judge

MOVES_AT_ONCE = 256


class _Outcomes(NamedTuple):
    """Tables, as rows of bytes, on which some moves could as well have been played."""

    tables: Array
    moves: Array
    """Which move each is for."""
    probabilities: Array


def luck_of(
    judge: Judge, before: Tables, actions: Array, after: Tables, rng: np.random.Generator
) -> Array:
    """What chance added to each seat's chance to win, in one move at each table."""
    game = before.game
    options = before.options
    chance = game.judging.chance(before.records, actions, after.records)
    lucky = np.flatnonzero((chance.turned_up != NOWHERE) | (chance.samples > 0))
    places = _offsets(game.dtype, chance.fields)[: chance.pool.shape[1]]
    real = before.records.view(np.uint8).reshape(len(before), -1)
    luck = np.zeros((len(before), options.num_players))
    for first in range(0, len(lucky), MOVES_AT_ONCE):
        moves = lucky[first : first + MOVES_AT_ONCE]
        luck[moves] = judge.win_probabilities(Tables(game, options, after.copies(moves)))
        sampled = chance.samples[moves] > 0
        for arrange, some in ((_each_card, moves[~sampled]), (_shuffles, moves[sampled])):
            if len(some):
                outcomes = arrange(real, places, chance, some, rng)
                tables = Tables(game, options, outcomes.tables.view(game.dtype)[:, 0])
                tables.keeps_scores = False
                # Lots, reshuffles, the order of claims and the next deal all come from the key.
                tables.records["key"] = rng.integers(2**64, size=len(tables), dtype=np.uint64)
                tables.move(np.arange(len(tables)), actions[outcomes.moves])
                weighted = judge.win_probabilities(tables) * outcomes.probabilities[:, None]
                luck[some] -= np.add.reduceat(weighted, np.searchsorted(outcomes.moves, some))
    return luck


def _each_card(
    real: Array, places: Array, chance: Chance, moves: Array, rng: np.random.Generator
) -> _Outcomes:
    """An outcome for each kind in the pool: a card of that kind trades places with the real one."""
    kinds = np.where(chance.pool[moves], real[moves].take(places, axis=1), KINDS)
    cells = kinds + (KINDS + 1) * np.arange(len(moves))[:, None]
    counts = np.bincount(cells.ravel(), minlength=(KINDS + 1) * len(moves))
    counts = counts.reshape(len(moves), -1)[:, :KINDS]
    move, kind = counts.nonzero()
    rank = counts.cumsum(axis=1)[move, kind] - 1 - rng.integers(counts[move, kind])
    source = places[kinds.argsort(axis=1, kind="stable")[move, rank]]
    target = places[chance.turned_up[moves[move]]]
    tables = real.take(moves[move], axis=0)
    each = np.arange(len(move))
    tables[each, source] = tables[each, target]
    tables[each, target] = kind
    return _Outcomes(tables, moves[move], counts[move, kind] / counts.sum(axis=1)[move])


def _shuffles(
    real: Array, places: Array, chance: Chance, moves: Array, rng: np.random.Generator
) -> _Outcomes:
    """Random outcomes, each with the whole pool shuffled."""
    samples = chance.samples[moves]
    tables = real.take(repeated := moves.repeat(samples), axis=0)
    for move, stop, count in zip(moves, samples.cumsum(), samples, strict=True):
        copies = tables[stop - count : stop]
        pool = places[chance.pool[move]]
        copies[:, pool] = rng.permuted(copies[:, pool], axis=1)
    return _Outcomes(tables, repeated, 1 / chance.samples[repeated])


@functools.cache
def _offsets(dtype: Any, fields: tuple[str, ...]) -> Array:
    """Where each byte of these fields lies in a record."""
    return np.concatenate([dtype.fields[f][1] + np.arange(dtype[f].itemsize) for f in fields])
