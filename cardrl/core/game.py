"""What a game provides. Nothing outside a game's own folder knows more about it than this."""

import functools
import importlib
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, TypeAlias

import numpy as np

from cardrl.common.checks import brief, one_of
from cardrl.core.guide import Guide
from cardrl.core.layout import Layout, Schema
from cardrl.core.options import Options
from cardrl.core.scene import Scene
from cardrl.engine.jit import Array, Record, Sources
from cardrl.engine.state import LOG_SIZE, UNTOLD
from cardrl.errors import CardrlError

View: TypeAlias = dict[str, Any]
"""What one seat knows, ready for JSON."""

RawEvent: TypeAlias = tuple[int, int, int, int, int]
"""An event as the log holds it: kind, seat, place, other and card."""

ENV_VERSION = 0
"""The number in the envs' ids and in replays. It stands for the rules and the observations."""

LOGISTIC_PER_NORMAL = 1.7
_NEVER_COMPILED = (
    *("agent", "from_view", "guide", "house_rules", "inference", "judging", "networks"),
    *("options", "scene", "search", "solving", "text"),
)


class Rules(Protocol):
    """The rules, as compiled functions of one table. Each keeps `table.legal` up to date."""

    def begin(self, table: Record, /) -> None: ...
    def deal(self, table: Record, top: Array, /) -> None: ...
    def legal(self, table: Record, /) -> int: ...
    def move(self, table: Record, action: int, /) -> bool: ...
    def resample(self, table: Record, seat: int, /) -> None: ...


@dataclass(frozen=True)
class Witness:
    """Who hears of a step (`None` hears everything), and the whole truth on each side of it."""

    seat: int | None
    before: View
    after: View


class Text(Protocol):
    """The game in Python values and in words. A `seat` of `None` sees every card."""

    def view(self, table: Record, seat: int | None, memory: str, /) -> View: ...
    def counts(self, table: Record, view: View, /) -> View: ...
    def events(self, table: Record, start: int, /) -> list[View]: ...
    def decode(self, events: Iterable[RawEvent], /) -> list[View]: ...
    def action_name(self, phase: str, actor: int, num_players: int, action: int, /) -> str: ...
    def tell(self, event: View, witness: Witness | None, /) -> str: ...
    def secrets(self, tables: Array, /) -> Array:
        """A row for each table. It begins with the kind of card under each slot, seat by seat."""


class Positions(Protocol):
    """A table from a view, given as a `cardrl.core.view_parser.ViewParser`."""

    CARDS: str
    """The key of the view that lists each seat's cards."""
    EVENTS: tuple[str, ...]

    @property
    def PLACE_KEYS(self) -> tuple[str, ...]:
        """The keys of an event that `places` reads."""

    def guesses(self, position: Any, /) -> Iterator[View]:
        """Ways to fill in the keys that the view leaves out, the likeliest first."""

    def places(self, position: Any, event: View, /) -> tuple[int, int]: ...
    def arrange(self, table: Record, position: Any, /) -> None: ...


@dataclass(frozen=True)
class Chance:
    """What was left to chance in one move at each of some tables, beside their keys."""

    fields: tuple[str, ...]
    """The record's fields that hold unseen cards. Places count through them, end to end."""
    pool: Array
    """`(tables, places)`: those whose cards were as likely to lie in any other order."""
    turned_up: Array
    """The place of the one card that the move turned up, or `NOWHERE`."""
    samples: Array
    """Above zero where there was more to chance than that: how many outcomes to average."""


class Judging(Protocol):
    """What a judge needs of a game. Its words tell only what the actor knows."""

    def chance(self, before: Array, actions: Array, after: Array, /) -> Chance: ...
    def describe(self, table: Record, action: int, /) -> str: ...
    def mistake(self, table: Record, action: int, best: int, /) -> str: ...
    def is_idle(self, table: Record, action: int, /) -> bool:
        """Whether `action` passes a question that a training shortcut would not have asked."""


class Solving(Protocol):
    """What the exact solver needs of a game beside its rules: every way that chance can fall."""

    ADVICE: str
    """Which options to shrink when the tree is too large."""

    def deals(self, options: Any, starter: int, /) -> Iterator[tuple[Any, float]]:
        """The `Setup` and the probability of each deal, in the same order for either starter."""

    def chance_outcomes(self, tables: Array, rows: Array, actions: Array, /) -> Array:
        """`(moves, outcomes)`: the probability of each of up to 16 outcomes of each move."""

    def play(self, tables: Any, rows: Array, actions: Array, outcomes: Array, /) -> None:
        """As `Tables.move`, with chance giving these outcomes."""

    def relabelled(self, history: list[View], /) -> list[View]:
        """A round's events as they would be if seat 0 had started it."""


