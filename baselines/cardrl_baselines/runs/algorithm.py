"""What an algorithm is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from torch import nn

from cardrl.common.settings import Settings, setting


@dataclass(frozen=True)
class LearningSettings(Settings):
    """What every built-in algorithm's section of a config has. Each adds more with `setting`."""

    tables: int = setting(
        512, "Tables that are played at once, for each table size and rank", between=(1, 2**16)
    )
    horizon: int = setting(32, "Decisions at each table between updates", between=(2, 4096))
    minibatch: int = setting(1024, "Decisions in a gradient step", between=(2, 2**20))
    epochs: int = setting(1, "Passes over each rollout", between=(1, 100))
    optimiser: str = setting(
        "muon", "`muon` for the hidden layers, or `adam` throughout", choices=("muon", "adam")
    )
    learning_rate: float = setting(2e-3, "The learning rate at the start", between=(0.0, 1e6))
    final_learning_rate: float = setting(
        0.0, "The learning rate at the end, reached linearly", between=(0.0, 1e6)
    )
    weight_decay: float = setting(
        0.0,
        "Decoupled weight decay of what Muon trains, or of all weights under `adam`",
        between=(0.0, 100.0),
    )
    max_grad_norm: float = setting(
        1.0, "The norm to which gradients are clipped", between=(0.0, 1e6)
    )

    def for_optimiser(self) -> dict[str, Any]:
        """The keyword arguments of `Run.optimiser`."""
        names = ("learning_rate", "final_learning_rate", "weight_decay", "max_grad_norm")
        return {name: getattr(self, name) for name in names} | {"muon": self.optimiser == "muon"}


class Algorithm(ABC):
    """A way to learn. It is made as `Algorithm(run, **config.arguments)`.

    Its attributes go into the checkpoints: whatever has a `state_dict`, tensors, arrays, random
    generators, plain values, and containers and objects that hold those. cardrl's own objects, such
    as tables, start afresh. A resume is refused for anything else, unless it is `transient`.
    """

    network: nn.Module
    """What is saved and played as the policy."""
    settings_class: type[LearningSettings] = LearningSettings
    """For a built-in algorithm, what its section of a config holds."""
    unread: tuple[str, ...] = ()
    """Settings or sections of a config that it has no use for. Changing one is an error."""
    transient: tuple[str, ...] = ()
    """Attributes that start afresh on a resume, such as a replay buffer."""
    keeps_states = False
    """Whether it passes a recurrent `network` its states itself, without `Run.rollouts`."""

    @abstractmethod
    def learn(self) -> int:
        """Play and learn a little. Returns how many decisions that made."""

    def policy_facts(self) -> dict[str, Any]:
        """How to play the network.

        `{"boltzmann": temperature}` says that its logits are advantages, and `{"mixed": True}` that
        its moves are to be sampled.
        """
        return {}
