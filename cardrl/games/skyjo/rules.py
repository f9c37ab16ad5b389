"""The rules of Skyjo."""

from cardrl.engine import piles
from cardrl.engine.intrinsics import signed
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.rng import Purpose, key_for, pick_bit
from cardrl.engine.state import (
    KINDS,
    NO_CARD,
    NOBODY,
    NOWHERE,
    add_scores,
    clear_game,
    clear_round,
    end_game,
    is_decided,
    log,
    lowest_rival_score,
    seat_after,
)
from cardrl.games.skyjo.state import (
    CLEARED,
    COLUMNS,
    COPIES,
    DRAW,
    FLIP,
    HIDDEN,
    LOWEST,
    OPENING_FLIPS,
    PLACE,
    ROWS,
    SLOTS,
    TAKE,
    VALUES,
    Event,
    Phase,
)


@inlined
def value(card: int) -> int:
    return card + LOWEST


@compiled
def begin(table: Record) -> None:
    clear_game(table)
    table.target_reached = False
    table.last_ender = NOBODY
    for seat in range(table.num_players):
        habits = table.habits[seat]
        habits.ends = habits.doublings = habits.columns = 0
    deal(table, table.deck[:0])


@compiled
def deal(table: Record, top: Array) -> None:
    """Start the current round, with the cards `top` on top of the deck."""
    clear_round(table)
    piles.new_deck(table, COPIES, top)
    table.face_up[:] = 0
    dealt = SLOTS - table.undealt
    for seat in range(table.num_players):
        table.face_down[seat] = dealt
        for slot in range(SLOTS):
            table.cards[seat, slot] = piles.deal_card(table) if slot < dealt else 0
            table.shown[seat, slot] = HIDDEN if slot < dealt else CLEARED
    piles.discard(table, piles.deal_card(table))
    log(table, Event.DEAL.value, NOBODY, NOWHERE, NOWHERE, piles.top_discard(table))
    table.held = NO_CARD
    table.ender = NOBODY
    if table.round == 1 or table.flips_every_round:
        give_turn(table, 0, Phase.OPENING)
    else:
        give_turn(table, starter(table), Phase.TURN)
    table.legal = legal(table)


@inlined
def legal(table: Record) -> int:
    if table.phase == Phase.TURN:
        return 1 << DRAW | 1 << TAKE
    places = flips = 0
    for slot in range(SLOTS):
        places |= (table.shown[table.actor, slot] != CLEARED) << (PLACE + slot)
        flips |= (table.shown[table.actor, slot] == HIDDEN) << (FLIP + slot)
    if table.phase == Phase.DRAWN:
        return places | flips
    if table.phase == Phase.TAKEN:
        return places
    return flips if table.phase == Phase.OPENING else 0


@compiled
def move(table: Record, action: int) -> bool:
    """Play a legal action for the actor, and tell whether that ended a round."""
    rounds_scored = table.rounds_scored
    if table.phase == Phase.OPENING:
        open_card(table, action - FLIP)
    elif table.phase == Phase.TURN:
        pick_up(table, action)
    elif action < FLIP:
        place(table, action - PLACE)
        end_turn(table, action - PLACE)
    else:
        record(table, Event.DISCARD, NOWHERE, table.held)
        piles.discard(table, table.held)
        flip(table, action - FLIP)
        end_turn(table, action - FLIP)
    table.legal = legal(table)
    return bool(table.rounds_scored != rounds_scored)


@inlined
def record(table: Record, event: Event, slot: int, card: int) -> None:
    place = NOWHERE if slot == NOWHERE else table.actor * SLOTS + slot
    log(table, event.value, table.actor, place, NOWHERE, card)


@inlined
def give_turn(table: Record, seat: int, phase: Phase) -> None:
    table.actor = table.turn = seat
    table.phase = phase


@inlined
def open_card(table: Record, slot: int) -> None:
    seat = table.actor
    dealt = SLOTS - table.undealt
    if table.face_down[seat] == dealt:
        table.move_start = table.num_events
    flip(table, slot)
    if table.face_down[seat] > dealt - OPENING_FLIPS:
        return
    if seat + 1 < table.num_players:
        give_turn(table, seat + 1, Phase.OPENING)
    else:
        give_turn(table, starter(table), Phase.TURN)


@compiled
def starter(table: Record) -> int:
    """The last ender; or else the highest sum, then the highest card, then by lot."""
    if table.last_ender != NOBODY:
        return table.last_ender
    best = -1
    tied = 0
    for seat in range(table.num_players):
        total = highest = 0
        for slot in range(SLOTS):
            card = signed(table.shown[seat, slot])
            if card < HIDDEN:
                total = total + card
                highest = max(highest, card)
        claim = total * len(VALUES) + highest
        if claim > best:
            best = claim
            tied = 0
        if claim == best:
            tied |= 1 << seat
    return pick_bit(tied, key_for(table, Purpose.LOT, 0), 0)


