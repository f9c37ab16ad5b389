"""Every way that chance can fall in a round of Kaboo for two, for the exact solver.

A move's outcome is the kind of card that a draw brings. When both seats claim a snap, it is 0 if
the actor's claim is taken first and 1 if the rival's is. Any other move has only the outcome 0.
"""

from collections.abc import Iterator

import numpy as np

from cardrl.core.game import View
from cardrl.core.setup import Setup
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.state import KINDS, NOWHERE
from cardrl.errors import CardrlError
from cardrl.games.kaboo.options import KabooOptions
from cardrl.games.kaboo.state import DRAW, HELD, PASS

ADVICE = 'lower turn_limit or hand_size, take kinds out of deck, or start from preset="mini"'


def deals(options: KabooOptions, starter: int) -> Iterator[tuple[Setup, float]]:
    if options.snapping and options.snap_prompts == "all":
        raise CardrlError(
            "with guessed snaps, the game is too large to solve: "
            f'set snapping=False or snap_prompts="known", and {ADVICE}'
        )
    size = options.hand_size
    for cards, chance in _orders(options.copies.tolist(), 2 * size + 1):
        hands = cards[:size], cards[size:-1]
        deck = (*hands[starter], *hands[1 - starter], cards[-1])
        yield Setup((deck,), dealer=1 - starter), chance


def _orders(copies: list[int], count: int) -> Iterator[tuple[tuple[int, ...], float]]:
    if count == 0:
        yield (), 1.0
        return
    for kind in np.flatnonzero(copies).tolist():
        others = [*copies[:kind], copies[kind] - 1, *copies[kind + 1 :]]
        for cards, chance in _orders(others, count - 1):
            yield (kind, *cards), chance * copies[kind] / sum(copies)


def chance_outcomes(tables: Array, rows: Array, actions: Array) -> Array:
    counts = np.zeros((len(rows), KINDS))
    draws = np.flatnonzero(actions == DRAW)
    counts[:, 0] = actions != DRAW
    counts[:, 1] = _is_raced(tables, rows, actions)
    at = rows[draws]
    in_deck = tables["deck_size"][at, None]  # If it is empty, the discards are reshuffled.
    pile = np.where(in_deck, tables["deck"][at], tables["discards"][at])
    size = np.where(in_deck, in_deck, tables["num_discards"][at, None] - 1)
    drawing, depths = np.nonzero(np.arange(pile.shape[1]) < size)
    np.add.at(counts, (draws[drawing], pile[drawing, depths]), 1)
    return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def play(tables: Tables, rows: Array, actions: Array, outcomes: Array) -> None:
    """Seats claim only what they know to be right, so the claim that is taken second lapses."""
    records = tables.records
    raced = _is_raced(records, rows, actions)
    records["claims"][rows[raced & (outcomes == 0)]] = NOWHERE
    tables.move(rows, np.where(raced & (outcomes == 1), PASS, actions))

    held = records["cards"]["kind"][:, HELD]
    deck = records["deck"]
    other = (actions == DRAW) & (held[rows] != outcomes)
    rows = rows[other]
    wanted = outcomes[other]
    depths = (deck[rows] == wanted[:, None]).argmax(axis=1)
    deck[rows, depths] = held[rows]
    held[rows] = wanted


def _is_raced(tables: Array, rows: Array, actions: Array) -> Array:
    return np.asarray((actions != PASS) & (tables["claims"][rows, :2] != NOWHERE).any(axis=1))


def relabelled(history: list[View]) -> list[View]:
    starter = int(bool(history) and history[0]["seat"] == 0)  # The first event names the dealer.
    return [_relabelled(event, starter) for event in history]


def _relabelled(event: View, starter: int) -> View:
    places = {k: [event[k][0] ^ starter, event[k][1]] for k in ("place", "other") if event[k]}
    return event | places | {"seat": None if event["seat"] is None else event["seat"] ^ starter}
