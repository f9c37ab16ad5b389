"""The options that every game has."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

from cardrl.common.checks import check_keys, one_of
from cardrl.common.settings import Settings, setting
from cardrl.core.layout import Layout
from cardrl.engine.jit import Array, Record
from cardrl.errors import CardrlError

TARGET = 100


def merged_rules(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes`. A new target ends fixed rounds, and new fixed rounds end a target."""
    ended = {"rounds"} if "target" in changes else {"target"} if changes.get("rounds") else set()
    return {key: value for key, value in base.items() if key not in ended} | dict(changes)


@dataclass(frozen=True)
class Options(Settings):
    """A game's own class restates these with its limits."""

    SHORTCUTS: ClassVar[tuple[str, ...]] = ("reward",)
    """The options that say how an agent is taught, and not what the game is."""
    SIZES: ClassVar[Mapping[str, Any]] = {}
    """The options that resize the game, with their defaults. `as_dict` lists only changed ones."""
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """The options that each value of the option `preset` stands for."""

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
        "How observations are written: engineered floats, or plain cards",
        choices=("features", "cards"),
    )

    @classmethod
    def check_names(cls, values: object, name: str = "option") -> dict[str, Any]:
        """A copy of the mapping `values`, if each key is an option, spelt as the option is."""
        if isinstance(values, Mapping) and "max_cycles" in values:
            raise CardrlError(
                "there is no option max_cycles, since games are never truncated. Use turn_limit: "
                "it counts each seat's turns in a round, not its steps, and when it is reached the "
                "round is scored as it lies and the game goes on. rounds shortens the whole game"
            )
        return check_keys(name, values, (field.name for field in fields(cls)))

    @classmethod
    def expanded(cls, values: object, name: str = "option") -> dict[str, Any]:
        """The given options, with a `preset` replaced by those of its options that are not."""
        given = cls.check_names(values, name)
        preset = given.pop("preset", None)
        if preset is None or (isinstance(preset, str) and preset.lower() == "none"):
            return given
        return merged_rules(cls.PRESETS[one_of("preset", preset, cls.PRESETS)], given)

    @classmethod
    def parse(cls, values: object, name: str = "option") -> Self:
        """The options that a user gave. A `target` without `rounds` plays to that target."""
        given = cls.expanded(values, name)
        if "target" in given:
            given.setdefault("rounds", None)
        options = cls(**given)
        if options.rounds and (target := options.as_dict()["target"]) != TARGET:
            raise CardrlError(
                f"a game has either fixed rounds or a target, but this has rounds={options.rounds} "
                f"and target={target}: give only one of them"
            )
        return options

    @classmethod
    def stored(cls, values: object) -> Self:
        """The options in a stored file. Beside fixed rounds, its target never had any effect."""
        options = cls(**cls.expanded(values))
        return cls.parse(options.as_arguments() | {"target": TARGET}) if options.rounds else options

    def shown_as(self, memory: str | None = None, encoding: str | None = None) -> Self:
        """The same game, with another kind of observation."""
        if memory is not None:
            one_of("memory", memory, [self.memory_mode])
        return replace(self, encoding=encoding or self.encoding)

    @property
    def memory_mode(self) -> str:
        """Which observation the seats get."""
        return "tracked"

    @property
    def copies(self) -> Array:
        """How many cards of each kind the deck has."""
        raise NotImplementedError

    def as_dict(self) -> dict[str, Any]:
        """The rules: all options but the encoding and the sizes that are as usual."""
        rules = dict(vars(self))  # Every view has them, and `dataclasses.asdict` is slow.
        del rules["encoding"]
        for name, usual in self.SIZES.items():
            if rules[name] == usual:
                del rules[name]
        return rules

    def as_arguments(self) -> dict[str, Any]:
        """What makes an env with these options: the rules, and any but the usual encoding."""
        encoding = {} if self.encoding == "features" else {"encoding": self.encoding}
        return self.as_dict() | encoding

    def changed_rules(self) -> dict[str, Any]:
        """The rules that are not the default."""
        usual = {**self.SIZES, **type(self).parse({}).as_dict()}
        return {key: value for key, value in self.as_dict().items() if value != usual[key]}

    def briefest_rules(self) -> dict[str, Any]:
        """As `changed_rules`, but starting from a preset if there is one with these sizes."""
        for name in self.PRESETS:
            preset = type(self).parse({"preset": name})
            if all(getattr(self, size) == getattr(preset, size) for size in self.SIZES):
                usual = preset.as_dict()
                own = self.as_dict()
                return {"preset": name} | {k: own[k] for k in own if own[k] != usual[k]}
        return self.changed_rules()

    def game_rules(self) -> dict[str, Any]:
        """The rules without the training shortcuts."""
        return {key: value for key, value in self.as_dict().items() if key not in self.SHORTCUTS}

    def ranges(self) -> dict[str, tuple[float, float]]:
        """The lowest and highest values of the observation's fields that depend on the rules."""
        return {}

    def check_resample(self) -> None:
        """Raise if hidden cards cannot be dealt afresh under these rules."""

    def forgetting(self, table: Record, seat: int) -> contextlib.AbstractContextManager[None]:
        """A context in which `seat` knows no more cards at `table` than its view shows."""
        return contextlib.nullcontext()

    def offered_to(self, agent: object) -> "Options | None":
        """Narrower rules, if `agent` declares that it knows no others. See `narrow`."""
        return None

    def mismatch_warning(
        self, agent: object, habits: Mapping[str, float], rounds: int
    ) -> str | None:
        """Advice, if the `habits` counted in some rounds show that `agent` needs to declare so."""
        return None

    def narrow(self, layout: Layout, observations: Any, masks: Any, xp: Any = None) -> Any:
        """Cut `masks` down to what these rules would offer, for a policy that knows no others.

        `xp` is the arrays' library, if it is not NumPy.
        """
        return masks

    def configure(self, table: Record) -> None:
        """Write the options into a blank table."""
        table["num_players"] = self.num_players
        table["rounds"] = self.rounds or 0
        table["turn_limit"] = self.turn_limit
        table["pays_scores"] = self.reward == "score"
