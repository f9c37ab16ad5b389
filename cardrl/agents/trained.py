"""What trained agents share, whether PyTorch, ONNX Runtime or Stable-Baselines3 runs them."""

from typing import Any

import numpy as np

from cardrl.agents.bots import GameAgent
from cardrl.agents.protocol import Seats
from cardrl.core.game import Game
from cardrl.core.layout import Layout
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError


def masks_in_training(
    options: Options, layout: Layout, observations: Any, masks: Any, xp: Any = np
) -> Any:
    """The masks cut down to what training under `options` offered, where that leaves a move.

    `xp` is the arrays' library.
    """
    offered = options.narrow(layout, observations, masks, xp) != 0
    return masks * (offered | ~offered.any(1)[:, None])


def require_numbers(name: str, outputs: Array) -> Array:
    """A network's `outputs`, unless they hold a NaN, which `argmax` would play."""
    if np.isnan(outputs).any():
        raise CardrlError(f"the probabilities or values of {name} hold NaN")
    return outputs


class NetworkAgent(GameAgent):
    """A network that plays its likeliest action, unless it has a temperature."""

    num_players: int | None = None
    """The only table size that it can play, if it cannot play all."""
    episode = "game"
    """A recurrent network's memory starts afresh with each `"round"` or `"game"`."""

    def check_table(self, game: Game, options: Options) -> None:
        super().check_table(game, options)
        self._check_size(options.num_players)

    def checked(self, observations: Any, action_masks: Any) -> tuple[Array, Array, int]:
        rows, masks, num_players = super().checked(observations, action_masks)
        self._check_size(num_players)
        return rows, masks, num_players

    def _check_size(self, num_players: int) -> None:
        if self.num_players not in (None, num_players):
            raise CardrlError(
                f"{self.name} was made for {self.num_players} players, not {num_players}"
            )


class Recurrent(NetworkAgent):
    """A network that keeps a memory for each seat. It goes first among a class's bases."""

    def step(self, seats: Seats, fresh: Array) -> Array:
        """The probabilities after one more decision, with a blank memory where `fresh`."""
        raise NotImplementedError

    def probabilities_at(self, seats: Seats) -> Array:
        """It updates each seat's memory, so call it once for a decision."""
        return self.step(seats, seats.new_round if self.episode == "round" else seats.new_game)

    def decide(self, seats: Seats) -> Array:
        return np.argmax(self.probabilities_at(seats), axis=1)

    def probabilities(self, _observations: Any, _action_masks: Any) -> Array:
        raise CardrlError(f"{self.name} keeps a memory, so play it with cardrl.choose(agent, env)")

    act = probabilities
