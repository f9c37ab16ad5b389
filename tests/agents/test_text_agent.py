"""A seat for a language model."""

import re

import gymnasium
import pytest

import cardrl
from tests.helpers import played, started

SHORT = {"rounds": 1, "turn_limit": 2}


def first_move(prompt):
    return re.search("Your legal moves:\n(.*)", prompt)[1]


class First:
    def act(self, observations, masks):
        return masks.argmax(axis=1)


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_prompts_come_in_batches_and_the_answers_are_played(game):
    sizes = []

    def reply(prompts):
        sizes.append(len(prompts))
        return [f"Let me think.\nMove: {first_move(prompt)}" for prompt in prompts]

    results = [
        cardrl.evaluate(game, agent, "greedy", 8, **SHORT)
        for agent in (cardrl.TextAgent(reply), First())
    ]
    assert max(sizes) > 1 and results[0].mean_round_score == results[1].mean_round_score


def test_an_answer_with_no_move_ends_a_match_unless_it_is_substituted():
    agent = cardrl.TextAgent(lambda prompts: ["I resign"] * len(prompts), name="sulky")
    with pytest.raises(cardrl.AgentError, match="sulky made an illegal move"):
        cardrl.evaluate("skyjo", agent, "greedy", 2, **SHORT)
    assert (
        cardrl.evaluate("skyjo", agent, "greedy", 2, illegal="substitute", **SHORT).illegal_rate
        == 1
    )


@pytest.mark.parametrize("answers", ["3", None, [], [3], ["flip 3", "flip 4"]])
def test_a_reply_of_the_wrong_shape_is_named(answers):
    with pytest.raises(cardrl.AgentError, match="a text for each of 1 prompts"):
        cardrl.choose(cardrl.TextAgent(lambda _: answers), started("skyjo"))


@pytest.mark.parametrize("memory", ["tracked", "none"])
def test_a_seat_has_the_envs_words(memory):
    env = played(started("kaboo", memory=memory), limit=12)

    class Reader:
        def decide(self, seats):
            assert seats[0].describe() == env.describe(env.agent_selection)
            return [seats[0].parse_move(first_move(seats[0].describe()))]

    assert cardrl.choose(Reader(), env) == cardrl.choose(First(), env)


def test_the_gymnasium_env_is_played_in_words_to_its_end():
    env = gymnasium.make("cardrl/Kaboo-v0", **SHORT).unwrapped
    env.reset(seed=0)
    while "Your legal moves" in (prompt := env.describe()):
        over = env.step(env.parse_move(first_move(prompt)))[2]
    assert over and "The game is over" in prompt
