"""Checks for values that come from users."""

import contextlib
import difflib
import json
import math
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from cardrl.errors import CardrlError

MAX_SEED = 2**64 - 1


def brief(value: object) -> str:
    """`repr`, cut short enough for a message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return reprlib.repr(value)


def check_int(name: str, value: object, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise CardrlError(
            f"{name} must be a whole number from {low:,} to {high:,}, not {brief(value)}"
        )
    return int(value)


def number(name: str, value: Any, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float_of(value) <= high:
        raise CardrlError(f"{name} must be a number from {low:g} to {high:g}, not {brief(value)}")
    return float(value)


def float_of(value: Any) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.nan


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise CardrlError(f"{name} must be true or false, not {brief(value)}")
    return bool(value)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise CardrlError(f"{name} must be text, not {brief(value)}")
    return value


def seed_of(value: object) -> int:
    """A checked seed; `None` gives a fresh one."""
    if value is None:
        return int(np.random.SeedSequence().generate_state(1, np.uint64)[0])
    return check_int("seed", value, 0, MAX_SEED)


def sequence(name: str, value: object) -> list[Any]:
    if isinstance(value, np.ndarray) and value.ndim > 0:
        return list(value.tolist())
    if not isinstance(value, Sequence) or isinstance(value, str | bytes | bytearray):
        raise CardrlError(f"{name} must be a list, not {brief(value)}")
    return list(value)


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    known = {choice.casefold(): choice for choice in choices}
    spelt = value.strip().casefold() if isinstance(value, str) else ""
    if spelt in known:
        return known[spelt]
    nearest = difflib.get_close_matches(spelt[:100], known, n=1)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    raise CardrlError(
        f"unknown {name} {brief(value)}.{hint} Choose from: {', '.join(known.values())}"
    )


def check_keys(name: str, values: object, keys: Iterable[str]) -> dict[str, Any]:
    """A copy of the mapping `values` with each key spelt as in `keys`."""
    if not isinstance(values, Mapping):
        raise CardrlError(f"expected a table of {name}s, not {brief(values)}")
    known = list(keys)
    checked = {}
    for spelt, value in values.items():
        key = one_of(name, spelt, known)
        if key in checked:
            raise CardrlError(f"{name} {key!r} is given twice")
        checked[key] = value
    return checked


def keywords(name: str, value: Any) -> dict[str, Any]:
    """A table of keyword arguments that configs and policy files can both hold."""
    with contextlib.suppress(TypeError, ValueError):
        if isinstance(value, dict) and (copy := json.loads(json.dumps(value))) == value:
            return dict(copy)
    raise CardrlError(f"{name} must be a table of numbers, text and lists, not {brief(value)}")
