"""The agent that plays by an afterstate network."""

import copy
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from cardrl.agents.bots import GameAgent
from cardrl.agents.policy_files import SavedPolicy
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError
from cardrl.games.skyjo import GAME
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

    With a `crowd` policy, that one plays at three seats or more.
    """

    value_unit = "win"
    columns = COLUMNS

    def __init__(
        self, saved: SavedPolicy, deep: bool = False, crowd: SavedPolicy | None = None
    ) -> None:
        super().__init__(GAME, saved.name)
        self._saved, self._deep, self._crowd = saved, deep, crowd
        if saved.game is not GAME:
            raise CardrlError(f"{saved.name} is a td policy, but not for {GAME.id}")
        try:
            self._networks = [pack(each.weights) for each in (saved, crowd) if each]
        except (KeyError, ValueError, IndexError, TypeError) as error:
            raise CardrlError(
                f"the weights of {saved.name} do not fit the afterstate network: {error}"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """The packed network is many times the size of its weights."""
        return (
            type(self),
            (self._saved, self._deep, self._crowd),
            {"name": self.name, "columns": self.columns},
        )

    def under(self, options: Any) -> Self:
        if options.columns == self.columns:
            return self
        told = copy.copy(self)
        told.columns = options.columns
        return told

    def act(self, observations: Any, action_masks: Any) -> Array:
        return np.argmax(self.action_values(observations, action_masks), axis=1)

    def action_values(self, observations: Any, action_masks: Any) -> Array:
        """The chance to win the game after each legal action."""
        rows, masks, num_players = self.checked(observations, action_masks)
        values, margin = np.empty(masks.shape), DEEP_MARGIN * self._deep
        frames = aligned(2, FRAME)
        frames["position"]["undealt"] = ROWS * (COLUMNS - self.columns)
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
        return self._networks[0 if num_players == 2 else -1]
