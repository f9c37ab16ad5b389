"""Compare groups of training runs, with the spread between their seeds."""

import argparse
import json
import sys

from cardrl.cli import options
from cardrl.errors import CardrlError, import_extra
from cardrl.files import writable_folder, write_whole


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("groups", metavar="DIR", nargs="+", help="a folder of runs, or one run")
    parser.add_argument(
        "--opponent", default="expert", metavar="AGENT", help="whom each plays (default expert)"
    )
    options.add_match(parser)
    parser.add_argument("--judge", metavar="AGENT", help="also take the luck out, by this agent")
    parser.add_argument("--out", metavar="DIR", help="write comparison.json and curves.png here")
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    import_extra("torch", "train", "Comparing runs")
    from cardrl_baselines import comparison

    if len(set(given.groups)) < len(given.groups):
        raise CardrlError("name each folder once")
    groups = [comparison.Group.find(path) for path in given.groups]
    folder = None if given.out is None else writable_folder(given.out)
    with options.agents_aside():
        report = comparison.compare(
            groups, given.opponent, given.games, given.seed, given.judge, given.trust_code
        )
    if folder is not None:
        write_whole(folder / "comparison.json", json.dumps(report, indent=2) + "\n")
        comparison.draw_curves(groups, folder / "curves.png")
        print(f"The curves are {folder / 'curves.png'}, beside the JSON.", file=sys.stderr)
    print(json.dumps(report) if given.json else comparison.as_text(report))
