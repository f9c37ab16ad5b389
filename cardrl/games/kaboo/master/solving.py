"""The last turn of a round, played out by the rules where the actor knows the cards.

A move gets bounds: the least and the most that the actor's chance to win can be after it, if it
plays on well and however the rivals snap. Where the cards settle the scores, the two are equal.
The tables are those of `from_observation`, with the actor in seat 0.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.state import KINDS, NO_CARD, NOBODY, NOWHERE
from cardrl.games.kaboo.state import (
    CALL,
    DRAW,
    HELD,
    NEVER,
    PASS,
    POINT,
    SLOTS,
    USUAL_HIGH_SCORE,
    Phase,
)

Critic = Callable[[Array], Array]
"""Each seat's chance to win at some tables whose round has just been scored."""

CERTAIN = 40.0
"""The log-odds of a certain win."""
TIE_BREAK = 1e-9
"""The weight that is left to a guess, so that it still orders moves with the same result."""


def bounded(log_odds: Array, tables: Tables, masks: Array, critic: Critic) -> Array:
    """The guessed `log_odds`, with those of the moves in `masks` brought within their bounds."""
    rows, actions = _closing_moves(tables, masks)
    if len(rows):
        outcomes, moves, odds = _outcomes(_selected(tables, rows), actions)
        bounds = odds[:, None] * _bounds_after(outcomes, actions[moves], critic)
        bounds = np.add.reduceat(bounds, _firsts(moves)).round(12).clip(0, 1)
        guess = log_odds[rows, actions]
        within = guess.clip(*logit(bounds).clip(-CERTAIN, CERTAIN).T)
        log_odds[rows, actions] = within + TIE_BREAK * (guess - within)
    return log_odds


def _closing_moves(tables: Tables, masks: Array) -> tuple[Array, Array]:
    """The rows and the actions after which the actor knows every card, and no turn follows."""
    records = tables.records
    n = tables.options.num_players
    rows = np.flatnonzero((records["last_turn"] - records["turns"] < n) | (_holders(records) == 1))
    hidden = _hidden(records["cards"][rows, : n * SLOTS])
    few = hidden.sum(axis=1) <= 1
    if not few.any():
        return rows[:0], rows[:0]
    hidden = hidden[few]
    rows = rows[few]
    records = tables.copies(rows)
    all_known = ~hidden.any(axis=1)
    holds = records["cards"]["kind"][:, HELD] != NO_CARD
    is_last = _is_last_turn(records)
    closing = np.repeat((is_last & all_known)[:, None], masks.shape[1], axis=1)
    closing[:, POINT:] |= hidden & (is_last & holds)[:, None]
    closing[:, DRAW] &= records["deck_size"] > 0
    closing[:, CALL] = all_known & (_holders(records) == 1)
    index, actions = np.nonzero(closing & masks[rows])
    return rows[index], actions


def _holders(records: Array) -> Array:
    return np.asarray(np.count_nonzero(records["filled"], axis=1))


def _hidden(cards: Array) -> Array:
    return np.asarray((cards["kind"] != NO_CARD) & (cards["seen_at"][..., 0] == NEVER))


def _is_in_turn(records: Array) -> Array:
    """Whether the turn has still to be counted: its poll and its gift come after that."""
    return np.asarray(records["phase"] < Phase.SNAP)


def _is_last_turn(records: Array) -> Array:
    """Whether no seat plays after this turn. After a call, seats without cards are skipped."""
    n = records["num_players"][0]
    steps = np.arange(1, n)
    to_come = records["last_turn"] - records["turns"] - _is_in_turn(records)
    hands = np.take_along_axis(records["filled"], (records["turn"][:, None] + steps) % n, axis=1)
    plays = (hands != 0) | (records["caller"] == NOBODY)[:, None]
    return np.asarray(~(plays & (steps <= to_come[:, None])).any(axis=1))


def _outcomes(tables: Tables, actions: Array) -> tuple[Tables, Array, Array]:
    """A table for each kind of card that a move may turn up, with the move's index and the odds."""
    records = tables.records
    cards = records["cards"][:, [*range(tables.options.num_players * SLOTS), HELD]]
    hidden = _hidden(cards)
    known = np.where(hidden, NO_CARD, cards["kind"])[..., None] == np.arange(KINDS)
    unseen = records["copies"] - records["piled"] - known.sum(axis=1)
    turns_up = (actions == DRAW) | hidden[:, :SLOTS].any(axis=1)
    odds = np.where(turns_up[:, None], unseen, np.arange(KINDS) == 0)
    moves, kinds = np.nonzero(odds)

    _prepare(records)
    outcomes = _selected(tables, moves)
    outcomes.records["deck"][np.arange(len(moves)), records["deck_size"][moves] - 1] = kinds
    own = outcomes.records["cards"]["kind"][:, :SLOTS]
    np.copyto(own, kinds[:, None], where=hidden[moves, :SLOTS], casting="unsafe")
    return outcomes, moves, odds[moves, kinds] / odds.sum(axis=1)[moves]


def _prepare(records: Array) -> None:
    # A rival may guess any match, and has claimed nothing until it is asked after the actor.
    records["asks_all"] = False
    records["cards"]["seen_at"] = records["cards"]["seen_at"][..., :1]
    is_last = _is_last_turn(records)
    records["last_turn"][is_last] = (records["turns"] + _is_in_turn(records))[is_last]
    records["turn"] = records["polled"] = 0
    # An observation shows no rounds to come when a total is only near the target, too.
    short = records["target_total"] - records["totals"].max(axis=1)
    records["target_reached"] &= (short <= 0) | (short > USUAL_HIGH_SCORE)


def _bounds_after(tables: Tables, actions: Array, critic: Critic) -> Array:
    """`(tables, 2)`: the bounds after an action at each table, which is played."""
    records = tables.records
    wins_race = (records["phase"] == Phase.SNAP) & (records["actor"] != 0) & (actions != PASS)
    records["claims"][wins_race] = NOWHERE  # A claim that loses the race is as good as a pass.
    _, scored = tables.move(np.arange(len(tables)), np.ascontiguousarray(actions))
    bounds = np.repeat(records["shares"][:, :1], 2, axis=1)
    if len(rows := np.flatnonzero(scored & ~records["over"])):
        bounds[rows] = critic(tables.copies(rows))[:, :1]
    if len(rows := np.flatnonzero(~scored)):
        legal = records["legal"][rows, None] >> np.arange(tables.num_actions) & 1
        index, actions = np.nonzero(legal)
        later = _bounds_after(_selected(tables, rows[index]), actions, critic)
        bounds[rows] = np.maximum.reduceat(later, _firsts(index))
        rivals = records["actor"][rows] != 0
        bounds[rows[rivals], 0] = np.minimum.reduceat(later[:, 0], _firsts(index))[rivals]
    return bounds


def _selected(tables: Tables, rows: Array) -> Tables:
    copies = Tables(tables.game, tables.options, tables.copies(rows))
    copies.keeps_scores = False
    return copies


def _firsts(index: Array) -> Array:
    """Where each run of equal numbers starts."""
    return np.flatnonzero(np.diff(index, prepend=-1))
