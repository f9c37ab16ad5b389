"""The Kaboo tables at which `oracle` plays every seat. It reads their records whole."""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from cardrl.agents.master.kaboo import positions
from cardrl.agents.master.kaboo.features import TABLE
from cardrl.agents.master.kaboo.positions import Positions, Queries
from cardrl.checks import require_memory
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.records import NOBODY
from cardrl.errors import CardrlError
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.options import KabooOptions
from cardrl.games.kaboo.state import POINT, SLOTS
from cardrl.games.options import Options
from cardrl_baselines.runs.run import Run

POLLS = 0.02
"""The share of polls that are played though the seat knows of no match. In the rest it passes."""
GUESSING = 0.25
"""The share of decisions at which the player also guesses the hidden cards."""
VARIANTS: dict[str, tuple[Any, ...]] = {
    "scoring": ("uk", "tens"),
    "points": ({}, {}, {}, {"JOKER": 0}, {"JOKER": 0, "KR": -1}, {"JOKER": -2}, {"KR": 13}),
    "rounds": (1, 2, 4, 4, 4, 8),
    "call_bonus": (5, 5, 5, 0, 10),
    "call_penalty": (5, 5, 5, 0, 10, 20),
    "take_discard": (True,) * 7 + (False,),
    "snapping": (True,) * 7 + (False,),
    "snap_penalty": (2, 2, 2, 1),
    "snap_match": ("rank", "rank", "rank", "points"),
    "turn_limit": (30,) * 7 + (6,),
}
"""What each option is drawn from, at the tables that play under other rules."""
BYTES_A_SEAT = 40_000


class Decisions(NamedTuple):
    """One at each table, with where each action leads. Arrays, until `to` makes them tensors."""

    known: Positions
    """What the actor knows."""
    truth: Positions
    new_round: Any
    actions: Queries
    real_outcomes: Any
    """For each action, the outcome that the table really holds in store."""
    outcomes: Positions
    causes: Any
    """For each outcome, its action."""
    chances: Any
    is_between_rounds: Any
    guesses: Queries
    unseen: Any
    """For each guess, how many cards of each kind are unseen."""
    kinds: Any
    """And the card's true kind."""
    habits: dict[str, float]

    def to(self, device: torch.device) -> Self:
        def moved(part: Any) -> Any:
            if isinstance(part, Positions | Queries):
                return part._make(map(moved, part))
            return torch.from_numpy(part).to(device) if isinstance(part, np.ndarray) else part

        return self._make(map(moved, self))

    def by_table(self, by_action: Tensor, illegal: float = 0) -> Tensor:
        """Rows for the legal actions, spread out as `(tables, actions, ...)`."""
        count, n, _ = self.known.seats.shape
        spread = by_action.new_full((count, GAME.num_actions(n), *by_action.shape[1:]), illegal)
        return spread.index_put((self.actions.position, self.actions.action), by_action)

    def mean_by_action(self, by_outcome: Tensor) -> Tensor:
        means = by_outcome.new_zeros((len(self.real_outcomes), by_outcome.shape[1]))
        return means.index_add_(0, self.causes, by_outcome * self.chances[:, None])


class OracleTables:
    """Tables of one size. They share nothing, so each such group can play on its own thread."""

    def __init__(self, run: Run, options: Options, count: int) -> None:
        settings, (self._rng,) = run.config.oracle, run.rng.spawn(1)
        self._draws = settings.draws
        self._empty = _page_locked if run.device.type == "cuda" else positions.empty_floats
        self._tables = Tables.seeded(GAME, options, self._rng.integers(2**63, size=count))
        self._tables.keeps_scores = False
        self._records, self._rows = self._tables.records, np.arange(count)
        for row in range(int(count * settings.variety)):
            drawn = {name: each[self._rng.integers(len(each))] for name, each in VARIANTS.items()}
            options.parse(options.as_dict() | drawn).configure(self._records[row])
        self._tables.start(self._rows)
        self._pass_idle_polls()
        self._new_round, self._habits = np.ones(count, bool), dict[str, float]()

    @classmethod
    def of(cls, run: Run) -> list[Self]:
        """A group for each of the config's table sizes, all with about as many seats."""
        sizes, seats = run.config.tables(), 2 * run.config.oracle.tables
        if not isinstance(sizes[0], KabooOptions):
            raise CardrlError('the algorithm "oracle" is for Kaboo: for Skyjo, use "td"')
        if sizes[0].memory != "tracked":
            raise CardrlError('the algorithm "oracle" needs the rule memory = "tracked"')
        require_memory(
            len(sizes) * seats * BYTES_A_SEAT, f"Tables for {len(sizes) * seats:,} seats"
        )
        return [cls(run, options, -(-seats // options.num_players)) for options in sizes]

    def __len__(self) -> int:
        return len(self._rows)

    def look(self) -> Decisions:
        records, empty = self._records, self._empty
        guessing = self._rng.random(len(records)) < GUESSING
        known, actions, guesses = positions.as_known(records, guessing, empty)
        outcomes, chances, starts = positions.look_ahead(records, self._draws, empty)
        causes = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(chances)))
        return Decisions(
            known,
            positions.as_dealt(records, empty=empty),
            self._new_round,
            actions,
            starts,
            outcomes,
            causes,
            chances,
            outcomes.is_between_rounds,
            guesses,
            *self._hidden_cards(known, guesses),
            self._habits,
        )

    def play(self, actions: Array) -> Decisions:
        """Move, and play on to each table's next decision."""
        records, self._habits = self._records, {}
        scored = records["rounds_scored"].copy()
        self._tables.move(self._rows, actions)
        self._pass_idle_polls()
        self._new_round = records["rounds_scored"] != scored
        if len(over := np.flatnonzero(records["over"])):
            rounds = records["rounds_scored"][over].sum()
            self._habits["turns_per_round"] = records["turns_played"][over].sum() / rounds
            self._habits["turn_limit_hits_per_round"] = records["limit_hits"][over].sum() / rounds
            self._tables.start(over)
        self._pass_idle_polls(self._new_round)
        return self.look()

    def _hidden_cards(self, known: Positions, guesses: Queries) -> tuple[Array, Array]:
        at, places = guesses.position, self._tables.options.num_players * SLOTS
        place = (self._records["actor"][at] * SLOTS + guesses.action - POINT) % places
        unseen = 4 * known.table.view(TABLE)["unseen"][at, 0] + 2
        return unseen, self._records["cards"]["kind"][at, place].astype(np.int64)

    def _pass_idle_polls(self, among: Array | bool = True) -> None:
        """A guess may be a seat's last hope, so the polls that end a game are all played."""
        records = self._records
        last_hope = (records["caller"] != NOBODY) & (records["round"] == records["rounds"])
        skipped = (self._rng.random(len(records)) >= POLLS) & ~last_hope & among
        positions.pass_idle_polls(records, skipped)


def _page_locked(shape: tuple[int, ...]) -> Array:
    """Memory that a GPU reads several times as fast."""
    return torch.empty(shape, pin_memory=True).numpy()
