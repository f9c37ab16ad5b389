"""The networks of `oracle`. `cardrl.games.kaboo.master.networks` plays them without PyTorch."""

import numpy as np
import torch
from torch import Tensor, nn

from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.master.afterstates import ACTION_OUTPUTS, Positions, Queries, width
from cardrl.games.kaboo.master.inputs import QUERY, SEAT, TABLE

OUTPUT_LAYERS = ("out", "value", "belief")


class Trunk(nn.Module):
    """Embeds each seat with shared weights. Sums up the first two, the last and a pool."""

    def __init__(self, summary: int, blocks: int) -> None:
        super().__init__()
        seat = summary // 2
        self.seat = nn.Linear(width(SEAT), seat)
        self.table = nn.Linear(2 * seat + width(TABLE), summary)
        self.rest = nn.Linear(seat, summary, bias=False)
        self.previous = nn.Linear(seat, summary, bias=False)
        self.blocks = nn.ModuleList(nn.Linear(summary, summary) for _ in range(blocks))
        self.from_table = nn.Linear(summary, seat)
        self.from_seat = nn.Linear(seat, seat, bias=False)
        self.again = nn.Linear(seat, seat)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.seat.weight.device, non_blocking=True)

    def trunk(self, positions: Positions) -> tuple[Tensor, Tensor]:
        count, n, _ = positions.seats.shape
        flat = self.seat(self.tensor(positions.seats).flatten(0, 1)).relu_()
        seats = flat.view(count, n, -1)
        summary = self.table(torch.cat([seats[:, :2].flatten(1), self.tensor(positions.table)], 1))
        if n > 2:
            summary = summary + self.rest(seats[:, 2:].amax(1)) + self.previous(seats[:, -1])
        summary = summary.relu_()
        for block in self.blocks:
            summary = summary + block(summary).relu_()
        by_seat = self.from_seat(flat).view(count, n, -1) + self.from_table(summary)[:, None]
        return summary, by_seat.flatten(0, 1)

    def head(self, inputs: Tensor) -> Tensor:
        hidden = inputs.relu()
        return hidden.add(self.again(hidden).relu_())


class Critic(Trunk):
    def __init__(self, summary: int, blocks: int) -> None:
        super().__init__(summary, blocks)
        self.out = nn.Linear(summary // 2, 1)

    def forward(self, positions: Positions) -> Tensor:
        """A correction to each seat's prior."""
        corrections: Tensor = self.out(self.head(self.trunk(positions)[1]))
        return corrections.view(positions.seats.shape[:2])


class Player(Trunk):
    def __init__(self, summary: int, blocks: int) -> None:
        super().__init__(summary, blocks)
        head = summary // 2
        self.query = nn.Linear(width(QUERY), head, bias=False)
        self.out = nn.Linear(head, ACTION_OUTPUTS)
        self.value = nn.Linear(summary, 1)
        self.belief = nn.Linear(head, len(GAME.cards))

    def forward(
        self, positions: Positions, actions: Queries, guesses: Queries
    ) -> tuple[Tensor, Tensor]:
        """Each action's correction to the prior, and each guessed card's log-odds of each kind."""
        summary, by_seat = self.trunk(positions)

        def answer(queries: Queries) -> Tensor:
            around = by_seat.index_select(0, self.tensor(queries.seat))
            return self.head(around + self.query(self.tensor(queries.features)))

        advantages = self.out(answer(actions)).gather(1, self.tensor(actions.output)[:, None])
        values = self.value(summary).index_select(0, self.tensor(actions.position))
        return (values + advantages)[:, 0], self.belief(answer(guesses))


class OracleNetworks(nn.Module):
    def __init__(self, player_width: int, critic_width: int, blocks: int) -> None:
        super().__init__()
        self.player, self.critic = Player(player_width, blocks), Critic(critic_width, blocks)
        for is_output, layer in self._layers():
            nn.init.normal_(layer.weight, std=(0.05 if is_output else 1) / layer.in_features**0.5)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

    def hidden_matrices(self) -> list[Tensor]:
        return [layer.weight for is_output, layer in self._layers() if not is_output]

    def _layers(self) -> list[tuple[bool, nn.Linear]]:
        named = self.named_modules()
        return [(n.endswith(OUTPUT_LAYERS), each) for n, each in named if type(each) is nn.Linear]
