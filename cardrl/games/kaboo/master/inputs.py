"""The inputs of Kaboo's master: a row for the table, for each seat and for each query.

A query is a legal action to value, or a hidden card to guess. The player's rows hold what one seat
knows. The critic's have the same fields, with `ALL_CARDS` seen. Neither reads the deck's order.
Numbers are scaled to lie mostly between -1 and 1.
"""

import math
from typing import Any

import numpy as np

from cardrl.engine import piles
from cardrl.engine.intrinsics import lowest_bit, one_if, record_at
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.state import KINDS, NO_CARD, NOBODY, NOWHERE, seat_after
from cardrl.games.kaboo.hands import hand_size, knows, rounds_left
from cardrl.games.kaboo.state import (
    CALL_STAKE,
    HELD,
    HIGHEST_POINTS,
    LOWEST_POINTS,
    MAX_PLAYERS,
    NEVER,
    POINT,
    SLOTS,
    USUAL_POINTS,
    Phase,
)

ALL_CARDS = -1
HIDDEN = KINDS
CARD, HAND = 6.0, 12.0
"""The points of a usual card and hand."""
UNIT = 6.5
"""The points in one unit of a network's output, and about those in one of log-odds."""
HAND_WEIGHT = 0.6
"""How much of a lead in the hands the prior expects to last."""
CLASSES = HIGHEST_POINTS - LOWEST_POINTS + 1
"""Of matching cards, at most: there is one for each rank, or for each number of points."""

TOLD_TABLE = (
    "bonus root_bonus penalty root_penalty no_taking dealt unpeeked short_rounds last_turns "
    "plays_to_target to_target deck_mean deck_spread offer_repriced repriced_seven_to_ten "
    "repriced_ace repriced_jack repriced_queen repriced_red repriced_black repriced_joker"
)
TOLD_SEAT, TOLD_QUERY = "repriced near_target call_worth", "repriced"
"""The inputs about house rules. They end their rows, and only some networks read that far."""


def _floats(names: str, **arrays: Any) -> np.dtype[Any]:
    fields = [(name, np.float32, shape) for name, shape in arrays.items()]
    return np.dtype([*fields, *((name, np.float32, ()) for name in names.split())], align=True)


TABLE = _floats(
    "offer_points unseen_mean deck_size turns first_turn early near_limit closing last_round "
    "urgency odd_rounds crowd duel tens no_snapping mild_penalty matches_points " + TOLD_TABLE,
    phase=len(Phase),
    offer=KINDS,
    unseen=KINDS,
)
SEAT = _floats(
    "cards empty unknown hidden points believed worst best draw_gain chosen replaced has_rejected "
    "rejected spied lowest_spied pairs own_outs own_out_points rival_outs own_match "
    "own_match_points rival_match exposed target target_points target_known claim acts moves "
    "moves_next wait plays_again caller next_wait gap lowest standing lead ahead ahead_if_calls "
    + TOLD_SEAT,
    kinds=(4, KINDS + 1),  # by whether the owner, and whether a rival, has seen the card
)
QUERY = _floats(
    "own points above_offer above_target seen_by_owner seen_by_rival chosen replaced "
    "matches_offer own_twins rival_twins copies_unseen worst best " + TOLD_QUERY,
    action=POINT,
    phase=len(Phase),
    kind=KINDS + 1,
)
PRIOR = _floats("scale first", logits=MAX_PLAYERS)
"""Not an input: a seat's logit is the prior's, plus `scale` times a network's output.

Rows and logits are in seat order from the `first`.
"""
SURVEY = np.dtype(
    [
        ("kinds", np.int32, HELD + 1),  # of the card in each place, or HIDDEN
        ("seers", np.int32, HELD + 1),  # one bit for each seat that has seen it
        ("offer", np.int32),  # the held card, or else the top discard
        ("unseen", np.float32, KINDS),  # the share of each kind among the unseen cards
        ("outs", np.float32, CLASSES),  # likewise, of each class of matching cards
        ("mean", np.float32),
        ("hands", np.float32, MAX_PLAYERS),  # points, with hidden cards at the mean
        ("finals", np.float32, MAX_PLAYERS),  # totals, if the round ended now
    ],
    align=True,
)
"""What is worked out once for all the rows of a position."""


