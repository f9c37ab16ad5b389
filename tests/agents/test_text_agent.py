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


def test_an_illegal_answer_is_asked_again_with_the_reason_and_all_is_kept():
    answers = [None, "Move: call", "Move: flip slot 3"]
    for retries in (1, 2, 9):
        script = iter(answers)
        agent = cardrl.TextAgent(lambda _, script=script: [next(script)], retries=retries)
        if retries == 1:
            with pytest.raises(cardrl.AgentError, match="illegal move"):
                cardrl.choose(agent, started("skyjo"))
        else:
            assert cardrl.choose(agent, started("skyjo")) == 15
        assert [each.answer for each in agent.transcript] == answers[: retries + 1]
    first, second, third = agent.transcript
    assert (first.move, second.move, third.move) == (None, None, "flip slot 3")
    assert 'no line with "Move:"' in second.prompt.removeprefix(first.prompt)
    assert 'gave "call"' in third.prompt.removeprefix(first.prompt)


def test_only_the_tables_with_an_illegal_answer_are_asked_again():
    def reply(prompts):
        return [
            first_move(prompt) if index % 2 or "Answer again" in prompt else None
            for index, prompt in enumerate(prompts)
        ]

    agent = cardrl.TextAgent(reply, retries=1)
    results = [cardrl.evaluate("skyjo", each, "greedy", 8, **SHORT) for each in (agent, First())]
    again = sum("Answer again" in each.prompt for each in agent.transcript)
    assert 0 < again == sum(each.answer is None for each in agent.transcript)
    assert results[0].mean_round_score == results[1].mean_round_score
