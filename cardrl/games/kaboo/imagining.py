"""Hidden cards that fit how sensible rivals have played, for the rollouts of `search`."""

import math

from cardrl.engine.jit import Record, compiled
from cardrl.engine.rng import Purpose, below, key_for
from cardrl.engine.state import NO_CARD
from cardrl.games.kaboo.hands import knows
from cardrl.games.kaboo.state import NEVER, SLOTS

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
