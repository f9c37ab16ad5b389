"""Tables for the terminal."""


def printable(name: str) -> str:
    """A user's text, with control characters spelt out."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in name)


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