@compiled
def describe(
    table: Record, viewer: int, dealt: bool, seen: Record, row: Array, seats: Array, prior: Record
) -> None:
    """Fill in one position. Unless `dealt`, it is the moment before this round's deal."""
    n = table.num_players
    first = table.actor if dealt else table.turn
    row[:] = 0
    seats[:] = 0
    seen.hands[:] = 0
    out = record_at(row, 0, TABLE)
    describe_rules(table, out)
    if dealt:
        survey(table, viewer, seen, out)
        describe_round(table, seen, out)
    else:
        out.phase[Phase.OVER.value] = 1
    for k in range(n):
        seat = seat_after(table, first, k)
        part = record_at(seats[k], 0, SEAT)
        wait = (seat - table.dealer - 1 - table.turns) % n
        part.moves = wait == 0
        part.moves_next = wait == 1
        part.wait = wait / n
        if dealt:
            part.plays_again = wait < table.last_turn - table.turns
            describe_hand(table, seat, seen, part)
            describe_knowledge(table, seat, seen, part)
            describe_role(table, seat, viewer, seen, part)
    describe_standings(table, first, seen, seats, prior)


@inlined
def filled_places(table: Record) -> int:
    places = 0
    for seat in range(table.num_players):
        places |= table.filled[seat] << seat * SLOTS
    return places


@inlined
def match_class(table: Record, kind: int) -> int:
    return table.match[kind] - LOWEST_POINTS


@inlined
def matches(table: Record, one: int, other: int) -> bool:
    return one != HIDDEN and other != HIDDEN and table.match[one] == table.match[other]


@inlined
def points_at(table: Record, seen: Record, place: int) -> Any:
    kind = seen.kinds[place]
    return seen.mean if kind == HIDDEN else np.float32(table.points[kind])


@inlined
def repriced(table: Record, kind: int) -> float:
    """What `points` adds to a card's usual worth."""
    usual = USUAL_POINTS[int(table.tens)]
    return 0.0 if kind == HIDDEN else (table.points[kind] - usual[kind]) / CARD


