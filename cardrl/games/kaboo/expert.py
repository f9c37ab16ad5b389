"""Kaboo's hand-written strategy.

It rates each move by the points it is expected to save. It learns its own hand first, sets up
snaps, steals cards that it knows or guesses to be low, gives its worst card away, and calls on a
margin over every rival. It snaps only cards that it knows.
"""

import math
from collections.abc import Mapping

import numpy as np

from cardrl.core.layout import CARD_UNIT, COUNT_UNIT, GAP_UNIT, HAND_UNIT, ROUND_UNIT, TURN_UNIT
from cardrl.engine.intrinsics import record_at
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.rng import Purpose, below, key_for
from cardrl.engine.state import KINDS, NO_CARD
from cardrl.games.kaboo.encodings.features import (
    KIND_UNIT,
    player_part,
    seats_in,
    slot_part,
    table_part,
)
from cardrl.games.kaboo.hands import knows
from cardrl.games.kaboo.options import KabooOptions
from cardrl.games.kaboo.state import (
    CALL,
    CALL_STAKE,
    DRAW,
    NEVER,
    NO_POWER,
    PASS,
    POINT,
    POWERS,
    SLOTS,
    TAKE,
    Phase,
)

TUNED = (
    "learn",  # for replacing or peeking at an own unknown card
    "spy",  # for looking at a rival's card
    "snap",  # the share of a set-up snap's points that is expected
    "shed",  # for having one card less
    "take",  # for taking the discard instead of drawing
    "gift_low",  # for discarding a low card
    "steal",  # how much a swap's points count
    "confuse",  # for swapping away a card that its owner knows
    "chosen",  # how much lower than the mean a card is that a rival chose
    "kept",  # how much lower one gets for each turn its owner knowingly keeps it
    "call_margin",  # the lead over every rival that a call needs
    "call_unknown",  # more for each own unknown card
    "call_points",  # more for each own point
    "call_hurry",  # less for each turn played
    "call_behind",  # more for each point behind in the game
)

WEIGHTS = np.dtype(
    [
        *((name, np.float32) for name in TUNED),
        ("lowest", np.float32),  # the points of the lowest card
        ("points", np.float32, (2 * KINDS,)),  # of each kind under `uk`, then under `tens`
    ],
    align=True,
)

PLAN = np.dtype(
    [
        ("snap", np.float32, (KINDS,)),  # the gain from the snap that each discard would allow
        ("worst", np.float32),  # the cost of the worst own card
        ("vacate", np.float32),  # the best gain from discarding an own card
        ("steal", np.float32),  # the best gain from a swap
        ("rival", np.float32),  # the likely points of the lowest rival
    ],
    align=True,
)

PATIENCE = 20
"""After this many turns of its own it calls whatever its hand, so it never stalls."""
URGENT = 1000
GOOD_CARD = 4
MEMORABLE_TURNS = 6
CAUTION = 2.0
"""Points more of lead that a call needs, for each unit of the log-odds that its stakes ask for."""


def adapted(tuned: Mapping[str, float], options: KabooOptions) -> list[float]:
    """`WEIGHTS`, with the house rules that no observation shows. It does show the `scoring`."""
    weights = dict(tuned)
    # A miss costs its penalty and a hit gains its bonus, each on top of what the hands differ by.
    odds = (options.call_penalty + CALL_STAKE) / (options.call_bonus + CALL_STAKE)
    weights["call_margin"] += CAUTION * math.log(odds)
    if not options.take_discard:
        weights["take"] = -URGENT
        weights["gift_low"] = 0
    points = (*options.points_under("uk"), *options.points_under("tens"))
    return [*(weights[name] for name in TUNED), min(points), *points]


@compiled
def rate(row: Array, mask: Array, weight_row: Array, ratings: Array, scratch: Array) -> None:
    n = seats_in(row)
    table = table_part(row)
    weights = record_at(weight_row, 0, WEIGHTS)
    plan = record_at(scratch, 0, PLAN)
    if table.phase[Phase.SNAP.value]:
        rate_claims(row, mask, weights, ratings)
        return
    size_up(row, weights, plan)
    offer = table.offer_points * CARD_UNIT
    if table.phase[Phase.TURN.value]:
        ratings[DRAW] = drawing(row, weights, plan)
        ratings[TAKE] = weights.take + plan.vacate - offer
        ratings[CALL] = max(ratings[DRAW], ratings[TAKE]) + calling(row, weights, plan)
        return
    ratings[PASS] = 0
    if table.phase[Phase.DRAWN.value]:
        for kind in range(KINDS):
            if table.offer[kind]:
                ratings[PASS] = discarding(row, weights, plan, kind)
    for index in range(n * SLOTS):
        if mask[POINT + index]:
            card = slot_part(row, n, 0, index)
            ratings[POINT + index] = pointing(row, weights, plan, card)


