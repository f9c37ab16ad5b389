"""A user's own agent gets the right figure, and learns nothing that its seat cannot know."""

import json
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import cardrl
from tests.helpers import ByExpert, is_over, played, started


class Spy:
    """Notes the deal behind each key, by the two cards and the discard that it was shown."""

    def __init__(self):
        self.keys, self.seats_in_play = {}, []

    def decide(self, seats):
        views = [seat.view() for seat in seats]
        self.seats_in_play.append({view["seat"] for view in views})
        for seat, view in zip(seats, views, strict=True):
            if seat.new_game:
                deal = seats._source.dispatcher.tables.records["seed"][seat.key // 2]
                self.keys.setdefault(int(deal), {})[view["seat"]] = seat.key
        return cardrl.load_agent("greedy", "kaboo").act(seats.observations, seats.action_masks)


def test_a_match_neither_plays_two_games_of_a_deal_together_nor_links_them_by_key():
    result = cardrl.evaluate("kaboo", spy := Spy(), "expert", 100, rounds=1)
    assert result.deal_win_rates.tolist() == (
        cardrl.evaluate("kaboo", "greedy", "expert", 100, rounds=1).deal_win_rates.tolist()
    )
    order = [seats.pop() for seats in spy.seats_in_play if len(seats) == 1]
    assert order == sorted(order) and len(order) == len(spy.seats_in_play)
    first, second = np.array([[keys[0], keys[1]] for keys in spy.keys.values()]).T
    assert len(set(second - first)) > 25 and abs(np.corrcoef(first, second)[0, 1]) < 0.5


@pytest.mark.parametrize("n", [2, 3])
def test_a_further_entrant_changes_no_other_pairs_result(n):
    def rate(agents):
        standings = cardrl.tournament("kaboo", agents, 60, rounds=1, num_players=n)
        return standings.win_rates[standings.agents.index("warm")][standings.agents.index("hot")]

    pair = {
        name: cardrl.load_agent("expert", "kaboo", temperature=temperature)
        for name, temperature in (("warm", 2.0), ("hot", 3.0))
    }
    assert rate(pair) == rate({"random": "random"} | pair) == rate(pair | {"greedy": "greedy"})


def test_renaming_an_agent_changes_no_result():
    def margins(name):
        spy = Spy()
        spy.name = name
        rules = {"rounds": 1, "turn_limit": 4}
        alone = cardrl.evaluate("kaboo", spy, "random", 20, **rules)
        other = ByExpert("kaboo")
        other.name = name
        mixed = cardrl.evaluate("kaboo", "greedy", [other, "random"], 9, num_players=3, **rules)
        return alone.score_margin, mixed.score_margin

    assert margins("a") == margins("z")


def test_every_result_names_the_rules_that_differ_from_an_agents_training():
    agent = ByExpert("kaboo")
    agent.trained_rules = {"hand_size": 3, "rounds": 1}
    for found in (
        result := cardrl.evaluate("kaboo", "greedy", agent, 2, rounds=1),
        cardrl.tournament("kaboo", [agent, "greedy"], 2, rounds=1),
        cardrl.compare("kaboo", {"mine": [agent]}, "greedy", 2, rounds=1),
    ):
        assert found.training_rules == {"ByExpert": {"hand_size": 3}}
        assert "ByExpert was trained under other rules: hand_size=3." in str(found)
    assert result.as_dict()["training_rules"] == result.training_rules
    assert "trained" not in str(cardrl.evaluate("kaboo", agent, "greedy", 2, **agent.trained_rules))


def test_two_agents_of_one_class_stay_two_players():
    result = cardrl.evaluate(
        "skyjo", ByExpert("skyjo"), ByExpert("skyjo"), 2, replays="o", rounds=1
    )
    names = ["ByExpert", "ByExpert (2)"]
    assert [result.agent, result.opponent] == names
    assert list(cardrl.review("o", ByExpert("skyjo")).players) == names


def test_the_loss_per_decision_does_not_depend_on_the_prompts():
    judge, errors = ByExpert("kaboo"), []
    for prompts in ("all", "known"):
        cardrl.evaluate("kaboo", "greedy", "expert", 6, replays=prompts, snap_prompts=prompts)
        errors.append(cardrl.review(prompts, judge).players["greedy"])
    assert errors[0].decisions == errors[1].decisions > 0
    assert errors[0].loss_per_decision == pytest.approx(errors[1].loss_per_decision, rel=0.02)


def test_eval_samples_the_first_agent_at_a_temperature(cli):
    words = "eval kaboo expert greedy --games 40 --json --temperature"
    hot, cold = (json.loads(cli(*words.split(), t).out) for t in (5, 0))
    sampled = cardrl.load_agent("expert", "kaboo", temperature=5)
    assert hot["score_margin"] == cardrl.evaluate("kaboo", sampled, "greedy", 40).score_margin
    assert cold["score_margin"] == cardrl.evaluate("kaboo", "expert", "greedy", 40).score_margin
    assert hot["agent"] == "expert" and hot["score_margin"] < cold["score_margin"]


class Sloppy:
    """Every fourth answer is no action at all, and every fourth a masked one."""

    answers = 0

    def act(self, rows, masks):
        turns = (self.answers + np.arange(len(masks))) % 4
        self.answers += len(masks)
        return np.select([turns == 0, turns == 1], [-1, masks.argmin(1)], masks.argmax(1))


def test_a_match_can_go_on_after_illegal_answers_and_counts_them(cli):
    result = cardrl.evaluate("skyjo", Sloppy(), "greedy", 10, illegal="substitute", replays="o")
    assert result.illegal_rate == pytest.approx(0.5, abs=0.01) and not result.opponent_illegal_rate
    assert result.as_dict()["illegal_rate"] == result.illegal_rate and "illegal" in str(result)
    assert all(is_over(cardrl.load_replay(path).play()) for path in Path("o").iterdir())
    words = ("eval", "skyjo", "greedy", "greedy", "--games", 2, "--json")
    assert "illegal_rate" not in cli(*words).out
    assert json.loads(cli(*words, "--illegal", "substitute").out)["illegal_rate"] == 0


def test_a_match_substitutes_the_move_that_an_env_does():
    class Stubborn:
        def act(self, rows, masks):
            return masks.argmin(axis=1)

    agent = Stubborn()
    cardrl.evaluate("skyjo", agent, agent, 2, illegal="substitute", replays="o", rounds=1)
    replay = cardrl.load_replay("o/deal00000-seat0.json")
    env = started("skyjo", replay.seed, illegal="substitute", rounds=1)
    with pytest.warns(UserWarning, match="replaced"):
        while not is_over(env):
            env.step(env.last()[0]["action_mask"].argmin())
    assert list(env.table.actions) == replay.actions


class BlindSnapper:
    def act(self, rows, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


def test_blind_snaps_are_noticed_in_an_opponents_seat():
    envs = gymnasium.make_vec("cardrl/Kaboo-v0", 4, opponents=BlindSnapper(), turn_limit=3)
    _, info = envs.reset(seed=0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(150):
            *_, info = envs.step(info["action_mask"].argmax(axis=1))
    assert ["BlindSnapper keeps snapping" in str(each.message) for each in caught] == [True]


def test_compare_takes_agents_of_any_kind_and_counts_each_once():
    warm = [cardrl.load_agent("expert", "kaboo", seed=s, temperature=0.5) for s in range(3)]
    groups = {"warm": warm, "bots": ["greedy", "random"]}
    comparison = cardrl.compare("kaboo", groups, "greedy", games=100, rounds=1)
    rates = [cardrl.evaluate("kaboo", each, "greedy", 100, rounds=1).win_rate for each in warm]
    report = json.loads(json.dumps(comparison.as_dict()))
    assert report["groups"][0]["win_rates"] == rates and len(set(rates)) > 1
    assert report["too_few_seeds"] == ["bots"] and "rounds=1" in str(comparison)
    for repeated in ([], [warm[0], warm[0]], ["greedy", "greedy"]):
        with pytest.raises(cardrl.CardrlError, match="a different agent for each"):
            cardrl.compare("kaboo", {"same": repeated})


def test_each_agent_asked_at_an_env_has_its_own_first_decision():
    class Greeter:
        def decide(self, seats):
            self.greeted = seats[0].new_game
            return [seats[0].legal_actions[0]]

    env, one, other = played(started("skyjo"), limit=4), Greeter(), Greeter()
    for agent in (one, other, one):
        cardrl.choose(agent, env)
    assert (one.greeted, other.greeted) == (False, True)
