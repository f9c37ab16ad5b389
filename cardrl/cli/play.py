"""Play a game in the terminal against any agents."""

import argparse
import itertools
import shlex
from pathlib import Path

from cardrl.checks import seed_of, whole
from cardrl.cli import options
from cardrl.cli.terminal import Terminal
from cardrl.errors import CardrlError
from cardrl.evaluation.human import HumanGame
from cardrl.files import as_path, writable_file
from cardrl.games import get_game


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument(
        "--opponent",
        action="append",
        metavar="AGENT",
        help=f"for all other seats, or repeated for each (default expert): {options.AGENT_HELP}",
    )
    parser.add_argument("--seat", type=int, default=0, metavar="N", help="yours (default 0)")
    parser.add_argument("--seed", type=int, metavar="N", help="fixes the deals")
    parser.add_argument("--remember", action="store_true", help="keep showing cards you have seen")
    parser.add_argument("--save", metavar="FILE", help="the replay (default runs/GAME-play-N.json)")


def run(given: argparse.Namespace) -> None:
    specs, seed = given.opponent or ["expert"], seed_of(given.seed)
    if (
        len(specs) > 1
        and given.players is None
        and "num_players" not in "".join(given.rule).lower()
    ):
        given.players = len(specs) + 1
    rules = options.rules_of(given)
    n = rules["num_players"]
    seat = whole("--seat", given.seat, 0, n - 1)
    if len(specs) not in (1, n - 1):
        raise CardrlError(f"give one --opponent, or one for each of the {n - 1} other seats")
    path = as_path(given.save) if given.save else _free_path(get_game(given.game).name)
    game = HumanGame(given.game, rules, seat, specs, seed, path)
    writable_file(path)
    farewell = ""
    try:
        Terminal(game, given.remember).play()
    except (EOFError, KeyboardInterrupt):
        farewell = "\nYou left the game.\n"
    finally:
        game.save()
        print(f"{farewell}To see it again: cardrl replay {shlex.quote(str(path))}")


def _free_path(game: str) -> Path:
    paths = (Path("runs") / f"{game}-play-{number}.json" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
