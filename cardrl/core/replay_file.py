"""A game's record, and its JSON file."""

import dataclasses
import functools
import json
from dataclasses import dataclass
from typing import Any, Self

from cardrl.common.checks import MAX_SEED, brief, check_int, check_keys, sequence, text
from cardrl.common.files import PathLike, read_json, write_whole
from cardrl.core.game import ENV_VERSION, Game, View
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.core.setup import Setup
from cardrl.errors import CardrlError

FORMAT = "cardrl-replay"
FORMAT_VERSION = 3
MAX_BYTES = 16 << 20

RESULT_KEYS = ("finished", "totals", "round_scores")


def json_seed(seed: int) -> int | str:
    """A seed for JSON: as text if `jq` or JavaScript would round the number."""
    return seed if seed < 2**53 else str(seed)


def seed_from_json(value: object) -> int:
    """A checked seed, which `json_seed` may have written as text."""
    is_spelt = isinstance(value, str) and value.isdecimal() and len(value) < 99
    return check_int("seed", int(str(value)) if is_spelt else value, 0, MAX_SEED)


def result_of(view: View) -> dict[str, Any]:
    return {
        "finished": view["phase"] == "over",
        "totals": view["totals"],
        "round_scores": view["round_scores"],
    }


@dataclass(frozen=True)
class GameRecord:
    """A game: how it was dealt, what was played, and the result it had."""

    game: str
    """The game's name."""
    rules: dict[str, Any]
    """Every option of the game, with its value."""
    seed: int
    """The seed that dealt the cards."""
    game_number: int
    """How many games the seed had dealt before this one."""
    setup: dict[str, Any]
    """The options of `reset` that changed the deal, if any did."""
    actions: list[int]
    """Every seat's actions, in the order played."""
    result: dict[str, Any]
    """Whether the game is `finished`, each seat's `totals`, and the `round_scores`."""
    players: list[str] | None = None
    """Who played each seat, if that was recorded."""

    def played_by(self, players: object) -> Self:
        """The same game, with a name for each seat, or with none.

        Args:
            players: A list of names, or `None`.
        """
        return dataclasses.replace(self, players=_names(players, self.rules["num_players"]))

    def save(self, path: PathLike) -> None:
        """Write the replay as JSON.

        Args:
            path: The file, which is replaced if it exists.
        """
        header = {"format": FORMAT, "version": FORMAT_VERSION, "env_version": ENV_VERSION}
        entries = header | dataclasses.asdict(self) | {"seed": json_seed(self.seed)}
        lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
        content = "{\n" + ",\n".join(lines) + "\n}\n"
        if len(content) > MAX_BYTES:
            raise CardrlError(f"this game is too long for a replay of {MAX_BYTES >> 20} MiB")
        write_whole(path, content)


def read_record(path: PathLike) -> GameRecord:
    """Read a replay, and check all but its moves, which `Replay.play` checks."""
    data = read_json(path, "replay", MAX_BYTES)
    try:
        return _parse(data)
    except CardrlError as error:
        raise CardrlError(f"{path}: {error}") from None


def _complete(name: str, data: object, keys: tuple[str, ...]) -> dict[str, Any]:
    if isinstance(data, dict) and data.keys() == set(keys):
        return data
    entries = check_keys(name, data, keys)
    if missing := [key for key in keys if key not in entries]:
        raise CardrlError(f"the {name} {missing[0]!r} is missing")
    return entries


def _names(players: object, num_players: int) -> list[str] | None:
    if players is None:
        return None
    names = [text("each of players", name) for name in sequence("players", players)]
    if len(names) != num_players:
        raise CardrlError(f"players needs a name for each of {num_players} seats: {brief(names)}")
    return names


@functools.lru_cache(64)
def _options(game: Game, rules: str) -> Options:
    """Checking them takes longer than all else in a replay, and a folder's are mostly alike."""
    return game.options.stored(json.loads(rules))


def _actions(actions: list[Any], last: int) -> list[int]:
    if set(map(type, actions)) == {int} and 0 <= min(actions) <= max(actions) <= last:
        return actions
    return [check_int("each action", action, 0, last) for action in actions]


def upgrade(data: dict[str, Any]) -> dict[str, Any]:
    """A replay of any earlier version, as the current one would have written it.

    Version 1 had no `players`, and versions 1 and 2 wrote every seed as a number.
    An option that a replay lacks takes its default.
    """
    return {"players": None} | data


def _parse(data: Any) -> GameRecord:
    if not isinstance(data, dict) or str(data.get("format")).casefold() != FORMAT:
        raise CardrlError(f'not a cardrl replay: it has no "format": "{FORMAT}"')
    if check_int("version", data.get("version"), 1, MAX_SEED) > FORMAT_VERSION:
        raise CardrlError(f"replay version {data['version']} needs a newer cardrl")
    fields = tuple(field.name for field in dataclasses.fields(GameRecord))
    keys = ("format", "version", "env_version", *fields)
    entries = _complete("key", upgrade(data), keys)
    version = check_int("env_version", entries["env_version"], 0, MAX_SEED)
    game = get_game(f"{get_game(entries['game']).name}-v{version}")
    options = _options(game, json.dumps(entries["rules"]))
    n = options.num_players
    setup = entries["setup"]
    return GameRecord(
        game=game.name,
        rules=options.as_dict(),
        seed=seed_from_json(entries["seed"]),
        game_number=check_int("game_number", entries["game_number"], 0, 2**62),
        setup={} if setup == {} else Setup.parse(game, options, setup).as_options(game),
        actions=_actions(sequence("actions", entries["actions"]), game.num_actions(n) - 1),
        result=_complete("result key", entries["result"], RESULT_KEYS),
        players=_names(entries["players"], n),
    )
