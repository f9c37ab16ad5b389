"""The networks of `oracle`. `cardrl.agents.master.kaboo.networks` plays them without PyTorch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cardrl.agents.master.kaboo import KIND
from cardrl.agents.master.kaboo.features import QUERY, SEAT, TABLE
from cardrl.agents.master.kaboo.networks import EPSILON
from cardrl.agents.master.kaboo.positions import ACTION_OUTPUTS, Positions, Queries, width
from cardrl.agents.policy_files import SavedPolicy
from cardrl.engine.records import KINDS
from cardrl.errors import CardrlError
from cardrl_baselines.networks.making import load_weights
from cardrl_baselines.networks.settings import NetworkSettings
from cardrl_baselines.runs.config import Config

OUTPUT_LAYERS = ("out", "value", "belief")


class Block(nn.Module):
    """A residual layer of gated units, which multiply as well as add."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(size, size // 2 * 2), nn.Linear(size // 2, size, bias=False)

    def forward(self, inputs: Tensor) -> Tensor:
        normalised = functional.rms_norm(inputs, inputs.shape[1:], eps=EPSILON)
        gates, values = self.up(normalised).chunk(2, 1)
        return inputs.add(self.down(gates.relu() * values))


class Trunk(nn.Module):
    """Embeds each seat with shared weights, and sums up the first two and a pool of the rest."""

    def __init__(self, summary: int, blocks: int, head: int) -> None:
        super().__init__()
        seat = summary // 2
        self.seat, self.seat_block = nn.Linear(width(SEAT), seat), Block(seat)
        self.table = nn.Linear(2 * seat + width(TABLE), summary)
        self.rest = nn.Linear(seat, summary, bias=False)
        self.blocks = nn.Sequential(*(Block(summary) for _ in range(blocks)))
        self.from_table = nn.Linear(summary, head)
        self.from_seat = nn.Linear(seat, head, bias=False)
        self.head = Block(head)

    def trunk(self, positions: Positions) -> tuple[Tensor, Tensor]:
        count, n, _ = positions.seats.shape
        flat = self.seat_block(self.seat(positions.seats.flatten(0, 1)).relu_())
        seats = flat.view(count, n, -1)
        summary = self.table(torch.cat([seats[:, :2].flatten(1), positions.table], 1))
        if n > 2:
            summary = summary + self.rest(seats[:, 2:].amax(1))
        summary = self.blocks(summary)
        by_seat = self.from_seat(flat).view(count, n, -1) + self.from_table(summary)[:, None]
        return summary, by_seat.flatten(0, 1)


class Critic(Trunk):
    def __init__(self, summary: int, blocks: int) -> None:
        super().__init__(summary, blocks, head := summary // 3)
        self.out = nn.Linear(head, 1)

    def forward(self, positions: Positions) -> Tensor:
        """A correction to each seat's prior."""
        corrections: Tensor = self.out(self.head(self.trunk(positions)[1]))
        return corrections.view(positions.seats.shape[:2])

    def log_probabilities(self, positions: Positions) -> Tensor:
        """Of winning, by absolute seat."""
        logits: Tensor = positions.logits + positions.scale[:, None] * self(positions)
        seats = torch.arange(n := logits.shape[1], device=logits.device)
        logits = logits.gather(1, (seats - positions.first.long()[:, None]) % n)
        return logits - logits.logsumexp(1, keepdim=True)  # Quicker than log_softmax on short rows.

    def win_probabilities(self, positions: Positions) -> Tensor:
        return self.log_probabilities(positions).exp()


class Player(Trunk):
    def __init__(self, summary: int, blocks: int) -> None:
        super().__init__(summary, blocks, head := summary // 2)
        self.query = nn.Linear(width(QUERY), head, bias=False)
        self.out = nn.Linear(head, ACTION_OUTPUTS)
        self.value = nn.Linear(summary, 1)
        self.belief = nn.Linear(head, KINDS)

    def forward(
        self, positions: Positions, actions: Queries, guesses: Queries
    ) -> tuple[Tensor, Tensor]:
        """Each action's correction to the prior, and each guessed card's log-odds of each kind."""
        summary, by_seat = self.trunk(positions)
        seats = torch.cat([actions.seat, guesses.seat])
        features = torch.cat([actions.features, guesses.features])
        answers = self.head((by_seat.index_select(0, seats) + self.query(features)).relu_())
        of_actions, of_guesses = answers.split([len(actions.seat), len(guesses.seat)])
        advantages = self.out(of_actions).gather(1, actions.output[:, None])
        values = self.value(summary).index_select(0, actions.position)
        return (values + advantages)[:, 0], self.belief(of_guesses)


class OracleNetworks(nn.Module):
    """A `player` that values actions on what its seat knows, and a `critic` that sees all cards."""

    def __init__(self, config: Config, start_from: SavedPolicy | None = None) -> None:
        super().__init__()
        if start_from is not None and start_from.kind != KIND:
            raise CardrlError(
                f"oracle can start from its own policies or master, not {start_from.name}"
            )
        if config.network != NetworkSettings():
            raise CardrlError("[network] is set, but algorithm 'oracle' has its sizes in [oracle]")
        settings = config.oracle
        self.player = Player(settings.player_width, settings.blocks)
        self.critic = Critic(settings.critic_width, settings.blocks)
        for name, layer in self._layers():
            gain = 0.05 if name.endswith(OUTPUT_LAYERS) else 0.3 if name.endswith("down") else 1
            nn.init.normal_(layer.weight, std=gain / layer.in_features**0.5)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
        if start_from is not None:
            load_weights(self, start_from.weights, start_from.name)

    def hidden_matrices(self) -> list[Tensor]:
        return [each.weight for name, each in self._layers() if not name.endswith(OUTPUT_LAYERS)]

    def _layers(self) -> list[tuple[str, nn.Linear]]:
        return [(name, each) for name, each in self.named_modules() if type(each) is nn.Linear]
