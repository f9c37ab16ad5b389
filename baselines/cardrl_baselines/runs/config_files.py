"""Finding and reading the TOML files of configs, in any version."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cardrl.common import user_code
from cardrl.common.checks import one_of
from cardrl.common.files import PathLike, as_path, read_text
from cardrl.common.settings import flattened, merged
from cardrl.core.registry import get_game
from cardrl.errors import CardrlError
from cardrl_baselines.runs.config import FORMAT_VERSION, Config, check_version, with_changes

MAX_BYTES = 1 << 20


def _unspelt(value: Any, own: bool = False) -> Any:
    if own and value in ("none", {"text": "none"}):
        return None if value == "none" else "none"
    if isinstance(value, dict):
        return {k: _unspelt(v, own or k.casefold() == "arguments") for k, v in value.items()}
    return [_unspelt(item, own) for item in value] if isinstance(value, list) else value


def upgrade(values: dict[str, Any]) -> dict[str, Any]:
    """The settings that a run wrote, in any version, without those that had no effect on it."""
    if values["version"] != 1:
        return values
    rules = get_game(values["game"]).options.stored(values["rules"]).as_arguments()
    episode = values["reward"].get("episode")  # The first release had none, and paid scores.
    if episode is None or (episode, rules["reward"]) == ("round", "score"):
        del rules["reward"]
    if values["table_sizes"]:
        size = {"num_players": rules.pop("num_players")}
        if isinstance(variants := values.get("td", {}).get("variants"), list):  # They did use it.
            resized = [merged(size, v) if isinstance(v, dict) else v for v in variants]
            values = merged(values, {"td.variants": resized})
    return values | {"rules": rules, "version": FORMAT_VERSION}


def shipped_configs() -> dict[str, Path]:
    """By name. An installed package holds them; a clone has them at its top."""
    package = Path(__file__).parents[1]
    folder = (
        package / "configs" if (package / "configs").is_dir() else package.parents[1] / "configs"
    )
    return {path.stem: path for path in sorted(folder.rglob("*.toml"))}


def find_config(source: PathLike) -> Path:
    path = as_path(source)
    shipped = shipped_configs()
    if len(path.parts) > 1 or path.is_file() or (path.suffix and path.stem not in shipped):
        return path
    return shipped[one_of("config", path.stem, shipped)]


def load_config(source: PathLike, changes: Mapping[str, Any] | None = None) -> Config:
    """Read a config.

    Args:
        source: A TOML file, or the name of a shipped one, such as `"kaboo"`.
        changes: Settings by dotted name, or sections of them, which are merged with the file's.
            `None` puts a section back to its defaults. Giving `steps` or `seconds` replaces both.

    Raises:
        CardrlError: The file cannot be read, or a setting is bad, unknown or would not be read.

    Example:
        >>> from cardrl_baselines import load_config
        >>> config = load_config("kaboo", {"rules.num_players": 3, "ppo.entropy": 0})
        >>> config.ppo.entropy, config.ppo.final_entropy
        (0.0, 0.0)
    """
    path = find_config(source)
    try:
        values = tomllib.loads(read_text(path, "config", MAX_BYTES))
    except CardrlError:
        raise
    except (ValueError, RecursionError) as error:
        raise CardrlError(f"{path} is cut off, or is not a TOML config: {error}") from None
    try:
        check_version("version", values.get("version", FORMAT_VERSION))
        values = upgrade(values) if _is_an_old_runs(values) else _unspelt(values)
        values = _with_code_beside(with_changes(values, {}), path.parent)
        asked = with_changes({"algorithm": values.get("algorithm")}, changes or {})
        if path in shipped_configs().values() and asked.get("start_from"):
            values.pop("network", None)  # Those sizes are for a start from scratch.
        return Config.parse(with_changes(values, changes or {}))
    except CardrlError as error:
        raise CardrlError(f"{path}: {error}") from None


def _is_an_old_runs(values: dict[str, Any]) -> bool:
    """Whether a run wrote these settings in version 1. It names them all, as no person would."""
    always = {"game", "seconds", "steps", "table_sizes", "start_from", "rules", "opponents"}
    tables = all(isinstance(values.get(name, {}), dict) for name in ("td", "reward"))
    return values.get("version") == 1 and values.keys() >= {"reward", *always} and tables


def _with_code_beside(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A config may name a file of code that lies beside it."""
    for key, value in flattened(values).items():
        if key.casefold() in ("algorithm", "network.factory") and user_code.is_address(str(value)):
            values = with_changes(values, {key: user_code.absolute(value, folder)})
    return values
