"""Arrays of tables as the networks' inputs, as they lie and one action ahead."""

import functools
from typing import Any, NamedTuple, Self

import numpy as np

from cardrl.core.tables import repeated
from cardrl.engine.bot_kernels import GIVEN_MASKS, GIVEN_ROWS
from cardrl.engine.intrinsics import lowest_bit, record_at, signed
from cardrl.engine.jit import Array, Record, Sources, compiled, kernel
from cardrl.engine.kernels import FLAGS, INT, INTS, ROW, ROWS
from cardrl.engine.simd import records_of
from cardrl.engine.state import KINDS, NOWHERE
from cardrl.errors import CardrlError
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.hands import knows, pointed_at
from cardrl.games.kaboo.master import from_observation
from cardrl.games.kaboo.master.inputs import (
    ALL_CARDS,
    PRIOR,
    QUERY,
    SEAT,
    SURVEY,
    TABLE,
    describe,
    describe_card,
)
from cardrl.games.kaboo.rules import move
from cardrl.games.kaboo.snapping import known_matches
from cardrl.games.kaboo.state import DRAW, PASS, POINT, SLOTS, Phase

_SOURCES = Sources("kaboo-master", *GAME.sources.files)
LOST = -1e9
"""The logit of a seat that has lost."""
ACTION_OUTPUTS = POINT + len(Phase)
"""The player's outputs: one for each action that points at no card, and one for each phase."""


def width(record: np.dtype[Any]) -> int:
    return record.itemsize // 4


class Positions(NamedTuple):
    table: Array
    """`(positions, TABLE)`"""
    seats: Array
    """`(positions, seats, SEAT)`"""
    prior: Array
    """`(positions, PRIOR)`"""

    @classmethod
    def empty(cls, count: int, num_players: int) -> Self:
        shapes = (width(TABLE),), (num_players, width(SEAT)), (width(PRIOR),)
        return cls(*(np.empty((count, *shape), np.float32) for shape in shapes))

    def at(self, rows: Array | slice) -> "Positions":
        return Positions(*(part[rows] for part in self))

    def read(self, field: str) -> Array:
        return self.prior.view(PRIOR)[field][:, 0]

    @property
    def logits(self) -> Array:
        return self.read("logits")[:, : self.seats.shape[1]]

    @property
    def is_between_rounds(self) -> Array:
        undealt = self.table.view(TABLE)["phase"][:, 0, Phase.OVER] > 0
        return np.asarray(undealt & (self.read("scale") > 0))

    @property
    def order(self) -> Array:
        """The absolute seat of each seat's row."""
        n = self.seats.shape[1]
        return ((np.arange(n)[:, None] + np.arange(n)) % n)[self.read("first").astype(np.int64)]


class Queries(NamedTuple):
    """Each position's legal actions in order, and after all of those the cards to guess."""

    features: Array
    position: Array
    seat: Array
    """The row, among all the positions' seats, of the seat whose card it is, or of the actor."""
    action: Array
    """For a guess, the action that would point at the card."""
    output: Array
    """Which of the player's outputs is the action's value."""

    def at(self, rows: Array | slice) -> "Queries":
        return Queries(*(part[rows] for part in self))


class Outcomes(NamedTuple):
    """Where each legal action of some tables leads. A draw leads to several places."""

    positions: Positions
    chances: Array
    starts: Array
    """Each action's first outcome, which is the one that the table really holds in store."""

    def expected(self, values: Array) -> Array:
        """For each action, the mean of its outcomes' rows of `values`."""
        return np.add.reduceat(values * self.chances[:, None], self.starts)


def count_actions(tables: Array) -> Array:
    return np.bitwise_count(tables["legal"]).astype(np.int64)


def as_known(tables: Array, guessing: Array | None = None) -> tuple[Positions, Queries, Queries]:
    """What each table's actor knows, its actions, and where `guessing` the cards to guess."""
    n = _size(tables)
    actions = int(count_actions(tables).sum())
    guessing = np.zeros(len(tables), bool) if guessing is None else guessing
    room = actions + int(np.bitwise_count(tables["filled"][guessing]).sum())
    positions = Positions.empty(len(tables), n)
    index = np.empty((4, room), np.int64)
    features = np.empty((room, width(QUERY)), np.float32)
    count = _kernel(_as_known)(tables, guessing, actions, _survey(), *positions, features, index)
    queries = Queries(features, *index)
    return positions, queries.at(slice(actions)), queries.at(slice(actions, count))


