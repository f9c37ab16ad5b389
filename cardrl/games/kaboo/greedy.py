"""Kaboo's fixed yardstick. It is never tuned."""

from cardrl.core.layout import CARD_UNIT
from cardrl.engine.jit import Array, compiled
from cardrl.games.kaboo.encodings.features import seats_in, slot_part, table_part
from cardrl.games.kaboo.state import CALL, DRAW, PASS, POINT, SLOTS, TAKE, Phase

UNKNOWN_COUNTS = 6
CALLS_UP_TO = 8
TAKES_UP_TO = 3


@compiled
def greedy(row: Array, mask: Array) -> int:
    n = seats_in(row)
    table = table_part(row)
    phase = table.phase
    offer = table.offer_points * CARD_UNIT
    hand = 0.0
    worst_points = -99.0
    worst = first_unknown = first_match = PASS
    for slot in range(SLOTS - 1, -1, -1):
        card = slot_part(row, n, 0, slot)
        if card.filled:
            points = card.points * CARD_UNIT if card.known else UNKNOWN_COUNTS
            hand += points
            if points >= worst_points:
                worst = POINT + slot
                worst_points = points
            if not card.known:
                first_unknown = POINT + slot
            elif card.matches_top and points > 0:
                first_match = POINT + slot
    if phase[Phase.TURN.value]:
        if mask[CALL] and hand <= CALLS_UP_TO:
            return CALL
        return TAKE if mask[TAKE] and offer <= TAKES_UP_TO and offer < worst_points else DRAW
    if not mask[PASS] or (phase[Phase.DRAWN.value] and offer < worst_points):
        return worst
    if phase[Phase.PEEK_OWN.value]:
        return first_unknown
    return first_match if phase[Phase.SNAP.value] else PASS
