"""What the network is told about an afterstate.

The `CONTEXT` is what the mover cannot change, so it is worked out once a turn; the `MOVE` is
worked out for every afterstate. Seats are counted from the mover. All numbers are near 1 in
size, and those for the options are zero under the default rules.
"""

import numpy as np

from cardrl.engine.intrinsics import record_at, signed
from cardrl.engine.jit import Record, compiled, inlined
from cardrl.engine.simd import LANES
from cardrl.engine.state import KINDS, NOBODY, seat_after
from cardrl.games.skyjo import USUAL_HIGH_SCORE
from cardrl.games.skyjo.master.afterstates import (
    COLUMN_KINDS,
    FLIPPING,
    SYMBOLS,
    UNKNOWN,
    column_kind,
    deck_odds,
    down_mean,
    down_odds,
    pile_odds,
)
from cardrl.games.skyjo.state import COLUMNS, HIDDEN, LOWEST, MAX_PLAYERS, SLOTS, Phase


def _floats(*names: str, **vectors: int) -> np.dtype[np.void]:
    fields = [(name, np.float32, (size,)) for name, size in vectors.items()]
    return np.dtype([*fields, *((name, np.float32) for name in names)], align=True)


_PROSPECTS = (
    "pair_odds",  # the chance to draw a card that completes a column
    "pair_gain",  # that, times the points it would clear
    "match_gain",  # the chance to draw each face-up card again, times its points
    "highest",  # face-up card
)

MOVE = _floats(
    *_PROSPECTS,
    "expected",  # the grid's sum, with unknown cards at the unseen mean
    "gap",  # that, minus the lowest rival's
    "lowest",  # about the chance that the mover's sum is the lowest
    "doubling",  # the points that doubling is expected to cost the mover, or a rival if negative
    "lead",  # over the best rival, if the round were scored now
    "leads",  # about the chance that this lead is real
    "busts",  # about the chance that the mover would reach the target
    "final",  # about the chance that the game would be over
    "final_lead",  # the product of `final` and `leads`
    "stuck",  # points in cards that would complete a column for the next seat
    "top_saves",  # the points that the top discard would save the next seat
    "top_clears",  # those that it would clear there
    "top_pairs",  # the `pair_gain` that it could add there
    "urgency",  # grows as the round's last turn nears
    "round_over",
    "safe",  # at three seats or more, near its end: about the chance to stay lowest of all
    "unsafe_points",  # the rest of that chance, times the points that would be doubled
    top=KINDS + 1,
    face_down=SLOTS + 1,
)

CONTEXT = _floats(
    *(f"next_{name}" for name in _PROSPECTS),
    "next_expected",
    "next_face_down",
    "lowest_expected",  # of the rivals
    "rival_to_target",  # what the worst rival would have to spare if the round were scored now
    "to_target",  # the mover's, before this round
    "nearest_to_target",  # anybody's
    "lead",  # in totals, over the best rival
    "stakes",  # how much a point matters
    "unseen_mean",  # of the face-down cards
    "unseen_low",  # the share of the draws to come that are below 2
    "deck_size",
    "crowd",  # grows with the number of seats, from zero at two
    "opening",
    "starts",  # in the opening: the mover will have the first turn, or a rival if negative
    "rival_ended",
    "hurry",  # grows from zero as the turn limit nears
    "fixed_rounds",
    "spares_ties",
    "skips_flips",
    "reshuffled",
    "draws_above",  # the mean of the draws to come, minus that of the face-down cards
    "threat",  # at three seats or more: grows as a rival that is lowest nears its end
    "rivals_face_down",  # there too: their mean
    "short_rounds",  # this and the next are the `TOLD` inputs
    "undealt",
    fewest_face_down=SLOTS + 1,  # of the rivals
    learner=MAX_PLAYERS - 1,  # which rival is the learner, if the mover is a fixed opponent
    seats_behind=MAX_PLAYERS - 1,  # from here on, each rival's, at tables of three or more
    seats_expected=MAX_PLAYERS - 1,
    seats_face_up=MAX_PLAYERS - 1,
    seats_pair_gain=MAX_PLAYERS - 1,
    seats_ended=MAX_PLAYERS - 1,
)

