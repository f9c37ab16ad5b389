"""Games saved as JSON, and played back exactly."""

import dataclasses
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cardrl.checks import MAX_SEED, brief, keyed, sequence, whole
from cardrl.envs.aec import CardEnv
from cardrl.envs.setup import Setup
from cardrl.errors import CardrlError
from cardrl.files import PathLike, read_text, write_whole
from cardrl.games import get_game
from cardrl.games.game import View

FORMAT = "cardrl-replay"
FORMAT_VERSION = 1
MAX_BYTES = 16 << 20

_RESULT_KEYS = ("finished", "totals", "round_scores")


def result_of(view: View) -> dict[str, Any]:
    return {
        "finished": view["phase"] == "over",
        "totals": view["totals"],
        "round_scores": view["round_scores"],
    }


@dataclass(frozen=True)
class Replay:
    """A game: how it was dealt, what was played, and the result it had."""

    game: str
    rules: dict[str, Any]
    seed: int
    game_number: int
    """How many games the seed had dealt before this one."""
    setup: dict[str, Any]
    actions: list[int]
    result: dict[str, Any]

    def steps(self, **render: Any) -> Iterator[CardEnv]:
        """One env, yielded as dealt and again after each action. `render` goes to the env."""
        env = CardEnv(self.game, **render, **self.rules)
        setup = Setup.parse(env._game, len(env.possible_agents), self.setup)
        env._start(self.seed, self.game_number, setup)
        yield env
        for move, action in enumerate(self.actions, 1):
            try:
                env.step(action)
            except CardrlError as error:
                raise CardrlError(f"move {move} of the replay cannot be played: {error}") from None
            yield env

    def play(self, **render: Any) -> CardEnv:
        """The env after the last action. Raises if the result is not the recorded one."""
        *_, env = self.steps(**render)
        self.check(env)
        return env

    def check(self, env: CardEnv) -> None:
        """Raise unless `env` has the recorded result."""
        result = result_of(env.view(env.possible_agents[0]))
        for key in _RESULT_KEYS:
            if result[key] != self.result[key]:
                raise CardrlError(
                    f"the result does not match: the replay records {key} "
                    f"{brief(self.result[key])}, but its moves give {brief(result[key])}"
                )

    def save(self, path: PathLike) -> None:
        header = {
            "format": FORMAT,
            "version": FORMAT_VERSION,
            "env_version": get_game(self.game).version,
        }
        entries = header | dataclasses.asdict(self)
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        text = "{\n" + ",\n".join(lines) + "\n}\n"
        if len(text) > MAX_BYTES:
            raise CardrlError(f"this game is too long for a replay of {MAX_BYTES >> 20} MiB")
        write_whole(path, text)


def load_replay(path: PathLike) -> Replay:
    """Read a replay, and check all but its moves, which `Replay.play` checks."""
    text = read_text(path, "replay", MAX_BYTES)
    try:
        return _parse(json.loads(text, object_pairs_hook=_without_repeats))
    except CardrlError as error:
        raise CardrlError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise CardrlError(f"{path} is cut off, or is not a JSON replay: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key.casefold() in entries:
            raise CardrlError(f"the key {brief(key)} is given twice")
        entries[key.casefold()] = value
    return entries


def _complete(name: str, data: object, keys: tuple[str, ...]) -> dict[str, Any]:
    entries = keyed(name, data, keys)
    if missing := [key for key in keys if key not in entries]:
        raise CardrlError(f"the {name} {missing[0]!r} is missing")
    return entries


def _parse(data: Any) -> Replay:
    if not isinstance(data, dict) or str(data.get("format")).casefold() != FORMAT:
        raise CardrlError(f'not a cardrl replay: it has no "format": "{FORMAT}"')
    if whole("version", data.get("version"), 1, MAX_SEED) > FORMAT_VERSION:
        raise CardrlError(f"replay version {data['version']} needs a newer cardrl")
    fields = tuple(field.name for field in dataclasses.fields(Replay))
    entries = _complete("key", data, ("format", "version", "env_version", *fields))
    game = get_game(entries["game"])
    if whole("env_version", entries["env_version"], 0, MAX_SEED) != game.version:
        raise CardrlError(f"{game.name}-v{entries['env_version']} needs a newer cardrl")
    rules = game.rules.parse(entries["rules"])
    last = game.num_actions(rules.num_players) - 1
    return Replay(
        game=game.name,
        rules=rules.as_dict(),
        seed=whole("seed", entries["seed"], 0, MAX_SEED),
        game_number=whole("game_number", entries["game_number"], 0, 2**62),
        setup=Setup.parse(game, rules.num_players, entries["setup"]).as_options(game),
        actions=[whole("each action", a, 0, last) for a in sequence("actions", entries["actions"])],
        result=_complete("result key", entries["result"], _RESULT_KEYS),
    )
