"""The Kaboo tables at which `oracle` plays every seat. It reads their records whole."""

from typing import Any

import numpy as np

from cardrl import CardrlError
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.house_rules import draw_rules
from cardrl.games.kaboo.master import afterstates
from cardrl.games.kaboo.master.afterstates import Positions, Queries
from cardrl.games.kaboo.master.inputs import TABLE
from cardrl.games.kaboo.state import POINT, SLOTS, USUAL_HIGH_SCORE
from cardrl_baselines import Run

POLLS = 0.02
"""The share of polls that are played though the seat knows of no match. In the rest it passes."""
BYTES_A_SEAT = 13_000
BYTES_A_STEP = 700


class OracleTables:
    def __init__(self, run: Run, options: Any) -> None:
        if run.config.game != GAME.name:
            raise CardrlError('the algorithm "oracle" is for Kaboo: for Skyjo, use "td"')
        if options.memory != "tracked":
            raise CardrlError('the algorithm "oracle" needs the rule memory = "tracked"')
        self._run = run
        count = run.config.oracle.tables
        each = options.num_players * (BYTES_A_SEAT + run.config.oracle.horizon * BYTES_A_STEP)
        run.require_memory(count * each, f"{count:,} tables")
        self._tables = run.lookahead_tables(options, count)
        self._seats = options.num_players
        self.records = self._tables.records
        self._options = options
        self._varied = int(count * run.config.oracle.variety)
        for row in range(self._varied):
            self._vary(row, {})
        self._tables.deal()
        self._pass_idle_polls()

    def move(self, actions: np.ndarray) -> np.ndarray:
        """Play on to each table's next decision, and tell where a round ended on the way."""
        scored = self.records["rounds_scored"].copy()
        self._tables.move(actions)
        self._pass_idle_polls()
        ended = self.records["rounds_scored"] != scored
        # A table keeps its games' length, or the longest games would come to fill all tables.
        for row in np.flatnonzero(self.records["over"][: self._varied]).tolist():
            rounds, target = self.records[["rounds", "target_total"]][row].tolist()
            self._vary(row, {"rounds": rounds or None, "target": target})
        self._tables.deal()
        self._pass_idle_polls(ended)
        return np.asarray(ended)

    def hidden_cards(self, known: Positions, guesses: Queries) -> tuple[np.ndarray, np.ndarray]:
        """For each guess, how many cards of each kind are unseen, and the card's true kind."""
        at = guesses.position
        places = self._seats * SLOTS
        place = (self.records["actor"][at] * SLOTS + guesses.action - POINT) % places
        unseen = 4 * known.table.view(TABLE)["unseen"][at, 0] + 2
        return unseen, self.records["cards"]["kind"][at, place].astype(np.int64)

    def _vary(self, row: int, length: dict[str, Any]) -> None:
        drawn = draw_rules(self._run.rng, self._run.config.oracle.house_rules, length)
        rules = {name: value for name, value in self._options.as_dict().items() if name != "target"}
        GAME.options.parse(rules | drawn).configure(self.records[row])

    def _pass_idle_polls(self, among: np.ndarray | bool = True) -> None:
        """A guess may be a seat's last hope, so the polls that end a game are all played."""
        records = self.records
        highest = records["totals"][:, : self._seats].max(axis=1)
        near_target = (records["rounds"] == 0) & (
            highest >= records["target_total"] - USUAL_HIGH_SCORE
        )
        last_hope = (records["caller"] >= 0) & (
            (records["round"] == records["rounds"]) | near_target
        )
        skipped = (self._run.rng.random(len(records)) >= POLLS) & ~last_hope & among
        afterstates.pass_idle_polls(records, skipped)
