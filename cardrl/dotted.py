"""Nested tables of settings, addressed by dotted keys such as `"ppo.tables"`."""

from collections.abc import Mapping
from typing import Any

from cardrl.checks import brief
from cardrl.errors import CardrlError


def merged(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `table` with each dotted key of `changes`, in any letter case, replaced."""
    result = dict(table)
    for dotted, value in changes.items():
        first, dot, rest = dotted.partition(".")
        key = next((known for known in result if known.casefold() == first.casefold()), first)
        if dot and not isinstance(result.get(key, {}), Mapping):
            raise CardrlError(f"{key} is not a table, so there is no {brief(dotted)}")
        result[key] = merged(result.get(key, {}), {rest: value}) if dot else value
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
