"""Finding an agent from a name, a path or an import string."""

import os
import re
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from cardrl.agents.bots import ExpertBot, GreedyBot, RandomBot
from cardrl.agents.equilibrium import Equilibrium
from cardrl.agents.onnx_policies import onnx_agent
from cardrl.agents.player import Mixture, Player
from cardrl.agents.policy_files import POLICY_FILE, SavedPolicy, torch_policies
from cardrl.agents.pool import Pool
from cardrl.agents.protocol import Agent, SeatAgent, Seedable
from cardrl.agents.sb3_models import Sb3Agent
from cardrl.agents.search import SearchAgent
from cardrl.common import user_code
from cardrl.common.checks import brief, flag, one_of, seed_of
from cardrl.common.files import as_path, read_bytes
from cardrl.common.tensor_files import MAX_BYTES
from cardrl.core.game import Game, Master
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError, import_extra

AgentSpec: TypeAlias = str | os.PathLike[str] | Agent | SeatAgent | Pool
"""An agent, or what `load_agent` makes one from."""

NAMES = ("random", "greedy", "expert", "search", "champion", "master", "master:deep", "equilibrium")

_SEARCH = re.compile(r"search:(\d{1,9})", re.IGNORECASE)
_TEMPERATURE = re.compile(r"(.+)@ *([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) *", re.DOTALL)


def load_agent(
    agent: AgentSpec,
    game: str,
    *,
    seed: int | None = 0,
    temperature: float | None = None,
    trust_code: bool = False,
    **rules: Any,
) -> Any:
    """Make an agent for `game` under `rules`.

    Args:
        agent: A built-in name; `"search:BUDGET"`; a policy file or a run folder; `"module:attr"`
            or `"file.py:attr"`, naming an agent or a callable that makes one; a masked
            Stable-Baselines3 model; a `Pool`; or an agent itself. Text may end in a temperature,
            as `"expert@0.5"` does.
        game: `"skyjo"` or `"kaboo"`.
        seed: The seed of the agent's random numbers.
        temperature: Above zero the agent samples its moves, and at zero it plays its likeliest.
            By default a policy file plays at the temperature that it stores. A pool passes it to
            each member.
        trust_code: Lets a file run the code that it names.
        **rules: The game's options.

    Returns:
        An object with `act`, `decide` or both.

    Raises:
        CardrlError: There is no such agent, or it cannot play under these rules.

    Example:
        >>> step = cardrl.batch("skyjo", num_envs=3, seed=0).reset()
        >>> cardrl.load_agent("greedy", "skyjo").act(step.observation, step.action_mask).tolist()
        [12, 12, 12]
    """
    chosen = get_game(game)
    seed = seed_of(seed)
    player = load_player(agent, chosen, chosen.options.parse(rules), seed, trust_code, temperature)
    is_tempered = temperature is not None or split_temperature(agent)[1] is not None
    is_wrapped = is_tempered or player.temperature or player.members or isinstance(agent, Player)
    return player if is_wrapped else player.agent


def load_player(
    spec: AgentSpec,
    game: Game,
    options: Options,
    seed: int = 0,
    trust_code: bool = False,
    temperature: float | None = None,
) -> Player:
    trust_code = flag("trust_code", trust_code)
    name = name_of(spec)
    spec, named = split_temperature(spec)
    if named is not None and temperature not in (None, named):
        raise CardrlError(f"{name} names its temperature, so it cannot also be given {temperature}")
    temperature = temperature if named is None else named
    agent: Any = spec
    if isinstance(spec, str):
        agent = _find(spec, game, seed, trust_code)
    elif isinstance(spec, os.PathLike):
        exists = os.path.exists(spec)  # noqa: PTH110 (never raises)
        agent = _find(os.fspath(Path(spec).absolute() if exists else spec), game, seed, trust_code)
    if isinstance(agent, Pool):
        mixture = _mixture(agent, game, options, trust_code)
        pool = Player(mixture, name, game, options, seed, temperature)
        pool.reseed(seed)
        return pool
    if _is_sb3_model(agent):
        agent = Sb3Agent(agent, game)
    if not _is_agent(agent):
        raise CardrlError(
            f"{brief(spec)} is not an agent: give a name, a path, "
            "or an object with a method act or decide"
        )
    return Player(agent, name, game, options, seed, temperature)


def split_temperature(spec: AgentSpec) -> tuple[AgentSpec, float | None]:
    """`NAME@T` as the name and the temperature. A path that exists with its `@` is that path."""
    parts = _TEMPERATURE.fullmatch(os.fspath(spec)) if isinstance(spec, str | os.PathLike) else None
    if parts is None or os.path.exists(as_path(parts[0])):  # noqa: PTH110 (never raises)
        return spec, None
    return parts[1] if isinstance(spec, str) else Path(parts[1]), float(parts[2])


def names_code(spec: str) -> bool:
    """Whether loading `spec` could import something, as `"my.py:Agent@1"` would."""
    name = parts[1] if (parts := _TEMPERATURE.fullmatch(spec)) else spec
    return user_code.is_address(name) and not _is_built_in(name)


def name_of(spec: AgentSpec) -> str:
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    if isinstance(spec, Pool) and not hasattr(spec, "name"):
        return f"Pool({', '.join(map(name_of, spec.agents))})"
    return str(getattr(spec, "name", type(spec).__name__))


