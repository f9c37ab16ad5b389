"""A language model's move is what it said."""

import random

import pytest

from cardrl.core.answers import find_move

TURN = {0: "draw", 1: "take the discard", 2: "call"}
DRAWN = {1: "place in slot 1", 5: "place in slot 5", 15: "flip slot 3"}
POLL = {3: "pass", 4: "snap slot 0", 6: "snap slot 2", 12: "snap player_1's slot 0"}
FRAMES = ["{}", "Move: {}", "Hm.\n**Answer:** `{}`.", "<think>a</think>Action: {}"]
NEGATIONS = ["don't {}", "I will not {}", "never {}", "{}? No", "anything but {}"]
JOINTS = [" ", ", ", " or ", " and ", "/", ", then ", ". ", " instead of "]


@pytest.mark.parametrize(
    ("answer", "names", "action"),
    [
        ("Move: draw\nReason for this action: it is too early to call.", TURN, 0),
        ("Move: call\nNo, wait.\n## Final **MOVE**: *Draw a card from the deck.*", TURN, 0),
        ("<think>Move: call. No!</think> Take the discard", TURN, 1),
        ("Move: call. No!</think>\ndraw", TURN, 0),
        ("I won't call, so\r\nAnswer: draw\r\nGood luck!", TURN, 0),
        ('{"reason": "flip slot 3 is bad", "move": "place it in slot 5"}', DRAWN, 5),
        ("Action: discard it and flip slot 3", DRAWN, 15),
        ("Move: snap player 1\u2019s slot 0", POLL, 12),
        ("Move: snap my card in slot 0", POLL, 4),
    ],
)
def test_a_move_that_was_said_is_played(answer, names, action):
    assert find_move(answer, names) == action


@pytest.mark.parametrize(
    "answer",
    [
        "<think>Should I call? My hand is",
        "Move: don't call, draw",
        "I'll draw, since it's too early to call.",
        "Move: flip slot 4\nThat beats a draw.",
        "Move: draw from the discard pile",
        "Move: place 5 on slot 1",
        "Move: place 5",
        "Move: snap the 2",
        "Move: snap slot 0 of player_1",
        "Move: snap slot -2",
        "Move: call?",
        "Move: ~~call~~",
        "Move:\ncall",
        "Move: draw\nWorst move: call",
        "Answer: call\nMove: resign",
        "Move: d",
        "Move: p 5",
        "Move: 2",
        "",
        None,
    ],
)
def test_anything_else_is_an_illegal_answer(answer):
    assert [find_move(answer, names) for names in (TURN, DRAWN, POLL)] == [None] * 3


def test_no_negation_second_move_or_unfinished_thought_is_ever_played():
    rng = random.Random(0)
    for _ in range(2000):
        names = rng.choice([TURN, DRAWN, POLL])
        action, other = rng.sample(list(names), 2)
        move = rng.choice([str.lower, str.upper, str.capitalize])(names[action])
        frame = rng.choice(FRAMES)
        assert find_move(frame.format(move), names) == action
        thought = "<think>" + frame.replace("</think>", " ").format(move)
        for answer in (
            frame.format(rng.choice(NEGATIONS).format(move)),
            frame.format(move + rng.choice(JOINTS) + names[other]),
            thought[: rng.randint(len("<think>"), len(thought))],
        ):
            assert find_move(answer, names) is None, answer
