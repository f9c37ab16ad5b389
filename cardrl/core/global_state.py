"""The whole truth of a table, for centralised critics. No seat is ever shown it."""

import numpy as np

from cardrl.core.cards_encoding import HIDDEN
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.tables import Tables, blank_tables
from cardrl.engine.jit import Array
from cardrl.engine.state import NO_CARD

UNIT = 16
HIGHEST = 64


def global_state(tables: Tables) -> Array:
    """For each table: seat 0's tracked observation, followed by all that is hidden from it."""
    rows = np.arange(len(tables))
    observations, _ = tables.observe(rows, np.zeros_like(rows), "tracked")
    return np.hstack([observations, _hidden(tables.game, tables.records)])


def true_cards(tables: Tables) -> Array:
    """Each acting seat's `slots.card` in the `cards` encoding, as if no card were hidden."""
    n = tables.options.num_players
    rows = np.arange(len(tables))
    actors = tables.actors(rows)
    observations, _ = tables.observe(rows, actors, "tracked", "cards")
    seen = tables.game.layout(n, "tracked", "cards").read(observations, "slots.card")
    kinds = tables.game.text.secrets(tables.records)[:, : seen[0].size].reshape(seen.shape)
    from_the_actor = kinds[rows[:, None], (actors[:, None] + np.arange(n)) % n]
    return np.where(seen == HIDDEN, from_the_actor, seen).astype(np.int8)


def bounds(game: Game, options: Options) -> tuple[Array, Array]:
    size = _hidden(game, blank_tables(game, options, 1)).shape[1]
    low, high = game.layout(options.num_players).bounds(options.ranges())
    return np.pad(low, (0, size)), np.pad(high, (0, size), constant_values=HIGHEST / UNIT)


def _hidden(game: Game, records: Array) -> Array:
    """The actor, the game's secrets, and both piles; each as `(number + 1) / UNIT`."""
    deck = _top_first(records["deck"], records["deck_size"])
    discards = _top_first(records["discards"], records["num_discards"])
    numbers = np.column_stack([records["actor"], game.text.secrets(records), deck, discards])
    return (numbers.astype(np.float32) + 1) / UNIT


def _top_first(piles: Array, sizes: Array) -> Array:
    positions = sizes[:, None] - 1 - np.arange(piles.shape[1])
    return np.where(positions >= 0, np.take_along_axis(piles, positions, 1), NO_CARD)
