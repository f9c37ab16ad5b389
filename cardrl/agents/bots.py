"""The compiled bots. They decide from the observation and the mask alone."""

import copy
import functools
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from cardrl.agents.protocol import Seedable
from cardrl.core.game import Game
from cardrl.core.layout import Layout
from cardrl.core.options import Options
from cardrl.core.safety import OwnsArrays
from cardrl.engine.bot_kernels import SCRATCH, bot_kernels_for
from cardrl.engine.jit import Array
from cardrl.engine.state import MAX_ACTIONS
from cardrl.errors import CardrlError


class GameAgent:
    """What the project's own agents share: each is for one game, and checks what it is given."""

    memory: str = "tracked"
    encoding: str = "features"
    temperature: float = 0.0
    """The temperature at which it samples its moves unless told otherwise: 1 for a mixed policy."""
    trained_rules: Mapping[str, Any]
    """The rules that were fixed while it was trained. Only a trained agent has the attribute."""
    unknown_rule: str | None = None
    """A rule in force that it was not trained for. It plays, but its values may be wrong."""

    def __init__(self, game: Game, name: str) -> None:
        self.game = game
        self.name = name

    def check_table(self, game: Game, options: Options) -> None:
        if game is not self.game:
            raise CardrlError(f"{self.name} plays {self.game.name}, not {game.name}")

    def under(self, _options: Options) -> Self:
        """The agent to seat under these rules: a copy, if it must be told of them."""
        return self

    def checked(self, observations: Any, action_masks: Any) -> tuple[Array, Array, int]:
        """Both as arrays that a kernel may read, and the table size that they are for."""
        rows = _as_matrix("observations", observations, np.float32)
        masks = as_masks(action_masks)
        if len(rows) != len(masks):
            raise CardrlError(f"got {len(rows)} observations but {len(masks)} action masks")
        num_players = self._table_size_of(rows.shape[1])
        if masks.shape[1] != (actions := self.game.num_actions(num_players)):
            raise CardrlError(f"a mask at this table has {actions} actions, not {masks.shape[1]}")
        if np.count_nonzero(np.isfinite(rows)) < rows.size:
            raise CardrlError("observations must be finite, but these hold NaN or infinity")
        if self.encoding == "cards":
            rows = _as_cards(rows, self.game.layout(num_players, self.memory, "cards"))
        return rows, masks, num_players

    def _table_size_of(self, observation_size: int) -> int:
        try:
            return self.game.table_size_of(observation_size, self.memory, self.encoding)
        except CardrlError as error:
            raise CardrlError(
                f"{error}, which {self.name} reads. An agent that passes its observations or its "
                f'seats on to it must declare encoding = "{self.encoding}" and '
                f'memory = "{self.memory}". At an env, use cardrl.choose(agent, env)'
            ) from None


def _as_cards(rows: Array, layout: Layout) -> Array:
    low, high = _bounds(layout)
    if not ((low <= rows) & (rows <= high) & (rows == rows.round())).all():
        raise CardrlError("`cards` observations are whole numbers within the observation space")
    return rows.astype(layout.dtype)


_bounds = functools.cache(Layout.bounds)


def _as_matrix(name: str, values: Any, dtype: type) -> Array:
    try:
        matrix: Array = np.asarray(values, dtype, order="C")
    except (TypeError, ValueError, OverflowError):
        raise CardrlError(f"{name} must be a 2-D array of numbers") from None
    if matrix.ndim != 2:
        raise CardrlError(f"{name} must be 2-D, one row a seat, not of shape {matrix.shape}")
    return matrix


def as_masks(action_masks: Any) -> Array:
    masks = _as_matrix("action masks", action_masks, np.int8)
    if masks.shape[1] > MAX_ACTIONS:
        raise CardrlError(f"action masks of {masks.shape[1]} actions are from no game of cardrl's")
    if np.count_nonzero(playable := np.bitwise_or.reduce(masks, axis=1)) < len(masks):
        row = (playable == 0).argmax()
        raise CardrlError(f"row {row} has no legal action: that seat is not to act")
    return masks


class RandomBot(Seedable):
    """Plays a uniformly random legal action, whatever the memory."""

    name = "random"

    def __init__(self, game: Game, seed: int) -> None:
        self._kernels = bot_kernels_for(game)
        super().__init__(seed)

    def reseed(self, seed: int) -> None:
        self._seed = np.uint64(seed)
        self._calls = 0

    def act(self, _observations: Any, action_masks: Any) -> Array:
        masks = as_masks(action_masks)
        actions = np.empty(len(masks), np.int64)
        self._kernels.random(masks, self._seed, self._calls, actions)
        self._calls += 1
        return actions


class GreedyBot(GameAgent):
    """The fixed yardstick."""

    def __init__(self, game: Game) -> None:
        super().__init__(game, "greedy")

    def act(self, observations: Any, action_masks: Any) -> Array:
        rows, masks, _ = self.checked(observations, action_masks)
        actions = np.empty(len(rows), np.int64)
        bot_kernels_for(self.game).greedy(rows, masks, actions)
        return actions


class ExpertBot(GameAgent, OwnsArrays):
    """The hand-written strategy, with its tuned weights unless others are given."""

    value_unit = "points"

    def __init__(self, game: Game, weights: dict[str, dict[str, float]] | None = None) -> None:
        super().__init__(game, "expert")
        self._tuned = weights or json.loads(game.bots.weights_file.read_text(encoding="utf-8"))
        self._weights = self._adapted(game.options.parse({}))

    def under(self, options: Options) -> Self:
        weights = self._adapted(options)
        if all(np.array_equal(weights[size], self._weights[size]) for size in weights):
            return self
        told = copy.copy(self)
        told._weights = weights
        return told

    def _adapted(self, options: Options) -> dict[str, Array]:
        bots = self.game.bots
        weights = {}
        for size, tuned in self._tuned.items():
            listed = (
                bots.adapted(tuned, options)
                if bots.adapted
                else [tuned[name] for name in bots.weights]
            )
            weights[size] = np.array(listed, np.float32)
        return weights

    def weights(self, num_players: int) -> Array:
        return self._weights[weights_key(num_players)]

    def act(self, observations: Any, action_masks: Any) -> Array:
        return self._rate(observations, action_masks)[0]

    def action_values(self, observations: Any, action_masks: Any) -> Array:
        """The points that each action is expected to save, and `-inf` where it is illegal."""
        _, ratings = self._rate(observations, action_masks)
        return np.where(as_masks(action_masks), ratings, -np.inf)

    def _rate(self, observations: Any, action_masks: Any) -> tuple[Array, Array]:
        """The best actions, and the points that each action is expected to save, legal or not."""
        rows, masks, num_players = self.checked(observations, action_masks)
        best = np.empty(len(rows), np.int64)
        ratings = np.empty(masks.shape, np.float32)
        scratch = np.zeros(SCRATCH, np.float32)
        expert = bot_kernels_for(self.game).expert
        expert(rows, masks, self.weights(num_players), scratch, ratings, best)
        return best, ratings


def weights_key(num_players: int) -> str:
    return "two_players" if num_players == 2 else "more_players"
