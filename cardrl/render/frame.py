"""Everything that a drawing of a table shows, made from a view and nothing else."""

from dataclasses import dataclass

from cardrl.core.game import Game, View, player_name
from cardrl.core.scene import Scene
from cardrl.core.words import spelt


@dataclass(frozen=True)
class Frame:
    title: str
    status: str
    scene: Scene
    names: list[str]
    notes: list[str]
    """Each seat's total, and its standing in the round."""
    starred: list[int]
    """The seat that is to choose, or the winners."""
    deck_size: int
    last_move: list[str]
    caption: str
    """The last move in one paragraph, with the cards' names spelt out."""


def compose(game: Game, view: View, truth: View | None = None, asked: int | None = None) -> Frame:
    """`truth`, the view that sees everything, shows all cards.

    `asked` is the seat that is to answer, which a view does not tell during a sealed poll.
    """
    scene = game.scene(view, truth)
    totals = view["totals"]
    viewer = None if truth else view["seat"]
    if view["phase"] == "over":
        starred = winners(totals)
        status = f"{' and '.join(map(player_name, starred))} won"
    else:
        chooser = game.guide.chooser(view) if asked is None else asked
        starred = [] if chooser is None else [chooser]
        whose = "Everyone" if chooser is None else player_name(chooser)
        status = f"{whose}'s turn {game.guide.TASKS[view['phase']]}".rstrip()
    last_move = [game.text.tell(event, None) for event in view["events"]]
    return Frame(
        title=f"{game.name.capitalize()}, round {view['round']}",
        status=status,
        scene=scene,
        names=[player_name(s) + (" (you)" if s == viewer else "") for s in range(len(totals))],
        notes=[
            ", ".join(filter(None, (f"total {total}", hand.badge)))
            for total, hand in zip(totals, scene.hands, strict=True)
        ],
        starred=starred,
        deck_size=view["deck_size"],
        last_move=last_move,
        caption=spelt(game, " ".join(last_move)),
    )


def winners(totals: list[int]) -> list[int]:
    return [seat for seat, total in enumerate(totals) if total == min(totals)]


def outcome(totals: list[int]) -> str:
    names = [player_name(seat) for seat in winners(totals)]
    return f"{names[0]} wins" if len(names) == 1 else f"{', '.join(names)} share the win"
