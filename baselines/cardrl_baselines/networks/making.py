"""Making the network that some settings describe, and moving its weights to and from files."""

import torch
from torch import Tensor, nn

import cardrl
from cardrl import user_code
from cardrl.agents.policy_files import SavedPolicy
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.networks.slot import RecurrentSlotNetwork, SlotNetwork

TRIAL_ROWS = 3


def make_network(game: Game, options: Options, settings: NetworkSettings) -> nn.Module:
    """The slot network, or else the user's, which is tried on a few observations first."""
    if settings.factory is None:
        kind = RecurrentSlotNetwork if settings.memory_width else SlotNetwork
        return kind(game.id, options.memory_mode, settings, options.encoding)
    factory = user_code.load(settings.factory)
    tables = cardrl.SelfPlay(game.id, TRIAL_ROWS, seed=0, **options.as_arguments())
    observations, masks = map(torch.from_numpy, tables.reset()[:2])
    try:
        network = factory(tables.layout, tables.num_actions, **settings.arguments)
        if not isinstance(network, nn.Module):
            raise TypeError(f"it made a {type(network).__name__}, not a torch.nn.Module")
        with torch.no_grad():
            output = network.eval()(observations.float(), masks)
    except Exception as error:
        raise CardrlError(
            f"the network {settings.factory} failed: {type(error).__name__}: {error}"
        ) from error
    parts = output if isinstance(output, tuple | list) else [output]
    shapes = [tuple(getattr(part, "shape", ())) for part in parts]
    if shapes != (wanted := [(TRIAL_ROWS, tables.num_actions), (TRIAL_ROWS,)]):
        raise CardrlError(
            f"{settings.factory} must return logits (batch, actions) and values (batch,): "
            f"for a batch of {TRIAL_ROWS} that is {wanted}, not {shapes}"
        )
    return network.train()


def as_arrays(tensors: dict[str, Tensor]) -> dict[str, Array]:
    """Copies, for a file. NumPy has no bfloat16, so that is widened."""
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise FloatingPointError("a weight is not a number")
    wide = {k: t.float() if t.dtype == torch.bfloat16 else t for k, t in tensors.items()}
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in wide.items()}


def load_weights(network: nn.Module, policy: SavedPolicy, kind: str = "network") -> None:
    """Give `network` the weights of `policy`, such as `run.start_from`.

    Raises `CardrlError` if the policy is of another `kind`, or its weights do not fit.
    """
    if policy.kind != kind:
        raise CardrlError(
            f"{policy.name} is a {policy.kind!r} policy: this needs one of the kind {kind!r}"
        )
    try:
        network.load_state_dict({name: torch.tensor(w) for name, w in policy.weights.items()})
    except RuntimeError as error:
        reason = str(error).splitlines()[-1].strip()
        raise CardrlError(f"the weights of {policy.name} do not fit: {reason}") from None
