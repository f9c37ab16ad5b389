"""A person's seat in the terminal."""

import sys
import textwrap

from cardrl.cli import options, streams
from cardrl.core import words
from cardrl.core.game import player_name
from cardrl.errors import CardrlError, IllegalActionError
from cardrl.play.human import JUDGE, HumanGame
from cardrl.render import ansi
from cardrl.render.story import frame_of

CLEAR_SCREEN = "\x1b[H\x1b[2J"
WIDTH = 77
HINTED_MOVES = 5
HELP = f"""\
Type a move from the list. Short forms work: "d" for draw, "f 3" for flip
slot 3, and "snap 1 3" for player_1's slot 3. Enter alone passes. [###] is face
down, ( 7 ) is a face-down card that you know, and * marks the last move.
  hint    what {JUDGE} would do, and your chance to win after each move
  cards   the table, with every card that you have seen
  quit    leave, and save the game so far"""


class Terminal:
    """Without `remember`, a look is shown once and the screen is then cleared."""

    def __init__(self, game: HumanGame, remember: bool) -> None:
        self.game = game
        self.memory = game.memory(remember)
        self.colour = options.wants_colour()
        streams.mend_input()

    def play(self) -> None:
        """Until the game is over, and then saved. Leaving raises `EOFError`."""
        game = self.game
        narrator = self.game.narrator
        news = [f'You are {player_name(game.seat)}. Type "help" for help.', "", *narrator.news()]
        while not game.over:
            if game.asked:
                self.show(news)
                news = []
            game.step(self.ask() if game.asked else None)
            news += narrator.news()
        self.show(news)

    def show(self, news: list[str]) -> None:
        self.game.save()
        if self.memory == "none" and sys.stdout.isatty():
            print(CLEAR_SCREEN, end="")
        print("", *news, sep="\n")
        self.draw(self.memory)

    def draw(self, memory: str) -> None:
        frame = frame_of(self.game.table, self.game.seat, memory, asked=self.game.seat)
        print(f"\n{ansi.draw(frame, self.colour, last_move=False)}\n")

    def ask(self) -> int:
        print(f"Your move:\n{words.menu(self.game.moves())}")
        while True:
            typed = input("> ").strip().lower()
            if typed in ("quit", "exit", "q"):
                raise EOFError
            if typed in ("help", "?"):
                print(self.help())
            elif typed == "hint":
                print(self.hint())
            elif typed == "cards":
                self.draw("tracked")
            else:
                try:
                    return self.game.parse(typed or "pass")
                except IllegalActionError as error:
                    print(error)

    def hint(self) -> str:
        try:
            names = self.game.moves()
            odds = list(self.game.win_probabilities().items())[:HINTED_MOVES]
        except CardrlError as error:  # It is no reason to end the game.
            return f"There is no hint: {error}"
        lines = [f"{chance:8.1%}  {names[action]}" for action, chance in odds]
        return "\n".join([f"{JUDGE} would {names[odds[0][0]]}.", "Your chance to win:", *lines])

    def help(self) -> str:
        guide = self.game.table.game.guide
        chosen = self.game.table.options
        rules = [textwrap.fill(paragraph, WIDTH) for paragraph in guide.rules(chosen)]
        cards = [f"  {card.label:>3}  {meaning}" for card, meaning in guide.cards(chosen)]
        return "\n\n".join([*rules, "\n".join(cards), HELP])
