"""Turning what users pass as actions into integers, and saying why one is refused."""

import operator
from typing import Any

import numpy as np

from cardrl.common.checks import brief, one_of
from cardrl.core.game import Game, player_name
from cardrl.engine.jit import Array, Record
from cardrl.engine.kernels import kernels_for
from cardrl.engine.state import MAX_ACTIONS
from cardrl.errors import IllegalActionError, warn

_INT64 = np.dtype(np.int64)
_SUBSTITUTE_WARNING = (
    'an illegal action was replaced by a random legal one, as illegal="substitute" asks. '
    'Use the action mask; info["illegal"] marks each case, and this warning is not repeated'
)


def as_action(action: Any, num_actions: int) -> int:
    """One action from the action space, legal now or not."""
    try:
        # `index` accepts what NumPy and PyTorch call integers, but also booleans and `[3]` tensors.
        boolean = isinstance(action, bool) or "bool" in str(getattr(action, "dtype", ""))
        number = None if boolean or getattr(action, "ndim", False) else operator.index(action)
    except TypeError:
        number = None
    if number is None:
        raise IllegalActionError(
            f"an action must be a single integer, not {brief(action)} ({type(action).__name__})"
        )
    if not 0 <= number < num_actions:
        raise IllegalActionError(
            f"action {brief(number)} is out of range: actions go from 0 to {num_actions - 1}"
        )
    return number


def as_actions(actions: Any, count: int) -> Array:
    """`count` actions as an array that kernels accept."""
    try:
        array = np.asarray(actions)
    except (TypeError, ValueError, RuntimeError) as error:
        raise IllegalActionError(f"actions must be an array of integers: {error}") from None
    if array.shape != (count,):
        raise IllegalActionError(
            f"expected one action for each of {count} tables, not an array of shape {array.shape}"
        )
    if array.dtype.kind not in "iu":
        raise IllegalActionError(f"actions must be integers, not {array.dtype}")
    if array.dtype is _INT64 and array.flags.carray:
        return array
    return array.astype(np.int64, order="C")


def legal_actions(table: Record) -> list[int]:
    legal = int(table["legal"])
    return [action for action in range(legal.bit_length()) if legal >> action & 1]


def action_name(game: Game, table: Record, action: int) -> str:
    phase = game.phases[table["phase"]]
    n = int(table["num_players"])
    return game.text.action_name(phase, int(table["actor"]), n, action)


def refusal(game: Game, table: Record, action: int, where: str = "") -> IllegalActionError:
    exists = 0 <= action < game.num_actions(int(table["num_players"]))
    meaning = action_name(game, table, action) if exists else "out of range"
    legal = ", ".join(f"{a} ({action_name(game, table, a)})" for a in legal_actions(table))
    return IllegalActionError(
        f"action {brief(action)} ({meaning}) is illegal for {player_name(table['actor'])}{where} "
        f"in phase {game.phases[table['phase']]!r}. Legal: {legal}"
    )


class IllegalActions:
    """What an env does about a masked action: `"raise"`, or `"substitute"` a random legal one."""

    def __init__(self, mode: object) -> None:
        self.substitutes = one_of("illegal mode", mode, ("raise", "substitute")) == "substitute"
        self._warned = False

    def made_legal(
        self, game: Game, records: Array, rows: Array, actions: Array
    ) -> tuple[Array, Array]:
        """The actions to play at `rows`, and which were replaced. The rest are refused later."""
        if not self.substitutes:
            return actions, np.zeros(len(rows), bool)
        played, replaced = with_substitutes(game, records, rows, actions)
        if played is not actions:
            num_actions = game.num_actions(int(records["num_players"][0]))
            for action in (actions.min(), actions.max()):
                as_action(int(action), num_actions)  # An env refuses what is no action at all.
            if not self._warned:
                warn(_SUBSTITUTE_WARNING)
                self._warned = True
        return played, replaced


def with_substitutes(
    game: Game, records: Array, rows: Array, actions: Array
) -> tuple[Array, Array]:
    """The actions, with a random legal one for each that is not, and which were replaced.

    A substitute depends on the game alone, so a table plays alike in a match and in every env.
    """
    kernels = kernels_for(game)
    legal = records["legal"][rows]
    if kernels.first_illegal(legal, actions) < 0:
        return actions, np.zeros(len(rows), bool)
    illegal = (actions < 0) | (legal >> actions.clip(0, MAX_ACTIONS) & 1 == 0)
    moment = records["num_events"][rows] * records.dtype["totals"].shape[0]
    keys = records["key"][rows] + (moment + records["actor"][rows]).astype(np.uint64)
    kernels.sample(legal, keys, 0, drawn := np.empty_like(actions))
    return np.where(illegal, drawn, actions), illegal
