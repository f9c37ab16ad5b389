"""Play one agent against another, on every deal from every seat."""

import argparse
import json

from cardrl.cli import options
from cardrl.evaluation import evaluate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("agent", metavar="AGENT", help=f"takes one seat: {options.AGENT_HELP}")
    parser.add_argument("opponent", metavar="OPPONENT", help="takes all the others")
    options.add_match(parser)
    parser.add_argument("--replays", metavar="DIR", help="save every game in this folder")


def run(given: argparse.Namespace) -> None:
    with options.agents_aside():
        result = evaluate(
            given.game,
            given.agent,
            given.opponent,
            given.games,
            seed=given.seed,
            replays=given.replays,
            progress=True,
            **options.rules_of(given),
        )
    print(json.dumps(result.as_dict()) if given.json else result)
