"""Train a policy by self-play."""

import argparse
import shlex
import subprocess
import sys
from typing import Any

from cardrl.agents.loading import spec_of
from cardrl.agents.policy_files import POLICY_FILE
from cardrl.cli import options
from cardrl.cli.settings import assignments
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


def run(given: argparse.Namespace) -> None:
    import_extra("torch", "train", "Training")
    from cardrl_baselines.experiments import Experiment, run_path

    experiment = Experiment(given.config, changes_of(given), given.seeds)
    with run_path(given.out, experiment.name, given.resume) as out:
        try:
            trained = experiment.train(out, given.resume)
        except KeyboardInterrupt:
            words = ["cardrl", "train", given.config, "--out", str(out), "--resume"]
            words += [word for setting in given.set for word in ("--set", setting)]
            words += ["--seeds", *map(str, given.seeds)] if given.seeds else []
            words += ["--trust-code"] * given.trust_code
            print(f"\nTo carry on: {_command(words)}", file=sys.stderr)
            raise
    if trained:
        words = ["eval", trained.game, spec_of(out), "greedy"]
        words += options.rule_flags(trained.tables()[0])
        words = ["cardrl", *(["compare", str(out)] if given.seeds else words)]
        words += ["--trust-code"] if trained.network.factory else []
        saved = out if given.seeds else out / POLICY_FILE
        print(f"Saved {saved}. To measure it: {_command(words)}")


def _command(words: list[str]) -> str:
    """Quoted for this system's shell."""
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
