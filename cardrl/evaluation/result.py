"""What a match showed."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from cardrl.engine.jit import Array
from cardrl.evaluation.intervals import Interval, mean_interval, pairing_gain, win_interval
from cardrl.games.game import Game
from cardrl.games.options import Options

KEPT = ("shares", "totals", "rounds_scored", "turns_played", "limit_hits", "habits")
"""The fields of a finished table that a result is made from."""


@dataclass(frozen=True)
class Result:
    """One agent against copies of an opponent in all other seats. Intervals are 95%."""

    game: str
    rules: dict[str, Any]
    seed: int
    agent: str
    opponent: str
    games: int
    deals: int
    win_rate: float
    """Shared wins count in part."""
    win_rate_ci: Interval
    score_margin: float
    """The others' mean total minus the agent's, per game: above zero is good."""
    score_margin_ci: Interval | None
    mean_round_score: float
    opponent_mean_round_score: float
    rounds_per_game: float
    turns_per_round: float
    turn_limit_rate: float
    """The share of rounds that hit the turn limit."""
    habits: dict[str, float]
    """How often, per round, the agent did each thing that the game counts."""
    opponent_habits: dict[str, float]
    pairing_gain: float | None
    """How many times more games the same win interval would need on unpaired deals."""
    deal_win_rates: Array = field(repr=False, compare=False)
    """The agent's mean share of the win in each deal. It is left out of `as_dict`."""

    @classmethod
    def of(
        cls, game: Game, options: Options, seed: int, names: tuple[str, str], ends: dict[str, Array]
    ) -> Self:
        """From the `KEPT` fields of each game; in game `i` the agent had seat `i % n`."""
        n, games = options.num_players, len(ends["shares"])
        rounds, own = (
            int(ends["rounds_scored"].sum()),
            np.tile(np.eye(n, dtype=bool), (games // n, 1)),
        )

        def split(values: Array) -> tuple[Array, Array]:
            """By game: the agent's value, and the mean of the others'."""
            return values[:, :n][own], values[:, :n][~own].reshape(games, n - 1).mean(axis=1)

        shares, (total, others) = split(ends["shares"])[0].reshape(-1, n), split(ends["totals"])
        habits = {habit: split(ends["habits"][habit]) for habit in game.habits}
        return cls(
            game=game.full_name,
            rules=options.as_dict(),
            seed=seed,
            agent=names[0],
            opponent=names[1],
            games=games,
            deals=games // n,
            win_rate=float(shares.mean()),
            win_rate_ci=win_interval(shares),
            score_margin=float((others - total).mean()),
            score_margin_ci=mean_interval((others - total).reshape(-1, n).mean(axis=1)),
            mean_round_score=float(total.sum() / rounds),
            opponent_mean_round_score=float(others.sum() / rounds),
            rounds_per_game=rounds / games,
            turns_per_round=float(ends["turns_played"].sum() / rounds),
            turn_limit_rate=float(ends["limit_hits"].sum() / rounds),
            habits={name: float(both[0].sum() / rounds) for name, both in habits.items()},
            opponent_habits={name: float(both[1].sum() / rounds) for name, both in habits.items()},
            pairing_gain=pairing_gain(shares),
            deal_win_rates=shares.mean(axis=1),
        )

    def as_dict(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.repr}

    def __str__(self) -> str:
        n, (low, high) = self.rules["num_players"], self.win_rate_ci
        margin_ci = (
            "  (95%: {:+.1f} to {:+.1f})".format(*ci) if (ci := self.score_margin_ci) else ""
        )
        rows = {"score": (self.mean_round_score, self.opponent_mean_round_score)}
        rows |= {name: (own, self.opponent_habits[name]) for name, own in self.habits.items()}
        return "\n".join(
            [
                f"{self.game}, {n} players: {self.agent} against {self.opponent}",
                f"{self.games:,} games: {self.deals:,} deals, each played from every seat",
                "",
                f"games won          {self.win_rate:7.1%}  (95%: {low:.1%} to {high:.1%}; "
                f"par {1 / n:.1%})",
                f"score margin       {self.score_margin:+7.1f}{margin_ci}",
                f"rounds a game      {self.rounds_per_game:7.1f}",
                f"turns a round      {self.turns_per_round:7.1f}",
                f"turn-limit hits    {self.turn_limit_rate:7.1%}",
                "",
                "per round            agent  opponent",
                *(f"{k.replace('_', ' '):18} {a:7.2f}   {b:7.2f}" for k, (a, b) in rows.items()),
            ]
        )
