"""Rating moves by their afterstates, with exact expectations over the cards to come.

Everything works on `FRAME`s, and a value is a vector: each seat's chance to win the game.
"""

import numpy as np

from cardrl.engine.intrinsics import small
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.state import KINDS
from cardrl.games.skyjo.master import scoring
from cardrl.games.skyjo.master.afterstates import (
    NOTHING,
    column_kind,
    down_odds,
    draw,
    is_legal,
    open_deck,
    pass_turn,
    play,
    reveal,
    slot_of,
    take,
)
from cardrl.games.skyjo.master.network import evaluate, prepare
from cardrl.games.skyjo.state import (
    DRAW,
    FLIP,
    LOWEST,
    MAX_PLAYERS,
    ROWS,
    SLOTS,
    TAKE,
    Phase,
)

NO_ACTION = -1
UNRATED = -1.0
_LEAST_COST = 0.3
"""The points that a card one higher is taken to cost at the least, unless it matches its column."""
_ALWAYS_KEPT = 1 - LOWEST
"""When weighing a draw, a card of this kind or lower is taken to be placed, not thrown away."""


@inlined
def copy(source: Array, target: Array) -> None:
    for seat in range(MAX_PLAYERS):
        target[seat] = source[seat]


@inlined
def accumulate(total: Array, chances: Array, weight: float) -> None:
    for seat in range(MAX_PLAYERS):
        total[seat] += weight * chances[seat]


@compiled
def afterstate(frame: Record, action: int) -> None:
    frame.after = frame.holding
    play(frame.after, action)


@compiled
def _value(network: Record, frame: Record) -> float:
    """As `evaluate`, but scores that the cards settle are taken from the rules."""
    after = frame.after
    if not scoring.is_settled(after):
        return evaluate(network, frame)
    if scoring.score(after):
        evaluate(network, frame)
        scoring.share_the_win(after, frame.chances)
    else:
        scoring.deal(after)
        prepare(network, frame, after)
        evaluate(network, frame)
        prepare(network, frame, frame.position)
    return frame.chances[after.mover]


@compiled
def _try(network: Record, frame: Record, action: int) -> float:
    afterstate(frame, action)
    return _value(network, frame)


@inlined
def twin_of(frame: Record, action: int) -> int:
    """The first action that leads to the same afterstate, but for the order of the slots."""
    return action - slot_of(action) + frame.twins[slot_of(action)]


@inlined
def is_distinct(frame: Record, action: int) -> bool:
    return twin_of(frame, action) == action and is_legal(frame.holding, action)


