"""Training settings, and the TOML files that hold them."""

import tomllib
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

import cardrl
from cardrl import user_code
from cardrl.checks import MAX_SEED, Settings, brief, keyed, one_of, setting, text, whole
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError
from cardrl.files import PathLike, as_path, read_text
from cardrl_baselines.networks.settings import NetworkSettings, keywords
from cardrl_baselines.runs.settings import (
    NfspSettings,
    OpponentSettings,
    OracleSettings,
    PpoSettings,
    QSettings,
    RewardSettings,
    TdSettings,
    listed,
)

FORMAT_VERSION = 1
MAX_BYTES = 1 << 20
MAX_ROLLOUT = 2**22
BUDGETS = ("seconds", "steps")
ALGORITHMS = {
    "ppo": "cardrl_baselines.algorithms.ppo:Ppo",
    "q": "cardrl_baselines.algorithms.q:QLambda",
    "nfsp": "cardrl_baselines.algorithms.nfsp:Nfsp",
    "td": "cardrl_baselines.algorithms.td:Td",
    "oracle": "cardrl_baselines.algorithms.oracle:Oracle",
}
"""Each has a table of the same name in a config."""


def _section(settings: type[Settings]) -> Any:
    def check(name: str, value: object) -> Settings:
        return value if isinstance(value, settings) else settings.parse(value, f"[{name}] setting")

    return setting({}, "", check=check)


def _algorithm(name: str, value: object) -> str:
    own = isinstance(value, str) and ":" in value
    return user_code.absolute(value) if own else one_of(name, value, ALGORITHMS)


def _version(name: str, value: object) -> int:
    if whole(name, value, 1, MAX_SEED) > FORMAT_VERSION:
        raise CardrlError(f"config version {value} needs a newer cardrl")
    return FORMAT_VERSION


