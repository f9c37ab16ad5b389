"""How near the shipped configs come to an equilibrium of the small games."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import cardrl
from benchmarks.timing import table
from cardrl.games.kaboo import GAME
from cardrl.solver.tree import AT_ONCE, as_solved, keys_of, tree_of

SEEDS = (1, 2, 3)
SNAPSHOTS = 4
CONFIGS = ("kaboo-mini", "kaboo-small", "kaboo-small-q", "kaboo-small-nfsp")
PLOT = Path(__file__).parents[1] / "docs/pictures/exploitability.png"


def floor(preset: str) -> tuple[int, float]:
    """The number of observations, and the exploitability of the equilibrium averaged over each."""
    options = as_solved(GAME.options.parse({"preset": preset}))
    tree = tree_of(GAME, options)
    count = 0
    policies = []
    for role, policy in enumerate(cardrl.solve("kaboo", preset=preset)._policies[0]):
        found = tree.information_sets[role]
        hashes = []
        for first in range(0, len(found), AT_ONCE):
            *_, (tables, _) = tree.replay(found[first : first + AT_ONCE], starter=0)
            rows = np.arange(len(tables))
            observations, _ = tables.observe_under(options, rows, tables.actors(rows))
            hashes.append(keys_of(np.zeros(len(rows), np.uint64), observations))
        groups = np.concatenate(hashes)
        count += len(np.unique(groups))
        policies.append(tree.averaged(role, policy, groups))
    return count, tree.form.exploitability(policies)


def measured(name: str, seed: int) -> dict[str, list[float]]:
    """One run's exploitability as it plays a match, along the way, and its processor time."""
    from cardrl_baselines import load_config, train

    config = load_config(name, {"seed": seed, "evaluations": 0, "snapshots": SNAPSHOTS})
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        train(config, folder)
        seconds = time.process_time() - started
        snapshots = sorted(Path(folder, "snapshots").iterdir())
        curve = [cardrl.exploitability("kaboo", each, **config.rules) for each in snapshots]
    steps = np.arange(1, SNAPSHOTS + 1) * (config.steps or 0) / SNAPSHOTS
    run = {"steps": steps.tolist(), "curve": curve, "seconds": [seconds]}
    print(json.dumps({"config": name, "seed": seed} | run), file=sys.stderr, flush=True)
    return run


def report(runs: dict[str, list[dict[str, list[float]]]]) -> str:
    """The table of the runs of each config. It also draws the plot."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    rows = []
    for name, seeds in runs.items():
        curves = np.array([run["curve"] for run in seeds])
        steps = np.array(seeds[0]["steps"]) / 1e6
        minutes = max(run["seconds"][0] for run in seeds) / 60
        ends = ", ".join(f"{end:.3f}" for end in curves[:, -1])
        rows.append([f"`{name}`", f"{steps[-1]:g} million", f"{minutes:.1f}", ends])
        if name != "kaboo-mini":
            axes.plot(steps, curves.mean(axis=0), marker="o", label=name)
            axes.fill_between(steps, curves.min(axis=0), curves.max(axis=0), alpha=0.2)
    floors = {preset: floor(preset) for preset in ("mini", "small")}
    greedy = cardrl.exploitability("kaboo", "greedy", preset="small")
    axes.axhline(greedy, color="grey", linestyle=":", label="greedy")
    axes.axhline(floors["small"][1], color="black", linestyle="--", label="averaged equilibrium")
    ticks = [0.25, 0.5, 1, 2, 4, 8]
    axes.set(xlabel="Millions of steps", ylabel="Exploitability, in points a round", yscale="log")
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_title("Small Kaboo: the mean and the range of three seeds")
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(PLOT, dpi=100)
    learned = table(["Config", "Steps", "Minutes", "Exploitability, by seed"], rows)
    averaged = [[f"`{name}`", f"{count:,}", f"{x:.3f}"] for name, (count, x) in floors.items()]
    return f"{learned}\n\n{table(['Preset', 'Observations', 'Averaged equilibrium'], averaged)}"


def curves() -> str:
    return report({name: [measured(name, seed) for seed in SEEDS] for name in CONFIGS})
