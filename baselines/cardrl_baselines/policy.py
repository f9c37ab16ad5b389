"""Trained networks as agents."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from torch import nn

from cardrl import user_code
from cardrl.agents.bots import GameAgent
from cardrl.agents.policy_files import SavedPolicy
from cardrl.agents.protocol import Seats
from cardrl.checks import number
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.calling import SeatStates, call, is_recurrent, using_threads
from cardrl_baselines.networks.making import load_weights, make_network
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.networks.slot import SlotNetwork

CHAMPIONS = Path(__file__).parent / "champions"


class PolicyAgent(GameAgent):
    """Plays a network's most likely action, of those that its training could have offered."""

    def __init__(self, network: nn.Module, saved: SavedPolicy) -> None:
        super().__init__(saved.game, saved.name)
        self.network, self.rules = network.eval(), saved.options.as_dict()
        self.memory, self.snap_prompts = saved.options.memory_mode, self.rules.get("snap_prompts")
        self.encoding = saved.options.encoding
        self._trained_under, self._states = saved.options, SeatStates(network, torch.device("cpu"))
        self._temperature = number("boltzmann", saved.facts.get("boltzmann", 1), 1e-9, 1e9)

    def check_table(self, game: Game, options: Options) -> None:
        super().check_table(game, options)
        self._check_size(options.num_players)

    def act(self, observations: Any, action_masks: Any) -> Array:
        rows, masks = self._offered(observations, action_masks)
        actions: Array = masks.argmax(axis=1)
        if (free := np.count_nonzero(masks, axis=1) > 1).any():  # Most polls leave no choice.
            actions[free] = self._outputs(rows[free], masks[free])[0].argmax(axis=1)
        return actions

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        logits, _ = self._outputs(*self._offered(observations, action_masks))
        return softmax(logits / self._temperature, axis=1)

    def _check_size(self, num_players: int) -> None:
        trained = self._trained_under.num_players
        if num_players != trained and not isinstance(self.network, SlotNetwork):
            raise CardrlError(f"{self.name} was made for {trained} players, not {num_players}")

    def _offered(self, observations: Any, action_masks: Any) -> tuple[Array, Array]:
        if is_recurrent(self.network):
            raise CardrlError(
                f"{self.name} keeps a memory, so play it with cardrl.choose(agent, env)"
            )
        rows, masks, num_players = self.checked(observations, action_masks)
        self._check_size(num_players)
        offered = self._trained_under.narrow(
            self.game.layout(num_players, self.memory, self.encoding), rows, masks
        )
        return rows, np.where(offered.any(axis=1, keepdims=True), offered, masks)

    @torch.no_grad()
    @using_threads(1)
    def _outputs(self, rows: Array, masks: Array, **more: Array) -> tuple[Array, Array]:
        """Logits, which are `-inf` where masked, and values."""
        arrays = {"observations": rows, "masks": masks} | more
        inputs = {name: torch.tensor(array) for name, array in arrays.items()}
        if is_recurrent(self.network):
            output = self._states.call(inputs, inputs["keys"])
        else:
            output, _ = call(self.network, inputs)
        logits, values = (part.numpy() for part in output)
        return np.where(masks, logits, -np.inf), values


class ActionValueAgent(PolicyAgent):
    """A network whose logits are advantages, as `q` trains it."""

    value_unit = "reward"

    def action_values(self, observations: Any, action_masks: Any) -> Array:
        advantages, values = self._outputs(*self._offered(observations, action_masks))
        return np.asarray(values[:, None] + advantages - advantages.max(axis=1, keepdims=True))


class RecurrentPolicyAgent(PolicyAgent):
    """Keeps a memory for each seat that it plays."""

    def probabilities_at(self, seats: Seats) -> Array:
        """It moves each seat's memory on, so call it once for a decision."""
        more = {"keys": seats.keys, "fresh": seats.new_game}
        logits, _ = self._outputs(seats.observations, seats.action_masks, **more)
        return softmax(logits / self._temperature, axis=1)

    def decide(self, seats: Seats) -> Array:
        return np.argmax(self.probabilities_at(seats), axis=1)


def network_settings(saved: SavedPolicy, trust_code: bool) -> NetworkSettings:
    """A policy's network. A file of code that has moved is looked for beside the policy."""
    try:
        settings = NetworkSettings.parse(saved.facts.get("network"))
    except CardrlError as error:
        raise CardrlError(
            f"{saved.name} is not a policy that this cardrl can play: {error}"
        ) from None
    if (factory := settings.factory) is None:
        return settings
    file, _, name = factory.rpartition(":")
    if not Path(file).is_file() and (beside := saved.folder / Path(file).name).is_file():
        factory = user_code.absolute(f"{beside}:{name}")
    if not trust_code:
        raise CardrlError(
            f"{saved.name} has a network of its own, and opening it would run {factory}. "
            "If you trust that code, pass trust_code=True or --trust-code"
        )
    return dataclasses.replace(settings, factory=factory)


def as_agent(saved: SavedPolicy, trust_code: bool) -> PolicyAgent:
    settings = network_settings(saved, trust_code)
    with torch.random.fork_rng(devices=[]):  # Loading must not use up the caller's randomness.
        network = make_network(saved.game, saved.options, settings)
    load_weights(network, saved)
    if is_recurrent(network):
        return RecurrentPolicyAgent(network, saved)
    return (ActionValueAgent if "boltzmann" in saved.facts else PolicyAgent)(network, saved)


def champion(game: Game) -> SavedPolicy:
    saved = SavedPolicy.read(CHAMPIONS / f"{game.name}.safetensors")
    return dataclasses.replace(saved, name="champion")
