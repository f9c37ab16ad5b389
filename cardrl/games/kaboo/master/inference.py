"""Deals of the hidden cards, each as likely as it makes the rivals' moves of this round.

The round is replayed by the real rules from its public events. Before each decision the cards are
put where they then lay, which is found by undoing the events from the last to the first.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile

import numpy as np
from scipy.special import softmax

from cardrl.core.table import Table
from cardrl.core.tables import Tables, repeated
from cardrl.engine.jit import Array, Record
from cardrl.engine.kernels import REFUSED, kernels_for
from cardrl.engine.state import EVENT, KINDS, LOG_SIZE, NO_CARD
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.state import CALL, DRAW, HELD, NEVER, PASS, POINT, SLOTS, TAKE, Event, Phase

PLACES = HELD + 1
MISTAKES = 0.05
"""The share of a rival's moves that are taken to be random, so that a surprise leaves some deal."""
_STARTS = {Event.DRAW: DRAW, Event.RESHUFFLE: DRAW, Event.TAKE: TAKE, Event.CALL: CALL}
_POINTING = (Event.REPLACE, Event.LOOK, Event.TARGET, Event.SWAP, Event.GIVE)
_IN_A_POLL = (Event.WRONG_SNAP, Event.SNAP, Event.RESHUFFLE)
_TRIES = 10_000
"""For the order in which a poll's claims were taken. It has at least one chance in 720."""


def deal(table: Table, count: int, rng: np.random.Generator) -> Tables:
    """`count` uniform deals of what the actor does not know."""
    deals = repeated(table.records, count)
    resample = kernels_for(GAME).resample
    for row, seed in enumerate(rng.integers(2**63, size=count, dtype=np.uint64)):
        resample(deals[row : row + 1], table.actor, seed)
    return Tables(GAME, table.options, deals)


def weigh(
    table: Table, deals: Tables, odds: Callable[[Tables], Array], mistakes: float = MISTAKES
) -> Array:
    """The probability of each deal. `odds` gives each action's at tables where a rival acts."""
    cards = _cards(deals.records)
    log_weights = np.zeros(len(deals))
    for before, sources, action in rivals_moves(table):
        imagined = repeated(before, len(deals))
        _lay(imagined, cards[:, sources])
        likely = odds(Tables(GAME, table.options, imagined))[:, action]
        choices = np.bitwise_count(before["legal"][0])
        log_weights += np.log((1 - mistakes) * likely + mistakes / choices)
    return np.asarray(softmax(log_weights))


def shuffle_unseen(deals: Array, rng: np.random.Generator) -> None:
    """Deal afresh the deck and the cards that nobody has seen, on which no move has depended."""
    size = deals["deck_size"][0]
    cards = deals["cards"][0, :HELD]
    unseen = np.flatnonzero((cards["kind"] != NO_CARD) & (cards["seen_at"] == NEVER).all(axis=1))
    pool = np.hstack([deals["deck"][:, :size], deals["cards"]["kind"][:, unseen]])
    deals["deck"][:, :size], deals["cards"]["kind"][:, unseen] = np.hsplit(
        rng.permuted(pool, axis=1), [size]
    )
    deals["key"] = rng.integers(2**63, size=len(deals))


def rivals_moves(table: Table) -> list[tuple[Array, Array, int]]:
    """The table before each move that a rival is known to have made, its `_sources`, and the move.

    There are none if the round's history is incomplete, as in a view that was typed in. Those
    before a reshuffle are left out, since later deals need not fit the discards of that time.
    """
    events = np.frombuffer(table.history.updated(table.records[0]).events, EVENT)
    if not len(events) or events["kind"][0] != Event.DEAL:
        return []
    sources = _sources(events)
    now = table.records[0]
    moves: list[tuple[Array, Array, int]] = []
    for replayed, done, action in _replay(table, events, sources):
        if action is None:
            return moves if (replayed["piled"] == now["piled"]).all() else []
        (seat,) = replayed["actor"]
        (phase,) = replayed["phase"]
        ahead = events["kind"][done:]
        # A right snap makes the other claims lapse unseen, so a pass cannot be told from them.
        snapped = phase == Phase.SNAP and Event.SNAP in _poll(events, done)["kind"]
        hidden = snapped and action == PASS
        if seat != table.actor and not hidden and Event.RESHUFFLE not in ahead:
            moves.append((replayed, sources[done], action))
    return []


