"""Train a policy by self-play."""

import argparse
import os
import sys
from pathlib import Path

from cardrl.cli import options
from cardrl.errors import CardrlError, import_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "config", metavar="CONFIG", help="a TOML file, or a name such as skyjo or kaboo"
    )
    parser.add_argument("--seconds", type=float, metavar="N", help="train for this long in all")
    parser.add_argument("--seed", type=int, metavar="N", help="instead of the config's")
    parser.add_argument("--out", metavar="DIR", help="the run's folder (default runs/CONFIG-N)")
    options.add_settings(parser)
    parser.add_argument("--resume", action="store_true", help="carry on from the last checkpoint")


def run(given: argparse.Namespace) -> None:
    import_extra("cardrl_baselines", "train", "Training")
    from cardrl_baselines import load_config, run_folder, train
    from cardrl_baselines.config import find_config

    flags = {"seconds": given.seconds, "seed": given.seed}
    changes = options.assignments("--set", given.set) | {
        k: v for k, v in flags.items() if v is not None
    }
    config, name = load_config(given.config, changes), find_config(given.config).stem
    if given.resume:
        out = Path(given.out or run_folder.latest_run_path(name))
        game, config = config.game, run_folder.RunFolder(out).config().changed(changes)
        if config.game != game:
            raise CardrlError(f"{out} is a run of {config.game}, not of {game}")
    else:
        out = Path(given.out or run_folder.new_run_path(name))
    try:
        policy = train(config, out, resume=given.resume, progress=True)
    except KeyboardInterrupt:
        print(f"\nTo carry on: cardrl train {given.config} --out {out} --resume", file=sys.stderr)
        raise
    if os.environ.get("RANK", "0") == "0":
        print(f"Saved {policy}. To measure it: cardrl eval {config.game} {out} greedy")
