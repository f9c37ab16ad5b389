"""An algorithm's attributes as tensors and JSON, and back. Nothing is pickled or imported.

Tensors and arrays are stored under the path that leads to them, such as `network.value.bias`. All
else is JSON: a plain value as it is, and anything else as `{"kind": ..., "of": ...}`. An object is
restored by filling the one that the algorithm's `__init__` has made in its place.
"""

import contextlib
import copy
import dataclasses
import datetime
import functools
import inspect
import numbers
import pickle
import random
import re
import sys
from collections import OrderedDict, deque
from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from cardrl.engine.jit import Array
from cardrl_baselines.networks.factory import as_array, put_weights, weights_of
from cardrl_baselines.runs.algorithm import Algorithm

MAX_PARTS = 50_000
"""Of one attribute. A larger one, such as a list of transitions, is not saved."""
_CONTAINERS = {kind.__name__: kind for kind in (list, tuple, deque, set, frozenset)}
_CODE = (type, ModuleType, functools.partial, np.ufunc)
_IMMUTABLE = (
    *(str, bytes, numbers.Number, range, slice, PurePath, re.Pattern),
    *(datetime.date, datetime.timedelta, np.dtype, torch.dtype, torch.device, torch.Size),
)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)


class CannotPackError(Exception):
    """Says why an attribute does not go into a checkpoint."""


class Packer:
    """Packs one attribute into at most `room` bytes.

    `remade` are objects that every resume makes anew, such as the run's generators. `as_made` is
    what `relies_on` held when the algorithm was new.
    """

    def __init__(self, room: int, remade: list[Any], as_made: Mapping[str, str]) -> None:
        self.tensors: dict[str, Array] = {}
        self.relies_on: dict[str, str] = {}
        """What `__init__` must make for this to be restored, by its path."""
        self._remade = set(map(id, remade))
        self._as_made = as_made
        self._room = room
        self._parts = 0

    def packed(self, value: Any, path: str, within: tuple[int, ...]) -> Any:
        is_numbers = isinstance(value, np.ndarray) and value.dtype.kind in "biuf"
        self._room -= value.nbytes if is_numbers or isinstance(value, Tensor) else 0
        self._parts += 1
        if self._room < 0 or self._parts > MAX_PARTS:
            raise CannotPackError("it is too large for a checkpoint")

        def inner(part: Any, key: object = None) -> Any:
            return self.packed(part, path if key is None else f"{path}.{key}", (*within, id(value)))

        value = value.item() if isinstance(value, np.generic) else value
        if value is None or type(value) in (bool, int, float, str):
            return value
        while path in self.tensors:
            path += "'"
        if is_numbers:
            self.tensors[path] = value.copy()
            return {"kind": "array", "of": path}
        if isinstance(value, Tensor):
            self.tensors[path] = as_array(value)
            short = value.dtype == torch.bfloat16
            return {"kind": "tensor", "of": path, "gpu": not value.is_cpu, "bfloat16": short}
        kind = type(value)
        if isinstance(value, dict) and not has_state(value) and id(value) not in within:
            if kind is not OrderedDict and getattr(value, "__dict__", None):
                raise CannotPackError(f"{path} is a dict with attributes of its own")
            return {"kind": "dict", "of": [[inner(k), inner(v, k)] for k, v in value.items()]}
        if kind in _CONTAINERS.values() and id(value) not in within:
            items = [inner(item, index) for index, item in enumerate(value)]
            return {"kind": kind.__name__, "of": items, "maxlen": getattr(value, "maxlen", None)}

        self.relies_on[path] = kind.__name__
        if id(value) in within or id(value) in self._remade:
            return {"kind": "other", "of": kind.__name__}
        if has_state(value):
            return {"kind": "state", "of": inner(_state_of(value))}
        if isinstance(value, _GENERATORS) and kind is not random.SystemRandom:
            return {"kind": "generator", "of": inner(_generator_state(value))}
        if isinstance(value, Enum):
            return {"kind": "enum", "of": value.name}
        if isinstance(value, _IMMUTABLE):
            self.relies_on[path] = repr(value)
            if self._as_made.get(path, repr(value)) != repr(value):
                raise CannotPackError(f"{path} is a {kind.__name__} that learning has replaced")
            return {"kind": "other", "of": kind.__name__, "immutable": True}
        if isinstance(value, _CODE) or inspect.isroutine(value) or _is_cardrls(value):
            return {"kind": "other", "of": kind.__name__}
        if (attributes := _attributes_of(value)) is None:
            raise CannotPackError(f"{path} is a {kind.__name__}, which a checkpoint cannot hold")
        if _record_class(name := f"{kind.__module__}:{kind.__qualname__}"):
            del self.relies_on[path]
        return {"kind": "object", "of": inner(attributes), "class": name}