@inlined
def clip(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@compiled
def survey(table: Record, viewer: int, seen: Record, out: Record) -> None:
    held = table.cards[HELD].kind
    seen.offer = piles.top_discard(table) if held == NO_CARD else held
    for kind in range(KINDS):
        seen.unseen[kind] = table.copies[kind] - table.piled[kind]
    places = filled_places(table) | (held != NO_CARD) << HELD
    while places:
        place = lowest_bit(places)
        places = places & (places - 1)
        seers = 0
        for seat in range(table.num_players):
            seers |= knows(table, seat, place) << seat
        seen.seers[place] = seers
        seen.kinds[place] = HIDDEN
        if viewer == ALL_CARDS or seers >> viewer & 1:
            seen.kinds[place] = table.cards[place].kind
            seen.unseen[table.cards[place].kind] -= 1
    count = 0.0
    for kind in range(KINDS):
        count += seen.unseen[kind]
    seen.outs[:] = 0
    seen.mean = 0 if count else CARD
    share = 1 / max(count, 1)
    for kind in range(KINDS):
        out.unseen[kind] = seen.unseen[kind] / 4 - 0.5
        seen.unseen[kind] *= share
        seen.outs[match_class(table, kind)] += seen.unseen[kind]
        seen.mean += seen.unseen[kind] * table.points[kind]


@compiled
def describe_rules(table: Record, out: Record) -> None:
    left = rounds_left(table)
    out.last_round = left == 0
    out.urgency = 1 / (1 + left)
    out.odd_rounds = 2 * (left % 2) * out.urgency
    out.crowd = (table.num_players - 2) / 2
    out.duel = table.num_players == 2
    out.tens = table.tens
    out.no_snapping = not table.snapping
    out.mild_penalty = table.snap_penalty == 1
    out.matches_points = table.matches_points
    out.bonus = table.call_bonus / 20 - 0.25
    out.penalty = table.call_penalty / 20 - 0.25
    out.root_bonus = (math.sqrt(table.call_bonus) - math.sqrt(CALL_STAKE)) / 2.5
    out.root_penalty = (math.sqrt(table.call_penalty) - math.sqrt(CALL_STAKE)) / 2.5
    out.no_taking = not table.take_discard
    out.dealt = table.dealt / 2 - 2
    out.unpeeked = (table.dealt - table.peeks) / 2 - 1
    out.short_rounds = max(math.log(16 / table.turn_limit), 0) / 1.5
    if not table.rounds:
        out.plays_to_target = 1
        out.to_target = math.sqrt(left) / 3
    cards = points = squares = 0.0
    for kind in range(KINDS):
        copies = table.copies[kind]
        worth = float(table.points[kind])
        cards = cards + copies
        points = points + copies * worth
        squares = squares + copies * worth**2
    out.deck_mean = (points / cards - CARD) / 2
    out.deck_spread = math.log(squares / cards - (points / cards) ** 2 + 1) - 2.8
    for kind in range(6, 10):
        out.repriced_seven_to_ten += repriced(table, kind) / 2
    out.repriced_ace = repriced(table, 0) / 2
    out.repriced_jack = repriced(table, 10) / 2
    out.repriced_queen = repriced(table, 11) / 2
    out.repriced_red = repriced(table, 12) / 2
    out.repriced_black = repriced(table, 13) / 2
    out.repriced_joker = repriced(table, 14) / 2


@compiled
def describe_round(table: Record, seen: Record, out: Record) -> None:
    out.phase[table.phase] = 1
    out.offer[seen.offer] = 1
    out.offer_points = table.points[seen.offer] / CARD - 1
    out.unseen_mean = (seen.mean - CARD) / 2
    out.deck_size = table.deck_size / 32 - 1
    turns = table.turns / table.num_players
    out.turns = min(turns, 16) / 6
    out.first_turn = turns < 1
    out.early = 2 / (1 + turns)
    out.closing = table.caller != NOBODY
    out.offer_repriced = repriced(table, seen.offer)
    if table.caller == NOBODY:
        left = (table.last_turn - table.turns) / table.num_players
        out.near_limit = max(1 - left / 8, 0)
        out.last_turns = max(2 - left, 0)


@compiled
def describe_hand(table: Record, seat: int, seen: Record, out: Record) -> None:
    total = 0.0
    believed = 0.0
    worst = -1.0
    best = 13.0
    places = table.filled[seat] << seat * SLOTS
    while places:
        place = lowest_bit(places)
        places = places & (places - 1)
        kind = seen.kinds[place]
        points = points_at(table, seen, place)
        known = seen.seers[place] >> seat & 1
        spied = seen.seers[place] & ~(1 << seat) != 0
        out.kinds[known + 2 * spied, kind] += 0.5 if kind == HIDDEN else 1
        out.unknown += (1 - known) / 2
        out.hidden += (kind == HIDDEN) / 2
        out.repriced += repriced(table, kind)
        seems = points if known else seen.mean
        total = total + points
        believed = believed + seems
        worst = max(worst, seems)
        best = min(best, points)
        if spied and table.snapping and matches(table, kind, seen.offer):
            out.exposed = 1
        if table.cards[place].replaced != NO_CARD and (kind == HIDDEN or not spied):
            out.chosen += 0.5
            out.replaced += table.points[table.cards[place].replaced] / HAND
    seen.hands[seat] = total
    out.cards = hand_size(table, seat) / 2 - 1.5
    out.empty = table.filled[seat] == 0
    out.points = total / HAND - 1
    out.believed = believed / HAND - 1
    out.worst = worst / CARD - 1
    out.best = best / CARD - 0.5
    gain = 0.0
    for kind in range(KINDS):
        gain += seen.unseen[kind] * max(worst - table.points[kind], 0)
    out.draw_gain = gain / 3


@compiled
def describe_knowledge(table: Record, seat: int, seen: Record, out: Record) -> None:
    """What the seat could snap or steal. An out is an unseen card that would allow a snap."""
    own_classes = rival_classes = 0
    places = filled_places(table)
    while places:
        place = lowest_bit(places)
        places = places & (places - 1)
        owner = place // SLOTS
        kind = seen.kinds[place]
        points = points_at(table, seen, place)
        if not seen.seers[place] >> seat & 1 or owner == table.caller:
            continue
        if owner != seat:
            out.spied += 0.5
            out.lowest_spied = max(out.lowest_spied, (13 - points) / HAND)
        if kind == HIDDEN or not table.snapping:
            continue
        bit = 1 << match_class(table, kind)
        outs = 8 * seen.outs[match_class(table, kind)]
        if owner != seat:
            out.rival_outs += 0 if rival_classes & bit else outs
            out.rival_match = max(out.rival_match, one_if(matches(table, kind, seen.offer)))
            rival_classes |= bit
        elif own_classes & bit:
            out.pairs += (points + 2) / CARD
        else:
            out.own_outs += outs / 2
            out.own_out_points += outs * points / HAND
            if matches(table, kind, seen.offer):
                out.own_match = 1
                out.own_match_points = points / CARD
            own_classes |= bit


@compiled
def describe_role(table: Record, seat: int, viewer: int, seen: Record, out: Record) -> None:
    out.acts = seat == table.actor
    out.caller = seat == table.caller
    out.next_wait = (seat - table.dealer - 2) % table.num_players / (table.num_players - 1)
    if table.rejected_at[seat] != NEVER:
        out.has_rejected = 1
        out.rejected = table.points[table.rejected[seat]] / CARD - 1
    if table.target != NOWHERE and table.target // SLOTS == seat:
        out.target = 1
        if table.phase == Phase.SWAP_OWN:
            seers = seen.seers[table.target]
            out.target_points = points_at(table, seen, table.target) / CARD - 1
            out.target_known = (seers >> table.actor & 1) + (seers >> seat & 1) / 2
    if viewer == ALL_CARDS and table.claims[seat] != NOWHERE:
        out.claim = 1 if matches(table, seen.kinds[table.claims[seat]], seen.offer) else -2


@inlined
def lead_of(table: Record, points: Array, seat: int) -> float:
    lowest = np.inf
    for k in range(1, table.num_players):
        lowest = min(lowest, points[seat_after(table, seat, k)])
    return lowest - points[seat]


@inlined
def call_stake(table: Record, lead: float) -> int:
    """What a caller adds to its score, with this lead in the hands."""
    return -table.call_bonus if lead > 0 else table.call_penalty


@compiled
def describe_standings(
    table: Record, first: int, seen: Record, seats: Array, prior: Record
) -> None:
    n = table.num_players
    spread = UNIT * math.sqrt(rounds_left(table) + 0.5)
    prior.scale = UNIT / spread
    prior.first = first
    for seat in range(n):
        seen.finals[seat] = table.totals[seat] - table.totals[first] + seen.hands[seat]
        if seat == table.caller:
            seen.finals[seat] += call_stake(table, lead_of(table, seen.hands, seat))
    for k in range(n):
        seat = seat_after(table, first, k)
        out = record_at(seats[k], 0, SEAT)
        gap = lead_of(table, seen.hands, seat)
        lead = lead_of(table, seen.finals, seat)
        out.gap = clip(gap / HAND, 3)
        out.lowest = clip(gap / 2, 1)
        out.standing = clip(lead_of(table, table.totals, seat) / spread, 6) / 2
        out.lead = clip(lead / spread, 6) / 2
        if rounds_left(table) == 0:
            out.ahead = clip(lead / 2, 1)
            if table.caller == NOBODY:
                out.ahead_if_calls = clip((lead - call_stake(table, gap)) / 4, 1)
        if not table.rounds:
            spare = table.target_total - table.totals[first] - seen.finals[seat]
            out.near_target = min(max(1 - spare / 30, 0), 1.5)
        if seat == table.caller or (table.caller == NOBODY and table.filled[seat]):
            safe = 1 / (1 + math.exp(clip(1 - gap / 3, 20)))  # about the chance to be lowest
            bonus = table.call_bonus - CALL_STAKE
            penalty = table.call_penalty - CALL_STAKE
            out.call_worth = (safe * bonus - (1 - safe) * penalty) / 20
        behind = table.totals[seat] - table.totals[first] + HAND_WEIGHT * seen.hands[seat]
        prior.logits[k] = -behind / spread


@compiled
def describe_card(table: Record, place: int, seen: Record, out: Record) -> None:
    owner = place // SLOTS
    kind = seen.kinds[place]
    points = points_at(table, seen, place)
    out.kind[kind] = 1
    out.own = owner == table.actor
    out.points = points / CARD - 1
    out.repriced = repriced(table, kind)
    out.above_offer = (points - table.points[seen.offer]) / CARD
    if table.phase == Phase.SWAP_OWN:
        out.above_target = (points - points_at(table, seen, table.target)) / CARD
    out.seen_by_owner = seen.seers[place] >> owner & 1
    out.seen_by_rival = seen.seers[place] & ~(1 << owner | 1 << table.actor) != 0
    if table.cards[place].replaced != NO_CARD:
        out.chosen = 1
        out.replaced = table.points[table.cards[place].replaced] / CARD - 1
    out.matches_offer = matches(table, kind, seen.offer)
    out.copies_unseen = 0 if kind == HIDDEN else 12 * seen.outs[match_class(table, kind)]
    out.worst = out.best = 1
    others = filled_places(table) & ~(1 << place)
    while others:
        other = lowest_bit(others)
        others = others & (others - 1)
        holder = other // SLOTS
        if holder == owner:
            out.worst *= points_at(table, seen, other) <= points
            out.best *= points_at(table, seen, other) >= points
        if table.snapping and holder != table.caller and matches(table, kind, seen.kinds[other]):
            out.own_twins += holder == table.actor
            out.rival_twins += holder != table.actor
