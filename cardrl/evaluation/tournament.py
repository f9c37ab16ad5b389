"""Every agent against every other, on the same deals."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec
from cardrl.agents.seating import players_for
from cardrl.checks import flag, seed_of, sequence
from cardrl.errors import CardrlError
from cardrl.evaluation import ratings
from cardrl.evaluation.intervals import Interval
from cardrl.evaluation.match import count_deals, play_match
from cardrl.games import get_game
from cardrl.progress import progress_bar

MAX_AGENTS = 64
MIN_DEALS = 2


@dataclass(frozen=True)
class Standings:
    """Lists follow `agents`, best first. In a matrix, the row played alone against the column."""

    game: str
    rules: dict[str, Any]
    seed: int
    games: int
    """In each match."""
    agents: list[str]
    ratings: list[float]
    rating_cis: list[Interval]
    win_rates: list[list[float | None]]
    win_rate_cis: list[list[Interval | None]]


def tournament(
    game: str,
    agents: Sequence[AgentSpec] | Mapping[str, AgentSpec],
    games: int = 1000,
    *,
    seed: int | None = 0,
    progress: bool = False,
    **rules: Any,
) -> Standings:
    """Play `games` for each pair of `agents`, and rate them. A mapping gives them names."""
    chosen = get_game(game)
    options, seed = chosen.options.parse(rules), seed_of(seed)
    n, deals = options.num_players, max(count_deals(games, options), MIN_DEALS)
    specs = list(agents.values()) if isinstance(agents, Mapping) else sequence("agents", agents)
    if not 2 <= len(specs) <= MAX_AGENTS:
        raise CardrlError(f"a tournament needs 2 to {MAX_AGENTS} agents, not {len(specs)}")
    players = players_for(specs, chosen, options, seed)
    names = _unique(
        [*map(str, agents)] if isinstance(agents, Mapping) else [p.name for p in players]
    )
    for player, name in zip(players, names, strict=True):
        player.name = name
    # With two seats, a match read from the other side is the same games.
    pairs = list(
        (itertools.combinations if n == 2 else itertools.permutations)(range(len(names)), 2)
    )
    by_deal = np.zeros((len(names), len(names), deals))
    cis: dict[tuple[int, int], Interval] = {}
    with progress_bar(len(pairs) * deals * n, "games", flag("progress", progress)) as bar:
        for i, j in pairs:
            result = play_match(chosen, options, (players[i], players[j]), deals, seed, bar)
            by_deal[i, j], cis[i, j] = result.deal_win_rates, result.win_rate_ci
            if n == 2:
                by_deal[j, i], cis[j, i] = 1 - by_deal[i, j], (1 - cis[i, j][1], 1 - cis[i, j][0])
    rates = by_deal.mean(axis=-1)
    elo, elo_cis = ratings.fit(rates, n, deals * n), ratings.intervals(by_deal, n, seed)
    order = np.argsort(-elo, kind="stable").tolist()
    return Standings(
        game=chosen.full_name,
        rules=options.as_dict(),
        seed=seed,
        games=deals * n,
        agents=[names[i] for i in order],
        ratings=elo[order].tolist(),
        rating_cis=[(low, high) for low, high in elo_cis[order].tolist()],
        win_rates=[[None if i == j else float(rates[i, j]) for j in order] for i in order],
        win_rate_cis=[[cis.get((i, j)) for j in order] for i in order],
    )


def _unique(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    unique = []
    for name in names:
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return unique
