"""What a match showed."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any

from cardrl.core.registry import get_game
from cardrl.core.replay_file import json_seed
from cardrl.engine.jit import Array
from cardrl.evaluation.intervals import Interval
from cardrl.evaluation.text import flat, printable, training_notes
from cardrl.render import notebook


def table_in_words(game: str, rules: dict[str, Any]) -> str:
    """The game, its table size, and every other rule that is not the default."""
    changed = get_game(game).options.parse(rules).briefest_rules()
    named = [f"{key}={value}" for key, value in changed.items() if key != "num_players"]
    return ", ".join([game, f"{rules['num_players']} players", *named])


@dataclass(frozen=True, repr=False)
class Result:
    """One agent against the opponents in all other seats, as `evaluate` returns it.

    Rates go from 0 to 1. A field that ends in `_ci` is a 95% interval, as `(low, high)`.
    """

    game: str
    """The game's name."""
    rules: dict[str, Any]
    """Every option of the game, with its value in this match."""
    seed: int
    """The seed of the deals."""
    agent: str
    """The agent's name."""
    opponent: str
    """The opponent's name, or the names of a list of opponents with commas between them."""
    games: int
    """How many games were played."""
    deals: int
    """How many deals there were. Each was played once from every seat."""
    win_rate: float
    """The agent's share of the wins. A shared win counts in part."""
    win_rate_ci: Interval
    """The interval of `win_rate`."""
    score_margin: float
    """The others' mean total minus the agent's, in points a game. Above zero is good."""
    score_margin_ci: Interval | None
    """The interval of `score_margin`, or `None` after a single deal."""
    mean_round_score: float
    """The agent's points in a round."""
    opponent_mean_round_score: float
    """The points in a round of one of the other seats, as the mean of them all."""
    rounds_per_game: float
    """The mean length of a game, in rounds."""
    turns_per_round: float
    """The mean length of a round, in the turns of all seats together."""
    turn_limit_rate: float
    """The share of rounds that hit the turn limit."""
    habits: dict[str, float]
    """How often in a round the agent did each thing that the game counts, such as `calls`."""
    opponent_habits: dict[str, float]
    """The same for one of the other seats, as the mean of them all."""
    pairing_gain: float | None
    """How many times more games the same `win_rate_ci` would need on unpaired deals."""
    deal_win_rates: Array = field(repr=False, compare=False)
    """The agent's mean share of the win in each deal. It is left out of `as_dict`."""
    seating: str
    """`"balanced"` or `"fixed"`, as `evaluate` was told to seat a list of opponents."""
    by_opponent: list[dict[str, Any]]
    """Each distinct opponent's `name` and number of `seats`, with the `win_rate` and the
    `score_margin` of one of those seats."""
    training_rules: dict[str, dict[str, Any]]
    """For each agent that was trained under other rules, by name, those rules as they were then."""
    illegal_rate: float | None = None
    """With `illegal="substitute"`, the share of the agent's answers that were no legal move."""
    opponent_illegal_rate: float | None = None
    """The same for the opponents' answers."""
    judge: str | None = None
    """The judge's name. Without one, the judged fields are `None`, and are not in `as_dict`."""
    adjusted_win_rate: float | None = None
    """With a judge, the win rate with the luck taken out. It may fall outside 0 to 1."""
    adjusted_win_rate_ci: Interval | None = None
    """With a judge, the interval of `adjusted_win_rate`."""
    luck_gain: float | None = None
    """With a judge, how many plain games one adjusted game is worth."""
    error_rate: float | None = None
    """With a judge, the chance to win that it thinks the agent gave away, summed over a game."""
    opponent_error_rate: float | None = None
    """The same for one of the other seats, as the mean of them all."""
    deal_adjusted_win_rates: Array | None = field(default=None, repr=False, compare=False)
    """With a judge, `deal_win_rates` with the luck taken out. It is left out of `as_dict`."""

    def as_dict(self) -> dict[str, Any]:
        """The JSON of `cardrl eval`."""
        names = [each.name for each in dataclasses.fields(self) if each.repr]
        kept = names if self.judge is not None else names[: names.index("judge")]
        kept = [name for name in kept if self.illegal_rate is not None or "illegal" not in name]
        return {name: getattr(self, name) for name in kept} | {"seed": json_seed(self.seed)}

    def as_rows(self) -> list[dict[str, Any]]:
        """The match as one flat row, in a list that `pandas.DataFrame` takes."""
        by_name = {each["name"]: each for each in self.by_opponent if self.by_opponent[1:]}
        return [flat(self.as_dict() | {"by_opponent": by_name})]

    def __repr__(self) -> str:
        names = f"{self.game!r}, {self.agent!r}, {self.opponent!r}"
        return f"Result({names}, games={self.games}, win_rate={self.win_rate:.3f})"

    def __str__(self) -> str:
        title, figures, sides = self._tables()
        lines = [f"{name:18} {value:>8}  {note}".rstrip() for name, value, note in figures]
        by_side = [f"{name:18} {own:>8}  {other:>8}".rstrip() for name, own, other in sides]
        games = f"{self.games:,} games: {self.deals:,} deals, each played from every seat"
        notes = training_notes(self.training_rules)
        return "\n".join([printable(title), games, *notes, "", *lines, "", *by_side])

    def _repr_html_(self) -> str:
        title, figures, (header, *sides) = self._tables()
        caption = " ".join(
            [f"{title}, {self.games:,} games.", *training_notes(self.training_rules)]
        )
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
        if self.by_opponent[1:]:
            figures.append(["seating", self.seating, ""])
            for each in self.by_opponent:
                words = f"for each {printable(each['name'])}; margin {each['score_margin']:+.1f}"
                figures.append(["opponent's wins", f"{each['win_rate']:.1%}", words])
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
