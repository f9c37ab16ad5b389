"""The slot-sharing network. One set of weights plays every table size."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from cardrl.core.layout import HAND_UNIT, Layout
from cardrl.core.registry import get_game
from cardrl_baselines.networks.embeddings import reader_of
from cardrl_baselines.networks.forward import ILLEGAL, Output
from cardrl_baselines.networks.memory import CardMemory
from cardrl_baselines.networks.settings import NetworkSettings

INPUT_LIMIT = 4.0
"""Totals and clocks can be far outside what training saw, so they are clamped."""
SUMMARIES = 4
"""Scores of the own slots whose maxima inform actions that point at no slot, such as taking."""
POINT_UNIT = 10.0
POSITIONS = 3
"""Whether a seat is the observer's, the next or the previous one."""


@dataclass(frozen=True)
class _TableSize:
    layout: Layout
    positions: Tensor
    pointed_seats: int
    """How many seats, from the observer's on, have slots that an action points at."""
    orders: list[Tensor]
    """By the slots used: each action's place among the slots' scores followed by the table's."""


class SlotNetwork(nn.Module):
    """Embeds each slot with shared weights, pools them by seat and then with the table's
    features, and scores each slot in that context. Each phase has its own output weights.

    Args:
        game: `"skyjo"` or `"kaboo"`. The same weights fit every table size.
        memory: The `memory` of the observations that it reads.
        settings: Its sizes, as `config.network` has them.
        encoding: The `encoding` of those observations.
    """

    def __init__(
        self,
        game: str,
        memory: str = "tracked",
        settings: NetworkSettings | None = None,
        encoding: str = "features",
    ) -> None:
        super().__init__()
        self.game = get_game(game)
        self.memory = memory
        self.encoding = encoding
        self.settings = size = settings or NetworkSettings()
        self.reader = reader_of(self.game, memory, encoding)
        targets = self.game.action_targets(2)
        self.slot_uses = 1 + max(use for slot, use in targets if slot is not None)
        self.table_uses = sum(slot is None for slot, _ in targets)
        players = self.game.layout(2, memory, encoding).blocks["players"]
        self.gap_column = players.columns.get("expected_gap")
        self._has_empty_slots = (
            "filled" in self.game.layout(2, memory, encoding).blocks["slots"].columns
            and not size.memory_width
        )
        phases = len(self.game.phases)
        widths = self.reader.widths
        self.recall: CardMemory | None = None
        if size.memory_width:
            self.recall = CardMemory(self.game, size.memory_width, encoding)
        self.slot = nn.Linear(widths["slots"] + size.memory_width, size.slot_width)
        self.seat = nn.Linear(size.slot_width + widths["players"] + POSITIONS, size.seat_width)
        self.table = nn.Linear(2 * size.seat_width + widths["table"], size.width)
        self.blocks = nn.ModuleList(nn.Linear(size.width, size.width) for _ in range(size.blocks))
        self.slot_again = nn.Linear(size.slot_width, size.slot_width, bias=False)
        self.slot_from_table = nn.Linear(size.width, size.slot_width)
        self.slot_from_seat = nn.Linear(size.seat_width, size.slot_width, bias=False)
        self.slot_scores = nn.Linear(size.slot_width, phases * self.slot_uses + SUMMARIES)
        self.table_scores = nn.Linear(size.width + SUMMARIES, phases * self.table_uses)
        self.value = nn.Linear(size.width + SUMMARIES, 1)
        self.critic = None
        self.sees_all_cards = size.critic_width > 0
        if size.critic_width:
            self.critic = AllCardsCritic(
                self.slot.in_features, self.value.in_features, size.critic_width
            )
        self._sizes: dict[tuple[int, torch.device], _TableSize] = {}
        self._initialise()

    def _initialise(self) -> None:
        gains = {self.slot: 2.0, self.slot_scores: 0.2, self.table_scores: 0.05, self.value: 0.2}
        gains |= dict.fromkeys((self.slot_from_table, self.slot_from_seat), 0.5)
        for layer in self.modules():
            if isinstance(layer, nn.Linear) and layer in (*self.children(), *self.blocks):
                nn.init.normal_(layer.weight, std=gains.get(layer, 1.0) / layer.in_features**0.5)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)

    def hidden_matrices(self) -> list[Tensor]:
        """The weights of the feed-forward layers that are not outputs."""
        outputs = (self.slot_scores, self.table_scores, self.value)
        layers = (*self.children(), *self.blocks)
        return [
            each.weight for each in layers if isinstance(each, nn.Linear) and each not in outputs
        ]

    def forward(
        self,
        observations: Tensor,
        masks: Tensor | None = None,
        points: Tensor | None = None,
        recalled: Tensor | None = None,
    ) -> Output:
        """Logits `(batch, actions)` and values `(batch,)`.

        Args:
            observations: `(batch, layout.size)`, for any one table size.
            masks: If given, illegal actions get a very low logit.
            points: The true points in each slot, which only the all-seeing critic reads.
            recalled: Each slot's memory, which the recurrent network adds.
        """
        size = self._size_of(observations)
        parts = self.reader(observations, size.layout)
        batch = observations.shape[0]
        slots = parts["slots"] if recalled is None else torch.cat([parts["slots"], recalled], -1)
        # From here on the slot is the first axis, along which sums are quickest. The seats that
        # actions point at are kept apart: slicing them out later would cost a fifth of the time.
        n = slots.shape[1]
        pointed = size.pointed_seats
        used = self._slots_used(slots)
        by_slot = slots[:, :, :used].permute(2, 0, 1, 3)
        groups = [by_slot] if pointed == n else [by_slot[:, :, :pointed], by_slot[:, :, pointed:]]
        # Unlike `self.slot(group)`, these products are no views, and so can change in place.
        embedded = [(group.contiguous() @ self.slot.weight.T) for group in groups]
        embedded = [each.add_(self.slot.bias).relu_() for each in embedded]
        sums = torch.cat([each.sum(0) for each in embedded], 1)
        per_seat = slots.shape[2]
        if used < per_seat:
            sums = sums + (per_seat - used) * self.slot.bias.relu()
        players = parts["players"].clamp(-INPUT_LIMIT, INPUT_LIMIT)
        seats = [sums * (3 / per_seat), players, size.positions.expand(batch, -1, -1)]
        by_seat = self.seat(torch.cat(seats, -1)).relu()
        rivals = by_seat[:, 1] if n == 2 else by_seat[:, 1:].amax(1)
        table = parts["table"].clamp(-INPUT_LIMIT, INPUT_LIMIT)
        context = self.table(torch.cat([by_seat[:, 0], rivals, table], -1)).relu_()
        for block in self.blocks:
            context = context + block(context).relu_()

        around = self.slot_from_table(context)[:, None] + self.slot_from_seat(by_seat[:, :pointed])
        hidden = self.slot_again(embedded[0]).add_(around).relu_()
        bias = self.slot_scores.bias[:, None]
        weight = self.slot_scores.weight
        scores = torch.addmm(bias, weight, hidden.flatten(0, 2).T).view(
            len(weight), used, -1, pointed
        )
        by_phase, summaries = scores.split([len(weight) - SUMMARIES, SUMMARIES])
        summary = torch.cat([context, summaries[..., 0].amax(1).T], -1)
        phase = table[:, self.reader.phase_columns].argmax(-1, keepdim=True)
        by_phase = by_phase.unflatten(0, (-1, self.slot_uses))
        for_slots = by_phase.gather(0, phase.expand_as(by_phase[:1]))[0].permute(2, 3, 1, 0)
        for_table = self.table_scores(summary).gather(1, _phase_columns(phase, self.table_uses))
        logits = torch.cat([for_slots.flatten(1), for_table], -1).float()
        logits = logits.gather(1, size.orders[used].expand(batch, -1))
        if masks is not None:
            logits = logits.masked_fill(masks == 0, ILLEGAL)
        values = self.value(summary)
        if self.gap_column is not None:  # It is a correction to the lead shown, in round spreads.
            values = values - players[:, 0, self.gap_column] * (HAND_UNIT / self.game.round_spread)
        if self.critic is not None and points is not None:
            values = values + self.critic(slots, points, summary)
        return Output(logits, values[:, 0].float())

    def _slots_used(self, slots: Tensor) -> int:
        """How many of a seat's slots to work on. The last of those stands for any after it.

        In Kaboo half of the slots are usually empty at every table of a batch, and so are alike.
        """
        is_traced = torch.jit.is_tracing() or torch.compiler.is_compiling()
        if not (self._has_empty_slots and slots.is_cpu) or is_traced or slots.requires_grad:
            return slots.shape[2]
        filled = np.flatnonzero(slots.abs().sum(0).float().numpy().any(axis=(0, 2)))
        return min(int(filled.max(initial=0)) + 2, slots.shape[2])

    def _size_of(self, observations: Tensor) -> _TableSize:
        key = (observations.shape[-1], observations.device)
        if key not in self._sizes:
            n = self.game.table_size_of(observations.shape[-1], self.memory, self.encoding)
            layout = self.game.layout(n, self.memory, self.encoding)
            targets = self.game.action_targets(n)
            per_seat = layout.blocks["slots"].shape[1]
            device = observations.device
            pointed = 1 + max(slot for slot, _ in targets if slot is not None) // per_seat

            def place(slot: int | None, used: int) -> int:
                if slot is None:
                    return pointed * used
                return slot // per_seat * used + min(slot % per_seat, used - 1)

            counts = range(per_seat + 1)
            orders = [
                [place(s, used) * self.slot_uses + use for s, use in targets] for used in counts
            ]
            positions = [[k == 0, k == 1, k == n - 1] for k in range(n)]
            with torch.inference_mode(False):
                self._sizes[key] = _TableSize(
                    layout,
                    torch.tensor(positions, dtype=torch.float32, device=device),
                    pointed,
                    [torch.tensor(order, device=device) for order in orders],
                )
        return self._sizes[key]


