"""Tell a saved game move by move, and check its result."""

import argparse
import itertools
from collections.abc import Iterator

from cardrl.agents.loading import files_of, load_player
from cardrl.cli import options
from cardrl.common.checks import check_int, number
from cardrl.common.files import check_output, write_whole
from cardrl.core.table import Table
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import CardrlError, import_extra
from cardrl.evaluation.probabilities import probabilities_in
from cardrl.render import ansi
from cardrl.render.page import replay_page
from cardrl.render.story import Beat, retell

MAX_FRAMES = 3000
USUAL_FPS = 1.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a replay")
    parser.add_argument("--seat", type=int, metavar="N", help="show only what this seat knew")
    parser.add_argument("--tables", action="store_true", help="draw the table after every move")
    parser.add_argument("--round", type=int, metavar="N", help="show only this round")
    parser.add_argument("--gif", metavar="FILE", help="write an animation instead of the words")
    parser.add_argument(
        "--fps", type=float, metavar="N", help=f"its moves a second (default {USUAL_FPS})"
    )
    parser.add_argument("--html", metavar="FILE", help="write a page instead of the words")
    parser.add_argument(
        "--agent", metavar="AGENT", help="show on the page how likely it is to make each move"
    )
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    replay = load_replay(given.file)
    _check(replay, given)
    makers = {path: make for path, make in ((given.html, _page), (given.gif, _gif)) if path}
    inputs = given.file, *files_of(given.agent)
    for path, kind, other in ((given.html, ".html", given.gif), (given.gif, ".gif", None)):
        if path is not None:
            check_output(path, *inputs, other, kind=kind)
    for path, content in [(path, make(replay, given)) for path, make in makers.items()]:
        write_whole(path, content)
    if given.gif:
        print(f"Saved {given.gif}, with {_count(replay, given)} moves.")
    if given.html:
        print(f"Saved {given.html}. Open it in a browser.")
    if not makers:
        for beat in _beats(replay, given):
            print(*beat.words(), sep="\n")
            if given.tables:
                print(f"\n{ansi.draw(beat.frame(), options.wants_colour(), last_move=False)}\n")
    unfinished = "" if replay.result["finished"] else "The game was left unfinished. "
    print(f"{unfinished}The result matches the record.")


def _check(replay: Replay, given: argparse.Namespace) -> None:
    if given.fps is not None:
        number("--fps", given.fps, 0.1, 50)
    if given.seat is not None:
        check_int("--seat", given.seat, 0, replay.rules["num_players"] - 1)
    last_round = replay.play().table.view(0)["round"]
    if given.round is not None:
        check_int("--round", given.round, 1, last_round)
    if given.gif and _count(replay, given) > MAX_FRAMES:
        raise CardrlError(f"a GIF holds at most {MAX_FRAMES:,} moves: choose a --round")
    if given.agent and not given.html:
        raise CardrlError("--agent needs --html, since its probabilities are shown on the page")
    if given.tables and (given.gif or given.html):
        raise CardrlError("--tables draws in the terminal, so it cannot go with --gif or --html")
    if given.fps is not None and not given.gif:
        raise CardrlError("--fps needs --gif, whose speed it sets")
    if given.trust_code and not given.agent:
        raise CardrlError("--trust-code needs --agent, whose code it lets run")


def _beats(replay: Replay, given: argparse.Namespace) -> Iterator[Beat]:
    return (beat for beat in retell(replay, given.seat) if given.round in (None, beat.round))


def _count(replay: Replay, given: argparse.Namespace) -> int:
    """It stops just past the limit."""
    return sum(1 for _ in itertools.islice(_beats(replay, given), MAX_FRAMES + 1))


def _gif(replay: Replay, given: argparse.Namespace) -> bytes | str:
    picture = import_extra("cardrl.render.picture", "render", "A GIF")
    return picture.animate(
        (beat.frame() for beat in _beats(replay, given)), 1 / (given.fps or USUAL_FPS)
    )


def _page(replay: Replay, given: argparse.Namespace) -> bytes | str:
    if not given.agent:
        return replay_page(replay, given.seat, only_round=given.round)
    with options.agents_aside():
        table = Table.dealt_as(replay)
        player = load_player(given.agent, table.game, table.options, 0, given.trust_code)
        odds = probabilities_in(replay, player)
    return replay_page(
        replay, given.seat, only_round=given.round, probabilities=odds, judge=given.agent
    )