@inlined
def pick_up(table: Record, action: int) -> None:
    table.move_start = table.num_events
    if action == DRAW:
        table.held = piles.draw(table)
        table.phase = Phase.DRAWN
        record(table, Event.DRAW, NOWHERE, table.held)
    else:
        table.held = piles.take(table)
        table.phase = Phase.TAKEN
        record(table, Event.TAKE, NOWHERE, table.held)


@inlined
def turn_up(table: Record, seat: int, slot: int) -> None:
    if table.shown[seat, slot] == HIDDEN:
        table.shown[seat, slot] = table.cards[seat, slot]
        table.face_up[table.cards[seat, slot]] += 1
        table.face_down[seat] -= 1


@inlined
def flip(table: Record, slot: int) -> None:
    turn_up(table, table.actor, slot)
    record(table, Event.FLIP, slot, table.shown[table.actor, slot])


@inlined
def place(table: Record, slot: int) -> None:
    turn_up(table, table.actor, slot)
    replaced = table.shown[table.actor, slot]
    table.shown[table.actor, slot] = table.held
    table.face_up[table.held] += 1
    table.face_up[replaced] -= 1
    piles.discard(table, replaced)
    record(table, Event.PLACE, slot, table.held)
    record(table, Event.DISCARD, NOWHERE, replaced)


@compiled
def clear_column(table: Record, seat: int, column: int) -> None:
    """Discard the column if it shows three equal cards."""
    grid = table.shown[seat]
    first = ROWS * column
    card = grid[first]
    if card < HIDDEN and grid[first + 1] == card and grid[first + 2] == card:
        for slot in range(first, first + ROWS):
            grid[slot] = CLEARED
            piles.discard(table, card)
        table.face_up[card] -= ROWS
        table.habits[seat].columns += 1
        log(table, Event.CLEAR.value, seat, seat * SLOTS + first, NOWHERE, card)


@compiled
def end_turn(table: Record, slot: int) -> None:
    seat = table.actor
    table.held = NO_CARD
    clear_column(table, seat, slot // ROWS)
    if table.ender == NOBODY and table.face_down[seat] == 0:
        table.ender = seat
        table.last_turn = table.turns + table.num_players
        table.habits[seat].ends += 1
        record(table, Event.END, NOWHERE, NO_CARD)
    table.turns += 1
    if table.turns < table.last_turn:
        give_turn(table, seat_after(table, seat, 1), Phase.TURN)
    else:
        end_round(table)


@compiled
def end_round(table: Record) -> None:
    if table.ender == NOBODY:
        table.limit_hits += 1
        log(table, Event.TURN_LIMIT.value, NOBODY, NOWHERE, NOWHERE, NO_CARD)
    for seat in range(table.num_players):
        table.scores[seat] = reveal(table, seat)
    if table.ender != NOBODY and is_doubled(table, table.ender):
        table.scores[table.ender] *= 2
        table.habits[table.ender].doublings += 1
        log(table, Event.DOUBLE.value, table.ender, NOWHERE, NOWHERE, NO_CARD)
    add_scores(table)
    if is_decided(table, table.target):
        end_game(table)
        table.phase = Phase.OVER
    else:
        table.round += 1
        table.last_ender = table.ender
        deal(table, table.deck[:0])


@inlined
def reveal(table: Record, seat: int) -> int:
    """Turn up a whole grid, and sum what is left when its columns are cleared."""
    for slot in range(SLOTS):
        turn_up(table, seat, slot)
    for column in range(COLUMNS):
        clear_column(table, seat, column)
    score = 0
    for slot in range(SLOTS):
        card = table.last_round[seat, slot] = table.shown[seat, slot]
        if card != CLEARED:
            score += value(card)
    return score


@inlined
def is_doubled(table: Record, ender: int) -> bool:
    score = table.scores[ender]
    rival = lowest_rival_score(table, ender)
    return score > 0 and (score > rival or (score == rival and table.tie_doubles))


@compiled
def resample(table: Record, _seat: int) -> None:
    """Deal the face-down cards and the draw pile afresh. All seats know the same."""
    piles.tally_off_pile(table, COPIES)
    for card in range(KINDS):
        table.tally[card] -= table.face_up[card] + (card == table.held)
    table.deck[:] = 0
    piles.shuffle_tally(table, key_for(table, Purpose.RESAMPLE, 0))
    for seat in range(table.num_players):
        for slot in range(SLOTS):
            hidden = table.shown[seat, slot] == HIDDEN
            table.cards[seat, slot] = piles.deal_card(table) if hidden else 0
