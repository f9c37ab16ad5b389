"""Compare groups of training runs, with the spread between their seeds."""

import argparse
import json
import sys
from itertools import combinations

from cardrl.cli import options
from cardrl.common.files import as_path
from cardrl.errors import CardrlError, import_extra
from cardrl.evaluation import compare


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("groups", metavar="DIR", nargs="+", help="a folder of runs, or one run")
    parser.add_argument(
        "--opponent",
        nargs="+",
        default=["expert"],
        metavar="AGENT",
        help="whom each plays (default expert), or one agent for each other seat",
    )
    options.add_match(parser)
    options.add_seating(parser)
    options.add_jobs(parser)
    parser.add_argument("--judge", metavar="AGENT", help="also take the luck out, by this agent")
    parser.add_argument("--out", metavar="DIR", help="write comparison.json and curves.png here")
    options.add_force(parser)
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    import_extra("torch", "train", "Comparing runs")
    from cardrl_baselines import comparison

    groups = [comparison.Group.find(path) for path in given.groups]
    if any(as_path(one).samefile(as_path(other)) for one, other in combinations(given.groups, 2)):
        raise CardrlError("name each folder once")
    game, rules = comparison.table_of(groups)
    files = options.report_files(given, ["comparison.json", "curves.png"], *given.opponent)
    with options.agents_aside():
        compared = compare(
            game,
            {group.name: [run.policy for run in group.runs] for group in groups},
            given.opponent if given.opponent[1:] else given.opponent[0],
            given.games,
            seed=given.seed,
            seating=given.seating,
            jobs=given.jobs,
            judge=given.judge,
            progress=True,
            trust_code=given.trust_code,
            **rules,
        )
    try:
        if files:
            report = json.dumps(compared.as_dict(), indent=2) + "\n"
            curves = comparison.draw_curves(groups)
            options.write_reports(given, {files[0]: report.encode(), files[1]: curves})
            print(f"The curves are {files[1]}, beside the JSON.", file=sys.stderr)
    finally:  # If the disk has filled meanwhile, the results are at least printed.
        print(json.dumps(compared.as_dict()) if given.json else compared)
