"""A game as one HTML file, which needs nothing from the network."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, Protocol

from cardrl.core.game import player_name
from cardrl.core.replay_file import GameRecord
from cardrl.core.table import Table
from cardrl.core.words import public_lines, spelt
from cardrl.errors import CardrlError
from cardrl.render import page_data
from cardrl.render.page_data import Json
from cardrl.render.story import Narrator

STATIC = Path(__file__).with_name("static")
MAX_MOVES = 30_000
"""Of a page. A usual game has a few hundred."""
MISTAKE = 0.005
"""The least chance to win that a move must give away, for the page to point it out."""


class Judged(Protocol):
    """A move of a review."""

    @property
    def index(self) -> int: ...
    @property
    def loss(self) -> float: ...
    @property
    def best_action(self) -> int: ...
    @property
    def kind(self) -> str | None: ...
    @property
    def played(self) -> str: ...
    @property
    def best(self) -> str: ...
    @property
    def action_values(self) -> Any: ...


def page(data: Json, *scripts: Path) -> str:
    """The shared table view, with `data` and the scripts that drive it."""
    code = "".join(path.read_text(encoding="utf-8") for path in (STATIC / "table.js", *scripts))
    return Template((STATIC / "page.html").read_text(encoding="utf-8")).substitute(
        style=(STATIC / "table.css").read_text(encoding="utf-8"),
        # With no "<" in it, no name can end the script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
        # The files become one module, so they need not import each other.
        script=re.sub(r"^import [^;]+;\n", "", code, flags=re.MULTILINE),
    )


def table_page(table: Table, seat: int | None) -> str:
    """One position, as `seat` sees it. `None` sees every card."""
    public = table.public_view(seat or 0)
    lines = public_lines(table.game, public, public["events"])
    frame = page_data.still(table, seat) | {"lines": lines}
    view = {"name": "", "seat": seat, "frames": [frame]}
    return _replay_page(page_data.setting(table, None, seat) | {"views": [view], "decisions": []})


def replay_page(
    record: GameRecord,
    seat: int | None = None,
    *,
    only_round: int | None = None,
    moves: Sequence[Judged] = (),
    probabilities: Mapping[int, Any] | None = None,
    judge: str = "",
) -> str:
    """A game whose moves have been checked. With a `seat`, the page holds only what that seat knew.

    `moves` of a review, or an agent's `probabilities` by the index of the action, are laid over
    the cards. `judge` names whose they are.
    """
    if only_round is None and len(record.actions) > MAX_MOVES:
        raise CardrlError(f"a page holds at most {MAX_MOVES:,} moves: choose a --round")
    table = Table.dealt_as(record)
    views = [_View(table, viewer, name) for viewer, name in _viewers(table, seat)]
    overlay = _Overlay(moves, probabilities or {})
    for index, action in enumerate([*record.actions, None]):
        for view in views:
            view.follow(only_round)
        if action is None:
            break
        in_page = seat in (None, table.actor) and only_round in (None, table.read("round")[0])
        if in_page and index in overlay.numbers:
            for view in views:
                view.stop()
            overlay.add(table, index, action, frame=len(views[0].frames) - 1)
        table.move(action)
    whole = record.result["finished"] and only_round is None
    return _replay_page(
        page_data.setting(table, record.players, seat)
        | {
            "views": [view.as_json() for view in views],
            "judge": judge,
            "graded": probabilities is None,
            "moves": [dict(offer) for offer in overlay.offers],
            "decisions": overlay.decisions,
            "shares": table.read("shares") if whole else None,
        }
    )


def _replay_page(data: Json) -> str:
    return page(data, STATIC / "review.js", STATIC / "replay.js")


def _viewers(table: Table, seat: int | None) -> list[tuple[int | None, str]]:
    if seat is not None:
        return [(seat, f"{player_name(seat)}'s view")]
    if table.game.guide.SEATS_KNOW_THE_SAME:
        return [(0, "Players' view"), (None, "All cards")]
    seats = range(table.options.num_players)
    return [(None, "All cards"), *((s, f"{player_name(s)}'s view") for s in seats)]


class _View:
    """The frames of a game, for one viewer. A pass or a sealed claim makes none."""

    def __init__(self, table: Table, seat: int | None, name: str) -> None:
        self._table = table
        self._seat = seat
        self._name = name
        self._narrator = Narrator(table, seat)
        self.frames: list[Json] = []
        self._stopped_at = -1

    def follow(self, only_round: int | None) -> None:
        beats = self._narrator.beats()
        self.frames += [page_data.moving(b) for b in beats if only_round in (None, b.round)]

    def stop(self) -> None:
        """Make the last frame show the coming decision, which shares it with no other."""
        if self._stopped_at == len(self.frames):
            self.frames.append(self.frames[-1] | {"card_moves": [], "deals": False})
        self.frames[-1] |= page_data.still(self._table, self._seat)
        self._stopped_at = len(self.frames)

    def as_json(self) -> Json:
        return {"name": self._name, "seat": self._seat, "frames": page_data.changes(self.frames)}


class _Overlay:
    """A percentage for each legal move of some decisions, with the best move first."""

    def __init__(self, moves: Sequence[Judged], probabilities: Mapping[int, Any]) -> None:
        self._judged = {move.index: move for move in moves}
        self.numbers = {move.index: move.action_values for move in moves} | dict(probabilities)
        self.offers: dict[tuple[tuple[str, Any], ...], int] = {}
        """Each distinct move, with its number."""
        self.decisions: list[Json] = []

    def add(self, table: Table, index: int, played: int, frame: int) -> None:
        numbers = self.numbers[index]
        judged = self._judged.get(index)
        ids = {
            action: self.offers.setdefault(tuple(offer.items()), len(self.offers))
            for action, offer in page_data.offers(table).items()
        }
        best = judged.best_action if judged else None
        ranked = sorted(ids, key=lambda action: (action != best, -numbers[action]))
        self.decisions.append(
            {
                "frame": frame,
                "round": table.read("round")[0],
                "index": index,
                "seat": table.actor,
                "played": ids[played],
                "values": [(ids[a], page_data.percent(float(numbers[a]))) for a in ranked],
            }
        )
        if judged and judged.loss >= MISTAKE:
            self.decisions[-1] |= {
                "cost": round(judged.loss, 6),
                "loss": page_data.percent(judged.loss),
                "kind": judged.kind,
                "words": spelt(table.game, f"{judged.played}; better: {judged.best}"),
            }
