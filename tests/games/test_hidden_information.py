"""Nothing reveals what a seat cannot know, and copies keep exactly what they should."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest

import cardrl
from tests.helpers import (
    CARDS_VARIANTS,
    KABOO_PASS,
    VARIANTS,
    known_to,
    legal,
    played,
    positions,
    snapshot,
    started,
    tampered,
)

variants = pytest.mark.parametrize(("game", "rules"), VARIANTS)
both_encodings = pytest.mark.parametrize(("game", "rules"), VARIANTS + CARDS_VARIANTS)
encodings = pytest.mark.parametrize("encoding", ["features", "cards"])


@both_encodings
def test_unseen_cards_change_nothing_that_a_seat_gets(game, rules):
    rng, changed = np.random.default_rng(0), 0
    for env in positions(started(game, render_mode="ansi", **rules), limit=500):
        seat = int(rng.integers(len(env.agents)))
        env._renderer._seat = seat
        twin, agent = tampered(env, seat, rng), f"player_{seat}"
        assert known_to(twin, agent) == known_to(env, agent)
        assert twin.render() == env.render()
        changed += not np.array_equal(twin.state(), env.state())
    assert changed > 50


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_picture_shows_unseen_cards_only_when_asked_to(game):
    for seat, same in ((1, True), ("all", False)):
        env = played(started(game, render_mode="rgb_array", render_seat=seat), limit=25)
        twin = tampered(env, 1, np.random.default_rng(0))
        assert np.array_equal(twin.render(), env.render()) == same


@encodings
def test_with_known_prompts_a_seats_own_decisions_leak_nothing(encoding):
    rng = np.random.default_rng(0)
    for env in positions(started("kaboo", num_players=3, snap_prompts="known", encoding=encoding)):
        agent = env.agent_selection
        assert known_to(tampered(env, int(agent[-1]), rng), agent) == known_to(env, agent)


@pytest.mark.parametrize("memory", ["tracked", "none"])
@encodings
def test_a_sealed_claim_shows_nowhere_until_the_poll_closes(memory, encoding):
    compared = 0
    for env in positions(
        started("kaboo", num_players=4, memory=memory, encoding=encoding, render_mode="ansi"),
        limit=300,
    ):
        if env.view("player_0")["phase"] == "snap":
            passed, claimed = env.clone(), env.clone()
            passed.step(KABOO_PASS)
            claimed.step(legal(env)[-1])
            if (claimed.table.records["claims"] >= 0).any():
                compared += 1
                assert [known_to(passed, a) for a in env.agents] == [
                    known_to(claimed, a) for a in env.agents
                ]
                assert passed.render() == claimed.render()
                if memory == "tracked":
                    assert claimed.view("player_2") == env.view("player_2")
                    before, after = (e.observe("player_2")["observation"] for e in (env, claimed))
                    assert np.array_equal(before, after)
    assert compared > 50


@variants
def test_the_true_cards_are_each_slots_and_change_nothing_that_a_seat_gets(game, rules):
    rules = rules | {"encoding": "cards"}
    env = started(game, 5, **rules)
    batch = cardrl.batch(game, seed=[5], **rules)
    play, unasked = (cardrl.SelfPlay(game, seed=[5], **rules) for _ in range(2))
    steps = [tables.reset() for tables in (batch, play, unasked)]
    names, hidden = list(env.table.game.cards), 0
    while not steps[0].terminated[0] and len(env.table.actions) < 120:
        view, actor = env.table.view(None), env.table.actor
        hands = view["grids" if game == "skyjo" else "hands"]
        codes = [[names.index(card) if card in names else 16 for card in hand] for hand in hands]
        assert batch.true_cards()[0].tolist() == codes[actor:] + codes[:actor]
        assert np.array_equal(play.true_cards(), batch.true_cards())
        assert np.array_equal(batch.state()[0], env.state())
        assert all(np.array_equal(step.observation, steps[2].observation) for step in steps)
        hidden += (env.layout.read(steps[0].observation, "slots.card") == 15).sum()
        actions = batch.sample_actions()
        env.step(int(actions[0]))
        steps = [tables.step(actions) for tables in (batch, play, unasked)]
    assert hidden > 50


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_unseen_cards_change_no_move_of_a_pool_or_a_sampled_agent(game):
    rng, pool = np.random.default_rng(0), cardrl.Pool(["expert@3", "random", "greedy"])
    for env in positions(started(game), limit=60):
        twins = env.clone(), tampered(env, env.table.actor, rng)
        assert len({cardrl.choose(cardrl.load_agent(pool, game), twin) for twin in twins}) == 1


def test_unseen_cards_change_no_move_of_a_best_response():
    response = cardrl.best_response("kaboo", "greedy", preset="mini")
    for seed in range(10):
        for env in positions(started("kaboo", seed, preset="mini"), limit=4):
            if env.view("player_0")["phase"] != "over":
                twin = env.resample(env.agent_selection, seed)
                assert cardrl.choose(response, twin) == cardrl.choose(response, env)


@variants
def test_copies_play_on_alike_and_apart(game, rules):
    phases = set()
    for env in positions(started(game, **rules), limit=400):
        if (phase := env.view("player_0")["phase"]) not in phases:
            phases.add(phase)
            before = snapshot(env)
            twins = [env.clone(), copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
            assert all(snapshot(twin) == before for twin in twins)
            first, *others = (snapshot(played(twin, limit=80)) for twin in twins)
            assert others == [first, first] and first != before
            assert snapshot(env) == before
    assert len(phases) >= 4


def test_every_kaboo_phase_can_be_copied_and_resampled():
    phases = set()
    for env in positions(played(started("kaboo", rounds=40, num_players=3), limit=1), limit=2500):
        if (phase := env.view("player_0")["phase"]) not in phases:
            phases.add(phase)
            assert snapshot(pickle.loads(pickle.dumps(env))) == snapshot(env)
            for agent in env.agents:
                assert known_to(env.resample(agent, 0), agent) == known_to(env, agent)
    assert phases == set(env.table.game.phases) - {"over"}


def test_a_finished_game_and_a_batch_can_be_copied():
    env = played(started("kaboo"))
    assert snapshot(copy.deepcopy(env)) == snapshot(env) == snapshot(env.clone())
    assert env.resample("player_0", 1).view("player_0") == env.view("player_0")
    batch = cardrl.batch("kaboo", 4, seed=0, num_threads=2)
    batch.reset()
    batch.step(batch.sample_actions())
    twin = pickle.loads(pickle.dumps(batch))
    assert np.array_equal(*(each.step(each.sample_actions()).observation for each in (batch, twin)))


@variants
def test_a_resample_keeps_what_is_known_and_nothing_of_the_truth(game, rules):
    rng = np.random.default_rng(0)
    for move, env in enumerate(positions(started(game, **rules), limit=300)):
        seat = int(rng.integers(len(env.agents)))
        agent = f"player_{seat}"
        world = env.resample(agent, 7)
        assert known_to(world, agent) == known_to(env, agent)
        assert (
            tampered(env, seat, rng).resample(agent, 7).table.records.tobytes()
            == world.table.records.tobytes()
        )
        assert not np.array_equal(env.resample(agent, 8).state(), world.state())
        if move % 100 == 0:
            assert played(world).view(agent)["phase"] == "over"


def test_a_resample_forgets_stacked_decks_and_the_moves_made():
    env = started("kaboo", options={"decks": [[], ["JOKER", "JOKER"]], "dealer": 1}, snapping=False)
    env.step(2)
    world = env.resample("player_0", 0)
    assert not world.table.actions
    for each in (env, world):
        each.step(0)
        each.step(4)
    assert env.view("player_0")["hands"][0][:2] == ["JOKER", "JOKER"]
    assert world.view("player_0")["hands"][0][:2] != ["JOKER", "JOKER"]


def test_a_resample_draws_hidden_cards_in_proportion_to_the_unseen():
    env, draws = started("kaboo"), 3000
    unseen = env.layout.read(env.observe("player_0")["observation"], "table.unseen")
    found = Counter(
        env.resample("player_0", seed).table.view(None)["hands"][1][0] for seed in range(draws)
    )
    expected = draws * unseen / unseen.sum()
    assert (
        np.abs([found[name] for name in env.table.game.cards] - expected) <= 4 * np.sqrt(expected)
    ).all()


def test_a_resample_redraws_the_others_claims_and_keeps_the_seats_own():
    env = started("kaboo", options={"dealer": 2}, num_players=3)
    env.step(6)
    env.step(7)
    claims = [env.resample("player_0", seed).table.records["claims"][0] for seed in range(200)]
    assert {int(claim[0]) for claim in claims} == {2}
    assert {int(claim[1]) for claim in claims} == {-1, 8, 9}


class Recorder:
    """Rebuilds a seat's tracked knowledge from its `memory="none"` observations alone."""

    def __init__(self, layout):
        self.layout, self.cards, self.held = layout, {}, 0

    def see(self, observation):
        def read(name):
            values = self.layout.read(observation, f"slots.{name}")
            return values.reshape(-1, *values.shape[2:]).tolist()

        cards = {}
        columns = map(read, ("filled", "origin", "was_held", "kind", "seen_by"))
        for place, (filled, origin, was_held, kind, seen_by) in enumerate(
            zip(*columns, strict=True)
        ):
            if filled:
                old = self.cards[origin - 1] if origin else self.held if was_held else (0, [0] * 5)
                cards[place] = (kind or old[0], np.maximum(old[1], seen_by).tolist())
        taken = self.layout.read(observation, "table.phase")[2]
        others = [taken * (k < len(read("filled")) // 8 - 1) for k in range(5)]
        self.cards = cards
        self.held = (1 + self.layout.read(observation, "table.offer").argmax(), others)


@pytest.mark.parametrize("n", [2, 3, 6])
@pytest.mark.parametrize("snapping", [True, False])
def test_forgetful_observations_add_up_to_tracked_memory(n, snapping):
    rules = {"num_players": n, "snapping": snapping, "rounds": 3}
    tracked, forgetful = (started("kaboo", n, memory=m, **rules) for m in ("tracked", "none"))
    recorders = {agent: Recorder(forgetful.layout) for agent in tracked.agents}
    shown_less = 0
    for env in positions(tracked, limit=600):
        for action in env.table.actions[len(forgetful.table.actions) :]:
            forgetful.step(action)
        agent = env.agent_selection
        full, brief = env.observe(agent), forgetful.observe(agent)
        assert np.array_equal(full["action_mask"], brief["action_mask"])
        assert known_to(forgetful, agent) == known_to(forgetful, agent)
        recorders[agent].see(brief["observation"])
        filled, kinds = (
            env.layout.read(full["observation"], f"slots.{f}").ravel() for f in ("filled", "kind")
        )
        seen_by = env.layout.read(full["observation"], "slots.seen_by").reshape(-1, 5).tolist()
        assert recorders[agent].cards == {p: (kinds[p], seen_by[p]) for p in np.flatnonzero(filled)}
        shown_less += (
            forgetful.layout.read(brief["observation"], "slots.known").sum() < (kinds > 0).sum()
        )
    assert shown_less > 20


def test_a_forgetful_seat_sees_each_look_once():
    env = started("kaboo", options={"decks": [["A", "2"]], "dealer": 1}, memory="none")
    assert env.view("player_0")["hands"][0][:2] == ["A", "2"]
    env.step(KABOO_PASS)
    env.step(KABOO_PASS)
    assert env.view("player_0")["hands"][0][:2] == ["hidden", "hidden"]
    assert env.layout.read(env.last()[0]["observation"], "table.unseen").sum() == 53
