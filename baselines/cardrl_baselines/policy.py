"""Trained networks as agents, and their files."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch

from cardrl.agents.bots import GameAgent
from cardrl.agents.protocol import Seats
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.files import as_path, write_whole
from cardrl.games import get_game
from cardrl.version import __version__
from cardrl_baselines import tensor_files
from cardrl_baselines.config import NetworkSettings
from cardrl_baselines.network import SlotNetwork
from cardrl_baselines.threads import using_threads

POLICY_FILE = "policy.safetensors"
CHAMPIONS = Path(__file__).parent / "champions"


class PolicyAgent(GameAgent):
    """Plays a network's most likely legal action. `rules` are those that it was trained under."""

    def __init__(self, network: SlotNetwork, rules: dict[str, Any], name: str = "policy") -> None:
        super().__init__(network.game, name)
        self.network, self.rules, self.memory = network, rules, network.memory
        self._trained_under = self.game.options.parse(rules)

    def act(self, observations: Any, action_masks: Any) -> Array:
        rows, masks, num_players = self.checked(observations, action_masks)
        masks = self._trained_under.narrow(self.game.layout(num_players, self.memory), rows, masks)
        actions: Array = masks.argmax(axis=1)
        if (free := np.count_nonzero(masks, axis=1) > 1).any():  # Most polls leave no choice.
            actions[free] = self._best(self._tensor(rows[free]), masks[free], None)
        return actions

    def _tensor(self, array: Array) -> torch.Tensor:
        writable = array if array.flags.writeable else array.copy()
        return torch.from_numpy(writable).to(self.network.value.weight.device)

    @torch.no_grad()
    @using_threads(1)
    def _best(self, rows: torch.Tensor, masks: Array, recalled: torch.Tensor | None) -> Array:
        logits = self.network(rows, None, recalled).logits.cpu().numpy()
        return np.where(masks, logits, -np.inf).argmax(axis=1)


class RecurrentPolicyAgent(PolicyAgent):
    """Keeps a memory for each seat that it plays."""

    _state: torch.Tensor | None = None
    _size = 0

    def act(self, observations: Any, action_masks: Any) -> Array:
        raise CardrlError(f"{self.name} keeps a memory, so play it with cardrl.choose(agent, env)")

    @torch.no_grad()
    @using_threads(1)
    def decide(self, seats: Seats) -> Array:
        recall, keys = self.network.recall, self._tensor(seats.keys)
        assert recall is not None
        rows, needed = self._tensor(seats.observations), int(seats.keys.max()) + 1
        if self._state is None or self._size != rows.shape[1]:
            self._state, self._size = recall.blank(0, rows.shape[1]), rows.shape[1]
        if len(self._state) < needed:
            self._state = torch.cat(
                [self._state, recall.blank(needed - len(self._state), self._size)]
            )
        order = torch.arange(len(keys), device=keys.device)[None]
        recalled, self._state[keys] = recall(rows[None], self._state[keys], order)
        return self._best(rows, seats.action_masks, recalled[0])


def as_agent(network: SlotNetwork, rules: dict[str, Any], name: str = "policy") -> PolicyAgent:
    return (PolicyAgent if network.recall is None else RecurrentPolicyAgent)(network, rules, name)


def save_policy(path: Path, network: SlotNetwork, rules: dict[str, Any]) -> None:
    facts = {
        "game": network.game.name,
        "env_version": network.game.version,
        "rules": rules,
        "network": network.settings.as_dict(),
        "cardrl_version": __version__,
    }
    write_whole(path, tensor_files.encode("policy", network.state_dict(), facts))


def load_policy(path: Path) -> PolicyAgent:
    """From a policy file, or the run folder that holds one."""
    file = path / POLICY_FILE if path.is_dir() else path
    weights, facts = tensor_files.read("policy", file)
    try:
        game = get_game(facts["game"])
        if facts["env_version"] != str(game.version):
            raise CardrlError(f"{game.name}-v{facts['env_version']} needs a newer cardrl")
        rules = game.options.parse(json.loads(facts["rules"]))
        settings = NetworkSettings.parse(json.loads(facts["network"]))
        with torch.random.fork_rng(devices=[]):  # Loading must not use up the caller's randomness.
            network = SlotNetwork(game.name, rules.memory_mode, settings)
        network.load_state_dict(weights)
    except (KeyError, ValueError, RuntimeError) as error:
        raise CardrlError(f"{file} is not a policy that this cardrl can play: {error}") from None
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise CardrlError(f"{file} holds weights that are NaN or infinite")
    return as_agent(network, rules.as_dict(), str(path))


def find_policy(spec: str, game: str) -> PolicyAgent:
    """The game's shipped `"champion"`, or the policy at a path."""
    if spec.strip().casefold() != "champion":
        return load_policy(as_path(spec))
    champion = load_policy(CHAMPIONS / f"{game}.safetensors")
    champion.name = "champion"
    return champion
