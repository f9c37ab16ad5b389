"""`master`: an agent that values each move as a chance to win, and plays without PyTorch."""

import importlib
from types import ModuleType
from typing import Any

from cardrl.agents.policy_files import SavedPolicy
from cardrl.errors import CardrlError
from cardrl.games.game import Game

_PACKAGES = {"skyjo-v0": "skyjo", "kaboo-v0": "kaboo"}


def load_master(game: Game, deep: bool) -> Any:
    """The shipped agent. A `deep` one thinks longer."""
    return _package(game).shipped(deep)


def master_policy(game: Game, num_players: int = 2) -> SavedPolicy:
    """Its weights at a table size, for a run to start from."""
    return SavedPolicy.read(_package(game).weights_for(num_players))


def compile_master(game: Game) -> None:
    """Compile all that it needs to play, judge and learn, if the game has one."""
    if game.id in _PACKAGES:
        _package(game).compile_kernels()


def _package(game: Game) -> ModuleType:
    if game.id not in _PACKAGES:
        raise CardrlError(f"there is no master for {game.id}")
    return importlib.import_module(f"{__name__}.{_PACKAGES[game.id]}")
