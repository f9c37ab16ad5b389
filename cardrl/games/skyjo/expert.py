"""Skyjo's hand-written strategy.

It rates each move by the points it is expected to save. A face-down card costs the mean of the
unseen cards. While there is time, high cards cost less than they show and pairs are worth
building. A discard costs what it gives the next player, and ending costs the risk of doubling.
"""

import math

import numpy as np

from cardrl.core.layout import CARD_UNIT, COUNT_UNIT, HAND_UNIT, TOTAL_UNIT, TURN_UNIT
from cardrl.engine.intrinsics import record_at, signed
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.state import KINDS
from cardrl.games.skyjo.encodings.features import player_part, seats_in, slot_part, table_part
from cardrl.games.skyjo.rules import value
from cardrl.games.skyjo.state import (
    CLEARED,
    DRAW,
    FLIP,
    HIDDEN,
    LOWEST,
    PLACE,
    ROWS,
    SLOTS,
    TAKE,
    Phase,
)

WEIGHTS = np.dtype(
    [
        (name, np.float32)
        for name in (
            "fixable",  # the share of a high card that later turns will remove
            "fixable_above",  # the value from which a card is high
            "hidden_discount",  # the same gain, for a face-down card
            "pair",  # how much likelier each unseen copy makes a column
            "tempo",  # for turning a card up
            "tempo_ahead",  # more so for each point of lead
            "flip_beside_high",  # for flipping beside high cards
            "flip_beside_pair",
            "flip_beside_hidden",
            "gift_low",  # for discarding a low card
            "gift_column",  # for discarding a card that completes the next player's column
            "take",  # for taking the discard instead of drawing
            "end",  # for ending the round
            "end_early",  # more so for each face-down card of the nearest rival
            "doubling",  # how much the risk of doubling is feared
            "rival_gain",  # what a rival's last turn saves
            "clinch",  # for ending the game as its winner
        )
    ],
    align=True,
)

PLAN = np.dtype(
    [
        ("cost", np.float32, (HIDDEN + 1,)),  # of a card in the grid, or of a face-down one
        ("gift", np.float32, (HIDDEN + 1,)),  # of discarding it
        ("completes", np.float32, (HIDDEN + 1,)),  # the chance that a pair of it becomes a column
        ("best", np.float32, (KINDS,)),  # the best rating for placing it
        ("vacate", np.float32, (SLOTS,)),  # the part of a placing's rating that is the slot's
        ("grid", np.uint32, (SLOTS,)),
        ("tempo", np.float32),
        ("ends", np.float32),  # whether turning a card up would end the round
    ],
    align=True,
)

PATIENCE = 25
"""After this many turns of its own it turns cards up at any price, so it never stalls."""
URGENT = 1000
GOOD_CARD = 5
HIDDEN_VARIANCE = 14
RIVAL_VARIANCE = 9


@compiled
def rate(row: Array, mask: Array, weight_row: Array, ratings: Array, scratch: Array) -> None:
    table = table_part(row)
    weights = record_at(weight_row, 0, WEIGHTS)
    plan = record_at(scratch, 0, PLAN)
    size_up(row, weights, plan)
    offer = kind_of(table.offer_value)
    if table.phase[Phase.TURN.value]:
        ratings[TAKE] = weights.take + best_placing(row, weights, plan, offer)
        ratings[DRAW] = drawing(row, weights, plan)
        return
    for slot in range(SLOTS):
        if mask[PLACE + slot] and plan.grid[slot] != CLEARED:
            ratings[PLACE + slot] = placing(row, weights, plan, slot, offer)
        if mask[FLIP + slot]:
            ratings[FLIP + slot] = flipping(row, weights, plan, slot) - plan.gift[offer]


@compiled
def imagine(_table: Record, _seat: int) -> None:
    """Nobody has seen Skyjo's hidden cards, so play says nothing of them."""


@inlined
def kind_of(scaled_value: float) -> int:
    return min(max(int(scaled_value * CARD_UNIT) - LOWEST, 0), KINDS - 1)


@compiled
def size_up(row: Array, weights: Record, plan: Record) -> None:
    n = seats_in(row)
    table = table_part(row)
    me = player_part(row, 0)
    fewest = me.face_down
    unseen = 0.0
    for k in range(1, n):
        fewest = min(fewest, player_part(row, k).face_down)
    turns = 0.0 if table.closing else min(fewest * COUNT_UNIT, table.turns_left * TURN_UNIT)
    time = turns / (turns + 3)
    for card in range(KINDS):
        unseen += table.unseen[card]
    next_plays = not player_part(row, 1).ender
    for card in range(KINDS):
        high = max(value(card) - weights.fixable_above, 0)
        plan.cost[card] = value(card) - weights.fixable * time * high
        draws = weights.pair * turns * table.unseen[card] / unseen
        plan.completes[card] = draws / (1 + abs(draws))
        plan.gift[card] = next_plays * weights.gift_low * max(GOOD_CARD - value(card), 0)
    plan.cost[HIDDEN] = table.unseen_mean * CARD_UNIT - weights.hidden_discount * time
    plan.gift[HIDDEN] = plan.gift[GOOD_CARD - 1 - LOWEST]
    plan.completes[HIDDEN] = 0
    for slot in range(SLOTS):
        card = slot_part(row, n, 0, slot)
        theirs = slot_part(row, n, 1, slot)
        plan.grid[slot] = (
            kind_of(card.value) if card.face_up else HIDDEN if card.hidden else CLEARED
        )
        if theirs.paired and next_plays:
            saved = theirs.value * CARD_UNIT + GOOD_CARD / ROWS
            plan.gift[kind_of(theirs.value)] += weights.gift_column * max(saved, 0)
    lead = -me.expected_gap * HAND_UNIT
    plan.tempo = (weights.tempo + weights.tempo_ahead * lead / 10) * (1 - table.closing)
    plan.tempo += URGENT * (table.turns_played * TURN_UNIT >= PATIENCE and not table.closing)
    plan.ends = me.one_left and not table.closing
    for slot in range(SLOTS):
        shown = plan.grid[slot]
        if shown != CLEARED:
            uncovers = plan.tempo * (shown == HIDDEN)
            plan.vacate[slot] = column_cost(plan, slot, shown) - plan.gift[shown] + uncovers


