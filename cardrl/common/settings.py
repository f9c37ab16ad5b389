"""Settings that check themselves, and nested ones under dotted keys such as `"ppo.tables"`."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

from cardrl.common.checks import (
    brief,
    check_int,
    check_keys,
    flag,
    keywords,
    number,
    one_of,
    sequence,
)
from cardrl.errors import CardrlError


def setting(
    default: Any,
    doc: str,
    *,
    between: tuple[Any, Any] | None = None,
    choices: tuple[str, ...] = (),
    check: Callable[[str, Any], Any] | None = None,
    optional: bool = False,
    table: bool = False,
    listed: bool = False,
) -> Any:
    """Declare a field of `Settings`. It is a flag, unless one of the keywords says otherwise.

    Args:
        default: Its value unless one is given.
        doc: What it means, for the manual.
        between: The lowest and the highest number. Integer bounds make it a whole number.
        choices: The words that it may be.
        check: A function of the setting's name and a value, which returns the checked value.
        optional: Whether it may also be `None`.
        table: Whether it is a section of keyword arguments.
        listed: Whether it is a tuple of such values.
    """

    def checked(name: str, value: Any) -> Any:
        if not listed:
            return one(name, value)
        items = (
            [value]
            if isinstance(value, str | int)
            else sequence(name, [] if value is None else value)
        )
        return tuple(one(f"each of {name}", item) for item in items)

    def one(name: str, value: Any) -> Any:
        if optional and (value is None or (isinstance(value, str) and value.lower() == "none")):
            return None
        if check is not None:
            return check(name, value)
        if choices:
            return one_of(name, value, choices)
        if between is not None:
            return (check_int if isinstance(between[0], int) else number)(name, value, *between)
        return keywords(name, {} if value is None else value) if table else flag(name, value)

    metadata = {"doc": doc, "check": checked, "between": between, "choices": choices}
    return dataclasses.field(default_factory=lambda: default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """A frozen dataclass of `setting` fields, each checked when it is made."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = field.metadata["check"](field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, value)

    @classmethod
    def parse(cls, values: object, name: str = "option") -> Self:
        return cls(**check_keys(name, values, (field.name for field in dataclasses.fields(cls))))

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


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
        inner = result.get(key)
        value = {rest: value} if dot else value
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
    before = flattened(old)
    after = flattened(new)
    both = {key: (before.get(key), after.get(key)) for key in before | after}
    return {key: values for key, values in both.items() if values[0] != values[1]}
