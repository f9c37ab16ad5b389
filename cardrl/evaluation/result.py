"""What a match showed."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.evaluation.intervals import (
    Interval,
    mean_interval,
    pairing_gain,
    variance_ratio,
    win_interval,
)
from cardrl.render import notebook

COUNTED_AT_ONCE = 256


class Tally:
    """What a match keeps: three numbers a game, and sums by seat, counted from the agent's."""

    def __init__(self, game: Game, num_players: int, games: int) -> None:
        self.num_players = num_players
        self.shares, self.margins, self.luck = (np.zeros(games) for _ in range(3))
        self.totals, self.errors = np.zeros(num_players), np.zeros(num_players)
        self.habits = {habit: np.zeros(num_players) for habit in game.habits}
        self.rounds = self.turns = self.limit_hits = 0
        self._games: list[int] = []
        self._tables, self._dtype = bytearray(), game.dtype

    def add(self, games: Array, tables: Array) -> None:
        """Take finished `tables`. Counting a few at a time is slow, so they wait for `count`."""
        self._games += games.tolist()
        self._tables += tables.tobytes()
        if len(self._games) >= COUNTED_AT_ONCE:
            self.count()

    def count(self) -> None:
        """Count the games that wait. In game `i` the agent had seat `i % num_players`."""
        games, tables = np.array(self._games, np.int64), np.frombuffer(self._tables, self._dtype)
        self._games, self._tables = [], bytearray()
        seats = (games[:, None] + np.arange(self.num_players)) % self.num_players
        order = np.arange(len(games))[:, None], seats
        totals = tables["totals"][order]
        self.shares[games] = tables["shares"][order][:, 0]
        self.margins[games] = totals[:, 1:].mean(axis=1) - totals[:, 0]
        self.totals += totals.sum(axis=0)
        for habit, counts in self.habits.items():
            counts += tables["habits"][habit][order].sum(axis=0)
        self.rounds += int(tables["rounds_scored"].sum())
        self.turns += int(tables["turns_played"].sum())
        self.limit_hits += int(tables["limit_hits"].sum())


