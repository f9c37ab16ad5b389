"""Comparing groups of runs, with intervals that include the spread between training seeds."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import cardrl
from cardrl.agents.policy_files import SavedPolicy
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.evaluation.intervals import Interval, student
from cardrl.files import PathLike, as_path
from cardrl_baselines.runs.folder import RunFolder
from cardrl_baselines.runs.metrics import curve, new_figure, read_metrics, save_figure

ENOUGH_SEEDS = 3


@dataclass(frozen=True)
class Group:
    """Runs that differ only in their seed."""

    name: str
    runs: list[RunFolder]

    @classmethod
    def find(cls, path: PathLike) -> "Group":
        """A folder of runs, as `--seeds` writes it, or one run."""
        folder = as_path(path)
        candidates = [folder] if RunFolder(folder).holds_a_run() else sorted(folder.glob("*/"))
        runs = [run for run in map(RunFolder, candidates) if run.holds_a_run()]
        if not runs:
            raise CardrlError(f"{folder} is neither a run's folder nor a folder of runs")
        return cls(str(path), runs)


def table_of(groups: Sequence[Group]) -> tuple[str, dict[str, Any]]:
    """The game and the rules that all the runs were trained for."""
    tables = []
    for run in (run for group in groups for run in group.runs):
        policy = SavedPolicy.read(run.policy)
        rules = policy.options.as_dict()
        # These say how it was taught, and not what the game is.
        teaching = ("reward", "snap_prompts", "memory")
        tables.append((policy.game.name, {k: v for k, v in rules.items() if k not in teaching}))
        if tables[-1] != tables[0]:
            raise CardrlError(
                f"{run.path} was trained for another game or other rules than "
                f"{groups[0].runs[0].path}, so they cannot be compared"
            )
    return tables[0]


def compare(
    groups: Sequence[Group],
    opponent: str,
    games: int,
    seed: int,
    judge: str | None,
    trust_code: bool,
) -> dict[str, Any]:
    """Play every run against `opponent` on the same deals. The result is ready for JSON."""
    game, rules = table_of(groups)
    for run in (run for group in groups for run in group.runs):  # Refuse before any game is played.
        cardrl.load_agent(run.policy, game, trust_code=trust_code, **rules)
    settings: dict[str, Any] = {"seed": seed, "judge": judge, "trust_code": trust_code, **rules}
    results = [
        [
            cardrl.evaluate(game, run.policy, opponent, games, progress=True, **settings)
            for run in group.runs
        ]
        for group in groups
    ]
    report: dict[str, Any] = {
        "format": "cardrl-comparison",
        "version": 1,
        "game": game,
        "rules": results[0][0].rules,
        "opponent": opponent,
        "judge": judge,
        "games": results[0][0].games,
        "seed": seed,
        "groups": [{"name": group.name, "runs": len(group.runs)} for group in groups],
        "differences": [
            {"first": first.name, "second": second.name}
            for first, second in itertools.combinations(groups, 2)
        ],
        "too_few_seeds": [group.name for group in groups if len(group.runs) < ENOUGH_SEEDS],
    }
    for prefix in ("", "adjusted_") if judge else ("",):
        by_deal = [
            np.array([getattr(r, f"deal_{prefix}win_rates") for r in each]) for each in results
        ]
        for entry, rates in zip(report["groups"], by_deal, strict=True):
            entry[f"{prefix}win_rates"] = rates.mean(axis=1).tolist()
            entry[f"{prefix}win_rate"], entry[f"{prefix}win_rate_ci"] = estimate(rates)
        pairs = itertools.combinations(by_deal, 2)
        for entry, pair in zip(report["differences"], pairs, strict=True):
            entry[f"{prefix}difference"], entry[f"{prefix}difference_ci"] = estimate(*pair)
    return report


def estimate(first: Array, second: Array | None = None) -> tuple[float, Interval]:
    """A mean win rate from rates `(runs, deals)`, or the difference of two, with a 95% interval.

    The variance is that between each group's runs, plus that between the deals, which all runs
    share. The degrees of freedom are Welch and Satterthwaite's. One run or one deal tells nothing
    of its spread, so its interval is the whole range.
    """
    groups, lowest = ([first], 0.0) if second is None else ([first, -second], -1.0)
    by_deal = np.sum([group.mean(axis=0) for group in groups], axis=0)
    samples, mean = [by_deal, *(group.mean(axis=1) for group in groups)], float(by_deal.mean())
    if min(map(len, samples)) < 2:
        return mean, (lowest, 1.0)
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples]) + 1e-30
    degrees = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in samples]).sum()
    half = student(max(int(degrees), 1)) * math.sqrt(variances.sum())
    return mean, (max(mean - half, lowest), min(mean + half, 1.0))


def as_text(report: dict[str, Any]) -> str:
    prefixes = {"": ""} | ({"adjusted_": "luck-adjusted "} if report["judge"] else {})
    lines = [
        f"{report['game']}: games won against {report['opponent']}, of {report['games']:,} a run"
    ]
    for prefix, label in prefixes.items():
        lines.append("")
        for group in report["groups"]:
            rate, (low, high) = group[f"{prefix}win_rate"], group[f"{prefix}win_rate_ci"]
            each = ", ".join(f"{rate:.1%}" for rate in group[f"{prefix}win_rates"])
            spread = f" (95%: {low:.1%} to {high:.1%}); its runs: {each}" * (group["runs"] > 1)
            lines.append(f"{group['name']}: {label}{rate:.1%}{spread or ', in one run'}")
        for pair in report["differences"]:
            gap, (low, high) = pair[f"{prefix}difference"], pair[f"{prefix}difference_ci"]
            verdict = "cannot tell them apart" if low <= 0 <= high else "a real difference"
            if {pair["first"], pair["second"]} & set(report["too_few_seeds"]):
                verdict = "too few seeds to tell"
            lines.append(
                f"{pair['first']} minus {pair['second']}: {label}{100 * gap:+.1f} points "
                f"(95%: {100 * low:+.1f} to {100 * high:+.1f}), {verdict}"
            )
    if few := report["too_few_seeds"]:
        lines += [
            "",
            f"Too few seeds in {', '.join(few)}: train {ENOUGH_SEEDS} or more, with --seeds.",
        ]
    return "\n".join(lines)


def draw_curves(groups: Sequence[Group], path: Path) -> None:
    """Each group's mean learning curve, in a band from its worst run to its best."""
    metrics = [[read_metrics(run.path) for run in group.runs] for group in groups]
    logged = dict.fromkeys(
        name for runs in metrics for rows in runs for row in rows for name in row
    )
    names = [name for name in logged if name.endswith("_win_rate") or name == "turns_per_round"]
    figure, panels = new_figure(names)
    for name, axes in zip(names, panels, strict=True):
        lines = {}
        for index, (group, runs) in enumerate(zip(groups, metrics, strict=True)):
            if curves := [each for each in (curve(rows, name) for rows in runs) if each[0]]:
                steps = np.array(min((steps for steps, _ in curves), key=max))
                values, colour = np.array([np.interp(steps, *each) for each in curves]), f"C{index}"
                (line,) = axes.plot(steps / 1e6, values.mean(0), ".-", color=colour, markersize=3)
                axes.fill_between(
                    steps / 1e6, values.min(0), values.max(0), color=colour, alpha=0.2
                )
                lines[line] = f"{group.name}, {len(curves)} run{'s' * (len(curves) > 1)}"
        for text in axes.legend(lines, lines.values()).get_texts():
            text.set_parse_math(False)
    save_figure(figure, path)
