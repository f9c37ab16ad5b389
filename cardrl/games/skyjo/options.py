"""Skyjo's options."""

from dataclasses import dataclass
from types import MappingProxyType

from cardrl.common.settings import setting
from cardrl.core.options import TARGET, Options
from cardrl.engine.jit import Array, Record
from cardrl.engine.state import MAX_POINTS, MAX_ROUNDS, MAX_TURN_LIMIT
from cardrl.games.skyjo.state import COLUMNS, COPIES, MAX_PLAYERS, ROWS


@dataclass(frozen=True)
class SkyjoOptions(Options):
    SIZES = MappingProxyType({"columns": COLUMNS})

    num_players: int = setting(2, "Seats at the table", between=(2, MAX_PLAYERS))
    rounds: int | None = setting(
        None,
        "Rounds in a game, after which ties share the win; `None` plays to the target",
        between=(1, MAX_ROUNDS),
        optional=True,
    )
    turn_limit: int = setting(
        60, "Turns per seat before a round is scored as it lies", between=(1, MAX_TURN_LIMIT)
    )
    target: int = setting(
        TARGET, "The total that ends a game without fixed `rounds`", between=(1, MAX_POINTS)
    )
    tie_doubles: bool = setting(True, "Whether an ender who is tied for lowest is doubled")
    opening_flips: str = setting(
        "every_round",
        "The rounds that start with two flips",
        choices=("every_round", "first_round"),
    )
    columns: int = setting(
        COLUMNS, "Columns dealt to each seat; the others start cleared", between=(1, COLUMNS)
    )

    @property
    def copies(self) -> Array:
        return COPIES

    def configure(self, table: Record) -> None:
        super().configure(table)
        table["undealt"] = ROWS * (COLUMNS - self.columns)
        table["target"] = self.target
        table["tie_doubles"] = self.tie_doubles
        table["flips_every_round"] = self.opening_flips == "every_round"
