"""Policies that `cardrl export` wrote, played by ONNX Runtime."""

import hashlib
import json
import os
from types import ModuleType
from typing import Any

import numpy as np

from cardrl.agents.protocol import Seats
from cardrl.agents.trained import NetworkAgent, Recurrent, require_numbers
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError, import_extra

FORMAT = "cardrl-onnx-policy"
FORMAT_VERSION = 1
BLANK_CHECKSUM = "-" * 64
"""A file's checksum is the SHA-256 of its bytes with this in the checksum's place."""


def runtime() -> ModuleType:
    """ONNX Runtime, with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    library = import_extra("onnxruntime", "onnx", "An ONNX policy")
    library.disable_telemetry_events()
    return library


def sealed(model: bytes) -> bytes:
    return model.replace(BLANK_CHECKSUM.encode(), hashlib.sha256(model).hexdigest().encode())


def onnx_agent(model: bytes, name: str) -> "OnnxAgent":
    library = runtime()
    settings = library.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.log_severity_level = 4
    try:
        session = library.InferenceSession(model, settings, ["CPUExecutionProvider"])
        about = session.get_modelmeta().custom_metadata_map
    except Exception as error:
        raise CardrlError(f"{name} is damaged, or is not an ONNX file: {error}") from None
    if about.get("format") != FORMAT:
        raise CardrlError(f"{name} is not a policy that `cardrl export` wrote")
    if sealed(model.replace(about.get("checksum", "?").encode(), BLANK_CHECKSUM.encode())) != model:
        raise CardrlError(f"{name} is damaged, or has been changed since it was exported")
    if int(about["format_version"]) > FORMAT_VERSION:
        raise CardrlError(f"{name} needs a newer cardrl")
    kind = RecurrentOnnxAgent if json.loads(about["initial_state"]) else OnnxAgent
    return kind(model, name, session, about)


class OnnxAgent(NetworkAgent):
    def __init__(self, model: bytes, name: str, session: Any, about: dict[str, str]) -> None:
        super().__init__(get_game(about["game"]), name)
        self._model = model
        self._session = session
        self.num_players = int(about["num_players"])
        self._inputs = [each.name for each in session.get_inputs()]
        self.temperature = float(about["temperature"])
        declared = json.loads(about["declarations"])
        vars(self).update({key: declared[key] for key in self.game.options.SHORTCUTS})
        self.memory = about["memory"]
        self.encoding = about["encoding"]
        self.episode = about["episode"]
        rules = json.loads(about.get("trained_rules", "{}"))
        self.trained_rules = {name: _with_tuples(value) for name, value in rules.items()}
        states = json.loads(about["initial_state"])
        self._initial = [np.array(each["values"], each["dtype"]) for each in states]
        self._states: dict[int, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return onnx_agent, (self._model, self.name), {"_states": self._states}

    def act(self, observations: Any, action_masks: Any) -> Array:
        return np.argmax(self.probabilities(observations, action_masks), axis=1)

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        return self._run(observations, action_masks)[0]

    def _run(self, observations: Any, action_masks: Any, *state: Array) -> list[Array]:
        rows, masks, _ = self.checked(observations, action_masks)
        arrays = rows.astype(np.float32, copy=False), masks != 0, *state
        inputs = dict(zip(self._inputs, arrays, strict=True))
        probabilities, *after = self._session.run(None, inputs)
        return [require_numbers(self.name, probabilities), *after]


class RecurrentOnnxAgent(Recurrent, OnnxAgent):
    def step(self, seats: Seats, fresh: Array) -> Array:
        keys = seats.keys.tolist()
        self._states |= dict.fromkeys(seats.keys[fresh].tolist(), self._initial)
        state = map(np.stack, zip(*(self._states[key] for key in keys), strict=True))
        probabilities, *after = self._run(seats.observations, seats.action_masks, *state)
        self._states |= zip(keys, zip(*after, strict=True), strict=True)
        return probabilities


def _with_tuples(value: Any) -> Any:
    """A rule as options hold it, after JSON has made lists of its tuples."""
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
