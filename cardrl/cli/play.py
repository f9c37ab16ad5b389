"""Play a game in the terminal against any agents."""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

from cardrl.agents.loading import load_agent
from cardrl.checks import seed_of, whole
from cardrl.cli import moves, options
from cardrl.engine.rng import spread
from cardrl.envs.aec import CardEnv
from cardrl.envs.choose import choose
from cardrl.errors import CardrlError
from cardrl.files import as_path, make_folder
from cardrl.games.game import player_name
from cardrl.render import ansi
from cardrl.render.story import Narrator

CLEAR_SCREEN = "\x1b[H\x1b[2J"
HELP = """\
Type a move from the list. Short forms work: "d" for draw, "f 3" for flip slot 3, and
"snap 1 3" for player_1's slot 3. Enter alone passes. [###] is face down, ( 7 ) is a face-down
card that you know, and * marks the last move.
  hint    what the expert would do
  cards   the table, with every card that you have seen
  quit    leave, and save the game so far"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_table(parser)
    parser.add_argument(
        "--opponent",
        action="append",
        metavar="AGENT",
        help=f"for all other seats, or repeated for each (default expert): {options.AGENT_HELP}",
    )
    parser.add_argument("--seat", type=int, default=0, metavar="N", help="yours (default 0)")
    parser.add_argument("--seed", type=int, metavar="N", help="fixes the deals")
    parser.add_argument("--remember", action="store_true", help="keep showing cards you have seen")
    parser.add_argument("--save", metavar="FILE", help="the replay (default runs/GAME-play-N.json)")


def run(given: argparse.Namespace) -> None:
    specs, seed = given.opponent or ["expert"], seed_of(given.seed)
    if (
        len(specs) > 1
        and given.players is None
        and "num_players" not in "".join(given.rule).lower()
    ):
        given.players = len(specs) + 1
    rules = options.rules_of(given)
    n = rules["num_players"]
    seat = whole("--seat", given.seat, 0, n - 1)
    if len(specs) not in (1, n - 1):
        raise CardrlError(f"give one --opponent, or one for each of the {n - 1} other seats")
    agents = {
        player_name((seat + k) % n): load_agent(spec, given.game, seed=int(own), **rules)
        for k, spec, own in zip(range(1, n), itertools.cycle(specs), spread(seed, n))
    }
    env = CardEnv(given.game, **rules)
    path = as_path(given.save) if given.save else _free_path(env.table.game.name)
    make_folder(path.parent)
    env.reset(seed=seed)
    try:
        Terminal(env, seat, given.remember).play(agents)
    except (EOFError, KeyboardInterrupt):
        print("\nYou left the game.")
    finally:
        env.save_replay(path)
        print(f"To see it again: cardrl replay {path}")


def _free_path(game: str) -> Path:
    paths = (Path("runs") / f"{game}-play-{number}.json" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


class Terminal:
    """A person's seat. Without `remember`, a look is shown once and the screen is then cleared."""

    def __init__(self, env: CardEnv, seat: int, remember: bool) -> None:
        self.env, self.name, self.narrator = env, player_name(seat), Narrator(env.table, seat)
        self.memory = "none" if "none" in env.table.game.observers and not remember else "tracked"
        self.colour = options.wants_colour()

    def play(self, agents: dict[str, Any]) -> None:
        env = self.env
        news = [f'You are {self.name}. Type "help" for help.', "", *self.narrator.news()]
        while not env.terminations[self.name]:
            if env.agent_selection == self.name:
                self.show(news)
                news = []
                env.step(self.ask())
            else:
                env.step(choose(agents[env.agent_selection], env))
            news += self.narrator.news()
        self.show(news)

    def show(self, news: list[str]) -> None:
        if self.memory == "none" and sys.stdout.isatty():
            print(CLEAR_SCREEN, end="")
        print("", *news, sep="\n")
        self.draw(self.memory)

    def draw(self, memory: str) -> None:
        print(f"\n{ansi.draw(self.narrator.frame(memory), self.colour, last_move=False)}\n")

    def ask(self) -> int:
        legal = self.env.observe(self.name)["action_mask"].nonzero()[0].tolist()
        names = {action: self.env.action_name(action) for action in legal}
        print(f"Your move:\n{moves.menu(names)}")
        while True:
            typed = input("> ").strip().lower()
            if typed in ("quit", "exit", "q"):
                raise EOFError
            if typed in ("help", "?"):
                print(HELP)
            elif typed == "hint":
                print(f"The expert would {names[choose('expert', self.env)]}.")
            elif typed == "cards":
                self.draw("tracked")
            elif len(meant := moves.understood(typed or "pass", names)) == 1:
                return meant[0]
            else:
                trouble = "could mean more than one move" if meant else "is not a move you can make"
                choices = {action: names[action] for action in meant} or names
                print(f"{typed!r} {trouble}. Choose from:\n{moves.menu(choices)}")
