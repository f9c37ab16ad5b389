"""A tournament's standings as a terminal table, JSON, CSV and a page."""

import csv
import html
import io
import json
import math
from pathlib import Path
from string import Template

from cardrl.evaluation.intervals import Interval
from cardrl.evaluation.text import columns, printable
from cardrl.evaluation.tournament import Standings, parts, rating_in_words

_FORMULA_STARTS = ("=", "+", "-", "@")
_WIN, _LOSS = (33, 102, 172), (190, 64, 38)
_CSV_FIGURES = [f"{name}{end}" for name in ("win_rate", "rating") for end in ("", "_low", "_high")]


def as_json(standings: Standings) -> str:
    """JSON has no infinity, so an open end of an interval is `null`."""
    entries = {key: value for key, value in vars(standings).items() if value is not None}
    for key in entries.keys() & {"rating_cis", "adjusted_rating_cis"}:
        entries[key] = [[end if math.isfinite(end) else None for end in ci] for ci in entries[key]]
    return json.dumps({"format": "cardrl-tournament", "version": 2} | entries, indent=2) + "\n"


def as_text(standings: Standings) -> str:
    lines = [_title(standings), _method(standings), _scale(standings)]
    for heading, part in parts(standings):
        against = [f"vs {i + 1}" for i in range(len(part.agents))]
        rows = [["", "agent", "rating", "95% interval", *against]]
        for i, name in enumerate(part.agents):
            rates = ["-" if rate is None else f"{rate:.1%}" for rate in part.win_rates[i]]
            rows.append([str(i + 1), printable(name), *rating_in_words(part, i), *rates])
        lines += ["", *([heading] if standings.judge else []), *columns(rows, left=1)]
    return "\n".join(lines)


def as_csv(standings: Standings) -> str:
    """One row for each agent and opponent. An open end of an interval is left empty."""
    text, every = io.StringIO(), [part for _, part in parts(standings)]
    writer = csv.writer(text)
    figures = [kind + name for kind in ("", "adjusted_")[: len(every)] for name in _CSV_FIGURES]
    writer.writerow(["agent", "opponent", "games", *figures])
    for i, agent in enumerate(standings.agents):
        for j, opponent in enumerate(standings.agents):
            numbers: list[float] = []
            for part in every:
                if (rate := part.win_rates[i][j]) is not None and (ci := part.win_rate_cis[i][j]):
                    numbers += [rate, *ci, part.ratings[i], *part.rating_cis[i]]
            if numbers:
                cells = [round(number, 5) if math.isfinite(number) else "" for number in numbers]
                writer.writerow([_inert(agent), _inert(opponent), standings.games, *cells])
    return text.getvalue()


def as_html(standings: Standings) -> str:
    sections = [
        _template("report_part.html").substitute(
            heading=html.escape(heading),
            method=_method(part),
            scale=html.escape(_scale(part)),
            **_html_rows(part),
        )
        for heading, part in parts(standings)
    ]
    return _template("report.html").substitute(
        title=_title(standings),
        sections="".join(sections),
        rules=html.escape(", ".join(f"{key}={value}" for key, value in standings.rules.items())),
        seed=standings.seed,
    )


def _html_rows(standings: Standings) -> dict[str, str]:
    names = [html.escape(printable(name)) for name in standings.agents]
    par = 1 / standings.rules["num_players"]
    matrix = [
        f'<tr><th scope="row">{name}</th>'
        + "".join(_cell(rate, ci, par) for rate, ci in zip(rates, cis, strict=True))
        + "</tr>"
        for name, rates, cis in zip(names, standings.win_rates, standings.win_rate_cis, strict=True)
    ]
    ratings = [
        f'<tr><th scope="row">{name}</th>'
        + "".join(f"<td>{html.escape(words)}</td>" for words in rating_in_words(standings, i))
        + "</tr>"
        for i, name in enumerate(names)
    ]
    return {
        "columns": "".join(f'<th scope="col">{name}</th>' for name in names),
        "matrix": "\n".join(matrix),
        "ratings": "\n".join(ratings),
    }


def _template(name: str) -> Template:
    return Template(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _title(standings: Standings) -> str:
    return f"{standings.game.capitalize()} tournament, {standings.rules['num_players']} players"


def _method(standings: Standings) -> str:
    return (
        f"Games won by the row, alone against the column; {standings.games:,} games a match, "
        f"par {1 / standings.rules['num_players']:.1%}."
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


def _cell(rate: float | None, ci: Interval | None, par: float) -> str:
    if rate is None or ci is None:
        return "<td></td>"
    depth = min((rate - par) / (1 - par) if rate >= par else (par - rate) / par, 1)
    colour = " ".join(str(round(255 + depth * (c - 255))) for c in (_WIN if rate >= par else _LOSS))
    style = f"background: rgb({colour}); color: {'#fff' if depth > 0.75 else '#111'}"
    return f'<td style="{style}"><b>{rate:.1%}</b><small>{ci[0]:.1%} to {ci[1]:.1%}</small></td>'


def _inert(name: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) else name
