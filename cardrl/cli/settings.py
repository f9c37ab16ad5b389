"""Reading `KEY=VALUE` arguments as they were meant."""

import ast
import contextlib
import re
import tomllib
from typing import Any

from cardrl.common.checks import brief
from cardrl.errors import CardrlError

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_FLOAT = re.compile(r"[-+]?(\d+\.\d*|\.\d+)([eE][-+]?\d+)?")


def assignments(flag: str, texts: list[str]) -> dict[str, Any]:
    """The values of `--set` or `--rule` by dotted key. A later one replaces an earlier one."""
    values = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise CardrlError(f"{flag} needs KEY=VALUE, not {brief(text)}")
        # The names of a user's own arguments keep their letter case.
        start = key.lower().find("arguments.")
        key = key.lower() if start < 0 else key[: start + 9].lower() + key[start + 9 :]
        is_rule = flag == "--rule" or key.startswith("rules.")  # There "none" may be a choice.
        values[key] = value if is_rule and value.lower() == "none" else _value(value)
    return values


def _value(text: str) -> Any:
    """As TOML reads it, or else as Python would; or else the text as it is."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _FLOAT.fullmatch(text):
        return float(text)
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(value := tomllib.loads(f"v = {text}")["v"], str | int | float | list | dict):
            return value
    with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        node = ast.parse(text, mode="eval").body if text.startswith(("[", "(")) else None
        if isinstance(node, ast.List | ast.Tuple):
            return [_value(ast.get_source_segment(text, item) or "") for item in node.elts]
    return text
