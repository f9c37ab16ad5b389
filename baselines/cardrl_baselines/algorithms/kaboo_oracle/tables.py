"""The Kaboo tables at which `oracle` plays every seat. It reads their records whole."""

from typing import Any

import numpy as np

from cardrl import CardrlError
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.master import afterstates
from cardrl.games.kaboo.master.afterstates import Positions, Queries
from cardrl.games.kaboo.master.inputs import TABLE
from cardrl.games.kaboo.state import POINT, SLOTS
from cardrl_baselines import Run

POLLS = 0.02
"""The share of polls that are played though the seat knows of no match. In the rest it passes."""
VARIANTS = {
    "scoring": ("uk", "tens", "tens"),
    "rounds": (1, 2, 4, 4, 4, 8),
    "snapping": (True,) * 7 + (False,),
    "snap_penalty": (2, 2, 2, 1),
    "snap_match": ("rank", "rank", "rank", "points"),
}
"""What each option is drawn from, at the tables that play under other rules."""
BYTES_A_SEAT, BYTES_A_STEP = 13_000, 700


class OracleTables:
    def __init__(self, run: Run, options: Any) -> None:
        if run.config.game != GAME.name:
            raise CardrlError('the algorithm "oracle" is for Kaboo: for Skyjo, use "td"')
        if options.memory != "tracked":
            raise CardrlError('the algorithm "oracle" needs the rule memory = "tracked"')
        self._run, count = run, run.config.oracle.tables
        each = options.num_players * (BYTES_A_SEAT + run.config.oracle.horizon * BYTES_A_STEP)
        run.require_memory(count * each, f"{count:,} tables")
        self._tables, self._seats = run.lookahead_tables(options, count), options.num_players
        self.records = self._tables.records
        for row in range(int(count * run.config.oracle.variety)):
            drawn = {name: each[run.rng.integers(len(each))] for name, each in VARIANTS.items()}
            options.parse(options.as_dict() | drawn).configure(self.records[row])
        self._tables.deal()
        self._pass_idle_polls()

    def move(self, actions: np.ndarray) -> np.ndarray:
        """Play on to each table's next decision, and tell where a round ended on the way."""
        scored = self.records["rounds_scored"].copy()
        self._tables.move(actions)
        self._pass_idle_polls()
        ended = self.records["rounds_scored"] != scored
        self._tables.deal()
        self._pass_idle_polls(ended)
        return np.asarray(ended)

    def hidden_cards(self, known: Positions, guesses: Queries) -> tuple[np.ndarray, np.ndarray]:
        """For each guess, how many cards of each kind are unseen, and the card's true kind."""
        at, places = guesses.position, self._seats * SLOTS
        place = (self.records["actor"][at] * SLOTS + guesses.action - POINT) % places
        unseen = 4 * known.table.view(TABLE)["unseen"][at, 0] + 2
        return unseen, self.records["cards"]["kind"][at, place].astype(np.int64)

    def _pass_idle_polls(self, among: np.ndarray | bool = True) -> None:
        """A guess may be a seat's last hope, so the polls that end a game are all played."""
        records = self.records
        last_hope = (records["caller"] >= 0) & (records["round"] == records["rounds"])
        skipped = (self._run.rng.random(len(records)) >= POLLS) & ~last_hope & among
        afterstates.pass_idle_polls(records, skipped)
