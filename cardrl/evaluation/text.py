"""Figures as text for the terminal, and as flat rows for a data frame."""

from collections.abc import Mapping
from typing import Any


def printable(name: str) -> str:
    """A user's text, with control characters spelt out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


def flat(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Inner dicts become dotted keys, `x_ci` becomes `x_low` and `x_high`, and a list is text."""
    row: dict[str, Any] = {}
    for name, value in record.items():
        key = f"{prefix}{name}"
        if isinstance(value, dict):
            row |= flat(value, f"{key}.")
        elif key.endswith("_ci"):
            stem = key.removesuffix("_ci")
            row[f"{stem}_low"], row[f"{stem}_high"] = value or (None, None)
        else:
            row[key] = str(value) if isinstance(value, list | tuple) else value
    return row


def training_notes(training_rules: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """A sentence for each agent that plays under other rules than those of its training."""
    notes = []
    for name, rules in training_rules.items():
        named = ", ".join(f"{key}={value}" for key, value in rules.items())
        notes.append(printable(f"{name} was trained under other rules: {named}."))
    return notes


def columns(rows: list[list[str]], left: int) -> list[str]:
    """Lines with the cells aligned: those of column `left` to the left, the rest to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(width) if i == left else cell.rjust(width)
            for i, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    ]
