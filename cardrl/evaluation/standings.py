"""A tournament's standings, and the same as a terminal table, a page, JSON and CSV."""

import csv
import dataclasses
import html
import io
import itertools
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from string import Template
from typing import Any

from cardrl.core.replay_file import json_seed
from cardrl.evaluation.intervals import Interval
from cardrl.evaluation.result import table_in_words
from cardrl.evaluation.text import columns, flat, printable, training_notes
from cardrl.render import notebook

_FIGURES = ("ratings", "rating_cis", "win_rates", "win_rate_cis")
_HEADER = ("agent", "rating", "95% interval")
_FORMULA_STARTS = ("=", "+", "-", "@")
_WIN = (88, 140, 193)
_LOSS = (206, 112, 92)


@dataclass(frozen=True, repr=False)
class Standings:
    """A tournament's result. Lists follow `agents`, best first.

    In a matrix, the row's agent played alone against copies of the column's. Intervals are 95%.
    """

    game: str
    """The game's name."""
    rules: dict[str, Any]
    """Every option of the game, with its value in this tournament."""
    seed: int
    """The seed of the deals."""
    games: int
    """The games in each match."""
    agents: list[str]
    """The agents' names."""
    ratings: list[float]
    """Each agent's rating on the Elo scale."""
    rating_cis: list[Interval]
    """Each rating's interval. One end is infinite for an agent that won or lost every game."""
    win_rates: list[list[float | None]]
    """The matrix of win rates, with `None` on its diagonal."""
    win_rate_cis: list[list[Interval | None]]
    """The matrix of their intervals."""
    anchors: list[str] = dataclasses.field(default_factory=list)
    """The agents whose mean rating is zero."""
    training_rules: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """For each agent that was trained under other rules, by name, those rules as they were then."""
    judge: str | None = None
    """The judge's name. Without one, the `adjusted_` fields are `None`."""
    adjusted_ratings: list[float] | None = None
    """`ratings` with the luck taken out."""
    adjusted_rating_cis: list[Interval] | None = None
    """`rating_cis` with the luck taken out."""
    adjusted_win_rates: list[list[float | None]] | None = None
    """`win_rates` with the luck taken out."""
    adjusted_win_rate_cis: list[list[Interval | None]] | None = None
    """`win_rate_cis` with the luck taken out."""

    def as_rows(self) -> list[dict[str, Any]]:
        """A flat row for each agent and opponent, in a list that `pandas.DataFrame` takes."""
        rows = []
        for i, j in itertools.permutations(range(len(self.agents)), 2):
            row = {"agent": self.agents[i], "opponent": self.agents[j], "games": self.games}
            for prefix, (_, part) in zip(("", "adjusted_"), _parts(self), strict=False):
                match = {"win_rate": part.win_rates[i][j], "win_rate_ci": part.win_rate_cis[i][j]}
                rating = {"rating": part.ratings[i], "rating_ci": part.rating_cis[i]}
                row |= flat(match | rating, prefix)
            rows.append(row)
        return rows

    def __repr__(self) -> str:
        best = ", ".join(map(repr, self.agents[:4])) + (", ..." if self.agents[4:] else "")
        return f"Standings({self.game!r}, [{best}], games={self.games})"

    def __str__(self) -> str:
        lines = [_title(self), _method(self), _scale(self), *training_notes(self.training_rules)]
        for heading, part in _parts(self):
            rows = [["", *_HEADER, *(f"vs {i + 1}" for i in range(len(self.agents)))]]
            rows += [[str(i), *row] for i, row in enumerate(_rows(part), 1)]
            lines += ["", *([heading] if self.judge else []), *columns(rows, left=1)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        header = [*_HEADER, *(f"won against {name}" for name in self.agents)]
        method = " ".join([_method(self), *training_notes(self.training_rules)])
        return "".join(
            notebook.table(f"{_title(self)}. {heading}. {method}", header, _rows(part))
            for heading, part in _parts(self)
        )


def as_json(standings: Standings) -> str:
    """JSON has no infinity, so an open end of an interval is `null`."""
    entries = {key: value for key, value in vars(standings).items() if value is not None}
    entries["seed"] = json_seed(standings.seed)
    for key in entries.keys() & {"rating_cis", "adjusted_rating_cis"}:
        entries[key] = [[end if math.isfinite(end) else None for end in ci] for ci in entries[key]]
    return json.dumps({"format": "cardrl-tournament", "version": 2} | entries, indent=2) + "\n"


def as_csv(standings: Standings) -> str:
    """One row for each agent and opponent. An open end of an interval is left empty."""
    rows = standings.as_rows()
    writer = csv.writer(text := io.StringIO())
    writer.writerow(rows[0])
    for agent, opponent, *numbers in (row.values() for row in rows):
        cells = [round(number, 5) if math.isfinite(number) else "" for number in numbers]
        writer.writerow([_inert(agent), _inert(opponent), *cells])
    return text.getvalue()


def as_html(standings: Standings) -> str:
    par = 1 / standings.rules["num_players"]
    sections = []
    for heading, part in _parts(standings):
        header = [*_HEADER, *map(printable, part.agents)]
        lines = ["".join(_heading("col", words) for words in header)]
        for row, rates, cis in zip(_rows(part), part.win_rates, part.win_rate_cis, strict=True):
            rating, interval, *texts = map(html.escape, row[1:])
            cells = "".join(_cell(*each, par) for each in zip(texts, rates, cis, strict=True))
            lines.append(f"{_heading('row', row[0])}<td>{rating}</td><td>{interval}</td>{cells}")
        table = "".join(f"<tr>{line}</tr>\n" for line in lines)
        sections.append(f"<h2>{html.escape(heading)}</h2>\n<div><table>\n{table}</table></div>")
    page = Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    return page.substitute(
        title=html.escape(_title(standings)),
        method=_method(standings),
        scale=html.escape(" ".join([_scale(standings), *training_notes(standings.training_rules)])),
        sections="\n".join(sections),
        rules=html.escape(", ".join(f"{key}={value}" for key, value in standings.rules.items())),
        seed=standings.seed,
    )


def _parts(standings: Standings) -> list[tuple[str, Standings]]:
    """The plain figures and any adjusted ones, each as standings of their own, with a heading."""
    if standings.judge is None:
        return [("Cross-play", standings)]
    adjusted = {name: getattr(standings, f"adjusted_{name}") for name in _FIGURES}
    heading = f"With the luck taken out by {printable(standings.judge)}"
    return [("As played", standings), (heading, dataclasses.replace(standings, **adjusted))]


def _rows(standings: Standings) -> list[list[str]]:
    """Each agent's name, rating, interval and win rates, as every table prints them."""
    rows = []
    for i, name in enumerate(standings.agents):
        low, high = standings.rating_cis[i]
        if standings.anchors == [name]:
            rating = "0", "anchor"
        elif math.isinf(low) or math.isinf(high):
            rating = f"< {round(high):+}" if math.isinf(low) else f"> {round(low):+}", "a bound"
        else:
            rating = f"{round(standings.ratings[i]):+}", f"{round(low):+} to {round(high):+}"
        rates = ["-" if rate is None else f"{rate:.1%}" for rate in standings.win_rates[i]]
        rows.append([printable(name), *rating, *rates])
    return rows


def _title(standings: Standings) -> str:
    return f"Tournament of {table_in_words(standings.game, standings.rules)}"


def _method(standings: Standings) -> str:
    unclipped = " With the luck taken out, a rate is an estimate, and can pass 0% or 100%."
    return (
        f"Games won by the row, alone against the column; {standings.games:,} games a match, "
        f"par {1 / standings.rules['num_players']:.1%}.{unclipped if standings.judge else ''}"
    )


def _scale(standings: Standings) -> str:
    anchors = [printable(name) for name in standings.anchors]
    if len(anchors) in (0, len(standings.agents)):
        zero = "their mean"
    else:
        zero = anchors[0] if len(anchors) == 1 else f"the mean of {', '.join(anchors)}"
    swept = any(math.isinf(end) for ci in standings.rating_cis for end in ci)
    bounds = " A clean sweep gives only a bound." if swept else ""
    return f"Ratings are on the Elo scale, with {zero} at zero.{bounds}"


def _heading(scope: str, name: str) -> str:
    """A long name, such as a path, may wrap after its punctuation."""
    parts = "<wbr>".join(map(html.escape, re.split(r"(?<=[/\\_:.=,])", name)))
    return f'<th scope="{scope}" title="{html.escape(name)}"><span>{parts}</span></th>'


def _cell(text: str, rate: float | None, ci: Interval | None, par: float) -> str:
    if rate is None or ci is None:
        return "<td></td>"
    depth = min((rate - par) / (1 - par) if rate >= par else (par - rate) / par, 1)
    colour = " ".join(str(round(255 + depth * (c - 255))) for c in (_WIN if rate >= par else _LOSS))
    style = f"background: rgb({colour})"
    return f'<td style="{style}"><b>{text}</b><small>{ci[0]:.1%} to {ci[1]:.1%}</small></td>'


def _inert(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name
