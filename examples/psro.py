"""Policy-space response oracles (PSRO; Lanctot et al., 2017) on the smallest Kaboo.

Each iteration finds the equilibrium mixture of a population, and adds a best response to that
mixture. The payoffs are exact. So are the responses, unless --steps has `ppo` learn them.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import linprog

import cardrl

GAME = "kaboo"
RULES: dict[str, Any] = {"preset": "mini"}


def meta_strategy(payoffs: np.ndarray) -> np.ndarray:
    """A mixture that loses to no member. The game is symmetric, so its value is zero."""
    zeros = np.zeros(len(payoffs))
    ones = np.ones((1, len(payoffs)))
    weights = linprog(zeros, A_ub=payoffs, b_ub=zeros, A_eq=ones, b_eq=[1]).x
    return np.maximum(weights, 0)  # Rounding can leave a weight just below zero.


def learned_response(pool: cardrl.Pool, steps: int, out: Path) -> Path:
    from cardrl_baselines import load_config, train

    changes = {
        "steps": steps,
        "seed": len(pool.agents),
        "evaluations": 0,
        "policy_temperature": 0,
        "opponents": {"agents": pool.agents, "weights": pool.weights, "share": 1.0},
    }
    return train(load_config("kaboo-mini", changes), out / f"response-{len(pool.agents)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=40)
    parser.add_argument("--steps", type=int, help="of training for each response")
    parser.add_argument("--out", type=Path, default=Path("runs/psro"), help="for those runs")
    given = parser.parse_args()

    population: list[Any] = ["random"]
    payoffs = np.zeros((1, 1))  # What the row's member wins from the column's.
    while True:
        pool = cardrl.Pool(population, meta_strategy(payoffs).tolist())
        exploitability = cardrl.exploitability(GAME, pool, **RULES)
        print(f"A population of {len(population)} is exploitable by {exploitability:.3f} points")
        if len(population) > given.iterations:
            break
        if given.steps:
            response = learned_response(pool, given.steps, given.out)
        else:
            response = cardrl.best_response(GAME, pool, **RULES)
        margins = [cardrl.exact_value(GAME, response, member, **RULES) for member in population]
        payoffs = np.pad(payoffs, (0, 1))
        payoffs[-1, :-1] = margins
        payoffs[:-1, -1] = np.negative(margins)
        population.append(response)


if __name__ == "__main__":
    main()
