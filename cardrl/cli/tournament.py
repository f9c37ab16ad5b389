"""Play every agent against every other, and rate them."""

import argparse
import sys

from cardrl.cli import options
from cardrl.evaluation import reports, tournament
from cardrl.files import make_folder, write_whole

_FILES = {"json": reports.as_json, "csv": reports.as_csv, "html": reports.as_html}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("agents", metavar="AGENT", nargs="+", help=options.AGENT_HELP)
    options.add_match(parser)
    parser.add_argument("--out", metavar="DIR", help="write tournament.json, .csv and .html here")


def run(given: argparse.Namespace) -> None:
    rules = options.rules_of(given)
    folder = None if given.out is None else make_folder(given.out)
    with options.agents_aside():
        standings = tournament(
            given.game, given.agents, given.games, seed=given.seed, progress=True, **rules
        )
    print(reports.as_json(standings).rstrip() if given.json else reports.as_text(standings))
    if folder is not None:
        for suffix, report in _FILES.items():
            write_whole(folder / f"tournament.{suffix}", report(standings))
        print(
            f"The report is {folder / 'tournament.html'}, beside its JSON and CSV.", file=sys.stderr
        )
