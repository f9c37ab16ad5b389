"""A recurrent memory for observations that show each look only once."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardrl.core.game import Game
from cardrl_baselines.networks.embeddings import reader_of


class CardMemory(nn.Module):
    """A gated recurrent cell for each slot, and one for the held card, with shared weights.

    The observation says where each card has come from, and a cell's state moves with its card.
    What to write, and when, is learned. The gates read the observation alone (as in minGRU), so
    only a cheap blend has to run step by step.
    """

    def __init__(self, game: Game, width: int, encoding: str = "features") -> None:
        super().__init__()
        self.game = game
        self.width = width
        layouts = (game.layout(n, "none", encoding) for n in game.table_sizes)
        self.layouts = {layout.size: layout for layout in layouts}
        self.reader = reader_of(game, "none", encoding)
        self.write_slot = nn.Linear(self.reader.widths["slots"], 2 * width)
        self.write_held = nn.Linear(self.reader.widths["table"], width)
        # Start out keeping what is there, unless the card is in sight.
        with torch.no_grad():
            self.write_slot.bias[:width] = -3
            self.write_slot.weight[:width, self.reader.known_column] = 6

    def blank(self, seats: int) -> Tensor:
        """The state of seats that have seen nothing, with cells enough for the largest table."""
        players, slots, _ = self.layouts[max(self.layouts)].blocks["slots"].shape
        return self.write_held.weight.new_zeros(seats, 1 + players * slots + 1, self.width)

    def forward(self, rows: Tensor, state: Tensor, sizes: list[int]) -> tuple[Tensor, Tensor]:
        """Run from `state` through observations that are packed by time, `sizes[t]` at time `t`.

        Returns what is recalled of each slot, `(rows, players, slots, width)`, and the last state.
        """
        layout = self.layouts[rows.shape[-1]]
        parts = self.reader(rows, layout)
        gates, news = self.write_slot(parts["slots"].flatten(1, 2)).float().split(self.width, -1)
        held = self.write_held(parts["table"].clamp(-4, 4)).float()[:, None]
        # Cell 0 stays empty for new cards; the slots follow; the held card's is last.
        cells = news.shape[1] + 2
        spare = state.shape[1] - news.shape[1] - 2
        origins = layout.read(rows, "slots.origin").flatten(1).long()
        origins = origins + layout.read(rows, "slots.was_held").flatten(1).long() * (cells - 1)
        firsts = torch.arange(len(state), device=state.device) * cells
        state = state[:, :cells]
        recalled = []
        steps = (part.split(sizes) for part in (origins, gates.sigmoid(), news, held))
        for origin, gate, new, card in zip(*steps, strict=True):
            sources = (firsts[: len(origin), None] + origin).flatten()
            before = state.flatten(0, 1).index_select(0, sources).view_as(new)
            recalled.append(torch.lerp(before, new, gate))
            state = torch.cat([torch.zeros_like(card), recalled[-1], card], 1)
        by_slot = torch.cat(recalled).view(*parts["slots"].shape[:-1], self.width)
        return by_slot, functional.pad(state, (0, 0, 0, spare))