@compiled
def rate_claims(row: Array, mask: Array, weights: Record, ratings: Array) -> None:
    n = seats_in(row)
    table = table_part(row)
    ratings[PASS] = 0
    penalty = (2 - table.mild_penalty) * max(table.unseen_mean * CARD_UNIT, GOOD_CARD)
    for index in range(n * SLOTS):
        card = slot_part(row, n, 0, index)
        if card.matches_top and mask[POINT + index]:
            ratings[POINT + index] = snapping(
                row, weights, card, index < SLOTS, worst(row, weights)
            )
        elif mask[POINT + index]:
            ratings[POINT + index] = -penalty


@inlined
def pointing(row: Array, weights: Record, plan: Record, card: Record) -> float:
    table = table_part(row)
    if table.phase[Phase.DRAWN.value] or table.phase[Phase.TAKEN.value]:
        return vacating(table, weights, card) - table.offer_points * CARD_UNIT
    if table.phase[Phase.PEEK_OWN.value]:
        return -URGENT if card.known else 1.0
    if table.phase[Phase.PEEK_OTHER.value]:
        return -URGENT if card.known else 1 + 1 / (1 - weights.lowest + guess(table, weights, card))
    if table.phase[Phase.SWAP_TARGET.value]:
        return stealing(table, weights, plan.worst, card)
    if table.phase[Phase.KING_LOOK.value]:
        return max(stealing(table, weights, plan.worst, card), 0) + 1 - card.known
    if table.phase[Phase.SWAP_OWN.value]:
        return stealing(table, weights, cost(table, weights, card), target(row))
    return cost(table, weights, card)


@compiled
def size_up(row: Array, weights: Record, plan: Record) -> None:
    n = seats_in(row)
    table = table_part(row)
    plan.snap[:] = 0
    plan.worst = worst(row, weights)
    plan.vacate = -np.inf
    plan.steal = 0
    plan.rival = np.inf
    for k in range(n):
        points = 0.0
        touchable = not player_part(row, k).caller
        for slot in range(SLOTS):
            card = slot_part(row, n, k, slot)
            if not card.filled:
                continue
            if k == 0:
                plan.vacate = max(plan.vacate, vacating(table, weights, card))
            elif touchable:
                points += guess(table, weights, card)
                plan.steal = max(plan.steal, stealing(table, weights, plan.worst, card))
            if card.known and touchable and not table.no_snapping:
                kind = min(max(int(card.kind * KIND_UNIT) - 1, 0), KINDS - 1)
                gain = weights.snap * snapping(row, weights, card, k == 0, plan.worst)
                plan.snap[kind] = max(plan.snap[kind], gain)
        if k > 0:
            plan.rival = min(plan.rival, points)


@inlined
def cost(table: Record, weights: Record, card: Record) -> float:
    """Of having this card in the own hand."""
    return card.points * CARD_UNIT + weights.learn * (1 - card.known) * (1 - table.closing)


@compiled
def worst(row: Array, weights: Record) -> float:
    highest = -np.inf
    for slot in range(SLOTS):
        card = slot_part(row, seats_in(row), 0, slot)
        if card.filled:
            highest = max(highest, cost(table_part(row), weights, card))
    return highest


@inlined
def guess(table: Record, weights: Record, card: Record) -> float:
    """A rival's card is low if its owner knows it and keeps it."""
    kept = weights.kept * min(table.turns_played * TURN_UNIT, MEMORABLE_TURNS)
    lower = (weights.chosen * card.chosen + kept * card.seen_by_owner) * (1 - card.known)
    return max(card.points * CARD_UNIT - lower, weights.lowest)


@compiled
def target(row: Array) -> Record:
    n = seats_in(row)
    for index in range(n * SLOTS):
        card = slot_part(row, n, 0, index)
        if card.target:
            break
    return card


@inlined
def gift(weights: Record, points: float) -> float:
    return weights.gift_low * max(GOOD_CARD - points, 0)


