"""Whether `expert` is a sound yardstick at the corners of every house rule and table size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import cardrl
from benchmarks.strength import SEED
from benchmarks.timing import table
from cardrl.core.registry import get_game
from cardrl.engine.jit import Array
from cardrl.games.kaboo import state as kaboo
from cardrl.games.skyjo import state as skyjo

GAMES = {"kaboo": 2400, "skyjo": 1200}
LOW_CARDS = ("A", "2", "3", "4", "5", "6")
HIGH_CARDS = ("7", "8", "9", "10", "J", "Q")
CORNERS: dict[str, list[dict[str, Any]]] = {
    "kaboo": [
        {},
        *({"num_players": n} for n in (3, 6)),
        *({"turn_limit": turns} for turns in (1, 2, 3, 5, 1000)),
        {"rounds": 1},
        {"target": 50},
        {"call_bonus": 0},
        {"call_bonus": 50},
        {"call_penalty": 0},
        {"call_penalty": 50},
        {"call_bonus": 0, "call_penalty": 50},
        {"call_bonus": 50, "call_penalty": 0},
        {"call_bonus": 50, "call_penalty": 50},
        {"snapping": False},
        {"snap_penalty": 1, "snap_match": "points", "scoring": "tens"},
        {"take_discard": False},
        *({"hand_size": size, "peeks": peeks} for size in (2, 6) for peeks in (0, size)),
        {"points": {"KB": 30, "JOKER": -5}},
        {"points": dict.fromkeys(LOW_CARDS, 30)},
        {"points": dict.fromkeys(HIGH_CARDS, -5)},
        {"deck": dict.fromkeys(LOW_CARDS, 0)},
        {"deck": dict.fromkeys(HIGH_CARDS, 0)},
        {"preset": "mini"},
        {"preset": "small"},
        {"snapping": False, "hand_size": 6, "call_penalty": 30},
        {"hand_size": 2, "call_penalty": 50},
        {"turn_limit": 2, "call_bonus": 50, "rounds": 1},
        {"num_players": 6, "turn_limit": 1},
        {"num_players": 6, "call_penalty": 50, "rounds": 1},
    ],
    "skyjo": [
        {},
        *({"num_players": n} for n in (3, 8)),
        *({"turn_limit": turns} for turns in (1, 3, 10, 1000)),
        {"rounds": 1},
        {"target": 1},
        {"target": 300},
        {"tie_doubles": False, "opening_flips": "first_round"},
        *({"columns": columns} for columns in (1, 2)),
        {"columns": 1, "turn_limit": 1},
        {"columns": 1, "num_players": 8},
    ],
}
HANDICAPS = {"kaboo": ("calls", "snaps"), "skyjo": ("ends", "takes")}


class Crippled:
    """A bot that never makes one kind of move, where it has a choice."""

    def __init__(self, game: str, bot: str, never: str, **rules: Any) -> None:
        self.name = f"{bot} that never {never}"
        self._bot = cardrl.load_agent(bot, game, **rules)
        self._never = never
        self._layout = get_game(game).layout_under(get_game(game).options.parse(rules))

    def act(self, observations: Array, action_masks: Array) -> Any:
        masks = np.array(action_masks)
        if self._never == "calls":
            masks[:, kaboo.CALL] = 0
        elif self._never == "snaps":
            polled = self._layout.read(observations, "table.phase")[:, kaboo.Phase.SNAP] > 0
            masks[polled, kaboo.POINT :] = 0
        elif self._never == "takes":
            masks[:, skyjo.TAKE] = 0
        else:
            hidden = self._layout.read(observations, "slots.hidden")[:, 0] > 0
            is_open = self._layout.read(observations, "table.closing") == 0
            ends = hidden & (is_open & (hidden.sum(axis=1) == 1))[:, None]
            masks[:, : skyjo.DRAW] &= ~np.tile(ends, 2)
        return self._bot.act(observations, masks)


def over_par(game: str, agent: Any, rival: str, rules: dict[str, Any]) -> str:
    """The share of the wins beyond an equal one, in percentage points."""
    shortcut: dict[str, Any] = {"snap_prompts": "known"} if game == "kaboo" else {}
    result = cardrl.evaluate(game, agent, rival, GAMES[game], seed=SEED, **rules, **shortcut)
    low, high = result.win_rate_ci
    gain = result.win_rate - 1 / rules.get("num_players", 2)
    return f"{100 * gain:+.1f} ± {50 * (high - low):.1f}"


def rows(game: str) -> Iterator[list[str]]:
    for rules in CORNERS[game]:
        row = [f"`{rules}`", over_par(game, "expert", "greedy", rules)]
        for bot in ("expert", "greedy"):
            copies = (Crippled(game, bot, never, **rules) for never in HANDICAPS[game])
            row += [over_par(game, copy, bot, rules) for copy in copies]
        yield row


def sweep() -> str:
    """`expert` against `greedy`, and crippled copies of each against the whole one."""
    tables = []
    for game, handicaps in HANDICAPS.items():
        copies = [f"`{bot}` never {never}" for bot in ("expert", "greedy") for never in handicaps]
        tables.append(table([game, "`expert` against `greedy`", *copies], list(rows(game))))
    return "\n\n".join(tables)
