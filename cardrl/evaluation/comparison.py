"""Comparing methods, with intervals that include the spread between training seeds."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec, identity_of
from cardrl.agents.opponents import as_list
from cardrl.common.checks import brief, one_of, seed_of, sequence
from cardrl.core.registry import get_game
from cardrl.core.replay_file import json_seed
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.evaluation.intervals import Interval, student
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.match import SEATINGS, Match, count_deals, play_matches, players_for
from cardrl.evaluation.result import table_in_words
from cardrl.evaluation.text import flat, printable, training_notes

ENOUGH_SEEDS = 3
UNSEEN_DEALS = 2
"""Deals that agree do not rule out rare others. The variance is at least that of so many."""


@dataclass(frozen=True)
class Comparison:
    """Groups of agents against one opponent, as `compare` returns them. Intervals are 95%.

    With a judge, each figure has a twin with the luck taken out, whose key begins `adjusted_`.
    """

    game: str
    """The game's name."""
    rules: dict[str, Any]
    """Every option of the game, with its value in these matches."""
    opponent: str
    """The opponent's name, or the names of a list of opponents with commas between them."""
    judge: str | None
    """The judge's name, if there was one."""
    games: int
    """The games that each agent played."""
    seed: int
    """The seed of the deals."""
    groups: list[dict[str, Any]]
    """Each group's `name`, its number of `runs`, their `agents` and `win_rates`, and their mean
    `win_rate` with its `win_rate_ci`."""
    differences: list[dict[str, Any]]
    """Each pair of groups, as `first`, `second`, `difference` and `difference_ci`."""
    too_few_seeds: list[str]
    """The groups that have fewer than three agents."""
    seating: str
    """`"balanced"` or `"fixed"`, as `compare` was told to seat a list of opponents."""
    training_rules: dict[str, dict[str, Any]]
    """For each agent that was trained under other rules, by name, those rules as they were then."""

    def as_rows(self) -> list[dict[str, Any]]:
        """A flat row for each run, with its group's figures, in a list for `pandas.DataFrame`."""
        rows = []
        for group in self.groups:
            for run, agent in enumerate(group["agents"]):
                row = {"group": group["name"], "agent": agent}
                row |= {"opponent": self.opponent, "games": self.games}
                for rate in ["win_rate", "adjusted_win_rate"][: 1 + bool(self.judge)]:
                    row[rate] = group[f"{rate}s"][run]
                    row |= flat({key: group[key] for key in (rate, f"{rate}_ci")}, "group_")
                rows.append(row)
        return rows

    def as_dict(self) -> dict[str, Any]:
        """The JSON of `cardrl compare`."""
        header = {"format": "cardrl-comparison", "version": 1}
        return header | asdict(self) | {"seed": json_seed(self.seed)}

    def __str__(self) -> str:
        table = table_in_words(self.game, self.rules)
        lines = [f"{table}: games won against {self.opponent}, of {self.games:,} a run"]
        lines += training_notes(self.training_rules)
        for prefix, label in [("", ""), ("adjusted_", "luck-adjusted ")][: 1 + bool(self.judge)]:
            lines.append("")
            for group in self.groups:
                rate = group[f"{prefix}win_rate"]
                low, high = group[f"{prefix}win_rate_ci"]
                each = ", ".join(f"{rate:.1%}" for rate in group[f"{prefix}win_rates"])
                spread = f" (95%: {low:.1%} to {high:.1%}); its runs: {each}" * (group["runs"] > 1)
                lines.append(f"{group['name']}: {label}{rate:.1%}{spread or ', in one run'}")
            for pair in self.differences:
                gap = pair[f"{prefix}difference"]
                low, high = pair[f"{prefix}difference_ci"]
                verdict = "cannot tell them apart" if low <= 0 <= high else "a real difference"
                if {pair["first"], pair["second"]} & set(self.too_few_seeds):
                    verdict = "too few seeds to tell"
                lines.append(
                    f"{pair['first']} minus {pair['second']}: {label}{100 * gap:+.1f} percentage "
                    f"points (95%: {100 * low:+.1f} to {100 * high:+.1f}), {verdict}"
                )
        if few := ", ".join(self.too_few_seeds):
            lines += ["", f"Too few seeds in {few}: train {ENOUGH_SEEDS} or more."]
        return "\n".join(map(printable, lines))


