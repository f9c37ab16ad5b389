"""The keys under which an agent keeps its memory of each seat."""

import weakref


class KeyBlock:
    """Keys from `first` on, which no other live block of the same agent has.

    So an agent that is asked at several envs in turn never mixes them up. Keys are the lowest that
    are free, so that an agent may index an array with them. A block frees its keys when it dies.
    """

    first: int
    stop: int

    def __init__(self, agent: object, tables: int, seats: int) -> None:
        self._agent = agent
        self.first = 0
        for other in sorted((b for b in _LIVE if b._agent is agent), key=lambda b: b.first):
            if self.first + tables * seats > other.first:
                self.first = max(self.first, -(-other.stop // seats) * seats)
        self.stop = self.first + tables * seats
        _LIVE.add(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        _LIVE.add(self)


_LIVE: weakref.WeakSet[KeyBlock] = weakref.WeakSet()
