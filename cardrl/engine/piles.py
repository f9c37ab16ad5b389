"""The draw pile and the discard pile."""

import numpy as np

from cardrl.engine.intrinsics import either
from cardrl.engine.jit import Array, Record, inlined
from cardrl.engine.rng import Purpose, key_for, shuffle_in
from cardrl.engine.state import KINDS, NO_CARD, NOBODY, NOWHERE, log

RESHUFFLE = 0
"""Every game's `Event` gives this number to a reshuffle."""


@inlined
def tally_off_pile(table: Record, copies: Array) -> None:
    """Count every card that is not on the discard pile."""
    for card in range(KINDS):
        table.tally[card] = copies[card] - table.piled[card]


@inlined
def shuffle_tally(table: Record, key: np.uint64) -> None:
    """Make the tallied cards the draw pile, in an order that depends on `key` alone."""
    size = 0
    for card in range(KINDS):
        for _ in range(table.tally[card]):
            table.deck[size] = card
            size += 1
    for index in range(size):
        shuffle_in(table.deck, index, table.deck[index], key)
    table.deck_size = size


@inlined
def new_deck(table: Record, copies: Array, top: Array) -> None:
    """Gather and shuffle the whole deck, with the cards `top` on top, in that order."""
    table.num_discards = 0
    table.piled[:] = 0
    tally_off_pile(table, copies)
    for card in top:
        table.tally[card] -= 1
    shuffle_tally(table, key_for(table, Purpose.DEAL, 0))
    for index in range(len(top)):
        table.deck[table.deck_size + index] = top[len(top) - 1 - index]
    table.deck_size += len(top)


@inlined
def deal_card(table: Record) -> int:
    """The top card of a draw pile that is known not to be empty."""
    table.deck_size -= 1
    return table.deck[table.deck_size]


@inlined
def draw(table: Record) -> int:
    if table.deck_size == 0:
        reshuffle(table)
    return deal_card(table)


@inlined
def reshuffle(table: Record) -> None:
    """Shuffle all discards but the top one into a new draw pile."""
    top = take(table)
    key = key_for(table, Purpose.RESHUFFLE, table.reshuffles)
    for index in range(table.num_discards):
        shuffle_in(table.deck, index, table.discards[index], key)
    table.deck_size = table.num_discards
    table.num_discards = 0
    table.piled[:] = 0
    table.reshuffles += 1
    discard(table, top)
    log(table, RESHUFFLE, NOBODY, NOWHERE, NOWHERE, NO_CARD)


@inlined
def discard(table: Record, card: int) -> None:
    table.discards[table.num_discards] = card
    table.num_discards += 1
    table.piled[card] += 1


@inlined
def take(table: Record) -> int:
    table.num_discards -= 1
    card = table.discards[table.num_discards]
    table.piled[card] -= 1
    return card


@inlined
def top_discard(table: Record) -> int:
    count = table.num_discards
    return either(count > 0, table.discards[max(count - 1, 0)], NO_CARD)
