"""The whole tree of a small game for two, walked on the real rules into sequence form.

Seat 0 starts. Information sets and sequences are told apart by 64-bit hashes. A seat's *key* at a
decision hashes the public events so far and its `cards` observation. Its information set hashes
that key with its last sequence, and so with all that it has ever seen and done: perfect recall.
"""

import dataclasses
import functools
import hashlib
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cardrl.common.memory import require_memory
from cardrl.common.progress import progress_bar
from cardrl.core.game import Game, View
from cardrl.core.options import Options
from cardrl.core.table import Table
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.rng import derive, spread
from cardrl.engine.state import LOG_SIZE
from cardrl.errors import CardrlError
from cardrl.solver.sequence_form import InformationSets, SequenceForm

MAX_DEALS = 50_000
MAX_MOVES = 48
MAX_NODES = 20_000_000
"""The largest tree that is walked. A node is a history of deals and moves, finished or not."""
AT_ONCE = 1024
_BYTES_A_NODE = 150
_OUTCOMES = 16
_PRIME = 0x100000001B3
_mix: Any = derive  # As plain Python, it takes arrays too.

INFORMATION_SET = np.dtype(
    [
        ("id", np.uint64),
        ("weight", np.float64),  # the sum of its nodes' probabilities by chance
        ("key", np.uint64),
        ("parent", np.uint64),  # the seat's last sequence
        ("legal", np.int64),
        ("seat", np.int8),
        ("depth", np.int8),  # how many decisions the seat has made
        ("deal", np.int32),  # of one of its nodes,
        ("length", np.int8),  # and how many moves lead there:
        ("moves", np.int16, MAX_MOVES),  # each is `action * _OUTCOMES + outcome`
    ]
)
_LEAF = np.dtype([("id", np.uint64), ("weight", np.float64), ("sequences", np.uint64, 2)])


class _Nodes(NamedTuple):
    """Unfinished games that have all had the same number of moves."""

    records: Array
    chance: Array
    public: Array
    """A hash of the public events."""
    sequences: Array
    depths: Array
    deal: Array
    moves: Array

    def at(self, rows: Array) -> "_Nodes":
        as_bytes = self.records.view(np.uint8).reshape(len(self.records), -1)
        return _Nodes(as_bytes[rows].view(self.records.dtype)[:, 0], *(a[rows] for a in self[1:]))


class _Merged:
    """Rows with an `id` and a `weight`. Those with the same id become one, with their sum."""

    def __init__(self) -> None:
        self._parts: list[Array] = []
        self._new = 0

    def add(self, rows: Array) -> None:
        self._parts.append(rows)
        self._new += len(rows)
        if self._new > max(len(self._parts[0]), 500_000):
            self.rows()

    def rows(self) -> Array:
        rows = np.concatenate(self._parts)
        self._parts = []
        _, firsts, merged = np.unique(rows["id"], return_index=True, return_inverse=True)
        weights = np.bincount(merged, rows["weight"])
        rows = rows.take(firsts)
        rows["weight"] = weights
        self._parts = [rows]
        self._new = 0
        return rows


def as_solved(options: Options) -> Options:
    """The same game, without the differences that do not change its tree."""
    return dataclasses.replace(options.shown_as("tracked", "cards"), reward="score")


@functools.lru_cache(2)
def tree_of(game: Game, options: Options) -> "Tree":
    """The walked tree, kept for the next call. `options` come from `as_solved`."""
    return Tree(game, options)


def hash_of(history: list[View]) -> int:
    """A hash of a round's public events, with seat 0 as its starter."""
    public = 0
    for event in history:
        code = hashlib.blake2b(repr(event).encode(), digest_size=8).digest()
        public = (public * _PRIME + int.from_bytes(code)) % 2**64
    return public


def keys_of(public: Array, observations: Array) -> Array:
    """The key of each `cards` observation, given the hash of its public events."""
    seen = observations.view(np.uint8) @ _factors(observations.shape[1])
    return np.asarray(_mix(public + seen, 0))


@functools.cache
def _factors(count: int) -> Array:
    return spread(0, count)


def legal_actions(legal: Array) -> tuple[Array, ...]:
    """The row and the action of each set bit."""
    width = int(legal.max(initial=0)).bit_length()
    return np.nonzero(legal[:, None] >> np.arange(width) & 1)


