"""Turn replays into arrays, for imitation and offline reinforcement learning."""

import argparse

from cardrl.agents.loading import files_of
from cardrl.cli import options
from cardrl.common.files import check_output, write_whole
from cardrl.evaluation.dataset import as_npz, dataset
from cardrl.evaluation.replay_folders import replay_files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("replays", metavar="REPLAYS", nargs="+", help="replays, or folders of them")
    parser.add_argument("--out", metavar="FILE.npz", required=True, help="the file to write")
    parser.add_argument("--player", metavar="NAME", help="keep only this player's decisions")
    parser.add_argument("--judge", metavar="AGENT", help="add its values, as of master")
    parser.add_argument("--encoding", default="features", help="features (the default) or cards")
    parser.add_argument("--memory", default="tracked", help="tracked (the default) or none")
    options.add_force(parser)
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    files = [file for each in given.replays for file in replay_files(each)]
    out = check_output(given.out, *files, *files_of(given.judge), force=given.force)
    kind = given.encoding, given.memory
    with options.agents_aside():
        data = dataset(files, given.player, given.judge, *kind, trust_code=given.trust_code)
    content = as_npz(data)
    write_whole(
        check_output(out, force=given.force), content
    )  # Another command may have been first.
    print(f"Saved {out}, with {len(data):,} decisions from {len(data.about['replays']):,} games.")
