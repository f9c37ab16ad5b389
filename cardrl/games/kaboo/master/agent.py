"""The agent that plays by the two networks."""

import copy
import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from cardrl.agents.bots import GameAgent
from cardrl.core.options import Options
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.records import KINDS
from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.master import afterstates, networks
from cardrl.games.kaboo.state import PASS, POINT, Phase

AT_ONCE, SEARCHED_AT_ONCE = 1024, 64
"""Tables in one pass of a network, and of the search."""
DEALS, DRAWS = 48, 2
"""The search's deals of the hidden cards, and the cards that it draws in each."""
WINDOW = 0.15
"""The search tries the actions whose outputs are this close to the best: about a point."""
TRUST = 0.5
"""The search's share in those actions' values. The rest is the player's network's."""
LEAST_SLOPE = 0.02
"""Of the chance to win in its log-odds. In a game that is all but decided, the search is noise."""
TEMPERATURE = 0.02
"""Of `probabilities`, in log-odds: about that of the last moves in training."""
DOUBT = 1e-3
"""The least that an unconsidered snap is rated below passing, in the networks' unit."""
UNSHOWN_RULES = ("scoring", "points", "call_bonus", "call_penalty", "hand_size", "deck")
"""The options that change a value, and that an observation does not show in full."""


@functools.lru_cache(256)
def _options(num_players: int, *unshown: Any) -> Options:
    """An observation shows whether there is snapping. Without it, a small deck is allowed."""
    rules = dict(zip(UNSHOWN_RULES, unshown, strict=False))
    return GAME.options.parse(rules | {"num_players": num_players, "snapping": False})


