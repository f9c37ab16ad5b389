"""The one type that stands for any agent inside cardrl."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from cardrl.agents.bots import GameAgent, RandomBot
from cardrl.agents.keys import KeyBlock
from cardrl.agents.protocol import Seats, Seedable
from cardrl.common.checks import number
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError, warn


class Player(Seedable):
    """An agent under some rules. What the agent can do is looked up here, once, and nowhere else.

    A player is itself an agent. Above a `temperature` of zero it samples its moves, and any
    attribute that it lacks is its agent's.
    """

    def __init__(
        self,
        agent: Any,
        name: str,
        game: Game,
        options: Options,
        seed: int,
        temperature: float | None = None,
    ) -> None:
        self.seed = seed
        self.rng = np.random.default_rng(seed)
        self.temperature = 0.0
        if isinstance(agent, Player):
            self.rng = agent.rng
            self.temperature = agent.temperature
            agent = agent.agent
        elif isinstance(agent, GameAgent):
            self.temperature = agent.temperature
        if temperature is not None:
            self.temperature = number("temperature", temperature, 0, 1e6)
        if isinstance(agent, GameAgent):
            agent.check_table(game, options)
            agent = agent.under(options)
        self.agent: Any = agent
        self.name = name
        self.game = game
        declared = (getattr(agent, name, None) for name in ("memory", "encoding"))
        self.options = options.shown_as(*(x if isinstance(x, str) else None for x in declared))
        """The rules, with the memory and the encoding that the agent reads."""
        self.offered = self.options.offered_to(agent)
        """Narrower rules whose masks the agent asks for, if any."""
        self.is_watched = not isinstance(agent, GameAgent | RandomBot)
        self.own_seed: int | None = None
        """The seed of an agent that was loaded earlier, which a match mixes with its own."""
        self._keys: KeyBlock | None = None
        self._habits = Counter[str]()
        self._rounds = 0

        def member(name: str) -> Callable[..., Any] | None:
            return method if callable(method := getattr(agent, name, None)) else None

        self._decide = member("decide")
        self._probabilities = member("probabilities")
        self._probabilities_at = member("probabilities_at")
        self.rate_actions = member("action_values")
        self.rate_tables = member("win_probabilities")
        self.unit = getattr(agent, "value_unit", None)
        self.reads_seats = self._decide is not None
        self.is_recurrent = self._probabilities_at is not None
        self.has_probabilities = self.is_recurrent or self._probabilities is not None
        if self.temperature and not (self.has_probabilities or self.rate_actions):
            raise CardrlError(
                f"{name} has neither probabilities nor action_values, "
                "so it cannot sample at a temperature"
            )

    def __getattr__(self, name: str) -> Any:
        if name == "agent" or name.startswith("_"):  # Unpickling asks before there is an agent.
            raise AttributeError(name)
        return getattr(self.agent, name)

    def require_known_rules(self) -> None:
        """Raise if the agent's values may be wrong, because it was not trained for these rules."""
        if isinstance(self.agent, GameAgent) and (rule := self.agent.unknown_rule):
            raise CardrlError(
                f"{self.name} was not trained with {rule}, so it can play but cannot judge, "
                "review or hint under these rules"
            )

    def reseed(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        if isinstance(self.agent, Seedable):
            self.agent.reseed(seed)

    def keys_for(self, tables: int, seats: int) -> int:
        """The first of this player's keys, one for each seat at so many tables."""
        self._keys = self._keys or KeyBlock(self.agent, tables, seats)
        return self._keys.first

    def note(self, habits: Array, rounds: Array) -> None:
        """Add up some games' habits, and warn once if they show that it knows other rules."""
        self._habits.update({name: int(habits[name].sum()) for name in self.game.habits})
        self._rounds += int(rounds.sum())
        if advice := self.options.mismatch_warning(self.agent, self._habits, self._rounds):
            warn(f"{self.name} {advice}")
            self.is_watched = False

    def act(self, observations: Any, action_masks: Any) -> Any:
        if not self.temperature:
            return self.agent.act(observations, action_masks)
        return self._sample(self.probabilities(observations, action_masks))

    def decide(self, seats: Seats) -> Any:
        if self.temperature:
            return self._sample(self.odds(seats))
        if self._decide is not None:
            return self._decide(seats)
        return self.agent.act(seats.observations, seats.action_masks)

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        if self._probabilities is not None:
            return self._tempered(_log(self._probabilities(observations, action_masks)))
        if self.rate_actions is None:
            raise CardrlError(f"{self.name} gives no probabilities for a bare observation")
        return self._tempered(self.rate_actions(observations, action_masks))

    def odds(self, seats: Seats) -> Array:
        """The probabilities at a decision. Like `decide`, it moves the agent's memory on."""
        if self._probabilities_at is not None:
            return self._tempered(_log(self._probabilities_at(seats)))
        if self._decide is not None:
            self._decide(seats)
        return self.probabilities(seats.observations, seats.action_masks)

    def _tempered(self, logits: Any) -> Array:
        from scipy.special import softmax

        return np.asarray(softmax(np.asarray(logits, float) / (self.temperature or 1), axis=1))

    def _sample(self, probabilities: Array) -> Array:
        """By the Gumbel-max trick."""
        return np.argmax(_log(probabilities) + self.rng.gumbel(size=probabilities.shape), axis=1)


def _log(probabilities: Any) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.asarray(probabilities, float)))