@dataclass(frozen=True)
class Observer:
    """One kind of observation: its fields, and `observe(table, seat, row)` that fills them."""

    schema: Schema
    observe: Callable[[Record, int, Array], None]


@dataclass(frozen=True)
class Bots:
    """Compiled strategies that read a tracked observation and its mask, and nothing else."""

    greedy: Callable[[Array, Array], int]
    rate: Callable[[Array, Array, Array, Array, Array], None]
    """`rate(row, mask, weights, ratings, scratch)` scores actions; `expert` takes the best."""
    weights: tuple[str, ...]
    weights_file: Path
    imagine: Callable[[Record, int], None]
    """`imagine(table, seat)` makes a resampled table fit how sensible rivals have played."""
    adapted: Callable[[Mapping[str, float], Any], list[float]] | None = None
    """`adapted(weights, options)` is what `rate` reads, if observations do not show all rules."""


Ranges: TypeAlias = Mapping[str, Container[Any]]
"""Options with the values that they may have. For a table, such as `points`, it is the length."""


@dataclass(frozen=True)
class Master:
    """A game's strongest agent, which values each move as a chance to win and needs no PyTorch."""

    package: str
    """The package with its weights, and with `shipped(deep)`, `from_file(policy)`,
    `compile_kernels()` and perhaps `best_response(player)`. It is imported on first use."""
    policy_kind: str
    """The `kind` of the policy files that `from_file` plays."""
    house_rules: Ranges
    """The rules that it was trained on, beside the defaults."""

    @property
    def code(self) -> ModuleType:
        return importlib.import_module(self.package)

    def weights(self, num_players: int) -> Path:
        """The shipped policy file for a table size."""
        name = "master" if num_players == 2 else "crowd"
        return Path(self.code.__path__[0], f"{name}.safetensors")

    def unknown_rule(self, options: Options) -> str | None:
        """A rule that it was not trained on, such as `"target=500"`."""
        return rule_outside(options, self.house_rules)


def rule_outside(options: Options, ranges: Ranges) -> str | None:
    for name, value in options.changed_rules().items():
        measure = len(value) if isinstance(value, dict) else value
        if name not in ("num_players", *options.SHORTCUTS) and measure not in ranges.get(name, ()):
            if isinstance(value, dict):
                return ", ".join(f"{name}.{card}={each}" for card, each in value.items())
            return f"{name}={brief(value)}"
    return None


class _Lacking:
    """Stands for an extra that a game does not have. Using it raises."""

    def __init__(self, feature: str) -> None:
        self._feature = feature

    def __call__(self, *_: object) -> Any:
        raise CardrlError(f"this game has no {self._feature}")

    __getattr__ = __call__


def _extra(feature: str) -> Any:
    return field(default_factory=lambda: _Lacking(feature))