class RecurrentSlotNetwork(SlotNetwork):
    """The slot network with a `memory_width`."""

    recall: CardMemory

    def initial_state(self, batch_size: int) -> Tensor:
        return self.recall.blank(batch_size)

    def forward(  # type: ignore[override]
        self, observations: Tensor, masks: Tensor, state: Tensor, points: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        recalled, state = self.recall(observations, state, [len(state)])
        return *super().forward(observations, masks, points, recalled), state

    def forward_packed(
        self,
        observations: Tensor,
        masks: Tensor,
        state: Tensor,
        sizes: list[int],
        points: Tensor | None = None,
    ) -> Output:
        """`forward` along packed sequences. Only the memory has to go step by step."""
        recalled, _ = self.recall(observations, state, sizes)
        return super().forward(observations, masks, points, recalled)


class AllCardsCritic(nn.Module):
    """Corrects the value by what the slots really hold. It never touches the logits."""

    def __init__(self, slot_features: int, summary_features: int, width: int) -> None:
        super().__init__()
        self.slot = nn.Linear(slot_features + 1, width)
        self.table = nn.Linear(2 * width + summary_features, 4 * width)
        self.correction = nn.Linear(4 * width, 1)
        nn.init.zeros_(self.correction.weight)

    def forward(self, slots: Tensor, points: Tensor, summary: Tensor) -> Tensor:
        """`points` is `(batch, players, slots)`, with the seats in the observation's order."""
        by_seat = self.slot(torch.cat([slots, points[..., None] / POINT_UNIT], -1)).relu().sum(2)
        seen = torch.cat([by_seat[:, 0], by_seat[:, 1:].amax(1), summary], -1)
        correction: Tensor = self.correction(self.table(seen).relu())
        return correction


def _phase_columns(phase: Tensor, uses: int) -> Tensor:
    return phase * uses + torch.arange(uses, device=phase.device)
