"""Kaboo by an oracle critic: one that sees all cards, and teaches a player that does not.

At each decision every legal action is played on a copy of the table, a draw with each kind of card,
and the critic values what follows. The player regresses on those values, and so learns their mean
over what its seat cannot see. The critic learns by Retrace (Munos et al., 2016). So that the player
does not inherit the critic's errors, the action that was played is corrected by its return, as in
a doubly robust estimate (Dudik et al., 2011). That return holds hardly any luck of the draw.
"""

from collections import deque
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cardrl.games.kaboo.master import afterstates, networks
from cardrl.games.kaboo.master import inputs as features
from cardrl.games.kaboo.master.afterstates import Positions, Queries
from cardrl_baselines import Algorithm, LearningSettings, Run, setting
from cardrl_baselines.algorithms.kaboo_oracle.network import OracleNetworks
from cardrl_baselines.algorithms.kaboo_oracle.tables import OracleTables

AT_ONCE = 1024
ATTENTION = 0.5
"""Actions weigh in the player's loss by a softmax that is at least this warm, in points."""
FLOOR = 0.03
"""And by this share, all alike, so that every action has a value."""
LEVEL = 0.05
"""The weight of an error that all of a decision's actions share: mostly the hidden cards' luck."""
MAX_CORRECTION = 2.0
"""The most that an action's weight times its importance can be."""
WARM_UP = 0.15
"""The share of the run over which the correction grows from zero: early on it is only noise."""
BETWEEN_ROUNDS = 4
"""The weight of the rare positions between two rounds, on whose values all of a round's rest."""
BELIEF = 0.01
"""The weight of an auxiliary task: to guess the hidden cards that a rival has seen."""
GUESSING = 0.25
"""The share of decisions at which the player also guesses the hidden cards."""


@dataclass(frozen=True)
class OracleSettings(LearningSettings):
    horizon: int = setting(12, "Decisions that a return looks ahead", between=(2, 4096))
    trace_lambda: float = setting(0.85, "The lambda of the Retrace returns", between=(0.0, 1.0))
    correction: float = setting(
        1.0, "How far a played action's return corrects the critic's value", between=(0.0, 1.0)
    )
    temperature: float = setting(
        0.6, "The exploration temperature at the start, in points", between=(1e-3, 100.0)
    )
    final_temperature: float = setting(
        0.12, "The exploration temperature at the end", between=(1e-3, 100.0)
    )
    epsilon: float = setting(0.02, "The share of uniformly random moves", between=(0.0, 1.0))
    draws: int = setting(54, "Cards that the look-ahead tries for a draw", between=(1, 54))
    variety: float = setting(
        0.0,
        "The share of tables that draw their scoring, rounds and snap rules in place of `rules`",
        between=(0.0, 1.0),
    )
    house_rules: bool = setting(
        False, "Whether the networks read all house rules, and `variety` draws them all"
    )
    player_width: int = setting(128, "Width of the network that plays", between=(8, 1024))
    critic_width: int = setting(128, "Width of the network that sees all cards", between=(8, 1024))
    blocks: int = setting(2, "Residual layers in each network", between=(0, 16))


class Decision(NamedTuple):
    """What the player learns from, once the return of the action that it played is known."""

    known: Positions
    actions: Queries
    guesses: Queries
    hidden_cards: tuple[np.ndarray, np.ndarray]
    choices: "LegalActionValues"
    values: np.ndarray
    """The critic's, of each action for its actor."""
    weights: np.ndarray
    actors: np.ndarray
    played: np.ndarray
    importance: np.ndarray
    """One over the chance of the action that was played, clipped. Zero where it ended a round."""


class Step(NamedTuple):
    """One decision at each table. Values are `(tables, seats)`, by absolute seat."""

    decision: Decision
    truth: Positions
    expected: np.ndarray
    """The critic's value one action ahead, over the player's actions and the next card."""
    reached: np.ndarray
    """Its value of what did happen."""
    trace: np.ndarray
    between: Positions
    """At the tables `dealing`, where a round has ended: the moment before the next deal."""
    dealing: np.ndarray