@dataclass(frozen=True, eq=False)
class Game:
    # What every game has. It is enough for all the envs, for replays and for matches.
    name: str
    sources: Sources
    options: type[Options]
    dtype: np.dtype[Any]
    """The record that holds one table."""
    cards: Sequence[int] | Sequence[str]
    """What users call each kind of card."""
    phases: tuple[str, ...]
    rules: Rules
    text: Text
    observers: Mapping[str, Mapping[str, Observer]]
    """By memory, and then by encoding."""
    action_targets: Callable[[int], list[tuple[int | None, int]]]
    """For each action at a table size: the slot it points at, if any, and which use it is."""
    round_spread: float
    """The usual gap between two good players' scores in a round."""

    # The extras. A feature that needs one refuses a game without it.
    setup_keys: tuple[str, ...] = ("decks", "totals")
    slots_per_group: int = 1
    """How many slots in a row belong together, as a column's do, for networks that read cards."""
    bots: Bots = _extra("bots")
    master: Master | None = None
    judging: Judging = _extra("reviews or luck-adjusted results")
    positions: Positions = _extra("envs from views")
    scene: Callable[[View, View | None], Scene] = _extra("pictures")
    """Lays out a view for drawing; a second view that sees everything shows all cards."""
    guide: Guide = _extra("guide for people")
    solving: Solving = _extra("version that is small enough to solve")
    rounds_ahead: Callable[[Array], Array] = _extra("estimate of the rounds to come")
    """About how many rounds each of some tables has still to score."""
    slot_points: Callable[[Array], Array] = _extra("points for a critic")
    """The true points in each slot of some tables, `(tables, seats, slots)`, for critics only."""

    @property
    def id(self) -> str:
        return f"{self.name}-v{ENV_VERSION}"

    @property
    def habits(self) -> tuple[str, ...]:
        return self.dtype["habits"].base.names or ()

    @property
    def table_sizes(self) -> range:
        return range(2, self.dtype["totals"].shape[0] + 1)

    @functools.cache  # noqa: B019 (a game lives as long as the process)
    def num_actions(self, num_players: int) -> int:
        return len(self.action_targets(num_players))

    @functools.cache  # noqa: B019
    def layout(
        self, num_players: int, memory: str = "tracked", encoding: str = "features"
    ) -> Layout:
        return Layout(self.observers[memory][encoding].schema, num_players)

    def layout_under(self, options: Options) -> Layout:
        return self.layout(options.num_players, options.memory_mode, options.encoding)

    def table_size_of(self, observation_size: int, memory: str, encoding: str = "features") -> int:
        for num_players in self.table_sizes:
            if self.layout(num_players, memory, encoding).size == observation_size:
                return num_players
        raise CardrlError(
            f"no table of {self.name} with {memory} memory has observations "
            f"of {observation_size} numbers in the encoding {encoding!r}"
        )

    def win_probabilities(self, tables: Array) -> Array:
        """Each seat's share of the win: exact when a game is over, else a guess from the totals."""
        n = int(tables["num_players"][0])
        ahead = np.maximum(self.rounds_ahead(tables), 1)[:, None]
        totals = tables["totals"][:, :n]
        behind = totals - totals.min(axis=1, keepdims=True)
        weights = np.exp(-LOGISTIC_PER_NORMAL * behind / (self.round_spread * np.sqrt(ahead)))
        guess = weights / weights.sum(axis=1, keepdims=True)
        return np.where(tables["over"][:, None], tables["shares"][:, :n], guess)


def sources_of(name: str, folder: Path) -> Sources:
    """All code under a game's folder that may be compiled, and what its encodings share."""
    shared = (Path(__file__).with_name(file) for file in ("layout.py", "cards_encoding.py"))
    own = (file for file in sorted(folder.rglob("*.py")) if file.stem not in _NEVER_COMPILED)
    return Sources(name, *shared, *own)


def player_name(seat: int) -> str:
    return f"player_{seat}"


def card_kind(name: str, card: object, cards: Sequence[object], **others: int) -> int:
    """The kind of a card that a user listed in `name`, or what `others` gives for another word."""
    kinds = {str(each): kind for kind, each in enumerate(cards)} | others
    spelt = brief(int(card)) if isinstance(card, Integral) and not isinstance(card, bool) else card
    return kinds[one_of(f"card in {name}:", spelt, kinds)]


def unseen(cards: Sequence[object], copies: Array, visible: Iterable[object]) -> dict[str, int]:
    """The deck less the `visible` entries of a view that are cards."""
    counts = dict(zip(cards, copies.tolist(), strict=True))
    for card in visible:
        if card in counts:
            counts[card] -= 1
    return {str(card): count for card, count in counts.items()}


def logged(table: Record, start: int) -> list[RawEvent]:
    """The raw events from number `start` on, as far as the log reaches back."""
    stop = int(table["num_events"])
    ring = table["events"]
    start = max(start, stop - LOG_SIZE)
    first = start % LOG_SIZE
    count = stop - start
    events: list[Any] = ring[first : first + count].tolist()
    return events if len(events) == count else events + ring[: count - len(events)].tolist()


def has_last_round(table: Record) -> bool:
    return bool(table["rounds_scored"] and table["last_round"].item(0) != UNTOLD)


def shared_view(table: Record, seat: int | None, phases: Sequence[str], cards: Any) -> View:
    """The keys that every game's view has."""
    return {
        "seat": seat,
        "phase": phases[table["phase"]],
        "round": int(table["round"]),
        "turn": int(table["turn"]),
        "turns_played": int(table["turns"]),
        "turns_left": int(table["last_turn"]) - int(table["turns"]),
        "totals": table["totals"][: table["num_players"]].tolist(),
        "discards": [cards[kind] for kind in table["discards"][: table["num_discards"]].tolist()],
        "deck_size": int(table["deck_size"]),
    }
