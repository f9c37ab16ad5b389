"""Play a game against any agents, in the terminal or in a browser."""

import argparse
import contextlib
import itertools
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from cardrl.checks import seed_of, whole
from cardrl.cli import options
from cardrl.cli.terminal import Terminal
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError, import_extra
from cardrl.evaluation.human import HumanGame
from cardrl.files import as_path, writable_file
from cardrl.web.session import Session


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
    parser.add_argument("--web", action="store_true", help="play in a browser, by clicking cards")
    parser.add_argument("--port", type=int, metavar="N", help="for --web (default any free one)")
    options.add_trust(parser)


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
    if given.port is not None and not given.web:
        raise CardrlError("--port needs --web")
    port = whole("--port", given.port or 0, 0, 65535)
    path = as_path(given.save) if given.save else _free_path(get_game(given.game).name)
    game = HumanGame(given.game, rules, seat, specs, seed, path, given.trust_code)
    if not given.web:
        with _saved(game):
            Terminal(game, given.remember).play()
        return
    server = import_extra("cardrl.web.server", "web", "Playing in a browser")
    session = Session(game, given.remember)
    with server.serving(session, port) as address, _saved(game):
        print(f"Open {address} to play. Ctrl-C saves the game and stops.", flush=True)
        _host(session)


@contextlib.contextmanager
def _saved(game: HumanGame) -> Iterator[None]:
    """However the game ends, save it, and only then say so."""
    writable_file(game.path)
    farewell = ""
    try:
        yield
    except (EOFError, KeyboardInterrupt):
        farewell = "\n" if game.over else "\nYou left the game.\n"
    finally:
        game.save()
        print(f"{farewell}To see it again: cardrl replay {shlex.quote(str(game.path))}")


def _host(session: Session) -> None:
    """Play, then keep the page alive until Ctrl-C, for the review or for an error's report."""
    try:
        session.play()
    except CardrlError:
        session.game.save()
        _idle("The game cannot go on, and the page says why.")
        raise
    _idle("The game is over, and saved.")


def _idle(news: str) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        print(f"{news} Ctrl-C stops.", flush=True)
        while True:
            time.sleep(60)


def _free_path(game: str) -> Path:
    paths = (Path("runs") / f"{game}-play-{number}.json" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
