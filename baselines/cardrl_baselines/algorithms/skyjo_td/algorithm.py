"""TD(lambda) on Skyjo's afterstates (Tesauro, 1995), with exact expectations over the next card.

All seats know the same, so one network values a position for all of them: it gives each seat's
chance to win the game. There is no policy but to play the move with the best afterstate.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cardrl_baselines import Algorithm, LearningSettings, Run, setting
from cardrl_baselines.algorithms.skyjo_td.network import AfterstateNetwork
from cardrl_baselines.algorithms.skyjo_td.tables import AfterstateTables

UNIFORM = 1e4
"""A temperature at which all moves are alike."""


@dataclass(frozen=True)
class TdSettings(LearningSettings):
    trace_lambda: float = setting(
        0.7, "How far back a TD error counts: 0 is one step, 1 the whole game", between=(0.0, 1.0)
    )
    temperature: float = setting(
        0.01, "The exploration temperature, in log-odds of winning", between=(0.0, 100.0)
    )
    epsilon: float = setting(0.03, "The share of uniformly random moves", between=(0.0, 1.0))
    mover_weight: float = setting(
        0.0,
        "Weight of an extra loss on the mover's chance to win, for large tables",
        between=(0.0, 100.0),
    )
    sparsity: float = setting(
        2e-4, "A penalty on activations, since zeros cost no time in play", between=(0.0, 1.0)
    )
    house_rules: bool = setting(
        False,
        "Whether the network is told `turn_limit` and `columns`, for when `variants` vary them",
    )
    variants: tuple[dict[str, Any], ...] = setting(
        (), "More tables to train on, each given as changes to `rules`", table=True, listed=True
    )


def lambda_returns(
    backups: np.ndarray, num_players: int, trace_lambda: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each step's value, plus the TD errors that follow, decayed by lambda; and which to learn.

    The network sees two grids in full: the mover's and the next seat's. A seat's return bootstraps
    only where its own is one of them, or it would forget the columns that it is building. So a
    rollout's last afterstates only lend their values to those before.

    A fixed opponent will go on making its mistakes, so they count in full for the step before.
    The learner's own exploring moves do not count at all.
    """
    returns = backups["value"].copy()
    finished = backups["has_one"].copy()
    after_mover = (np.arange(returns.shape[2]) - backups["mover"][..., None]) % num_players
    in_view = (after_mover < 2) & finished[..., None]
    errors = np.zeros_like(returns[0])
    seen_again = np.zeros_like(in_view[0])
    for t, step in reversed(list(enumerate(backups))):
        errors[step["ends_game"]] = 0
        seen_again[step["ends_game"]] = True
        errors = (errors + step["td_error"]) * seen_again
        returns[t] += errors
        finished[t] &= seen_again.all(axis=1)
        errors = np.where(in_view[t], trace_lambda * errors, errors) + step["regret"]
        seen_again |= in_view[t]
    return returns, finished


def movers_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Cross-entropy of the one chance that picks moves. Long shots teach too: they weigh more."""
    log_odds = logits[:, 0] - logits[:, 1:].logsumexp(1)
    chances = log_odds.detach().sigmoid()
    weights = (4 * chances * (1 - chances) + 0.02).rsqrt()
    return functional.binary_cross_entropy_with_logits(log_odds, wanted, weights)


class Td(Algorithm):
    network: AfterstateNetwork
    settings_class = TdSettings
    transient = ("groups",)
    unread = (
        "network.kind",
        *("reward", "precision", "rules.encoding", "network.factory", "network.arguments"),
        *("network.seat_width", "network.memory_width", "network.critic_width"),
    )

    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = settings = run.config.td
        self.groups = AfterstateTables.of(run)
        network = AfterstateNetwork(run.config.network, run.start_from, settings.house_rules)
        self.network = network.to(run.device)
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())

    def exploration(self, num_actions: int, rng: np.random.Generator) -> np.ndarray:
        """Gumbel noise, which makes play Boltzmann in the log-odds, and now and then uniform."""
        settings = self.settings
        steps = settings.horizon, settings.tables
        temperature = np.where(rng.random(steps) < settings.epsilon, UNIFORM, settings.temperature)
        gumbel = -np.log(rng.standard_exponential((*steps, num_actions), np.float32) + 1e-30)
        return gumbel * temperature[..., None].astype(np.float32)

    def play(
        self, group: AfterstateTables, compiled: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, float, int]:
        """Afterstates, their returns with seats counted from the mover, and two measures."""
        backups, decisions = group.play(compiled, self.exploration(group.tables.num_actions, rng))
        returns, kept = lambda_returns(
            backups, group.options.num_players, self.settings.trace_lambda
        )
        targets = group.seen_from(backups["mover"][kept], returns[kept])
        error = float(np.abs(backups["td_error"][kept, 0]).mean())
        return backups["inputs"][kept], targets, error, decisions

    def learn(self) -> int:
        run = self.run
        settings = self.settings
        compiled = self.network.compiled()

        # Play at all groups of tables, side by side if there are threads for that.
        each = zip(self.groups, run.rng.spawn(len(self.groups)), strict=True)
        jobs = [run.start(self.play, group, compiled, rng) for group, rng in each]
        afterstates, targets, errors, decisions = zip(*(job() for job in jobs), strict=True)
        run.log(td_error=float(np.mean(errors)))

        # Fit the chances by cross-entropy. Every rank takes the same number of steps.
        inputs = np.concatenate(afterstates)
        chances = np.concatenate(targets)
        count = max(len(self.groups) * settings.tables * settings.horizon // settings.minibatch, 1)
        for _ in range(settings.epochs):
            order = np.resize(run.rng.permutation(len(inputs)), max(len(inputs), count))
            for batch in np.array_split(order, count):
                logits, activity = self.network(inputs.take(batch))
                wanted = torch.from_numpy(chances[batch]).to(run.device)
                loss = functional.cross_entropy(logits, wanted)
                if settings.mover_weight:
                    loss = loss + settings.mover_weight * movers_loss(logits, wanted[:, 0])
                norm = self.optimiser.minimise(loss + settings.sparsity * activity)
                run.log(value_loss=loss, grad_norm=norm)
        return max(sum(decisions), 1)

    def policy_facts(self) -> dict[str, Any]:
        varied = sorted({name for rules in self.settings.variants for name in rules})
        return {"kind": self.network.kind, "varied_rules": varied}
