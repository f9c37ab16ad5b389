"""TD(lambda) on Skyjo's afterstates (Tesauro, 1995), with exact expectations over the next card.

All seats know the same, so one network values a position for all of them: it gives each seat's
chance to win the game. There is no policy but to play the move with the best afterstate.
"""

from typing import Any

import numpy as np
import torch

from cardrl_baselines import AfterstateNetwork, AfterstateTables, Algorithm, Run

UNIFORM = 1e4
"""A temperature at which all moves are alike."""


def lambda_returns(backups: np.ndarray, trace_lambda: float) -> np.ndarray:
    """Each step's value, plus the TD errors from there to the game's end, decayed by lambda.

    A fixed opponent will go on making its mistakes, so they count in full for the step before.
    The learner's own exploring moves do not count at all.
    """
    returns, later = backups["value"].copy(), np.float32(0)
    for t, step in reversed(list(enumerate(backups))):
        errors = step["td_error"] + later * ~step["ends_game"][:, None]
        returns[t] += errors
        later = step["regret"] + np.where(step["has_one"], trace_lambda, 1)[:, None] * errors
    return returns


class Td(Algorithm):
    network: AfterstateNetwork
    unread = ("reward", "precision", "rules.encoding")

    def __init__(self, run: Run) -> None:
        self.run, self.settings = run, (settings := run.config.td)
        self.arenas = AfterstateTables.of(run)
        self.network = AfterstateNetwork(run.config.network, run.start_from).to(run.device)
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())

    def exploration(self, num_actions: int) -> np.ndarray:
        """Gumbel noise, which makes play Boltzmann in the log-odds, and now and then uniform."""
        settings, rng = self.settings, self.run.rng
        steps = settings.horizon, settings.tables
        temperature = np.where(rng.random(steps) < settings.epsilon, UNIFORM, settings.temperature)
        gumbel = -np.log(rng.standard_exponential((*steps, num_actions), np.float32) + 1e-30)
        return gumbel * temperature[..., None].astype(np.float32)

    def learn(self) -> int:
        settings, compiled = self.settings, self.network.compiled()
        afterstates, targets, decisions = [], [], 0

        # Play, and give each afterstate its lambda-return, with seats counted from its mover.
        for arena in self.arenas:
            backups, own = arena.play(compiled, self.exploration(arena.tables.num_actions))
            kept = backups["has_one"]
            returns = lambda_returns(backups, settings.trace_lambda)[kept]
            afterstates.append(backups["inputs"][kept])
            targets.append(arena.seen_from(backups["mover"][kept], returns))
            self.run.log(td_error=float(np.abs(backups["td_error"][..., 0]).sum() / kept.sum()))
            decisions += own

        # Fit the chances by cross-entropy. Every rank takes the same number of steps.
        inputs, chances = np.concatenate(afterstates), torch.from_numpy(np.concatenate(targets))
        count = max(len(self.arenas) * settings.tables * settings.horizon // settings.minibatch, 1)
        for _ in range(settings.epochs):
            for batch in np.array_split(self.run.rng.permutation(len(inputs)), count):
                logits, activity = self.network(inputs.take(batch))
                loss = torch.nn.functional.cross_entropy(logits, chances[batch].to(logits.device))
                norm = self.optimiser.minimise(loss + settings.sparsity * activity)
                self.run.log(value_loss=loss, grad_norm=norm)
        return max(decisions, 1)

    def policy_facts(self) -> dict[str, Any]:
        return {"kind": self.network.kind}
