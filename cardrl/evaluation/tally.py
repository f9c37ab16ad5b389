"""What a match counts, and the figures that follow from it."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from cardrl.agents.player import Player
from cardrl.core.game import Game
from cardrl.engine.jit import Array
from cardrl.evaluation.intervals import mean_interval, pairing_gain, variance_ratio, win_interval

_SUMS = ("seats", "wins", "margins", "totals", "errors", "illegal_answers", "answers")
_COUNTS = ("rounds_scored", "turns_played", "limit_hits")


class Tally:
    """Three numbers a game for the agent, which is the first player, and sums for every player."""

    def __init__(self, game: Game, num_players: int, players: int, games: int) -> None:
        self.num_players = num_players
        self.habits = game.habits
        self.shares = np.zeros(games)
        self.margins = np.zeros(games)
        self.luck = np.zeros(games)
        self.sums = {name: np.zeros(players) for name in (*_SUMS, *game.habits)}
        self.counts = Counter[str]()

    def count(self, finished: Array, owners: Array) -> None:
        """Take the last record of every game, and the index of the player in each of its seats."""
        n = self.num_players
        totals = finished["totals"][:, :n]
        wins = finished["shares"][:, :n]
        margins = (totals.sum(axis=1, keepdims=True) - totals) / (n - 1) - totals
        self.shares[:] = wins[owners == 0]
        self.margins[:] = margins[owners == 0]
        by_seat = {
            "seats": np.ones(owners.shape),
            "wins": wins,
            "margins": margins,
            "totals": totals,
        }
        by_seat |= {habit: finished["habits"][habit][:, :n] for habit in self.habits}
        for name, values in by_seat.items():
            self.sums[name] += np.bincount(owners.ravel(), values.ravel())
        self.counts.update({name: int(finished[name].sum()) for name in _COUNTS})

    def include(self, games: Array, part: Self) -> None:
        """Add the tally of the games with these numbers."""
        self.shares[games] = part.shares
        self.margins[games] = part.margins
        self.luck[games] = part.luck
        self.counts.update(part.counts)
        for name, sums in part.sums.items():
            self.sums[name] += sums

    def figures(self, players: Sequence[Player]) -> dict[str, Any]:
        """The fields that every `Result` has."""
        games = len(self.shares)
        rounds = self.counts["rounds_scored"]
        shares = self._by_deal(self.shares)
        return {
            "games": games,
            "deals": len(shares),
            "win_rate": float(shares.mean()),
            "win_rate_ci": win_interval(shares),
            "score_margin": float(self.margins.mean()),
            "score_margin_ci": mean_interval(self._by_deal(self.margins).mean(axis=1)),
            "mean_round_score": self._agents("totals") / rounds,
            "opponent_mean_round_score": self._opponents("totals") / rounds,
            "rounds_per_game": rounds / games,
            "turns_per_round": self.counts["turns_played"] / rounds,
            "turn_limit_rate": self.counts["limit_hits"] / rounds,
            "habits": {habit: self._agents(habit) / rounds for habit in self.habits},
            "opponent_habits": {habit: self._opponents(habit) / rounds for habit in self.habits},
            "pairing_gain": pairing_gain(shares),
            "deal_win_rates": shares.mean(axis=1),
            "by_opponent": self._by_opponent([player.name for player in players]),
        }

    def illegal_rates(self) -> dict[str, Any]:
        return {
            f"{side}illegal_rate": mean("illegal_answers") / (mean("answers") or 1)
            for side, mean in (("", self._agents), ("opponent_", self._opponents))
        }

    def judged_figures(self) -> dict[str, Any]:
        shares = self._by_deal(self.shares)
        plain = shares.mean(axis=1)
        adjusted = plain - self._by_deal(self.luck).mean(axis=1)
        gain = variance_ratio(plain, adjusted)
        # Deals that all agree show no spread, which does not mean that there is none.
        low, high = np.add(win_interval(shares), adjusted.mean() - shares.mean()).tolist()
        return {
            "adjusted_win_rate": float(adjusted.mean()),
            "adjusted_win_rate_ci": (low, high) if gain is None else mean_interval(adjusted),
            "luck_gain": gain,
            "error_rate": self._agents("errors") / shares.size,
            "opponent_error_rate": self._opponents("errors") / shares.size,
            "deal_adjusted_win_rates": adjusted,
        }

    def _by_opponent(self, names: list[str]) -> list[dict[str, Any]]:
        entries = []
        for name in dict.fromkeys(names[1:]):
            alike = [index for index in range(1, len(names)) if names[index] == name]
            seats = self.sums["seats"][alike].sum()
            entries.append(
                {
                    "name": name,
                    "seats": int(seats) // len(self.shares),
                    "win_rate": float(self.sums["wins"][alike].sum() / seats),
                    "score_margin": float(self.sums["margins"][alike].sum() / seats),
                }
            )
        return entries

    def _by_deal(self, by_game: Array) -> Array:
        return by_game.reshape(-1, self.num_players)

    def _agents(self, name: str) -> float:
        return float(self.sums[name][0])

    def _opponents(self, name: str) -> float:
        """The sum for one of the other seats, as the mean of them all."""
        return float(self.sums[name][1:].sum() / (self.num_players - 1))
