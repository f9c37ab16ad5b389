"""Randomness without state: each random number is a hash (SplitMix64) of a key and an index.

Every shuffle and lot has a key of its own, derived from the seed, the game's number, the round
and its purpose. So nothing that players do can change a later deal.
"""

from enum import IntEnum

import numpy as np

from cardrl.engine.intrinsics import count_bits
from cardrl.engine.jit import Array, Record, inlined

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SCRAMBLE = np.uint64(0xBF58476D1CE4E5B9)
_SCRAMBLE_AGAIN = np.uint64(0x94D049BB133111EB)
_SET_BITS = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.int8)
"""For each byte, the positions of its set bits."""


class Purpose(IntEnum):
    DEAL = 0
    RESHUFFLE = 1
    LOT = 2
    POLL = 3
    RESAMPLE = 4
    SAMPLE = 5


@inlined
def derive(key: np.uint64, index: int) -> np.uint64:
    """The random 64 bits at `index` in the stream `key`; itself a good key."""
    bits = np.uint64(key) + np.uint64(index + 1) * _GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * _SCRAMBLE
    bits = (bits ^ (bits >> np.uint64(27))) * _SCRAMBLE_AGAIN
    return bits ^ (bits >> np.uint64(31))


@inlined
def below(key: np.uint64, index: int, bound: int) -> int:
    """A random number from 0 to `bound - 1`."""
    return (int(np.int64(derive(key, index) >> np.uint64(32))) * bound) >> 32


@inlined
def game_key(seed: np.uint64, game: int) -> np.uint64:
    return derive(derive(seed, 0), game)


@inlined
def key_for(table: Record, purpose: Purpose, index: int) -> np.uint64:
    """The key of the `index`-th use of chance for `purpose` in this round."""
    return derive(derive(derive(table.key, table.round), purpose.value), index)


@inlined
def shuffle_in(items: Array, size: int, item: int, key: np.uint64) -> None:
    """Add `item` to the `size` shuffled `items`, which stay uniformly shuffled."""
    position = below(key, size, size + 1)
    items[size] = items[position]
    items[position] = item


@inlined
def pick_bit(bits: int, key: np.uint64, index: int) -> int:
    """The position of a random one among the set `bits`."""
    rank = below(key, index, count_bits(bits))
    position = 0
    for width in (32, 16, 8):  # A binary search, with no branch to mispredict.
        lower = count_bits(bits >> position & (1 << width) - 1)
        beyond = (lower - 1 - rank) >> 63
        position = position + (width & beyond)
        rank = rank - (lower & beyond)
    return position + _SET_BITS[bits >> position & 255, rank & 7]


def spread(seed: int, count: int) -> Array:
    """`count` unrelated seeds from one. Asking for more keeps the first ones."""
    return np.random.SeedSequence(seed).generate_state(count, np.uint64)