def identity_of(spec: AgentSpec) -> object:
    """What is equal for two ways to give one agent."""
    spec, temperature = split_temperature(spec)
    if not isinstance(spec, str | os.PathLike):
        return id(spec)
    if isinstance(spec, str) and _is_built_in(spec):
        return spec.strip().casefold(), temperature
    files = [] if user_code.is_address(os.fspath(spec)) else files_of(spec)
    return files[0].resolve() if files else os.fspath(spec), temperature


def files_of(spec: AgentSpec | None) -> list[Path]:
    """The file that an agent is read from, if there is one, or those of a pool's members."""
    if isinstance(spec, Pool):
        return [file for member in spec.agents for file in files_of(member)]
    spec = None if spec is None else split_temperature(spec)[0]
    if not isinstance(spec, str | os.PathLike) or (isinstance(spec, str) and _is_built_in(spec)):
        return []
    path = as_path(spec)
    found = path / POLICY_FILE, path, as_path(os.fspath(spec).rpartition(":")[0])
    return [*filter(os.path.isfile, found)][:1]


def spec_of(path: Path) -> str:
    """Text that means this file or folder, even if it is called as a built-in agent is."""
    return f".{os.sep}{path}" if _is_built_in(str(path)) else str(path)


def saved_policy(spec: str, game: Game, num_players: int = 2) -> SavedPolicy:
    """The game's shipped `"champion"` or `"master"`, or the policy at a path."""
    if spec.strip().casefold() == "master":
        return SavedPolicy.read(_master(game).weights(num_players))
    if spec.strip().casefold() == "champion":
        return torch_policies().champion(game)
    return SavedPolicy.read(as_path(spec))


def _mixture(pool: Pool, game: Game, options: Options, trust_code: bool) -> Mixture:
    """The pool's members, with those of any inner pool in its place."""
    members = []
    weights = []
    for spec, weight in zip(pool.agents, pool.weights, strict=True):
        own_seed = spec.seed if isinstance(spec, Seedable) else 0
        player = load_player(spec, game, options, own_seed, trust_code)
        members += player.members or [player]
        weights += list(weight * player.agent.weights) if player.members else [weight]
    return Mixture(members, np.divide(weights, sum(weights)))


def _is_built_in(spec: str) -> bool:
    name = spec.strip().casefold()
    return name in NAMES or _SEARCH.fullmatch(name) is not None


def _is_agent(thing: object) -> bool:
    """`isinstance` with a protocol would miss methods that come from `__getattr__`."""
    methods = (getattr(thing, name, None) for name in ("act", "decide"))
    return not isinstance(thing, type) and any(map(callable, methods))


def _is_sb3_model(thing: object) -> bool:
    return not _is_agent(thing) and all(hasattr(thing, a) for a in ("predict", "observation_space"))


def _find(spec: str, game: Game, seed: int, trust_code: bool) -> Any:
    """A built-in name wins over a path, and a path that exists over an import."""
    if _is_built_in(spec):
        return _built_in(spec.strip().casefold(), game, seed)
    path = as_path(spec)
    exists = bool(spec) and os.path.exists(path)  # noqa: PTH110 (never raises)
    if not exists and user_code.is_address(spec):
        return _made_by_code(spec)
    if not (exists or path.suffix or len(path.parts) > 1):
        return one_of("agent", spec, NAMES)
    if exists and path.suffix.casefold() == ".zip" and not path.is_dir():
        return _sb3_model(path, trust_code)
    if path.suffix.casefold() == ".onnx" and not os.path.isdir(path):  # noqa: PTH112
        return onnx_agent(read_bytes(path, "policy", MAX_BYTES), spec)
    return SavedPolicy.read(path).agent(trust_code)


def _built_in(name: str, game: Game, seed: int) -> Any:
    if name == "random":
        return RandomBot(game, seed)
    if name in ("greedy", "expert"):
        return GreedyBot(game) if name == "greedy" else ExpertBot(game)
    if name.startswith("master"):
        return _master(game).code.shipped(deep=name == "master:deep")
    if name == "equilibrium":
        return Equilibrium(game, name)
    if name == "champion":
        return saved_policy(name, game).agent()
    budget = _SEARCH.fullmatch(name)
    return SearchAgent(game, seed, int(budget[1])) if budget else SearchAgent(game, seed)


def _made_by_code(address: str) -> Any:
    found = user_code.load(address)
    try:
        return found if _is_agent(found) or _is_sb3_model(found) or not callable(found) else found()
    except Exception as error:
        raise CardrlError(f"cannot load {address}: {type(error).__name__}: {error}") from error


def _sb3_model(path: Path, trust_code: bool) -> Any:
    if not trust_code:
        raise CardrlError(
            f"{path} is a zip file, as Stable-Baselines3 saves its models. Opening one unpickles "
            "it, which can run any code: if you trust it, pass trust_code=True or --trust-code"
        )
    library = import_extra("sb3_contrib", "sb3", "Playing a Stable-Baselines3 model")
    try:
        return library.MaskablePPO.load(path, device="cpu")
    except Exception as error:
        raise CardrlError(f"{path} is not a saved MaskablePPO model: {error}") from error


def _master(game: Game) -> Master:
    if game.master is None:
        raise CardrlError(f"there is no master for {game.name}")
    return game.master
