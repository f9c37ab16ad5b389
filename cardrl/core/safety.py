"""Kernels trust their arrays. These keep that safe across pickling and threads."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from cardrl.errors import CardrlError

Method = TypeVar("Method", bound=Callable[..., Any])

_CALLERS: dict[int, object] = {}
"""By the id of each env that is in a call, a token of that call."""


class OwnsArrays:
    """Copies unpickled arrays that lie in another's buffer, which may be read-only or shared.

    It covers attributes, and the arrays in a dict or a named tuple. No two attributes, even of
    different objects, may be one array that is written to.
    """

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({name: _owned(value) for name, value in state.items()})


def _owned(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value if value.flags.owndata and value.flags.writeable else np.array(value)
    if type(value) is dict:
        return {key: _owned(entry) for key, entry in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*map(_owned, value))
    return value


def one_caller(method: Method) -> Method:
    """Refuse a call while another thread is in such a method of the same object."""

    @functools.wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        key = id(self)
        token = object()
        try:
            if _CALLERS.setdefault(key, token) is not token:
                raise CardrlError(
                    f"another thread is using this {type(self).__name__}: give each thread its own"
                )
            return method(self, *args, **kwargs)
        finally:
            if _CALLERS.get(key) is token:
                del _CALLERS[key]

    return cast(Method, guarded)