@dataclass(frozen=True, repr=False)
class Result:
    """One agent against the opponents in all other seats. Intervals are 95%."""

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
    judge: str | None = None
    """Without one, the fields below are `None`, and are left out of `as_dict`."""
    adjusted_win_rate: float | None = None
    """The win rate with the luck taken out. To stay unbiased, it may fall outside 0 to 1."""
    adjusted_win_rate_ci: Interval | None = None
    luck_gain: float | None = None
    """How many plain games one adjusted game is worth."""
    error_rate: float | None = None
    """The chance to win that the judge thinks the agent's moves gave away, summed over a game."""
    opponent_error_rate: float | None = None
    deal_adjusted_win_rates: Array | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(
        cls,
        game: Game,
        options: Options,
        seed: int,
        names: tuple[str, str],
        tally: Tally,
        judge: str | None = None,
    ) -> Self:
        n, games, rounds = options.num_players, len(tally.shares), tally.rounds
        shares = tally.shares.reshape(-1, n)
        plain = cls(
            game=game.name,
            rules=options.as_dict(),
            seed=seed,
            agent=names[0],
            opponent=names[1],
            games=games,
            deals=games // n,
            win_rate=float(shares.mean()),
            win_rate_ci=win_interval(shares),
            score_margin=float(tally.margins.mean()),
            score_margin_ci=mean_interval(tally.margins.reshape(-1, n).mean(axis=1)),
            mean_round_score=float(tally.totals[0] / rounds),
            opponent_mean_round_score=float(tally.totals[1:].mean() / rounds),
            rounds_per_game=rounds / games,
            turns_per_round=tally.turns / rounds,
            turn_limit_rate=tally.limit_hits / rounds,
            habits={name: float(sums[0] / rounds) for name, sums in tally.habits.items()},
            opponent_habits={
                name: float(sums[1:].mean() / rounds) for name, sums in tally.habits.items()
            },
            pairing_gain=pairing_gain(shares),
            deal_win_rates=shares.mean(axis=1),
        )
        if judge is None:
            return plain
        adjusted = plain.deal_win_rates - tally.luck.reshape(-1, n).mean(axis=1)
        rate, gain = float(adjusted.mean()), variance_ratio(plain.deal_win_rates, adjusted)
        # Deals that all agree show no spread, which does not mean that there is none.
        low, high = np.add(plain.win_rate_ci, rate - plain.win_rate).tolist()
        return dataclasses.replace(
            plain,
            judge=judge,
            adjusted_win_rate=rate,
            adjusted_win_rate_ci=(low, high) if gain is None else mean_interval(adjusted),
            luck_gain=gain,
            error_rate=float(tally.errors[0] / games),
            opponent_error_rate=float(tally.errors[1:].mean() / games),
            deal_adjusted_win_rates=adjusted,
        )

    def as_dict(self) -> dict[str, Any]:
        names = [each.name for each in dataclasses.fields(self) if each.repr]
        kept = names if self.judge is not None else names[: names.index("judge")]
        return {name: getattr(self, name) for name in kept}

    def __repr__(self) -> str:
        names = f"{self.game!r}, {self.agent!r}, {self.opponent!r}"
        return f"Result({names}, games={self.games}, win_rate={self.win_rate:.3f})"

    def _repr_html_(self) -> str:
        def figure(name: str, form: str, value: float | None, ci: Interval | None) -> list[str]:
            return [name, format(value, form), " to ".join(format(end, form) for end in ci or ())]

        figures = [
            figure("games won", ".1%", self.win_rate, self.win_rate_ci),
            figure("score margin", "+.1f", self.score_margin, self.score_margin_ci),
        ]
        sides = [[f"{name} a round", f"{a:.2f}", f"{b:.2f}"] for name, (a, b) in self._per_round()]
        if self.judge is not None:
            adjusted = self.adjusted_win_rate, self.adjusted_win_rate_ci
            figures.insert(1, figure("won, without luck", ".1%", *adjusted))
            errors = f"{self.error_rate:.1%}", f"{self.opponent_error_rate:.1%}"
            sides.append([f"errors a game, says {self.judge}", *errors])
        return notebook.table(
            f"{self._title()}, {self.games:,} games", ["", "", "95% interval"], figures
        ) + notebook.table("", ["", "agent", "opponent"], sides)

    def _title(self) -> str:
        n = self.rules["num_players"]
        return f"{self.game}, {n} players: {self.agent} against {self.opponent}"

    def _per_round(self) -> list[tuple[str, tuple[float, float]]]:
        rows = {"score": (self.mean_round_score, self.opponent_mean_round_score)}
        rows |= {name: (own, self.opponent_habits[name]) for name, own in self.habits.items()}
        return [(name.replace("_", " "), both) for name, both in rows.items()]

    def __str__(self) -> str:
        n, (low, high) = self.rules["num_players"], self.win_rate_ci
        margin_ci = (
            "  (95%: {:+.1f} to {:+.1f})".format(*ci) if (ci := self.score_margin_ci) else ""
        )
        return "\n".join(
            [
                self._title(),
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
                *(f"{name:18} {a:7.2f}   {b:7.2f}" for name, (a, b) in self._per_round()),
                *self._judgement(),
            ]
        )

    def _judgement(self) -> list[str]:
        if self.adjusted_win_rate_ci is None:
            return []
        low, high = self.adjusted_win_rate_ci
        gain = f"; a game is worth {self.luck_gain:.1f} plain ones" if self.luck_gain else ""
        return [
            "",
            f"judged by {self.judge}",
            f"won, without luck  {self.adjusted_win_rate:7.1%}  "
            f"(95%: {low:.1%} to {high:.1%}{gain})",
            f"errors a game      {self.error_rate:7.1%}   {self.opponent_error_rate:7.1%}  "
            "(chance to win given away, in the judge's opinion)",
        ]
