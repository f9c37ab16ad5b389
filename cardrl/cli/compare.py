"""Compare groups of training runs, with the spread between their seeds."""

import argparse
import json
import sys

from cardrl.cli import options
from cardrl.common.files import as_path, write_whole
from cardrl.errors import CardrlError, import_extra
from cardrl.evaluation import compare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("groups", metavar="DIR", nargs="+", help="a folder of runs, or one run")
    parser.add_argument(
        "--opponent", default="expert", metavar="AGENT", help="whom each plays (default expert)"
    )
    options.add_match(parser)
    parser.add_argument("--judge", metavar="AGENT", help="also take the luck out, by this agent")
    parser.add_argument("--out", metavar="DIR", help="write comparison.json and curves.png here")
    options.add_force(parser)
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    import_extra("torch", "train", "Comparing runs")
    from cardrl_baselines import comparison

    if len({as_path(path).resolve() for path in given.groups}) < len(given.groups):
        raise CardrlError("name each folder once")
    groups = [comparison.Group.find(path) for path in given.groups]
    game, rules = comparison.table_of(groups)
    files = options.report_files(given, ["comparison.json", "curves.png"], given.opponent)
    with options.agents_aside():
        compared = compare(
            game,
            {group.name: [run.policy for run in group.runs] for group in groups},
            given.opponent,
            given.games,
            seed=given.seed,
            judge=given.judge,
            progress=True,
            trust_code=given.trust_code,
            **rules,
        )
    try:
        if files:
            write_whole(files[0], json.dumps(compared.as_dict(), indent=2) + "\n")
            comparison.draw_curves(groups, files[1])
            print(f"The curves are {files[1]}, beside the JSON.", file=sys.stderr)
    finally:  # If the disk has filled meanwhile, the results are at least printed.
        print(json.dumps(compared.as_dict()) if given.json else compared)
