"""The one type that stands for any agent inside cardrl."""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cardrl.agents.bots import GameAgent, RandomBot
from cardrl.agents.keys import KeyBlock
from cardrl.agents.protocol import Seats, Seedable
from cardrl.common.checks import number
from cardrl.core.actions import as_actions
from cardrl.core.game import Game
from cardrl.core.options import Options
from cardrl.engine.jit import Array
from cardrl.errors import CardrlError, warn

DECLARED = (
    *("memory", "encoding", "snap_prompts", "trained_rules"),
    *("probabilities_at", "action_values", "value_unit", "win_probabilities"),
)
"""What an agent may declare. A player has each one that its agent has."""


class Mixture(NamedTuple):
    """A `Pool` whose members are loaded. None of them is a pool, and the weights sum to 1."""

    members: list["Player"]
    weights: Array


class Player(Seedable):
    """An agent under some rules. What the agent can do is looked up here, once, and nowhere else.

    A player is itself an agent. Above a `temperature` of zero it samples its moves.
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
        self.name = name
        self.game = game
        self.seed = seed
        self.own_seed: int | None = None
        """The seed of an agent that was loaded earlier, which a match mixes with its own."""
        self.temperature: float = agent.temperature if isinstance(agent, Player | GameAgent) else 0
        if temperature is not None:
            self.temperature = number("temperature", temperature, 0, 1e6)
        if isinstance(agent, Player):
            self.rng = agent.rng
            agent = agent.agent
        else:
            self.rng = np.random.default_rng(seed)
        if isinstance(agent, GameAgent):
            agent.check_table(game, options)
            agent = agent.under(options)
        self.members: list[Player] = []
        """Those of a pool. The dispatcher draws one for each seat and game, and asks it instead."""
        if isinstance(agent, Mixture):
            self.members = [
                Player(member, member.name, game, options, member.seed, temperature)
                for member in agent.members
            ]
            agent = Mixture(self.members, agent.weights)
            self.temperature = 0
        self.agent: Any = agent
        vars(self).update({key: getattr(agent, key) for key in DECLARED if hasattr(agent, key)})

        shown = (getattr(agent, key, None) for key in ("memory", "encoding"))
        self.options = options.shown_as(*(x if isinstance(x, str) else None for x in shown))
        """The rules, with the memory and the encoding that the agent reads."""
        self.offered = self.options.offered_to(agent)
        """Narrower rules whose masks the agent asks for, if any."""
        self.is_watched = not isinstance(agent, GameAgent | RandomBot | Mixture)
        """Whether it is a user's agent, whose habits are counted."""
        self._keys: KeyBlock | None = None
        self._habits = Counter[str]()
        self._rounds = 0

        self._decide = self._method("decide")
        self._probabilities = self._method("probabilities")
        self._probabilities_at = self._method("probabilities_at")
        self.rate_actions = self._method("action_values")
        self.rate_tables = self._method("win_probabilities")
        self.unit = getattr(agent, "value_unit", None)
        self.reads_seats: bool = bool(self._decide) or any(m.reads_seats for m in self.members)
        self.is_recurrent: bool = bool(self._probabilities_at) or any(
            member.is_recurrent for member in self.members
        )
        self.has_probabilities = bool(self._probabilities or self._probabilities_at)
        if self.temperature and not (self.has_probabilities or self.rate_actions):
            raise CardrlError(
                f"{name} has neither probabilities nor action_values, "
                "so it cannot sample at a temperature"
            )

    @property
    def training_rules(self) -> dict[str, Any]:
        """The rules that were different when the agent was trained, with their values then."""
        trained = [getattr(each, "trained_rules", {}) for each in self.members or [self]]
        now = vars(self.options)
        return {k: v for rules in trained for k, v in rules.items() if v != now.get(k, v)}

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
        for index, member in enumerate(self.members):
            mixed = np.random.SeedSequence([seed, index + 1, member.seed])
            member.reseed(int(mixed.generate_state(1, np.uint64)[0]))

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

    def ask(self, seats: Seats) -> tuple[Any, Array | None]:
        """The moves of `decide`, with the distributions that they were drawn from.

        Those are `None` where the agent cannot tell them, as a search or a pool cannot.
        """
        if self.temperature:
            probabilities = self.action_probabilities(seats)
            return self._sample(probabilities), probabilities
        actions = self.decide(seats)
        masks = seats.action_masks
        if isinstance(self.agent, RandomBot):
            return actions, masks / masks.sum(axis=1, keepdims=True)
        if isinstance(self.agent, Seedable | Mixture):
            return actions, None
        return actions, np.arange(masks.shape[1]) == as_actions(actions, len(masks))[:, None]

    def act(self, observations: Any, action_masks: Any) -> Any:
        if self.temperature:
            return self._sample(self.probabilities(observations, action_masks))
        if self.members:
            raise CardrlError("a pool needs more than an observation: use cardrl.choose(pool, env)")
        return self.agent.act(observations, action_masks)

    def decide(self, seats: Seats) -> Any:
        if self.temperature:
            return self.ask(seats)[0]
        if self.members:
            return seats._open_source().choose(self)
        if self._decide is not None:
            return self._decide(seats)
        return self.agent.act(seats.observations, seats.action_masks)

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        if self._probabilities is not None:
            return self._tempered(_log(self._probabilities(observations, action_masks)))
        if self.rate_actions is None:
            raise CardrlError(f"{self.name} gives no probabilities for a bare observation")
        return self._tempered(self.rate_actions(observations, action_masks))

    def action_probabilities(self, seats: Seats) -> Array:
        """The probabilities at a decision. Like `decide`, it updates the agent's memory."""
        if self._probabilities_at is not None:
            return self._tempered(_log(self._probabilities_at(seats)))
        if self._decide is not None:
            self._decide(seats)
        return self.probabilities(seats.observations, seats.action_masks)

    def _method(self, name: str) -> Callable[..., Any] | None:
        return method if callable(method := getattr(self.agent, name, None)) else None

    def _tempered(self, logits: Any) -> Array:
        """The softmax of `logits` at the player's temperature."""
        logits = np.asarray(logits, float)
        best = logits.max(axis=1, keepdims=True)
        if not np.isfinite(best).all():
            raise CardrlError(
                f"the probabilities or values of {self.name} hold NaN or infinity, or leave no move"
            )
        weights = np.exp((logits - best) / (self.temperature or 1))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _sample(self, probabilities: Array) -> Array:
        """By the Gumbel-max trick."""
        return np.argmax(_log(probabilities) + self.rng.gumbel(size=probabilities.shape), axis=1)


def _log(probabilities: Any) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.log(np.asarray(probabilities, float)))
