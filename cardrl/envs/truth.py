"""The whole truth of a table as one vector, for centralised critics."""

import numpy as np
from gymnasium import spaces

from cardrl.envs.tables import blank_tables
from cardrl.games.game import Game
from cardrl.games.jit import Array, Record
from cardrl.games.loops import kernels_for
from cardrl.games.table import NO_CARD, Rules

UNIT = 16
HIGHEST = 64


def state(game: Game, tables: Array) -> Array:
    """Seat 0's tracked observation, followed by all that is hidden from it."""
    row = np.empty(game.layout(int(tables["num_players"][0])).size, np.float32)
    kernels_for(game, "tracked").observe_one(tables, 0, row, np.empty(0, np.int8))
    return np.concatenate([row, _hidden(game, tables[0])])


def state_space(game: Game, rules: Rules) -> spaces.Box:
    size = len(_hidden(game, blank_tables(game, rules, 1)[0]))
    low, high = game.layout(rules.num_players).bounds()
    return spaces.Box(
        np.pad(low, (0, size)), np.pad(high, (0, size), constant_values=HIGHEST / UNIT)
    )


def _hidden(game: Game, table: Record) -> Array:
    """The actor, the game's secrets, and both piles top first; each as `(number + 1) / UNIT`."""
    numbers = [int(table["actor"]), *game.words.secrets(table)]
    for pile, size in (("deck", "deck_size"), ("discards", "num_discards")):
        cards = table[pile][: table[size]][::-1].tolist()
        numbers += cards + [NO_CARD] * (len(table[pile]) - len(cards))
    return (np.array(numbers, np.float32) + 1) / UNIT
