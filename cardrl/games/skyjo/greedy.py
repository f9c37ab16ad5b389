"""Skyjo's fixed yardstick. It is never tuned."""

from cardrl.core.layout import CARD_UNIT
from cardrl.engine.jit import Array, compiled
from cardrl.games.skyjo.encodings.features import seats_in, slot_part, table_part
from cardrl.games.skyjo.state import DRAW, FLIP, PLACE, SLOTS, TAKE

FACE_DOWN_COUNTS = 5
TAKES_UP_TO = 4


@compiled
def greedy(row: Array, mask: Array) -> int:
    n = seats_in(row)
    offer = table_part(row).offer_value * CARD_UNIT
    worst = 0
    worst_value = -99.0
    first_hidden = -1
    for slot in range(SLOTS):
        card = slot_part(row, n, 0, slot)
        value = FACE_DOWN_COUNTS if card.hidden else card.value * CARD_UNIT
        if (card.hidden or card.face_up) and value > worst_value:
            worst = slot
            worst_value = value
        if card.hidden and first_hidden < 0:
            first_hidden = slot
    if mask[DRAW] or mask[TAKE]:
        return TAKE if offer <= TAKES_UP_TO and offer < worst_value else DRAW
    may_flip = first_hidden >= 0 and mask[FLIP + first_hidden]
    if mask[PLACE + worst] and (offer < worst_value or not may_flip):
        return PLACE + worst
    return FLIP + first_hidden
