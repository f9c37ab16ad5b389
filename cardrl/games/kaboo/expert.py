"""Kaboo's hand-written strategy.

It rates each move by the points it is expected to save. It learns its own hand first, sets up
snaps, steals cards that it knows or guesses to be low, gives its worst card away, and calls on a
margin over every rival, which it weighs against the stakes. It snaps only cards that it knows.
"""

import math
from collections.abc import Mapping

import numpy as np

from cardrl.core.layout import CARD_UNIT, COUNT_UNIT, GAP_UNIT, HAND_UNIT, ROUND_UNIT, TURN_UNIT
from cardrl.engine.intrinsics import record_at
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.state import KINDS
from cardrl.games.kaboo.encodings.features import (
    KIND_UNIT,
    player_part,
    seats_in,
    slot_part,
    table_part,
)
from cardrl.games.kaboo.options import KabooOptions
from cardrl.games.kaboo.state import (
    CALL,
    CALL_STAKE,
    DRAW,
    MAX_STAKE,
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

SHARES = 16
"""The parts into which the sorted deck is cut."""

WEIGHTS = np.dtype(
    [
        *((name, np.float32) for name in TUNED),
        ("patience", np.float32),  # the turns of its own after which it calls whatever it holds
        ("bonus", np.float32),
        ("penalty", np.float32),
        ("for_points", np.float32),  # whether the reward is the score, and not the win
        ("slot_worth", np.float32),  # what a slot comes to hold, if that is below zero
        ("lowest", np.float32),  # the points of the lowest card
        ("points", np.float32, (2 * KINDS,)),  # of each kind under `uk`, then under `tens`
        ("sifted", np.float32, (SHARES,)),  # the mean of the deck's lowest 1, 2, ... sixteenths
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
"""The turns after which it grows no more eager to call. Under the default rules it then calls."""
HORIZON = 2
"""With fewer turns than this to come, knowing a card and waiting to call are worth less."""
LAST_GAIN = 0.2
"""The share of its worst card that a rival is expected to shed in the turn after a call."""
ROUND_REACH = 20
"""The points by which a round to come can change the standings."""
URGENT = 1000
RULED_OUT = 4
"""How far below the best a move is rated that it never makes: further than `search` looks."""
GOOD_CARD = 4
MEMORABLE_TURNS = 6


def adapted(tuned: Mapping[str, float], options: KabooOptions) -> list[float]:
    """`WEIGHTS`, with the house rules that no observation shows. It does show the `scoring`."""
    weights = dict(tuned)
    if not options.take_discard:
        weights["take"] = -URGENT
        weights["gift_low"] = 0
    # With less of a bonus to lose to a rival's call, there is less reason to hurry.
    weights["call_margin"] += 0.5 * max(CALL_STAKE - options.call_bonus, 0)
    deck = np.sort(np.repeat(options.card_points * SHARES, np.tile(options.copies, SHARES)))
    sifted = np.cumsum(deck.reshape(SHARES, -1).mean(axis=1)) / np.arange(1, SHARES + 1)
    slot_worth = min(sifted[SHARES // 4], 0)
    weights["shed"] += 2 * slot_worth  # Where many cards are negative, a slot is worth keeping.
    house_rules = options.changed_rules().keys() - {"num_players", *options.SHORTCUTS}
    points = (*options.points_under("uk"), *options.points_under("tens"))
    return [
        *(weights[name] for name in TUNED),
        math.inf if house_rules else PATIENCE,
        options.call_bonus,
        options.call_penalty,
        options.reward == "score",
        slot_worth,
        min(points),
        *points,
        *sifted,
    ]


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
        turn_gain = max(ratings[DRAW], ratings[TAKE])
        ratings[CALL] = turn_gain + calling(row, weights, plan, turn_gain)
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
            gain = snapping(row, weights, card, index < SLOTS, worst(row, weights))
            ratings[POINT + index] = gain + emptying(row, weights)
        elif mask[POINT + index]:
            ratings[POINT + index] = -penalty


@compiled
def emptying(row: Array, weights: Record) -> float:
    """What unusual stakes add to a snap that leaves no card, since an empty hand has to call."""
    is_last = player_part(row, 0).cards * COUNT_UNIT == 1
    if not is_last or table_part(row).closing or has_usual_stakes(weights):
        return 0.0
    chance = chance_to_be_lowest(row, weights, 0.0, 0.0)
    return at_stake(row, weights, chance) - CALL_STAKE * (2 * chance - 1)


@inlined
def pointing(row: Array, weights: Record, plan: Record, card: Record) -> float:
    table = table_part(row)
    if table.phase[Phase.DRAWN.value] or table.phase[Phase.TAKEN.value]:
        return vacating(table, weights, card) - table.offer_points * CARD_UNIT
    if table.phase[Phase.PEEK_OWN.value]:
        return -RULED_OUT if card.known else 1.0
    if table.phase[Phase.PEEK_OTHER.value]:
        lowness = 1 / (1 - weights.lowest + guess(table, weights, card))
        return -RULED_OUT if card.known else 1 + lowness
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
def future(table: Record, weights: Record) -> float:
    """How much the turns after this one count, from 0 if there are none to 1."""
    if table.turns_played * TURN_UNIT >= weights.patience:
        return 1 - table.closing
    return (1 - table.closing) * min(max(table.turns_left * TURN_UNIT - 1, 0) / HORIZON, 1)


@inlined
def cost(table: Record, weights: Record, card: Record) -> float:
    """Of having this card in the own hand."""
    return card.points * CARD_UNIT + weights.learn * (1 - card.known) * future(table, weights)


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
    theirs = guess(table, weights, card) + weights.learn * (1 - card.known) * future(table, weights)
    confusion = weights.confuse * card.seen_by_owner * future(table, weights)
    return weights.steal * (own_cost - theirs) + confusion


@inlined
def discarding(row: Array, weights: Record, plan: Record, kind: int) -> float:
    """The gain from throwing a drawn card away: its power, and the snap it allows."""
    table = table_part(row)
    power = POWERS[kind]
    gain = plan.snap[kind] - gift(weights, points_of(table, weights, kind))
    if power == Phase.PEEK_OWN:
        return gain + weights.learn * (player_part(row, 0).unknown > 0) * future(table, weights)
    if power != NO_POWER and power != Phase.SWAP_TARGET:
        gain += weights.spy * future(table, weights)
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
def calling(row: Array, weights: Record, plan: Record, turn_gain: float) -> float:
    """The points by which a call beats playing the turn, which would gain `turn_gain`.

    In a long round, that is the lead beyond the tuned margin, corrected for unusual stakes. On the
    last turn it is what the stakes are worth, less that turn and those that a call gives to rivals.
    """
    table = table_part(row)
    me = player_part(row, 0)
    turns = table.turns_played * TURN_UNIT
    points = me.expected * HAND_UNIT
    behind = me.behind * GAP_UNIT / (1 + table.rounds_left * ROUND_UNIT)
    unknown = me.unknown * COUNT_UNIT
    to_shed = points - me.cards * COUNT_UNIT * weights.slot_worth
    needed = weights.call_margin + weights.call_unknown * me.unknown * COUNT_UNIT
    needed += weights.call_points * to_shed - weights.call_hurry * min(turns, PATIENCE)
    early = plan.rival - points - needed - weights.call_behind * min(max(behind, -10), 10)
    if turns >= weights.patience:
        return max(early, RULED_OUT)
    time = future(table, weights)
    if table.closing or (time == 1 and has_usual_stakes(weights)):
        return early
    chance = chance_to_be_lowest(row, weights, points, unknown)
    stakes = at_stake(row, weights, chance)
    early += stakes - CALL_STAKE * (2 * chance - 1)
    extra_turns = max(1 - table.turns_left * TURN_UNIT, 0) * seats_in(row) / (seats_in(row) - 1)
    late = stakes - (1 + extra_turns) * turn_gain
    return time * early + (1 - time) * late


@inlined
def has_usual_stakes(weights: Record) -> bool:
    return weights.bonus == CALL_STAKE and weights.penalty == CALL_STAKE


@inlined
def at_stake(row: Array, weights: Record, chance: float) -> float:
    """What a call with this chance gains. A stake counts as far as it can change who wins."""
    behind = player_part(row, 0).behind * GAP_UNIT
    reach = CALL_STAKE + ROUND_REACH * table_part(row).rounds_left * ROUND_UNIT
    reach += MAX_STAKE * weights.for_points
    bonus = min(weights.bonus, reach + max(behind, 0))
    penalty = min(weights.penalty, reach + max(-behind, 0))
    return chance * bonus - (1 - chance) * penalty


@compiled
def chance_to_be_lowest(row: Array, weights: Record, own_points: float, unknown: float) -> float:
    """That a call succeeds. A rival is taken to hold the best of the cards that it has come by."""
    n = seats_in(row)
    table = table_part(row)
    variance = unseen_variance(table, weights)
    chance = 1.0
    for k in range(1, n):
        places = player_part(row, k).cards * COUNT_UNIT + 1
        share = places / (places + table.turns_played * TURN_UNIT)
        sifted = weights.sifted[int(min(max(share * SHARES - 0.5, 0), SHARES - 1))]
        lead = -own_points - 0.5  # A tie is a miss.
        doubt = variance * unknown + 0.25  # Never quite none.
        highest = 0.0
        for slot in range(SLOTS):
            card = slot_part(row, n, k, slot)
            points = card.points * CARD_UNIT
            if card.filled and not card.known:
                points = sifted if card.seen_by_owner else points
                doubt += variance * (share**2 if card.seen_by_owner else 1)
            lead += points
            highest = max(highest, points)
        gain = LAST_GAIN * highest
        chance *= 0.5 + 0.5 * math.erf((lead - gain) / math.sqrt(2 * (doubt + gain**2)))
    return chance


@inlined
def unseen_variance(table: Record, weights: Record) -> float:
    mean = table.unseen_mean * CARD_UNIT
    total = 0.0
    unseen = 1e-9
    for kind in range(KINDS):
        total += table.unseen[kind] * (points_of(table, weights, kind) - mean) ** 2
        unseen += table.unseen[kind]
    return total / unseen
