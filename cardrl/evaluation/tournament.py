"""Every agent against every other, on the same deals."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cardrl.agents.bots import GreedyBot
from cardrl.agents.loading import AgentSpec
from cardrl.common.checks import seed_of, sequence
from cardrl.common.memory import require_memory
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.evaluation.intervals import Interval
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.match import Match, count_deals, play_matches, players_for, unique
from cardrl.evaluation.ratings import RESAMPLES, CrossPlay
from cardrl.evaluation.result import Result
from cardrl.evaluation.standings import Standings

MAX_AGENTS = 64
MAX_GAMES_IN_ALL = 10_000_000_000
MIN_DEALS = 2
BYTES_A_PAIR = 120 * RESAMPLES
"""What resampling the ratings takes for each cell of the matrix."""


def tournament(
    game: str,
    agents: Sequence[AgentSpec] | Mapping[str, AgentSpec],
    games: int = 1000,
    *,
    seed: int | None = 0,
    jobs: int = 1,
    progress: bool = False,
    judge: AgentSpec | None = None,
    trust_code: bool = False,
    **rules: Any,
) -> Standings:
    """Play `games` for each pair of `agents`, and rate them.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        agents: A list of up to 64 agents, or a dict of their names and the agents.
        games: The games in each match. All matches have the same deals.
        seed: The seed of the deals, and of the built-in agents' random numbers.
        jobs: How many processes play, or -1 for one on each core. The result is the same.
        progress: Shows a bar.
        judge: An agent, such as `"master"`, that adds the figures with the luck taken out.
        trust_code: Lets a policy file run the code that it names.
        **rules: The game's options.

    Returns:
        The `Standings`.

    Raises:
        AgentError: An agent crashed, or played an illegal action.

    Example:
        >>> cardrl.tournament("skyjo", ["random", "greedy", "expert"], games=20).agents
        ['expert', 'greedy', 'random']
    """
    chosen = get_game(game)
    options = chosen.options.parse(rules)
    seed = seed_of(seed)
    n = options.num_players
    deals = max(count_deals(games, options), MIN_DEALS)
    specs = list(agents.values()) if isinstance(agents, Mapping) else sequence("agents", agents)
    pairs = _pairs(len(specs), n, deals * n)
    players = players_for(specs, chosen, options, trust_code)
    names = unique(
        [*map(str, agents)] if isinstance(agents, Mapping) else [p.name for p in players]
    )
    for player, name in zip(players, names, strict=True):
        player.name = name
    referee = None if judge is None else Judge(judge, chosen, options, trust_code)
    matches = [
        Match(chosen, options, [players[i], players[j]], deals, seed, referee, grades_moves=False)
        for i, j in pairs
    ]
    plain = _Matrix(len(names), n, deals)
    adjusted = _Matrix(len(names), n, deals)
    for (i, j), result in zip(pairs, play_matches(matches, jobs, progress), strict=True):
        plain.add(i, j, result.win_rate, result.win_rate_ci)
        plain.games.add(i, j, result.deal_win_rates)
        if result.adjusted_win_rate is not None and result.adjusted_win_rate_ci is not None:
            adjusted.add(i, j, result.adjusted_win_rate, result.adjusted_win_rate_ci)
            adjusted.games.add(i, j, *_sharper(result))
    greedy = np.flatnonzero([isinstance(player.agent, GreedyBot) for player in players])
    anchors = greedy[:1] if len(greedy) else plain.games.largest_group()
    rated = plain.games.ratings(anchors, seed)
    order = np.argsort(-rated[0], kind="stable").tolist()
    figures = plain.figures(*rated, order)
    if referee is not None:
        more = adjusted.figures(*adjusted.games.ratings(anchors, seed), order)
        figures |= {f"adjusted_{name}": value for name, value in more.items()}
    return Standings(
        game=chosen.name,
        rules=options.as_dict(),
        seed=seed,
        games=deals * n,
        agents=[names[i] for i in order],
        anchors=[names[i] for i in order if i in anchors],
        training_rules={p.name: p.training_rules for p in players if p.training_rules},
        judge=referee.name if referee else None,
        **figures,
    )


def _pairs(agents: int, num_players: int, games: int) -> list[tuple[int, ...]]:
    """The matches to play, if so many can be."""
    if not 2 <= agents <= MAX_AGENTS:
        raise CardrlError(f"a tournament needs 2 to {MAX_AGENTS} agents, not {agents}")
    # With two seats, a match read from the other side is the same games.
    pairing = itertools.combinations if num_players == 2 else itertools.permutations
    pairs: list[tuple[int, ...]] = list(pairing(range(agents), 2))
    if len(pairs) * games > MAX_GAMES_IN_ALL:
        raise CardrlError(
            f"{agents} agents at {games:,} games a match would play {len(pairs) * games:,} games, "
            f"and a tournament holds at most {MAX_GAMES_IN_ALL:,}"
        )
    require_memory(agents**2 * BYTES_A_PAIR, f"rating {agents} agents")
    return pairs


def _sharper(result: Result) -> tuple[Array, float]:
    """A judged match's win rates by deal, and how many plain games one of its games is worth.

    They are the plain ones where adjusting only adds noise, as it does near a clean sweep.
    """
    assert result.adjusted_win_rate_ci is not None and result.deal_adjusted_win_rates is not None
    plain = np.ptp(result.win_rate_ci)
    adjusted = np.ptp(result.adjusted_win_rate_ci)
    if result.luck_gain is not None and adjusted < plain:
        return result.deal_adjusted_win_rates, float(plain / adjusted) ** 2
    return result.deal_win_rates, 1


class _Matrix:
    """One kind of win rate, plain or adjusted, in every match."""

    def __init__(self, agents: int, num_players: int, deals: int) -> None:
        self.games = CrossPlay(agents, num_players, deals)
        self._rates: dict[tuple[int, int], float] = {}
        self._cis: dict[tuple[int, int], Interval] = {}

    def add(self, i: int, j: int, rate: float, ci: Interval) -> None:
        self._rates[i, j] = rate
        self._cis[i, j] = ci
        if self.games.num_players == 2:
            self._rates[j, i] = 1 - rate
            self._cis[j, i] = (1 - ci[1], 1 - ci[0])

    def figures(self, ratings: Array, cis: Array, order: list[int]) -> dict[str, Any]:
        return {
            "ratings": ratings[order].tolist(),
            "rating_cis": [(low, high) for low, high in cis[order].tolist()],
            "win_rates": [[self._rates.get((i, j)) for j in order] for i in order],
            "win_rate_cis": [[self._cis.get((i, j)) for j in order] for i in order],
        }
