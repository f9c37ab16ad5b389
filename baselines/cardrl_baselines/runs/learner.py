"""An algorithm with its run: all that learns, with no thought of files or clocks."""

import contextlib
import functools
import inspect
from collections import deque
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import LRScheduler

from cardrl.agents.policy_files import SavedPolicy
from cardrl.common.checks import brief
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.factory import as_array, load_weights, weights_of
from cardrl_baselines.networks.fingerprint import GPU_TOLERANCE, TOLERANCE, agree, probe
from cardrl_baselines.networks.forward import is_recurrent
from cardrl_baselines.networks.generators import CPU, GeneratorState, borrowed_generators
from cardrl_baselines.policy import NetworkCode, agent_from, network_facts
from cardrl_baselines.runs.algorithm import Algorithm
from cardrl_baselines.runs.checkpoints import AttributeSaver, Checkpoint, require_readable
from cardrl_baselines.runs.config import Config, algorithm_class
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.runs.run import Run

PAST_UPDATES = 20
"""How often in a run the oldest of the past opponents is replaced by the learner."""


class Learner:
    def __init__(self, config: Config, ranks: Ranks, checkpoint: Checkpoint | None = None) -> None:
        self.config = config
        self.ranks = ranks
        self._table = get_game(config.game), config.tables()[0]
        self._tolerance = GPU_TOLERANCE if ranks.device.type == "cuda" else TOLERANCE
        spent = (checkpoint.steps, checkpoint.seconds) if checkpoint else (0, 0.0)
        with GeneratorState(config.seed, ranks.device).in_use():  # All ranks get the same weights.
            self.run = run = Run(config, ranks, *spent)
            self.code = NetworkCode.read(config.network.factory)
            self.algorithm = _make_algorithm(run)
        generators = GeneratorState(int(run.rng.integers(2**63)), ranks.device)
        # Only a user's code draws from PyTorch's generators as it learns, so only it takes turns.
        self._seeded = generators.in_use if config.code() else contextlib.nullcontext
        require_readable(self.algorithm)
        self._saver = AttributeSaver(self.algorithm, [run.rng, run.generator])
        if checkpoint:
            checkpoint.restore(self.algorithm, ranks.device)
        expected = checkpoint and checkpoint.outputs
        if expected and not agree(self.policy().facts["outputs"], expected):
            raise CardrlError(
                f"the run cannot be resumed, because {config.network.factory or 'its network'} no "
                "longer computes what was trained. Use the run's copy of it, which is in code/"
            )
        self.past: deque[Any] = deque(maxlen=config.opponents.past)
        self._past_updates = -1

    def learn(self) -> tuple[int, dict[str, float]]:
        """Let the algorithm learn once. Returns this rank's decisions, and what it logged."""
        run = self.run
        due = int(self.run.progress * PAST_UPDATES)
        if self.config.opponents.past and due > self._past_updates:
            self._past_updates = due
            self.past.append(self._past_self())
            run.set_past_opponents(list(self.past))
        for optimiser in run.optimisers:
            optimiser.schedule(run.progress)
        with self._seeded():
            steps = self.algorithm.learn()
        if isinstance(steps, bool) or not isinstance(steps, Integral) or steps < 1:
            raise CardrlError(f"learn() must return how many decisions it made, not {brief(steps)}")
        run.check_opponents()
        for optimiser in run.optimisers:
            optimiser.check_steps()
        for network in dict.fromkeys(
            [self.algorithm.network, *(o.network for o in run.optimisers)]
        ):
            self.ranks.follow_leader(network.buffers())
        return int(steps), run.take_measures()

    def weights(self) -> dict[str, Array]:
        """Copies of the policy's. Raises `FloatingPointError` unless they are numbers."""
        network = self.algorithm.network
        weights = {name: as_array(weight) for name, weight in weights_of(network).items()}
        buffers = {name.replace("_orig_mod.", "") for name, _ in network.named_buffers()}
        for name, weight in weights.items():  # A buffer may be infinite, as a causal mask is.
            if (np.isnan(weight) if name in buffers else ~np.isfinite(weight)).any():
                raise FloatingPointError(f"the weight {name} is not a number")
        return weights

    def policy(self) -> SavedPolicy:
        """The policy as it is now, with the outputs by which its file is checked."""
        policy = self.add_outputs(self.copy_policy())
        if policy.kind == "network":
            own = _finite_outputs(self.algorithm.network, *self._table)
            if not agree(own, policy.facts["outputs"], self._tolerance):
                policy.facts["outputs"] = own  # Its weights do not say all, so it must not open.
        return policy

    def add_outputs(self, policy: SavedPolicy) -> SavedPolicy:
        """Work out what its weights give on the CPU. The training device is not touched."""
        policy.facts["outputs"] = []
        if policy.kind == "network":
            load_weights(self._on_the_cpu, policy)
            policy.facts["outputs"] = _finite_outputs(self._on_the_cpu, *self._table)
        return policy

    @functools.cached_property
    def _on_the_cpu(self) -> nn.Module:
        with borrowed_generators():
            return self.run.make_network(CPU)

    def copy_policy(self) -> SavedPolicy:
        """The weights and the facts as they are now, without the outputs."""
        weights = self.weights()
        facts = dict(self.algorithm.policy_facts())
        facts |= network_facts(self.config.network, self.code)
        facts["episode"] = self.config.reward.episode
        if self.config.policy_temperature is not None:
            facts["temperature"] = self.config.policy_temperature
        sizes = ["num_players"] if len(set(self.config.table_sizes)) > 1 else []
        facts["varied_rules"] = [*facts.get("varied_rules", []), *sizes]
        facts["steps"] = self.run.steps
        kind = facts.pop("kind", "network")
        return SavedPolicy(*self._table, weights, facts, kind, "the run's policy")

    def agent(self, policy: SavedPolicy) -> Any:
        """A policy of this run as it will play from its file, without running that code again."""
        is_network = policy.kind == "network"
        return agent_from(policy, self.run.make_network) if is_network else policy.agent()

    def _past_self(self) -> Any:
        """It samples as it did in training if its logits are a policy, and else plays its best."""
        policy = self.policy()
        agent = self.agent(policy)
        learns_values = policy.kind != "network" or "boltzmann" in policy.facts
        agent.temperature = 0.0 if learns_values else 1.0
        return agent

    def checkpoint(self) -> Checkpoint:
        tensors, attributes = self._saver.pack()
        run = self.run
        return Checkpoint(tensors, attributes, run.steps, run.seconds, self.config.as_stored())

    def check_round_trip(self, shaken: bool = False) -> None:
        """Refuse a network that would not play from its file as it does here.

        A new network is `shaken` first, since an output layer of zeros would hide any difference.
        """
        if self.algorithm.policy_facts().get("kind", "network") != "network":
            return
        network = self.algorithm.network
        generator = torch.Generator()
        weights = [weight.detach() for weight in network.parameters() if weight.requires_grad]
        before = [weight.clone() for weight in weights]
        try:
            for weight in weights if shaken else ():
                weight += 0.05 * torch.randn(weight.shape, generator=generator).to(weight)
            policy = self.policy()
            alone = probe(network, *self._table, tables=1)
            if not agree(alone, policy.facts["outputs"][: len(alone)], self._tolerance):
                raise CardrlError(
                    "the network is not a function of its inputs: in eval() mode, it gave other "
                    "outputs the second time. Keep state only through initial_state, draw random "
                    "numbers only in training mode, and do not mix the rows of a batch"
                )
            self.agent(policy)
        finally:
            for weight, old in zip(weights, before, strict=True):
                weight.copy_(old)


