"""A Kaboo table from a view of it."""

from collections.abc import Iterator
from itertools import product

from cardrl.common.checks import check_int, sequence
from cardrl.core.game import View
from cardrl.core.view_parser import ViewParser, require
from cardrl.engine.jit import Record
from cardrl.engine.state import KINDS, NO_CARD, NOBODY, NOWHERE
from cardrl.errors import CardrlError
from cardrl.games.kaboo import text
from cardrl.games.kaboo.state import HELD, NEVER, POWERS, SLOTS, Event, Phase

CARDS = "hands"
PLACE_KEYS = ("place", "other")
EVENTS = text.EVENTS

HIDDEN = KINDS
_AFTER_A_TURN = (Phase.SNAP, Phase.GIVE, Phase.OVER)
_WITHOUT_A_CARD = ("turn", *text.PHASES[Phase.PEEK_OWN :])
_ON_A_RIVAL = (Phase.PEEK_OTHER, Phase.SWAP_TARGET, Phase.KING_LOOK)


def guesses(position: ViewParser) -> Iterator[View]:
    choices = position.choices
    seats = position.seats_from(0)
    called = [event["seat"] for event in position.events if event["event"] == "call"]
    timed = position.get("turns_left", None) is not None
    callers = choices("caller", [*called[-1:], None, *seats * timed])
    for seat, held in product(
        choices("seat", seats), choices("held", position.held_cards("hidden"))
    ):
        turns = choices("turn", position.seats_from(seat))
        for phase in choices("phase", _WITHOUT_A_CARD if held is None else ("drawn", "taken")):
            targets = choices("target", [*_targets(position, phase), None])
            for turn, caller, target in product(turns, callers, targets):
                guessed = {"seat": seat, "held": held, "phase": phase, "turn": turn}
                yield guessed | {"caller": caller, "target": target}


def _targets(position: ViewParser, phase: object) -> list[list[int]]:
    """The place in the last event, and each seat's first card for a swap or hole for a gift."""
    if not isinstance(phase, str) or phase not in ("swap_own", "give"):
        return []
    targets = [event["place"] for event in position.events[-1:]]
    fits = [(card == NO_CARD) == (phase == "give") for card in _hands(position, "hands")]
    for seat in range(position.num_players):
        targets += [[seat, slot] for slot in range(SLOTS) if fits[seat * SLOTS + slot]][:1]
    return targets


def places(position: ViewParser, event: View) -> tuple[int, int]:
    place, other = (_place(position, f"an event's {key}", event.get(key)) for key in PLACE_KEYS)
    return place, other


def arrange(table: Record, position: ViewParser) -> None:
    n = position.num_players
    cards = _hands(position, "hands")
    held = position.get("held", None)
    held = NO_CARD if held is None else position.card("held", held, hidden=HIDDEN)
    name = position.phase("turn" if held == NO_CARD else "drawn")
    phase = Phase(text.PHASES.index(name))
    position.arrange_piles(table, name, [*cards, held])
    position.require_enough_cards(sum(card != NO_CARD for card in (*cards, held)))

    table["phase"] = phase
    table["turn"] = position.seat_at("turn", position.seat)
    table["caller"] = position.seat_at("caller", NOBODY)
    table["target"] = _place(position, "target", position.get("target", None))
    table["target_reached"] = position.has_reached(int(table["target_total"]))
    _lay_cards(table, position, cards, held)
    _recall_history(table, position)
    table["actor"] = _actor(table, position, cards)
    _check_turn(table, position, held)
    _check_power(table, position, cards)

    turn = int(table["turn"])
    caller = int(table["caller"])
    in_turn = phase not in _AFTER_A_TURN
    closing = None if caller == NOBODY else (caller - turn - (not in_turn)) % n
    dealt = [event["seat"] for event in position.events[:1] if event["event"] == "deal"]
    dealer = position.seat_at("dealer", dealt[0] if dealt and dealt[0] is not None else NOBODY)
    guess = max(len(position.discards) - 1, 0 if closing is None else n - closing)
    if dealer != NOBODY and (guess or in_turn):
        guess += (turn - dealer - in_turn - guess) % n
    position.arrange_clock(table, closing, in_turn, guess)
    turns = int(table["turns"])
    table["dealer"] = (turn - turns - (in_turn or not turns)) % n if dealer == NOBODY else dealer
    table["first_dealer"] = (int(table["dealer"]) - position.round + 1) % n
    if position.get("last_round", None) is not None:
        revealed = _hands(position, "last_round")
        require(HIDDEN not in revealed, "last_round has a hidden card, but all were turned up")
        table["last_round"][: n * SLOTS] = revealed


