"""Which network a run trains."""

import json
from dataclasses import dataclass
from typing import Any

from cardrl import user_code
from cardrl.checks import Settings, brief, setting
from cardrl.errors import CardrlError


def keywords(name: str, value: Any) -> dict[str, Any]:
    """A table of keyword arguments that configs and policy files can both hold."""
    try:
        return dict(**json.loads(json.dumps(value)))
    except (TypeError, ValueError):
        raise CardrlError(
            f"{name} must be a table of numbers, text and lists, not {brief(value)}"
        ) from None


@dataclass(frozen=True)
class NetworkSettings(Settings):
    slot_width: int = setting(32, "Features of each card slot", between=(1, 512))
    seat_width: int = setting(48, "Features of each seat", between=(1, 1024))
    width: int = setting(96, "Features of the whole table", between=(1, 2048))
    blocks: int = setting(0, "Residual layers on the table's features", between=(0, 16))
    memory_width: int = setting(
        0, 'Recurrent features that follow each card; needs `memory="none"`', between=(0, 128)
    )
    critic_width: int = setting(
        0, "Features of each slot for a critic that sees all cards", between=(0, 128)
    )
    factory: str | None = setting(
        None,
        "Your own network instead of the slot network, as `my.py:Net` or `module:Net`",
        check=lambda _name, value: user_code.absolute(value),
        optional=True,
    )
    arguments: dict[str, Any] = setting({}, "Keyword arguments for it", check=keywords)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.factory is not None:
            usual = NetworkSettings().as_dict() | {
                "factory": self.factory,
                "arguments": self.arguments,
            }
            if sizes := [key for key, value in self.as_dict().items() if value != usual[key]]:
                raise CardrlError(
                    f"network.{sizes[0]} is a size of the slot network: "
                    "give your own network's in network.arguments"
                )
