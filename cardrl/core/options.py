"""The options that every game has."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from cardrl.checks import Settings, setting
from cardrl.core.layout import Layout
from cardrl.engine.jit import Array, Record

TARGET = 100


def warn_of_an_unused_target(rounds: int | None, target: int) -> None:
    if rounds and target != TARGET:
        warnings.warn(
            f"target={target} has no effect with rounds={rounds}: "
            "to play to the target, set rounds=None",
            stacklevel=1,
        )


@dataclass(frozen=True)
class Options(Settings):
    """A game's own class restates these with its limits."""

    SHORTCUTS: ClassVar[tuple[str, ...]] = ("reward",)
    """The options that say how an agent is taught, and not what the game is."""

    num_players: int
    rounds: int | None
    turn_limit: int
    reward: str = setting(
        "win",
        "`win` pays once, at the end of the game; `score` pays the margin after each round",
        choices=("win", "score"),
    )
    encoding: str = setting(
        "features",
        "How observations are written: engineered floats, or plain `cards`. It changes no rule",
        choices=("features", "cards"),
    )

    @property
    def memory_mode(self) -> str:
        """Which observation the seats get."""
        return getattr(self, "memory", "tracked")

    def as_dict(self) -> dict[str, Any]:
        """The rules, which are all but the encoding."""
        rules = dict(vars(self))  # Every view has them, and `dataclasses.asdict` is slow.
        del rules["encoding"]
        return rules

    def as_arguments(self) -> dict[str, Any]:
        """What makes an env with these options: the rules, and any but the usual encoding."""
        encoding = {} if self.encoding == "features" else {"encoding": self.encoding}
        return self.as_dict() | encoding

    def game_rules(self) -> dict[str, Any]:
        """The rules without the training shortcuts."""
        return {key: value for key, value in self.as_dict().items() if key not in self.SHORTCUTS}

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest values of the observation's fields that depend on the rules."""
        return {}

    def check_resample(self) -> None:
        """Raise if hidden cards cannot be dealt afresh under these rules."""

    def offered_to(self, agent: object) -> "Options | None":
        """Narrower rules, if `agent` declares that it knows no others. See `narrow`."""
        return None

    def misfit(self, agent: object, habits: Mapping[str, float], rounds: int) -> str | None:
        """Advice, if the `habits` counted in some rounds show that `agent` needs to declare so."""
        return None

    def narrow(self, layout: Layout, observations: Array, masks: Array) -> Array:
        """Cut `masks` down to what these rules would offer, for a policy that knows no others."""
        return masks

    def configure(self, table: Record) -> None:
        """Write the options into a blank table."""
        table["num_players"] = self.num_players
        table["rounds"] = self.rounds or 0
        table["turn_limit"] = self.turn_limit
        table["pays_scores"] = self.reward == "score"
