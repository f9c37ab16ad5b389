"""A recurrent memory for observations that show each look only once."""

import torch
from torch import Tensor, nn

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
        self.game, self.width = game, width
        layouts = (game.layout(n, "none", encoding) for n in game.table_sizes)
        self.layouts = {layout.size: layout for layout in layouts}
        self.reader = reader_of(game, "none", encoding)
        self.write_slot = nn.Linear(self.reader.widths["slots"], 2 * width)
        self.write_held = nn.Linear(self.reader.widths["table"], width)
        # Start out keeping what is there, unless the card is in sight.
        with torch.no_grad():
            self.write_slot.bias[:width] = -3
            self.write_slot.weight[:width, self.reader.known_column] = 6

    def blank(self, seats: int, observation_size: int) -> Tensor:
        """The state of that many seats that have seen nothing: `(seats, cells, width)`."""
        players, slots, _ = self.layouts[observation_size].blocks["slots"].shape
        return self.write_held.weight.new_zeros(seats, 1 + players * slots + 1, self.width)

    def forward(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """Run through `observations` of shape `(time, seats, size)`, from those seats' `state`.

        Returns what is recalled of each slot, `(time, seats, players, slots, width)`, and the new
        state.
        """
        layout = self.layouts[observations.shape[-1]]
        parts = self.reader(observations, layout)
        gates, news = self.write_slot(parts["slots"].flatten(2, 3)).float().split(self.width, -1)
        gates = gates.sigmoid()
        held = self.write_held(parts["table"].clamp(-4, 4)).float()[:, :, None]
        # Cell 0 stays empty for new cards; the slots follow; the held card's is last.
        origins = layout.read(observations, "slots.origin").flatten(2).long()
        origins += layout.read(observations, "slots.was_held").flatten(2).long() * (
            state.shape[1] - 1
        )
        sources = torch.arange(len(state), device=state.device)[:, None] * state.shape[1] + origins
        recalled = []
        for source, gate, new, card in zip(sources, gates, news, held, strict=True):
            before = state.flatten(0, 1).index_select(0, source.flatten()).view_as(new)
            recalled.append(torch.lerp(before, new, gate))
            state = torch.cat([torch.zeros_like(card), recalled[-1], card], 1)
        return torch.stack(recalled).view(*parts["slots"].shape[:-1], self.width), state
