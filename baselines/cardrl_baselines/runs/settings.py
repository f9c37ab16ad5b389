"""The tables of a config: one for each algorithm, the reward and the opponents."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cardrl.checks import Settings, sequence, setting, text
from cardrl.errors import CardrlError
from cardrl_baselines.networks.settings import keywords


def listed(each: Callable[[str, Any], Any]) -> Callable[[str, Any], tuple[Any, ...]]:
    def check(name: str, value: object) -> tuple[Any, ...]:
        items = [value] if isinstance(value, str | int) else sequence(name, value)
        return tuple(each(f"each of {name}", item) for item in items)

    return check


@dataclass(frozen=True)
class LearningSettings(Settings):
    """What every built-in algorithm's table has."""

    tables: int = setting(512, "Tables of each size, on each rank", between=(1, 2**16))
    horizon: int = setting(32, "Decisions at each table between updates", between=(2, 4096))
    minibatch: int = setting(1024, "Decisions in a gradient step", between=(2, 2**20))
    epochs: int = setting(1, "Passes over each rollout", between=(1, 100))
    optimiser: str = setting(
        "muon", "`muon` for the hidden layers, or `adam` throughout", choices=("muon", "adam")
    )
    learning_rate: float = setting(2e-3, "It falls linearly to zero", between=(0.0, 1e6))
    weight_decay: float = setting(0.0, "Decoupled, of the layers under Muon", between=(0.0, 100.0))
    max_grad_norm: float = setting(1.0, "Gradients are clipped to it", between=(0.0, 1e6))

    def for_optimiser(self) -> dict[str, Any]:
        """The keyword arguments of `Run.optimiser`."""
        names = ("learning_rate", "weight_decay", "max_grad_norm")
        return {name: getattr(self, name) for name in names} | {"muon": self.optimiser == "muon"}


@dataclass(frozen=True)
class PpoSettings(LearningSettings):
    entropy: float = setting(0.02, "The entropy bonus at the start", between=(0.0, 10.0))
    final_entropy: float = setting(0.002, "The entropy bonus at the end", between=(0.0, 10.0))
    gae_lambda: float = setting(0.8, "Along each seat's own decisions", between=(0.0, 1.0))
    clip: float = setting(0.2, "PPO's limit on the probability ratio", between=(0.0, 10.0))
    value_weight: float = setting(1.0, "Weight of the value loss", between=(0.0, 100.0))
    magnet: float = setting(
        0.0, "Weight of a KL pull towards the policy of averaged weights", between=(0.0, 100.0)
    )
    magnet_rate: float = setting(
        0.1, "How far that average moves to the weights after an update", between=(0.0, 1.0)
    )


@dataclass(frozen=True)
class QSettings(LearningSettings):
    trace_lambda: float = setting(
        0.7, "0 is one-step Q-learning, and 1 is Deep Monte Carlo", between=(0.0, 1.0)
    )
    temperature: float = setting(
        0.05, "Of Boltzmann exploration at the start, in units of reward", between=(1e-6, 100.0)
    )
    final_temperature: float = setting(0.015, "That at the end", between=(1e-6, 100.0))
    epsilon: float = setting(0.03, "The share of uniformly random moves", between=(0.0, 1.0))


@dataclass(frozen=True)
class NfspSettings(LearningSettings):
    anticipation: float = setting(
        0.25, "The share of episodes in which a seat plays its best response", between=(0.001, 1.0)
    )
    epsilon: float = setting(
        0.06, "Its share of random moves, which falls linearly to zero", between=(0.0, 1.0)
    )
    reservoir: int = setting(
        100_000, "Best-response decisions kept for the average policy", between=(1, 2**26)
    )


@dataclass(frozen=True)
class TdSettings(LearningSettings):
    trace_lambda: float = setting(
        0.7, "How far back a TD error counts: 0 is one step, 1 the whole game", between=(0.0, 1.0)
    )
    temperature: float = setting(
        0.01, "Of Boltzmann exploration, in log-odds of winning", between=(0.0, 100.0)
    )
    epsilon: float = setting(0.03, "The share of uniformly random moves", between=(0.0, 1.0))
    mover_weight: float = setting(
        0.0, "Of a further loss on the mover's own chance, for larger tables", between=(0.0, 100.0)
    )
    sparsity: float = setting(
        2e-4, "A penalty on activations, since zeros cost no time in play", between=(0.0, 1.0)
    )
    variants: tuple[dict[str, Any], ...] = setting(
        (), "More tables to train on, each given as changes to `rules`", check=listed(keywords)
    )


@dataclass(frozen=True)
class OracleSettings(LearningSettings):
    horizon: int = setting(12, "Decisions that a return looks ahead", between=(2, 4096))
    trace_lambda: float = setting(0.85, "Of the returns", between=(0.0, 1.0))
    correction: float = setting(
        1.0, "How far a played action's return corrects the critic's value", between=(0.0, 1.0)
    )
    temperature: float = setting(0.6, "Of play at the start, in points", between=(1e-3, 100.0))
    final_temperature: float = setting(0.12, "That at the end", between=(1e-3, 100.0))
    epsilon: float = setting(0.02, "The share of uniformly random moves", between=(0.0, 1.0))
    draws: int = setting(54, "Cards that the look-ahead tries for a draw", between=(1, 54))
    variety: float = setting(
        0.0, "The share of tables with other scoring, rounds and snap rules", between=(0.0, 1.0)
    )
    player_width: int = setting(128, "Of the network that plays", between=(8, 1024))
    critic_width: int = setting(128, "Of the network that sees all cards", between=(8, 1024))
    blocks: int = setting(2, "Residual layers in each", between=(0, 16))


@dataclass(frozen=True)
class RewardSettings(Settings):
    episode: str = setting(
        "round",
        "`round` pays as `winning` says; `game` pays the true result, as `rules.reward` says",
        choices=("round", "game"),
    )
    discount: float = setting(1.0, "For each of a seat's own decisions", between=(0.0, 1.0))
    winning: float = setting(
        0.0,
        "The share of a round's reward that is the estimated gain in the chance to win the game, "
        "at the start; the rest is its score margin",
        between=(0.0, 1.0),
    )
    final_winning: float = setting(0.0, "That share at the end", between=(0.0, 1.0))
    step_cost: float = setting(0.0, "Cost of a decision, against stalling", between=(0.0, 1.0))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.episode == "game" and (self.winning or self.final_winning):
            raise CardrlError(
                'reward.episode = "game" needs no estimate: set winning and final_winning to 0'
            )


@dataclass(frozen=True)
class OpponentSettings(Settings):
    agents: tuple[str, ...] = setting((), "Fixed agents to train against", check=listed(text))
    past: int = setting(0, "Earlier copies of the learner to train against", between=(0, 64))
    share: float = setting(
        0.0, "The share of games with those in all seats but one", between=(0.0, 1.0)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.agents or self.past) != bool(self.share):
            raise CardrlError("[opponents] needs both a share and agents or past, or neither")