def _finite_outputs(network: nn.Module, game: Game, options: Options) -> list[float]:
    if not np.isfinite(outputs := probe(network, game, options)).all():
        raise FloatingPointError("the policy's output is not a number")
    return outputs


def _make_algorithm(run: Run) -> Algorithm:
    config = run.config
    kind = algorithm_class(run.config.algorithm)
    if config.network.factory is None:
        built_in = "the MLP" if config.network.kind == "mlp" else "the slot network"
        config.refuse_unread(["network.arguments"], built_in)
    try:
        inspect.signature(kind).bind(run, **config.arguments)
    except TypeError as error:
        raise CardrlError(f"{config.algorithm} does not take these arguments: {error}") from None
    algorithm = kind(run, **config.arguments)  # type: ignore[call-arg]
    if not isinstance(network := getattr(algorithm, "network", None), nn.Module):
        raise CardrlError(f"{config.algorithm} must set self.network to the policy's module")
    config.refuse_unread(kind.unread, f"algorithm {config.algorithm!r}")
    if is_recurrent(network) and not (kind.keeps_states or network in run.played_networks):
        raise CardrlError(
            f"algorithm {config.algorithm!r} cannot train a recurrent network, since it does not "
            "play its policy with run.rollouts: use ppo or q"
        )
    for scheduler in (part for part in vars(algorithm).values() if isinstance(part, LRScheduler)):
        for group in scheduler.optimizer.param_groups:
            group["scheduled_lr"] = None
    return algorithm
