"""Play a game against any agents, in the terminal or in a browser."""

import argparse
import contextlib
import itertools
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from cardrl.agents.loading import identity_of, names_code
from cardrl.cli import options
from cardrl.cli.terminal import Terminal
from cardrl.common.checks import check_int, seed_of
from cardrl.common.commands import command_line
from cardrl.common.files import as_path, check_output
from cardrl.core.registry import get_game
from cardrl.core.replay_file import GameRecord
from cardrl.envs.aec import CardEnv
from cardrl.envs.replay import Replay, load_replay
from cardrl.errors import CardrlError, import_extra
from cardrl.play.human import HUMAN, HumanGame
from cardrl.play.web.session import Session

FOLDER = Path("runs")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument(
        "--opponent",
        action="append",
        metavar="AGENT",
        help=f"for all other seats, or repeated for each (default expert): {options.AGENT_HELP}",
    )
    parser.add_argument("--seat", type=int, metavar="N", help="yours (default 0)")
    parser.add_argument("--seed", type=int, metavar="N", help="fixes the deals")
    parser.add_argument("--remember", action="store_true", help="keep showing cards you have seen")
    parser.add_argument("--save", metavar="FILE", help="the replay (default runs/GAME-play-N.json)")
    parser.add_argument(
        "--resume",
        nargs="?",
        const=True,
        metavar="FILE",
        help="continue a saved game (default the latest unfinished one, here or in runs/)",
    )
    parser.add_argument("--web", action="store_true", help="play in a browser, by clicking cards")
    parser.add_argument("--port", type=int, metavar="N", help="for --web (default any free one)")
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    if given.port is not None and not given.web:
        raise CardrlError("--port needs --web")
    port = check_int("--port", given.port or 0, 0, 65535)
    name = get_game(given.game).name
    source = given.resume
    if source is True:
        source = given.save or _latest_unfinished(name)
    record = _dealt(given) if source is None else _resumed(source, name, given)
    path = as_path(given.save or source or _free_path(name))
    encoding = options.rules_of(given).get("encoding", "features")
    game = HumanGame(record, path, given.trust_code, encoding)
    is_source = source is not None and path.exists() and path.samefile(as_path(source))
    advice = "pass --resume to continue the game in it, or --save another file"
    with contextlib.ExitStack() as stack:
        if given.web:
            server = import_extra("cardrl.play.web.server", "web", "Playing in a browser")
            session = Session(game, given.remember)
            address = stack.enter_context(server.serving(session, port))
        stack.enter_context(_locked(path))
        check_output(path, force=is_source, advice=advice)
        if is_source and load_replay(path) != record:
            raise CardrlError(f"{path} has just been changed by another command: try again")
        stack.enter_context(_saved(game, given))
        if source is not None:
            print(f"Continuing {source}.", file=sys.stderr)
        if given.web:
            print(f"Open {address} to play. Ctrl-C saves the game and stops.", flush=True)
            _host(session)
        else:
            Terminal(game, given.remember).play()


def _dealt(given: argparse.Namespace) -> GameRecord:
    specs = given.opponent or ["expert"]
    if len(specs) > 1 and given.players is None and "num_players" not in _named_rules(given):
        given.players = len(specs) + 1
    env = CardEnv(given.game, **options.rules_of(given))
    env.reset(seed=seed_of(given.seed))
    n = len(env.agents)
    seat = check_int("--seat", given.seat or 0, 0, n - 1)
    return env.table.record().played_by(_seated(specs, seat, n))


def _seated(specs: list[str], seat: int, n: int) -> list[str]:
    """Who has each seat. Opponents sit in turn after the person, and a single one fills all."""
    if len(specs) not in (1, n - 1):
        raise CardrlError(f"give one --opponent, or one for each of the {n - 1} other seats")
    if HUMAN in specs:
        raise CardrlError(f"only one person can play: for a file of that name, write ./{HUMAN}")
    return [HUMAN if s == seat else specs[((s - seat) % n - 1) % len(specs)] for s in range(n)]


def _named_rules(given: argparse.Namespace) -> set[str]:
    names = {key.partition(".")[0] for key in options.assignments("--rule", given.rule)}
    return names if given.players is None else names | {"num_players"}


