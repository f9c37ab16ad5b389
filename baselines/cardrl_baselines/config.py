"""Training settings, and the TOML files that hold them."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w

import cardrl
from cardrl.checks import MAX_SEED, Settings, brief, keyed, one_of, sequence, setting, text, whole
from cardrl.errors import CardrlError
from cardrl.files import PathLike, as_path, read_text
from cardrl.games import get_game
from cardrl.games.options import Options

FORMAT_VERSION = 1
MAX_BYTES = 1 << 20
MAX_ROLLOUT = 2**22
BUDGETS = ("seconds", "steps")


def _section(settings: type[Settings]) -> Any:
    def check(name: str, value: object) -> Settings:
        return value if isinstance(value, settings) else settings.parse(value, f"[{name}] setting")

    return setting({}, "", check=check)


def _listed(each: Callable[[str, Any], Any]) -> Callable[[str, Any], tuple[Any, ...]]:
    def check(name: str, value: object) -> tuple[Any, ...]:
        items = [value] if isinstance(value, str | int) else sequence(name, value)
        return tuple(each(f"each of {name}", item) for item in items)

    return check


def _version(name: str, value: object) -> int:
    if whole(name, value, 1, MAX_SEED) > FORMAT_VERSION:
        raise CardrlError(f"config version {value} needs a newer cardrl")
    return FORMAT_VERSION


@dataclass(frozen=True)
class NetworkSettings(Settings):
    slot_width: int = setting(32, "Features of each card slot", between=(1, 512))
    seat_width: int = setting(48, "Features of each seat", between=(1, 1024))
    width: int = setting(96, "Features of the whole table", between=(1, 2048))
    blocks: int = setting(0, "Residual layers on the table's features", between=(0, 16))
    memory_width: int = setting(
        0, 'Recurrent features that follow each card; needs `memory="none"`', between=(0, 128)
    )
    critic_width: int = setting(
        0, "Features of each slot for a critic that sees all cards", between=(0, 128)
    )


@dataclass(frozen=True)
class PpoSettings(Settings):
    tables: int = setting(512, "Tables of each size, on each rank", between=(1, 2**16))
    horizon: int = setting(32, "Decisions at each table between updates", between=(2, 4096))
    minibatch: int = setting(1024, "Decisions in a gradient step", between=(2, 2**20))
    epochs: int = setting(1, "Passes over each rollout", between=(1, 100))
    optimiser: str = setting(
        "muon", "`muon` for the hidden layers, or `adam` throughout", choices=("muon", "adam")
    )
    learning_rate: float = setting(2e-3, "It falls linearly to zero", between=(0.0, 1e6))
    weight_decay: float = setting(0.0, "Decoupled, of the layers under Muon", between=(0.0, 100.0))
    entropy: float = setting(0.02, "The entropy bonus at the start", between=(0.0, 10.0))
    final_entropy: float = setting(0.002, "The entropy bonus at the end", between=(0.0, 10.0))
    gae_lambda: float = setting(0.8, "Along each seat's own decisions", between=(0.0, 1.0))
    clip: float = setting(0.2, "PPO's limit on the probability ratio", between=(0.0, 10.0))
    value_weight: float = setting(1.0, "Weight of the value loss", between=(0.0, 100.0))
    max_grad_norm: float = setting(1.0, "Gradients are clipped to it", between=(0.0, 1e6))
    magnet: float = setting(
        0.0, "Weight of a KL pull towards the policy of averaged weights", between=(0.0, 100.0)
    )
    magnet_rate: float = setting(
        0.1, "How far that average moves to the weights after an update", between=(0.0, 1.0)
    )


@dataclass(frozen=True)
class RewardSettings(Settings):
    winning: float = setting(
        0.0,
        "The share of the reward that is the gain in the chance to win the game, at the start; "
        "the rest is the round's score margin",
        between=(0.0, 1.0),
    )
    final_winning: float = setting(0.0, "That share at the end", between=(0.0, 1.0))
    step_cost: float = setting(0.0, "Cost of a decision, against stalling", between=(0.0, 1.0))


@dataclass(frozen=True)
class OpponentSettings(Settings):
    agents: tuple[str, ...] = setting((), "Fixed agents to train against", check=_listed(text))
    past: int = setting(0, "Earlier copies of the learner to train against", between=(0, 64))
    share: float = setting(
        0.0, "The share of games with one of those in all seats but one", between=(0.0, 1.0)
    )


@dataclass(frozen=True)
class Config(Settings):
    version: int = setting(FORMAT_VERSION, "The config format's version", check=_version)
    game: str = setting(None, "`skyjo` or `kaboo`", choices=cardrl.GAMES)
    seed: int = setting(0, "Seeds the weights, deals and actions", between=(0, MAX_SEED))
    seconds: float | None = setting(None, "Time budget", between=(0.001, 1e9), optional=True)
    steps: int | None = setting(None, "Decision budget", between=(1, 2**62), optional=True)
    table_sizes: tuple[int, ...] = setting(
        (),
        "Train one network on all these sizes, instead of on `rules.num_players`",
        check=_listed(lambda name, value: whole(name, value, 2, 64)),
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
    threads: int = setting(1, "PyTorch's threads, on each rank", between=(1, 256))
    evaluations: int = setting(4, "Matches against `greedy` in a run", between=(0, 10_000))
    evaluation_games: int = setting(128, "Games in each", between=(1, 10**6))
    checkpoint_seconds: float = setting(30.0, "Time between checkpoints", between=(0.0, 1e9))
    rules: dict[str, Any] = setting({}, "The game's options", check=lambda _name, value: value)
    network: NetworkSettings = _section(NetworkSettings)
    ppo: PpoSettings = _section(PpoSettings)
    reward: RewardSettings = _section(RewardSettings)
    opponents: OpponentSettings = _section(OpponentSettings)

    def __post_init__(self) -> None:
        if self.game is None:
            raise CardrlError(f"a config must name its game: one of {', '.join(cardrl.GAMES)}")
        super().__post_init__()
        object.__setattr__(self, "rules", get_game(self.game).options.parse(self.rules).as_dict())
        if self.seconds is None and self.steps is None:
            raise CardrlError("a config needs a budget: seconds, steps or both")
        for rules in self.tables():
            if self.ppo.horizon <= 2 * rules.num_players:
                raise CardrlError("horizon must be more than twice the number of players")
            if self.network.memory_width and rules.memory_mode != "none":
                raise CardrlError('network.memory_width needs the rule memory = "none"')
        if self.ppo.tables * self.ppo.horizon * len(self.tables()) > MAX_ROLLOUT:
            raise CardrlError(
                f"a rollout, tables x horizon, may hold at most {MAX_ROLLOUT:,} steps"
            )
        if bool(self.opponents.agents or self.opponents.past) != bool(self.opponents.share):
            raise CardrlError("[opponents] needs both a share and agents or past, or neither")

    def tables(self) -> list[Options]:
        """The rules of each table size that is trained on."""
        sizes = self.table_sizes or (self.rules["num_players"],)
        return [get_game(self.game).options.parse(self.rules | {"num_players": n}) for n in sizes]

    def changed(self, changes: Mapping[str, Any]) -> "Config":
        """A copy with settings such as `"ppo.tables"` changed."""
        return Config.parse(_changed(self.as_dict(), changes), "setting")

    def as_toml(self) -> str:
        def spelt(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: spelt(item) for key, item in value.items()}
            return "none" if value is None else value

        return tomli_w.dumps(spelt(self.as_dict()))


def shipped_configs() -> dict[str, Path]:
    """By name. An installed package holds them; a clone has them at its top."""
    package = Path(__file__).parent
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
        return Config.parse(_changed(values, changes or {}), "setting")
    except CardrlError as error:
        raise CardrlError(f"{path}: {error}") from None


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
            kept = {k: item for k, item in section.items() if k.casefold() != inner.casefold()}
            values[name] = kept | {inner: value}
        else:
            raise CardrlError(f"{name} is not a table, so there is no setting {brief(key)}")
    return values
