"""Skyjo by look-ahead: a network values the position after each move.

Read `afterstates`, `scoring`, `inputs`, `network` and `lookahead` in that order. `backups` is for
training.
"""

from cardrl.agents.policy_files import SavedPolicy
from cardrl.games.skyjo import MASTER
from cardrl.games.skyjo.master import kernels
from cardrl.games.skyjo.master.agent import LookaheadAgent


def compile_kernels() -> None:
    for make in (kernels.rate_rows, kernels.estimate_tables, kernels.back_up_tables):
        make()


def shipped(deep: bool) -> LookaheadAgent:
    usual = [SavedPolicy.read(MASTER.weights(n)) for n in (2, 3)]
    house = [SavedPolicy.read(MASTER.weights(2).with_stem("house"))]
    return LookaheadAgent("master:deep" if deep else "master", usual, house, deep)


def from_file(policy: SavedPolicy) -> LookaheadAgent:
    """The agent of a policy that `td` trained."""
    return LookaheadAgent(policy.name, [policy])
