import json
import random
import re
from pathlib import Path

import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

import cardrl
from cardrl.games.kaboo.state import HELD
from cardrl.games.skyjo.state import HIDDEN

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored"
SIZES = {"skyjo": range(2, 9), "kaboo": range(2, 7)}
EVERY_TABLE = [(game, n) for game, sizes in SIZES.items() for n in sizes]
HOUSE_RULES = {
    "rounds": None,
    "target": 60,
    "points": {"KR": -5, "KB": 30, "JOKER": 0},
    "call_bonus": 0,
    "call_penalty": 20,
    "take_discard": False,
}
VARIANTS = [
    ("skyjo", {"rounds": 2, "reward": "score"}),
    ("skyjo", {"num_players": 3, "opening_flips": "first_round"}),
    ("skyjo", {"num_players": 8, "rounds": 2, "turn_limit": 9}),
    ("kaboo", {"reward": "score", "scoring": "tens", "snap_match": "points"}),
    ("kaboo", {"num_players": 3, "memory": "none"}),
    ("kaboo", {"num_players": 4, "snapping": False}),
    ("kaboo", {"num_players": 6, "rounds": 2, "snap_penalty": 1, "turn_limit": 12}),
    ("kaboo", HOUSE_RULES),
]
CARDS_VARIANTS = [(game, rules | {"encoding": "cards"}) for game, rules in VARIANTS[1::2]]
CARDS_VARIANTS.append(("kaboo", {"num_players": 3, "memory": "none", "encoding": "cards"}))
KABOO_CALL, KABOO_PASS = 2, 3


def started(game, seed=0, options=None, **rules):
    env = cardrl.env(game, **rules)
    env.reset(seed=seed, options=options)
    return env


def legal(env):
    return env.observe(env.agent_selection)["action_mask"].nonzero()[0].tolist()


def is_over(env):
    return all(env.terminations.values())


def some_action(env, rng):
    """Random, but slow to call and to snap, so that Kaboo's rounds reach every phase."""
    actions = legal(env)
    if env.metadata["name"].startswith("kaboo") and rng.random() < 0.85:
        if env.view(env.agent_selection)["phase"] == "snap":
            return KABOO_PASS
        if env.action_name(KABOO_PASS) == "discard" and rng.random() < 0.5:
            return KABOO_PASS
        actions = [action for action in actions if action != KABOO_CALL]
    return rng.choice(actions)


def positions(env, seed=0, limit=10**6):
    """Yield before each move of a game played by `some_action`."""
    rng = random.Random(seed)
    for _ in range(limit):
        if is_over(env):
            return
        yield env
        env.step(some_action(env, rng))


def played(env, seed=0, limit=10**6):
    for _ in positions(env, seed, limit):
        pass
    return env


def known_to(env, agent):
    """All that the env gives a seat, down to the bit."""
    observation = env.observe(agent)
    arrays = {key: value.tobytes() for key, value in observation.items()}
    return arrays, env.view(agent), env.infos[agent], env.agent_selection


def snapshot(env):
    return [known_to(env, agent) for agent in env.agents], env.state().tobytes(), dict(env.rewards)


def decisions(game, steps=60, tables=64, **rules):
    """Observations and masks from random play."""
    batch = cardrl.batch(game, tables, seed=0, **rules)
    seen = [batch.reset(), *(batch.step(batch.sample_actions()) for _ in range(steps))]
    return np.concatenate([s.observation for s in seen]), np.concatenate(
        [s.action_mask for s in seen]
    )


class ByExpert:
    """`expert` as a judge: a point is taken to be worth one percent."""

    value_unit = "win"

    def __init__(self, game):
        self.expert = cardrl.load_agent("expert", game)
        self.act = self.expert.act

    def action_values(self, rows, masks):
        points = self.expert.action_values(rows, masks)
        return 0.9 + (points - points.max(axis=1, keepdims=True)) / 100


class Counting:
    def __init__(self):
        self.decisions = 0

    def act(self, observations, masks):
        self.decisions += len(masks)
        return masks.argmax(axis=1)


reusing_the_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


junk = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3)
    ),
    max_leaves=5,
)


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def tampered(env, seat, rng):
    """A copy with other unseen cards, sealed claims and future. It does not use `resample`."""
    twin = env.clone()
    table, n = twin.table.records[0], len(env.possible_agents)
    if "shown" in table.dtype.names:
        cards, unseen = table["cards"][:n], table["shown"][:n] == HIDDEN
    else:
        cards = table["cards"]["kind"]
        in_use = np.isin(np.arange(len(cards)), [*range(8 * n), HELD])
        unseen = in_use & (cards >= 0) & (table["cards"]["seen_at"][:, seat] < 0)
        for other in np.flatnonzero(table["claims"][:n] >= 0):
            table["claims"][other] = table["claims"][other] if other == seat else -1
    deck = table["deck"][: table["deck_size"]]
    mixed = rng.permutation(np.concatenate([cards[unseen], deck]))
    cards[unseen], deck[:] = mixed[: unseen.sum()], mixed[unseen.sum() :]
    table["key"], table["seed"] = rng.integers(2**63, size=2)
    return twin
