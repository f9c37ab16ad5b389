"""Trained networks as agents."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from cardrl.agents.policy_files import SavedPolicy
from cardrl.agents.protocol import Seats
from cardrl.agents.trained import NetworkAgent, Recurrent, masks_in_training, require_numbers
from cardrl.common import user_code
from cardrl.common.checks import number
from cardrl.core.game import Game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.factory import Maker, load_weights, network_maker
from cardrl_baselines.networks.fingerprint import agree, probe
from cardrl_baselines.networks.forward import SeatStates, call, is_recurrent, using_threads
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.networks.slot import SlotNetwork

CHAMPIONS = Path(__file__).parent / "champions"
CODE_FOLDER = "code"


class PolicyAgent(NetworkAgent):
    """Plays a network's most likely action, of those that its training could have offered."""

    def __init__(self, network: nn.Module, saved: SavedPolicy) -> None:
        super().__init__(saved.game, saved.name)
        self.network = network.eval()
        self.rules = saved.options.as_dict()
        self.memory = saved.options.memory_mode
        self.snap_prompts = self.rules.get("snap_prompts")
        self.encoding = saved.options.encoding
        self._trained_under = saved.options
        self._states = SeatStates(network, torch.device("cpu"))
        self.temperature = saved.temperature
        self.trained_rules = saved.trained_rules
        self.episode = saved.facts.get("episode", "game")
        if not isinstance(network, SlotNetwork):
            self.num_players = saved.options.num_players
        self._boltzmann = number("boltzmann", saved.facts.get("boltzmann", 1), 1e-9, 1e9)

    def act(self, observations: Any, action_masks: Any) -> Array:
        rows, masks = self._offered(observations, action_masks)
        actions: Array = masks.argmax(axis=1)
        if (free := np.count_nonzero(masks, axis=1) > 1).any():  # Most polls leave no choice.
            actions[free] = self._outputs(rows[free], masks[free])[0].argmax(axis=1)
        return actions

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        logits, _ = self._outputs(*self._offered(observations, action_masks))
        return np.asarray(softmax(logits / self._boltzmann, axis=1))

    def _offered(self, observations: Any, action_masks: Any) -> tuple[Array, Array]:
        rows, masks, num_players = self.checked(observations, action_masks)
        layout = self.game.layout(num_players, self.memory, self.encoding)
        return rows, masks_in_training(self._trained_under, layout, rows, masks)

    @torch.no_grad()
    @using_threads(1)
    def _outputs(self, rows: Array, masks: Array, **more: Array) -> tuple[Array, Array]:
        """Logits, which are `-inf` where masked, and values."""
        arrays = {"observations": rows, "masks": masks} | more
        inputs = {name: torch.tensor(array) for name, array in arrays.items()}
        if more:
            output = self._states.call(inputs, more["keys"])
        else:
            output, _ = call(self.network, inputs)
        logits, values = (part.numpy() for part in output)
        return require_numbers(self.name, np.where(masks, logits, -np.inf)), values


class ActionValueAgent(PolicyAgent):
    """A network whose logits are advantages, as `q` trains it."""

    value_unit = "reward"

    def action_values(self, observations: Any, action_masks: Any) -> Array:
        advantages, values = self._outputs(*self._offered(observations, action_masks))
        return np.asarray(values[:, None] + advantages - advantages.max(axis=1, keepdims=True))


class RecurrentPolicyAgent(Recurrent, PolicyAgent):
    def step(self, seats: Seats, fresh: Array) -> Array:
        offered = self._offered(seats.observations, seats.action_masks)
        logits, _ = self._outputs(*offered, keys=seats.keys, fresh=fresh)
        return np.asarray(softmax(logits / self._boltzmann, axis=1))


@dataclasses.dataclass(frozen=True)
class NetworkCode:
    """The file that defines a user's network, as it was when a run began."""

    file: Path
    text: bytes

    @classmethod
    def read(cls, factory: str | None) -> Self | None:
        file = user_code.file_of(factory) if factory else None
        return cls(file, file.read_bytes()) if file else None

    def earlier_name(self) -> str:
        """Where a run keeps this text once a resume has brought another."""
        return _earlier_name(self.file, self.facts()["sha256"])

    def facts(self) -> dict[str, str]:
        return {"file": str(self.file), "sha256": hashlib.sha256(self.text).hexdigest()}


def _earlier_name(file: Path, sha256: str) -> str:
    return f"{file.stem}_{sha256[:8]}.py"


def network_settings(saved: SavedPolicy, trust_code: bool) -> NetworkSettings:
    """A policy's network. If its file of code has changed or gone, the run's copy stands in."""
    try:
        settings = NetworkSettings.parse(saved.facts.get("network"))
    except CardrlError as error:
        raise CardrlError(
            f"{saved.name} is not a policy that this cardrl can play: {error}"
        ) from None
    if (factory := settings.factory) is None:
        return settings
    module, _, name = factory.rpartition(":")
    code = saved.facts.get("code") or {"file": module}
    original = Path(code["file"])
    # A snapshot lies one folder down, and a policy that is shared alone has the file beside it.
    folders = saved.folder / CODE_FOLDER, saved.folder / ".." / CODE_FOLDER, saved.folder
    names = _earlier_name(original, code.get("sha256", "")), original.name
    copies = [folder / name for folder in folders for name in names]
    found = [
        f for f in ([*copies, original] if "sha256" in code else [original, *copies]) if f.is_file()
    ]
    same = [f for f in found if hashlib.sha256(f.read_bytes()).hexdigest() == code.get("sha256")]
    if found and not (original in same and module.endswith(".py")):
        factory = user_code.absolute(f"{(same or found)[0]}:{name}")
    if not trust_code:
        raise CardrlError(
            f"{saved.name} has a network of its own, and opening it would run {factory}. "
            "If you trust that code, pass trust_code=True or --trust-code"
        )
    if found:
        user_code.import_from(original.parent)  # The copy may import its old neighbours.
    return dataclasses.replace(settings, factory=factory)


def as_agent(saved: SavedPolicy, trust_code: bool) -> PolicyAgent:
    settings = network_settings(saved, trust_code)
    with torch.random.fork_rng(devices=[]):  # Loading must not use up the caller's randomness.
        return agent_from(saved, network_maker(saved.game, saved.options, settings))


def agent_from(saved: SavedPolicy, make_network: Maker) -> PolicyAgent:
    """Raises `CardrlError` unless the network gives the outputs that were saved with it."""
    with torch.random.fork_rng(devices=[]):
        load_weights(network := make_network(), saved)
        expected = saved.facts.get("outputs")
        if expected and not agree(probe(network, saved.game, saved.options), expected):
            raise CardrlError(
                f"{saved.name} would not play as it was trained: its network, made again and given "
                "its weights, has other outputs. Its class has been edited or defined again, or it "
                "uses a tensor outside its state_dict, which register_buffer would put in"
            )
    if is_recurrent(network):
        return RecurrentPolicyAgent(network, saved)
    return (ActionValueAgent if "boltzmann" in saved.facts else PolicyAgent)(network, saved)


def champion(game: Game) -> SavedPolicy:
    saved = SavedPolicy.read(CHAMPIONS / f"{game.name}.safetensors")
    return dataclasses.replace(saved, name="champion")
