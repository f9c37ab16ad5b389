"""The rules that Skyjo's master knows."""

from cardrl.engine.state import MAX_TURN_LIMIT

_EITHER = {"tie_doubles": (True, False), "opening_flips": ("every_round", "first_round")}
USUAL = _EITHER | {
    "rounds": range(4),
    "target": range(101),
    "turn_limit": range(24, MAX_TURN_LIMIT + 1),
}
"""Beyond these, it plays by its network for house rules."""
RANGES = _EITHER | {
    "rounds": range(11),
    "target": range(301),
    "turn_limit": range(MAX_TURN_LIMIT + 1),
    "columns": range(5),
}
"""Within these, its values are calibrated."""
