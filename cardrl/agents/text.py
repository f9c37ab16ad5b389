"""A seat for a language model."""

from collections.abc import Callable, Sequence

from cardrl.agents.protocol import Seats
from cardrl.common.checks import brief
from cardrl.core.words import find_move
from cardrl.errors import CardrlError

INSTRUCTION = 'Choose one of your legal moves. End your answer with "Move:" and that move.'
NO_MOVE = -1
"""The action for an answer with no legal move. No game has it, so a match counts it as illegal."""


class TextAgent:
    """An agent that is asked in words, and answers in words.

    Each prompt is `Seat.describe()` and then `INSTRUCTION`. An answer may reason before it names
    its move. One with no legal move ends a match, unless the match has `illegal="substitute"`.

    Args:
        reply: Takes the prompts of all the tables that are waiting, and gives a text for each.
        name: What results and replays call the agent.

    Raises:
        CardrlError: `reply` cannot be called.
    """

    def __init__(
        self, reply: Callable[[list[str]], Sequence[str]], name: str = "TextAgent"
    ) -> None:
        if not callable(reply):
            raise CardrlError(f"reply must be a function of a list of prompts, not {brief(reply)}")
        self.reply = reply
        self.name = name

    def decide(self, seats: Seats) -> list[int]:
        """The move in each answer of one call to `reply`, or `NO_MOVE`."""
        answers = self.reply([f"{seat.describe()}\n\n{INSTRUCTION}" for seat in seats])
        texts = [] if isinstance(answers, str) or answers is None else list(answers)
        if len(texts) != len(seats) or not all(isinstance(text, str) for text in texts):
            raise CardrlError(
                f"reply must give a list with a text for each of {len(seats)} prompts, "
                f"not {brief(answers)}"
            )
        found = map(find_move, texts, (seat.legal_moves for seat in seats))
        return [NO_MOVE if action is None else action for action in found]
