"""A game in words, as one seat hears it."""

from cardrl.core.table import Table
from cardrl.games.game import View, Witness, player_name
from cardrl.render.frame import Frame, compose, outcome


class Narrator:
    """Tells what happens at `table`, from its first deal on. A `seat` of `None` hears everything.

    It speaks of public events and the seat's own looks, so a sealed claim is never told.
    """

    def __init__(self, table: Table, seat: int | None) -> None:
        self._table, self._game, self._seat = table, table.game, seat
        self._truth, self._told = table.view(None), 0

    def news(self) -> list[str]:
        """What the last step did. Call it after `reset`, and after every step."""
        table, text = self._table.records[0], self._game.text
        witness = Witness(self._seat, self._truth, truth := self._table.view(None))
        lines = []
        for event in text.events(table, self._told):
            if event["event"] == "deal":
                lines += (
                    [*_reveal(truth), "", f"Round {truth['round']}"] if self._told else ["Round 1"]
                )
            lines.append(text.tell(event, witness))
        if truth["phase"] == "over":
            lines += [*_reveal(truth), "", f"The game is over: {outcome(truth['totals'])}."]
        self._truth, self._told = truth, int(table["num_events"])
        return lines

    def frame(self, memory: str | None = None) -> Frame:
        """The table as the seat sees it, under the game's memory or another."""
        view = self._table.view(self._seat or 0, memory)
        return compose(self._game, view, self._truth if self._seat is None else None)


def _reveal(view: View) -> list[str]:
    lines = [f"Round {len(view['round_scores'])} is over."]
    for seat, (cards, score, total) in enumerate(
        zip(view["last_round"], view["round_scores"][-1], view["totals"], strict=True)
    ):
        shown = " ".join(str(card) for card in cards if card not in (None, "cleared")) or "no cards"
        lines.append(f"  {player_name(seat)} shows {shown}: scores {score}, total {total}")
    return lines
