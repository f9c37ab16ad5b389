"""Write a trained policy as an ONNX file, which plays without PyTorch and without its code."""

import argparse

from cardrl.agents.loading import files_of
from cardrl.cli import options
from cardrl.common.files import check_output, write_whole
from cardrl.errors import CardrlError, import_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agent", metavar="AGENT", help="champion, a policy file or a run folder, perhaps with @T"
    )
    parser.add_argument("--out", metavar="FILE.onnx", required=True, help="the file to write")
    parser.add_argument("--game", help="which game's champion")
    parser.add_argument(
        "--players", type=int, metavar="N", help="the table size (default: that of its training)"
    )
    options.add_force(parser)
    options.add_trust(parser)


def run(given: argparse.Namespace) -> None:
    out = check_output(given.out, *files_of(given.agent), force=given.force)
    if out.suffix.lower() != ".onnx":
        raise CardrlError(f"{out} must end in .onnx, which is how cardrl knows such an agent")
    import_extra("torch", "train", "Exporting a policy")
    from cardrl_baselines.export import exported

    with options.agents_aside():
        model = exported(given.agent, given.game, given.players, given.trust_code)
    write_whole(out, model)
    print(f"Saved {out}. It plays as {given.agent} does, and is an agent wherever one is wanted.")
