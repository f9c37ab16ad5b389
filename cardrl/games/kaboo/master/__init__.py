"""Kaboo's master: a player that knows what its seat knows, taught by a critic that sees all."""

from cardrl.agents.player import Player
from cardrl.agents.policy_files import SavedPolicy
from cardrl.errors import CardrlError
from cardrl.games.kaboo import MASTER
from cardrl.games.kaboo.master.afterstates import compile_kernels as compile_kernels
from cardrl.games.kaboo.master.agent import KabooMaster, Weights
from cardrl.games.kaboo.master.search import KabooSearch


def shipped(deep: bool) -> KabooMaster:
    if deep:
        return KabooSearch("master:deep", _weights())
    return KabooMaster("master", _weights(), shipped=True)


def best_response(rival: Player) -> KabooSearch:
    """`master:deep`, told whom it plays.

    An agent with `decide` cannot be asked about imagined deals, so `master` stands in for it.
    """
    for_points = rival.options.reward == "score"
    return KabooSearch("search", _weights(), None if rival.reads_seats else rival, for_points)


def from_file(policy: SavedPolicy) -> KabooMaster:
    """The agent of a policy that `oracle` trained."""
    agent = KabooMaster(policy.name, [policy.weights])
    try:
        agent.try_networks()
    except (KeyError, ValueError, IndexError) as error:
        raise CardrlError(f"{policy.name} holds weights that do not fit: {error}") from None
    return agent


def _weights() -> list[Weights]:
    return [SavedPolicy.read(MASTER.weights(n)).weights for n in (2, 3)]
