"""An algorithm with its run: all that learns, with no thought of files or clocks."""

import dataclasses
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
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl_baselines.networks.factory import as_array, weights_of
from cardrl_baselines.networks.fingerprint import agree, probe
from cardrl_baselines.networks.forward import is_recurrent
from cardrl_baselines.policy import NetworkCode, agent_from
from cardrl_baselines.runs.algorithm import Algorithm
from cardrl_baselines.runs.checkpoints import Checkpoint, pack, require_readable
from cardrl_baselines.runs.config import Config, algorithm_class
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.runs.run import Run

PAST_UPDATES = 20
"""How often in a run the oldest of the past opponents is replaced by the learner."""


class Learner:
    """Making one seeds PyTorch's generators, so do that inside `torch.random.fork_rng`."""

    def __init__(self, config: Config, ranks: Ranks, checkpoint: Checkpoint | None = None) -> None:
        self.config = config
        self.ranks = ranks
        self._table = get_game(config.game), config.tables()[0]
        self._seed(config.seed)  # All ranks start with the same weights.
        spent = (checkpoint.steps, checkpoint.seconds) if checkpoint else (0, 0.0)
        self.run = Run(config, ranks, *spent)
        self.code = NetworkCode.read(config.network.factory)
        self.algorithm = _make_algorithm(self.run)
        self._seed(int(self.run.rng.integers(2**63)))
        require_readable(self.algorithm)
        self._as_made = pack(self.algorithm)[1]
        if checkpoint:
            checkpoint.restore(self.algorithm, ranks.device)
        if checkpoint and checkpoint.outputs and not agree(self._outputs(), checkpoint.outputs):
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
        weights = self.weights()
        facts = dict(self.algorithm.policy_facts())
        facts |= {"network": self.config.network.as_dict(), "episode": self.config.reward.episode}
        facts |= {"outputs": self._outputs(), "code": self.code and self.code.facts()}
        if self.config.policy_temperature is not None:
            facts["temperature"] = self.config.policy_temperature
        sizes = ["num_players"] if len(set(self.config.table_sizes)) > 1 else []
        facts["varied_rules"] = [*facts.get("varied_rules", []), *sizes]
        facts["steps"] = self.run.steps
        kind = facts.pop("kind", "network")
        return SavedPolicy(*self._table, weights, facts, kind)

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
        tensors, attributes = pack(self.algorithm)
        # A plain value that learning has not changed is made again, perhaps from a new budget.
        with_tensors = {path.partition(".")[0] for path in tensors}
        for name, made in self._as_made.items():
            has_state = isinstance(made, dict) and made["kind"] in ("state", "lost")
            if not (has_state or name in with_tensors) and attributes.get(name, ...) == made:
                del attributes[name]
        run = self.run
        return Checkpoint(tensors, attributes, run.steps, run.seconds, self.config.as_stored())

    def check_round_trip(self, shaken: bool = False) -> None:
        """Refuse a network that would not play from its file as it does here.

        A new network is `shaken` first, since an output layer of zeros would hide any difference.
        """
        if not self._plays_its_network():
            return
        network = self.algorithm.network
        generator = torch.Generator()
        weights = [weight.detach() for weight in network.parameters() if weight.requires_grad]
        before = [weight.clone() for weight in weights]
        try:
            for weight in weights if shaken else ():
                weight += 0.05 * torch.randn(weight.shape, generator=generator).to(weight)
            policy = dataclasses.replace(self.policy(), name="the run's policy")
            alone = probe(network, *self._table, tables=1)
            if not agree(alone, policy.facts["outputs"][: len(alone)]):
                raise CardrlError(
                    "the network is not a function of its inputs: in eval() mode, it gave other "
                    "outputs the second time. Keep state only through initial_state, draw random "
                    "numbers only in training mode, and do not mix the rows of a batch"
                )
            self.agent(policy)
        finally:
            for weight, old in zip(weights, before, strict=True):
                weight.copy_(old)

    def _plays_its_network(self) -> bool:
        return bool(self.algorithm.policy_facts().get("kind", "network") == "network")

    def _outputs(self) -> list[float]:
        outputs = probe(self.algorithm.network, *self._table) if self._plays_its_network() else []
        if not np.isfinite(outputs).all():
            raise FloatingPointError("the policy's output is not a number")
        return outputs

    def _seed(self, seed: int) -> None:
        torch.default_generator.manual_seed(seed)
        if self.ranks.device.type == "cuda":
            torch.cuda.manual_seed(seed)


def _make_algorithm(run: Run) -> Algorithm:
    config = run.config
    kind = algorithm_class(run.config.algorithm)
    if config.network.factory is None:
        config.refuse_unread(["network.arguments"], "the slot network")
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
