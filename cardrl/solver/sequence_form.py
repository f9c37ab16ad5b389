"""A zero-sum game for two in sequence form (von Stengel, 1996), and its solution.

A *sequence* is an information set with one of its actions; sequence 0 is the empty one. A *policy*
gives each sequence the probability of its action. A *plan* gives it the product of those along the
seat's own path, so that the first seat's expected payoff is `plan @ payoffs @ other_plan`.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from cardrl.common.progress import progress_bar
from cardrl.engine.jit import Array

TOLERANCE = 0.001
"""The exploitability at which solving stops."""
MAX_ITERATIONS = 5000
CHECK_EVERY = 20
TREMBLE = 1e-12
"""A best response takes its rival to play at random in this share of the games, to break ties."""


class InformationSets:
    """One seat's information sets, in order of how many decisions of its own come before them."""

    def __init__(self, parents: Array, num_actions: Array, depths: Array) -> None:
        self.parents = parents
        """For each information set, the sequence that leads to it."""
        self.num_actions = num_actions
        self.starts = np.cumsum([1, *num_actions.tolist()])
        """Each information set's first sequence, and after those the number of sequences."""
        bounds = np.searchsorted(depths, range(depths[-1] + 2)).tolist()
        self.levels = [
            (slice(first, stop), slice(self.starts[first], self.starts[stop]))
            for first, stop in pairwise(bounds)
        ]
        """The information sets and the sequences at each depth."""
        self.uniform = np.append(1, np.repeat(1 / num_actions, num_actions))

    def spread(self, by_information_set: Array, empty: float = 1) -> Array:
        """For each sequence, its information set's entry."""
        return np.append(empty, np.repeat(by_information_set, self.num_actions))

    def normalised(self, weights: Array) -> Array:
        """The policy that is proportional to `weights`, and uniform where they are all zero."""
        sums = self.spread(np.add.reduceat(weights, self.starts[:-1]), 0)
        return np.asarray(np.divide(weights, sums, out=self.uniform.copy(), where=sums > 0))

    def plan(self, policy: Array) -> Array:
        plan = policy.copy()
        for sets, sequences in self.levels:
            plan[sequences] *= np.repeat(plan[self.parents[sets]], self.num_actions[sets])
        return plan

    def back_up(self, values: Array, policy: Array | None = None) -> Array:
        """Add to each sequence's payoff all that follows it, under `policy` or else the best one.

        `values` is changed in place, and `values[0]` becomes the value of the whole game.
        Returns the value of each information set.
        """
        found = np.empty(len(self.parents))
        for sets, sequences in reversed(self.levels):
            starts = self.starts[sets] - sequences.start
            if policy is None:
                found[sets] = np.maximum.reduceat(values[sequences], starts)
            else:
                found[sets] = np.add.reduceat(values[sequences] * policy[sequences], starts)
            np.add.at(values, self.parents[sets], found[sets])
        return found


@dataclass(frozen=True)
class SequenceForm:
    seats: tuple[InformationSets, InformationSets]
    payoffs: Any
    """A sparse matrix: for each pair of sequences, the first seat's payoff weighted by chance."""

    def payoffs_against(self, seat: int, plan: Array) -> Array:
        """What each sequence of the other seat pays it, if `seat` follows `plan`."""
        return np.asarray(self.payoffs @ plan if seat else -(self.payoffs.T @ plan))

    def value(self, policies: list[Array]) -> float:
        """The first seat's expected payoff."""
        first, second = map(InformationSets.plan, self.seats, policies)
        return float(first @ self.payoffs_against(1, second))

    def exploitability(self, policies: list[Array]) -> float:
        """The mean, over the two seats' policies, of what a best response to it wins."""
        won = 0.0
        for seat, policy in enumerate(policies):
            values = self.payoffs_against(seat, self.seats[seat].plan(policy))
            self.seats[1 - seat].back_up(values)
            won += values[0]
        return float(won / 2)

    def best_response(self, seat: int, policy: Array) -> Array:
        """The other seat's pure policy that wins most from `policy`.

        Where `policy` never leads, it is the best response to random play.
        """
        rival = self.seats[seat]
        own = self.seats[1 - seat]
        plan = rival.plan(policy) + TREMBLE * rival.plan(rival.uniform)
        values = self.payoffs_against(seat, plan)
        highest = own.spread(own.back_up(values))
        best = np.flatnonzero(values == highest)
        response = np.zeros_like(own.uniform)
        response[0] = 1
        response[best[np.searchsorted(best, own.starts[:-1])]] = 1  # The first in each set.
        return response

    def solve(self) -> list[Array]:
        """Each seat's policy in an equilibrium, by discounted CFR (Brown and Sandholm, 2019)."""
        policies = [seat.uniform for seat in self.seats]
        plans = list(map(InformationSets.plan, self.seats, policies))
        regrets, sums = ([np.zeros_like(policy) for policy in policies] for _ in range(2))
        with progress_bar(0, "iterations", True, desc="solving") as bar:
            for step in range(1, MAX_ITERATIONS + 1):
                for seat, own in enumerate(self.seats):
                    values = self.payoffs_against(1 - seat, plans[1 - seat])
                    expected = own.back_up(values, policies[seat])
                    regrets[seat] += values - own.spread(expected, values[0])
                    regrets[seat] *= np.where(regrets[seat] > 0, 1 / (1 + step**-1.5), 0.5)
                    policies[seat] = own.normalised(np.maximum(regrets[seat], 0))
                    plans[seat] = own.plan(policies[seat])
                    sums[seat] += step**2 * plans[seat]
                bar.update()
                if step % CHECK_EVERY == 0:
                    averages = list(map(InformationSets.normalised, self.seats, sums))
                    left = self.exploitability(averages)
                    bar.set_postfix(exploitability=left, refresh=False)
                    if left <= TOLERANCE:
                        break
        return averages
