"""Which network a run trains."""

from dataclasses import dataclass
from typing import Any

from cardrl.common import user_code
from cardrl.common.settings import Settings, setting


@dataclass(frozen=True)
class NetworkSettings(Settings):
    kind: str = setting(
        "slots",
        "`slots` shares weights between card slots; `mlp` is plain, for a small game",
        choices=("slots", "mlp"),
    )
    slot_width: int = setting(32, "Features of each card slot", between=(1, 512))
    seat_width: int = setting(48, "Features of each seat", between=(1, 1024))
    width: int = setting(
        96, "Features of the whole table, or of each layer of `mlp`", between=(1, 2048)
    )
    blocks: int = setting(0, "Residual layers on the table's features", between=(0, 16))
    memory_width: int = setting(
        0, 'Recurrent features: of `mlp`, or for each card with `memory="none"`', between=(0, 128)
    )
    critic_width: int = setting(
        0, "Features of each slot in a critic that sees all cards; 0 has none", between=(0, 128)
    )
    factory: str | None = setting(
        None,
        "Your own network instead of the slot network, as `my.py:Net` or `module:Net`",
        check=lambda _name, value: user_code.absolute(value),
        optional=True,
    )
    arguments: dict[str, Any] = setting({}, "Keyword arguments for your own network", table=True)
