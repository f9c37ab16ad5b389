"""Finding an agent from a name, a path or an import string."""

import importlib
import importlib.util
import os
import re
import sys
from pathlib import Path
from typing import Any, TypeAlias

from cardrl.agents.bots import ExpertBot, GameAgent, GreedyBot, RandomBot
from cardrl.agents.protocol import Agent, SeatAgent
from cardrl.agents.search import SearchAgent
from cardrl.checks import brief, one_of, seed_of
from cardrl.errors import CardrlError, import_extra
from cardrl.files import as_path
from cardrl.games import get_game
from cardrl.games.game import Game
from cardrl.games.options import Options

AgentSpec: TypeAlias = str | os.PathLike[str] | Agent | SeatAgent
"""An agent, or what `load_agent` makes one from."""

NAMES = ("random", "greedy", "expert", "search", "champion")

_SEARCH = re.compile(r"search:(\d{1,9})", re.IGNORECASE)
_IMPORT = re.compile(r"(?P<module>[\w.]+|.+\.py):(?P<attribute>[^\W\d]\w*)")


def load_agent(agent: AgentSpec, game: str, *, seed: int | None = 0, **rules: Any) -> Any:
    """An agent for `game` under `rules`.

    `agent` is a built-in name; `"search:BUDGET"`; a policy file or a run folder; `"module:attr"`
    or `"file.py:attr"`, naming an agent or a callable that makes one; or an agent itself.
    """
    chosen = get_game(game)
    return resolve(agent, chosen, chosen.options.parse(rules), seed_of(seed))


def resolve(spec: AgentSpec, game: Game, options: Options, seed: int) -> Any:
    agent = _find(os.fspath(spec), game, seed) if isinstance(spec, str | os.PathLike) else spec
    if isinstance(agent, type) or not isinstance(agent, Agent | SeatAgent):
        raise CardrlError(
            f"{brief(spec)} is not an agent: give a name, a path, "
            "or an object with a method act or decide"
        )
    if isinstance(agent, GameAgent):
        agent.check_table(game, options)
    offered_to(agent, options_for(agent, game, options))
    return agent


def options_for(agent: object, game: Game, options: Options) -> Options:
    """The match's options, with the memory that `agent` reads."""
    memory = getattr(agent, "memory", None)
    if not isinstance(memory, str) or memory == options.memory_mode:
        return options
    memory = one_of(f"{game.name} memory for an agent:", memory, game.observers)
    if memory == options.memory_mode:
        return options
    return options.parse(options.as_dict() | {"memory": memory})


def offered_to(agent: object, options: Options) -> Options | None:
    """Options that offer only known snaps, if `agent` asks for that and the match offers more."""
    prompts = getattr(agent, "snap_prompts", None)
    if prompts is None or one_of("agent's snap_prompts", prompts, ("all", "known")) == "all":
        return None
    if getattr(options, "snap_prompts", "known") == "known":
        return None
    return options.parse(options.as_dict() | {"snap_prompts": "known"})


def name_of(spec: AgentSpec) -> str:
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return str(getattr(spec, "name", type(spec).__name__))


def _find(spec: str, game: Game, seed: int) -> Any:
    name = spec.strip().casefold()
    if name == "random":
        return RandomBot(game, seed)
    if name in ("greedy", "expert"):
        return GreedyBot(game) if name == "greedy" else ExpertBot(game)
    if name == "search":
        return SearchAgent(game, seed)
    if budget := _SEARCH.fullmatch(name):
        return SearchAgent(game, seed, int(budget[1]))
    if parts := _IMPORT.fullmatch(spec):
        return _import(spec, **parts.groupdict())
    path = as_path(spec)
    is_path = path.suffix or len(path.parts) > 1 or os.path.exists(path)  # noqa: PTH110
    if name == "champion" or (spec and is_path):
        policies = import_extra("cardrl_baselines.policy", "train", "Playing a trained policy")
        return policies.find_policy(spec, game.name)
    return one_of("agent", spec, NAMES)


def _import(spec: str, module: str, attribute: str) -> Any:
    try:
        loaded = _run_file(as_path(module)) if module.endswith(".py") else _import_near(module)
        found = getattr(loaded, attribute)
        is_agent = isinstance(found, Agent | SeatAgent) and not isinstance(found, type)
        return found if is_agent or not callable(found) else found()
    except Exception as error:
        raise CardrlError(f"cannot load {spec}: {type(error).__name__}: {error}") from error


def _import_near(module: str) -> Any:
    """Import a module, also from the current folder, as `python -m` would."""
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)
    return importlib.import_module(module)


def _run_file(path: Path) -> Any:
    found = importlib.util.spec_from_file_location(f"cardrl_agent_{path.stem}", path)
    assert found is not None and found.loader is not None
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module