class Tree:
    def __init__(self, game: Game, options: Options) -> None:
        self.game = game
        self.options = options
        self._solving = game.solving
        deals = islice(self._solving.deals(options, 0), MAX_DEALS + 1)
        if options.num_players != 2 or options.rounds != 1:
            raise CardrlError(
                "only one round for two seats can be solved: set num_players=2 and rounds=1, "
                f"and {self._solving.ADVICE}"
            )
        self._chances = np.array([chance for _, chance in deals])
        self._refuse_if(len(self._chances) > MAX_DEALS, f"{MAX_DEALS:,} different deals")
        self._dealt: dict[int, Array] = {}
        self._codes: dict[int, int] = {}
        self.num_nodes = 0
        found, leaves = self._walk(self._estimate())
        found = found[np.argsort(found["depth"], kind="stable")]
        self.information_sets = [found[found["seat"] == seat] for seat in range(2)]
        """Each seat's `INFORMATION_SET`s, in the order of its `InformationSets`."""
        self.form = self._sequence_form(leaves)

    def replay(self, information_sets: Array, starter: int) -> Iterator[tuple[Tables, Array]]:
        """Play a table up to each information set, with `starter` in the place of seat 0.

        Before each move, and at the end, yields the tables and the rows that are still playing.
        """
        dealt = Tables(self.game, self.options, self._deals(starter))
        tables = Tables(self.game, self.options, dealt.copies(information_sets["deal"]))
        rows = np.arange(len(tables))
        lengths = information_sets["length"]
        for move in range(lengths.max() + 1):
            yield tables, rows
            rows = rows[lengths[rows] > move]
            moves = information_sets["moves"][rows, move].astype(np.int64)
            self._solving.play(tables, rows, *np.divmod(moves, _OUTCOMES))

    def averaged(self, seat: int, policy: Array, groups: Array) -> Array:
        """The policy that plays each group of information sets as one, as often as `policy` does.

        `groups` has a hash for each information set. A group that `policy` never reaches plays as
        the first of its sets.
        """
        found = self.information_sets[seat]
        sets = self.form.seats[seat]
        rows, actions = legal_actions(found["legal"])
        _, firsts, alike = np.unique(
            groups[rows] + actions.astype(np.uint64), return_index=True, return_inverse=True
        )
        played = np.bincount(alike, sets.plan(policy)[1:] * found["weight"][rows])[alike]
        is_reached = np.bincount(rows, played)[rows] > 0
        weights = np.where(is_reached, played, policy[1:][firsts][alike])
        return sets.normalised(np.append(1, weights))

    def by_key(self, seat: int, policy: Array) -> Array:
        """`policy` as an agent can play it, which cannot see if its own lapsed claim was made."""
        return self.averaged(seat, policy, self.information_sets[seat]["key"])

    def _refuse_if(self, too_large: bool, limit: str) -> None:
        if too_large:
            raise CardrlError(
                f"this game is too large to solve, with over {limit}: {self._solving.ADVICE}"
            )

    def _deals(self, starter: int) -> Array:
        if starter not in self._dealt:
            table = Table(self.game, self.options)
            records = bytearray()
            for setup, _ in self._solving.deals(self.options, starter):
                table.start(0, 0, setup)
                records += table.records.tobytes()
            self._dealt[starter] = np.frombuffer(records, self.game.dtype)
        return self._dealt[starter]

    def _roots(self) -> _Nodes:
        count = len(self._chances)
        hashes = np.zeros(count, np.uint64)
        pairs = np.zeros((count, 2), np.uint64)
        history = pairs, pairs.astype(np.int8), np.arange(count), np.zeros((count, 0), np.int16)
        roots = _Nodes(self._deals(0), self._chances, hashes, *history)
        self._hear(roots, np.zeros(count, int))
        return roots

    def _estimate(self) -> float:
        """About how many nodes there are, from a random sample of those at each depth."""
        nodes = self._roots()
        rng = np.random.default_rng(0)
        scale = 1.0
        total = float(len(nodes.chance))
        while count := len(nodes.chance):
            sample = rng.permutation(count)[:AT_ONCE]
            _, nodes, leaves = self._expand(nodes.at(sample))
            scale *= count / len(sample)
            total += scale * (len(nodes.chance) + len(leaves))
            self._refuse_if(total > MAX_NODES, f"{MAX_NODES:,} nodes")
        require_memory(total * _BYTES_A_NODE, f"a tree of about {total:,.0f} nodes")
        return total

    def _walk(self, estimate: float) -> tuple[Array, Array]:
        """Depth first, many nodes at a time. Returns the information sets and the leaves."""
        information_sets = _Merged()
        leaves = _Merged()

        def visit(nodes: _Nodes) -> None:
            for first in range(0, count := len(nodes.chance), AT_ONCE):
                some = _Nodes(*(part[first : first + AT_ONCE] for part in nodes))
                decisions, children, ended = self._expand(some)
                information_sets.add(decisions)
                leaves.add(ended)
                self.num_nodes += (new := min(count - first, AT_ONCE) + len(ended))
                self._refuse_if(self.num_nodes > 2 * MAX_NODES, f"{MAX_NODES:,} nodes")
                bar.update(min(new, bar.total - bar.n))
                visit(children)

        with progress_bar(round(estimate), "nodes", True, desc="walking", unit_scale=True) as bar:
            visit(self._roots())
        return information_sets.rows(), leaves.rows()

    def _expand(self, nodes: _Nodes) -> tuple[Array, _Nodes, Array]:
        """The nodes' information sets, their children that play on, and those that are leaves."""
        self._refuse_if(nodes.moves.shape[1] >= MAX_MOVES, f"{MAX_MOVES} moves in a round")
        found = self._information_sets(nodes)
        rows, actions = legal_actions(found["legal"])
        chances = self._solving.chance_outcomes(nodes.records, rows, actions)
        chosen, outcomes = np.nonzero(chances)
        rows = rows[chosen]
        actions = actions[chosen]

        children = nodes.at(rows)
        every = np.arange(len(rows))
        children.chance[:] *= chances[chosen, outcomes]
        children.sequences[every, found["seat"][rows]] = _mix(found["id"][rows], actions)
        children.depths[every, found["seat"][rows]] += 1
        moves = np.column_stack([children.moves, (actions * _OUTCOMES + outcomes).astype(np.int16)])
        heard = children.records["num_events"].copy()
        records = children.records
        tables = Tables(self.game, self.options, records)
        tables.keeps_scores = False
        self._solving.play(tables, every, actions, outcomes)

        over = records["over"].copy()
        leaves = np.empty(np.count_nonzero(over), _LEAF)
        leaves["sequences"] = pairs = children.sequences[over]
        leaves["id"] = _mix(pairs[:, 0], 0) + pairs[:, 1]
        leaves["weight"] = children.chance[over] * records["rewards"][over, 0]
        children = children._replace(moves=moves).at(np.flatnonzero(~over))
        self._hear(children, heard[~over])
        return found, children, leaves

    def _information_sets(self, nodes: _Nodes) -> Array:
        tables = Tables(self.game, self.options, nodes.records)
        rows = np.arange(len(nodes.chance))
        seats = tables.actors(rows)
        found = np.zeros(len(rows), INFORMATION_SET)
        found["key"] = keys_of(nodes.public, tables.observe_under(self.options, rows, seats)[0])
        found["parent"] = nodes.sequences[rows, seats]
        found["depth"] = nodes.depths[rows, seats]
        found["id"] = _mix(found["key"] ^ found["parent"], 0)
        found["seat"] = seats
        found["legal"] = nodes.records["legal"]
        found["weight"] = nodes.chance
        found["deal"] = nodes.deal
        found["length"] = length = nodes.moves.shape[1]
        found["moves"][:, :length] = nodes.moves
        return found

    def _hear(self, nodes: _Nodes, heard: Array) -> None:
        """Add the events from number `heard` on to each node's public hash, as `hash_of` does."""
        while len(rows := np.flatnonzero(heard < nodes.records["num_events"])):
            events = nodes.records["events"][rows, heard[rows] % LOG_SIZE]
            numbers = events.view(np.uint8).reshape(len(rows), -1) @ 256 ** np.arange(5)
            kinds, firsts, each = np.unique(numbers, return_index=True, return_inverse=True)
            for kind, first in zip(kinds.tolist(), firsts, strict=True):
                if kind not in self._codes:
                    self._codes[kind] = hash_of(self.game.text.decode([events[first].item()]))
            codes = np.array([self._codes[kind] for kind in kinds.tolist()], np.uint64)
            nodes.public[rows] = nodes.public[rows] * _PRIME + codes[each]
            heard[rows] += 1

    def _sequence_form(self, leaves: Array) -> SequenceForm:
        from scipy.sparse import csr_array

        seats = []
        coordinates = []
        for found, last in zip(self.information_sets, leaves["sequences"].T, strict=True):
            rows, actions = legal_actions(found["legal"])
            ids = np.append(np.uint64(0), _mix(found["id"][rows], actions))
            order = np.argsort(ids)
            parents, ends = (order[np.searchsorted(ids[order], x)] for x in (found["parent"], last))
            seats.append(InformationSets(parents, np.bincount(rows), found["depth"]))
            coordinates.append(ends)
        shape = [seat.starts[-1] for seat in seats]
        payoffs = csr_array((leaves["weight"], tuple(coordinates)), shape=tuple(shape))
        return SequenceForm((seats[0], seats[1]), payoffs)
