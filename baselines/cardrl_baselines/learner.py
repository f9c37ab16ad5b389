"""Everything that learns in a run, and its checkpoints."""

import copy
import json
from collections import Counter

import numpy as np
import torch

from cardrl.errors import CardrlError
from cardrl_baselines import tensor_files
from cardrl_baselines.config import Config
from cardrl_baselines.network import SlotNetwork
from cardrl_baselines.policy import as_agent, find_policy
from cardrl_baselines.ppo import Ppo
from cardrl_baselines.ranks import Ranks
from cardrl_baselines.rollout import Collector
from cardrl_baselines.self_play import SelfPlay

SNAPSHOTS = 20
"""How often in a run the oldest of the past opponents is replaced by the learner."""


class Learner:
    def __init__(self, config: Config, ranks: Ranks, checkpoint: bytes = b"") -> None:
        self.config, self.ranks = config, ranks
        self.steps, self.seconds = 0, 0.0
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(config.seed)
            self.network = SlotNetwork(config.game, config.tables()[0].memory_mode, config.network)
        if config.start_from is not None and not checkpoint:
            self._start_from(config.start_from)
        self.network.to(ranks.device)
        generator = torch.Generator(ranks.device)
        self.ppo = Ppo(self.network, config.ppo, generator, config.precision, ranks.average)
        if checkpoint:
            self._restore(checkpoint)
        # Each rank, and each resumed stretch, gets deals of its own.
        streams = np.random.SeedSequence(config.seed, spawn_key=(2, ranks.rank, self.steps))
        first, *seeds = streams.generate_state(1 + len(config.tables()), np.uint64).tolist()
        generator.manual_seed(first)
        self.past = [
            as_agent(copy.deepcopy(self.network), config.rules)
            for _ in range(config.opponents.past)
        ]
        self._snapshots = int(self.progress * SNAPSHOTS)
        self.arenas = [
            SelfPlay(config, rules, seed, self.past)
            for rules, seed in zip(config.tables(), seeds, strict=True)
        ]
        self.collectors = [Collector(arena, self.network, generator) for arena in self.arenas]

    @property
    def progress(self) -> float:
        """How much of the budget is spent, from 0 to 1."""
        spent = ((self.steps, self.config.steps), (self.seconds, self.config.seconds))
        return min(max(used / budget for used, budget in spent if budget), 1.0)

    def learn(self) -> dict[str, float]:
        """Collect a rollout at each table size, and update the network."""
        settings, reward, progress = self.config.ppo, self.config.reward, self.progress
        for arena in self.arenas:
            arena.winning = reward.winning + progress * (reward.final_winning - reward.winning)
        if self.past and progress * SNAPSHOTS >= self._snapshots + 1:
            self._snapshots += 1
            oldest = self.past[self._snapshots % len(self.past)]
            oldest.network.load_state_dict(self.network.state_dict())
        with self.ppo.arithmetic:
            rollouts = [c.collect(settings.horizon, settings.gae_lambda) for c in self.collectors]
        measures = self.ppo.update(rollouts, progress)
        self.steps += settings.tables * settings.horizon * len(rollouts) * self.ranks.count
        return measures

    def habits(self) -> dict[str, float]:
        """Counts per round, over the games finished since this was last asked."""
        counts: Counter[str] = Counter()
        for arena in self.arenas:
            counts.update(arena.counts)
            arena.counts.clear()
        rounds = counts.pop("rounds", 0)
        return {f"{name}_per_round": count / rounds for name, count in counts.items()}

    def checkpoint(self) -> bytes:
        tensors = self._networks().state_dict()
        for index, state in self.ppo.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise FloatingPointError("a weight is not a number")
        return tensor_files.encode(
            "checkpoint", tensors, {"steps": self.steps, "seconds": self.seconds}
        )

    def _networks(self) -> torch.nn.Module:
        magnet = {} if self.ppo.magnet is None else {"magnet": self.ppo.magnet}
        return torch.nn.ModuleDict({"network": self.network} | magnet)

    def _restore(self, checkpoint: bytes) -> None:
        tensors, facts = tensor_files.decode("checkpoint", checkpoint, "the checkpoint")
        weights, optimiser = {}, self.ppo.optimiser.state_dict()
        for key, tensor in tensors.items():
            if key.startswith("optimiser."):
                _, index, name = key.split(".")
                optimiser["state"].setdefault(int(index), {})[name] = tensor
            else:
                weights[key] = tensor
        try:
            self._networks().load_state_dict(weights)
        except RuntimeError:
            raise CardrlError("the checkpoint does not fit the run's [network] settings") from None
        self.ppo.optimiser.load_state_dict(optimiser)
        self.steps, self.seconds = json.loads(facts["steps"]), json.loads(facts["seconds"])

    def _start_from(self, path: str) -> None:
        source = find_policy(path, self.config.game).network
        wanted, found = ((n.game.name, n.memory, n.settings) for n in (self.network, source))
        if wanted != found:
            raise CardrlError(f"start_from needs a policy of {wanted}, but {path} has {found}")
        self.network.load_state_dict(source.state_dict())
