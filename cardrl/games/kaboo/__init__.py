"""Kaboo: remember your face-down cards, and call when they are the lowest."""

from pathlib import Path

import numpy as np

from cardrl.core.game import Bots, Game, Master, Observer, sources_of
from cardrl.core.registry import register
from cardrl.engine.jit import Array
from cardrl.engine.state import NO_CARD
from cardrl.games.kaboo import (
    expert,
    from_view,
    greedy,
    guide,
    house_rules,
    imagining,
    judging,
    options,
    rules,
    scene,
    solving,
    state,
    text,
)
from cardrl.games.kaboo.encodings import cards, features


def _action_targets(num_players: int) -> list[tuple[int | None, int]]:
    pointing = [(place, 0) for place in range(num_players * state.SLOTS)]
    return [*((None, use) for use in range(state.POINT)), *pointing]


def _rounds_ahead(tables: Array) -> Array:
    to_target = (tables["target_total"] - tables["totals"].max(axis=1)) / state.USUAL_HIGH_SCORE
    guess = np.where(tables["target_reached"], 1, np.maximum(to_target + 0.5, 1))
    return np.asarray(np.where(tables["rounds"], tables["rounds"] - tables["rounds_scored"], guess))


def _slot_points(tables: Array) -> Array:
    kinds = tables["cards"]["kind"][:, : state.HELD]
    points = np.where(kinds == NO_CARD, 0, np.take_along_axis(tables["points"], kinds, 1))
    return points.reshape(len(tables), -1, state.SLOTS)


MASTER = Master(f"{__name__}.master", "oracle", house_rules.RANGES)
GAME = Game(
    name="kaboo",
    sources=sources_of("kaboo-v0", Path(__file__).parent),
    options=options.KabooOptions,
    dtype=state.TABLE,
    cards=state.NAMES,
    phases=text.PHASES,
    setup_keys=("decks", "totals", "dealer"),
    rules=rules,
    text=text,
    judging=judging,
    positions=from_view,
    solving=solving,
    scene=scene.scene,
    guide=guide,
    observers={
        "tracked": {
            "features": Observer(features.SCHEMA, features.observe),
            "cards": Observer(cards.SCHEMA, cards.observe),
        },
        "none": {
            "features": Observer(features.FORGETFUL_SCHEMA, features.observe_forgetfully),
            "cards": Observer(cards.FORGETFUL_SCHEMA, cards.observe_forgetfully),
        },
    },
    bots=Bots(
        greedy.greedy,
        expert.rate,
        expert.TUNED,
        Path(__file__).with_name("expert.json"),
        imagining.imagine,
        expert.adapted,
    ),
    action_targets=_action_targets,
    rounds_ahead=_rounds_ahead,
    slot_points=_slot_points,
    round_spread=14,
    slots_per_group=state.SLOTS,
    master=MASTER,
)
register(GAME)
