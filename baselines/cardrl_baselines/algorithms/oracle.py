"""Kaboo by an oracle critic: one that sees all cards, and teaches a player that does not.

At each decision every legal action is played on a copy of the table, a draw with a few different
cards, and the critic values what follows. The player regresses on those values, and so learns their
mean over what its seat cannot see. The critic learns by Retrace (Munos et al., 2016).
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cardrl.agents.master.kaboo import KIND
from cardrl.agents.master.kaboo.features import UNIT
from cardrl.agents.master.kaboo.positions import Positions
from cardrl_baselines import Algorithm, Run
from cardrl_baselines.networks.oracle import OracleNetworks
from cardrl_baselines.runs.oracle_tables import Decisions, OracleTables

ATTENTION = 0.5
"""Actions weigh in the player's loss by a softmax that is at least this warm, in points."""
FLOOR = 0.03
"""And by this share, all alike, so that every action has a value."""
LEVEL = 0.05
"""The weight of an error that all of a decision's actions share: mostly the hidden cards' luck."""
ASTRAY = 0.15
"""The weight of a round after an exploring move, which misleads about the mover's cards."""
BELIEF = 0.01


class Step(NamedTuple):
    """One decision at each table. Values are `(tables, seats)`, by absolute seat."""

    truth: Positions
    new_round: Tensor
    expected: Tensor
    """The critic's value one action ahead, over the player's actions and the next card."""
    reached: Tensor
    """Its value of what did happen."""
    ratio: Tensor
    """The policy's probability of the action over the behaviour's, cut off at 1."""
    dealing: Tensor
    """The tables at which the action ended a round."""
    between: Positions
    """Those, at the moment before the next deal."""


@dataclass
class Group:
    """Tables of one size. They move and look ahead while the other groups learn."""

    tables: OracleTables
    next_decisions: Callable[[], Decisions]
    steps: deque[Step]
    on_policy: Tensor
    """At each table, the product of this round's ratios."""


class Oracle(Algorithm):
    network: OracleNetworks
    unread = (
        "rules.encoding",
        "reward",
        "opponents",
        "precision",
        "oracle.minibatch",
        "oracle.epochs",
    )

    def __init__(self, run: Run) -> None:
        self.run, self.settings = run, (settings := run.config.oracle)
        self.network = OracleNetworks(run.config, run.start_from).to(run.device)
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())
        self.groups = [
            Group(tables, run.start(tables.look), deque(), torch.ones(1, device=run.device))
            for tables in OracleTables.of(run)
        ]

    def learn(self) -> int:
        """One decision at each table, and one gradient step for each group."""
        for group in self.groups:
            loss = self.play(group)
            if len(group.steps) > self.settings.horizon:
                loss = loss + self.critic_loss(group.steps)
            self.run.log(grad_norm=self.optimiser.minimise(loss))
        return sum(len(group.tables) for group in self.groups)

    def play(self, group: Group) -> Tensor:
        """Move at each table, note that in the group's steps, and return the player's loss."""
        run, settings, now = self.run, self.settings, group.next_decisions()
        run.log(**now.habits)
        now = now.to(run.device)
        outputs, beliefs = self.network.player(now.known, now.actions, now.guesses)

        # Choose by a softmax, with a few uniformly random moves.
        cooling = (settings.final_temperature / settings.temperature) ** run.progress
        temperature = settings.temperature * cooling
        points = now.by_table(outputs.detach() * UNIT, -torch.inf)
        uniform = functional.normalize(points.isfinite().float(), p=1)
        policy = (points / temperature).softmax(1)
        behaviour = policy.lerp(uniform, settings.epsilon)
        if not behaviour.isfinite().all():
            raise FloatingPointError("the player's output is not a number")
        played = torch.multinomial(behaviour, 1, generator=run.generator)
        group.next_decisions = run.start(group.tables.play, played[:, 0].cpu().numpy())

        # Look ahead: every seat's chance to win after each action.
        with torch.no_grad():
            values = self.network.critic.win_probabilities(now.outcomes)
        action_values = now.by_table(now.mean_by_action(values))
        expected = (policy[..., None] * action_values).sum(1)
        ratio = (policy.gather(1, played) / behaviour.gather(1, played)).clamp(max=1)
        real = now.by_table(now.real_outcomes).gather(1, played)[:, 0]
        dealing = now.is_between_rounds[real].nonzero()[:, 0]
        between = now.outcomes.at(real[dealing])
        group.steps.append(
            Step(now.truth, now.new_round[:, None], expected, values[real], ratio, dealing, between)
        )

        # The player learns its own seat's values.
        on_policy = torch.where(now.new_round, 1, group.on_policy)
        group.on_policy = on_policy * ratio[:, 0]
        own = action_values.take_along_dim(now.known.first.long()[:, None, None], 2)[..., 0]
        attention = (points / max(temperature, ATTENTION)).softmax(1).lerp(uniform, FLOOR)
        losses = self.player_losses(now.known, now.by_table(outputs), own, attention)
        loss = (losses * on_policy.clamp(min=ASTRAY)).mean()
        return loss + BELIEF * self.belief_loss(beliefs, now.unseen, now.kinds) / len(losses)

    def player_losses(
        self, known: Positions, outputs: Tensor, targets: Tensor, weights: Tensor
    ) -> Tensor:
        """Cross-entropy at each table. All tensors are `(tables, actions)`."""
        prior = known.logits[:, 0] - known.logits[:, 1:].logsumexp(1)
        log_odds = prior[:, None] + known.scale[:, None] * outputs
        chances = log_odds.detach().sigmoid()
        # An error that all actions share is taken out of the targets, but for a small part.
        errors = chances - targets
        shared = (weights * errors).sum(1, keepdim=True)
        self.run.log(action_error=(weights * (errors - shared).square()).sum(1).mean().sqrt())
        losses = functional.binary_cross_entropy_with_logits(
            log_odds, targets + (1 - LEVEL) * shared, weights, reduction="none"
        )
        level = (weights * chances).sum(1)
        return losses.sum(1) * emphasis(2 * level * (1 - level), known.scale)

    def belief_loss(self, beliefs: Tensor, unseen: Tensor, kinds: Tensor) -> Tensor:
        loss = functional.cross_entropy(beliefs + (unseen + 1e-9).log(), kinds, reduction="sum")
        self.run.log(belief_loss=loss / max(len(kinds), 1))
        return loss

    def critic_loss(self, steps: deque[Step]) -> Tensor:
        """Of the oldest of the `steps`, which is dropped."""
        returns = later = steps[-1].expected
        for t in reversed(range(len(steps) - 1)):
            trace = self.settings.trace_lambda * steps[t].ratio * ~steps[t + 1].new_round
            returns, later = steps[t].expected + trace * (returns - steps[t].reached), returns
        step = steps.popleft()
        truth = Positions(*map(torch.cat, zip(step.truth, step.between, strict=True)))
        targets = torch.cat([returns, later[step.dealing]])
        log_chances = self.network.critic.log_probabilities(truth)
        chances = log_chances.detach().exp()
        self.run.log(critic_error=(chances - targets).square().mean().sqrt())
        weights = emphasis(1 - chances.square().sum(1), truth.scale)
        return -(targets * log_chances).sum(1) @ weights / len(returns)

    def policy_facts(self) -> dict[str, Any]:
        return {"kind": KIND}


def emphasis(doubt: Tensor, scale: Tensor) -> Tensor:
    """Early rounds and lopsided games move the chance to win less, so they are weighted up."""
    return 1 / (scale * (2 * doubt + 0.02).sqrt())
