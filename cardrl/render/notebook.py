"""What a notebook or a prompt shows of an object. In HTML, every value is escaped."""

import html
from collections.abc import Iterable, Sequence

from cardrl.core.game import Game
from cardrl.core.options import Options


def short_repr(env: object, game: Game, options: Options, **more: object) -> str:
    """An env, with only the rules that are not the default."""
    usual = game.options.parse({}).as_dict()
    given = options.as_arguments().items()
    named = more | {key: value for key, value in given if key not in usual or value != usual[key]}
    words = [repr(game.name), *(f"{key}={value!r}" for key, value in named.items())]
    return f"{type(env).__name__}({', '.join(words)})"


def framed(document: str, height: int = 640) -> str:
    """A whole page, kept apart from the notebook's styles and keys."""
    return (
        f'<iframe title="cardrl" sandbox="allow-scripts" srcdoc="{html.escape(document)}" '
        f'style="width: 100%; height: {height}px; border: 0; border-radius: 8px"></iframe>'
    )


def table(caption: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """In the notebook's own style. The class keeps MathJax from reading a `$` as mathematics."""

    def row(tag: str, cells: Sequence[object]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"

    return (
        f'<div class="mathjax_ignore tex2jax_ignore"><p><b>{html.escape(caption)}</b></p>'
        f"<table><thead>{row('th', header)}</thead>"
        f"<tbody>{''.join(row('td', cells) for cells in rows)}</tbody></table></div>"
    )
