"""The games. A new game, or a new version of one, is a `Game` and a line here."""

from cardrl.games import registry
from cardrl.games.game import Game

registry.register("skyjo", 0, "cardrl.games.skyjo:GAME")
registry.register("kaboo", 0, "cardrl.games.kaboo:GAME")

NAMES = tuple(dict.fromkeys(name for name, _ in registry.registered()))


def get_game(name: object) -> Game:
    game: Game = registry.find(name)
    return game
