"""A game in words, as one seat hears it."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

from cardrl.core.game import View, Witness, player_name
from cardrl.core.replay_file import GameRecord
from cardrl.core.table import Table
from cardrl.render.frame import Frame, compose, outcome


@dataclass(frozen=True)
class Beat:
    """What a step did within one round. It holds until the table's next step."""

    round: int
    lines: list[str]
    events: list[View]
    table: Table
    witness: Witness
    notices: list[str]
    """What only the witness is told, such as why its snap did not count."""
    scores: list[str]
    """At a round's end: each hand as it is turned up, with its score."""
    ends_game: bool = False

    def words(self) -> list[str]:
        opening = [f"Round {self.round}"] if self.deals else []
        winner = [f"The game is over: {outcome(self.table.view(0)['totals'])}."]
        ending = ["", *(winner if self.ends_game else [])] if self.scores else []
        return [*opening, *self.lines, *self.notices, *self.scores, *ending]

    @property
    def deals(self) -> bool:
        return any(event["event"] == "deal" for event in self.events)

    def frame(self, memory: str | None = None) -> Frame:
        frame = frame_of(self.table, self.witness.seat, memory)
        if self.scores and not self.ends_game:
            return dataclasses.replace(frame, status="The round is over", starred=[])
        return frame


def frame_of(
    table: Table, seat: int | None, memory: str | None = None, asked: int | None = None
) -> Frame:
    """The table as `seat` sees it, under the game's memory or another. `None` sees every card."""
    truth = table.view(None) if seat is None else None
    return compose(table.game, table.view(seat or 0, memory), truth, asked)


class Narrator:
    """Tells what happens at `table`, from its first deal on. A `seat` of `None` hears everything.

    It speaks of public events and the seat's own looks, so a rival's sealed claim is never told.
    """

    def __init__(self, table: Table, seat: int | None) -> None:
        self._table = table
        self._seat = seat
        self._before = table.clone()
        self._truth = table.view(None)
        self._told = 0
        self._sealed: int | None = None
        """The seat's last action, until an event follows it."""

    def beats(self) -> list[Beat]:
        """What the last step did. Call it, or `news`, after `reset` and after every step.

        A silent step has no beat. One that ends a round has two: the reveal, and the next deal.
        """
        table = self._table
        beats = []
        events = table.game.text.events(table.records[0], self._told)
        (self._told,) = table.read("num_events")  # The log may no longer hold them all.
        if self._before.actor == self._seat and len(table.actions) > len(self._before.actions):
            self._sealed = table.actions[-1]
        if len(table.round_scores) > len(self._before.round_scores):
            kinds = [event["event"] for event in events]
            deal = kinds.index("deal") if "deal" in kinds else len(events)
            beats.append(self._beat(self._revealed(), events[:deal], ends_game=deal == len(events)))
            events = events[deal:]
        if events:
            beats.append(self._beat(table, events))
        self._before = table.clone()
        return beats

    def news(self) -> list[str]:
        return [line for beat in self.beats() for line in beat.words()]

    def _revealed(self) -> Table:
        """The table that the next deal has swept away: the last move again, in a final round."""
        table = self._before
        table.records["rounds"] = table.records["round"]
        table.move(self._table.actions[-1])
        return table

    def _beat(self, table: Table, events: list[View], ends_game: bool = False) -> Beat:
        game = table.game
        truth = table.view(None)
        witness = Witness(self._seat, self._truth, truth)
        self._truth = truth
        lines = [game.text.tell(event, witness) for event in events]
        sealed = self._sealed
        self._sealed = None
        notices = []
        scores = []
        if self._seat is not None:
            notices = game.guide.notices(events, witness, table.options, sealed)
        if truth["phase"] == "over":
            lines += game.guide.settlement(truth, table.options)
            scores = _scores(truth)
        return Beat(truth["round"], lines, events, table, witness, notices, scores, ends_game)


def retell(record: GameRecord, seat: int | None) -> Iterator[Beat]:
    """A whole game, whose moves have been checked."""
    narrator = Narrator(table := Table.dealt_as(record), seat)
    yield from narrator.beats()
    for action in record.actions:
        table.move(action)
        yield from narrator.beats()


def _scores(view: View) -> list[str]:
    lines = [f"Round {len(view['round_scores'])} is over."]
    for seat, (cards, score, total) in enumerate(
        zip(view["last_round"], view["round_scores"][-1], view["totals"], strict=True)
    ):
        shown = " ".join(str(card) for card in cards if card not in (None, "cleared")) or "no cards"
        lines.append(f"  {player_name(seat)} shows {shown}: scores {score}, total {total}")
    return lines
