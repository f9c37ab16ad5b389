"""Training settings, checked against each other."""

import itertools
import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
import tomli_w

import cardrl
from cardrl.agents.loading import names_code
from cardrl.agents.opponents import as_list
from cardrl.common import user_code
from cardrl.common.checks import MAX_SEED, check_int, check_keys, one_of, text
from cardrl.common.settings import Settings, differences, flattened, merged, setting
from cardrl.core.options import Options, merged_rules
from cardrl.core.registry import get_game
from cardrl.core.replay_file import json_seed, seed_from_json
from cardrl.errors import CardrlError
from cardrl_baselines.algorithms import ALGORITHMS
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.rollouts.envs import OpponentSettings, RewardSettings
from cardrl_baselines.runs.algorithm import Algorithm
from cardrl_baselines.runs.other_names import refuse_other_names

FORMAT_VERSION = 2
"""It differs from version 1 only in files that a run wrote: see `config_files.upgrade`."""
MAX_ROLLOUT = 2**22
WIN_RATE = "_win_rate"
EXPLOITABILITIES = ("exploitability", "sampled_exploitability")
BUDGETS = ("seconds", "steps")
SLOT_SIZES = [f"network.{f.name}" for f in fields(NetworkSettings) if f.metadata["between"]]


def algorithm_class(name: str) -> type[Algorithm]:
    """A built-in algorithm by its name, or else a user's by its address, which runs that code."""
    built_in = name in ALGORITHMS
    kind = user_code.load(f"cardrl_baselines.algorithms.{ALGORITHMS[name]}" if built_in else name)
    if not (isinstance(kind, type) and issubclass(kind, Algorithm)):
        raise CardrlError(f"{name} is not a subclass of cardrl_baselines.Algorithm")
    return kind


def _checked_names(values: object, algorithm: object = None) -> dict[str, Any]:
    """The top level of a config, with its keys spelt as in `NAMES`."""
    _refuse_other_names(values, NAMES, algorithm)
    return check_keys("setting", values, NAMES)


def _refuse_other_names(values: object, known: Collection[str], algorithm: object) -> None:
    name = algorithm if isinstance(algorithm, str) and algorithm in ALGORITHMS else "ppo"
    refuse_other_names(values, known, name, _defaults(name))


def _defaults(section: str) -> dict[str, Any]:
    """Of `[reward]`, or of an algorithm's section."""
    kind = RewardSettings if section == "reward" else algorithm_class(section).settings_class
    return {field.name: field.default_factory() for field in fields(kind)}  # type: ignore[operator]


def _parsed_section(settings: type[Settings], name: str, value: object) -> Any:
    if isinstance(value, settings):
        return value
    _refuse_other_names(value, [field.name for field in fields(settings)], name)
    return settings.parse({} if value is None else value, f"[{name}] setting")


def _section(settings: type[Settings]) -> Any:
    return setting({}, "", check=lambda name, value: _parsed_section(settings, name, value))


def _algorithm_sections(_name: str, sections: dict[str, Any]) -> dict[str, Settings]:
    parsed = {
        name: _parsed_section(algorithm_class(name).settings_class, name, section)
        for name, section in sections.items()
    }
    return {name: section for name, section in parsed.items() if section != type(section)()}


