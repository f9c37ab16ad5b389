"""Play one agent against another, on every deal from every seat."""

import argparse
import json

from cardrl.cli import options
from cardrl.evaluation import evaluate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("agent", metavar="AGENT", help=f"takes one seat: {options.AGENT_HELP}")
    parser.add_argument("opponent", metavar="OPPONENT", help="takes all the others")
    parser.add_argument(
        "others", metavar="OPPONENT", nargs="*", help="or give one for each other seat, in order"
    )
    options.add_match(parser)
    add_judge(parser)
    parser.add_argument("--replays", metavar="DIR", help="save every game in this folder")


def add_judge(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--judge", metavar="AGENT", help="also give figures with the luck taken out, as by master"
    )
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    with options.agents_aside():
        result = evaluate(
            given.game,
            given.agent,
            [given.opponent, *given.others] if given.others else given.opponent,
            given.games,
            seed=given.seed,
            replays=given.replays,
            progress=True,
            judge=given.judge,
            trust_code=given.trust_code,
            **options.rules_of(given),
        )
    print(json.dumps(result.as_dict()) if given.json else result)
