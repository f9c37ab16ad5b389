"""The figures on the champions' card."""

import cardrl
from benchmarks.strength import SEED, for_each_game, wins
from benchmarks.timing import table
from cardrl.core.registry import get_game

GAMES_A_MATCH = 10_000
ROWS = (
    "Won at 2 players, against `greedy`",
    "Won at 2 players, against `expert`",
    "Won at 4 players, against `expert` (par 25%)",
    "Won at the largest table, against `expert` (par 12.5% and 16.7%)",
    "Rounds at the turn limit in self-play, 2 players",
    "Rounds at the turn limit in self-play, 4 players",
)


def column(game: str) -> list[str]:
    def against(opponent: str, n: int) -> cardrl.Result:
        return cardrl.evaluate(game, "champion", opponent, GAMES_A_MATCH, seed=SEED, num_players=n)

    largest = max(get_game(game).table_sizes)
    return [
        wins(against("greedy", 2)),
        *(wins(against("expert", n)) for n in (2, 4, largest)),
        *(f"{against('champion', n).turn_limit_rate:.2%}" for n in (2, 4)),
    ]


def card() -> str:
    rows = zip(ROWS, *for_each_game(column), strict=True)
    return table(["", *cardrl.GAMES], [list(row) for row in rows])
