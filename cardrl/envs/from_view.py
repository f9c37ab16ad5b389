"""An env at any position."""

from collections.abc import Mapping
from typing import Any

from cardrl.checks import seed_of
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
    """An env at the position in `view`, with what its seat does not know dealt at random.

    `view` is from `env.view`, or written by hand with only the visible cards. `rules` replace
    the view's own. An impossible view raises `CardrlError`, which says what is wrong with it.
    """
    table = table_from_view(get_game(game), view, rules, seed_of(seed))
    return env_at(table, render_mode=render_mode, render_seat=render_seat, illegal=illegal)
