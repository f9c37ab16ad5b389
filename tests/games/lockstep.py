"""Plays the compiled core and the plain-Python reference side by side.

For a long run: NUMBA_BOUNDSCHECK=1 python -m tests.games.lockstep GAME STEPS
"""

import random
import sys
from collections import Counter

import numpy as np

import cardrl
from tests.reference.chance import Chance
from tests.reference.kaboo import Kaboo
from tests.reference.skyjo import Skyjo

KABOO_NAMES = ["A", *map(str, range(2, 11)), "J", "Q", "KR", "KB", "JOKER"]
KINDS = {"skyjo": list(range(-2, 13)), "kaboo": KABOO_NAMES}
COPIES = {"skyjo": [5, 10, 15] + [10] * 12, "kaboo": [4] * 12 + [2] * 3}


def deck_of(game, rules):
    usual = dict(zip(KINDS[game], COPIES[game], strict=True))
    return [card for card, copies in (usual | rules.get("deck", {})).items() for _ in range(copies)]


DECKS = {game: deck_of(game, {}) for game in KINDS}
OPTIONS = {
    "skyjo": {
        "num_players": [2, 2, 2, 3, 4, 5, 6, 7, 8],
        "rounds": [None, None, 1, 3],
        "target": [100, 30, 1],
        "tie_doubles": [True, False],
        "opening_flips": ["every_round", "first_round"],
        "turn_limit": [60, 60, 12, 1],
        "columns": [4, 4, 4, 3, 2, 1],
        "reward": ["win", "score"],
    },
    "kaboo": {
        "num_players": [2, 2, 3, 4, 5, 6],
        "rounds": [4, 1, 2, None],
        "target": [100, 30, 1],
        "scoring": ["uk", "tens"],
        "points": [{}, {}, {"JOKER": 0}, {"KR": -5, "KB": 30}, "any", "few"],
        "call_bonus": [5, 5, 0, 10, 50],
        "call_penalty": [5, 5, 0, 10, 50],
        "take_discard": [True, True, False],
        "snapping": [True, True, True, False],
        "snap_penalty": [2, 1],
        "snap_match": ["rank", "points"],
        "snap_prompts": ["all", "all", "known"],
        "turn_limit": [30, 30, 8, 1],
        "hand_size": [4, 4, 2, 3, 5, 6],
        "peeks": [2, 2, 0, 1, 6],
        "deck": [{}, {}, {"JOKER": 0}, "fewest"],
        "reward": ["win", "score"],
    },
}
SIZED = [
    ("skyjo", {"columns": 1, "rounds": 3}),
    ("skyjo", {"columns": 3, "num_players": 3, "rounds": 1}),
    ("kaboo", {"hand_size": 6, "peeks": 3, "deck": {"JOKER": 0, "7": 1}, "rounds": 1}),
    ("kaboo", {"hand_size": 2, "peeks": 0, "num_players": 3, "rounds": 2}),
    ("kaboo", {"preset": "small", "rounds": 5}),
]
DRAW, CALL, PASS, POINT = 0, 2, 3, 4


def random_rules(game, rng):
    rules = {option: rng.choice(values) for option, values in OPTIONS[game].items()}
    if game == "kaboo":
        if rules["points"] in ("any", "few"):  # With few values, most cards match, and seats tie.
            values = range(-5, 31) if rules["points"] == "any" else (0, 6, 6)
            rules["points"] = {card: rng.choice(values) for card in KABOO_NAMES}
        rules["peeks"] = min(rules["peeks"], rules["hand_size"])
        if rules["deck"] == "fewest":
            wrong_snaps = rules["snapping"] and rules["snap_prompts"] == "all"
            size = (8 if wrong_snaps else rules["hand_size"]) * rules["num_players"] + 2
            cards = rng.sample(DECKS[game], size)
            rules["deck"] = {card: cards.count(card) for card in KABOO_NAMES}
        if not rules["rounds"]:  # A large bonus drives the totals down for 1,000 rounds.
            rules["call_bonus"] = min(rules["call_bonus"], 10)
    if rules["rounds"]:
        del rules["target"]
    return rules


