"""Exact answers on small games."""

import numpy as np
import pytest

import cardrl
from cardrl import CardrlError
from cardrl.solver import tree
from tests.games.lockstep import KABOO_NAMES
from tests.helpers import is_over, started
from tests.reference.best_response import best_response


def deck(cards):
    return {name: cards.split().count(name) for name in KABOO_NAMES}


MINI = {"preset": "mini"}
OTHER = {"rounds": 1, "turn_limit": 1, "hand_size": 2, "call_bonus": 2, "call_penalty": 7}
POWERS = OTHER | {"deck": deck("3 3 3 3 KB KB"), "peeks": 1, "snapping": False}
SNAPS = OTHER | {"deck": deck("JOKER JOKER 4 4 4 4"), "peeks": 1, "snap_prompts": "known"}
SNAPS |= {"take_discard": False}


@pytest.mark.slow
def test_mini_has_the_known_values():
    solution = cardrl.solve("kaboo", **MINI)
    assert solution.value == pytest.approx(-0.8206, abs=0.003)
    assert solution.information_sets == 13_097 and 0 <= solution.exploitability <= 0.002
    assert cardrl.exploitability("kaboo", "equilibrium", **MINI) == solution.exploitability
    assert cardrl.exploitability("kaboo", "random", **MINI) == pytest.approx(8.298787, abs=1e-6)
    assert cardrl.exploitability("kaboo", "greedy", **MINI) == pytest.approx(3.561111, abs=1e-6)
    assert cardrl.solve("kaboo", reward="win", memory="none", **MINI) is solution


class Counter:
    """Plays by its seat and by how many decisions it has made, which no observation shows."""

    def __init__(self):
        self.made = {}

    def decide(self, seats):
        actions = []
        for seat in seats:
            made = self.made[seat.key] = 0 if seat.new_game else self.made[seat.key] + 1
            actions.append(self.pick(seat.legal_actions, made + seat.view()["seat"]))
        return actions

    @staticmethod
    def pick(legal, number):
        return legal[-number % len(legal)]


class MixedCounter(Counter):
    """Plays as `Counter` half of the time, and otherwise its first action."""

    def probabilities_at(self, seats):
        choices = np.eye(seats.action_masks.shape[1])
        return (choices[self.decide(seats)] + choices[seats.action_masks.argmax(axis=1)]) / 2


def as_counter(game, made):
    return {Counter.pick(game.legal(), made + game.actor): 1}


def as_mixed_counter(game, made):
    (counted,), first = as_counter(game, made), game.legal()[0]
    return {first: 1} if counted == first else {first: 0.5, counted: 0.5}


def as_random(game, _made):
    return dict.fromkeys(game.legal(), 1 / len(game.legal()))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "policy", "rules"),
    [
        ("random", as_random, POWERS),
        ("random", as_random, SNAPS),
        ("greedy", lambda game, _made: {game.greedy(): 1}, POWERS),
        (Counter(), as_counter, POWERS),
        (MixedCounter(), as_mixed_counter, SNAPS),
    ],
)
def test_a_plain_best_response_on_the_reference_wins_the_same(agent, policy, rules):
    dealers = (1,) if isinstance(agent, str) else (0, 1)
    expected = [best_response(policy, seat, d, **rules) for seat in (0, 1) for d in dealers]
    temperature = 1 if isinstance(agent, MixedCounter) else None
    found = cardrl.exploitability("kaboo", agent, temperature=temperature, **rules)
    assert found == pytest.approx(np.mean(expected), abs=1e-9)


class Relayed:
    """Hides that an agent is the solution, so that it is asked as in a match."""

    memory, encoding = "tracked", "cards"

    def __init__(self, solution):
        self.decide, self.probabilities_at = solution.decide, solution.probabilities_at


@pytest.mark.slow
def test_the_equilibrium_plays_what_was_solved_from_either_seat():
    solution = cardrl.solve("kaboo", **SNAPS)
    asked = cardrl.exploitability("kaboo", Relayed(solution), temperature=1, **SNAPS)
    assert asked == pytest.approx(solution.exploitability, abs=1e-5) and asked < 0.002


def test_the_equilibrium_is_an_agent_for_its_own_game_only():
    result = cardrl.evaluate("kaboo", "equilibrium", "greedy", 400, **MINI)
    assert 0 < result.score_margin_ci[0] < 3.561111
    solution, env = cardrl.solve("kaboo", **MINI), started("kaboo", memory="none", **MINI)
    while not is_over(env):
        env.step(cardrl.choose(solution, env))
    with pytest.raises(CardrlError, match="solved with another call_bonus"):
        cardrl.load_agent(solution, "kaboo", call_bonus=6, **MINI)
    with pytest.raises(CardrlError, match="not in the solved game"):
        cardrl.choose(solution, started("kaboo", options={"totals": [3, 0]}, **MINI))


