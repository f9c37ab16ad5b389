"""Games by name. Each game's package registers its `Game` when it is imported."""

import copyreg
import re

from cardrl.common.checks import one_of
from cardrl.core.game import ENV_VERSION, Game
from cardrl.errors import CardrlError

GAMES: dict[str, Game] = {}


def register(game: Game) -> Game:
    GAMES[game.name] = game
    return game


def get_game(name: object) -> Game:
    """The game that a name such as `"skyjo"`, or an id such as `"skyjo-v0"`, stands for."""
    versioned = re.fullmatch(r"(.+)-[vV](\d{1,20})\s*", name) if isinstance(name, str) else None
    game = GAMES[one_of("game", versioned[1] if versioned else name, GAMES)]
    if versioned and int(versioned[2]) != ENV_VERSION:
        raise CardrlError(f"{game.name}-v{int(versioned[2])} needs a newer cardrl")
    return game


copyreg.pickle(Game, lambda game: (get_game, (game.id,)))
