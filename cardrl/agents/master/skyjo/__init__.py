"""Skyjo by look-ahead: a network values the position after each move.

Read `position`, `inputs`, `network` and `lookahead` in that order. `backups` is for training.
"""

import dataclasses
from pathlib import Path

from cardrl.agents.master.skyjo import kernels
from cardrl.agents.master.skyjo.agent import LookaheadAgent
from cardrl.agents.policy_files import SavedPolicy

WEIGHTS = Path(__file__).with_name("master.safetensors")


def compile_kernels() -> None:
    for make in (kernels.rate_rows, kernels.estimate_tables, kernels.back_up_tables):
        make()


def shipped(deep: bool) -> LookaheadAgent:
    name = "master:deep" if deep else "master"
    return LookaheadAgent(dataclasses.replace(SavedPolicy.read(WEIGHTS), name=name), deep)