@dataclass(frozen=True)
class Config(Settings):
    version: int = setting(FORMAT_VERSION, "The config format's version", check=_version)
    game: str = setting(None, "`skyjo` or `kaboo`", check=lambda _name, value: get_game(value).name)
    seed: int = setting(0, "Seeds the weights, deals and actions", between=(0, MAX_SEED))
    seconds: float | None = setting(None, "Time budget", between=(0.001, 1e9), optional=True)
    steps: int | None = setting(None, "Decision budget", between=(1, 2**62), optional=True)
    table_sizes: tuple[int, ...] = setting(
        (),
        "Train one network on all these sizes, instead of on `rules.num_players`",
        check=listed(lambda name, value: whole(name, value, 2, 64)),
    )
    start_from: str | None = setting(
        None, "A saved policy, or `champion`", check=text, optional=True
    )
    device: str = setting("auto", "`auto` uses CUDA if present", choices=("auto", "cpu", "cuda"))
    precision: str = setting(
        "auto",
        "Of the network's arithmetic; `auto` is `bfloat16` if the hardware has it, else `float32`",
        choices=("auto", "float32", "bfloat16"),
    )
    threads: int = setting(
        1, "On each rank: PyTorch's, and for the look-ahead of `td`", between=(1, 256)
    )
    evaluations: int = setting(4, "Points on the learning curve", between=(0, 10_000))
    evaluation_games: int = setting(
        128, "Games against each opponent at each point", between=(1, 10**6)
    )
    checkpoint_seconds: float = setting(30.0, "Time between checkpoints", between=(0.0, 1e9))
    rules: dict[str, Any] = setting(
        {}, "The game's options, and its `encoding`", check=lambda _name, value: value
    )
    network: NetworkSettings = _section(NetworkSettings)
    ppo: PpoSettings = _section(PpoSettings)
    reward: RewardSettings = _section(RewardSettings)
    opponents: OpponentSettings = _section(OpponentSettings)
    evaluation_opponents: tuple[str, ...] = setting(
        ("greedy",), "The agents that the learning curve is measured against", check=listed(text)
    )
    snapshots: int = setting(0, "Past policies to keep, evenly spaced", between=(0, 10_000))
    trust_code: bool = setting(False, "Let the policy files named here run the code that they name")
    algorithm: str = setting(
        "ppo", f"`{'`, `'.join(ALGORITHMS)}`, or your own as `my.py:Mine`", check=_algorithm
    )
    arguments: dict[str, Any] = setting({}, "Keyword arguments for your own", check=keywords)
    q: QSettings = _section(QSettings)
    nfsp: NfspSettings = _section(NfspSettings)
    td: TdSettings = _section(TdSettings)
    oracle: OracleSettings = _section(OracleSettings)

    def __post_init__(self) -> None:
        if self.game is None:
            raise CardrlError(f"a config must name its game: one of {', '.join(cardrl.GAMES)}")
        super().__post_init__()
        object.__setattr__(self, "rules", self._checked_rules())
        if self.seconds is None and self.steps is None:
            raise CardrlError("a config needs a budget: seconds, steps or both")
        sizes = self.tables()
        if self.network.memory_width and sizes[0].memory_mode != "none":
            raise CardrlError('network.memory_width needs the rule memory = "none"')
        if self.network.factory and len(set(self.table_sizes)) > 1:
            raise CardrlError("your own network is made for one layout, so for one of table_sizes")
        for name in self._unread_tables():
            if (table := getattr(self, name)) != type(table)():
                raise CardrlError(
                    f"[{name}] is set, but algorithm {self.algorithm!r} does not read it"
                )
        if self.algorithm in ALGORITHMS:
            own = getattr(self, self.algorithm)
            if own.tables * own.horizon * len(sizes) > MAX_ROLLOUT:
                raise CardrlError(
                    f"a rollout, tables x horizon, may hold at most {MAX_ROLLOUT:,} steps"
                )

    def _checked_rules(self) -> dict[str, Any]:
        """Every option, with `reward` saying what the tables really pay."""
        rules = get_game(self.game).options.parse(self.rules).as_arguments()
        if self.reward.episode == "game":
            return rules
        asked = rules["reward"] == "win" and "reward" in keyed(
            "option", self.rules, [*rules, "encoding"]
        )
        if asked and self.algorithm not in ("td", "oracle"):  # Those aim at the win anyway.
            warnings.warn(
                'rules.reward = "win" is not used while an episode is a round, which pays its '
                'score margin: set reward.episode = "game" to learn from the win',
                stacklevel=2,
            )
        return rules | {"reward": "score"}

    def _unread_tables(self) -> list[str]:
        """The other algorithms' settings. A user's own algorithm may read any."""
        others = [name for name in ALGORITHMS if name != self.algorithm]
        return others if self.algorithm in ALGORITHMS else []

    def tables(self) -> list[Options]:
        """The rules of each table size that is trained on."""
        sizes = self.table_sizes or (self.rules["num_players"],)
        return [get_game(self.game).options.parse(self.rules | {"num_players": n}) for n in sizes]

    def progress(self, steps: int, seconds: float) -> float:
        """How much of the budget so many steps and seconds are, from 0 to 1."""
        spent = ((steps, self.steps), (seconds, self.seconds))
        return min(max(used / budget for used, budget in spent if budget), 1.0)

    def changed(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with settings such as `"ppo.tables"` changed."""
        values = self.as_dict()
        if self.reward.episode == "round":
            del values["rules"]["reward"]  # It follows from the episode, which may be changing.
        return Config.parse(_changed(values, changes), "setting")

    def as_toml(self) -> str:
        def spelt(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: spelt(item) for key, item in value.items()}
            return "none" if value is None else value

        unread = self._unread_tables()
        return tomli_w.dumps(spelt({k: v for k, v in self.as_dict().items() if k not in unread}))


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Settings by dotted name, with lists as JSON would give them back."""
    flat: dict[str, Any] = {}
    for name, value in values.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{key}": item for key, item in value.items()}
        else:
            flat[name] = value
    return {key: list(value) if isinstance(value, tuple) else value for key, value in flat.items()}


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each setting that differs between two `as_dict`s."""
    before, after = flattened(old), flattened(new)
    both = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: values for key, values in both.items() if values[0] != values[1]}


def shipped_configs() -> dict[str, Path]:
    """By name. An installed package holds them; a clone has them at its top."""
    package = Path(__file__).parents[1]
    folder = (
        package / "configs" if (package / "configs").is_dir() else package.parents[1] / "configs"
    )
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def find_config(source: PathLike) -> Path:
    path, shipped = as_path(source), shipped_configs()
    if len(path.parts) > 1 or path.is_file() or (path.suffix and path.stem not in shipped):
        return path
    return shipped[one_of("config", path.stem, shipped)]


def load_config(source: PathLike, changes: Mapping[str, Any] | None = None) -> Config:
    """Read a TOML file, or the shipped config of that name, with settings changed by dotted key.

    Changing one budget, `seconds` or `steps`, drops the file's other one.
    """
    path = find_config(source)
    try:
        values = tomllib.loads(read_text(path, "config", MAX_BYTES))
    except CardrlError:
        raise
    except (ValueError, RecursionError) as error:
        raise CardrlError(f"{path} is cut off, or is not a TOML config: {error}") from None
    try:
        _version("version", values.get("version", FORMAT_VERSION))
        values = _with_code_beside(_changed(values, {}), path.parent)
        return Config.parse(_changed(values, changes or {}), "setting")
    except CardrlError as error:
        raise CardrlError(f"{path}: {error}") from None


def _with_code_beside(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A config may name a file of code that lies beside it."""
    for key, value in flattened(values).items():
        if key.casefold() in ("algorithm", "network.factory") and user_code.is_address(str(value)):
            values = _changed(values, {key: user_code.absolute(value, folder)})
    return values


def _changed(values: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    names = list(Config.__dataclass_fields__)
    values = keyed("setting", values, names)
    if any(key.casefold() in BUDGETS for key in changes):
        values |= dict.fromkeys(BUDGETS)
    for key, value in changes.items():
        first, _, inner = key.partition(".")
        name = one_of("setting", first, names)
        if not inner:
            values[name] = value
        elif isinstance(section := values.get(name, {}), dict):
            values[name] = _with(section, inner, value)
        else:
            raise CardrlError(f"{name} is not a table, so there is no setting {brief(key)}")
    return values


def _with(table: dict[str, Any], dotted: str, value: Any) -> dict[str, Any]:
    """A copy of `table` with one dotted key, in any letter case, replaced."""
    first, _, inner = dotted.partition(".")
    key = next((known for known in table if known.casefold() == first.casefold()), first)
    if inner:
        value = _with(table[key] if isinstance(table.get(key), dict) else {}, inner, value)
    return table | {key: value}
