"""Play every agent against every other, and rate them."""

import argparse
import sys

from cardrl.cli import options
from cardrl.cli.evaluate import add_judge
from cardrl.evaluation import tournament
from cardrl.evaluation.standings import as_csv, as_html, as_json

_FILES = {"json": as_json, "csv": as_csv, "html": as_html}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("agents", metavar="AGENT", nargs="+", help=options.AGENT_HELP)
    options.add_match(parser)
    options.add_jobs(parser)
    add_judge(parser)
    parser.add_argument("--out", metavar="DIR", help="write tournament.json, .csv and .html here")
    options.add_force(parser)


def run(given: argparse.Namespace) -> None:
    rules = options.rules_of(given)
    names = [f"tournament.{suffix}" for suffix in _FILES]
    files = options.report_files(given, names, *given.agents)
    with options.agents_aside():
        standings = tournament(
            given.game,
            given.agents,
            given.games,
            seed=given.seed,
            jobs=given.jobs,
            progress=True,
            judge=given.judge,
            trust_code=given.trust_code,
            **rules,
        )
    try:
        reports = {path: _FILES[path.suffix[1:]](standings).encode() for path in files}
        options.write_reports(given, reports)
    finally:  # If the disk has filled meanwhile, the results are at least printed.
        print(as_json(standings).rstrip() if given.json else standings)
    if files:
        print(f"The report is {files[-1]}, beside its JSON and CSV.", file=sys.stderr)