class Oracle(Algorithm):
    settings_class = OracleSettings
    transient = ("sizes",)
    unread = (
        *("network", "reward", "opponents", "precision"),
        *("rules.encoding", "oracle.minibatch", "oracle.epochs"),
    )

    def __init__(self, run: Run) -> None:
        self.run = run
        self.settings = settings = run.config.oracle
        sizes = [OracleTables(run, options) for options in run.config.tables()]
        self.sizes = deque((tables, deque[Step]()) for tables in sizes)
        self.network: OracleNetworks = OracleNetworks(
            settings.player_width, settings.critic_width, settings.blocks, settings.house_rules
        ).to(run.device)
        if run.start_from is not None:
            self.network.start_from(run.start_from)
        self.optimiser = run.optimiser(self.network, **settings.for_optimiser())
        self.tensor = self.network.player.tensor

    def learn(self) -> int:
        """One decision at each table, and one gradient step for each table size."""
        for tables, steps in self.sizes:
            steps.append(self.play(tables))
            if len(steps) > self.settings.horizon:
                returns, later = retrace(steps)
                step = steps.popleft()
                loss = self.critic_loss(step, returns, later)
                loss = loss + self.player_loss(step.decision, later - step.reached)
                self.run.log(grad_norm=self.optimiser.minimise(loss))
        return len(self.sizes) * self.settings.tables

    @torch.no_grad()
    def play(self, tables: OracleTables) -> Step:
        settings = self.settings
        records = tables.records
        rng = self.run.rng
        known, actions, guesses = afterstates.as_known(records, rng.random(len(records)) < GUESSING)
        outputs, _ = self.network.player(known, actions, guesses.at(slice(0)))

        # Look ahead: every seat's chance to win after each action.
        outcomes = afterstates.look_ahead(records, settings.draws)
        values = self.critic_values(outcomes.positions)
        action_values = outcomes.expected(values)

        # Choose by a softmax, with a few uniformly random moves.
        choices = LegalActionValues(actions, outputs.cpu().numpy() * features.UNIT)
        ratio = settings.final_temperature / settings.temperature
        temperature = settings.temperature * ratio**self.run.progress
        policy = choices.softmax(temperature)
        behaviour = choices.softmax(temperature, settings.epsilon)
        played = choices.sample(behaviour, rng)

        actors = records["actor"].copy()
        hidden_cards = tables.hidden_cards(known, guesses)
        truth = afterstates.as_dealt(records)
        real = outcomes.starts[played]
        goes_on = ~tables.move(actions.action[played])

        own = action_values[np.arange(len(policy)), actors[actions.position]]
        weights = choices.softmax(max(temperature, ATTENTION), FLOOR)
        importance = goes_on * np.minimum(1 / behaviour[played], MAX_CORRECTION / weights[played])
        decision = Decision(
            known, actions, guesses, hidden_cards, choices, own, weights, actors, played, importance
        )
        expected = choices.sum(action_values * policy[:, None])
        trace = settings.trace_lambda * np.minimum(policy[played] / behaviour[played], 1) * goes_on
        dealing = np.flatnonzero(outcomes.positions.at(real).is_between_rounds)
        between = outcomes.positions.at(real[dealing])
        return Step(decision, truth, expected, values[real], trace[:, None], between, dealing)

    def critic_values(self, truth: Positions) -> np.ndarray:
        firsts = range(0, len(truth.table), AT_ONCE)
        parts = [self.network.critic(truth.at(slice(first, first + AT_ONCE))) for first in firsts]
        return networks.win_probabilities(truth, torch.cat(parts).cpu().numpy())

    def player_loss(self, decision: Decision, surprises: np.ndarray) -> Tensor:
        """`surprises` are the returns of the played actions, minus the critic's values of them."""
        known = decision.known
        choices = decision.choices
        weights = decision.weights
        share = self.settings.correction * min(self.run.progress / WARM_UP, 1)
        own = surprises[np.arange(len(surprises)), decision.actors]
        targets = decision.values.copy()
        targets[decision.played] += share * decision.importance * own

        outputs, beliefs = self.network.player(known, decision.actions, decision.guesses)
        at = choices.position
        scale = known.read("scale")
        prior = self.tensor(networks.prior_log_odds(known)[at])
        log_odds = prior + self.tensor(scale[at]) * outputs
        chances = log_odds.detach().sigmoid().cpu().numpy()
        # An error that all actions share is taken out of the targets, but for a small part.
        errors = chances - targets
        shared = choices.sum(weights * errors)[at]
        self.run.log(
            action_error=float(np.sqrt(choices.sum(weights * (errors - shared) ** 2).mean()))
        )
        level = choices.sum(weights * chances)
        weights = weights * emphasis(2 * level * (1 - level), scale)[at]
        loss = functional.binary_cross_entropy_with_logits(
            log_odds,
            self.tensor(targets + (1 - LEVEL) * shared),
            self.tensor(weights),
            reduction="sum",
        )
        return loss / len(scale) + BELIEF * self.belief_loss(beliefs, *decision.hidden_cards)

    def belief_loss(self, beliefs: Tensor, unseen: np.ndarray, kinds: np.ndarray) -> Tensor:
        logits = beliefs + self.tensor(np.log(unseen + 1e-9))
        loss = functional.cross_entropy(logits, self.tensor(kinds), reduction="sum")
        self.run.log(belief_loss=loss / max(len(kinds), 1))
        return loss / self.settings.tables

    def critic_loss(self, step: Step, returns: np.ndarray, later: np.ndarray) -> Tensor:
        truth = Positions(*map(np.concatenate, zip(step.truth, step.between, strict=True)))
        returns = np.concatenate([returns, later[step.dealing]])
        targets = self.tensor(np.take_along_axis(returns, truth.order, axis=1).T)
        scale = truth.read("scale")
        logits = self.tensor(truth.logits) + self.tensor(scale)[:, None] * self.network.critic(
            truth
        )
        log_chances = logits.T.contiguous().log_softmax(0)  # Across rows, which is far quicker.
        chances = log_chances.detach().exp()
        self.run.log(critic_error=(chances - targets).square().mean().sqrt())
        weights = emphasis(1 - chances.square().sum(0).cpu().numpy(), scale)
        weights[len(step.truth.table) :] *= BETWEEN_ROUNDS
        return -(targets * log_chances).sum(0) @ self.tensor(weights) / self.settings.tables

    def policy_facts(self) -> dict[str, Any]:
        varied = list(vars(self.run.config.tables()[0])) if self.settings.variety else []
        return {"kind": "oracle", "varied_rules": varied}


