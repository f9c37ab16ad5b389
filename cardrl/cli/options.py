"""Arguments that several commands share."""

import argparse
import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from cardrl.agents.loading import NAMES as AGENTS
from cardrl.agents.loading import files_of
from cardrl.cli.settings import assignments
from cardrl.common.files import as_path, check_output, replacing
from cardrl.common.settings import merged
from cardrl.core.options import Options
from cardrl.core.registry import GAMES, get_game
from cardrl.errors import CardrlError

AGENT_HELP = f"{', '.join(AGENTS)}, search:BUDGET, a policy file or run folder, or module:attr"
_KINDS = {".html": ".html", ".png": ".png"}


def add_table(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("game", metavar="GAME", help=" or ".join(GAMES))
    parser.add_argument("--players", type=int, metavar="N", help="seats at the table (default 2)")
    parser.add_argument(
        "--rule",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="an option of the game, such as rounds=1 or points.JOKER=0; may be repeated",
    )


def add_match(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--games", type=int, default=1000, metavar="N", help="in a match (default 1000)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="(default 0)")
    add_json(parser)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="processes that work side by side (default 1); -1 for one on each core",
    )


def add_seating(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seating",
        default="balanced",
        help="balanced (the default) plays every order of the opponents; fixed keeps yours",
    )


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object and nothing else"
    )


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an earlier output")


def add_trust(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--trust-code",
        action="store_true",
        help="let a policy file run the code that it names, as one with its own network must",
    )


def rules_of(given: argparse.Namespace, opponents: int = 1) -> dict[str, Any]:
    """Every option of the game, checked. Several `opponents` imply the number of players."""
    rules = merged({}, assignments("--rule", given.rule))
    if (
        given.players is not None
        and rules.setdefault("num_players", given.players) != given.players
    ):
        raise CardrlError("--players and --rule num_players disagree")
    if opponents > 1 and "num_players" not in map(str.casefold, rules):
        rules["num_players"] = opponents + 1
    return get_game(given.game).options.parse(rules).as_arguments()


def rule_flags(options: Options) -> list[str]:
    """The words of a command that plays the same game, without any training shortcut."""
    rules = options.briefest_rules().items()
    words = []
    for key, value in (rule for rule in rules if rule[0] not in options.SHORTCUTS):
        for name, each in value.items() if isinstance(value, dict) else [("", value)]:
            spelt = f"{key}.{name}".rstrip(".") + f"={each}"
            words += ["--players", str(each)] if key == "num_players" else ["--rule", spelt]
    return words


def report_files(given: argparse.Namespace, names: list[str], *agents: str) -> list[Path]:
    """The files with these names in `--out`, if it is given and they may all be written."""
    if given.out is None:
        if given.force:
            raise CardrlError("--force needs --out, whose files it replaces")
        return []
    inputs = [file for spec in (*agents, given.judge) for file in files_of(spec)]
    return [
        check_output(path, *inputs, force=given.force, kind=_KINDS.get(path.suffix))
        for path in (as_path(given.out) / name for name in names)
    ]


def write_reports(given: argparse.Namespace, reports: dict[Path, bytes]) -> None:
    """Write files that belong together. A kill may leave some out, but never mixes old and new.

    They are checked again, since another command may have written them while this one worked.
    """
    with contextlib.ExitStack() as files:
        for path, content in reports.items():
            file = files.enter_context(replacing(path))
            file.write(content)
            file.flush()
        for path in reports:
            check_output(path, force=given.force, kind=_KINDS.get(path.suffix))
        for path in list(reports)[:-1]:  # The last is the first to be replaced.
            if path.is_file():
                path.resolve().unlink()


def agents_aside() -> contextlib.AbstractContextManager[Any]:
    """Keep what agents print out of the command's own output."""
    return contextlib.redirect_stdout(sys.stderr)


def wants_colour() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )
