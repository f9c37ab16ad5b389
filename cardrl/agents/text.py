"""A seat for a language model."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from cardrl.agents.protocol import Seats
from cardrl.common.checks import brief, check_int, text
from cardrl.core.answers import find_move, verdict
from cardrl.errors import CardrlError

INSTRUCTION = (
    'Choose one of your legal moves. End your answer with a line that has "Move:", '
    "that move as it is listed, and nothing else."
)
NO_MOVE = -1
"""The action for an answer with no legal move. No game has it, so a match counts it as illegal."""
MAX_RETRIES = 100


class Exchange(NamedTuple):
    """One prompt of a `TextAgent`, with what came of it."""

    prompt: str
    """All that the model was sent."""
    answer: str | None
    """The model's answer, unchanged."""
    move: str | None
    """The name of the move that was played, or `None` if the answer was illegal."""


class TextAgent:
    """An agent that is asked in words, and answers in words.

    Each prompt is `Seat.describe()` and then `INSTRUCTION`. An answer may reason first, but what
    follows its last "Move:" must be one legal move and nothing more. Any other answer is illegal,
    and ends a match unless the match has `illegal="substitute"`.

    Args:
        reply: Takes the prompts of all the tables that are waiting, and gives a text for each.
            `None` in place of a text is an illegal answer.
        name: What results and replays call the agent.
        retries: How many times it asks again after an illegal answer, with the reason.

    Attributes:
        transcript: Every `Exchange` so far, with its `prompt`, raw `answer` and `move`.

    Raises:
        CardrlError: An argument is of the wrong kind.

    Example:
        >>> agent = cardrl.TextAgent(lambda prompts: ["Move: flip slot 3"] * len(prompts))
        >>> env = cardrl.env("skyjo")
        >>> env.reset(seed=0)
        >>> cardrl.choose(agent, env), agent.transcript[-1].move
        (15, 'flip slot 3')
    """

    def __init__(
        self,
        reply: Callable[[list[str]], Sequence[str | None]],
        name: str = "TextAgent",
        retries: int = 0,
    ) -> None:
        if not callable(reply):
            raise CardrlError(f"reply must be a function of a list of prompts, not {brief(reply)}")
        self.reply = reply
        self.name = text("name", name)
        self.retries = check_int("retries", retries, 0, MAX_RETRIES)
        self.transcript: list[Exchange] = []

    def decide(self, seats: Seats) -> list[int]:
        """Ask for a move at each table, in one call to `reply` and one more for each retry.

        Args:
            seats: The seats that are to move.

        Returns:
            An action for each seat, which is `NO_MOVE` if every answer was illegal.
        """
        questions = [f"{seat.describe()}\n\n{INSTRUCTION}" for seat in seats]
        actions = [NO_MOVE] * len(seats)
        waiting = dict(enumerate(questions))
        for _ in range(1 + self.retries):
            if not waiting:
                break
            answers = dict(zip(waiting, self._ask(list(waiting.values())), strict=True))
            for index, answer in answers.items():
                moves = seats[index].legal_moves
                action = find_move(answer, moves)
                move = None if action is None else moves[action]
                self.transcript.append(Exchange(waiting.pop(index), answer, move))
                if action is None:
                    waiting[index] = f"{questions[index]}\n\n{_reason(answer)} Answer again."
                else:
                    actions[index] = action
        return actions

    def _ask(self, prompts: list[str]) -> list[str | None]:
        count = len(prompts)
        answers = self.reply(prompts)
        texts = [] if isinstance(answers, str) or answers is None else list(answers)
        if len(texts) != count or not all(isinstance(each, str | None) for each in texts):
            raise CardrlError(
                f"reply must give a list with a text for each of {count} prompts, "
                f"not {brief(answers)}"
            )
        return texts


def _reason(answer: str | None) -> str:
    if said := verdict(answer or ""):
        return f'Your last answer gave "{said[:100]}", which is not exactly one legal move.'
    return 'Your last answer had no line with "Move:" and a move.'