def retrace(steps: deque[Step]) -> tuple[np.ndarray, np.ndarray]:
    """The returns of the oldest step, and those of the step after it."""
    returns = later = steps[-1].expected
    for step in reversed(list(steps)[:-1]):
        returns, later = step.expected + step.trace * (returns - step.reached), returns
    return returns, later


def emphasis(doubt: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Early rounds and lopsided games move the chance to win less, so they are weighted up."""
    return np.asarray(1 / (scale * np.sqrt(2 * doubt + 0.02)), np.float32)


class LegalActionValues:
    """The legal actions of all tables in one flat array, with their values in points."""

    def __init__(self, actions: Queries, points: np.ndarray) -> None:
        self.position = actions.position
        self.counts = np.bincount(actions.position)
        self.starts = np.cumsum(self.counts) - self.counts
        self.regrets = np.maximum.reduceat(points, self.starts)[self.position] - points

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)

    def softmax(self, temperature: float, uniform: float = 0.0) -> np.ndarray:
        odds = np.exp(-np.minimum(self.regrets / temperature, 30))
        mixed = odds * ((1 - uniform) / self.sum(odds))[self.position]
        return np.asarray(mixed + (uniform / self.counts)[self.position], np.float32)

    def sample(self, probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The index of one action for each table."""
        ends = np.cumsum(probabilities, dtype=np.float64)
        luck = ends[self.starts] - probabilities[self.starts] + rng.random(len(self.starts))
        return np.searchsorted(ends, luck).clip(self.starts, self.starts + self.counts - 1)
