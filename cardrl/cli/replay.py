"""Tell a saved game move by move, and check its result."""

import argparse

from cardrl.checks import number, whole
from cardrl.cli import options
from cardrl.envs.replay import load_replay
from cardrl.errors import CardrlError, import_extra
from cardrl.files import write_whole
from cardrl.render import ansi
from cardrl.render.story import Narrator

MAX_FRAMES = 3000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a replay")
    parser.add_argument("--seat", type=int, metavar="N", help="show only what this seat knew")
    parser.add_argument("--tables", action="store_true", help="draw the table after every move")
    parser.add_argument("--round", type=int, metavar="N", help="show only this round")
    parser.add_argument("--gif", metavar="FILE", help="write an animation instead of the words")
    parser.add_argument("--fps", type=float, default=1.5, metavar="N", help="its moves a second")


def run(given: argparse.Namespace) -> None:
    replay, pace = load_replay(given.file), number("--fps", given.fps, 0.1, 50)
    if given.seat is not None:
        whole("--seat", given.seat, 0, replay.rules["num_players"] - 1)
    picture = import_extra("cardrl.render.picture", "render", "A GIF") if given.gif else None
    narrator, frames, round_now = None, [], 1
    for env in replay.steps():
        narrator = narrator or Narrator(env.table, given.seat)
        rounds = round_now, (round_now := env.infos["player_0"]["round"])
        if not (news := narrator.news()) or given.round not in (None, *rounds):
            continue
        if picture is None:
            print("\n".join(news))
            if given.tables:
                print(f"\n{ansi.draw(narrator.frame(), options.wants_colour(), last_move=False)}\n")
        elif given.round in (None, round_now):
            frames.append(narrator.frame())
            if len(frames) > MAX_FRAMES:
                raise CardrlError(f"a GIF holds at most {MAX_FRAMES:,} moves: choose a --round")
    replay.check(env)
    if given.round is not None:
        whole("--round", given.round, 1, round_now)
    if picture is not None:
        write_whole(given.gif, picture.animate(frames, 1 / pace))
        print(f"Saved {given.gif}, with {len(frames)} moves.")
    unfinished = "" if replay.result["finished"] else "The game was left unfinished. "
    print(f"{unfinished}The result matches the record.")