def _lowered_ends(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Changes for each schedule whose start `new` gives alone, and below its end.

    The end comes down to the start, unless the schedule in `old` was meant to rise.
    """
    ends = {}
    for section in new.keys() & {"reward", *ALGORITHMS}:
        given = _folded(new[section])
        before = _defaults(section) | _folded(old.get(section))
        for name, start in given.items():
            end = f"final_{name}"
            numbers: list[Any] = [start, before.get(end), before.get(name)]
            is_alone = end not in given and all(isinstance(each, Real) for each in numbers)
            if is_alone and start < before[end] <= before[name]:
                ends[f"{section}.{end}"] = start
    return ends


def _folded(section: object) -> dict[str, Any]:
    entries = section.items() if isinstance(section, Mapping) else ()
    return {str(key).strip().casefold(): value for key, value in entries}


def _algorithm(name: str, value: object) -> str:
    own = isinstance(value, str) and ":" in value
    return user_code.absolute(value) if own else one_of(name, value, ALGORITHMS)


def _device(name: str, value: object) -> str:
    if isinstance(value, str) and re.fullmatch(r"cuda:[0-9]{1,4}", value.strip().lower()):
        return value.strip().lower()
    return one_of(name, value, ("auto", "cpu", "cuda", "cuda:0"))


def _opponent(name: str, value: object) -> str | tuple[str, ...]:
    """An agent, or a mixed table with an agent for each other seat."""
    if isinstance(value, list | tuple):
        return tuple(text(name, each) for each in value)
    return text(name, value)


def check_version(name: str, value: object) -> int:
    if check_int(name, value, 1, MAX_SEED) > FORMAT_VERSION:
        raise CardrlError(f"config version {value} needs a newer cardrl")
    return FORMAT_VERSION


@dataclass(frozen=True, init=False)
class Config(Settings):
    """A run's settings, given as keywords, with a dict for each section.

    Each is an attribute too, as in `config.ppo.tables`.

    Args:
        by_algorithm: The algorithms' sections by name. A keyword such as `ppo` gives one too.
        **values: The settings, which the manual's page on training lists.

    Raises:
        CardrlError: A setting is bad, unknown or would not be read.

    Example:
        >>> from cardrl_baselines import Config
        >>> Config(game="skyjo", steps=10_000, ppo={"tables": 64}).ppo.tables
        64
    """

    version: int = setting(FORMAT_VERSION, "The config format's version", check=check_version)
    game: str = setting(None, "`skyjo` or `kaboo`", check=lambda _name, value: get_game(value).name)
    seed: int = setting(
        0, "Seeds the weights, deals and actions", check=lambda _name, value: seed_from_json(value)
    )
    seconds: float | None = setting(
        None, "The budget in seconds of training", between=(0.001, 1e9), optional=True
    )
    steps: int | None = setting(None, "The budget in decisions", between=(1, 2**62), optional=True)
    table_sizes: tuple[int, ...] = setting(
        (),
        "Train one network on all these sizes, instead of on `rules.num_players`",
        between=(2, 64),
        listed=True,
    )
    start_from: str | None = setting(
        None,
        "A saved policy, `champion` or `master`, whose weights to start from",
        check=text,
        optional=True,
    )
    policy_temperature: float | None = setting(
        None,
        "The temperature at which the policy file plays; by default 0, or 1 for `nfsp`",
        between=(0.0, 1e6),
        optional=True,
    )
    device: str = setting(
        "auto", "`cpu`, `cuda` or one GPU, as `cuda:1`; `auto` uses CUDA if present", check=_device
    )
    precision: str = setting(
        "auto",
        "`float32` or `bfloat16` arithmetic; `auto` is the latter if the hardware has it",
        choices=("auto", "float32", "bfloat16"),
    )
    threads: int = setting(1, "Threads on each rank", between=(1, 256))
    evaluations: int = setting(
        4, "Evaluations on the learning curve, besides one at step 0", between=(0, 10_000)
    )
    evaluation_games: int = setting(
        128, "Games against each opponent in each evaluation", between=(1, 10**6)
    )
    checkpoint_seconds: float = setting(30.0, "Seconds between checkpoints", between=(0.0, 1e9))
    rules: dict[str, Any] = setting(
        {}, "The game's options, and its `encoding`", check=lambda _name, value: value
    )
    network: NetworkSettings = _section(NetworkSettings)
    reward: RewardSettings = _section(RewardSettings)
    opponents: OpponentSettings = _section(OpponentSettings)
    evaluation_opponents: tuple[str | tuple[str, ...], ...] = setting(
        ("greedy",),
        "The agents to measure the learning curve against; a list is a mixed table",
        check=_opponent,
        listed=True,
    )
    exact_exploitability: bool = setting(
        False, "Add exact exploitability to the learning curve, in a game small enough to solve"
    )
    keep_best: str | None = setting(
        None,
        "Keep the policy that was best by this figure, such as `expert_win_rate`",
        check=text,
        optional=True,
    )
    snapshots: int = setting(0, "Past policies to keep, evenly spaced", between=(0, 10_000))
    trust_code: bool = setting(False, "Let the policy files named here run the code that they name")
    algorithm: str = setting(
        "ppo", f"`{'`, `'.join(ALGORITHMS)}`, or your own as `my.py:Mine`", check=_algorithm
    )
    arguments: dict[str, Any] = setting({}, "Keyword arguments for your own algorithm", table=True)
    by_algorithm: dict[str, Any] = setting({}, "", check=_algorithm_sections)

    def __init__(self, *, by_algorithm: Mapping[str, Any] | None = None, **values: Any) -> None:
        values = _plain(_checked_names(values, values.get("algorithm")))
        # The dotted settings that were given, whether or not they are at their defaults.
        vars(self)["named"] = {key.strip().casefold() for key in flattened(values)}
        values = merged(values, _lowered_ends({}, values))
        sections = {name: values.pop(name) for name in ALGORITHMS if name in values}
        vars(self).update(_DEFAULTS | values, by_algorithm={**(by_algorithm or {}), **sections})
        self.__post_init__()

    def __getattr__(self, name: str) -> Any:
        if name not in ALGORITHMS:
            raise AttributeError(f"a Config has no setting {name!r}")
        return self.by_algorithm.get(name) or algorithm_class(name).settings_class()

    @classmethod
    def parse(cls, values: object, name: str = "setting") -> "Config":
        """A config from a dict, as `as_dict` gives one.

        Args:
            values: The settings.
            name: What an error calls one of them.
        """
        return cls(**check_keys(name, values, NAMES))

    def __post_init__(self) -> None:
        if self.game is None:
            raise CardrlError(f"a config must name its game: one of {', '.join(cardrl.GAMES)}")
        super().__post_init__()
        object.__setattr__(self, "rules", self._checked_rules())
        if self.seconds is None and self.steps is None:
            raise CardrlError("a config needs a budget: seconds, steps or both")
        sizes = self.tables()
        for opponent in self.curve_opponents().values():
            as_list(opponent, sizes[0])  # It refuses a list of the wrong length.
        if self.network.kind == "mlp":
            unread = ["slot_width", "seat_width", "critic_width", "factory"]
            self.refuse_unread([f"network.{name}" for name in unread], 'network.kind = "mlp"')
            if len(set(self.table_sizes)) > 1:
                raise CardrlError('network.kind = "mlp" is made for one of table_sizes')
        elif self.network.memory_width and sizes[0].memory_mode != "none":
            raise CardrlError('network.memory_width needs the rule memory = "none"')
        exact = EXPLOITABILITIES if self.exact_exploitability else ()
        if self.keep_best and not (self.keep_best.endswith(WIN_RATE) or self.keep_best in exact):
            raise CardrlError(
                f"keep_best needs a figure of the curve, such as 'expert{WIN_RATE}', "
                f"not {self.keep_best!r}"
            )
        if not self.evaluations:
            self.refuse_unread(["keep_best"], "a run without evaluations")
        if self.table_sizes:
            self.refuse_unread(["rules.num_players"], "a run with table_sizes")
        if self.network.factory and len(set(self.table_sizes)) > 1:
            raise CardrlError("your own network is made for one layout, so for one of table_sizes")
        if self.network.factory:
            self.refuse_unread(SLOT_SIZES, "your own network, which takes network.arguments,")
        if self.algorithm in ALGORITHMS:  # A user's own may read any algorithm's section.
            others = [name for name in ALGORITHMS if name != self.algorithm]
            self.refuse_unread(others, f"algorithm {self.algorithm!r}")
            own = getattr(self, self.algorithm)
            if own.tables * own.horizon * len(sizes) > MAX_ROLLOUT:
                raise CardrlError(
                    f"a rollout, tables x horizon, may hold at most {MAX_ROLLOUT:,} steps"
                )

    def _checked_rules(self) -> dict[str, Any]:
        """Every option, with `reward` saying what the tables really pay."""
        options = get_game(self.game).options
        given = {} if self.rules is None else self.rules
        rules = options.parse(given).as_arguments()
        asked = "rules.reward" in self.named
        self.named.update(f"rules.{key}" for key in options.expanded(given))
        if self.algorithm in ALGORITHMS and "reward" in algorithm_class(self.algorithm).unread:
            paid = "win"
            reason = f"algorithm {self.algorithm!r} always learns to win"
        elif self.reward.episode == "round":
            paid = "score"
            reason = 'a round pays its score margin: set reward.episode = "game"'
        else:
            return rules
        if rules["reward"] != paid and asked:
            raise CardrlError(f"rules.reward is {rules['reward']!r}, but {reason}")
        return rules | {"reward": paid}

    def refuse_unread(self, unread: Collection[str], reader: str) -> None:
        """Raise if a setting that nothing would read is not at its default.

        Args:
            unread: Dotted settings, or whole sections.
            reader: What the error says does not read them.
        """
        parts = (vars(self) | self.by_algorithm).items()
        usual = _DEFAULTS | {k: type(v)().as_dict() for k, v in parts if isinstance(v, Settings)}
        usual["rules"] = get_game(self.game).options.parse({}).as_arguments()
        for key, (_, value) in differences(usual, self.as_dict()).items():
            section = key.partition(".")[0]
            if section in usual and (key in unread or section in unread):
                raise CardrlError(f"{key} is set to {value!r}, but {reader} does not read it")

    def as_dict(self) -> dict[str, Any]:
        """Every setting. Of the algorithms' sections it has its own, and any that is changed."""
        values = super().as_dict()
        names = [n for n in ALGORITHMS if n == self.algorithm or n in values["by_algorithm"]]
        del values["by_algorithm"]
        return values | {name: getattr(self, name).as_dict() for name in names}

    def tables(self) -> list[Options]:
        """The rules of each table size that is trained on."""
        sizes = self.table_sizes or (self.rules["num_players"],)
        return [get_game(self.game).options.parse(self.rules | {"num_players": n}) for n in sizes]

    def curve_opponents(self) -> dict[str, str | tuple[str, ...]]:
        """The `evaluation_opponents` by their names on the curve, and that of `keep_best`."""
        named = {
            each if isinstance(each, str) else "+".join(each): each
            for each in self.evaluation_opponents
        }
        if self.keep_best and self.keep_best.endswith(WIN_RATE):
            best = self.keep_best.removesuffix(WIN_RATE)
            named.setdefault(best, best)
        return named if self.evaluations else {}

    def agents(self) -> list[str]:
        """Every agent that the run meets, in training or on the curve."""
        lists = ([e] if isinstance(e, str) else e for e in self.curve_opponents().values())
        return list(dict.fromkeys(itertools.chain(self.opponents.agents, *lists)))

    def code(self) -> set[str]:
        """The addresses of the code that training under it would run."""
        own = filter(user_code.is_address, [self.algorithm, self.network.factory or ""])
        return {*own, *filter(names_code, self.agents())}

    def progress(self, steps: int, seconds: float) -> float:
        """How much of the budget is spent, from 0 to 1.

        Args:
            steps: The decisions made so far.
            seconds: The training time so far.
        """
        spent = ((steps, self.steps), (seconds, self.seconds))
        return min(max(used / budget for used, budget in spent if budget), 1.0)

    def changed(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with some settings changed.

        Args:
            changes: As in `load_config`, such as `{"ppo.tables": 64}`.
        """
        values = self.as_dict()
        for name in ("rules", "network"):  # What was not given follows what is, as a preset's.
            values[name] = {k: v for k, v in values[name].items() if f"{name}.{k}" in self.named}
        return Config.parse(with_changes(values, changes))

    def as_stored(self) -> dict[str, Any]:
        """`as_dict`, with a seed that no reader of JSON or TOML will round."""
        return self.as_dict() | {"seed": json_seed(self.seed)}

    def as_toml(self) -> str:
        """The text of a config file with every setting."""
        return tomli_w.dumps(_spelt(self.as_stored()))


_DEFAULTS = {field.name: field.default_factory() for field in fields(Config)}  # type: ignore[operator]
del _DEFAULTS["by_algorithm"]
NAMES = [*_DEFAULTS, *ALGORITHMS]


def _plain(value: Any, own: bool = False) -> Any:
    """Python's own containers and numbers for Hydra's or NumPy's. `1e6` becomes a whole number.

    A user's `own` arguments keep their floats.
    """
    if isinstance(value, NetworkSettings):
        value = {k: v for k, v in vars(value).items() if v != getattr(NetworkSettings(), k)}
    if isinstance(value, Mapping):
        return {k: _plain(v, own or str(k).casefold() == "arguments") for k, v in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist(), own)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_plain(item, own) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 and not own:
        return int(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _spelt(value: Any, own: bool = False) -> Any:
    """TOML has no `None`, so it is "none". In a user's `own` arguments, that text is a table."""
    if isinstance(value, dict):
        return {key: _spelt(item, own or key == "arguments") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_spelt(item, own) for item in value]
    return "none" if value is None else {"text": value} if own and value == "none" else value


def with_changes(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    values = _checked_names(values, values.get("algorithm"))
    new = _checked_names(merged({}, changes), changes.get("algorithm", values.get("algorithm")))
    if new.keys() & BUDGETS:
        values |= dict.fromkeys(BUDGETS)
    if isinstance(values.get("rules"), dict) and isinstance(new.get("rules"), Mapping):
        old, given = (
            {str(k).lower(): v for k, v in each["rules"].items()} for each in (values, new)
        )
        if given.get("preset"):  # It replaces what it stands for.
            game = get_game(new.get("game", values.get("game")))
            preset = game.options.expanded({"preset": given["preset"]})
            old = {k: v for k, v in merged_rules(old, preset).items() if k not in preset}
        kept = merged_rules(old, given).keys() & old
        values["rules"] = {k: v for k, v in values["rules"].items() if k.lower() in kept}
    return merged(merged(values, changes), _lowered_ends(values, new))