@inlined
def mates(plan: Record, slot: int) -> tuple[int, int]:
    first = slot - slot % ROWS
    one = plan.grid[first + (slot == first)]
    other = plan.grid[first + 2 - (slot == first + 2)]
    return min(signed(one), HIDDEN), min(signed(other), HIDDEN)


@inlined
def column_cost(plan: Record, slot: int, card: int) -> float:
    """The expected cost of the slot's column with `card` in the slot."""
    mate, other = mates(plan, slot)
    cost = plan.cost[card] + plan.cost[mate] + plan.cost[other]
    if card == mate == other:
        return cost if card == HIDDEN else 0.0
    pair = mate if mate == other else signed(card) if card in (mate, other) else HIDDEN
    return cost - plan.completes[pair] * max(cost, 0)


@inlined
def placing(row: Array, weights: Record, plan: Record, slot: int, card: int) -> float:
    rating = plan.vacate[slot] - column_cost(plan, slot, card)
    if plan.ends and plan.grid[slot] == HIDDEN:
        mate, other = mates(plan, slot)
        added = -2 * value(card) if card == mate == other else value(card)
        rating += ending(row, weights, added, 0)
    return rating


@inlined
def flipping(row: Array, weights: Record, plan: Record, slot: int) -> float:
    card = slot_part(row, seats_in(row), 0, slot)
    rating = plan.tempo + weights.flip_beside_high * card.mates_value
    rating += weights.flip_beside_pair * card.mates_paired
    rating += weights.flip_beside_hidden * card.mates_hidden
    if plan.ends:
        rating += ending(row, weights, table_part(row).unseen_mean * CARD_UNIT, HIDDEN_VARIANCE)
    return rating


@compiled
def best_placing(row: Array, weights: Record, plan: Record, card: int) -> float:
    best = -np.inf
    for slot in range(SLOTS):
        if plan.grid[slot] != CLEARED:
            best = max(best, placing(row, weights, plan, slot, card))
    return best


@compiled
def drawing(row: Array, weights: Record, plan: Record) -> float:
    """The mean, over the unseen cards, of the best thing to do with each.

    A card goes beside its equal, on the last face-down card, or on the worst card of all.
    """
    flip = -np.inf
    worst = 0
    worst_gain = -np.inf
    plan.best[:] = -np.inf
    for slot in range(SLOTS):
        if plan.grid[slot] == CLEARED:
            continue
        if plan.grid[slot] == HIDDEN:
            flip = max(flip, flipping(row, weights, plan, slot))
        if plan.grid[slot] == HIDDEN and plan.ends:
            for card in range(KINDS):
                plan.best[card] = max(plan.best[card], placing(row, weights, plan, slot, card))
            continue
        mate, other = mates(plan, slot)
        for card in (mate, other):
            if card != HIDDEN:
                gain = plan.vacate[slot] - column_cost(plan, slot, card)
                plan.best[card] = max(plan.best[card], gain)
        gain = plan.vacate[slot] - column_cost(plan, slot, HIDDEN) + plan.cost[HIDDEN]
        if gain > worst_gain:
            worst = slot
            worst_gain = gain
    total = unseen = 0.0
    for card in range(KINDS):
        on_worst = plan.vacate[worst] - column_cost(plan, worst, card)
        total += table_part(row).unseen[card] * max(
            plan.best[card], on_worst, flip - plan.gift[card]
        )
        unseen += table_part(row).unseen[card]
    return total / unseen


@compiled
def ending(row: Array, weights: Record, added: float, variance: float) -> float:
    """What it is worth to end the round with a last card that adds `added` points."""
    me = player_part(row, 0)
    score = me.showing * HAND_UNIT + added
    lowest = 1.0
    nearest = np.inf
    nearest_hidden = 0.0
    room = np.inf
    best_total = np.inf
    for k in range(1, seats_in(row)):
        rival = player_part(row, k)
        theirs = rival.expected * HAND_UNIT - weights.rival_gain
        hidden = rival.face_down * COUNT_UNIT
        spread = math.sqrt(variance + RIVAL_VARIANCE + HIDDEN_VARIANCE * hidden)
        lowest *= chance((theirs - score) / spread)
        room = min(room, rival.to_target * TOTAL_UNIT - theirs)
        best_total = min(best_total, (rival.total - me.total) * TOTAL_UNIT + theirs)
        if theirs < nearest:
            nearest = theirs
            nearest_hidden = hidden
    doubling = (1 - lowest) * max(score, 0)
    rating = weights.end + weights.end_early * nearest_hidden - weights.doubling * doubling
    table = table_part(row)
    room = min(room, me.to_target * TOTAL_UNIT - score - doubling)
    if room <= 0 if table.plays_to_target else table.rounds_left == 0:
        rating += weights.clinch * (2 * chance((best_total - score - doubling) / 10) - 1)
    return rating


@inlined
def chance(deviations: float) -> float:
    """A cheap likeness of the normal distribution function."""
    return 0.5 + 0.5 * deviations / math.sqrt(1 + deviations * deviations)
