"""The rules of Kaboo: turns, powers, calling and scoring."""

from cardrl.engine import piles
from cardrl.engine.intrinsics import signed
from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.rng import Purpose, below, key_for
from cardrl.engine.state import (
    NO_CARD,
    NOBODY,
    NOWHERE,
    add_scores,
    clear_game,
    clear_round,
    end_game,
    is_decided,
    lowest_rival_score,
    seat_after,
)
from cardrl.games.kaboo import snapping
from cardrl.games.kaboo.hands import (
    exchange,
    knows,
    own_cards,
    pointed_at,
    put,
    record,
    remove,
    rival_cards,
    shift,
    show_to,
    show_to_all,
)
from cardrl.games.kaboo.state import (
    BETWEEN_TURNS,
    CALL,
    DRAW,
    HELD,
    NEVER,
    NO_POWER,
    PASS,
    POINT,
    POWERS,
    SLOTS,
    TAKE,
    Event,
    Phase,
)


@compiled
def begin(table: Record) -> None:
    clear_game(table)
    table.target_reached = False
    table.first_dealer = below(key_for(table, Purpose.LOT, 0), 0, table.num_players)
    for seat in range(table.num_players):
        habits = table.habits[seat]
        habits.calls = habits.first_turn_calls = habits.snaps = habits.wrong_snaps = 0
    deal(table, table.deck[:0])


@compiled
def deal(table: Record, top: Array) -> None:
    """Start the current round, with the cards `top` on top of the deck."""
    clear_round(table)
    piles.new_deck(table, table.copies, top)
    remove(table, HELD)
    for seat in range(table.num_players):
        table.decided_at[seat] = table.num_events
        table.rejected_at[seat] = NEVER
        for slot in range(SLOTS):
            if slot < table.dealt:
                put(table, seat * SLOTS + slot, piles.deal_card(table))
            else:
                remove(table, seat * SLOTS + slot)
            if slot < table.peeks:
                show_to(table, seat, seat * SLOTS + slot)
    piles.discard(table, piles.deal_card(table))
    table.dealer = (table.first_dealer + table.round - 1) % table.num_players
    table.turn = seat_after(table, table.dealer, 1)
    table.caller = NOBODY
    table.target = NOWHERE
    table.claims[:] = NOWHERE
    record(table, Event.DEAL, table.dealer, NOWHERE, NOWHERE, piles.top_discard(table))
    snapping.open_window(table)
    if not (table.snapping and snapping.ask_next(table)):
        table.phase = Phase.TURN
        table.actor = table.turn
    table.legal = legal(table)


@inlined
def legal(table: Record) -> int:
    phase = table.phase
    seat = signed(table.actor)
    if phase == Phase.TURN:
        return 1 << DRAW | table.take_discard << TAKE | (table.caller == NOBODY) << CALL
    if phase == Phase.SNAP:
        return 1 << PASS | snapping.offered_claims(table, seat)
    if phase == Phase.TAKEN or phase == Phase.GIVE:
        return own_cards(table, seat)
    if phase == Phase.DRAWN or phase == Phase.PEEK_OWN or phase == Phase.SWAP_OWN:
        return 1 << PASS | own_cards(table, seat)
    return 0 if phase == Phase.OVER else 1 << PASS | rival_cards(table, seat)


@compiled
def move(table: Record, action: int) -> bool:
    """Play a legal action for the actor, and tell whether that ended a round."""
    rounds_scored = table.rounds_scored
    seat = signed(table.actor)
    phase = table.phase
    place = pointed_at(table, action) if action >= POINT else NOWHERE
    table.decided_at[seat] = table.num_events
    if phase == Phase.SNAP:
        table.claims[seat] = place
        table.polled += 1
    elif phase == Phase.TURN:
        start_turn(table, seat, action)
    elif phase == Phase.GIVE:
        give(table, seat, place)
    elif phase == Phase.DRAWN and action == PASS:
        throw_away(table, seat)
    elif phase == Phase.DRAWN or phase == Phase.TAKEN:
        keep(table, seat, place)
    elif action == PASS:
        end_turn(table)
    else:
        use_power(table, seat, place)
    while table.phase == BETWEEN_TURNS or (
        table.phase == Phase.SNAP and not snapping.ask_next(table)
    ):  # Nobody has to decide.
        if table.phase == Phase.SNAP:
            snapping.resolve_claims(table)
        elif table.turns < table.last_turn:
            next_turn(table)
        else:
            end_round(table)
    table.legal = legal(table)
    return bool(table.rounds_scored != rounds_scored)


@inlined
def next_turn(table: Record) -> None:
    if table.turns:
        table.turn = seat_after(table, table.turn, 1)
    if table.filled[table.turn]:
        table.phase = Phase.TURN
        table.actor = table.turn
    elif table.caller == NOBODY:
        call(table, signed(table.turn))
    else:
        record(table, Event.SKIP, table.turn, NOWHERE, NOWHERE, NO_CARD)
        table.turns += 1


