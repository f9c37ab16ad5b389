"""Checks for values that come from users, and typed settings that check themselves."""

import contextlib
import dataclasses
import difflib
import json
import math
import mmap
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path, PurePath
from typing import Any, Self

import numpy as np
import psutil

from cardrl.errors import CardrlError

MAX_SEED = 2**64 - 1
_OWN_GROUPS = Path("/proc/self/cgroup")
_LIMIT_FILES = {
    "": (Path("/sys/fs/cgroup"), "memory.max"),
    "memory": (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes"),
}


def brief(value: object) -> str:
    """`repr`, cut short enough for a message."""
    if isinstance(value, int) and value.bit_length() > 128:
        return "a huge number"
    return reprlib.repr(value)


def whole(name: str, value: object, low: int, high: int) -> int:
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
    return whole("seed", value, 0, MAX_SEED)


def require_memory(num_bytes: float, what: str) -> None:
    """Refuse `what`, a phrase such as `"2,000,000 tables"`, if that much memory is not free."""
    need = f"{what} would need {num_bytes / 2**30:,.1f} GiB of memory"
    free = min(psutil.virtual_memory().available, _containers_limit())
    if num_bytes > free:
        raise CardrlError(f"{need}, but only {free / 2**30:,.1f} GiB is free")
    try:  # Reserving addresses costs nothing, and meets a limit such as `ulimit -v`.
        mmap.mmap(-1, max(int(num_bytes), 1)).close()
    except OSError:
        raise CardrlError(f"{need}, which is more than this process may have") from None


def reuse_freed_memory() -> None:
    """Make the C library keep freed arrays of up to 31 MiB for the next ones.

    Otherwise glibc hands each back to the system, and every step pays to map its arrays again.
    Freeing one large block raises that threshold, as `mallopt(3)` describes.
    """
    np.empty(31 << 20, np.uint8)


def _containers_limit() -> float:
    """What this process may still take under its control groups, as Docker and SLURM set them."""
    limits = [math.inf]
    with contextlib.suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in _LIMIT_FILES:
                top, name = _LIMIT_FILES[controllers]
                files = (top / f".{each}" / name for each in (group, *PurePath(group).parents))
                texts = (file.read_text().strip() for file in files if file.is_file())
                limits += [int(text) for text in texts if text.isdecimal()]
    return max(min(limits) - psutil.Process().memory_info().rss, 0)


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


def keyed(name: str, values: object, keys: Iterable[str]) -> dict[str, Any]:
    """A copy of the mapping `values` with each key spelt as in `keys`."""
    if not isinstance(values, Mapping):
        raise CardrlError(f"expected a table of {name}s, not {brief(values)}")
    known, checked = list(keys), {}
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

    Integer bounds in `between` make it a whole number. `check(name, value)` returns a checked
    value. A `table` holds keyword arguments. If it is `listed`, it is a tuple of such values.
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
            return (whole if isinstance(between[0], int) else number)(name, value, *between)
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
        return cls(**keyed(name, values, (field.name for field in dataclasses.fields(cls))))

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)
