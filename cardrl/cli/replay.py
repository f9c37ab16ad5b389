"""Tell a saved game move by move, and check its result."""

import argparse
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path

from cardrl.checks import number, whole
from cardrl.cli import options
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import CardrlError, import_extra
from cardrl.files import as_path, writable_file, write_whole
from cardrl.render import ansi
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
        "--fps", type=float, default=USUAL_FPS, metavar="N", help="its moves a second"
    )


def run(given: argparse.Namespace) -> None:
    replay = load_replay(given.file)
    _check(replay, given)
    if given.gif:
        picture = import_extra("cardrl.render.picture", "render", "A GIF")
        count = sum(1 for _ in itertools.islice(_beats(replay, given), MAX_FRAMES + 1))
        if count > MAX_FRAMES:
            raise CardrlError(f"a GIF holds at most {MAX_FRAMES:,} moves: choose a --round")
        path, frames = _output(given.gif, given), (beat.frame() for beat in _beats(replay, given))
        write_whole(path, picture.animate(frames, 1 / given.fps))
        print(f"Saved {given.gif}, with {count} moves.")
    else:
        for beat in _beats(replay, given):
            print(*beat.words(), sep="\n")
            if given.tables:
                print(f"\n{ansi.draw(beat.frame(), options.wants_colour(), last_move=False)}\n")
    unfinished = "" if replay.result["finished"] else "The game was left unfinished. "
    print(f"{unfinished}The result matches the record.")


def _check(replay: Replay, given: argparse.Namespace) -> None:
    number("--fps", given.fps, 0.1, 50)
    if given.seat is not None:
        whole("--seat", given.seat, 0, replay.rules["num_players"] - 1)
    last_round = replay.play().table.view(0)["round"]
    if given.round is not None:
        whole("--round", given.round, 1, last_round)
    if given.tables and given.gif:
        warnings.warn("--tables has no effect on a file", stacklevel=1)
    if given.fps != USUAL_FPS and not given.gif:
        warnings.warn("--fps has no effect without --gif", stacklevel=1)


def _output(path: str, given: argparse.Namespace) -> Path:
    if as_path(path).resolve() == as_path(given.file).resolve():
        raise CardrlError(f"{path} is the replay itself: choose another name")
    return writable_file(path)


def _beats(replay: Replay, given: argparse.Namespace) -> Iterator[Beat]:
    return (beat for beat in retell(replay, given.seat) if given.round in (None, beat.round))
