"""Trained policies as files, and the agents that play them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from cardrl.common import tensor_files
from cardrl.common.checks import number
from cardrl.core.game import ENV_VERSION, Game
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError, import_extra
from cardrl.version import __version__

POLICY_FILE = "policy.safetensors"
_HEADER = ("format", "format_version", "game", "env_version", "rules", "cardrl_version", "kind")


@dataclass(frozen=True)
class SavedPolicy:
    game: Game
    options: Options
    """Those that it was trained under."""
    weights: dict[str, Array]
    facts: dict[str, Any]
    """All else that its player needs, as JSON values: `network` and so on."""
    kind: str = "network"
    name: str = "policy"
    folder: Path = Path()

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a policy file, or the run folder that holds one."""
        file = path / POLICY_FILE if path.is_dir() else path
        weights, header = tensor_files.read("policy", file)
        header = _upgrade(header)
        # A network's buffer may be infinite, as a causal mask is. Its parameters are checked later.
        is_bad = np.isnan if header["kind"] == "network" else lambda w: ~np.isfinite(w)
        if any(is_bad(tensor).any() for tensor in weights.values()):
            raise CardrlError(f"{file} holds weights that are NaN or infinite")
        try:
            game = get_game(f"{header['game']}-v{header['env_version']}")
            options = game.options.stored(json.loads(header["rules"]))
            facts = {key: json.loads(text) for key, text in header.items() if key not in _HEADER}
        except (KeyError, ValueError) as error:
            raise CardrlError(
                f"{file} is not a policy that this cardrl can play: {error}"
            ) from None
        return cls(game, options, weights, facts, header["kind"], str(path), file.parent)

    @property
    def temperature(self) -> float:
        """That at which it samples its moves, unless it is given another."""
        stored = self.facts.get("temperature", 1 if self.facts.get("mixed") else 0)
        return number(f"the temperature of {self.name}", stored, 0, 1e6)

    @property
    def trained_rules(self) -> dict[str, Any]:
        """The game's rules that were fixed in its training."""
        # Where a file does not say which rules were varied, these may have been.
        unsure = ["num_players"] if self.kind == "network" else list(vars(self.options))
        left_out = {*self.options.SHORTCUTS, "encoding", *self.facts.get("varied_rules", unsure)}
        return {name: value for name, value in vars(self.options).items() if name not in left_out}

    def encode(self) -> bytes:
        header = {
            "game": self.game.name,
            "env_version": ENV_VERSION,
            "rules": self.options.as_arguments(),
            "cardrl_version": __version__,
            "kind": self.kind,
        }
        facts = {key: json.dumps(value) for key, value in self.facts.items()}
        return tensor_files.encode("policy", self.weights, header | facts)

    def agent(self, trust_code: bool = False) -> Any:
        if self.kind == "network":
            return torch_policies().as_agent(self, trust_code)
        master = self.game.master
        if master is None or self.kind != master.policy_kind:
            raise CardrlError(f"{self.name} is a {self.kind!r} policy, which needs a newer cardrl")
        agent = master.code.from_file(self)
        agent.temperature = self.temperature
        agent.trained_rules = self.trained_rules
        return agent


def _upgrade(header: dict[str, str]) -> dict[str, str]:
    """The header of a policy file of any version, as it is written today."""
    return {"kind": "network"} | header


def torch_policies() -> Any:
    return import_extra("cardrl_baselines.policy", "train", "Playing a trained network")
