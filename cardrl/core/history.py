"""A round's public events, of which a table's own log holds only the latest."""

from typing import NamedTuple

import numpy as np

from cardrl.core.game import RawEvent
from cardrl.engine.jit import Record
from cardrl.engine.records import EVENT, LOG_SIZE


class History(NamedTuple):
    """The events of one round before the event numbered `until`, saved from the log."""

    until: int = 0
    events: bytes = b""

    def updated(self, table: Record) -> "History":
        """The table's round so far. Update before the log has come full circle."""
        start, stop = int(table["round_start"]), int(table["num_events"])
        until, events = self if self.until > start else (start, b"")
        until = max(until, stop - LOG_SIZE)
        first, twice = until % LOG_SIZE, 2 * table["events"].tobytes()
        news = twice[first * EVENT.itemsize : (first + stop - until) * EVENT.itemsize]
        return History(stop, events + news)

    def listed(self) -> list[RawEvent]:
        events: list[RawEvent] = np.frombuffer(self.events, EVENT).tolist()
        return events


NO_HISTORY = History()
