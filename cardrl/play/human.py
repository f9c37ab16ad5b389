"""A game between a person and some agents, whatever the person sits in front of."""

import contextlib
import sys
from collections import deque
from functools import cached_property
from pathlib import Path

import numpy as np

from cardrl.agents.loading import load_agent
from cardrl.core.replay_file import GameRecord
from cardrl.core.table import Table
from cardrl.core.words import parse_move
from cardrl.engine.rng import spread
from cardrl.envs.aec import env_at
from cardrl.envs.choose import choose
from cardrl.errors import CardrlError, IllegalActionError
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.reviewing import review, review_page
from cardrl.render.page_data import offers
from cardrl.render.story import Narrator

HUMAN = "human"
JUDGE = "master"


class HumanGame:
    """The game of `record`, from where it stopped. Its `players` are `HUMAN` and agents' specs.

    The caller has checked the record's moves, and that any code which it names may run.
    """

    def __init__(
        self, record: GameRecord, path: Path, trust_code: bool = False, encoding: str = "features"
    ) -> None:
        assert record.players is not None
        self.players = record.players
        self.seat = record.players.index(HUMAN)
        self.path = path
        self.names = ["you" if name == HUMAN else name for name in self.players]
        self.unsaved = ""
        """Why the last save failed, if it did."""
        self.table = Table.dealt_as(record, encoding=encoding)
        self._env = env_at(self.table)
        n = len(self.players)
        rules = self.table.options.as_arguments()
        self._agents = {}
        for k, seed in zip(range(1, n), spread(record.seed, n).tolist(), strict=False):
            other = (self.seat + k) % n
            self._agents[other] = load_agent(
                self.players[other], record.game, seed=seed, trust_code=trust_code, **rules
            )
        self._recorded = deque(record.actions)
        self.narrator = self._skip_to_the_last_own_move()

    def _skip_to_the_last_own_move(self) -> Narrator:
        """A narrator that tells only what followed it: earlier looks are the person's to recall."""
        ahead = self.table.clone()
        last = None
        for index, action in enumerate(self._recorded):
            last = index if ahead.actor == self.seat else last
            ahead.move(action)
        for _ in range(last or 0):
            self.step()
        narrator = Narrator(self.table, self.seat)
        if last is not None:
            narrator.beats()
        return narrator

    @property
    def over(self) -> bool:
        return all(self._env.terminations.values())

    @property
    def asked(self) -> bool:
        """Whether the person is to move."""
        return not (self.over or self._recorded) and self.table.actor == self.seat

    def memory(self, remember: bool) -> str:
        """The view to show: without help, a look is shown only until the person's next move."""
        return "none" if "none" in self.table.game.observers and not remember else "tracked"

    def moves(self) -> dict[int, str]:
        """The legal actions, each with the phrase that a person is shown for it."""
        return {action: offer["name"] for action, offer in offers(self.table).items()}

    def parse(self, typed: str) -> int:
        """The action that is meant: by its name, as in "flip 3", or else by its phrase."""
        phrases = self.moves()
        with contextlib.suppress(IllegalActionError):
            return parse_move(typed, {action: self._env.action_name(action) for action in phrases})
        return parse_move(typed, phrases)

    def step(self, action: int | None = None) -> None:
        """Make the person's move; or else the next recorded one, or that of an agent."""
        if self.table.actor != self.seat:
            # It is asked about a recorded move too, which restores its memory and its dice.
            with contextlib.redirect_stdout(sys.stderr):
                action = choose(self._agents[self.table.actor], self._env)
        self._env.step(self._recorded[0] if self._recorded else action)
        if self._recorded:
            self._recorded.popleft()

    def win_probabilities(self) -> dict[int, float]:
        """The person's chance to win after each legal action, best first, as the judge sees it."""
        values = self._judge.action_values(self.table.as_tables(), np.array([0]))[0]
        return {a: float(values[a]) for a in sorted(self.moves(), key=lambda a: -values[a])}

    def why_no_review(self) -> str:
        """Why the judge cannot grade this game, if it cannot."""
        try:
            _ = self._judge
        except CardrlError as error:
            return str(error)
        return ""

    def review_page(self) -> str:
        return review_page(review(self.table.record().played_by(self.names), JUDGE, seat=self.seat))

    def save(self) -> None:
        """A failure is reported and kept in `unsaved`, since it is no reason to stop playing."""
        if self._recorded:  # The table is still behind the file.
            return
        try:
            self.table.record().played_by(self.players).save(self.path)
            self.unsaved = ""
        except CardrlError as error:
            if not self.unsaved:
                print(f"cardrl: the game is not saved: {error}", file=sys.stderr)
            self.unsaved = str(error)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(JUDGE, self.table.game, self.table.options)