def stall(game, view, legal, rng):
    """Draws and puts off the round's end, to reach reshuffles and the turn limit."""
    if game == "skyjo":
        grid = view["grids"][view["seat"]]
        slow = [a for a in legal if a == 24 or (a < 12 and grid[a] != "hidden")]
        return rng.choice(slow or legal)
    if view["phase"] == "snap" and rng.random() < 0.97:
        return PASS
    return DRAW if view["phase"] == "turn" else rng.choice(legal)


def cheat(env, view, legal, rng):
    """Snaps with sight of every card, to reach contested snaps and empty hands."""
    hands, n = env.table.view(None)["hands"], len(view["hands"])
    cards = {a: hands[(view["seat"] + (a - POINT) // 8) % n][(a - POINT) % 8] for a in legal[1:]}
    right = [action for action, card in cards.items() if card == view["discards"][-1]]
    return rng.choice(right or [PASS])


def choose(style, env, view, legal, greedy, rng):
    game = "skyjo" if "grids" in view else "kaboo"
    if style == "cheat" and view["phase"] == "snap":
        return cheat(env, view, legal, rng)
    if style == "greedy" or (style == "sloppy" and rng.random() < 0.8):
        return greedy
    if style == "stall" or (style == "cheat" and game == "kaboo"):
        return stall(game, view, legal, rng)
    return rng.choice(legal)


def check_view(env, reference, seat):
    view, expected = env.table.view(seat), reference.view(seat)
    for key, value in expected.items():
        assert view[key] == value, (key, seat, view[key], value)
    return view


def play_game(game, seed, all_views_every):
    """One game under random rules and styles of play. Returns the states that it reached."""
    rng = random.Random(seed)
    rules = random_rules(game, rng)
    n = rules["num_players"]
    totals = [rng.choice([0, 0, 90]) for _ in range(n)]
    env, bot = cardrl.env(game, **rules), cardrl.load_agent("greedy", game)
    env.reset(seed=seed, options={"totals": totals})
    engine = Skyjo if game == "skyjo" else Kaboo
    reference = engine(Chance(seed, deck_of(game, rules), n), totals=totals, **rules)
    styles = rng.sample(["random", "greedy", "sloppy", "stall", "cheat"], rng.choice([1, 1, 2]))
    rows, masks, greedy_actions, unseen, twins = [], [], [], [], []
    while (seat := reference.actor) is not None:
        assert env.agent_selection == f"player_{seat}"
        observation, legal = env.observe(env.agent_selection), reference.legal()
        assert observation["action_mask"].nonzero()[0].tolist() == legal
        view = check_view(env, reference, seat)
        if len(rows) % all_views_every == 0:
            for other in set(range(n)) - {seat}:
                check_view(env, reference, other)
        rows.append(observation["observation"])
        masks.append(observation["action_mask"])
        greedy_actions.append(reference.greedy())
        unseen.append(list(map(reference.unseen(seat).get, KINDS[game])))
        if game == "kaboo":
            twins.append(reference.twins(seat))
        action = choose(styles[seat % len(styles)], env, view, legal, greedy_actions[-1], rng)
        env.step(action)
        for ours, theirs in zip(env.rewards.values(), reference.step(action), strict=True):
            assert abs(ours - theirs) < 1e-9
    assert all(env.terminations.values())
    for seat in range(n):
        check_view(env, reference, seat)
    assert bot.act(np.array(rows), np.array(masks)).tolist() == greedy_actions
    assert env.layout.read(np.array(rows), "table.unseen").tolist() == unseen
    if game == "kaboo":
        assert env.layout.read(np.array(rows), "slots.twins").reshape(-1, 8 * n).tolist() == twins
    space = env.observation_space("player_0")["observation"]
    assert ((space.low <= rows) & (rows <= space.high)).all()
    return reference.reached + Counter(steps=len(rows), games=1)


def play(game, steps, first_seed=0, all_views_every=1):
    reached = Counter()
    while reached["steps"] < steps:
        seed = first_seed + reached["games"]
        try:
            reached += play_game(game, seed, all_views_every)
        except AssertionError as error:
            error.add_note(f"the engines differ in {game} with seed {seed}")
            raise
    return reached


if __name__ == "__main__":
    print(dict(play(sys.argv[1], int(sys.argv[2]), first_seed=10**6, all_views_every=8)))
