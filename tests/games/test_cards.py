"""The `cards` encoding: it is complete and small, and every env and agent works with it."""

import pickle
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, seed_test

import cardrl
from cardrl import CardrlError
from cardrl.games.kaboo import GAME as KABOO
from tests.games import rebuilt
from tests.games.lockstep import SIZED
from tests.helpers import EVERY_TABLE, VARIANTS, is_over, played, positions, started

CARDS = {"encoding": "cards"}
games = pytest.mark.parametrize("game", cardrl.GAMES)
EVERY_KIND = [(game, {"num_players": n}) for game, n in EVERY_TABLE]
EVERY_KIND += [("kaboo", {"num_players": n, "memory": "none"}) for n in range(2, 7)]


def assert_complete(game, layout, rows, features_layout, features, **deck):
    forgetful = "origin" in layout.blocks["slots"].columns
    rebuild = rebuilt.forgetful_kaboo if forgetful else getattr(rebuilt, game)
    fields = rebuild(lambda name: layout.read(rows, name).astype(int), **deck)
    blocks = features_layout.blocks.items()
    assert fields.keys() == {f"{name}.{field}" for name, block in blocks for field in block.columns}
    for name, values in fields.items():
        expected = features_layout.read(features, name)
        np.testing.assert_allclose(values, expected, atol=1e-4, err_msg=name)


@pytest.mark.parametrize(("game", "rules"), EVERY_KIND + VARIANTS + SIZED)
def test_the_features_can_be_rebuilt_from_it(game, rules):
    plain, engineered = (cardrl.batch(game, 8, seed=0, **rules, **more) for more in (CARDS, {}))
    steps, rng = [(plain.reset(), engineered.reset())], np.random.default_rng(0)
    for _ in range(300):
        actions = plain.sample_actions()
        if game == "kaboo":  # Passing more often reaches the powers.
            actions[(steps[-1][0].action_mask[:, 3] > 0) & (rng.random(8) < 0.5)] = 3
        steps.append((plain.step(actions), engineered.step(actions)))
        assert all(map(np.array_equal, steps[-1][0][1:], steps[-1][1][1:]))
    rows, features = (np.concatenate([s.observation for s in each]) for each in zip(*steps))  # noqa: B905
    deck = {"copies": KABOO.options.parse(rules).copies} if "deck" in plain.rules else {}
    assert_complete(game, plain.layout, rows, engineered.layout, features, **deck)
    assert rows.dtype == plain.layout.dtype == np.int8 and 10 * rows.nbytes <= features.nbytes


@pytest.mark.parametrize(
    ("game", "rules", "totals"),
    [
        ("skyjo", {"rounds": 1000, "turn_limit": 1000, "num_players": 3}, [-10_000, 9_999, -1]),
        ("skyjo", {"target": 10_000}, [9_990, 9_990]),
        ("kaboo", {"rounds": None, "target": 10_000, "turn_limit": 1000}, [-10_000, -101]),
        ("kaboo", {"rounds": 2, "num_players": 3, "memory": "none"}, [100, 0, -100]),
    ],
)
def test_it_is_complete_for_waiting_seats_finished_games_and_huge_numbers(game, rules, totals):
    plain, engineered = (started(game, 0, {"totals": totals}, **rules, **m) for m in (CARDS, {}))
    rows, features = [], []

    def look():
        for action in plain.table.actions[len(engineered.table.actions) :]:
            engineered.step(action)
        for agent in plain.agents:
            seen = plain.observe(agent)
            assert plain.observation_space(agent).contains(seen)
            rows.append(seen["observation"])
            features.append(engineered.observe(agent)["observation"])

    for _ in positions(plain, limit=250):
        look()
    look()
    assert_complete(game, plain.layout, np.array(rows), engineered.layout, np.array(features))
    assert plain.layout.read(rows[0], "players.total").tolist() == totals


def test_cards_are_numbered_as_documented():
    env = started("kaboo", options={"decks": [["A", "JOKER"]], "dealer": 1}, **CARDS)
    cards = env.layout.read(env.last()[0]["observation"], "slots.card")
    assert cards.tolist() == [[0, 14, 15, 15, 16, 16, 16, 16], [15] * 4 + [16] * 4]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("game", "rules"), EVERY_KIND[::3])
def test_the_ecosystems_checkers_accept_it(game, rules):
    api_test(cardrl.env(game, **rules, **CARDS), num_cycles=100)
    seed_test(lambda: cardrl.env(game, **rules, **CARDS), 100)
    env = gymnasium.make(f"cardrl/{game.capitalize()}-v0", **rules, **CARDS)
    check_env(env, skip_render_check=True)


