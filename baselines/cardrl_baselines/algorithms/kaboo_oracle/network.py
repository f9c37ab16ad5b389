"""The networks of `oracle`. `cardrl.games.kaboo.master.networks` plays them without PyTorch."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cardrl.games.kaboo import GAME
from cardrl.games.kaboo.master.afterstates import ACTION_OUTPUTS, Positions, Queries, width
from cardrl.games.kaboo.master.inputs import QUERY, SEAT, TABLE, TOLD_QUERY, TOLD_SEAT, TOLD_TABLE
from cardrl.games.kaboo.master.networks import in_output_units, prior_log_odds
from cardrl_baselines import load_weights

OUTPUT_LAYERS = ("out", "value", "belief", "sharpness")
RULES_WIDTH = 48


class Inputs(nn.Linear):
    """A layer on rows whose last inputs, those named in `rules`, are read only if it is `told`."""

    def __init__(
        self, inputs: int, outputs: int, rules: str, told: bool, bias: bool = True
    ) -> None:
        super().__init__(inputs - (0 if told else len(rules.split())), outputs, bias)

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows[:, : self.in_features])


class Trunk(nn.Module):
    """Embeds each seat with shared weights. Sums up the first two, the last and a pool."""

    def __init__(self, summary: int, blocks: int, told: bool) -> None:
        super().__init__()
        seat = summary // 2
        self.seat = Inputs(width(SEAT), seat, TOLD_SEAT, told)
        self.table = Inputs(2 * seat + width(TABLE), summary, TOLD_TABLE, told)
        self.rest = nn.Linear(seat, summary, bias=False)
        self.previous = nn.Linear(seat, summary, bias=False)
        self.blocks = nn.ModuleList(nn.Linear(summary, summary) for _ in range(blocks))
        self.from_table = nn.Linear(summary, seat)
        self.from_seat = nn.Linear(seat, seat, bias=False)
        self.again = nn.Linear(seat, seat)
        self.rules = nn.Linear(width(TABLE), RULES_WIDTH) if told else None
        self.sharpness = nn.Linear(width(TABLE) + RULES_WIDTH, 1, bias=False) if told else None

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

    def sharpness_at(self, positions: Positions) -> Tensor:
        table = self.tensor(positions.table)
        if not (self.rules and self.sharpness):
            return table.new_ones(len(table), 1)
        logs: Tensor = self.sharpness(torch.cat([table, self.rules(table).relu_()], 1))
        return logs.clamp(-3, 3).exp()


class Critic(Trunk):
    def __init__(self, summary: int, blocks: int, told: bool) -> None:
        super().__init__(summary, blocks, told)
        self.out = nn.Linear(summary // 2, 1)

    def forward(self, positions: Positions) -> Tensor:
        """A correction to each seat's prior."""
        outputs: Tensor = self.out(self.head(self.trunk(positions)[1]))
        sharpness = self.sharpness_at(positions)
        prior = self.tensor(in_output_units(positions, positions.logits))
        return sharpness * outputs.view(prior.shape) + (sharpness - 1) * prior


class Player(Trunk):
    def __init__(self, summary: int, blocks: int, told: bool) -> None:
        super().__init__(summary, blocks, told)
        head = summary // 2
        self.query = Inputs(width(QUERY), head, TOLD_QUERY, told, bias=False)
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
        at = self.tensor(actions.position)
        sharpness = self.sharpness_at(positions)
        prior = self.tensor(prior_log_odds(positions) / positions.read("scale"))[:, None]
        values = sharpness * self.value(summary) + (sharpness - 1) * prior
        # The sharpness is to fit the chances, and not the gaps between actions.
        outputs = values.index_select(0, at) + sharpness.detach().index_select(0, at) * advantages
        return outputs[:, 0], self.belief(answer(guesses))


class OracleNetworks(nn.Module):
    def __init__(self, player_width: int, critic_width: int, blocks: int, told: bool) -> None:
        super().__init__()
        self.player = Player(player_width, blocks, told)
        self.critic = Critic(critic_width, blocks, told)
        for is_output, layer in self._layers():
            nn.init.normal_(layer.weight, std=(0.05 if is_output else 1) / layer.in_features**0.5)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)

    def start_from(self, policy: Any) -> None:
        """Inputs about house rules start without effect if they are new, and are cut if unread."""
        weights = dict(policy.weights)
        own = self.state_dict()
        if ("player.rules.bias" in own) != ("player.rules.bias" in weights):
            weights = {name: weights[name] for name in own.keys() & weights.keys()}
            for name, weight in own.items():
                layer = name.split(".")[1]
                if layer in ("rules", "sharpness"):
                    weights[name] = weight.cpu().numpy() * (layer == "rules")
                elif layer in ("seat", "table", "query") and weight.ndim == 2 and name in weights:
                    kept = weights[name][:, : weight.shape[1]]
                    weights[name] = np.pad(kept, ((0, 0), (0, weight.shape[1] - kept.shape[1])))
        load_weights(self, dataclasses.replace(policy, weights=weights), "oracle")

    def hidden_matrices(self) -> list[Tensor]:
        return [layer.weight for is_output, layer in self._layers() if not is_output]

    def _layers(self) -> list[tuple[bool, nn.Linear]]:
        named = ((n, each) for n, each in self.named_modules() if isinstance(each, nn.Linear))
        return [(name.endswith(OUTPUT_LAYERS), each) for name, each in named]
