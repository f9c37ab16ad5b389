"""A game in words, as one seat hears it."""

from cardrl.envs.aec import CardEnv
from cardrl.games.game import View, Witness, player_name
from cardrl.render.sheet import Sheet, compose, outcome


class Narrator:
    """Tells what happens in `env`, from its first deal on. A `seat` of `None` hears everything.

    It speaks of public events and the seat's own looks, so a sealed claim is never told.
    """

    def __init__(self, env: CardEnv, seat: int | None) -> None:
        self._env, self._game, self._seat = env, env._game, seat
        self._truth, self._told = env._view(None), 0

    def news(self) -> list[str]:
        """What the last step did. Call it after `reset`, and after every step."""
        table, words = self._env._tables[0], self._game.words
        witness = Witness(self._seat, self._truth, truth := self._env._view(None))
        lines = []
        for event in words.events(table, self._told):
            if event["event"] == "deal":
                lines += (
                    [*_reveal(truth), "", f"Round {truth['round']}"] if self._told else ["Round 1"]
                )
            lines.append(words.tell(event, witness))
        if truth["phase"] == "over":
            lines += [*_reveal(truth), "", f"The game is over: {outcome(truth['totals'])}."]
        self._truth, self._told = truth, int(table["num_events"])
        return lines

    def sheet(self, memory: str | None = None) -> Sheet:
        """The table as the seat sees it, under the game's memory or another."""
        view = self._env._view(self._seat or 0, memory)
        return compose(self._game, view, self._truth if self._seat is None else None)


def _reveal(view: View) -> list[str]:
    lines = [f"Round {len(view['round_scores'])} is over."]
    for seat, (cards, score, total) in enumerate(
        zip(view["last_round"], view["round_scores"][-1], view["totals"], strict=True)
    ):
        shown = " ".join(str(card) for card in cards if card not in (None, "cleared")) or "no cards"
        lines.append(f"  {player_name(seat)} shows {shown}: scores {score}, total {total}")
    return lines
