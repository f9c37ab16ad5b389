"""Temperatures and pools, wherever an agent goes."""

import copy
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest

import cardrl
from cardrl.agents.loading import identity_of, load_player, names_code
from cardrl.core.registry import get_game
from tests.helpers import decisions, is_over, started

KABOO = get_game("kaboo")
DRAW = 0
SHORT = {"rounds": 2, "turn_limit": 3}


class Witness:
    """Draws and keeps a card in each turn, and notes each seat of a game at which it is asked."""

    def __init__(self, **declared):
        vars(self).update(declared)
        self.sizes, self.games, self.current = set(), [], {}

    def decide(self, seats):
        self.sizes.add(seats.observations.shape[1])
        for seat in seats:
            if seat.new_game:
                self.current[seat.key] = []
                self.games.append(self.current[seat.key])
            self.current[seat.key].append(seat.view()["round"])
        return np.where(seats.action_masks[:, DRAW], DRAW, 4)


class PassingOn:
    def __init__(self, agent):
        self.decide = agent.decide


def played_out(agent, env):
    while not is_over(env):
        env.step(cardrl.choose(agent, env))
    return bytes(env.table.actions)


@pytest.mark.parametrize("door", ["match", "list", "passed on", "choose", "opponents"])
def test_a_member_keeps_its_seat_for_a_whole_game_and_reads_its_own_observations(door):
    rare, common = Witness(encoding="cards"), Witness(memory="none")
    pool = cardrl.Pool([rare, cardrl.Pool([common])], [1, 3])
    rules = SHORT | {"snapping": False, "num_players": 3}
    if door == "choose":
        for seed in range(20):
            played_out(pool, started("kaboo", seed, **rules))
    elif door == "opponents":
        play = cardrl.SelfPlay("kaboo", 30, seed=0, opponents=[pool, pool], **rules)
        step = play.reset()
        while not step.terminated.any():
            step = play.step(np.where(step.action_mask[:, DRAW], DRAW, 4))
    else:
        agent = PassingOn(cardrl.load_agent(pool, "kaboo")) if door == "passed on" else pool
        lineup = (Witness(), [pool, Witness()]) if door == "list" else (agent, Witness())
        cardrl.evaluate("kaboo", *lineup, 60, **rules)
    games = [rounds for rounds in rare.games + common.games if 2 in rounds]
    assert len(games) == 60 and all(Counter(rounds) == {1: 6, 2: 6} for rounds in games)
    assert 2 * len(rare.games) < len(common.games) < 8 * len(rare.games)
    assert rare.sizes == {KABOO.layout(3, "tracked", "cards").size}
    assert common.sizes == {KABOO.layout(3, "none").size}


def test_a_match_with_a_pool_is_repeatable_and_names_its_members():
    pool = cardrl.Pool(["random", "expert@2"])
    first, again = (cardrl.evaluate("skyjo", pool, "greedy", 40, **SHORT) for _ in range(2))
    assert first == again and first.agent == "Pool(random, expert@2)"


def test_a_pool_has_no_move_for_a_bare_observation():
    with pytest.raises(cardrl.CardrlError, match=r"cardrl\.choose"):
        cardrl.load_agent(cardrl.Pool(["greedy"]), "skyjo").act(*decisions("skyjo"))


def test_a_name_with_a_temperature_is_the_agent_at_that_temperature():
    seen = decisions("skyjo")
    named = cardrl.load_agent("expert@0.5", "skyjo", seed=1)
    given = cardrl.load_agent("expert", "skyjo", seed=1, temperature=0.5)
    best = cardrl.load_agent("expert@0", "skyjo")
    assert np.array_equal(moves := named.act(*seen), given.act(*seen))
    assert (moves != best.act(*seen)).any()
    assert named.value_unit == "points"
    assert np.array_equal(named.action_values(*seen), best.action_values(*seen))
    assert identity_of("Expert@.5") == identity_of("expert@0.5") != identity_of("expert")
    assert names_code("my.py:Agent@1") and not names_code("master:deep@1")


@pytest.mark.parametrize(
    ("spec", "temperature", "message"),
    [
        ("expert@1", 2, "cannot also be given 2"),
        ("expert@-1", None, "temperature must be a number from 0"),
        ("expert@hot", None, "Did you mean 'expert'"),
        ("greedy@1", None, "cannot sample"),
    ],
)
def test_a_bad_temperature_is_refused(spec, temperature, message):
    with pytest.raises(cardrl.CardrlError, match=message):
        cardrl.load_agent(spec, "skyjo", temperature=temperature)


def test_a_path_that_exists_with_its_at_sign_is_that_path():
    Path("expert@1").write_bytes(get_game("skyjo").master.weights(2).read_bytes())
    options = get_game("skyjo").options.parse({})
    for spec, temperature in [("expert@1", 0), (Path("expert@1"), 0), ("expert@1@3", 3)]:
        player = load_player(spec, get_game("skyjo"), options)
        assert (player.unit, player.temperature) == ("win", temperature)


@pytest.mark.parametrize("method", ["probabilities", "action_values"])
def test_a_nan_is_never_played(method):
    agent = type("Broken", (), {"act": print, method: lambda _, __, masks: masks * np.nan})()
    with pytest.raises(cardrl.AgentError, match="hold NaN"):
        cardrl.choose(cardrl.load_agent(agent, "kaboo", temperature=1), started("kaboo"))


@pytest.mark.parametrize("copied", [cardrl.CardEnv.clone, copy.deepcopy])
def test_rollouts_from_copies_of_an_env_differ_and_are_repeatable(copied):
    def rollouts():
        env = started("skyjo", 3, **SHORT)
        copies = [copied(env), copied(env), copied(copied(env))]
        return [played_out("random", each) for each in (*copies, env)]

    found = rollouts()
    assert len(set(found)) == 4 and rollouts() == found
    assert found[-1] == played_out("random", started("skyjo", 3, **SHORT))


def test_a_sampling_agent_that_is_given_as_an_object_draws_afresh_in_each_game():
    mixed, moves = copy.copy(cardrl.solve("kaboo", preset="mini")), defaultdict(set)
    mixed.temperature = 1e6
    for seed in range(200):
        env = started("kaboo", seed, preset="mini")
        moves[env.last()[0]["observation"].tobytes()].add(cardrl.choose(mixed, env))
    assert max(map(len, moves.values())) > 1


@pytest.mark.parametrize("name", ["equilibrium", "expert"])
def test_an_agent_that_passes_on_the_wrong_encoding_is_told_so(name):
    inner = cardrl.load_agent(name, "kaboo", preset="mini", temperature=0)
    wrong = "cards" if name == "expert" else "features"
    with pytest.raises(cardrl.AgentError, match=f'declare encoding = "{inner.encoding}"'):
        cardrl.evaluate("kaboo", PassingOn(inner), "greedy", 2, preset="mini", encoding=wrong)
