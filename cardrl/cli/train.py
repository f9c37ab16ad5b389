"""Train a policy by self-play."""

import argparse
import contextlib
import os
import shlex
import sys
from pathlib import Path
from typing import Any

from cardrl.agents.loading import spec_of
from cardrl.agents.policy_files import POLICY_FILE
from cardrl.cli import options
from cardrl.errors import import_extra
from cardrl.files import as_path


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
    options.add_settings(parser)
    options.add_trust(parser)
    parser.add_argument("--resume", action="store_true", help="carry on from the last checkpoint")


def changes_of(given: argparse.Namespace, *more: str) -> dict[str, Any]:
    """The settings that `--set` and the flags of the same names change."""
    flags = {name: getattr(given, name) for name in ("seconds", "seed", *more)}
    flags["trust_code"] = given.trust_code or None
    named = {name: value for name, value in flags.items() if value is not None}
    return options.assignments("--set", given.set) | named


def run(given: argparse.Namespace) -> None:
    import_extra("torch", "train", "Training")
    from cardrl_baselines.experiments import Experiment
    from cardrl_baselines.runs.folder import latest_run_path, new_run_path

    experiment = Experiment(given.config, changes_of(given), given.seeds)
    leads = os.environ.get("RANK", "0") == "0"
    with contextlib.ExitStack() as stack:
        if given.out:
            out = as_path(given.out)
        elif given.resume:
            out = latest_run_path(experiment.name)
        else:  # Only the leading rank writes, so the others need no folder.
            out = stack.enter_context(new_run_path(experiment.name)) if leads else Path()
        try:
            trained = experiment.train(out, given.resume)
        except KeyboardInterrupt:
            words = ["cardrl", "train", given.config, "--out", str(out), "--resume"]
            if given.seeds:
                words += ["--seeds", *map(str, given.seeds)]
            print(f"\nTo carry on: {shlex.join(words)}", file=sys.stderr)
            raise
    if leads and trained:
        measure = (
            ["compare", str(out)] if given.seeds else ["eval", trained.game, spec_of(out), "greedy"]
        )
        if trained.network.factory and not given.seeds:
            measure += ["--players", str(trained.tables()[0].num_players)]
        measure += ["--trust-code"] if trained.network.factory else []
        saved = out if given.seeds else out / POLICY_FILE
        print(f"Saved {saved}. To measure it: cardrl {shlex.join(measure)}")
