"""Grade every move of saved games, and list the mistakes."""

import argparse
import json

from cardrl.cli import options
from cardrl.evaluation import review


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE_OR_FOLDER", help="a replay, or a folder of them")
    parser.add_argument("--seat", type=int, metavar="N", help="judge only this seat")
    parser.add_argument(
        "--judge", default="master", metavar="AGENT", help="whose opinion it is (default master)"
    )
    options.add_trust(parser)
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )


def run(given: argparse.Namespace) -> None:
    with options.agents_aside():
        judged = review(
            given.file, given.judge, seat=given.seat, progress=True, trust_code=given.trust_code
        )
    print(json.dumps(judged.as_dict()) if given.json else judged)
