"""Trained networks as agents."""

import dataclasses
import hashlib
import os
from pathlib import Path, PureWindowsPath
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
from cardrl.common.files import as_path
from cardrl.core.game import Game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.factory import Maker, load_weights, network_maker
from cardrl_baselines.networks.fingerprint import agree, probe
from cardrl_baselines.networks.forward import SeatStates, call, is_recurrent, using_threads
from cardrl_baselines.networks.generators import CPU, borrowed_generators
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.networks.slot import SlotNetwork

CHAMPIONS = Path(__file__).parent / "champions"
CODE_FOLDER = "code"
ORIGIN_FILE = "code_origin.txt"
"""In a run's folder: the path of the file that it copied. A policy file is shared without it."""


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
        self._states = SeatStates(network, CPU)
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
        return _earlier_name(self.file.name, _sha256(self.text))

    def facts(self) -> dict[str, str]:
        return {"file": _public_name(self.file), "sha256": _sha256(self.text)}


def network_facts(settings: NetworkSettings, code: NetworkCode | None) -> dict[str, Any]:
    """What a policy file says of its network. It holds no absolute path."""
    module, _, name = (settings.factory or "").rpartition(":")
    own = {"factory": f"{_public_name(Path(module))}:{name}"} if module.endswith(".py") else {}
    return {"network": settings.as_dict() | own, "code": code and code.facts()}


def _public_name(file: Path) -> str:
    """Its POSIX path from the working folder, unless that could name the home. Else its name."""
    file = Path(os.path.normpath(file))
    here = Path.cwd()
    is_inside = file.is_relative_to(here) and here not in as_path("~").parents
    return file.relative_to(here).as_posix() if is_inside else file.name


def _sha256(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


def _earlier_name(name: str, sha256: str) -> str:
    return f"{name.removesuffix('.py')}_{sha256[:8]}.py"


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
    is_file = module.endswith(".py")
    code = saved.facts.get("code") or {"file": module}
    sha256 = code.get("sha256", "")

    def unchanged(files: list[Path]) -> list[Path]:
        return [f for f in files if os.path.isfile(f) and _sha256(f.read_bytes()) == sha256]  # noqa: PTH113 (never raises)

    # A snapshot lies one folder down, and a policy that is shared alone has the file beside it.
    here = saved.folder.resolve()
    file_name = PureWindowsPath(code["file"]).name  # Older policies may hold a Windows path.
    names = _earlier_name(file_name, sha256), file_name
    folders = here / CODE_FOLDER, here.parent / CODE_FOLDER, here
    copies = [folder / each for folder in folders for each in names]
    originals = _recorded_origins(here, code["file"])
    # The project may have moved, with the run inside it.
    originals += unchanged([top / code["file"] for top in (Path.cwd(), here, *here.parents)])
    candidates = [*copies, *originals] if sha256 else [*originals, *copies]
    found = unchanged(originals) * is_file + unchanged(copies) + unchanged(originals)
    found += filter(os.path.isfile, candidates)
    if found:
        factory = f"{found[0]}:{name}"
    if not trust_code:
        raise CardrlError(
            f"{saved.name} has a network of its own, and opening it would run {factory}. "
            "If you trust that code, pass trust_code=True or --trust-code"
        )
    if is_file and not found and not os.path.isfile(module):  # noqa: PTH113
        raise CardrlError(f"{saved.name} needs the file {file_name} of its network beside it")
    for original in originals if found else ():
        user_code.import_from(original.parent)  # The copy may import its old neighbours.
    return dataclasses.replace(settings, factory=factory)


def _recorded_origins(folder: Path, stored: str) -> list[Path]:
    """Where the network's file lay in training, as the run's folder or an older policy says."""
    records = [file for top in (folder, folder.parent) if (file := top / ORIGIN_FILE).is_file()]
    paths = [stored, *(os.fsdecode(file.read_bytes()).strip() for file in records[:1])]
    name = PureWindowsPath(stored).name
    return [path for path in map(Path, paths) if path.is_absolute() and path.name == name]


def as_agent(saved: SavedPolicy, trust_code: bool) -> PolicyAgent:
    settings = network_settings(saved, trust_code)
    with borrowed_generators():  # Loading must not use up the caller's randomness.
        return agent_from(saved, network_maker(saved.game, saved.options, settings))


def agent_from(saved: SavedPolicy, make_network: Maker) -> PolicyAgent:
    """Raises `CardrlError` unless the network gives the outputs that were saved with it."""
    with borrowed_generators():
        load_weights(network := make_network(CPU), saved)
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