def compare(
    game: str,
    groups: Mapping[str, Sequence[AgentSpec]],
    opponent: AgentSpec | Sequence[AgentSpec] = "expert",
    games: int = 1000,
    *,
    seed: int | None = 0,
    seating: str = "balanced",
    jobs: int = 1,
    judge: AgentSpec | None = None,
    progress: bool = False,
    trust_code: bool = False,
    **rules: Any,
) -> Comparison:
    """Play every agent of every group against `opponent` on the same deals.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        groups: For each method's name, a list with one agent of any kind for each training seed.
        opponent: An agent, or a list with one for each other seat.
        games: The games that each agent plays.
        seed: The seed of the deals.
        seating: `"balanced"` or `"fixed"`, for a list of opponents, as in `evaluate`.
        jobs: How many processes play, or -1 for one on each core. The result is the same.
        judge: An agent, such as `"master"`, that adds the figures with the luck taken out.
        progress: Shows a bar.
        trust_code: Lets a policy file run the code that it names.
        **rules: The game's options.

    Returns:
        Each group's mean win rate, and each pair's difference, with 95% intervals.

    Raises:
        CardrlError: A group is empty, or has the same agent twice, which would count as two seeds.

    Example:
        >>> groups = {"warm": ["expert@1", "expert@2"], "plain": ["expert"]}
        >>> comparison = cardrl.compare("skyjo", groups, "greedy", games=20)
        >>> [group["runs"] for group in comparison.groups]
        [2, 1]
    """
    if not isinstance(groups, Mapping) or not groups:
        raise CardrlError(f"groups must be a dict of names and lists, not {brief(groups)}")
    listed = {str(name): sequence(f"the group {name}", each) for name, each in groups.items()}
    chosen = get_game(game)
    options = chosen.options.parse(rules)
    seed = seed_of(seed)
    seating = one_of("seating", seating, SEATINGS)
    deals = count_deals(games, options)
    opponents = as_list(opponent, options)
    referee = None if judge is None else Judge(judge, chosen, options, trust_code)
    matches = []
    for name, agents in listed.items():
        if not agents or len(set(map(identity_of, agents))) < len(agents):
            raise CardrlError(f"the group {name} needs a different agent for each training seed")
        for agent in agents:
            players = players_for([agent, *opponents], chosen, options, trust_code)
            matches.append(
                Match(chosen, options, players, deals, seed, referee, seating, grades_moves=False)
            )
    played = list(play_matches(matches, jobs, progress))
    in_turn = iter(played)
    results = [[next(in_turn) for _ in agents] for agents in listed.values()]
    entries = [
        {"name": name, "runs": len(group), "agents": [result.agent for result in group]}
        for name, group in zip(listed, results, strict=True)
    ]
    gaps: list[Any] = [{"first": a, "second": b} for a, b in itertools.combinations(listed, 2)]
    for prefix in ("",) if judge is None else ("", "adjusted_"):
        by_deal = [np.array([getattr(r, f"deal_{prefix}win_rates") for r in g]) for g in results]
        for entry, rates in zip(entries, by_deal, strict=True):
            entry[f"{prefix}win_rates"] = rates.mean(axis=1).tolist()
            entry[f"{prefix}win_rate"], entry[f"{prefix}win_rate_ci"] = estimate(rates)
        for gap, pair in zip(gaps, itertools.combinations(by_deal, 2), strict=True):
            gap[f"{prefix}difference"], gap[f"{prefix}difference_ci"] = estimate(*pair)
    return Comparison(
        game=chosen.name,
        rules=options.as_dict(),
        opponent=played[0].opponent,
        judge=played[0].judge,
        games=played[0].games,
        seed=seed,
        groups=entries,
        differences=gaps,
        too_few_seeds=[name for name, agents in listed.items() if len(agents) < ENOUGH_SEEDS],
        seating=seating,
        training_rules={name: old for each in played for name, old in each.training_rules.items()},
    )


def estimate(first: Array, second: Array | None = None) -> tuple[float, Interval]:
    """A mean win rate from rates `(runs, deals)`, or the difference of two, with a 95% interval.

    The variance is that between each group's runs, plus that between the deals, which all runs
    share. The degrees of freedom are Welch and Satterthwaite's. One run or one deal tells nothing
    of its spread, so its interval is the whole range.
    """
    groups, lowest = ([first], 0.0) if second is None else ([first, -second], -1.0)
    by_deal = np.sum([group.mean(axis=0) for group in groups], axis=0)
    samples = [by_deal, *(group.mean(axis=1) for group in groups)]
    mean = float(by_deal.mean())
    if min(map(len, samples)) < 2:
        return mean, (lowest, 1.0)
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples]) + 1e-30
    if len(np.unique(by_deal.round(9))) < len(by_deal):
        variances[0] = max(variances[0], UNSEEN_DEALS / len(by_deal) ** 2)
    degrees = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in samples]).sum()
    half = student(max(degrees, 1)) * math.sqrt(variances.sum())
    return mean, (max(mean - half, lowest), min(mean + half, 1.0))
