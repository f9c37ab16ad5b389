"""What every game's table has: a record with scores, rewards and a log of public events."""

from typing import Any

import numpy as np

from cardrl.engine.jit import Record, inlined
from cardrl.engine.rng import game_key

NOBODY = -1
NOWHERE = -1
NO_CARD = -1
UNTOLD = -2
"""Fills `last_round` in a position that was given without it."""
KINDS = 15
"""A card is stored as its kind, counted from 0."""

MAX_ACTIONS = 63
MAX_ROUNDS = 1_000
MAX_TURN_LIMIT = 1_000
MAX_POINTS = 10_000

LOG_SIZE = 128
"""The log is a ring, long enough for all that can happen between two decisions of a seat."""

EVENT = np.dtype([(name, np.int8) for name in ("kind", "seat", "place", "other", "card")])
"""Events hold public facts only. A place is `seat * slots_per_seat + slot`."""


def table_dtype(
    max_players: int, cards: int, habits: tuple[str, ...], own: list[tuple[Any, ...]]
) -> np.dtype[Any]:
    """One table as a record: the shared fields, with a game's `own` among those used most.

    `own` must end with `last_round`, where the busy part of the record ends.
    """
    seats = (max_players,)
    fields: list[tuple[Any, ...]] = [
        ("key", np.uint64),  # all of this game's chance comes from it
        ("legal", np.int64),  # one bit for each legal action of the actor
        ("num_players", np.int8),
        ("pays_scores", np.bool_),
        ("over", np.bool_),
        ("phase", np.int8),
        ("actor", np.int8),  # the seat that must decide
        ("turn", np.int8),  # the seat whose turn it is
        ("rounds", np.int16),  # 0 plays to a target
        ("round", np.int32),
        ("rounds_scored", np.int32),
        ("turns", np.int32),  # completed in this round
        ("last_turn", np.int32),  # the round ends when `turns` reaches it
        ("num_events", np.int32),
        ("move_start", np.int32),  # the first event of the latest turn
        ("deck_size", np.int16),
        ("num_discards", np.int16),
        ("piled", np.int8, (KINDS,)),  # the discard pile, counted by kind
        ("totals", np.int32, seats),
        ("deck", np.int8, (cards,)),  # top last
        ("discards", np.int8, (cards,)),  # top last
        *own,
        ("events", EVENT, (LOG_SIZE,)),
        ("round_start", np.int32),  # the first event of this round
        ("reshuffles", np.int32),
        ("turn_limit", np.int32),
        ("tally", np.int8, (KINDS,)),  # scratch: the cards about to be shuffled
        ("scores", np.int32, seats),  # of the last finished round
        ("rewards", np.float64, seats),  # likewise
        ("shares", np.float64, seats),  # of the win, once the game is over
        ("seed", np.uint64),
        ("game", np.int64),  # how many games this seed has played before
        ("turns_played", np.int64),
        ("limit_hits", np.int32),
        ("habits", np.dtype([(habit, np.int32) for habit in habits]), seats),
    ]
    return np.dtype(fields, align=True)


@inlined
def seat_after(table: Record, seat: int, steps: int) -> int:
    """The seat `steps` places clockwise of `seat`, for up to one lap."""
    later = seat + steps
    # Masking tells the compiler that the result needs no care as a negative index.
    return (later - table.num_players if later >= table.num_players else later) & 0x7F


@inlined
def log(table: Record, kind: int, seat: int, place: int, other: int, card: int) -> None:
    event = table.events[table.num_events & (LOG_SIZE - 1)]
    event.kind = kind
    event.seat = seat
    event.place = place
    event.other = other
    event.card = card
    table.num_events += 1


@inlined
def clear_game(table: Record) -> None:
    table.key = game_key(table.seed, table.game)
    table.over = False
    table.round = 1
    table.rounds_scored = table.num_events = table.turns_played = table.limit_hits = 0
    for seat in range(table.num_players):
        table.totals[seat] = table.scores[seat] = table.shares[seat] = 0


@inlined
def clear_round(table: Record) -> None:
    table.turns = table.reshuffles = 0
    table.last_turn = table.turn_limit * table.num_players
    table.round_start = table.move_start = table.num_events


@inlined
def lowest_rival_score(table: Record, seat: int) -> int:
    lowest = table.scores[seat_after(table, seat, 1)]
    for steps in range(2, table.num_players):
        lowest = min(lowest, table.scores[seat_after(table, seat, steps)])
    return lowest


@inlined
def add_scores(table: Record) -> None:
    """Add the round's `scores` to the totals, and pay them out if they are the reward."""
    n = table.num_players
    everyone = 0
    for seat in range(n):
        table.totals[seat] += table.scores[seat]
        everyone += table.scores[seat]
    for seat in range(n):
        margin = (everyone - n * table.scores[seat]) / (n - 1)
        table.rewards[seat] = margin if table.pays_scores else 0.0
    table.rounds_scored += 1
    table.turns_played += table.turns


@inlined
def leaders(table: Record) -> tuple[int, int]:
    """The lowest total, and how many seats have it."""
    lowest = table.totals[0]
    count = 0
    for seat in range(table.num_players):
        if table.totals[seat] < lowest:
            lowest = table.totals[seat]
            count = 0
        count += table.totals[seat] == lowest
    return lowest, count


@inlined
def is_decided(table: Record, target: int) -> bool:
    """Whether the round just scored was the last. It keeps the game's own `target_reached`."""
    if table.rounds:
        return table.round == table.rounds
    for seat in range(table.num_players):
        table.target_reached |= table.totals[seat] >= target
    _, tied = leaders(table)
    return (table.target_reached and tied == 1) or table.round == MAX_ROUNDS


@inlined
def end_game(table: Record) -> None:
    n = table.num_players
    lowest, winners = leaders(table)
    for seat in range(n):
        table.shares[seat] = (table.totals[seat] == lowest) / winners
        if not table.pays_scores:
            table.rewards[seat] = (n * table.shares[seat] - 1) / (n - 1)
    table.over = True
