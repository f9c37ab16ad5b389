"""How far `master`'s chances to win are from its real wins, when it plays itself."""

from typing import Any

import numpy as np

import cardrl
from cardrl.core.registry import get_game
from cardrl.core.tables import Tables
from cardrl.engine.jit import Array
from cardrl.engine.rng import spread

BINS = 10
WELL_FILLED = 0.02
"""The share of all moves that a bin needs."""
PRECISION = 0.02
MOST_MOVES = 1_000_000
"""It plays until each well-filled bin's 95% interval is that narrow, or it has made so many."""
CORNERS: dict[str, list[dict[str, Any]]] = {
    "skyjo": [
        {"rounds": 3},
        {"target": 200},
        {"target": 1},
        {"rounds": 1, "tie_doubles": False},
        {"turn_limit": 1, "target": 200, "opening_flips": "first_round"},
        {"columns": 2},
        {"columns": 2, "rounds": 1},
        {"columns": 2, "target": 1},
        {"columns": 2, "target": 200},
        {"columns": 2, "turn_limit": 1},
        {"columns": 2, "turn_limit": 1, "rounds": 1},
        {"turn_limit": 3, "rounds": 3},
        {"columns": 2, "turn_limit": 3, "rounds": 3},
        {"num_players": 8, "rounds": 1},
        {"num_players": 8, "columns": 2, "turn_limit": 1},
    ],
    "kaboo": [
        {"rounds": 1},
        {"rounds": 20, "snapping": False},
        {"target": 20},
        {"target": 100, "call_bonus": 10},
        {"turn_limit": 1},
        {"turn_limit": 1, "target": 100},
        {"call_bonus": 30, "call_penalty": 0, "rounds": 1},
        {"call_bonus": 30, "call_penalty": 35},
        {"call_bonus": 0, "call_penalty": 35},
        {"hand_size": 2},
        {"hand_size": 6, "peeks": 0},
        {"hand_size": 6, "peeks": 6},
        {"scoring": "tens", "snap_match": "points", "snap_penalty": 1, "take_discard": False},
        {"points": {"7": -5, "8": -5}},
        {"points": {"A": 30, "2": 30, "3": 30}},
        {"points": {"KB": 30, "JOKER": -5}},
        {"num_players": 6, "rounds": 1},
    ],
}


def worst_bin(game: str, rules: dict[str, Any], seed: int, most_moves: int = MOST_MOVES) -> str:
    """The largest gap between the value of the moves played and the movers' wins."""
    counts = gaps = np.empty((0, BINS))
    while True:
        seeds = spread(seed, len(counts) + 64 + min(len(counts) // 2, 1000))[len(counts) :]
        more_counts, more_gaps = _self_play(game, rules, seeds)
        counts = np.vstack([counts, more_counts])
        gaps = np.vstack([gaps, more_gaps])
        moves = counts.sum(axis=0).clip(min=1)
        errors = gaps.sum(axis=0) / moves
        margins = 1.96 * np.linalg.norm(gaps - errors * counts, axis=0) / moves  # By game.
        filled = np.flatnonzero(moves >= WELL_FILLED * moves.sum())
        if margins[filled].max() < PRECISION or moves.sum() >= most_moves:
            worst = filled[np.abs(errors[filled]).argmax()]
            gap = f"{100 * errors[worst]:+.1f} ± {100 * margins[worst]:.1f}"
            return f"{gap} at {10 * worst}% to {10 * worst + 10}%, in {len(counts):,} games"


def _self_play(game: str, rules: dict[str, Any], seeds: Array) -> tuple[Array, Array]:
    """For each game and bin of value: the moves, and the sum of their values less their wins."""
    shortcut = {"snap_prompts": "known"} if game == "kaboo" else {}
    options = get_game(game).options.parse(rules | shortcut)
    master = cardrl.load_agent("master", game, **rules)
    tables = Tables.seeded(get_game(game), options, seeds)
    tables.keeps_scores = False
    tables.start(rows := np.arange(len(seeds)))
    counts, rated = np.zeros((2, len(seeds), options.num_players, BINS))
    while len(rows):
        seats = tables.actors(rows)
        values = master.action_values(*tables.observe(rows, seats, "tracked"))
        bins = (BINS * values.max(axis=1)).astype(int).clip(max=BINS - 1)
        counts[rows, seats, bins] += 1
        rated[rows, seats, bins] += values.max(axis=1)
        tables.move(rows, values.argmax(axis=1))
        rows = rows[~tables.records["over"][rows]]
    won = counts * tables.records["shares"][:, : options.num_players, None]
    return counts.sum(axis=1), (rated - won).sum(axis=1)
