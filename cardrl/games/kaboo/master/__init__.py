"""Kaboo's master: a player that knows what its seat knows, taught by a critic that sees all."""

from cardrl.agents.policy_files import SavedPolicy
from cardrl.errors import CardrlError
from cardrl.games.kaboo import MASTER
from cardrl.games.kaboo.master.afterstates import compile_kernels as compile_kernels
from cardrl.games.kaboo.master.agent import KabooMaster


def shipped(deep: bool) -> KabooMaster:
    duel, crowd = (SavedPolicy.read(MASTER.weights(n)).weights for n in (2, 3))
    return KabooMaster("master:deep" if deep else "master", duel, crowd, deep=deep)


def from_file(policy: SavedPolicy) -> KabooMaster:
    """The agent of a policy that `oracle` trained."""
    agent = KabooMaster(policy.name, policy.weights)
    try:
        agent.try_networks()
    except (KeyError, ValueError, IndexError) as error:
        raise CardrlError(f"{policy.name} holds weights that do not fit: {error}") from None
    return agent
