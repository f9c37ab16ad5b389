"""Gymnasium's `env.spec`, with arguments that `to_json` can write and `make` can read back."""

import dataclasses
import os
from enum import Enum
from pathlib import Path
from typing import Any

from gymnasium.envs.registration import EnvSpec

from cardrl.agents.loading import spec_of
from cardrl.agents.pool import Pool
from cardrl.common.checks import check_keys


class JsonSpec:
    """`gymnasium.make` assigns an env's `spec` once it has made the env."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """How the env was made. A `Pool` is there as a dict of its `agents` and `weights`."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        if spec is not None:
            kwargs = {name: _as_json(value) for name, value in spec.kwargs.items()}
            spec = dataclasses.replace(spec, kwargs=kwargs)
        self._spec = spec


def _as_json(value: Any) -> Any:
    if isinstance(value, Pool):
        return {"agents": _as_json(value.agents), "weights": list(value.weights)}
    if isinstance(value, list | tuple):
        return [_as_json(each) for each in value]
    if isinstance(value, os.PathLike):
        return spec_of(Path(value))
    return value.value if isinstance(value, Enum) else value


def with_pools(opponents: Any) -> Any:
    """The opponents, with a `Pool` again wherever a spec has a dict."""
    if type(opponents) is dict:
        given = check_keys("key of a pool", opponents, ("agents", "weights"))
        return Pool(with_pools(given.get("agents")), given.get("weights"))
    return [with_pools(each) for each in opponents] if isinstance(opponents, list) else opponents
