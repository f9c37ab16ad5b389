"""The agent that plays by the two networks."""

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy.special import softmax

from cardrl.agents.bots import GameAgent
from cardrl.core.options import Options
from cardrl.core.tables import Tables, blank_tables
from cardrl.engine.jit import Array
from cardrl.games.kaboo import GAME, MASTER, house_rules
from cardrl.games.kaboo.master import afterstates, networks, solving
from cardrl.games.kaboo.state import PASS, POINT, Phase

Weights = Mapping[str, Array]

AT_ONCE = 1024
"""Tables in one pass of a network."""
TEMPERATURE = 0.02
"""Of `probabilities`, in log-odds: about that of the last moves in training."""
DOUBT = 1e-3
"""The least that an unconsidered snap is rated below passing, in the networks' unit."""
UNSHOWN_RULES = (
    *("scoring", "points", "call_bonus", "call_penalty", "take_discard"),
    *("rounds", "target", "turn_limit", "hand_size", "peeks", "deck"),
)
"""The options that change a value, and that an observation does not show in full."""


@functools.lru_cache(256)
def _blank(num_players: int, *unshown: Any) -> Tables:
    """A blank table. An observation shows if there is snapping; without it any deck is allowed."""
    rules = dict(zip(UNSHOWN_RULES, unshown, strict=False))
    options = GAME.options.parse(rules | {"num_players": num_players, "snapping": False})
    return Tables(GAME, options, blank_tables(GAME, options, 1))


class KabooMaster(GameAgent):
    """Plays the action with the best chance to win the game. It reads observations alone.

    `weights` lists those for two seats and, if they differ, those for more. Only of the `shipped`
    ones is it known which rules they were trained on.
    """

    value_unit = "win"

    def __init__(self, name: str, weights: Sequence[Weights], shipped: bool = False) -> None:
        super().__init__(GAME, name)
        self._networks = [
            (networks.Player(each, "player"), networks.Critic(each, "critic")) for each in weights
        ]
        self._shipped = shipped
        self._unshown: tuple[Any, ...] = ()

    def under(self, options: Options) -> Self:
        told = copy.copy(self)
        told._unshown = tuple(getattr(options, name) for name in UNSHOWN_RULES)
        if self._shipped:
            told.unknown_rule = MASTER.unknown_rule(options) or house_rules.misjudged_mix(options)
        return told

    def act(self, observations: Any, action_masks: Any) -> Array:
        return np.argmax(self.considered_log_odds(*self.checked(observations, action_masks)), 1)

    def action_values(self, observations: Any, action_masks: Any) -> Array:
        """The chance to win the game after each action, and `-inf` where it is illegal."""
        log_odds = self._log_odds(*self.checked(observations, action_masks))
        chances = np.exp(-np.logaddexp(0, -log_odds))
        return np.where(np.isfinite(log_odds), chances, -np.inf)

    def probabilities(self, observations: Any, action_masks: Any) -> Array:
        """A softmax of the actions' log-odds of winning, over those that it considers."""
        log_odds = self.considered_log_odds(*self.checked(observations, action_masks))
        return np.asarray(softmax(log_odds / TEMPERATURE, axis=1))

    def considered_log_odds(self, rows: Array, masks: Array, num_players: int) -> Array:
        """The log-odds of winning after each action that it considers, or 0 for the only one."""
        masks = self._considered(rows, masks, num_players)
        log_odds = np.where(masks, 0.0, -np.inf)
        if (free := np.count_nonzero(masks, axis=1) > 1).any():  # Most polls leave no choice.
            log_odds[free] = self._log_odds(rows[free], masks[free], num_players)
        return log_odds

    def win_probabilities(self, tables: Array) -> Array:
        """Each absolute seat's chance at some tables of one size, with every table card seen."""
        parts = (tables[first : first + AT_ONCE] for first in range(0, len(tables), AT_ONCE))
        chances = [self._appraise(afterstates.as_dealt(part, settled=True)) for part in parts]
        return np.concatenate(chances, dtype=np.float64)

    def chances_after(self, tables: Array) -> Array:
        """The same where a round has just ended, without the luck of the next deal."""
        return self._appraise(afterstates.as_dealt(tables, dealt=False))

    def rate(self, tables: Array) -> tuple[afterstates.Positions, Array]:
        """What each table's actor knows, and from that the player's output for each action."""
        known, actions, _ = afterstates.as_known(tables)
        player, _ = self._networks_for(num_players := known.seats.shape[1])
        outputs = np.full((len(tables), GAME.num_actions(num_players)), -np.inf)
        outputs[actions.position, actions.action] = player(known, actions)
        return known, outputs

    def try_networks(self) -> None:
        """Run every layer once, so that a missing or misshapen one raises now."""
        table = Tables.seeded(GAME, GAME.options.parse({"num_players": 3}), np.zeros(1, np.uint64))
        table.start(np.arange(1))
        self.rate(table.records)
        self.win_probabilities(table.records)

    def _networks_for(self, num_players: int) -> tuple[networks.Player, networks.Critic]:
        return self._networks[0 if num_players == 2 else -1]

    def _appraise(self, truth: afterstates.Positions) -> Array:
        _, critic = self._networks_for(truth.seats.shape[1])
        firsts = range(0, len(truth.table), AT_ONCE)
        corrections = [critic(truth.at(slice(first, first + AT_ONCE))) for first in firsts]
        return networks.win_probabilities(truth, np.concatenate(corrections))

    def _considered(self, rows: Array, masks: Array, num_players: int) -> Array:
        """The masks without guessed snaps, unless somebody has called in the last round."""
        read = functools.partial(self.game.layout(num_players).read, rows)
        polled = (read("table.phase")[:, Phase.SNAP] > 0) & (masks[:, PASS] != 0)
        last_hope = (read("table.closing") > 0) & (read("table.rounds_left") == 0)
        matches = read("slots.matches_top").reshape(len(rows), masks.shape[1] - POINT) > 0
        known = read("slots.known").reshape(matches.shape) > 0
        considered = (masks != 0).astype(np.int8)
        considered[:, POINT:] &= matches | ~polled[:, None] | last_hope[:, None] & ~known
        return considered

    def _log_odds(self, rows: Array, masks: Array, num_players: int) -> Array:
        log_odds = np.empty(masks.shape)
        for part in (slice(first, first + AT_ONCE) for first in range(0, len(rows), AT_ONCE)):
            log_odds[part] = self._some_log_odds(rows[part], masks[part], num_players)
        return log_odds

    def _some_log_odds(self, rows: Array, masks: Array, num_players: int) -> Array:
        blank = _blank(num_players, *self._unshown)
        tables = Tables(GAME, blank.options, afterstates.rebuilt(rows, masks, blank.records))
        known, outputs = self.rate(tables.records)
        scale = known.read("scale")[:, None]
        guess = networks.prior_log_odds(known)[:, None] + scale * outputs
        considered = self._considered(rows, masks, num_players) != 0
        log_odds = solving.bounded(guess, tables, considered, self.chances_after)
        below_passing = np.minimum(log_odds, log_odds[:, [PASS]] - scale * DOUBT)
        return np.where(considered, log_odds, below_passing)