def unpacked(packed: Any, made: Any, tensors: dict[str, Array], device: torch.device) -> Any:
    """The value that was packed. `made` is what the new algorithm has in its place, or `None`."""
    if not isinstance(packed, dict):
        return packed
    kind = packed["kind"]
    content = packed["of"]

    def inner(part: Any, counterpart: Any = None) -> Any:
        return unpacked(part, counterpart, tensors, device)

    if kind == "array":
        return tensors[content].copy()
    if kind == "tensor":
        tensor = torch.tensor(tensors[content], device=device if packed.get("gpu") else None)
        tensor = tensor.bfloat16() if packed.get("bfloat16") else tensor
        if not isinstance(made, Tensor):
            return tensor
        made.data = tensor.to(made.device)  # An optimiser may hold this very tensor.
        return made
    if kind == "dict":
        known = made if isinstance(made, dict) else {}
        entries = {(key := inner(k)): inner(value, known.get(key)) for k, value in content}
        (result := copy.copy(known)).clear()  # A Counter or a defaultdict stays one.
        result.update(entries)
        return result
    if kind in _CONTAINERS:
        olds = iter(made if isinstance(made, list | tuple | deque) else ())
        items = [inner(item, next(olds, None)) for item in content]
        return deque(items, packed["maxlen"]) if kind == "deque" else _CONTAINERS[kind](items)
    if kind == "lost":
        raise ValueError(content)
    if kind == "other" and made is not None:
        return made
    if kind == "enum" and isinstance(made, Enum):
        return type(made)[content]
    if kind == "object" and (cls := _class_of(packed, made)):
        attributes = inner(content, _attributes_of(made))
        if issubclass(cls, tuple):
            return cls(**attributes)
        made = made if type(made) is cls else object.__new__(cls)
        for name, value in attributes.items():
            object.__setattr__(made, name, value)  # It may be frozen.
    elif kind == "generator" and isinstance(made, _GENERATORS):
        _put_generator_state(made, inner(content))
    elif kind == "state" and has_state(made):
        _put_state(made, inner(content, _state_of(made)))
    else:
        raise ValueError("it holds an object that the algorithm's __init__ does not make")
    return made


def has_state(part: Any) -> bool:
    return not isinstance(part, type) and hasattr(part, "state_dict")


def kept_attributes(algorithm: Algorithm) -> dict[str, Any]:
    return {name: part for name, part in vars(algorithm).items() if name not in algorithm.transient}


def _is_cardrls(value: Any) -> bool:
    """Tables, rollouts, agents and settings, which start afresh; but not an inner algorithm."""
    packages = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return bool(packages & {"cardrl", "cardrl_baselines"}) and not isinstance(value, Algorithm)


def _attributes_of(value: Any) -> dict[str, Any] | None:
    """An object's attributes and slots, or `None` if they are not all of its state."""
    if isinstance(value, Algorithm):
        return kept_attributes(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if type(value) is SimpleNamespace:
        return vars(value)
    # `copy` and `pickle` ask in this way. State that is kept in C shows in the answer.
    with contextlib.suppress(TypeError, NotImplementedError, pickle.PicklingError):
        _, arguments, _, items, entries = (*value.__reduce_ex__(2), None, None, None)[:5]
        is_compiled = inspect.isbuiltin(getattr(value, "__setstate__", None))
        if arguments == (type(value),) and items is entries is None and not is_compiled:
            state: Any = object.__getstate__(value)
            attributes, slots = state if isinstance(state, tuple) else (state, {})
            return dict(attributes or {}) | slots
    return None


def _class_of(packed: dict[str, Any], made: Any) -> type | None:
    """That of `made`, if it is what was packed. Else a record can be made from its class's name."""
    name = packed.get("class", "")  # Older checkpoints have none.
    if made is not None and name.partition(":")[2] in ("", type(made).__qualname__):
        return type(made)
    return _record_class(name)


def _record_class(name: str) -> type | None:
    """A dataclass or a named tuple at the top of a module that is loaded already."""
    module, _, attribute = name.partition(":")
    found = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    is_record = isinstance(found, type) and (
        dataclasses.is_dataclass(found) or (issubclass(found, tuple) and hasattr(found, "_fields"))
    )
    return found if is_record else None


def _generator_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _put_generator_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def _state_of(part: Any) -> Any:
    if not isinstance(part, Optimizer):
        return weights_of(part) if isinstance(part, nn.Module) else part.state_dict()
    whole_state = part.state_dict()
    by_weight = whole_state.pop("state").items()
    return whole_state | {f"{i}.{key}": v for i, state in by_weight for key, v in state.items()}


def _put_state(part: Any, state: Any) -> None:
    if isinstance(part, nn.Module):
        return put_weights(part, state)
    if isinstance(part, Optimizer):
        flat = state
        state = part.state_dict() | {"state": {}}
        for key, value in flat.items():
            index, dot, entry = key.partition(".")
            (state["state"].setdefault(int(index), {}) if dot else state)[entry or key] = value
    if not hasattr(part, "load_state_dict"):
        raise ValueError("it has a state_dict but no load_state_dict")
    part.load_state_dict(state)
    return None
