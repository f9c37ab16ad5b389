"""Holding back Ctrl-C and SIGTERM until a checkpoint is written."""

import signal
import threading
from typing import Any, Self


class HeldSignals:
    """Notes the first signal, for `deliver` to pass on later. A second one acts at once."""

    def __init__(self) -> None:
        self.caught = 0
        self._before: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._before[number] = signal.signal(number, self._catch)
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def deliver(self) -> None:
        if self.caught:
            signal.raise_signal(self.caught)

    def _catch(self, number: int, _frame: object) -> None:
        self.caught = number
        self._release()

    def _release(self) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)