def _resumed(source: str | Path, name: str, given: argparse.Namespace) -> GameRecord:
    """A saved game that can go on. The command may repeat its settings, but not change them."""
    record = load_replay(source)
    record.play()
    if fault := _why_not_resumable(record, name):
        raise CardrlError(f"{source} cannot be continued: {fault}")
    assert record.players is not None
    seat = record.players.index(HUMAN)
    parse = get_game(name).options.parse
    asked = vars(parse(options.rules_of(given)))
    rules = vars(parse(record.rules))
    named = _named_rules(given) - {"encoding"}
    named |= {"rounds"} if "target" in named else set()  # A target alone lifts the rounds.
    settings = {
        "--seed": (given.seed, record.seed),
        "--seat": (given.seat, seat),
        **{key: (asked[key], rules[key]) for key in sorted(named)},
    }
    for setting, (wanted, saved) in settings.items():
        if wanted != saved and (wanted is not None or setting in rules):
            raise CardrlError(f"--resume cannot change {setting}: {source} has {_spelt(saved)}")
    if given.opponent:
        players = _seated(given.opponent, seat, len(record.players))
        if list(map(identity_of, players)) != list(map(identity_of, record.players)):
            saved = ", ".join(map(repr, record.players))
            raise CardrlError(f"--resume cannot change --opponent: {source} has {saved}")
    for spec in record.players:
        if names_code(spec) and not (given.opponent or given.trust_code):
            raise CardrlError(
                f"{source} names the code {spec!r} as an opponent. If you trust it, "
                "repeat the game's --opponent, or pass --trust-code"
            )
    return record


def _spelt(value: object) -> str:
    """A setting as it is typed after `--rule`."""
    if isinstance(value, tuple):
        return ", ".join(f"{card}={each}" for card, each in value) or "the usual ones"
    return str(value)


def _why_not_resumable(record: GameRecord, name: str) -> str:
    if record.game != name:
        return f"it is a game of {record.game}"
    if (record.players or []).count(HUMAN) != 1:
        return "it was not saved by cardrl play"
    return "the game is over" if record.result["finished"] else ""


def _latest_unfinished(name: str) -> Path:
    """A game in which the person has made no move is taken only if there is no other."""
    files = filter(Path.is_file, (*Path().glob("*.json"), *FOLDER.glob("*.json")))
    untouched = []
    for file in sorted(files, key=lambda file: file.stat().st_mtime_ns, reverse=True):
        with contextlib.suppress(CardrlError):  # It need not be a replay.
            if not _why_not_resumable(replay := load_replay(file), name):
                if _person_has_moved(replay):
                    return file
                untouched.append(file)
    if not untouched:
        raise CardrlError(
            f"there is no unfinished game of {name} here or in {FOLDER}: name its file"
        )
    return untouched[0]


def _person_has_moved(replay: Replay) -> bool:
    assert replay.players is not None
    before_moves = itertools.islice(replay.steps(), len(replay.actions))
    return any(replay.players[env.table.actor] == HUMAN for env in before_moves)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Keep a second command from playing in this file, where each would undo the other's moves."""
    real = Path(os.path.realpath(path))
    lock_file = real.parent / f".{real.name}.lock"
    lock = filelock.FileLock(lock_file)
    with contextlib.suppress(OSError):  # Some network file systems have no locks.
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            raise CardrlError(f"another cardrl play is using {path}: stop that one first") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # On Windows it is the release that deletes the file.
            lock_file.unlink()
        lock.release()


@contextlib.contextmanager
def _saved(game: HumanGame, given: argparse.Namespace) -> Iterator[None]:
    """However the game ends, save it, and only then say so."""
    farewell = ""
    try:
        yield
    except (EOFError, KeyboardInterrupt):
        farewell = "\n" if game.over else "\nYou left the game.\n"
    finally:
        game.save()
        if game.unsaved:
            raise CardrlError(f"the game's last moves are not saved: {game.unsaved}")
        # While the game can go on, the other seats' cards must stay hidden.
        own_view = [] if game.over else ["--seat", str(game.seat)]
        replay = command_line(["cardrl", "replay", game.path, *own_view])
        print(f"{farewell}To see it again: {replay}")
        if not game.over:
            print(f"To continue it: {_resume_command(game, given)}")


def _resume_command(game: HumanGame, given: argparse.Namespace) -> str:
    flags = [word for spec in given.opponent or [] for word in ("--opponent", spec)]
    flags += [f"--rule={rule}" for rule in given.rule if "encoding" in rule.lower()]
    flags += ["--web"] * given.web + ["--remember"] * given.remember
    flags += ["--port", str(given.port)] if given.port else []
    flags += ["--trust-code"] * given.trust_code
    return command_line(["cardrl", "play", game.table.game.name, "--resume", game.path, *flags])


def _host(session: Session) -> None:
    """Play, then keep the page alive until Ctrl-C, for the review or for an error's report."""
    try:
        session.play()
    except CardrlError:
        session.game.save()
        _idle("The game cannot go on, and the page says why.")
        raise
    _idle("The game is over.")


def _idle(news: str) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        print(f"{news} Ctrl-C stops.", flush=True)
        while True:
            time.sleep(60)


def _free_path(game: str) -> Path:
    paths = (FOLDER / f"{game}-play-{number}.json" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
