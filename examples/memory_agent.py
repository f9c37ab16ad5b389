"""A Kaboo bot that keeps its own memory, in the game where each look is shown only once.

cardrl eval kaboo examples/memory_agent.py:Rememberer greedy
"""

from typing import Any

import cardrl

DRAW, CALL, PASS, POINT = 0, 2, 3, 4
POINTS = {"A": 1, "J": 11, "Q": 12, "KR": 0, "KB": 13, "JOKER": -1} | {
    str(n): n for n in range(2, 11)
}
UNKNOWN = 6


class Rememberer:
    """Remembers its own cards, swaps lower ones in, and calls on a low hand."""

    memory = "none"

    def __init__(self) -> None:
        self.hands: dict[int, dict[int, int]] = {}  # by seat key: the points in each known slot

    def decide(self, seats: cardrl.Seats) -> list[int]:
        actions = []
        for seat in seats:
            if seat.new_game:
                self.hands[seat.key] = {}
            view = seat.view()
            known = self.hands[seat.key]
            self.notice(view, known)
            actions.append(self.move(view, known))
        return actions

    def notice(self, view: dict[str, Any], known: dict[int, int]) -> None:
        for event in view["events"]:  # all that has happened since this seat last decided
            if event["event"] == "deal":
                known.clear()
            elif event["event"] in ("swap", "snap", "give"):
                for owner, slot in filter(None, (event["place"], event["other"])):
                    if owner == view["seat"]:
                        known.pop(slot, None)
        for slot, card in enumerate(view["hands"][view["seat"]]):
            if card in POINTS:
                known[slot] = POINTS[card]

    def move(self, view: dict[str, Any], known: dict[int, int]) -> int:
        slots = [slot for slot, card in enumerate(view["hands"][view["seat"]]) if card is not None]
        costs = {slot: known.get(slot, UNKNOWN) for slot in slots}
        worst = max(slots, key=costs.__getitem__)
        if view["phase"] == "turn":
            return CALL if view["caller"] is None and sum(costs.values()) <= 10 else DRAW
        if view["phase"] == "drawn" and POINTS[view["held"]] < costs[worst]:
            known[worst] = POINTS[view["held"]]
            return POINT + worst
        if view["phase"] == "peek_own":
            return next((POINT + slot for slot in slots if slot not in known), PASS)
        return PASS


if __name__ == "__main__":
    print(f"against random: {cardrl.evaluate('kaboo', Rememberer(), 'random', 100).win_rate:.1%}")
