"""A tournament's standings as a terminal table, JSON, CSV and a page."""

import csv
import dataclasses
import html
import io
import json
from pathlib import Path
from string import Template

from cardrl.evaluation.intervals import Interval
from cardrl.evaluation.tournament import Standings

_FORMULA_STARTS = ("=", "+", "-", "@")
_WIN, _LOSS = (33, 102, 172), (190, 64, 38)


def as_json(standings: Standings) -> str:
    header = {"format": "cardrl-tournament", "version": 1}
    return json.dumps(header | dataclasses.asdict(standings), indent=2) + "\n"


def as_text(standings: Standings) -> str:
    count = len(standings.agents)
    rows = [["", "agent", "rating", "95% interval", *(f"vs {i + 1}" for i in range(count))]]
    for i, name in enumerate(standings.agents):
        rates = ["-" if rate is None else f"{rate:.1%}" for rate in standings.win_rates[i]]
        rating, (low, high) = standings.ratings[i], standings.rating_cis[i]
        rows.append(
            [str(i + 1), _printable(name), f"{rating:+.0f}", f"{low:+.0f} to {high:+.0f}", *rates]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            c.ljust(w) if i == 1 else c.rjust(w)
            for i, (c, w) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    return "\n".join([_title(standings), _method(standings), "", *lines])


def as_csv(standings: Standings) -> str:
    """One row for each agent and opponent."""
    text = io.StringIO()
    writer = csv.writer(text)
    wins, rating = (
        ["win_rate", "win_rate_low", "win_rate_high"],
        ["rating", "rating_low", "rating_high"],
    )
    writer.writerow(["agent", "opponent", "games", *wins, *rating])
    for i, agent in enumerate(standings.agents):
        for j, opponent in enumerate(standings.agents):
            if (rate := standings.win_rates[i][j]) is not None and (
                ci := standings.win_rate_cis[i][j]
            ):
                numbers = [rate, *ci, standings.ratings[i], *standings.rating_cis[i]]
                cells = [_inert(agent), _inert(opponent), standings.games]
                writer.writerow([*cells, *(round(number, 5) for number in numbers)])
    return text.getvalue()


def as_html(standings: Standings) -> str:
    names = [html.escape(_printable(name)) for name in standings.agents]
    par = 1 / standings.rules["num_players"]
    matrix = [
        f'<tr><th scope="row">{name}</th>'
        + "".join(_cell(rate, ci, par) for rate, ci in zip(rates, cis, strict=True))
        + "</tr>"
        for name, rates, cis in zip(names, standings.win_rates, standings.win_rate_cis, strict=True)
    ]
    ratings = [
        f'<tr><th scope="row">{name}</th><td>{rating:+.0f}</td>'
        f"<td>{low:+.0f} to {high:+.0f}</td></tr>"
        for name, rating, (low, high) in zip(
            names, standings.ratings, standings.rating_cis, strict=True
        )
    ]
    return Template(Path(__file__).with_name("report.html").read_text(encoding="utf-8")).substitute(
        title=_title(standings),
        method=_method(standings),
        columns="".join(f'<th scope="col">{name}</th>' for name in names),
        matrix="\n".join(matrix),
        ratings="\n".join(ratings),
        rules=html.escape(", ".join(f"{key}={value}" for key, value in standings.rules.items())),
        seed=standings.seed,
    )


def _title(standings: Standings) -> str:
    return f"{standings.game.capitalize()} tournament, {standings.rules['num_players']} players"


def _method(standings: Standings) -> str:
    return (
        f"Games won by the row, alone against the column; {standings.games:,} games a match, "
        f"par {1 / standings.rules['num_players']:.1%}."
    )


def _cell(rate: float | None, ci: Interval | None, par: float) -> str:
    if rate is None or ci is None:
        return "<td></td>"
    depth = (rate - par) / (1 - par) if rate >= par else (par - rate) / par
    colour = " ".join(str(round(255 + depth * (c - 255))) for c in (_WIN if rate >= par else _LOSS))
    style = f"background: rgb({colour}); color: {'#fff' if depth > 0.75 else '#111'}"
    return f'<td style="{style}"><b>{rate:.1%}</b><small>{ci[0]:.1%} to {ci[1]:.1%}</small></td>'


def _printable(name: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def _inert(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    name = _printable(name)
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name
