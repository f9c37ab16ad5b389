"""Kaboo's master: a player that knows what its seat knows, taught by a critic that sees all."""

from pathlib import Path

from cardrl.agents.master.kaboo.agent import KabooMaster
from cardrl.agents.master.kaboo.positions import compile_kernels as compile_kernels
from cardrl.agents.policy_files import SavedPolicy
from cardrl.errors import CardrlError

WEIGHTS = Path(__file__).with_name("master.safetensors")


def weights_for(_num_players: int) -> Path:
    return WEIGHTS


def shipped(deep: bool) -> KabooMaster:
    return KabooMaster(SavedPolicy.read(WEIGHTS).weights, "master:deep" if deep else "master", deep)


def from_file(policy: SavedPolicy) -> KabooMaster:
    """The agent of a policy that `oracle` trained."""
    agent = KabooMaster(policy.weights, policy.name)
    try:
        agent.try_networks()
    except (KeyError, ValueError, IndexError) as error:
        raise CardrlError(f"{policy.name} holds weights that do not fit: {error}") from None
    return agent
