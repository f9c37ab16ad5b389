"""Skyjo: turn up twelve cards and keep their sum low."""

from pathlib import Path

import numpy as np

from cardrl.core.game import Bots, Game, Master, Observer, sources_of
from cardrl.core.registry import register
from cardrl.engine.jit import Array
from cardrl.games.skyjo import (
    expert,
    from_view,
    greedy,
    guide,
    house_rules,
    judging,
    options,
    rules,
    scene,
    state,
    text,
)
from cardrl.games.skyjo.encodings import cards, features

USUAL_HIGH_SCORE = 22


def _action_targets(_num_players: int) -> list[tuple[int | None, int]]:
    places_and_flips = [(slot, use) for use in range(2) for slot in range(state.SLOTS)]
    return [*places_and_flips, (None, 0), (None, 1)]


def _rounds_ahead(tables: Array) -> Array:
    to_target = (tables["target"] - tables["totals"].max(axis=1)) / USUAL_HIGH_SCORE
    fixed = tables["rounds"] - tables["rounds_scored"]
    return np.asarray(np.where(tables["rounds"], fixed, np.maximum(to_target + 0.5, 1)))


def _slot_points(tables: Array) -> Array:
    kinds = np.where(tables["shown"] == state.HIDDEN, tables["cards"], tables["shown"])
    return np.where(kinds == state.CLEARED, 0, kinds + state.LOWEST)


MASTER = Master(f"{__name__}.master", "afterstates", house_rules.RANGES)
GAME = Game(
    name="skyjo",
    sources=sources_of("skyjo-v0", Path(__file__).parent),
    options=options.SkyjoOptions,
    dtype=state.TABLE,
    cards=state.VALUES,
    phases=text.PHASES,
    rules=rules,
    text=text,
    judging=judging,
    positions=from_view,
    scene=scene.scene,
    guide=guide,
    observers={
        "tracked": {
            "features": Observer(features.SCHEMA, features.observe),
            "cards": Observer(cards.SCHEMA, cards.observe),
        }
    },
    bots=Bots(
        greedy.greedy,
        expert.rate,
        expert.WEIGHTS.names or (),
        Path(__file__).with_name("expert.json"),
        expert.imagine,
    ),
    action_targets=_action_targets,
    rounds_ahead=_rounds_ahead,
    slot_points=_slot_points,
    round_spread=20,
    slots_per_group=state.ROWS,
    master=MASTER,
)
register(GAME)
