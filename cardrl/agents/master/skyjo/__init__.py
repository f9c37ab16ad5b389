"""Skyjo by look-ahead: a network values the position after each move.

Read `position`, `inputs`, `network` and `lookahead` in that order. `backups` is for training.
"""

import dataclasses
from pathlib import Path

from cardrl.agents.master.skyjo import kernels
from cardrl.agents.master.skyjo.agent import LookaheadAgent
from cardrl.agents.policy_files import SavedPolicy


def compile_kernels() -> None:
    for make in (kernels.rate_rows, kernels.estimate_tables, kernels.back_up_tables):
        make()


def weights_for(num_players: int) -> Path:
    return Path(__file__).with_name(
        "master.safetensors" if num_players == 2 else "crowd.safetensors"
    )


def shipped(deep: bool) -> LookaheadAgent:
    duel, crowd = (SavedPolicy.read(weights_for(n)) for n in (2, 3))
    name = "master:deep" if deep else "master"
    return LookaheadAgent(dataclasses.replace(duel, name=name), deep, crowd)
