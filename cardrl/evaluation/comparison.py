"""Comparing methods, with intervals that include the spread between training seeds."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec, identity_of, load_player
from cardrl.common.checks import brief, seed_of, sequence
from cardrl.core.registry import get_game
from cardrl.core.replay_file import json_seed
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.evaluation.intervals import Interval, student
from cardrl.evaluation.match import evaluate
from cardrl.evaluation.result import table_in_words
from cardrl.evaluation.text import printable

ENOUGH_SEEDS = 3


@dataclass(frozen=True)
class Comparison:
    """Groups of agents against one opponent. With a judge, each figure has an `adjusted_` twin."""

    game: str
    rules: dict[str, Any]
    opponent: str
    judge: str | None
    games: int
    """The games that each agent played."""
    seed: int
    groups: list[dict[str, Any]]
    """Each group's `name`, number of `runs`, their `win_rates`, `win_rate` and `win_rate_ci`."""
    differences: list[dict[str, Any]]
    """For each pair of groups: `first`, `second`, `difference` and `difference_ci`."""
    too_few_seeds: list[str]
    """The groups that have fewer than three agents."""

    def as_dict(self) -> dict[str, Any]:
        """The JSON of `cardrl compare`."""
        header = {"format": "cardrl-comparison", "version": 1}
        return header | asdict(self) | {"seed": json_seed(self.seed)}

    def __str__(self) -> str:
        table = table_in_words(self.game, self.rules)
        lines = [f"{table}: games won against {self.opponent}, of {self.games:,} a run"]
        for prefix, label in [("", ""), ("adjusted_", "luck-adjusted ")][: 1 + bool(self.judge)]:
            lines.append("")
            for group in self.groups:
                rate = group[f"{prefix}win_rate"]
                (low, high) = group[f"{prefix}win_rate_ci"]
                each = ", ".join(f"{rate:.1%}" for rate in group[f"{prefix}win_rates"])
                spread = f" (95%: {low:.1%} to {high:.1%}); its runs: {each}" * (group["runs"] > 1)
                lines.append(f"{group['name']}: {label}{rate:.1%}{spread or ', in one run'}")
            for pair in self.differences:
                gap = pair[f"{prefix}difference"]
                (low, high) = pair[f"{prefix}difference_ci"]
                verdict = "cannot tell them apart" if low <= 0 <= high else "a real difference"
                if {pair["first"], pair["second"]} & set(self.too_few_seeds):
                    verdict = "too few seeds to tell"
                lines.append(
                    f"{pair['first']} minus {pair['second']}: {label}{100 * gap:+.1f} points "
                    f"(95%: {100 * low:+.1f} to {100 * high:+.1f}), {verdict}"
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
    judge: AgentSpec | None = None,
    progress: bool = False,
    trust_code: bool = False,
    **rules: Any,
) -> Comparison:
    """Play every agent of every group against `opponent` on the same deals.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        groups: For each method's name, a list with one agent of any kind for each training seed.
        opponent: Takes all the other seats, as in `evaluate`.
        games: The games that each agent plays.
        seed: The seed of the deals.
        judge: An agent, such as `"master"`, that adds the figures with the luck taken out.
        progress: Shows a bar.
        trust_code: Lets a policy file run the code that it names.
        **rules: The game's options.

    Returns:
        Each group's mean win rate, and each pair's difference, with 95% intervals.

    Raises:
        CardrlError: A group is empty, or has the same agent twice, which would count as two seeds.
    """
    if not isinstance(groups, Mapping) or not groups:
        raise CardrlError(f"groups must be a dict of names and lists, not {brief(groups)}")
    listed = {str(name): sequence(f"the group {name}", each) for name, each in groups.items()}
    chosen = get_game(game)
    seed = seed_of(seed)
    for name, agents in listed.items():  # All that can be refused is, before any game is played.
        if not agents or len(set(map(identity_of, agents))) < len(agents):
            raise CardrlError(f"the group {name} needs a different agent for each training seed")
        for agent in agents:
            load_player(agent, chosen, chosen.options.parse(rules), 0, trust_code)
    rules |= {"seed": seed, "judge": judge, "progress": progress, "trust_code": trust_code}
    results = [
        [evaluate(game, agent, opponent, games, **rules) for agent in agents]
        for agents in listed.values()
    ]
    entries = [{"name": name, "runs": len(agents)} for name, agents in listed.items()]
    gaps: list[Any] = [{"first": a, "second": b} for a, b in itertools.combinations(listed, 2)]
    for prefix in ("",) if judge is None else ("", "adjusted_"):
        by_deal = [np.array([getattr(r, f"deal_{prefix}win_rates") for r in g]) for g in results]
        for entry, rates in zip(entries, by_deal, strict=True):
            entry[f"{prefix}win_rates"] = rates.mean(axis=1).tolist()
            entry[f"{prefix}win_rate"], entry[f"{prefix}win_rate_ci"] = estimate(rates)
        for gap, pair in zip(gaps, itertools.combinations(by_deal, 2), strict=True):
            gap[f"{prefix}difference"], gap[f"{prefix}difference_ci"] = estimate(*pair)
    few = [name for name, agents in listed.items() if len(agents) < ENOUGH_SEEDS]
    one = results[0][0]
    return Comparison(
        one.game, one.rules, one.opponent, one.judge, one.games, seed, entries, gaps, few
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
    degrees = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in samples]).sum()
    half = student(max(degrees, 1)) * math.sqrt(variances.sum())
    return mean, (max(mean - half, lowest), min(mean + half, 1.0))
