"""Reading an observation into vectors for its table, its seats and its slots."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardrl.core.cards_encoding import NONE
from cardrl.core.game import Game
from cardrl.core.layout import BASE, CARD_UNIT, Block, Layout
from cardrl.engine.state import KINDS

CARD_WIDTH = 6
SEAT_BITS = 6
UNITS = {
    "total": 64,
    "target": 128,
    "deck_size": 64,
    "turns_played": 32,
    "turns_left": 64,
    "round": 8,
    "rounds_left": 4,
    "discards": 8,
}
"""What brings these quantities to about 1. Any other is divided by its highest value."""

Parts = dict[str, Tensor]


class Features(nn.Module):
    """The engineered encoding is such vectors already."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.widths = {name: block.width for name, block in layout.blocks.items()}
        self.phase_columns = layout.blocks["table"].columns["phase"]
        self.known_column = layout.blocks["slots"].columns.get("known")

    def forward(self, observations: Tensor, layout: Layout) -> Parts:
        return layout.split(observations)


class CardEmbeddings(nn.Module):
    """For the `cards` encoding. Each card is a learned vector, beside its printed points.

    A slot is also compared with the card on offer, the top discard and the other slots of its
    group, by dot products of a second embedding. What a likeness is worth is left to learning.
    """

    def __init__(self, game: Game, layout: Layout) -> None:
        super().__init__()
        self.phases = len(game.phases)
        self.group = game.slots_per_group
        self.phase_columns = slice(0, self.phases)
        self.known_column = slice(0, 1)
        self.card = nn.Parameter(0.5 * torch.randn(NONE + 1, CARD_WIDTH))
        self.likeness = nn.Parameter(nn.init.orthogonal_(torch.empty(KINDS, KINDS)))
        self._printed = None if "points" in layout.blocks["table"].columns else list(game.cards)
        self._scales = {name: _scales(block) for name, block in layout.blocks.items()}
        with torch.no_grad():
            parts = self(torch.zeros(1, layout.size), layout)
        self.widths = {name: part.shape[-1] for name, part in parts.items()}

    def forward(self, observations: Tensor, layout: Layout) -> Parts:
        parts = layout.split(observations.reshape(-1, observations.shape[-1]).float())
        fields = {
            f"{name}.{field}": parts[name][..., columns]
            for name, block in layout.blocks.items()
            for field, columns in block.columns.items()
        }
        points = self._points(fields)
        with torch.autocast(points.device.type, enabled=False):
            vectors = {"table": [_one_hot(fields["table.phase"], self.phases)], "players": []}
            vectors["slots"] = self._relations(fields, points)
            if "slots.seen_by" in fields:
                vectors["slots"].append(_seers(fields["slots.seen_by"]))
            for name, block in layout.blocks.items():
                vectors[name].append(_times(parts[name], self._scales[name].to(points.device)))
                for codes in (fields[f"{name}.{f.name}"] for f in block.fields if f.is_card):
                    vectors[name] += [_one_hot(codes) @ self.card, _worth(codes, points)]
        batch = observations.shape[:-1]
        return {name: torch.cat(each, -1).unflatten(0, batch) for name, each in vectors.items()}

    def _points(self, fields: Parts) -> Tensor:
        """`(batch, codes)`, with 0 for a hidden card and for none."""
        if self._printed is None:
            points = fields["table.points"]
        else:
            points = (
                fields["table.top"].new_tensor(self._printed).expand(len(fields["table.top"]), -1)
            )
        return functional.pad(points, (0, NONE + 1 - KINDS)) / CARD_UNIT

    def _relations(self, fields: Parts, points: Tensor) -> list[Tensor]:
        cards = fields["slots.card"]
        held = fields["table.held"]
        top = fields["table.top"]
        shown = torch.stack([held.where(held < KINDS, top), top], 1)
        groups = cards.reshape(len(cards), -1, self.group, 1)
        kinds = _one_hot(groups, KINDS)
        likeness = self.likeness @ self.likeness.T
        alike = _times(kinds, likeness)
        to_shown = (alike.flatten(1, 2) @ _one_hot(shown, KINDS).mT).view(*groups.shape[:-1], 2)
        to_group = (alike * (kinds.sum(2, keepdim=True) - kinds)).sum(-1, keepdim=True)
        own = torch.cat([(groups < KINDS).float(), _worth(groups, points), to_shown, to_group], -1)
        of_others = (own.sum(2, keepdim=True) - own) * (2 / self.group)
        offered = _worth(shown, points).view(-1, 1, 1, 2).expand(*groups.shape[:-1], 2)
        related = own[..., :1], own[..., 2:], of_others, offered
        return [part.reshape(*cards.shape[:-1], -1) for part in related]


def _times(vectors: Tensor, matrix: Tensor) -> Tensor:
    """`vectors @ matrix`, which torch 2.6 can export for a computed matrix only in this form."""
    return (vectors.flatten(0, -2) @ matrix).unflatten(0, vectors.shape[:-1])


def _scales(block: Block) -> Tensor:
    """The matrix that picks out a block's quantities, joins their digits, and scales them."""
    picks = []
    for field in block.fields:
        if not field.is_card and field.name not in ("phase", "seen_by"):
            pick = torch.eye(block.width)[:, block.columns[field.name]]
            if field.digits:
                pick = pick @ float(BASE) ** torch.arange(field.size)[:, None]
            picks.append(pick / UNITS.get(field.name, field.high))
    return torch.cat([torch.zeros(block.width, 0), *picks], 1)


def _seers(seen_by: Tensor) -> Tensor:
    """Whether a card's owner has seen it, and then each seat after the observer."""
    flags = 2 ** torch.arange(SEAT_BITS, device=seen_by.device)
    bits = seen_by.long()
    return (
        torch.cat([bits & flags[: bits.shape[1], None, None], bits & flags[1:]], -1) > 0
    ).float()


def _one_hot(codes: Tensor, count: int = NONE + 1) -> Tensor:
    """On a CPU, multiplying by this is quicker to differentiate than a look-up."""
    return (codes == torch.arange(count, device=codes.device)).float()


def _worth(codes: Tensor, points: Tensor) -> Tensor:
    return points.gather(1, codes.reshape(len(codes), -1).long()).view_as(codes)


def reader_of(game: Game, memory: str, encoding: str) -> Features | CardEmbeddings:
    layout = game.layout(2, memory, encoding)
    return CardEmbeddings(game, layout) if encoding == "cards" else Features(layout)