@games
def test_every_env_gives_the_same_rows_whatever_its_opponents_read(game):
    name, options = f"cardrl/{game.capitalize()}-v0", {"opponents": "expert", "seat": 0, **CARDS}
    aec, single = started(game, 3, **CARDS), gymnasium.make(name, **options)
    vector = gymnasium.make_vec(name, 1, **options)
    row, rows = single.reset(seed=3)[0], vector.reset(seed=[3])[0]
    for _ in range(30):
        while aec.agent_selection != "player_0":
            aec.step(cardrl.choose("expert", aec))
        assert aec.last()[0]["observation"].tobytes() == row.tobytes() == rows.tobytes()
        assert vector.observation_space.contains(rows)
        aec.step(action := cardrl.choose("greedy", aec))
        row, rows = single.step(action)[0], vector.step(np.array([action]))[0]
        if is_over(aec):
            break


@games
def test_self_play_keeps_its_transitions_small(game):
    play = cardrl.SelfPlay(game, 4, seed=0, transitions=True, rounds=1, **CARDS)
    batch, ended = cardrl.batch(game, 4, seed=0, rounds=1, **CARDS), 0
    play.reset(), batch.reset()
    for _ in range(200):
        step = play.step(actions := batch.sample_actions())
        assert np.array_equal(step.observation, batch.step(actions).observation)
        assert step.transitions.observation.dtype == step.transitions.next_observation.dtype == "i1"
        ended += step.transitions.terminated.sum()
    assert ended and pickle.loads(pickle.dumps(play)).step(batch.sample_actions())[0].dtype == "i1"


@games
def test_it_is_no_rule_so_views_and_replays_are_the_same(game):
    plain, engineered = (played(started(game, **more), limit=30) for more in (CARDS, {}))
    agent, row = plain.agent_selection, plain.last()[0]["observation"]
    assert plain.view(agent) == engineered.view(agent) and plain.rules == engineered.rules
    assert repr(plain) == f"CardEnv({game!r}, encoding='cards')"
    plain.save_replay("game.json")
    assert "encoding" not in Path("game.json").read_text()
    for twin in (
        cardrl.load_replay("game.json").play(**CARDS),
        cardrl.env_from_view(game, plain.view(agent), **CARDS),
        plain.resample(agent),
    ):
        assert np.array_equal(twin.observe(agent)["observation"], row)


@games
@pytest.mark.parametrize("agent", ["greedy", "expert", "search:16", "master"])
def test_the_bots_play_as_they_do_with_features(game, agent):
    plain, engineered = (
        cardrl.evaluate(game, agent, "random", 2, rounds=1, turn_limit=6, **more)
        for more in (CARDS, {})
    )
    assert plain.as_dict() == engineered.as_dict()


class Reader:
    def __init__(self, **declared):
        vars(self).update(declared, seen=set())

    def act(self, observations, masks):
        self.seen.add(observations.dtype.name)
        return masks.argmax(axis=1)


def test_an_agent_gets_the_encoding_that_it_declares_or_else_the_matchs():
    for match, usual in (({}, "float32"), (CARDS, "int8")):
        agents = Reader(**CARDS), Reader(encoding="features"), Reader()
        cardrl.evaluate("kaboo", agents[0], list(agents[1:]), 3, num_players=3, rounds=1, **match)
        assert [agent.seen for agent in agents] == [{"int8"}, {"float32"}, {usual}]


@pytest.mark.parametrize("rules", [{}, {"snap_match": "points", "scoring": "tens"}])
def test_known_snaps_are_offered_alike_in_both(rules):
    class Snapper:
        snap_prompts = "known"

        def act(self, _observations, masks):
            self.offered = getattr(self, "offered", []) + masks.tolist()
            return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)

    agents = Snapper(), Snapper()
    for agent, more in zip(agents, (CARDS, {}), strict=True):
        result = cardrl.evaluate("kaboo", agent, "expert", 60, **rules, **more)
    assert agents[0].offered == agents[1].offered
    assert result.habits["snaps"] > 0 == result.habits["wrong_snaps"]


def test_mistakes_are_named():
    with pytest.raises(CardrlError, match="Did you mean 'cards'"):
        cardrl.batch("skyjo", encoding="card")
    with pytest.raises(CardrlError, match="unknown encoding 'pixels'"):
        cardrl.load_agent(Reader(encoding="pixels"), "skyjo")
    step = cardrl.batch("skyjo", 2, **CARDS).reset()
    with pytest.raises(CardrlError, match=r"'features', which greedy reads.*cardrl.choose"):
        cardrl.load_agent("greedy", "skyjo").act(step.observation, step.action_mask)


@pytest.mark.parametrize("encoding", ["features", "cards"])
@pytest.mark.parametrize(("game", "rules"), EVERY_KIND[::2])
def test_every_number_of_a_reused_row_is_written(game, rules, encoding):
    clean, soiled = (
        cardrl.batch(game, 8, seed=0, copy=False, encoding=encoding, **rules) for _ in range(2)
    )
    steps = clean.reset(), soiled.reset()
    for _ in range(50):
        for step, filler in zip(steps, (0, 77), strict=True):
            step.observation[:] = step.action_mask[:] = filler
        actions = clean.sample_actions()
        assert all(map(np.array_equal, clean.step(actions), soiled.step(actions)))