def _replay(table: Table, events: Array, sources: Array) -> Iterator[tuple[Array, int, int | None]]:
    """Each decision's table, the number of events before it, and its action: `None` at the end."""
    kernels = kernels_for(GAME)
    now = table.records[0]
    cards = _cards(table.records)
    records = repeated(table.records, 1)
    start = int(now["round_start"])
    records["asks_all"] = True  # Or who is asked would depend on the deal.
    kernels.stack(records, np.empty(0, np.int8))
    records["discards"][0, 0] = top = events["card"][0]
    records["piled"] = np.arange(KINDS) == top
    while (done := int(records["num_events"][0]) - start) <= len(events):
        if done == len(events) and all(records[key] == now[key] for key in ("phase", "turns")):
            yield records, done, None  # The claims in an open poll are sealed.
            return
        _lay(records, cards[:, sources[done]])
        action = _action(records[0], events, done)
        yield records, done, action
        for key in range(_TRIES):
            after = repeated(records, 1)
            after["key"] = key
            if kernels.move_one(after, action) == REFUSED or after["round"] != now["round"]:
                return
            logged = after["events"][0, np.arange(start + done, after["num_events"][0]) % LOG_SIZE]
            if logged.tobytes() == events[done:][: len(logged)].tobytes():
                break
        else:
            return
        records = after


def _action(table: Record, events: Array, done: int) -> int:
    """The actor's move, from the events that follow it."""
    seat = int(table["actor"])
    phase = table["phase"]
    ahead = events[done : done + 1]
    if phase == Phase.TURN:
        return _STARTS.get(ahead["kind"][0], PASS) if len(ahead) else PASS
    if phase == Phase.SNAP:
        ahead = _poll(events, done)
    elif len(ahead) and ahead["kind"][0] not in _POINTING:
        return PASS
    if not (places := ahead["place"][ahead["seat"] == seat].tolist()):
        return PASS
    return int(POINT + (places[0] - seat * SLOTS) % (int(table["num_players"]) * SLOTS))


def _poll(events: Array, done: int) -> Array:
    """The events of the poll that is taken after `done` events."""
    return events[done:][: len([*takewhile(_IN_A_POLL.__contains__, events["kind"][done:])])]


def _sources(events: Array) -> Array:
    """After each number of events, for each place, the column of `_cards` that lay there."""
    sources = np.tile(np.arange(PLACES), (len(events) + 1, 1))
    for done, (kind, _, place, other, card) in reversed(list(enumerate(events.tolist()))):
        before = sources[done]
        before[:] = sources[done + 1]
        if kind == Event.REPLACE:
            before[[HELD, place]] = before[place], PLACES + card
        elif kind in (Event.DISCARD, Event.SNAP):
            before[HELD if kind == Event.DISCARD else place] = PLACES + card
        elif kind in (Event.SWAP, Event.GIVE):
            before[[place, other]] = before[[other, place]]
    return sources


def _cards(deals: Array) -> Array:
    """Each deal's card in each place, and then every kind, for the cards that are discarded."""
    kinds = np.broadcast_to(np.arange(KINDS, dtype=np.int8), (len(deals), KINDS))
    return np.hstack([deals["cards"]["kind"][:, :PLACES].clip(0), kinds])


def _lay(tables: Array, cards: Array) -> None:
    kinds = tables["cards"]["kind"][:, :PLACES]
    np.copyto(kinds, cards, where=kinds != NO_CARD)
