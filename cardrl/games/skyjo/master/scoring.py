"""An afterstate that ends the round with every card face up, scored by the rules."""

from cardrl.engine.intrinsics import signed
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.state import KINDS, NOBODY, leaders, seat_after
from cardrl.games.skyjo.master.afterstates import NOTHING, REPLACED, add_up_unseen, play
from cardrl.games.skyjo.state import CLEARED, COPIES, FLIP, HIDDEN, LOWEST, SLOTS, Phase

_DECK = int(COPIES.sum())
_AVERAGE_CARD = 5 - LOWEST
_TIE_BREAK = 1e-9
"""The weight that is left to a guess, so that it still orders moves with the same result."""


@inlined
def is_settled(after: Record) -> bool:
    if after.turns_left or after.pending not in (NOTHING, REPLACED):
        return False
    face_down = 0
    for seat in range(after.num_players):
        face_down += after.face_down[seat]
    return face_down == 0 and after.ender != NOBODY


@inlined
def _points(after: Record, seat: int) -> int:
    points = 0
    for card in after.grids[seat]:
        if card != CLEARED:
            points += signed(card) + LOWEST
    return points


@compiled
def score(after: Record) -> bool:
    """Add the round's scores to the totals, and tell whether that ends the game."""
    ender = signed(after.ender)
    own = _points(after, ender)
    is_doubled = False
    for steps in range(1, after.num_players):
        seat = seat_after(after, ender, steps)
        points = _points(after, seat)
        after.totals[seat] += points
        is_doubled |= points < own or (points == own and after.tie_doubles)
    after.totals[ender] += 2 * own if is_doubled and own > 0 else own
    if not after.plays_to_target:
        return after.rounds_left == 0
    for seat in range(after.num_players):
        after.target_reached |= after.totals[seat] >= after.target
    return after.target_reached and leaders(after)[1] == 1


@compiled
def share_the_win(after: Record, chances: Array) -> None:
    """Replace guessed `chances` by the result of a game that is over."""
    lowest, winners = leaders(after)
    for seat in range(after.num_players):
        share = (after.totals[seat] == lowest) / winners
        chances[seat] = share + _TIE_BREAK * (chances[seat] - share)


@compiled
def deal(after: Record) -> None:
    """Make a scored position the first afterstate of the next round, with an average discard."""
    n = after.num_players
    dealt = SLOTS - after.undealt
    for seat in range(n):
        after.grids[seat, :dealt] = HIDDEN
        after.face_down[seat] = dealt
    for card in range(KINDS):
        after.unseen[card] = COPIES[card] - (card == _AVERAGE_CARD)
        after.down_share[card] = 0.5
    add_up_unseen(after)
    after.top = after.held = _AVERAGE_CARD
    after.deck_size = _DECK - n * dealt - 1
    after.reshuffled = False
    after.turns_left = n * after.turn_limit
    after.rounds_left = max(after.rounds_left - 1, 0)
    after.last_ender = after.ender
    after.ender = NOBODY
    after.pending = NOTHING
    if after.flips_every_round:
        after.phase = Phase.OPENING.value
        play(after, signed(FLIP))