MOVE_SIZE = MOVE.itemsize // 4
CONTEXT_SIZE = CONTEXT.itemsize // 4
TOLD = 2
"""The context's last inputs are about the rules of later rounds. Not all networks read them."""
CONTEXT_BLOCKS = -(-CONTEXT_SIZE // LANES)

INPUTS = np.dtype(
    [
        ("move", np.float32, (LANES,)),
        ("context", np.float32, (CONTEXT_BLOCKS * LANES,)),
        ("standings", np.float32, (MAX_PLAYERS,)),  # the points that each seat is behind
        ("stakes", np.float32),  # log-odds of winning per point, before the network corrects it
        ("num_players", np.int32),
        ("columns", np.uint16, (2, COLUMNS)),  # the mover's and the next seat's
    ],
    align=True,
)

SUMMARY = _floats("points", "unknown", *_PROSPECTS)

NOTES = np.dtype(
    [
        ("seats", SUMMARY, (MAX_PLAYERS,)),
        ("expected", np.float32, (MAX_PLAYERS,)),
        ("behind", np.float32, (MAX_PLAYERS,)),  # the lowest total
        ("to_target", np.float32),  # from the lowest total
        ("from_deck", np.float32),  # the share of the draws to come that the deck still holds
        ("from_pile", np.float32, (SYMBOLS,)),  # the rest, by kind
        ("offers", np.float32, (SYMBOLS, 3)),  # what each top discard saves, clears and pairs
    ],
    align=True,
)
"""What `describe_context` leaves for `describe_move`."""

_SYMBOLS = np.arange(SYMBOLS)
_POINTS = np.where(_SYMBOLS < HIDDEN, _SYMBOLS + LOWEST, 0)
_WORTH = np.maximum(_POINTS, 0)
_IS_UNKNOWN = np.isin(_SYMBOLS, (HIDDEN, FLIPPING))
_USUAL_CARD = 5
_CARD_VARIANCE = 16
_LAST_TURN_GAIN = 3
_LONG_ROUND = 24
"""Turns for each seat. A turn limit that is further off does not matter."""
_DRAWS_AHEAD = 3
"""For each seat. If the deck holds fewer, the discards count towards the draws to come."""
_HOPELESS = 80
"""Points behind. A larger deficit counts only in part, so that no move ever seems pointless."""
_ROUND_SPREAD = 20
"""The usual gap between two good players' scores in a round."""
_LOG_ODDS_PER_SPREAD = 1.7

# Facts about each kind of column. Its symbols are sorted, so a pair includes the middle one.
_LOW, _MIDDLE, _HIGH = COLUMN_KINDS.T
_HAS_PAIR = (_MIDDLE < HIDDEN) & ((_LOW == _MIDDLE) | (_MIDDLE == _HIGH))
_COLUMN_PAIR = np.where(_HAS_PAIR, _MIDDLE, UNKNOWN).astype(np.uint8)
_COLUMN_POINTS = _POINTS[COLUMN_KINDS].sum(axis=1)
_COLUMN_UNKNOWN = _IS_UNKNOWN[COLUMN_KINDS].sum(axis=1)
_COLUMN_HIGHEST = _WORTH[COLUMN_KINDS].max(axis=1)
_COLUMN_CLEARS = _HAS_PAIR * np.maximum(_COLUMN_POINTS + _USUAL_CARD * _COLUMN_UNKNOWN, 0)


@inlined
def _squashed(number: float) -> float:
    """A cheap sigmoid, from 0 to 1, close to the normal distribution function."""
    return 0.5 + 0.5 * number / np.sqrt(1.2 + number * number)


@inlined
def _clipped(number: float, limit: float) -> float:
    return min(max(number, -limit), limit)


@inlined
def _to_draw(position: Record, notes: Record, card: int) -> float:
    """The chance that one of the draws to come is of this kind."""
    return notes.from_deck * deck_odds(position, card) + notes.from_pile[card]


@compiled
def _summarise(position: Record, notes: Record, seat: int, summary: Record) -> None:
    grid = position.grids[seat]
    points = 0
    unknown = 0
    highest = 0
    pairs = clears = matches = 0.0
    for column in range(COLUMNS):
        kind = column_kind(grid, column)
        points = points + _COLUMN_POINTS[kind]
        unknown = unknown + _COLUMN_UNKNOWN[kind]
        highest = max(highest, _COLUMN_HIGHEST[kind])
        odds = _to_draw(position, notes, _COLUMN_PAIR[kind])
        pairs = pairs + odds
        clears = clears + odds * _COLUMN_CLEARS[kind]
    for slot in range(SLOTS):
        matches += _to_draw(position, notes, grid[slot]) * _WORTH[grid[slot]]
    summary.points = points
    summary.unknown = unknown
    summary.highest = highest / 8
    summary.pair_odds = 8 * pairs
    summary.pair_gain = 0.75 * clears
    summary.match_gain = matches / 2


@compiled
def describe_context(position: Record, notes: Record, inputs: Record) -> None:
    n = position.num_players
    mean = down_mean(position)
    inputs.context[:] = 0
    context = record_at(inputs.context, 0, CONTEXT)
    _describe_game(position, notes, inputs)
    _describe_piles(position, notes, inputs)
    fewest = SLOTS
    lowest = np.inf
    worst = -np.inf
    for k in range(1, n):
        seat = seat_after(position, position.mover, k)
        rival = notes.seats[k]
        _summarise(position, notes, seat, rival)
        expected = rival.points + mean * rival.unknown
        fewest = min(fewest, signed(position.face_down[seat]))
        lowest = min(lowest, expected)
        worst = max(worst, notes.behind[k] + expected)
        context.learner[k - 1] = seat == position.learner
        if n > 2:
            context.seats_behind[k - 1] = _clipped((notes.behind[k] - notes.behind[0]) / 48, 3)
            context.seats_expected[k - 1] = expected / 32
            context.seats_face_up[k - 1] = (SLOTS - rival.unknown) / 8
            context.seats_pair_gain[k - 1] = rival.pair_gain / 2
            context.seats_ended[k - 1] = seat == position.ender
    following = notes.seats[1]
    context.next_pair_odds = following.pair_odds
    context.next_pair_gain = following.pair_gain
    context.next_match_gain = following.match_gain
    context.next_highest = following.highest
    context.next_expected = (following.points + mean * following.unknown) / 16 - 2
    context.next_face_down = following.unknown / 4 - 1
    context.fewest_face_down[fewest] = 1
    context.lowest_expected = lowest / 16 - 2
    context.rival_to_target = _clipped((notes.to_target - worst) / 32, 2)
    context.crowd = 2 - 4 / n
    for k in range(1, n if n > 2 else 1):
        rival = notes.seats[k]
        lead = lowest - rival.points - mean * rival.unknown
        context.threat += 4 * _squashed(lead / 4) / max(rival.unknown, 1) ** 2
        context.rivals_face_down += (rival.unknown / 4 - 1) / (n - 1)
    context.rival_ended = position.ender != NOBODY and position.ender != position.mover
    if position.ender == NOBODY:
        context.hurry = 2 * max(1 - position.turns_left / (_LONG_ROUND * n), 0)
    context.opening = position.phase == Phase.OPENING
    if context.opening and position.last_ender != NOBODY:
        context.starts = 1 if position.last_ender == position.mover else -1
    _describe_offers(position, notes, inputs)


@inlined
def _describe_game(position: Record, notes: Record, inputs: Record) -> None:
    """The totals and the options. Fixed rounds look like a target that is as many rounds away."""
    context = record_at(inputs.context, 0, CONTEXT)
    n = position.num_players
    lowest = highest = position.totals[0]
    for seat in range(n):
        lowest = min(lowest, position.totals[seat])
        highest = max(highest, position.totals[seat])
    to_target = max(position.target - highest, 0) * (not position.target_reached)
    if not position.plays_to_target:
        to_target = position.rounds_left * (USUAL_HIGH_SCORE + 4)
    spread = _ROUND_SPREAD * np.sqrt(max(to_target / USUAL_HIGH_SCORE + 0.5, 1))
    best_rival = np.inf
    for k in range(n):
        behind = position.totals[seat_after(position, position.mover, k)] - lowest
        notes.behind[k] = min(behind, _HOPELESS + spread)
        best_rival = min(best_rival, notes.behind[k]) if k else np.inf
    notes.to_target = min(highest - lowest, _HOPELESS + spread) + to_target
    inputs.stakes = _LOG_ODDS_PER_SPREAD / spread
    inputs.num_players = n
    context.to_target = min(notes.to_target - notes.behind[0], 112) / 32 - 2
    context.nearest_to_target = min(to_target, 112) / 32 - 1.5
    context.lead = _clipped((best_rival - notes.behind[0]) / spread, 3)
    context.stakes = 3 * _ROUND_SPREAD / spread - 2
    context.fixed_rounds = not position.plays_to_target
    context.spares_ties = not position.tie_doubles
    context.skips_flips = not position.flips_every_round
    context.short_rounds = max(np.log(_LONG_ROUND / max(position.turn_limit, 1)), 0)
    context.undealt = position.undealt / 4


@inlined
def _describe_piles(position: Record, notes: Record, inputs: Record) -> None:
    context = record_at(inputs.context, 0, CONTEXT)
    notes.from_deck = min(position.deck_size / (_DRAWS_AHEAD * position.num_players), 1)
    notes.from_pile[:] = 0
    if notes.from_deck < 1:
        pile_odds(position, notes.from_pile)
    low_cards = points = 0.0
    for card in range(KINDS):
        notes.from_pile[card] *= 1 - notes.from_deck
        odds = _to_draw(position, notes, card)
        low_cards = low_cards + odds * (_POINTS[card] < 2)
        points = points + odds * _POINTS[card]
    context.unseen_mean = down_mean(position) - _USUAL_CARD
    context.unseen_low = 8 * low_cards - 2
    context.deck_size = position.deck_size / 48 - 1.5
    context.reshuffled = position.reshuffled
    if position.reshuffled or notes.from_deck < 1:
        context.draws_above = (points - down_mean(position)) / 2


@inlined
def _describe_offers(position: Record, notes: Record, inputs: Record) -> None:
    """What each card would be worth to the next seat, if it lay on the discard pile."""
    grid = position.grids[seat_after(position, position.mover, 1)]
    offers = notes.offers
    following = notes.seats[1]
    dearest = max(8 * following.highest, _USUAL_CARD if following.unknown else 0)
    offers[:] = 0
    for column in range(COLUMNS):
        kind = inputs.columns[1, column] = column_kind(grid, column)
        pair = _COLUMN_PAIR[kind]
        offers[pair, 1] = max(offers[pair, 1], _COLUMN_CLEARS[kind] / 16)
    for slot in range(SLOTS):
        offers[grid[slot], 2] = _to_draw(position, notes, grid[slot]) * (_WORTH[grid[slot]] + 2)
    for card in range(KINDS):
        offers[card, 0] = max(dearest - _POINTS[card], 0) / 4
        for use in range(3):
            offers[UNKNOWN, use] += down_odds(position, card) * offers[card, use]


@compiled
def describe_move(after: Record, notes: Record, inputs: Record) -> None:
    n = after.num_players
    mean = down_mean(after)
    own = notes.seats[0]
    inputs.move[:] = 0
    move = record_at(inputs.move, 0, MOVE)
    grid = after.grids[after.mover]
    _summarise(after, notes, after.mover, own)
    for column in range(COLUMNS):
        inputs.columns[0, column] = column_kind(grid, column)
    move.top[after.top] = move.face_down[after.face_down[after.mover]] = 1
    move.pair_odds = own.pair_odds
    move.pair_gain = own.pair_gain
    move.match_gain = own.match_gain
    move.highest = own.highest
    if after.turns_left:
        offer = notes.offers[after.top]
        move.top_saves = offer[0]
        move.top_clears = offer[1]
        move.top_pairs = offer[2]
        for slot in range(SLOTS):
            if grid[slot] != HIDDEN:
                move.stuck += notes.offers[grid[slot], 1]
    move.urgency = max(1 - after.turns_left / (3 * n), 0)
    move.round_over = after.turns_left == 0
    for k in range(n):
        notes.expected[k] = notes.seats[k].points + mean * notes.seats[k].unknown
        inputs.standings[k] = notes.behind[k] + notes.expected[k]
    gap, doubt = _gap(notes, n, 0)
    move.expected = notes.expected[0] / 16 - 2
    move.gap = gap / 16
    move.lowest = 2 * _squashed(-gap / doubt) - 1
    if n > 2 and own.unknown < 3 and (after.ender == NOBODY or after.ender == after.mover):
        move.safe = _safe(notes, n)
        if after.ender == after.mover:
            move.unsafe_points = (1 - move.safe) * max(notes.expected[0], 0) / 8
    if after.ender != NOBODY:
        ender = seat_after(after, signed(after.ender), n - after.mover)
        gap, spread = _gap(notes, n, ender)
        gap += _LAST_TURN_GAIN if after.turns_left else 0
        cost = _squashed(gap / spread) * max(notes.expected[ender], 0)
        inputs.standings[ender] += cost
        move.doubling = (-cost if ender else cost) / 8
    best = worst = inputs.standings[1]
    for k in range(2, n):
        best = min(best, inputs.standings[k])
        worst = max(worst, inputs.standings[k])
    standing = inputs.standings[0]
    move.lead = _clipped((best - standing) * inputs.stakes / 2, 4)
    move.leads = 2 * _squashed((best - standing) / doubt) - 1
    if after.plays_to_target and not after.target_reached:
        move.busts = _squashed(1.4 * (standing - notes.to_target) / doubt)
        move.final = _squashed(1.4 * (max(standing, worst) - notes.to_target) / doubt)
    else:
        move.final = after.target_reached or after.rounds_left == 0
    move.final_lead = move.final * move.leads


@inlined
def _safe(notes: Record, n: int) -> float:
    """About the chance that the mover's sum is still the lowest after each rival has had a turn."""
    chance = 1.0
    for k in range(1, n):
        rival = notes.seats[k]
        gain = 2 * rival.highest + rival.pair_gain
        doubt = np.sqrt(4 + gain * gain + _CARD_VARIANCE * (rival.unknown + notes.seats[0].unknown))
        chance *= _squashed((notes.expected[k] - gain - notes.expected[0]) / doubt)
    return chance


@inlined
def _gap(notes: Record, n: int, k: int) -> tuple[float, float]:
    """A seat's expected sum minus the lowest other's, and the standard deviation of that."""
    rival = 0 if k else 1
    for other in range(1, n):
        if other != k and notes.expected[other] < notes.expected[rival]:
            rival = other
    unknown = notes.seats[k].unknown + notes.seats[rival].unknown
    return notes.expected[k] - notes.expected[rival], np.sqrt(4 + _CARD_VARIANCE * unknown)