@inlined
def vacating(table: Record, weights: Record, card: Record) -> float:
    """The gain from discarding an own card, which lets a known twin be snapped."""
    points = card.points * CARD_UNIT
    twin = weights.snap * (points + weights.shed) * (card.twins > 0 and not table.no_snapping)
    return cost(table, weights, card) + max(twin, 0) - gift(weights, points)


@inlined
def snapping(row: Array, weights: Record, card: Record, own: bool, worst_cost: float) -> float:
    points = card.points * CARD_UNIT
    if own:
        return points + weights.shed
    return worst_cost + weights.shed + (worst_cost - points) / (seats_in(row) - 1)


@inlined
def stealing(table: Record, weights: Record, own_cost: float, card: Record) -> float:
    theirs = guess(table, weights, card) + weights.learn * (1 - card.known) * (1 - table.closing)
    confusion = weights.confuse * card.seen_by_owner * (1 - table.closing)
    return weights.steal * (own_cost - theirs) + confusion


@inlined
def discarding(row: Array, weights: Record, plan: Record, kind: int) -> float:
    """The gain from throwing a drawn card away: its power, and the snap it allows."""
    table = table_part(row)
    power = POWERS[kind]
    gain = plan.snap[kind] - gift(weights, points_of(table, weights, kind))
    if power == Phase.PEEK_OWN:
        return gain + weights.learn * (player_part(row, 0).unknown > 0) * (1 - table.closing)
    if power != NO_POWER and power != Phase.SWAP_TARGET:
        gain += weights.spy * (1 - table.closing)
    return gain + plan.steal * (power == Phase.SWAP_TARGET or power == Phase.KING_LOOK)


@inlined
def points_of(table: Record, weights: Record, kind: int) -> float:
    return weights.points[KINDS * (table.tens > 0) + kind]


@compiled
def drawing(row: Array, weights: Record, plan: Record) -> float:
    table = table_part(row)
    total = 0.0
    unseen = 1e-9
    for kind in range(KINDS):
        keeping = plan.vacate - points_of(table, weights, kind)
        total += table.unseen[kind] * max(keeping, discarding(row, weights, plan, kind))
        unseen += table.unseen[kind]
    return total / unseen


@compiled
def calling(row: Array, weights: Record, plan: Record) -> float:
    """By how many points the lead is enough for a call."""
    table = table_part(row)
    me = player_part(row, 0)
    turns = table.turns_played * TURN_UNIT
    points = me.expected * HAND_UNIT
    if turns >= PATIENCE or table.turns_left * TURN_UNIT <= 1:
        return URGENT
    behind = me.behind * GAP_UNIT / (1 + table.rounds_left * ROUND_UNIT)
    needed = weights.call_margin + weights.call_unknown * me.unknown * COUNT_UNIT
    needed += weights.call_points * points - weights.call_hurry * turns
    return plan.rival - points - needed - weights.call_behind * min(max(behind, -10), 10)


TRIES = 6
FUZZ = 2.0
USUALLY_KEPT = 7


@compiled
def imagine(table: Record, seat: int) -> None:
    """Trade rivals' hidden cards with the deck until they fit how their owners have played.

    This is Metropolis sampling. It reads public history only: a sensible owner holds nothing
    higher than a card it threw away or gave up, and sheds high cards as the turns go by.
    """
    key = key_for(table, Purpose.RESAMPLE, 1)
    index = 0
    for place in range(table.num_players * SLOTS):
        card = table.cards[place]
        owner = place // SLOTS
        if knows(table, seat, place) or not knows(table, owner, place) or table.deck_size == 0:
            continue
        ceiling = max(12 - 1.5 * table.turns / table.num_players, 3.0)
        if card.replaced != NO_CARD:
            ceiling = min(ceiling, max(table.points[card.replaced] - 1, USUALLY_KEPT))
        if table.rejected_at[owner] != NEVER:
            ceiling = min(ceiling, table.points[table.rejected[owner]])
        for _ in range(TRIES):
            other = below(key, index, table.deck_size)
            luck = below(key, index + 1, 1024) / 1024
            index += 2
            now = max(table.points[card.kind] - ceiling, 0)
            then = max(table.points[table.deck[other]] - ceiling, 0)
            if luck < math.exp((now - then) / FUZZ):
                card.kind, table.deck[other] = table.deck[other], card.kind
