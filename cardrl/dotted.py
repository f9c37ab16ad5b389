"""Nested tables of settings, addressed by dotted keys such as `"ppo.tables"`."""

from collections.abc import Mapping
from typing import Any

from cardrl.checks import brief
from cardrl.errors import CardrlError


def merged(
    table: Mapping[Any, Any], changes: Mapping[Any, Any], own: bool = False
) -> dict[Any, Any]:
    """A copy of `table` with `changes`. Inner tables are merged, and anything else is replaced.

    Keys match in any letter case, except in a user's `own` tables, which are named `arguments`.
    """
    result = dict(table)
    spelt = str if own else lambda key: str(key).casefold()
    names = [spelt(key) for key in changes if "." not in str(key)]
    if len(set(names)) < len(names):
        raise CardrlError(f"a name is given twice in {brief(list(changes))}")
    for dotted, value in changes.items():
        first, dot, rest = dotted.partition(".") if isinstance(dotted, str) else (dotted, "", "")
        key = next((known for known in result if spelt(known) == spelt(first)), first)
        inner, value = result.get(key), {rest: value} if dot else value
        if dot and not isinstance(inner, Mapping | None):
            raise CardrlError(f"{key} is not a table, so there is no {brief(dotted)}")
        if isinstance(value, Mapping) and (dot or isinstance(inner, Mapping)):
            value = merged(inner or {}, value, own or spelt(key) == "arguments")
        result[key] = value
    return result


def flattened(table: Mapping[str, Any]) -> dict[str, Any]:
    """The values of `table` and of the tables directly in it, with tuples as lists."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        is_table = isinstance(value, dict)
        flat |= {f"{name}.{k}": item for k, item in value.items()} if is_table else {name: value}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in flat.items()}


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each dotted key that differs."""
    before, after = flattened(old), flattened(new)
    both = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: values for key, values in both.items() if values[0] != values[1]}