class KabooMaster(GameAgent):
    """Plays the action with the best chance to win the game. It reads observations alone.

    With `deep`, it tries its close actions in many deals of the hidden cards. With a second set of
    `weights`, that one plays at three seats or more.
    """

    value_unit = "win"

    def __init__(self, name: str, *weights: Mapping[str, Array], deep: bool = False) -> None:
        super().__init__(GAME, name)
        players = [networks.Player(each, "player") for each in weights]
        critics = [networks.Critic(each, "critic") for each in weights]
        self._players = {n: players[0 if n == 2 else -1] for n in GAME.table_sizes}
        self._critics = {n: critics[0 if n == 2 else -1] for n in GAME.table_sizes}
        self._deep = deep
        self._unshown: tuple[Any, ...] = ()

    def under(self, options: Options) -> Self:
        told = copy.copy(self)
        told._unshown = tuple(getattr(options, name) for name in UNSHOWN_RULES)
        return told

    def act(self, observations: Any, action_masks: Any) -> Array:
        rows, masks, num_players = self.checked(observations, action_masks)
        masks = self._considered(rows, masks, num_players)
        actions: Array = masks.argmax(axis=1)
        if (free := np.count_nonzero(masks, axis=1) > 1).any():  # Most polls leave no choice.
            actions[free] = self._log_odds(rows[free], masks[free], num_players).argmax(axis=1)
        return actions

    def action_values(self, observations: Any, action_masks: Any) -> Array:
        """The chance to win the game after each action, and `-inf` where it is illegal."""
        log_odds = self._log_odds(*self.checked(observations, action_masks))
        chances = np.exp(-np.logaddexp(0, -log_odds))
        return np.where(np.isfinite(log_odds), chances, -np.inf)

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        """A softmax of the actions' log-odds of winning, over those that it considers."""
        rows, masks, num_players = self.checked(observations, action_masks)
        log_odds = self._log_odds(rows, self._considered(rows, masks, num_players), num_players)
        return np.asarray(softmax(log_odds / TEMPERATURE, axis=1))

    def win_probabilities(self, tables: Array) -> Array:
        """Each absolute seat's chance at some tables of one size, with every table card seen."""
        parts = (tables[first : first + AT_ONCE] for first in range(0, len(tables), AT_ONCE))
        chances = [self._appraise(afterstates.as_dealt(part, settled=True)) for part in parts]
        return np.concatenate(chances, dtype=np.float64)

    def try_networks(self) -> None:
        """Run every layer once, so that a missing or misshapen one raises now."""
        table = Tables.seeded(GAME, GAME.options.parse({"num_players": 3}), np.zeros(1, np.uint64))
        table.start(np.arange(1))
        self._players[3](*afterstates.as_known(table.records))
        self.win_probabilities(table.records)

    def _appraise(self, truth: afterstates.Positions) -> Array:
        critic, firsts = self._critics[truth.seats.shape[1]], range(0, len(truth.table), AT_ONCE)
        corrections = [critic(truth.at(slice(first, first + AT_ONCE))) for first in firsts]
        return networks.win_probabilities(truth, np.concatenate(corrections))

    def _considered(self, rows: Array, masks: Array, num_players: int) -> Array:
        """The masks without guessed snaps, unless somebody has called in the last round."""
        read = functools.partial(self.game.layout(num_players).read, rows)
        polled = (read("table.phase")[:, Phase.SNAP] > 0) & (masks[:, PASS] != 0)
        last_hope = (read("table.closing") > 0) & (read("table.rounds_left") == 0)
        matches = read("slots.matches_top").reshape(len(rows), masks.shape[1] - POINT) > 0
        considered = (masks != 0).astype(np.int8)
        considered[:, POINT:] &= matches | (last_hope | ~polled)[:, None]
        return considered

    def _log_odds(self, rows: Array, masks: Array, num_players: int) -> Array:
        log_odds, step = np.empty(masks.shape), SEARCHED_AT_ONCE if self._deep else AT_ONCE
        for part in (slice(first, first + step) for first in range(0, len(rows), step)):
            log_odds[part] = self._rate(rows[part], masks[part], num_players)
        return log_odds

    def _rate(self, rows: Array, masks: Array, num_players: int) -> Array:
        player = self._players[num_players]
        tables = afterstates.rebuilt(rows, masks, _options(num_players, *self._unshown))
        known, actions, guesses = afterstates.as_known(tables, np.full(len(rows), self._deep))
        outputs = np.full(masks.shape, -np.inf)
        outputs[actions.position, actions.action], beliefs = player(known, actions, guesses)
        considered = self._considered(rows, masks, num_players) != 0
        outputs = np.where(considered, outputs, np.minimum(outputs, outputs[:, [PASS]] - DOUBT))
        log_odds = networks.prior_log_odds(known)[:, None] + known.read("scale")[:, None] * outputs
        if self._deep:
            odds = np.ones((len(rows), masks.shape[1] - POINT, KINDS), np.float32)
            odds[guesses.position, guesses.action - POINT] = np.exp(beliefs.clip(-20, 20))
            close = considered & (outputs >= outputs.max(axis=1, keepdims=True) - WINDOW)
            if (some := close.sum(axis=1) > 1).any():
                log_odds[some] += self._search(
                    tables[some], odds[some], close[some], log_odds[some]
                )
        return np.asarray(log_odds)

    def _search(self, tables: Array, odds: Array, close: Array, log_odds: Array) -> Array:
        """Changes to the `close` actions' log-odds, towards the critic's. They sum to zero."""
        tables["legal"] = close @ (1 << np.arange(close.shape[1]))
        outcomes = afterstates.look_ahead(afterstates.imagined(tables, odds, DEALS), DRAWS)
        found = np.zeros((len(tables), DEALS, close.shape[1]))
        tried = np.broadcast_to(close[:, None], found.shape)
        found[tried] = outcomes.expected(self._appraise(outcomes.positions))[:, 0]
        chances = found.mean(axis=1)
        level = chances.mean(axis=1, where=close, keepdims=True)
        gaps = chances / np.maximum(level * (1 - level), LEAST_SLOPE) - np.where(close, log_odds, 0)
        return np.asarray(TRUST * close * (gaps - gaps.mean(axis=1, where=close, keepdims=True)))
