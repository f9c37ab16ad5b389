"""Drawing a table. The renderers are imported only when they are first used."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from cardrl.common.checks import check_int, one_of
from cardrl.core.game import Game, View
from cardrl.core.table import Table
from cardrl.engine.jit import Array
from cardrl.errors import import_extra

RENDER_MODES = ("ansi", "rgb_array", "human")
RENDER_FPS = 2


class Renderer:
    """An env's way of being drawn: in which mode, for whom, and in which window."""

    def __init__(self, mode: str | None, seat: int | str | None, num_players: int) -> None:
        self.mode = None if mode is None else one_of("render_mode", mode, RENDER_MODES)
        if isinstance(seat, str):
            seat = one_of("render_seat", seat, ["all"])
        elif seat is not None:
            seat = check_int("render_seat", seat, 0, num_players - 1)
        self._seat = seat
        self._window: Any = None

    def render(
        self, game: Game, view_of: Callable[[int | None], View], actor: int
    ) -> str | Array | None:
        if self.mode is None:
            warnings.warn("render() draws nothing: the env has no render_mode", stacklevel=3)
            return None
        from cardrl.render import ansi, frame

        view = view_of(self._seat if isinstance(self._seat, int) else actor)
        page = frame.compose(game, view, view_of(None) if self._seat == "all" else None)
        if self.mode == "ansi":
            return ansi.draw(page)
        feature = f"render_mode={self.mode!r}"
        pixels = np.array(import_extra("cardrl.render.picture", "render", feature).draw(page))
        if self.mode == "rgb_array":
            return pixels
        if self._window is None:
            window = import_extra("cardrl.render.window", "render", feature)
            self._window = window.Window(game.name, RENDER_FPS)
        self._window.show(pixels)
        return None

    def as_html(self, table: Table, actor: int) -> str:
        """For a notebook, whatever the mode."""
        from cardrl.render.notebook import framed
        from cardrl.render.page import table_page

        seat = actor if self._seat is None else self._seat
        return framed(table_page(table, seat if isinstance(seat, int) else None), height=520)

    def twin(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__getstate__()
        return twin

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_window": None}
