"""Play every agent against every other, and rate them."""

import argparse
import sys

from cardrl.agents.loading import files_of
from cardrl.cli import options
from cardrl.cli.evaluate import add_judge
from cardrl.errors import CardrlError
from cardrl.evaluation import tournament
from cardrl.evaluation.standings import as_csv, as_html, as_json
from cardrl.files import as_path, check_output, write_whole

_FILES = {"json": as_json, "csv": as_csv, "html": as_html}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("agents", metavar="AGENT", nargs="+", help=options.AGENT_HELP)
    options.add_match(parser)
    add_judge(parser)
    parser.add_argument("--out", metavar="DIR", help="write tournament.json, .csv and .html here")
    options.add_force(parser)


def run(given: argparse.Namespace) -> None:
    rules = options.rules_of(given)
    if given.force and given.out is None:
        raise CardrlError("--force needs --out, whose files it replaces")
    inputs = [file for spec in (*given.agents, given.judge) for file in files_of(spec)]
    files = {
        suffix: check_output(
            as_path(given.out) / f"tournament.{suffix}",
            *inputs,
            force=given.force,
            kind=".html" if suffix == "html" else None,
        )
        for suffix in (_FILES if given.out is not None else ())
    }
    with options.agents_aside():
        standings = tournament(
            given.game,
            given.agents,
            given.games,
            seed=given.seed,
            progress=True,
            judge=given.judge,
            trust_code=given.trust_code,
            **rules,
        )
    try:
        for suffix, path in files.items():
            write_whole(path, _FILES[suffix](standings))
    finally:  # If the disk has filled meanwhile, the results are at least printed.
        print(as_json(standings).rstrip() if given.json else standings)
    if files:
        print(f"The report is {files['html']}, beside its JSON and CSV.", file=sys.stderr)
