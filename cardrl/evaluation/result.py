"""What a match showed."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.registry import get_game
from cardrl.core.replay_file import json_seed
from cardrl.engine.jit import Array
from cardrl.evaluation.intervals import (
    Interval,
    mean_interval,
    pairing_gain,
    variance_ratio,
    win_interval,
)
from cardrl.evaluation.text import printable
from cardrl.render import notebook

COUNTED_AT_ONCE = 256


def table_in_words(game: str, rules: dict[str, Any]) -> str:
    """The game, its table size, and every other rule that is not the default."""
    changed = get_game(game).options.parse(rules).briefest_rules()
    named = [f"{key}={value}" for key, value in changed.items() if key != "num_players"]
    return ", ".join([game, f"{rules['num_players']} players", *named])


class Tally:
    """What a match keeps: three numbers a game, and sums by seat, counted from the agent's."""

    def __init__(self, game: Game, num_players: int, games: int, substitutes: bool) -> None:
        self.num_players = num_players
        self.substitutes = substitutes
        self.answers = np.zeros((2, 2), np.int64)
        """For the agent and for its opponents: the illegal answers, and all answers."""
        self.shares, self.margins, self.luck = (np.zeros(games) for _ in range(3))
        self.totals = np.zeros(num_players)
        self.errors = np.zeros(num_players)
        self.habits = {habit: np.zeros(num_players) for habit in game.habits}
        self.rounds = self.turns = self.limit_hits = 0
        self._games: list[int] = []
        self._tables = bytearray()
        self._dtype = game.dtype

    def add(self, games: Array, tables: Array) -> None:
        """Take finished `tables`. Counting a few at a time is slow, so they wait for `count`."""
        self._games += games.tolist()
        self._tables += tables.tobytes()
        if len(self._games) >= COUNTED_AT_ONCE:
            self.count()

    def count(self) -> None:
        """Count the games that wait. In game `i` the agent had seat `i % num_players`."""
        games = np.array(self._games, np.int64)
        tables = np.frombuffer(self._tables, self._dtype)
        self._games = []
        self._tables = bytearray()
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
    """The agent's share of the wins. A shared win counts in part."""
    win_rate_ci: Interval
    score_margin: float
    """The others' mean total minus the agent's, per game: above zero is good."""
    score_margin_ci: Interval | None
    mean_round_score: float
    """The agent's points in a round. Each `opponent_` figure is the mean over the other seats."""
    opponent_mean_round_score: float
    rounds_per_game: float
    turns_per_round: float
    turn_limit_rate: float
    """The share of rounds that hit the turn limit."""
    habits: dict[str, float]
    """How often, per round, the agent did each thing that the game counts, such as `calls`."""
    opponent_habits: dict[str, float]
    pairing_gain: float | None
    """How many times more games the same win interval would need on unpaired deals."""
    deal_win_rates: Array = field(repr=False, compare=False)
    """The agent's mean share of the win in each deal. It is left out of `as_dict`."""
    illegal_rate: float | None = None
    """With `illegal="substitute"`, the share of the agent's answers that were no legal move."""
    opponent_illegal_rate: float | None = None
    judge: str | None = None
    """The judge's name. Without one, the fields below are `None`, and are not in `as_dict`."""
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
        n = options.num_players
        games = len(tally.shares)
        rounds = tally.rounds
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
        if tally.substitutes:
            own, other = (tally.answers[:, 0] / tally.answers[:, 1].clip(min=1)).tolist()
            plain = dataclasses.replace(plain, illegal_rate=own, opponent_illegal_rate=other)
        if judge is None:
            return plain
        adjusted = plain.deal_win_rates - tally.luck.reshape(-1, n).mean(axis=1)
        rate = float(adjusted.mean())
        gain = variance_ratio(plain.deal_win_rates, adjusted)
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
        """The JSON of `cardrl eval`."""
        names = [each.name for each in dataclasses.fields(self) if each.repr]
        kept = names if self.judge is not None else names[: names.index("judge")]
        kept = [name for name in kept if self.illegal_rate is not None or "illegal" not in name]
        return {name: getattr(self, name) for name in kept} | {"seed": json_seed(self.seed)}

    def __repr__(self) -> str:
        names = f"{self.game!r}, {self.agent!r}, {self.opponent!r}"
        return f"Result({names}, games={self.games}, win_rate={self.win_rate:.3f})"

    def __str__(self) -> str:
        title, figures, sides = self._tables()
        lines = [f"{name:18} {value:>7}  {note}".rstrip() for name, value, note in figures]
        by_side = [f"{name:18} {own:>7}  {other:>8}".rstrip() for name, own, other in sides]
        games = f"{self.games:,} games: {self.deals:,} deals, each played from every seat"
        return "\n".join([printable(title), games, "", *lines, "", *by_side])

    def _repr_html_(self) -> str:
        title, figures, (header, *sides) = self._tables()
        caption = f"{title}, {self.games:,} games"
        return notebook.table(caption, ["", "", ""], figures) + notebook.table("", header, sides)

    def _tables(self) -> tuple[str, list[list[str]], list[list[str]]]:
        """A title; rows of a name, a figure and a note; and rows with a figure for each side."""

        def note(ci: Interval | None, form: str, more: str = "") -> str:
            return f"(95%: {ci[0]:{form}} to {ci[1]:{form}}{more})" if ci else ""

        def row(name: str, form: str, own: float | None, other: float | None) -> list[str]:
            return [name.replace("_", " "), format(own, form), format(other, form)]

        title = f"{table_in_words(self.game, self.rules)}: {self.agent} against {self.opponent}"
        par = f"; par {1 / self.rules['num_players']:.1%}"
        figures = [
            ["games won", f"{self.win_rate:.1%}", note(self.win_rate_ci, ".1%", par)],
            ["score margin", f"{self.score_margin:+.1f}", note(self.score_margin_ci, "+.1f")],
            ["rounds a game", f"{self.rounds_per_game:.1f}", ""],
            ["turns a round", f"{self.turns_per_round:.1f}", ""],
            ["turn-limit hits", f"{self.turn_limit_rate:.1%}", ""],
        ]
        sides = [
            ["per round", "agent", "opponent"],
            row("score", ".2f", self.mean_round_score, self.opponent_mean_round_score),
            *(row(key, ".2f", own, self.opponent_habits[key]) for key, own in self.habits.items()),
        ]
        if self.illegal_rate is not None:
            rates = row("illegal", ".1%", self.illegal_rate, self.opponent_illegal_rate)
            sides += [["per move", "", ""], rates]
        if self.judge is not None:
            gain = f"; a game is worth {self.luck_gain:.1f} plain ones" if self.luck_gain else ""
            interval = note(self.adjusted_win_rate_ci, ".1%", gain)
            figures.insert(1, ["won, without luck", f"{self.adjusted_win_rate:.1%}", interval])
            errors = row("errors a game", ".1%", self.error_rate, self.opponent_error_rate)
            sides += [[f"judged by {printable(self.judge)}", "", ""], errors]
        return title, figures, sides