@inlined
def start_turn(table: Record, seat: int, action: int) -> None:
    table.move_start = table.num_events
    if action == DRAW:
        put(table, HELD, piles.draw(table))
        show_to(table, seat, HELD)
        record(table, Event.DRAW, seat, NOWHERE, NOWHERE, NO_CARD)
        table.phase = Phase.DRAWN
    elif action == TAKE:
        put(table, HELD, piles.take(table))
        show_to_all(table, HELD)
        record(table, Event.TAKE, seat, NOWHERE, NOWHERE, table.cards[HELD].kind)
        table.phase = Phase.TAKEN
    else:
        call(table, seat)


@inlined
def call(table: Record, seat: int) -> None:
    table.caller = seat
    table.habits[seat].calls += 1
    table.habits[seat].first_turn_calls += table.turns < table.num_players
    record(table, Event.CALL, seat, NOWHERE, NOWHERE, NO_CARD)
    table.last_turn = table.turns + table.num_players
    table.turns += 1
    table.phase = BETWEEN_TURNS


@inlined
def keep(table: Record, seat: int, place: int) -> None:
    """Swap the held card for an own card, which is discarded."""
    old = remove(table, place)
    shift(table, HELD, place)
    table.cards[place].replaced = old
    table.cards[place].arrived_at = table.num_events
    piles.discard(table, old)
    record(table, Event.REPLACE, seat, place, NOWHERE, old)
    end_turn(table)


@inlined
def throw_away(table: Record, seat: int) -> None:
    """Discard the drawn card, and offer its power if that has something to act on."""
    card = remove(table, HELD)
    piles.discard(table, card)
    table.rejected[seat] = card
    table.rejected_at[seat] = table.num_events
    record(table, Event.DISCARD, seat, NOWHERE, NOWHERE, card)
    power = POWERS[card]
    if power == Phase.PEEK_OWN or (power != NO_POWER and rival_cards(table, seat)):
        table.phase = power
    else:
        end_turn(table)


@inlined
def use_power(table: Record, seat: int, place: int) -> None:
    power = table.phase
    if power == Phase.SWAP_OWN:
        exchange(table, place, signed(table.target))
        record(table, Event.SWAP, seat, place, signed(table.target), NO_CARD)
    elif power == Phase.SWAP_TARGET:
        record(table, Event.TARGET, seat, place, NOWHERE, NO_CARD)
    else:
        show_to(table, seat, place)
        record(table, Event.LOOK, seat, place, NOWHERE, NO_CARD)
    if power == Phase.SWAP_TARGET or power == Phase.KING_LOOK:
        table.phase = Phase.SWAP_OWN
        table.target = place
    else:
        end_turn(table)


@inlined
def give(table: Record, seat: int, place: int) -> None:
    shift(table, place, signed(table.target))
    record(table, Event.GIVE, seat, place, signed(table.target), NO_CARD)
    table.phase = BETWEEN_TURNS
    table.target = NOWHERE


@inlined
def end_turn(table: Record) -> None:
    """End a turn that discarded a card."""
    table.target = NOWHERE
    table.turns += 1
    snapping.open_window(table)


@compiled
def end_round(table: Record) -> None:
    for seat in range(table.num_players):
        table.scores[seat] = reveal(table, seat)
    caller = table.caller
    if caller == NOBODY:
        table.limit_hits += 1
        record(table, Event.TURN_LIMIT, NOBODY, NOWHERE, NOWHERE, NO_CARD)
    elif table.scores[caller] < lowest_rival_score(table, caller):
        table.scores[caller] -= table.call_bonus
    else:
        table.scores[caller] += table.call_penalty
    record(table, Event.REVEAL, NOBODY, NOWHERE, NOWHERE, NO_CARD)
    add_scores(table)
    if is_decided(table, table.target_total):
        end_game(table)
        table.phase = Phase.OVER
    else:
        table.round += 1
        deal(table, table.deck[:0])


@inlined
def reveal(table: Record, seat: int) -> int:
    points = 0
    for place in range(seat * SLOTS, (seat + 1) * SLOTS):
        card = table.last_round[place] = table.cards[place].kind
        if card != NO_CARD:
            show_to_all(table, place)
            points += table.points[card]
    return points


@inlined
def in_play(table: Record, index: int) -> int:
    """For `index` up to `num_players * SLOTS`: each slot of the table, then the held card."""
    return index if index < table.num_players * SLOTS else HELD


@compiled
def resample(table: Record, seat: int) -> None:
    """Deal afresh the cards that `seat` does not know, and the others' sealed claims."""
    piles.tally_off_pile(table, table.copies)
    for index in range(table.num_players * SLOTS + 1):
        place = in_play(table, index)
        if knows(table, seat, place):
            table.tally[table.cards[place].kind] -= 1
    table.deck[:] = 0
    piles.shuffle_tally(table, key_for(table, Purpose.RESAMPLE, 0))
    for index in range(table.num_players * SLOTS + 1):
        place = in_play(table, index)
        if table.cards[place].kind != NO_CARD and not knows(table, seat, place):
            table.cards[place].kind = piles.deal_card(table)
    if table.phase == Phase.SNAP:
        snapping.reseal_claims(table, seat)
