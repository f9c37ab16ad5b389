"""Grade every move of saved games, and list the mistakes."""

import argparse
import json
import sys
from pathlib import Path

from cardrl.agents.loading import files_of
from cardrl.cli import options
from cardrl.common.files import check_output, write_whole
from cardrl.errors import CardrlError
from cardrl.evaluation.replay_folders import replay_files
from cardrl.evaluation.reviewing import review, review_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE_OR_FOLDER", help="a replay, or a folder of them")
    parser.add_argument("--seat", type=int, metavar="N", help="judge only this seat")
    parser.add_argument(
        "--judge", default="master", metavar="AGENT", help="whose opinion it is (default master)"
    )
    options.add_trust(parser)
    options.add_jobs(parser)
    options.add_json(parser)
    parser.add_argument("--html", metavar="FILE", help="also write one game's review as a page")


def run(given: argparse.Namespace) -> None:
    page = None if given.html is None else _page_file(given)
    with options.agents_aside():
        judged = review(
            given.file,
            given.judge,
            seat=given.seat,
            jobs=given.jobs,
            progress=True,
            trust_code=given.trust_code,
        )
    try:
        if page is not None:
            write_whole(page, review_page(judged))
    finally:  # If the page cannot be made, the review is at least printed.
        print(json.dumps(judged.as_dict()) if given.json else judged)
    if page is not None:
        print(f"Saved {page}. Open it in a browser.", file=sys.stderr)


def _page_file(given: argparse.Namespace) -> Path:
    first, *others = replay_files(given.file)
    if others:
        raise CardrlError(f"--html shows one game, but {given.file} holds {len(others) + 1:,}")
    return check_output(given.html, first, *files_of(given.judge), kind=".html")
