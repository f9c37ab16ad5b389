"""A live game. One thread plays it, and requests read what that thread has published."""

import contextlib
import queue
import threading

from cardrl.errors import CardrlError
from cardrl.play.human import HumanGame
from cardrl.render import page_data
from cardrl.render.page_data import Json


class StaleError(CardrlError):
    """A request about a decision that is not the one being waited for."""


class Session:
    """Nothing is published for a sealed claim, so not even a count gives one away."""

    def __init__(self, game: HumanGame, remember: bool) -> None:
        self.game = game
        self.setting = page_data.setting(game.table, game.names, game.seat)
        self.setting["remember"] = remember
        self.ending: Json | None = None
        self._lock = threading.Lock()
        self._moves: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._frames: dict[str, list[Json]] = {game.memory(each): [] for each in (False, True)}
        self._turn = 0
        """How many moves the person has made."""
        self._since = 0
        """How many frames there were at the last of them."""
        self._asks: dict[str, Json] = {}
        """For each memory, while the person is to move: the table, and what can be done."""

    def play(self) -> None:
        """Until the game is over. An agent's failure is shown on the page, and raised."""
        game = self.game
        try:
            while True:
                self._publish()
                if game.over:
                    return
                game.step(self._wait() if game.asked else None)
        except CardrlError as error:
            self.ending = {"error": str(error)}
            raise

    def state(self, have: int, remember: bool) -> Json:
        """The frames after the first `have`. Without help, those before the last move are gone."""
        memory = self.game.memory(remember)
        with self._lock:
            start = self._since if memory == "none" else 0
            first = max(start, min(have, len(self._frames[memory])))
            return {
                "turn": self._turn,
                "start": start,
                "since": self._since,
                "first": first,
                "frames": page_data.changes(self._frames[memory][first:]),
                "ask": self._asks.get(memory),
                "ending": self.ending,
                "unsaved": self.game.unsaved,
            }

    def move(self, turn: int, action: int) -> None:
        with self._lock:
            self._require(turn)
            if action not in self.game.moves():
                raise CardrlError(f"action {action} is not a move you can make")
            self._asks = {}
            self._turn = turn + 1
            self._since = len(self._frames["tracked"])
            self._moves.put(action)

    def hint(self, turn: int) -> list[tuple[int, str]]:
        """Each legal action with its chance to win in percent, best first."""
        with self._lock:
            self._require(turn)
            return [
                (a, page_data.percent(chance))
                for a, chance in self.game.win_probabilities().items()
            ]

    def _require(self, turn: int) -> None:
        if not self._asks or turn != self._turn:
            raise StaleError("that decision is not open: the game has moved on")

    def _wait(self) -> int:
        while True:
            with contextlib.suppress(queue.Empty):  # On Windows, Ctrl-C cannot end a wait.
                return self._moves.get(timeout=1)

    def _publish(self) -> None:
        game = self.game
        beats = self.game.narrator.beats()
        if game.asked or game.over:
            game.save()
        with self._lock:
            for memory, frames in self._frames.items():
                frames += [page_data.moving(beat, memory) for beat in beats]
            if game.asked:
                self._asks = {memory: self._ask(memory) for memory in self._frames}
            if game.over:
                self.ending = {"saved": str(game.path), "unreviewed": game.why_no_review()}

    def _ask(self, memory: str) -> Json:
        table = self.game.table
        seat = self.game.seat
        view = table.view(seat, memory) | {"rules": table.options.as_dict()}
        return {
            "turn": self._turn,
            "frame": page_data.still(table, seat, memory),
            "prompt": table.game.guide.prompt(view),
            "moves": list(page_data.offers(table).values()),
        }
