"""An env at any position."""

from collections.abc import Mapping
from typing import Any

from cardrl.common.checks import seed_of
from cardrl.core.from_view import table_from_view
from cardrl.core.registry import get_game
from cardrl.envs.aec import CardEnv, env_at


def env_from_view(
    game: str,
    view: Mapping[str, Any],
    seed: int | None = 0,
    *,
    render_mode: str | None = None,
    render_seat: int | str | None = None,
    illegal: str = "raise",
    **rules: Any,
) -> CardEnv:
    """Make an env at the position in a view.

    Args:
        game: `"skyjo"` or `"kaboo"`.
        view: A dict from `env.view`, or one that is written by hand with only the visible cards.
        seed: Deals all that the view's seat does not know.
        render_mode: How `render` draws the table, as in `CardEnv`.
        render_seat: The seat whose knowledge `render` shows, as in `CardEnv`.
        illegal: What a step does with an illegal action, as in `CardEnv`.
        **rules: Options that replace the view's own.

    Raises:
        CardrlError: The view cannot occur. The message says why.

    Example:
        >>> view = {"hands": [["A", "9", "?", "?"], ["?"] * 4], "discards": ["4"], "held": "3"}
        >>> env = cardrl.env_from_view("kaboo", view)
        >>> env.action_name(cardrl.choose("greedy", env))
        'swap with slot 1'
    """
    table = table_from_view(get_game(game), view, rules, seed_of(seed))
    return env_at(table, render_mode=render_mode, render_seat=render_seat, illegal=illegal)
