"""A Skyjo bot in plain Python, written against `view`.

cardrl eval skyjo examples/view_agent.py:LowCards greedy
"""

import cardrl

FLIP, DRAW, TAKE = 12, 24, 25


class LowCards:
    """Keeps cards up to 4, and puts them on its highest card."""

    def decide(self, seats: cardrl.Seats) -> list[int]:
        return [self.move(seat) for seat in seats]

    def move(self, seat: cardrl.Seat) -> int:
        view = seat.view()
        grid = view["grids"][view["seat"]]
        costs = [{"hidden": 5, "cleared": -9}.get(card, card) for card in grid]
        if view["phase"] == "turn":
            return TAKE if view["discards"][-1] <= 4 else DRAW
        if view["phase"] == "taken" or (view["phase"] == "drawn" and view["held"] <= 4):
            return costs.index(max(costs))
        return FLIP + grid.index("hidden")


if __name__ == "__main__":
    print(f"against random: {cardrl.evaluate('skyjo', LowCards(), 'random', 100).win_rate:.1%}")
