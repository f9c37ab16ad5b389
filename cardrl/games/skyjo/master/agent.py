"""The agent that plays by an afterstate network."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from cardrl.agents.bots import GameAgent
from cardrl.agents.policy_files import SavedPolicy
from cardrl.core.game import rule_outside
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.games.skyjo import GAME, MASTER, house_rules
from cardrl.games.skyjo.master.kernels import estimate_tables, rate_rows
from cardrl.games.skyjo.master.network import FRAME, aligned, pack
from cardrl.games.skyjo.state import COLUMNS, ROWS

KIND = "afterstates"
"""Of the policy files that `td` writes."""
DEEP_MARGIN = 0.02
"""Deep play looks a turn further at moves within this much of the best, in log-odds of winning."""
TEMPERATURE = 0.01
"""Of `probabilities`, in the same unit."""


class LookaheadAgent(GameAgent):
    """Plays the move whose afterstate gives it the best chance to win the game.

    Each of `usual` and `house` lists the policy for two seats and, if they differ, that for more.
    The `house` policies, which the shipped master has, play under all but the usual rules.
    """

    value_unit = "win"

    def __init__(
        self,
        name: str,
        usual: Sequence[SavedPolicy],
        house: Sequence[SavedPolicy] = (),
        deep: bool = False,
    ) -> None:
        super().__init__(GAME, name)
        self._usual = usual
        self._house = house
        self._deep = deep
        self.games_per_chunk = 100 if deep else 1024
        self._is_usual = True
        self._options: Any = GAME.options.parse({})
        self._packed: dict[int, Array] = {}
        """By a policy's `id`."""
        if usual[0].game is not GAME:
            raise CardrlError(f"{name} is a td policy, but not for {GAME.id}")
        try:
            self._network(2)
        except (KeyError, ValueError, IndexError, TypeError) as error:
            raise CardrlError(
                f"the weights of {name} do not fit the afterstate network: {error}"
            ) from None

    def __getstate__(self) -> dict[str, Any]:
        """A packed network is many times the size of its weights."""
        return vars(self) | {"_packed": {}}

    def under(self, options: Options) -> Self:
        told = copy.copy(self)
        told._options = options
        told._packed = self._packed
        if self._house:
            house_rule = rule_outside(options, house_rules.USUAL)
            told._is_usual = not house_rule
            told.unknown_rule = MASTER.unknown_rule(options)
            is_long = (options.rounds or 0) > 1 and options.turn_limit > house_rules.SHORT_ROUND
            if house_rule and is_long and not told.unknown_rule:
                told.unknown_rule = f"both {house_rule} and rounds={options.rounds}"
        return told

    def act(self, observations: Any, action_masks: Any) -> Array:
        return np.argmax(self.action_values(observations, action_masks), axis=1)

    def action_values(self, observations: Any, action_masks: Any) -> Array:
        """The chance to win the game after each legal action."""
        rows, masks, num_players = self.checked(observations, action_masks)
        values = np.empty(masks.shape)
        margin = DEEP_MARGIN * self._deep
        frames = aligned(2, FRAME)
        frames["position"]["turn_limit"] = self._options.turn_limit
        frames["position"]["undealt"] = ROWS * (COLUMNS - self._options.columns)
        rate_rows()(self._network(num_players), frames, rows, masks, margin, values)
        return values

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        """A softmax of the log-odds of winning, which shares its weight among close moves."""
        values = self.action_values(observations, action_masks)
        chances = values.clip(np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
        log_odds = np.where(np.isneginf(values), -np.inf, np.log(chances / (1 - chances)))
        return np.asarray(softmax(log_odds / TEMPERATURE, axis=1))

    def win_probabilities(self, tables: Array) -> Array:
        """Each absolute seat's chance to win, for table records of one size, in any phase.

        It is worked out from the actor's observation alone, and is exact once a game is over.
        """
        (num_players,) = np.unique(tables["num_players"]).tolist()
        row = np.empty(GAME.layout(num_players).size, np.float32)
        chances = np.zeros((len(tables), num_players))
        estimate_tables()(self._network(num_players), aligned(1, FRAME), tables, row, chances)
        return chances

    def _network(self, num_players: int) -> Array:
        policy = (self._usual if self._is_usual else self._house)[0 if num_players == 2 else -1]
        if id(policy) not in self._packed:
            self._packed[id(policy)] = pack(policy.weights)
        return self._packed[id(policy)]