def _place(position: ViewParser, name: str, given: object) -> int:
    if given is None:
        return NOWHERE
    if len(pair := sequence(name, given)) != 2:
        raise CardrlError(f"{name} must be [seat, slot]")
    seat = position.as_seat(f"the seat of {name}", pair[0])
    return seat * SLOTS + check_int(f"the slot of {name}", pair[1], 0, SLOTS - 1)


def _by_place(position: ViewParser, key: str) -> list[tuple[str, object]]:
    """The name and the entry of every slot. A list that stops short ends in `None`s."""
    entries: list[tuple[str, object]] = []
    for seat, listed in enumerate(position.by_seat(key, position.get(key, None))):
        if len(hand := sequence(f"{key}[{seat}]", listed)) > SLOTS:
            raise CardrlError(f"{key}[{seat}] has {len(hand)} slots, but a hand has {SLOTS}")
        hand += [None] * (SLOTS - len(hand))
        entries += [(f"{key}[{seat}][{slot}]", entry) for slot, entry in enumerate(hand)]
    return entries


def _hands(position: ViewParser, key: str) -> list[int]:
    return [
        NO_CARD if card is None else position.card(name, card, hidden=HIDDEN)
        for name, card in _by_place(position, key)
    ]


def _seers(position: ViewParser, cards: list[int], peeks: int) -> list[set[int]]:
    """Who has seen each card. Unless told: the viewer, and each rival those that it peeked at."""
    viewer = position.seat
    if position.get("seen_by", None) is None:
        seers = [set() if card in (NO_CARD, HIDDEN) else {viewer} for card in cards]
        for place, card in enumerate(cards):
            if card != NO_CARD and place % SLOTS < peeks and place // SLOTS != viewer:
                seers[place].add(place // SLOTS)
        return seers
    seers = []
    for card, (name, listed) in zip(cards, _by_place(position, "seen_by"), strict=True):
        listed = [] if listed is None else sequence(name, listed)
        seers.append({position.as_seat(f"each of {name}", seat) for seat in listed})
        require(card != NO_CARD or not listed, f"{name} lists seats, but that slot is empty")
        require(
            (viewer in seers[-1]) == (card not in (NO_CARD, HIDDEN)),
            f"{name} must list seat {viewer} if hands names that card, and only then",
        )
    return seers


def _lay_cards(table: Record, position: ViewParser, cards: list[int], held: int) -> None:
    """A hidden card gets any kind for now: it is dealt afresh."""
    forgetful = position.options.memory_mode == "none"
    start = int(table["round_start"])
    since = max(position.now - len(position.latest), start) if forgetful else start
    everyone = set(range(position.num_players))
    holders = everyone if table["phase"] == Phase.TAKEN else {int(table["turn"])}
    laid = table["cards"]
    laid["kind"] = NO_CARD
    laid["replaced"] = NO_CARD
    laid["arrived_at"] = start
    laid["seen_at"] = NEVER
    table["filled"] = 0
    table["decided_at"] = since
    on_table = zip(cards, _seers(position, cards, int(table["peeks"])), strict=True)
    places = [*enumerate(on_table), (HELD, (held, holders))]
    for place, (card, seers) in places:
        if card != NO_CARD:
            laid["kind"][place] = 0 if card == HIDDEN else card
            laid["seen_at"][place, list(seers)] = max(position.now - 1, since)
            if place != HELD:
                table["filled"][place // SLOTS] |= 1 << place % SLOTS


def _recall_history(table: Record, position: ViewParser) -> None:
    """What the observation remembers: the cards that were chosen, and those thrown away."""
    chosen: dict[int, tuple[int, int] | None] = {}
    table["rejected_at"] = NEVER
    for time, (event, seat, place, other, card) in enumerate(position.history, 1):
        if event == Event.REPLACE:
            chosen[place] = card, time
        elif event in (Event.SWAP, Event.GIVE):
            chosen[place], chosen[other] = chosen.get(other), chosen.get(place)
        elif event == Event.SNAP:
            chosen[place] = None
        elif event == Event.DISCARD and seat != NOBODY:
            table["rejected"][seat] = card
            table["rejected_at"][seat] = time
    for place, choice in chosen.items():
        if choice is not None:
            table["cards"]["replaced"][place], table["cards"]["arrived_at"][place] = choice


def _actor(table: Record, position: ViewParser, cards: list[int]) -> int:
    """A view does not say whom a poll is asking: the viewer if that can be, or else the first."""
    n = position.num_players
    turn = int(table["turn"])
    viewer = position.seat
    if table["phase"] == Phase.GIVE:
        snappers = [seat for event, seat, *_ in position.history[-1:] if event == Event.SNAP]
        return position.as_seat("the seat that snapped", snappers[0]) if snappers else viewer
    if table["phase"] != Phase.SNAP:
        return turn
    require(table["snapping"], "snapping is off, so there is no phase 'snap'")
    top = position.discards[-1]
    match = table["match"]
    knows_of_a_match = any(
        0 <= card < HIDDEN and match[card] == match[top] and place // SLOTS != table["caller"]
        for place, card in enumerate(cards)
    )
    asked = [
        seat
        for seat in (viewer, *((turn + steps) % n for steps in range(n)))
        if seat != table["caller"]
        and 0 < int(table["filled"][seat]).bit_count() <= SLOTS - table["snap_penalty"]
        and (table["asks_all"] or seat != viewer or knows_of_a_match)
    ]
    require(asked, "no seat may snap, so there is no phase 'snap'")
    table["polled"] = (asked[0] - turn) % n
    return asked[0]


def _check_turn(table: Record, position: ViewParser, held: int) -> None:
    phase = Phase(table["phase"])
    actor = int(table["actor"])
    holding = phase in (Phase.DRAWN, Phase.TAKEN)
    name = text.PHASES[phase]
    require(
        holding == (held != NO_CARD), f"in phase {name!r} {'a' if holding else 'no'} card is held"
    )
    require(phase != Phase.TAKEN or table["take_discard"], "take_discard is off, so none is taken")
    sees = phase == Phase.TAKEN or actor == position.seat
    require(
        not holding or sees == (held != HIDDEN),
        f"seat {position.seat} {'sees' if sees else 'cannot see'} the card that seat {actor} holds",
    )
    require(table["turn"] != table["caller"], "the caller has no more turns")
    if phase == Phase.OVER:
        last = table["rounds"] or position.round
        require(position.round == last, "the game is over only after its last round")
    else:
        require(actor != table["caller"], "the caller has no more moves")
        require(table["filled"][actor], f"seat {actor} has no cards, so it cannot be to act")


def _check_power(table: Record, position: ViewParser, cards: list[int]) -> None:
    phase = Phase(table["phase"])
    target = int(table["target"])
    name = text.PHASES[phase]
    untouchable = (table["actor"], table["caller"])
    rivals = [place for place in range(len(cards)) if place // SLOTS not in untouchable]
    if phase in (Phase.PEEK_OWN, *_ON_A_RIVAL, Phase.SWAP_OWN):
        powers = (Phase.SWAP_TARGET, Phase.KING_LOOK) if phase == Phase.SWAP_OWN else (phase,)
        require(POWERS[position.discards[-1]] in powers, f"the top discard gives no {name!r}")
    if phase in _ON_A_RIVAL:
        require(any(cards[place] != NO_CARD for place in rivals), f"{name!r} needs a rival's card")
    if phase in (Phase.SWAP_OWN, Phase.GIVE):
        wanted = "empty slot" if phase == Phase.GIVE else "card"
        require(
            target in rivals and (cards[target] == NO_CARD) == (phase == Phase.GIVE),
            f"in phase {name!r}, target is the [seat, slot] of a rival's {wanted}",
        )
    else:
        require(target == NOWHERE, f"phase {name!r} has no target")
