"""A game in progress from a view of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cardrl.common.checks import brief, check_keys, sequence
from cardrl.core.game import Game
from cardrl.core.history import History
from cardrl.core.options import Options, merged_rules
from cardrl.core.table import Table
from cardrl.core.view_parser import ViewParser, seat_number, tidied
from cardrl.engine.kernels import kernels_for
from cardrl.engine.state import EVENT, LOG_SIZE
from cardrl.errors import CardrlError

FOLLOW_FROM_THE_REST = ("deck_size", "turns_left", "unseen", "card_points", "ender", "power")


def table_from_view(game: Game, view: object, rules: dict[str, Any], seed: int) -> Table:
    """What the view's seat does not know is dealt by `seed`. `rules` replace the view's own."""
    usual = Table(game, game.options.parse({}))
    usual.start(0, 0)
    given = tidied(check_keys("view key", view, usual.public_view(0)))
    options = _options(game, given, rules)
    position = ViewParser(game, options, given)
    faults = []
    for guesses in game.positions.guesses(position):
        try:
            return _table_at(position.assuming(guesses), given, seed)
        except CardrlError as error:
            faults.append(error)
    raise faults[0]  # The first guesses are the defaults that the user knows of.


def _table_at(position: ViewParser, given: dict[str, Any], seed: int) -> Table:
    game = position.game
    options = position.options
    table = Table(game, options)
    table.start(seed, 0)
    position.arrange(table.records[0])
    game.positions.arrange(table.records[0], position)
    kernels_for(game).resample(table.records, position.seat, np.uint64(seed))

    events = np.array(position.history, EVENT)
    times = position.now - len(events) + np.arange(len(events))
    table.records["events"][0, times[-LOG_SIZE:] % LOG_SIZE] = events[-LOG_SIZE:]
    history = History(position.now, events.tobytes())
    table = Table.taken_up(game, options, table.records, position.round_scores, history)
    table.seed = int(table.records["seed"][0])

    implied = table.public_view(position.seat)
    for key in FOLLOW_FROM_THE_REST:
        if key in given and not _same(seat_number(given[key]), implied[key]):
            raise CardrlError(
                f"the view's {key} is {brief(given[key])}, but the rest of it gives "
                f"{brief(implied[key])}. Mend it, or leave it out"
            )
    return table


def _options(game: Game, view: dict[str, Any], rules: dict[str, Any]) -> Options:
    key = game.positions.CARDS
    if view.get(key) is None:
        raise CardrlError(f"a view of {game.name} needs {key!r}: a list of cards for each seat")
    own = {} if view.get("rules") is None else game.options.check_names(view["rules"])
    seats = {"num_players": len(sequence(key, view[key]))}
    return game.options.parse(merged_rules(seats | own, game.options.check_names(rules)))


def _same(given: object, implied: object) -> bool:
    if isinstance(given, Mapping) and isinstance(implied, Mapping):
        given, implied = (
            {str(card).casefold(): value for card, value in each.items()}
            for each in (given, implied)
        )
    return bool(np.array_equal(np.asarray(given, object), np.asarray(implied, object)))
