"""The games, by name. A new game is a folder that defines `GAME`, and its name in `NAMES`."""

import importlib

from cardrl.checks import one_of
from cardrl.games.game import Game

NAMES = ("skyjo", "kaboo")


def get_game(name: object) -> Game:
    game: Game = importlib.import_module(f"{__name__}.{one_of('game', name, NAMES)}").GAME
    return game
