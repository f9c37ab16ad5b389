"""Making the network that some settings describe, and moving its weights to and from files."""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from cardrl.agents.policy_files import SavedPolicy
from cardrl.common import user_code
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.fingerprint import TABLES, positions
from cardrl_baselines.networks.forward import each, is_recurrent
from cardrl_baselines.networks.mlp import Mlp, RecurrentMlp
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.networks.slot import RecurrentSlotNetwork, SlotNetwork

Maker = Callable[[torch.device], nn.Module]
"""Makes a new network on a device."""


def network_maker(game: Game, options: Options, settings: NetworkSettings) -> Maker:
    """What makes a built-in network, or else the user's. The user's file is run now, and once."""
    if settings.kind == "mlp":
        mlp = RecurrentMlp if settings.memory_width else Mlp
        return lambda device: mlp(game, options, settings).to(device)
    if settings.factory is None:
        slots = RecurrentSlotNetwork if settings.memory_width else SlotNetwork
        arguments = game.id, options.memory_mode, settings, options.encoding
        return lambda device: slots(*arguments).to(device)
    factory = user_code.load(settings.factory)
    num_actions = game.num_actions(options.num_players)

    def make(device: torch.device) -> nn.Module:
        try:
            network = factory(game.layout_under(options), num_actions, **settings.arguments)
            if not isinstance(network, nn.Module):
                raise TypeError(f"it made a {type(network).__name__}, not a torch.nn.Module")
            # It moves before its first call, in which it may cache tensors that would stay behind.
            rows = each(lambda part: part.to(device), positions(game, options)[0])
            _check_shapes(network.to(device).eval(), *rows.values())
        except Exception as error:
            raise CardrlError(
                f"the network {settings.factory} failed: {type(error).__name__}: {error}"
            ) from error
        return network.train()

    return make


@torch.no_grad()
def _check_shapes(network: Any, observations: Tensor, masks: Tensor) -> None:
    def shapes(parts: Any) -> Any:
        return each(lambda part: list(part.shape), parts)

    def batch_first(part: Tensor) -> Tensor:
        if part.shape[:1] != (TABLES,):
            raise ValueError(f"initial_state({TABLES}) must be batch first, not {list(part.shape)}")
        return part.to(masks.device)

    state = each(batch_first, [network.initial_state(TABLES)] if is_recurrent(network) else [])
    wanted = shapes((masks, masks[:, 0], *state))
    if (given := shapes(network(observations.float().clone(), masks.clone(), *state))) != wanted:
        raise ValueError(
            "it must return logits (batch, actions), values (batch,) and, only if it has "
            f"initial_state, the next state: here {wanted}, not {given}"
        )


def weights_of(network: nn.Module) -> dict[str, Any]:
    """Its `state_dict`, under the names that it has without `torch.compile`."""
    return {_uncompiled(name): weight for name, weight in network.state_dict().items()}


def put_weights(network: nn.Module, weights: Mapping[str, Any]) -> None:
    names = {_uncompiled(name): name for name in network.state_dict()}
    network.load_state_dict({names.get(_uncompiled(k), k): w for k, w in weights.items()})


def _uncompiled(name: str) -> str:
    return name.replace("_orig_mod.", "")


def as_array(tensor: Tensor) -> Array:
    """A copy, for a file. NumPy has no bfloat16, so that is widened."""
    wide = tensor.float() if tensor.dtype == torch.bfloat16 else tensor
    return wide.numpy(force=True).copy()


def load_weights(network: nn.Module, policy: SavedPolicy, kind: str = "network") -> None:
    """Give a network the weights of a policy file.

    Args:
        network: The module to fill.
        policy: What the file holds, such as `run.start_from`.
        kind: The kind of policy file that is expected, as `Algorithm.policy_facts` names it.

    Raises:
        CardrlError: The policy is of another `kind`, or its weights do not fit.
    """
    if policy.kind != kind:
        raise CardrlError(
            f"{policy.name} is a {policy.kind!r} policy: this needs one of the kind {kind!r}"
        )
    try:
        put_weights(network, {name: torch.tensor(w) for name, w in policy.weights.items()})
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()
        raise CardrlError(f"the weights of {policy.name} do not fit: {reason}") from None
    if not all(weight.isfinite().all() for weight in network.parameters()):
        raise CardrlError(f"{policy.name} holds weights that are NaN or infinite")
