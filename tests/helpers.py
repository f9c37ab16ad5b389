import random

import numpy as np

import cardrl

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