def as_dealt(tables: Array, settled: bool = False, dealt: bool = True) -> Positions:
    """The tables with all cards seen: if `settled`, after the polls in which all will pass.

    Unless `dealt`, they have just begun a round, and are taken as they stood before its deal.
    """
    positions = Positions.empty(len(tables), _size(tables))
    _kernel(_as_dealt)(tables, settled, dealt, np.empty(1, tables.dtype), _survey(), *positions)
    return positions


def look_ahead(tables: Array, draws: int) -> Outcomes:
    """Play each legal action on a copy, and a draw with each of the deck's top `draws` cards."""
    starts = np.empty(count_actions(tables).sum(), np.int64)
    room = len(starts) + min(draws, KINDS) * int(np.sum(tables["phase"] == Phase.TURN))
    positions = Positions.empty(room, _size(tables))
    chances = np.empty(room, np.float32)
    spare = np.empty(1, tables.dtype)
    count = _kernel(_look_ahead)(tables, draws, spare, _survey(), *positions, chances, starts)
    return Outcomes(positions.at(slice(count)), chances[:count], starts)


def pass_idle_polls(tables: Array, chosen: Array) -> None:
    """At the `chosen` tables, let seats pass for as long as they know of no match."""
    _kernel(_pass_idle_polls)(tables, chosen)


def rebuilt(observations: Array, masks: Array, blank: Array) -> Array:
    """A table for each observation, which holds only what the observer knows.

    The `blank` table gives the size, and the house rules that an observation does not show.
    """
    tables = repeated(blank, len(masks))
    if _kernel(_rebuilt)(observations, masks, tables):
        raise CardrlError("an observation and its mask show no decision that Kaboo can ask for")
    return tables


def _size(tables: Array) -> int:
    return int(tables["num_players"][0])


def _survey() -> Array:
    return np.empty(width(SURVEY), np.float32)


@compiled
def settle(table: Record) -> bool:
    """Pass for seats that know of no match, and tell whether that ended a round."""
    while table.phase == Phase.SNAP and not known_matches(table, table.actor):
        if move(table, PASS):
            return True
    return False


@compiled
def is_guessed(table: Record, seat: int, place: int) -> bool:
    """Whether the card is hidden from `seat`, but others' play may have given it away."""
    seen = False
    for other in range(table.num_players):
        seen |= knows(table, other, place)
    return seen and not knows(table, seat, place)


@compiled
def share_of_top(table: Record, kind: int, cards: int) -> float:
    copies = 0
    for index in range(table.deck_size - cards, table.deck_size):
        copies += table.deck[index] == kind
    return copies / cards


@compiled
def describe_truth(
    table: Record, dealt: bool, survey: Array, row: Array, seats: Array, prior_row: Array
) -> None:
    seen = record_at(survey, 0, SURVEY)
    prior = record_at(prior_row, 0, PRIOR)
    describe(table, signed(ALL_CARDS), dealt, seen, row, seats, prior)
    if table.over:
        prior.scale = prior.first = 0
        for seat in range(table.num_players):
            prior.logits[seat] = 0 if table.shares[seat] else LOST


@compiled
def describe_query(table: Record, action: int, seen: Record, row: Array) -> None:
    row[:] = 0
    if action < POINT:
        record_at(row, 0, QUERY).action[action] = 1
    else:
        describe_card(table, pointed_at(table, action), seen, record_at(row, 0, QUERY))