@inlined
def _find_twins(frame: Record) -> None:
    grid = frame.position.grids[frame.position.mover]
    for slot in range(SLOTS):
        kind = column_kind(grid, slot // ROWS)
        twin = 0
        while grid[twin] != grid[slot] or column_kind(grid, twin // ROWS) != kind:
            twin += 1
        frame.twins[slot] = twin


@compiled
def rate(network: Record, frame: Record) -> int:
    """Fill `frame.rated` for the legal actions at `frame.position`, and return the best."""
    position = frame.position
    rated = frame.rated
    prepare(network, frame, position)
    _find_twins(frame)
    frame.holding = position
    if position.phase == Phase.TURN:
        take(frame.holding)
    best = 0
    for action in range(DRAW):
        rated[action, position.mover] = UNRATED
        if is_distinct(frame, action):
            _try(network, frame, action)
            copy(frame.chances, rated[action])
        elif is_legal(frame.holding, action):
            copy(rated[twin_of(frame, action)], rated[action])
        if rated[action, position.mover] > rated[best, position.mover]:
            best = action
    if position.phase != Phase.TURN:
        return best
    frame.uses[KINDS] = best
    copy(rated[best], rated[TAKE])
    _rate_draw(network, frame)
    return TAKE if rated[TAKE, position.mover] > rated[DRAW, position.mover] else DRAW


@compiled
def _rate_draw(network: Record, frame: Record) -> None:
    """The mean, over the kinds that might be drawn, of the best use of each.

    The kinds are tried from low to high. A slot's rating for a lower card bounds its rating for
    a higher one, so it is tried again only if that bound leads, or the card matches its column.
    """
    frame.dealing = frame.position
    bounds = frame.bounds
    open_deck(frame.dealing, frame.odds)
    frame.rated[DRAW][:] = 0
    for slot in range(SLOTS):
        bounds[slot] = np.inf if is_distinct(frame, slot) else -np.inf
    flip = NO_ACTION
    for card in range(KINDS):
        for slot in range(SLOTS):
            if 0 < bounds[slot] < 1:
                bounds[slot] -= (
                    _LEAST_COST * frame.inputs.stakes * bounds[slot] * (1 - bounds[slot])
                )
        if frame.odds[card] == 0:
            continue
        frame.holding = frame.dealing
        draw(frame.holding, card)
        best = -1.0
        tried = 0
        if flip != NO_ACTION:  # Which column to flip in hardly depends on the card.
            best = _keep_best(frame, flip, _try(network, frame, flip), best)
        elif card > _ALWAYS_KEPT:
            for action in range(FLIP, DRAW):
                if is_distinct(frame, action):
                    best = _keep_best(frame, action, _try(network, frame, action), best)
                    flip = frame.uses[card]
        for slot in range(SLOTS):
            if bounds[slot] >= 0 and _matches(frame.holding, slot):
                best = _keep_best(frame, slot, _try(network, frame, slot), best)
                tried |= 1 << slot
        for _ in range(SLOTS):
            place = _most_promising(bounds, tried, best)
            if place == NO_ACTION:
                break
            bounds[place] = _try(network, frame, place)
            best = _keep_best(frame, place, bounds[place], best)
            tried |= 1 << place
        accumulate(frame.rated[DRAW], frame.best_chances, frame.odds[card])


@inlined
def _keep_best(frame: Record, action: int, chance: float, best: float) -> float:
    if chance > best:
        frame.uses[frame.holding.held] = action
        copy(frame.chances, frame.best_chances)
    return max(chance, best)


@inlined
def _matches(holding: Record, slot: int) -> bool:
    """Whether the held card equals one of the slot's two column mates."""
    grid = holding.grids[holding.mover]
    first = slot - slot % ROWS
    mates = grid[small(first + (slot + 1) % ROWS)], grid[small(first + (slot + 2) % ROWS)]
    return mates[0] == holding.held or mates[1] == holding.held


@inlined
def _most_promising(bounds: Array, tried: int, to_beat: float) -> int:
    found = NO_ACTION
    for slot in range(SLOTS):
        if bounds[slot] > to_beat and not tried >> slot & 1:
            found = slot
            to_beat = bounds[slot]
    return found


@compiled
def estimate(network: Record, frame: Record) -> None:
    """Set `frame.chances` for `frame.position`, as cheaply as its phase allows."""
    if frame.position.phase == Phase.TURN:
        frame.after = frame.position
        pass_turn(frame.after, frame.position.num_players - 1)
        prepare(network, frame, frame.after)
        evaluate(network, frame)
    else:
        copy(frame.rated[rate(network, frame)], frame.chances)


@compiled
def _add_next_turn(network: Record, frames: Array, weight: float, total: Array) -> None:
    """Add the value of `frames[0].after`, found by rating the next seat's turn.

    With more than two seats, that turn's afterstates no longer show the mover's grid. So there it
    only looks past the card that the move turns up.
    """
    after = frames[0].after
    later = frames[1]
    if after.turns_left == 0:
        _value(network, frames[0])
        accumulate(total, frames[0].chances, weight)
        return
    for card in range(1 if after.pending == NOTHING else KINDS):
        later.position = after
        odds = 1.0
        if after.pending != NOTHING:
            odds = down_odds(after, card)
            if odds == 0:
                continue
            reveal(later.position, card)
        pass_turn(later.position, 1)
        if after.num_players == 2:
            copy(later.rated[rate(network, later)], later.chances)
        else:
            estimate(network, later)
        accumulate(total, later.chances, weight * odds)


@inlined
def _is_close(chance: float, best: float, margin: float) -> bool:
    """Whether a lower chance is within `margin` of the best, in log-odds."""
    return best - chance < margin * best * (1 - best)


@compiled
def deepen(network: Record, frames: Array, best: int, margin: float) -> None:
    """After `rate`: rate the actions that come close to the `best` again, one turn deeper."""
    frame = frames[0]
    rated = frame.rated
    mover = frame.position.mover
    before = rated[best, mover]
    if frame.position.phase == Phase.TURN:
        if _is_close(rated[DRAW + TAKE - best, mover], before, margin):
            _deepen_turn(network, frames)
        return
    close = 0
    for action in range(DRAW):
        if is_distinct(frame, action) and _is_close(rated[action, mover], before, margin):
            close |= 1 << action
    if frame.position.phase == Phase.OPENING or close & (close - 1) == 0:
        return
    deepest = 0.0
    for action in range(DRAW):
        if close >> action & 1:
            afterstate(frame, action)
            rated[action][:] = 0
            _add_next_turn(network, frames, 1.0, rated[action])
            deepest = max(deepest, rated[action, mover])
    for action in range(DRAW):  # The others keep their distance from the best.
        if twin_of(frame, action) != action:
            copy(rated[twin_of(frame, action)], rated[action])
        elif not close >> action & 1:
            rated[action, mover] *= deepest / before


@compiled
def _deepen_turn(network: Record, frames: Array) -> None:
    frame = frames[0]
    frame.rated[DRAW][:] = frame.rated[TAKE][:] = 0
    frame.holding = frame.position
    take(frame.holding)
    afterstate(frame, frame.uses[KINDS])
    _add_next_turn(network, frames, 1.0, frame.rated[TAKE])
    for card in range(KINDS):
        if frame.odds[card]:
            frame.holding = frame.dealing
            draw(frame.holding, card)
            afterstate(frame, frame.uses[card])
            _add_next_turn(network, frames, frame.odds[card], frame.rated[DRAW])
