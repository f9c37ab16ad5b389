"""An agent whose values grade moves and measure luck."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cardrl.agents.loading import AgentSpec, load_player
from cardrl.common.checks import brief
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.errors import AgentError, CardrlError

TIE = 1e-6
"""Values this close are taken to be equal: a network's differ so by rounding alone."""


class Judge:
    """An agent with `action_values`. They must be chances to win, unless `any_unit` is set."""

    def __init__(
        self,
        spec: AgentSpec,
        game: Game,
        options: Options,
        trust_code: bool = False,
        any_unit: bool = False,
    ) -> None:
        self.player = player = load_player(spec, game, options, 0, trust_code)
        self.name = player.name
        self.unit = None if player.unit is None else str(player.unit)
        if player.rate_actions is None:
            raise CardrlError(f"{self.name} cannot judge, since it has no action_values")
        if self.unit != "win" and not any_unit:
            raise CardrlError(
                f"{self.name} cannot judge here, since its value_unit is {brief(self.unit)}. This "
                'needs chances to win the game, and an agent declares those with value_unit = "win"'
            )
        player.require_known_rules()
        self._rate_actions = player.rate_actions

    def action_values(self, tables: Tables, rows: Array) -> Array:
        """The value of each action to the actor, on what it knows; `-inf` where illegal."""
        observations, masks = tables.observe_under(self.player.options, rows, tables.actors(rows))
        legal = masks > 0
        values = self._ask("action_values", self._rate_actions, legal, observations, masks)
        return np.where(legal, values, -np.inf)

    def grade(self, tables: Tables, rows: Array, actions: Array) -> tuple[Array, Array]:
        """The action values, and how much each of `actions` gives away."""
        values = self.action_values(tables, rows)
        losses = values.max(axis=1) - values[np.arange(len(rows)), actions]
        return values, np.where(losses > TIE, losses, 0)

    def win_probabilities(self, tables: Tables) -> Array:
        """Each seat's chance to win at every table. It may rest on cards that no seat has seen.

        From action values alone it is the actor's best, and the others share the rest.
        """
        n = tables.options.num_players
        records = tables.records
        over = records["over"]
        shares = records["shares"][:, :n]
        if rate := self.player.rate_tables:
            chances = self._ask("win_probabilities", rate, np.ones(shares.shape, bool), records)
            return np.where(over[:, None], shares, chances)
        chances = shares.copy()
        if len(rows := np.flatnonzero(~over)):
            best = self.action_values(tables, rows).max(axis=1)
            chances[rows] = (1 - best[:, None]) / (n - 1)
            chances[rows, tables.actors(rows)] = best
        return chances

    def _ask(self, method: str, rate: Callable[..., Any], needed: Array, *arguments: Any) -> Array:
        """The agent's answer, with chances clipped. Only the `needed` values must be numbers."""
        try:
            answer = np.asarray(rate(*arguments), np.float64)
        except Exception as error:
            raise AgentError(
                f"the judge {self.name} crashed: {type(error).__name__}: {error}"
            ) from error
        if answer.shape != needed.shape:
            raise AgentError(
                f"the judge {self.name} gave {method} of shape {answer.shape}, not {needed.shape}"
            )
        if (np.isnan(answer) & needed).any():
            raise AgentError(f"the judge {self.name} gave {method} that hold NaN")
        if self.unit == "win":
            return answer.clip(0, 1)
        if not np.isfinite(np.where(needed, answer, -np.inf).max(axis=1)).all():
            raise AgentError(f"the judge {self.name} gave {method} whose best is infinite")
        return answer


def has_choice(records: Array) -> Array:
    return np.bitwise_count(records["legal"]) > 1