@pytest.mark.parametrize(("target", "value"), [("random", 8.298787), ("greedy", 3.561111)])
def test_a_best_response_wins_the_exploitability_exactly_and_in_a_match(target, value):
    response = cardrl.best_response("kaboo", target, **MINI)
    assert cardrl.exact_value("kaboo", response, target, **MINI) == pytest.approx(value, abs=1e-6)
    assert cardrl.exact_value("kaboo", target, response, **MINI) == pytest.approx(-value, abs=1e-6)
    match = cardrl.evaluate("kaboo", response, target, 2000, **MINI)
    assert abs(match.score_margin - value) < np.ptp(match.score_margin_ci)


def test_a_best_response_plays_well_where_its_target_never_leads():
    response = cardrl.best_response("kaboo", "greedy", **MINI)
    exact = cardrl.exact_value("kaboo", response, "random", **MINI)
    match = cardrl.evaluate("kaboo", response, "random", 2000, **MINI)
    assert exact > 4 and abs(match.score_margin - exact) < np.ptp(match.score_margin_ci)


@pytest.mark.slow
@pytest.mark.parametrize("rules", [POWERS, SNAPS])
def test_a_best_response_knows_which_seat_its_target_holds(rules):
    response = cardrl.best_response("kaboo", Counter(), **rules)
    expected = pytest.approx(cardrl.exploitability("kaboo", Counter(), **rules))
    assert cardrl.exact_value("kaboo", response, Counter(), **rules) == expected
    assert cardrl.exact_value("kaboo", Relayed(response), Counter(), **rules) == expected


def test_a_pools_value_is_the_weighted_sum_of_its_members():
    members, weights = ["random", "greedy", "expert@2", Counter()], [0.1, 0.2, 0.3, 0.4]
    values = [cardrl.exact_value("kaboo", member, "expert", **POWERS) for member in members]
    pool = cardrl.Pool(members, weights)
    exact = cardrl.exact_value("kaboo", pool, "expert", **POWERS)
    assert exact == pytest.approx(np.dot(weights, values), abs=1e-9)
    match = cardrl.evaluate("kaboo", pool, "expert", 2000, **POWERS)
    assert abs(match.score_margin - exact) < np.ptp(match.score_margin_ci)
    alone = [cardrl.exploitability("kaboo", member, **POWERS) for member in members]
    assert 0 < cardrl.exploitability("kaboo", pool, **POWERS) < np.dot(weights, alone)


class Uniform:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def act(self, _observations, masks):
        return (masks * self.rng.random(masks.shape)).argmax(axis=1)

    def probabilities(self, _observations, masks):
        return masks / masks.sum(axis=1, keepdims=True)


def test_an_agent_that_draws_at_random_needs_a_temperature():
    for agent in (Uniform(), "search"):
        with pytest.raises(CardrlError, match="probabilities are not known"):
            cardrl.exploitability("kaboo", agent, **POWERS)
    told = cardrl.exploitability("kaboo", Uniform(), temperature=1, **POWERS)
    assert told == pytest.approx(cardrl.exploitability("kaboo", "random", **POWERS))


def test_probabilities_of_illegal_actions_are_refused():
    agent = Uniform()
    agent.probabilities = lambda _observations, masks: masks + 0.01
    with pytest.raises(CardrlError, match="illegal action"):
        cardrl.exploitability("kaboo", agent, temperature=1, **POWERS)


@pytest.mark.parametrize(
    ("game", "rules", "message"),
    [
        ("skyjo", {"rounds": 1, "columns": 1}, "no version that is small enough to solve"),
        ("kaboo", {}, "set num_players=2 and rounds=1"),
        ("kaboo", MINI | {"num_players": 3, "deck": {}}, "set num_players=2"),
        ("kaboo", {"rounds": 1}, "set snapping=False"),
        ("kaboo", MINI | {"deck": {}}, "50,000 different deals: lower turn_limit"),
        ("kaboo", MINI | {"turn_limit": 3}, "20,000,000 nodes: lower turn_limit"),
    ],
)
def test_a_larger_game_is_refused_without_a_walk(game, rules, message, monkeypatch):
    monkeypatch.setattr(tree.Tree, "_walk", None)
    with pytest.raises(CardrlError, match=message):
        cardrl.solve(game, **rules)


@pytest.mark.slow
def test_small_is_large_enough():
    options = cardrl.env("kaboo", preset="small").table.options
    walked = tree.Tree(cardrl.env("kaboo").table.game, tree.as_solved(options))
    assert sum(map(len, walked.information_sets)) >= 200_000
