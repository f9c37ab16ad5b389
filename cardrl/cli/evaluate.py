"""Play one agent against another, on every deal from every seat."""

import argparse
import json

from cardrl.agents.loading import load_agent
from cardrl.cli import options
from cardrl.evaluation import evaluate


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument("agent", metavar="AGENT", help=f"takes one seat: {options.AGENT_HELP}")
    parser.add_argument("opponent", metavar="OPPONENT", help="takes all the others")
    parser.add_argument(
        "others", metavar="OPPONENT", nargs="*", help="or one for each; that implies --players"
    )
    options.add_match(parser)
    options.add_seating(parser)
    options.add_jobs(parser)
    add_judge(parser)
    parser.add_argument("--replays", metavar="DIR", help="save every game in this folder")
    parser.add_argument(
        "--temperature", type=float, metavar="T", help="the first agent samples its moves at this"
    )
    parser.add_argument(
        "--illegal",
        default="raise",
        metavar="MODE",
        help="substitute plays a random move for an illegal one, and reports how often",
    )


def add_judge(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--judge", metavar="AGENT", help="also give figures with the luck taken out, as by master"
    )
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    agent = given.agent
    rules = options.rules_of(given, 1 + len(given.others))
    with options.agents_aside():
        if given.temperature is not None:
            agent = load_agent(
                agent,
                given.game,
                temperature=given.temperature,
                trust_code=given.trust_code,
                **rules,
            )
        result = evaluate(
            given.game,
            agent,
            [given.opponent, *given.others] if given.others else given.opponent,
            given.games,
            seed=given.seed,
            seating=given.seating,
            jobs=given.jobs,
            replays=given.replays,
            progress=True,
            judge=given.judge,
            trust_code=given.trust_code,
            illegal=given.illegal,
            **rules,
        )
    print(json.dumps(result.as_dict()) if given.json else result)
