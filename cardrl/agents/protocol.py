"""The two ways to be an agent.

Either kind may say which observation it reads, with the attributes `memory` and `encoding`.
Without them it gets what the match's rules say.
"""

from collections.abc import Iterator
from typing import Any, Protocol, runtime_checkable

import numpy as np

from cardrl.core import words
from cardrl.core.game import Game, View
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError


@runtime_checkable
class Agent(Protocol):
    """An agent that keeps no state."""

    def act(self, observations: Array, action_masks: Array, /) -> Any:
        """One legal action for each row.

        Args:
            observations: `(batch, layout.size)`, a row for each seat that must decide.
            action_masks: `(batch, actions)`, with 1 where an action is legal.
        """


@runtime_checkable
class SeatAgent(Protocol):
    """An agent that reads views, remembers or searches. It wins over `act` if both exist."""

    def decide(self, seats: "Seats", /) -> Any:
        """One legal action for each seat.

        Args:
            seats: The seats that must decide. They expire when the call returns.
        """


class Seedable:
    """One of cardrl's own agents that draws random numbers. A match restarts its generator."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)


class SeatSource(Protocol):
    game: Game

    def view(self, index: int) -> View: ...
    def resample(self, index: int, seed: int | None) -> Any: ...
    def choose(self, player: Any) -> Array: ...


class Seats:
    """The seats, at different tables, for which an agent must decide now. Iterate for each `Seat`.

    `observations` and `action_masks` have a row for each.
    """

    def __init__(
        self,
        observations: Array,
        action_masks: Array,
        keys: Array,
        new_game: Array,
        new_round: Array,
        source: SeatSource,
    ) -> None:
        self.observations = observations
        self.action_masks = action_masks
        self.keys = keys
        """A small integer for each table and seat, the same throughout a game."""
        self.new_game = new_game
        """True at a seat's first decision in a game: forget what was kept under its key."""
        self.new_round = new_round
        """True at a seat's first decision in a round, and so in a game too."""
        self._source: SeatSource | None = source

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> "Seat":
        return Seat(self, range(len(self))[index])

    def __iter__(self) -> Iterator["Seat"]:
        return (Seat(self, index) for index in range(len(self)))

    def _open_source(self) -> SeatSource:
        if self._source is None:
            raise CardrlError("a seat can be read only during the decide() call that received it")
        return self._source


class Seat:
    """One of `Seats`, with its `observation`, `action_mask`, `key`, `new_game` and `new_round`."""

    def __init__(self, seats: Seats, index: int) -> None:
        self._seats = seats
        self._index = index
        self.observation: Array = seats.observations[index]
        self.action_mask: Array = seats.action_masks[index]
        self.key = int(seats.keys[index])
        self.new_game = bool(seats.new_game[index])
        self.new_round = bool(seats.new_round[index])

    @property
    def legal_actions(self) -> list[int]:
        """The mask as a list."""
        return list(np.flatnonzero(self.action_mask).tolist())

    @property
    def legal_moves(self) -> dict[int, str]:
        """The legal actions, each with its name, such as `"flip slot 3"`."""
        return words.move_names(self._seats._open_source().game, self.view(), self.legal_actions)

    def describe(self) -> str:
        """The rules, what this seat knows and its legal moves, as `env.describe` gives them."""
        return words.describe(self._seats._open_source().game, self.view(), self.legal_moves)

    def parse_move(self, text: str) -> int:
        """The action that some words mean.

        Args:
            text: A move, such as `"flip slot 3"`.

        Raises:
            IllegalActionError: It is no legal move.
        """
        return words.parse_move(text, self.legal_moves)

    def view(self) -> View:
        """What this seat knows, as `env.view` gives it."""
        return self._seats._open_source().view(self._index)

    def resample(self, seed: int | None = None) -> Any:
        """A `CardEnv` at this decision, with all that the seat does not know dealt afresh.

        The deal is uniform over the unseen cards, and ignores what the rivals' play reveals.

        Args:
            seed: The seed of that deal, or `None` for a fresh one.
        """
        return self._seats._open_source().resample(self._index, seed)
