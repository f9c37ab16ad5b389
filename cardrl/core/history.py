"""A round's public events, of which a table's own log holds only the latest."""

import functools
from typing import NamedTuple

import numpy as np

from cardrl.core.game import Game, View
from cardrl.engine.jit import Record
from cardrl.engine.state import EVENT, LOG_SIZE

_PAGE = 32 * EVENT.itemsize


class History(NamedTuple):
    """The events of one round before the event numbered `until`, saved from the log."""

    until: int = 0
    events: bytes = b""

    def updated(self, table: Record) -> "History":
        """The table's round so far. Update before the log has come full circle."""
        start = int(table["round_start"])
        stop = int(table["num_events"])
        until, events = self if self.until > start else (start, b"")
        until = max(until, stop - LOG_SIZE)
        first = until % LOG_SIZE
        twice = 2 * table["events"].tobytes()
        news = twice[first * EVENT.itemsize : (first + stop - until) * EVENT.itemsize]
        return History(stop, events + news)

    def decoded(self, game: Game) -> list[View]:
        """New dicts each time, since a user may change them. Whole pages are only copied."""
        paged = len(self.events) // _PAGE * _PAGE
        events = []
        for start in range(0, paged, _PAGE):
            decoded, lists = _page(game, self.events[start : start + _PAGE])
            events += (copies := list(map(dict.copy, decoded)))
            for index, key in lists:
                copies[index][key] = copies[index][key].copy()
        return events + game.text.decode(np.frombuffer(self.events[paged:], EVENT).tolist())


@functools.lru_cache(1024)
def _page(game: Game, raw: bytes) -> tuple[list[View], list[tuple[int, str]]]:
    """Some events, and where they hold lists."""
    events = game.text.decode(np.frombuffer(raw, EVENT).tolist())
    return events, [(i, k) for i, each in enumerate(events) for k in each if type(each[k]) is list]


NO_HISTORY = History()
