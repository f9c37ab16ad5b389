"""Train a policy by self-play."""

import argparse
import sys
from pathlib import Path
from typing import Any

from cardrl.agents.loading import spec_of
from cardrl.agents.policy_files import POLICY_FILE
from cardrl.cli import options
from cardrl.cli.settings import assignments
from cardrl.common.commands import command_line, path_word
from cardrl.errors import CardrlError, import_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", help="a TOML file, or a name such as skyjo or kaboo"
    )
    parser.add_argument("--seconds", type=float, metavar="N", help="train for this long in all")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seed", type=int, metavar="N", help="instead of the config's")
    seeds.add_argument(
        "--seeds", type=int, nargs="+", metavar="N", help="a run for each, in DIR/seed-N"
    )
    options.add_jobs(parser)
    parser.add_argument("--players", type=int, metavar="N", help="seats, instead of the config's")
    parser.add_argument(
        "--rule",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change an option of the game, such as rounds=1; may be repeated",
    )
    parser.add_argument("--out", metavar="DIR", help="the run's folder (default runs/CONFIG-N)")
    add_settings(parser)
    options.add_trust(parser)
    parser.add_argument(
        "--resume", action="store_true", help="carry on the run in the folder, if it holds one"
    )


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a training setting, such as ppo.tables=512; may be repeated",
    )


def changes_of(given: argparse.Namespace, *more: str) -> dict[str, Any]:
    """The settings that `--set` and the flags of the same names change."""
    flags = {name: getattr(given, name) for name in ("seconds", "seed", *more)}
    flags["trust_code"] = given.trust_code or None
    changes = assignments("--set", given.set)
    for name, value in flags.items():
        if value is not None and changes.setdefault(name, value) != value:
            raise CardrlError(f"--{name.replace('_', '-')} and --set {name} disagree")
    return changes


def _with_rules(changes: dict[str, Any], given: argparse.Namespace) -> dict[str, Any]:
    """Add `--rule` and `--players`. A number of players replaces the config's `table_sizes`."""
    rules = assignments("--rule", given.rule)
    players = given.players
    if players is not None and rules.setdefault("num_players", players) != players:
        raise CardrlError("--players and --rule num_players disagree")
    flags = {f"rules.{name}": value for name, value in rules.items()}
    if "num_players" in rules:
        flags["table_sizes"] = []
    for name, value in flags.items():
        if changes.setdefault(name, value) != value:
            raise CardrlError(f"--players or --rule disagrees with --set {name}")
    return changes


def _resuming_command(given: argparse.Namespace, out: Path) -> str:
    """It repeats every flag, since a run that was stopped as it started has stored none."""
    words: list[str | Path] = ["cardrl", "train", path_word(given.config), "--out", out, "--resume"]
    for name in ("seconds", "seed", "players"):
        if (value := getattr(given, name)) is not None:
            words += [f"--{name}", str(value)]
    for name in ("rule", "set"):
        words += [word for text in getattr(given, name) for word in (f"--{name}", text)]
    words += ["--seeds", *map(str, given.seeds)] if given.seeds else []
    words += ["--jobs", str(given.jobs)] if given.jobs != 1 else []
    words += ["--trust-code"] if given.trust_code else []
    return command_line(words)


def run(given: argparse.Namespace) -> None:
    import_extra("torch", "train", "Training")
    from cardrl_baselines.experiments import Experiment, run_path

    experiment = Experiment(given.config, _with_rules(changes_of(given), given), given.seeds)
    with run_path(given.out, experiment.name, given.resume) as out:
        try:
            trained = experiment.train(out, given.resume, given.jobs)
        except KeyboardInterrupt:
            print(f"\nTo carry on: {_resuming_command(given, out)}", file=sys.stderr)
            raise
    if trained:
        words = ["eval", trained.game, path_word(spec_of(out)), "greedy"]
        words += options.rule_flags(trained.tables()[0])
        words = ["cardrl", *(["compare", path_word(out)] if given.seeds else words)]
        words += ["--trust-code"] if trained.network.factory else []
        saved = out if given.seeds else out / POLICY_FILE
        print(f"Saved {saved}. To measure it: {command_line(words)}")
