"""One step of TD learning at many tables: the moves, and an expected backup for each.

A backup averages over the very next chance event, so a TD error holds none of its luck:
- before a turn, the backup is the best action's rating, with a draw averaged over the deck;
- after a move that turns up a card, it is the mean value over what that card could be;
- after an opening flip or a round's last move, it is a mean over fresh deals of the real rules.
"""

import numpy as np

from cardrl.engine.jit import Array, Record, compiled, inlined
from cardrl.engine.kernels import is_legal, reseed
from cardrl.engine.rng import Purpose, derive, key_for, shuffle_in
from cardrl.engine.state import KINDS, NOBODY, seat_after
from cardrl.games.skyjo import rules
from cardrl.games.skyjo.encodings import features as observation
from cardrl.games.skyjo.master.afterstates import NOTHING, down_odds, read, reveal
from cardrl.games.skyjo.master.inputs import INPUTS
from cardrl.games.skyjo.master.lookahead import (
    NO_ACTION,
    afterstate,
    estimate,
    rate,
)
from cardrl.games.skyjo.master.network import evaluate
from cardrl.games.skyjo.state import HIDDEN, MAX_PLAYERS, NUM_ACTIONS, SLOTS, Phase

REDEALS, OPENING_REDEALS = 24, 3

BACKUP = np.dtype(
    [
        ("inputs", INPUTS),  # of an afterstate, if this step `has_one` to learn from
        ("value", np.float32, (MAX_PLAYERS,)),  # its value now, by absolute seat
        ("td_error", np.float32, (MAX_PLAYERS,)),  # its backup, minus that
        ("regret", np.float32, (MAX_PLAYERS,)),  # a fixed opponent's move, minus its best one
        ("mover", np.int8),  # of the afterstate
        ("has_one", np.bool_),
        ("ends_game", np.bool_),  # for whoever makes the move to fill in
    ],
    align=True,
)


@inlined
def _add_by_seat(total: Array, chances: Array, weight: float, table: Record) -> None:
    """Add chances that count seats from the table's actor to a vector by absolute seat."""
    for k in range(table.num_players):
        total[seat_after(table, table.actor, k)] += weight * chances[k]


@compiled
def read_table(table: Record, learner: int, row: Array, position: Record) -> None:
    observation.observe(table, table.actor, row)
    position.undealt = table.undealt
    position.turn_limit = table.turn_limit
    read(row, position)
    if learner != NOBODY:
        position.learner = (learner - table.actor) % table.num_players


@compiled
def add_estimate(
    network: Record,
    frame: Record,
    table: Record,
    learner: int,
    row: Array,
    weight: float,
    total: Array,
) -> None:
    """Add each absolute seat's chance to win at a table, judged on what its actor observes."""
    if table.over:
        for seat in range(table.num_players):
            total[seat] += weight * table.shares[seat]
    else:
        read_table(table, learner, row, frame.position)
        estimate(network, frame)
        _add_by_seat(total, frame.chances, weight, table)


@inlined
def _keep(frame: Record, table: Record, backup: Record) -> None:
    """Make the afterstate that was evaluated last this step's example."""
    backup.inputs = frame.inputs
    backup.has_one = True
    backup.mover = seat_after(table, table.actor, frame.after.mover)
    _add_by_seat(backup.value, frame.chances, 1.0, table)
    _add_by_seat(backup.td_error, frame.chances, -1.0, table)


@inlined
def _explore(frame: Record, legal: int, noise: Array) -> int:
    """The legal action with the highest log-odds of winning, plus noise."""
    chosen = NO_ACTION
    highest = -np.inf
    for action in range(NUM_ACTIONS):
        if is_legal(legal, action):
            chance = min(max(frame.rated[action, 0], 1e-30), 1 - 1e-15)
            score = np.log(chance / (1 - chance)) + noise[action]
            if chosen == NO_ACTION or score > highest:
                chosen = action
                highest = score
    return chosen


@compiled
def deal_again(table: Record) -> None:
    """After a reshuffle no card of the deck can lie face down, so only those trade places.

    That spoils the deck, which a round's last move does not need.
    """
    if not table.reshuffles:
        rules.resample(table, 0)
        return
    key = key_for(table, Purpose.RESAMPLE, 0)
    count = 0
    for place in range(table.num_players * SLOTS):
        if table.shown[place // SLOTS, place % SLOTS] == HIDDEN:
            shuffle_in(table.deck, count, table.cards[place // SLOTS, place % SLOTS], key)
            count += 1
    for place in range(table.num_players * SLOTS):
        if table.shown[place // SLOTS, place % SLOTS] == HIDDEN:
            count -= 1
            table.cards[place // SLOTS, place % SLOTS] = table.deck[count]


@compiled
def back_up(
    network: Record,
    frame: Record,
    table: Record,
    learner: int,
    action: int,
    noise: Array,
    spare: Array,
    row: Array,
    backup: Record,
) -> int:
    """Fill a blank `backup` for the table's next move, and return that move without making it.

    The move is `action` if a fixed opponent chose one. `spare` holds a table to scribble on.
    """
    read_table(table, learner, row, frame.position)
    if table.phase == Phase.TURN:
        estimate(network, frame)
        _keep(frame, table, backup)
    best = rate(network, frame)
    if action == NO_ACTION:
        action = _explore(frame, table.legal, noise)
    else:
        _add_by_seat(backup.regret, frame.rated[action], 1.0, table)
        _add_by_seat(backup.regret, frame.rated[best], -1.0, table)
    if table.phase == Phase.TURN:
        _add_by_seat(backup.td_error, frame.rated[best], 1.0, table)
        return action

    afterstate(frame, action)
    opens = table.phase == Phase.OPENING
    ends = frame.after.turns_left == 0
    if frame.after.pending == NOTHING and not ends:
        return action  # This afterstate is the next step's example.
    evaluate(network, frame)
    _keep(frame, table, backup)
    if opens or ends:
        redeals = REDEALS if ends else OPENING_REDEALS
        for redeal in range(redeals):
            spare[0] = table
            reseed(spare[0], derive(derive(table.key, table.num_events), redeal))
            deal_again(spare[0])
            rules.move(spare[0], action)
            add_estimate(network, frame, spare[0], learner, row, 1 / redeals, backup.td_error)
        return action
    for card in range(KINDS):
        odds = down_odds(frame.holding, card)
        if odds:
            afterstate(frame, action)
            reveal(frame.after, card)
            evaluate(network, frame)
            _add_by_seat(backup.td_error, frame.chances, odds, table)
    return action
