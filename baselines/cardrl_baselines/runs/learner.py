"""An algorithm with its run: all that learns, with no thought of files or clocks."""

import inspect
from collections import deque
from typing import Any

import torch

from cardrl.agents.policy_files import SavedPolicy
from cardrl.checks import brief
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError
from cardrl_baselines.networks.making import as_arrays
from cardrl_baselines.runs.algorithm import Algorithm
from cardrl_baselines.runs.checkpoints import Checkpoint, require_readable
from cardrl_baselines.runs.config import Config, algorithm_class
from cardrl_baselines.runs.ranks import Ranks
from cardrl_baselines.runs.run import Run

PAST_UPDATES = 20
"""How often in a run the oldest of the past opponents is replaced by the learner."""


class Learner:
    """Making one seeds PyTorch's CPU generator, so do that inside `torch.random.fork_rng`."""

    def __init__(self, config: Config, ranks: Ranks, checkpoint: Checkpoint | None = None) -> None:
        self.config, self.ranks = config, ranks
        spent = (checkpoint.steps, checkpoint.seconds) if checkpoint else (0, 0.0)
        self.run = Run(config, ranks, *spent)
        torch.default_generator.manual_seed(config.seed)  # All ranks start with the same weights.
        self.algorithm = _make_algorithm(self.run)
        torch.default_generator.manual_seed(int(self.run.rng.integers(2**63)))
        require_readable(self.algorithm)
        if checkpoint:
            checkpoint.restore(self.algorithm)
        self.past: deque[SavedPolicy] = deque(maxlen=config.opponents.past)
        self._past_updates = -1

    def learn(self) -> tuple[int, dict[str, float]]:
        """Let the algorithm learn once. Returns this rank's decisions, and what it logged."""
        due = int(self.run.progress * PAST_UPDATES)
        if self.config.opponents.past and due > self._past_updates:
            self._past_updates = due
            self.past.append(self.policy())
            self.run.set_past_opponents(list(self.past))
        self.run.move_schedules()
        steps = self.algorithm.learn()
        if not isinstance(steps, int) or steps < 1:
            raise CardrlError(f"learn() must return how many decisions it made, not {brief(steps)}")
        return steps, self.run.take_measures()

    def policy(self) -> SavedPolicy:
        facts: dict[str, Any] = {"network": self.config.network.as_dict()}
        facts |= self.algorithm.policy_facts()
        kind, weights = facts.pop("kind", "network"), as_arrays(self.algorithm.network.state_dict())
        game, options = get_game(self.config.game), self.config.tables()[0]
        return SavedPolicy(game, options, weights, facts, kind)

    def checkpoint(self) -> Checkpoint:
        return Checkpoint.of(
            self.algorithm, self.run.steps, self.run.seconds, self.config.as_dict()
        )


def _make_algorithm(run: Run) -> Algorithm:
    config, kind = run.config, algorithm_class(run.config.algorithm)
    if config.network.factory is None:
        config.refuse_unread(["network.arguments"], "the slot network")
    try:
        inspect.signature(kind).bind(run, **config.arguments)
    except TypeError as error:
        raise CardrlError(f"{config.algorithm} does not take these arguments: {error}") from None
    algorithm = kind(run, **config.arguments)  # type: ignore[call-arg]
    if not isinstance(getattr(algorithm, "network", None), torch.nn.Module):
        raise CardrlError(f"{config.algorithm} must set self.network to the policy's module")
    config.refuse_unread(kind.unread, f"algorithm {config.algorithm!r}")
    return algorithm
