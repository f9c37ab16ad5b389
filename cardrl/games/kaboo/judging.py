"""What a judge needs to know of Kaboo: where chance comes in, and what to call a mistake."""

import numpy as np

from cardrl.core.game import Chance
from cardrl.engine.jit import Array, Record
from cardrl.engine.state import NOWHERE
from cardrl.games.kaboo.state import (
    CALL,
    DRAW,
    HELD,
    NAMES,
    NEVER,
    PASS,
    POINT,
    SLOTS,
    TABLE,
    TAKE,
    Phase,
)
from cardrl.games.kaboo.text import PHASES, action_name

SAMPLES, POLL_SAMPLES = 64, 16
_DECK = TABLE["deck"].shape[0]

# For passing when it should have pointed, for the reverse, and for pointing at another card.
_KEEPING = (
    "threw away a card worth keeping",
    "kept a card not worth keeping",
    "replaced the wrong card",
)
_LOOKING = ("passed up a look", "looked instead of passing", "looked at the wrong card")
_SWAPPING = ("passed up a swap", "swapped instead of passing", "swapped the wrong card")
_MISTAKES = {
    Phase.DRAWN: _KEEPING,
    Phase.TAKEN: _KEEPING,
    Phase.PEEK_OWN: _LOOKING,
    Phase.PEEK_OTHER: _LOOKING,
    Phase.KING_LOOK: _LOOKING,
    Phase.SWAP_TARGET: _SWAPPING,
    Phase.SWAP_OWN: _SWAPPING,
    Phase.SNAP: ("missed a snap", "snapped instead of passing", "snapped the wrong card"),
    Phase.GIVE: ("gave the wrong card",) * 3,
}


def chance(before: Array, actions: Array, after: Array) -> Chance:
    """A card's luck is counted when it leaves the deck, whoever sees it later."""
    n = before["num_players"][0]
    deck_size = before["deck_size"]
    draws = (before["phase"] == Phase.TURN) & (actions == DRAW)
    claims = (before["claims"][:, :n] != NOWHERE).sum(axis=1) + (actions != PASS)
    resolved = (before["phase"] == Phase.SNAP) & (after["num_events"] > before["num_events"])
    punished = (after["habits"]["wrong_snaps"] > before["habits"]["wrong_snaps"]).any(axis=1)
    scored = after["rounds_scored"] > before["rounds_scored"]
    shuffled = scored | draws & (deck_size == 0)
    raced = resolved & (claims > 1)
    return Chance(
        fields=("deck",),
        pool=np.arange(_DECK) < deck_size[:, None],
        turned_up=np.where(draws, deck_size - 1, NOWHERE),
        samples=np.select([shuffled, raced | punished], [SAMPLES, POLL_SAMPLES]),
    )


def describe(table: Record, action: int) -> str:
    seat = int(table["actor"])
    n = int(table["num_players"])
    phase = int(table["phase"])
    if action == TAKE:
        return f"take the {NAMES[table['discards'][table['num_discards'] - 1]]}"
    words = action_name(PHASES[phase], seat, n, action)
    if phase in (Phase.DRAWN, Phase.TAKEN):
        verb, _, rest = words.partition(" ")
        words = f"{verb} the {NAMES[table['cards'][HELD]['kind']]} {rest}".rstrip()
    if action < POINT:
        return words
    k, slot = divmod(action - POINT, SLOTS)
    card = table["cards"][(seat + k) % n * SLOTS + slot]
    return f"{words} ({'unknown' if card['seen_at'][seat] == NEVER else NAMES[card['kind']]})"


def mistake(table: Record, action: int, best: int) -> str:
    if table["phase"] != Phase.TURN:
        return _MISTAKES[table["phase"]][0 if action == PASS else 1 if best == PASS else 2]
    if CALL in (action, best):
        return "called too early" if action == CALL else "did not call"
    return "drew instead of taking" if action == DRAW else "took instead of drawing"


def is_idle(table: Record, action: int) -> bool:
    """Whether the actor passes a poll in which it knows of no match."""
    if table["phase"] != Phase.SNAP or action != PASS:
        return False
    seat = int(table["actor"])
    n = int(table["num_players"])
    offered = np.flatnonzero(int(table["legal"]) >> POINT + np.arange(n * SLOTS) & 1)
    cards = table["cards"][(offered + seat * SLOTS) % (n * SLOTS)]
    known = cards["kind"][cards["seen_at"][:, seat] != NEVER]
    top = table["num_discards"] - 1
    return table["match"][table["discards"][top]] not in table["match"][known]
