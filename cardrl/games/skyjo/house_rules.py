"""The rules under which Skyjo's master was measured to be calibrated."""

from collections.abc import Container
from typing import Any

from cardrl.engine.state import MAX_TURN_LIMIT

USUAL: dict[str, Container[Any]] = {
    "rounds": range(4),
    "target": range(101),
    "turn_limit": range(24, MAX_TURN_LIMIT + 1),
    "tie_doubles": (True, False),
    "opening_flips": ("every_round", "first_round"),
}
"""Beyond these, it plays by its network for house rules."""
RANGES = USUAL | {
    "target": range(201),
    "turn_limit": range(MAX_TURN_LIMIT + 1),
    "columns": range(2, 5),
}
"""The limits of its judging."""
SHORT_ROUND = 3
"""With more turns than this, the network for house rules misjudges several fixed rounds."""