def _as_known(
    tables: Array,
    guessing: Array,
    guess: int,
    survey: Array,
    rows: Array,
    seats: Array,
    priors: Array,
    features: Array,
    index: Array,
) -> int:
    seen = record_at(survey, 0, SURVEY)
    query = 0
    for i in range(len(tables)):
        table = tables[i]
        prior = record_at(priors[i], 0, PRIOR)
        n = table.num_players
        actions = table.legal
        dealt: Any = np.bool_(True)  # A literal would have `describe` compiled a second time.
        describe(table, signed(table.actor), dealt, seen, rows[i], seats[i], prior)
        while actions:
            action = lowest_bit(actions)
            actions = actions & (actions - 1)
            describe_query(table, action, seen, features[query])
            record_at(features[query], 0, QUERY).phase[table.phase] = 1
            index[0, query] = i
            index[1, query] = i * n + max(action - POINT, 0) // SLOTS
            index[2, query] = action
            index[3, query] = action if action < POINT else POINT + table.phase
            query += 1
        for action in range(POINT, POINT + n * SLOTS * guessing[i]):
            if is_guessed(table, signed(table.actor), pointed_at(table, action)):
                describe_query(table, action, seen, features[guess])
                index[0, guess] = i
                index[1, guess] = i * n + (action - POINT) // SLOTS
                index[2, guess] = action
                index[3, guess] = 0
                guess += 1
    return guess


def _as_dealt(
    tables: Array,
    settled: bool,
    dealt: bool,
    spare: Array,
    survey: Array,
    rows: Array,
    seats: Array,
    priors: Array,
) -> None:
    for i in range(len(tables)):
        spare[0] = tables[i]
        table = spare[0]
        claimed = False
        for seat in range(table.num_players):  # Deciding a claim would use the table's chance.
            claimed |= table.claims[seat] != NOWHERE
        ended = settled and not claimed and settle(table)
        describe_truth(table, dealt and not ended, survey, rows[i], seats[i], priors[i])


def _look_ahead(
    tables: Array,
    draws: int,
    spare: Array,
    survey: Array,
    rows: Array,
    seats: Array,
    priors: Array,
    chances: Array,
    starts: Array,
) -> int:
    query = count = 0
    for i in range(len(tables)):
        actions = tables[i].legal
        top = tables[i].deck_size - 1
        while actions:
            action = lowest_bit(actions)
            actions = actions & (actions - 1)
            starts[query] = count
            query = query + 1
            cards = min(draws, top + 1) if action == DRAW else 0
            tried = 0
            for depth in range(max(cards, 1)):
                kind = tables[i].deck[top - depth]
                if tried >> kind & 1:
                    continue
                spare[0] = tables[i]
                chances[count] = 1
                tried = tried | 1 << kind
                table = spare[0]
                if cards:
                    chances[count] = share_of_top(table, kind, cards)
                    table.deck[top], table.deck[top - depth] = kind, table.deck[top]
                ended = move(table, action) or settle(table)
                describe_truth(table, not ended, survey, rows[count], seats[count], priors[count])
                count += 1
    return count


def _pass_idle_polls(tables: Array, chosen: Array) -> None:
    for i in range(len(tables)):
        if chosen[i]:
            settle(tables[i])


def _rebuilt(observations: Array, masks: Array, tables: Array) -> int:
    impossible = 0
    for i in range(len(tables)):
        impossible += not from_observation.rebuild(observations[i], masks[i], tables[i])
    return impossible


_TABLES = records_of(GAME.dtype)
_CUBE = ROWS.copy(ndim=3)
_POSITIONS = ROW, ROWS, _CUBE, ROWS
_ARGUMENTS: dict[Any, tuple[Any, ...]] = {
    _as_known: (_TABLES, FLAGS, INT, *_POSITIONS, ROWS, INTS.copy(ndim=2)),
    _as_dealt: (_TABLES, FLAGS.dtype, FLAGS.dtype, _TABLES, *_POSITIONS),
    _look_ahead: (_TABLES, INT, _TABLES, *_POSITIONS, ROW, INTS),
    _pass_idle_polls: (_TABLES, FLAGS),
    _rebuilt: (GIVEN_ROWS, GIVEN_MASKS, _TABLES),
}


@functools.cache
def _kernel(function: Any) -> Any:
    return kernel(_SOURCES, function.__name__.strip("_"), function, *_ARGUMENTS[function])


def compile_kernels() -> None:
    for function in _ARGUMENTS:
        _kernel(function)
