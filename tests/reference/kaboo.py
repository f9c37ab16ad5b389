"""Kaboo with tracked memory, written to read like the rules."""

from collections import Counter

NUMBERS = {"A": 1, **{str(number): number for number in range(2, 11)}}
DECK = {**dict.fromkeys(NUMBERS, 4), "J": 4, "Q": 4, "KR": 2, "KB": 2, "JOKER": 2}
POINTS = {
    "uk": {**NUMBERS, "J": 11, "Q": 12, "KR": 0, "KB": 13, "JOKER": -1},
    "tens": {**NUMBERS, "J": 10, "Q": 10, "KR": -1, "KB": 10, "JOKER": -1},
}
RANKS = {**{card: card for card in DECK}, "KR": "K", "KB": "K"}
POWERS = {
    "7": "peek_own",
    "8": "peek_own",
    "9": "peek_other",
    "10": "peek_other",
    "J": "swap_target",
    "Q": "swap_target",
    "KB": "king_look",
}
SLOTS = range(8)
DRAW, TAKE, CALL, PASS, POINT = range(5)  # Actions from POINT on point at a card.
HIDDEN = "hidden"


class Kaboo:
    """One game. `hands[seat][slot]` is a card or None, and `seen_by[seat][slot]` who knows it."""

    def __init__(
        self,
        chance,
        *,
        num_players=2,
        rounds=4,
        target=100,
        scoring="uk",
        points=None,
        call_bonus=5,
        call_penalty=5,
        take_discard=True,
        snapping=True,
        snap_penalty=2,
        snap_match="rank",
        snap_prompts="all",
        memory="tracked",
        turn_limit=30,
        hand_size=4,
        peeks=2,
        deck=None,
        reward="win",
        totals=None,
    ):
        if memory != "tracked":
            raise ValueError(f"the reference engine has only tracked memory, not {memory!r}")
        self.chance = chance
        self.num_players = num_players
        self.rounds = rounds
        self.target_total = target
        self.target_reached = False
        self.points = POINTS[scoring] | (points or {})
        self.call_bonus = call_bonus
        self.call_penalty = call_penalty
        self.take_discard = take_discard
        self.snapping = snapping
        self.snap_penalty = snap_penalty
        self.snap_value = {"rank": RANKS, "points": self.points}[snap_match]
        self.snap_prompts = snap_prompts
        self.turn_limit = turn_limit
        self.hand_size = hand_size
        self.peeks = peeks
        self.deck = DECK | (deck or {})
        self.reward = reward

        self.seats = range(num_players)
        self.totals = [0] * num_players if totals is None else list(totals)
        self.round = 0
        self.round_scores = []
        self.last_round = None
        self.reached = Counter()
        self.first_dealer = chance.dealer()
        self._deal()

    # What a player may know and do

    def legal(self):
        """The actor's legal actions, ascending."""
        if self.phase == "over":
            return []
        if self.phase == "turn":
            take = [TAKE] if self.take_discard else []
            return [DRAW, *take, CALL] if self.caller is None else [DRAW, *take]
        if self.phase in ("taken", "give"):
            return self._own_cards(self.actor)
        if self.phase in ("drawn", "peek_own", "swap_own"):
            return [PASS, *self._own_cards(self.actor)]
        if self.phase == "snap":
            return [PASS, *self._claimable(self.actor)]
        return [PASS, *self._rival_cards(self.actor)]

    def view(self, seat):
        """What `seat` knows."""
        return {
            "phase": self.phase,
            "round": self.round,
            "totals": self.totals[:],
            "round_scores": [scores[:] for scores in self.round_scores],
            "last_round": self.last_round and [hand[:] for hand in self.last_round],
            "discards": self.discards[:],
            "deck_size": len(self.pile),
            "held": HIDDEN if self.phase == "drawn" and seat != self.actor else self.held,
            "hands": [self._hand_as_known(owner, seat) for owner in self.seats],
            "caller": self.caller,
            "seen_by": [[knowers[:] for knowers in hand] for hand in self.seen_by],
            "target": self.target and list(self.target),
        }

    def unseen(self, seat):
        """The whole deck less the cards that `seat` can locate, as card -> count."""
        counts = dict(self.deck)
        for card in self.discards:
            counts[card] -= 1
        if self.phase == "taken" or (self.phase == "drawn" and seat == self.actor):
            counts[self.held] -= 1
        for owner in self.seats:
            for card in self._hand_as_known(owner, seat):
                if card in counts:
                    counts[card] -= 1
        return counts

    def twins(self, seat):
        """For each slot, from `seat`'s own on: the other cards that it knows to match that one."""
        owners = [(seat + k) % self.num_players for k in self.seats]
        cards = [card for owner in owners for card in self._hand_as_known(owner, seat)]
        known = Counter(self.snap_value[card] for card in cards if card in DECK)
        return [known[self.snap_value[card]] - 1 if card in DECK else 0 for card in cards]

    def greedy(self):
        """The action of the greedy bot."""
        hand = self._hand_as_known(self.actor, self.actor)
        values = {
            slot: 6 if card == HIDDEN else self.points[card]
            for slot, card in enumerate(hand)
            if card is not None
        }
        worst = max(values, key=values.get)
        if self.phase == "turn":
            if self.caller is None and sum(values.values()) <= 8:
                return CALL
            top = self.points[self.discards[-1]]
            return TAKE if self.take_discard and top <= 3 and top < values[worst] else DRAW
        if self.phase in ("taken", "give"):
            return POINT + worst
        if self.phase == "drawn" and self.points[self.held] < values[worst]:
            return POINT + worst
        if self.phase == "peek_own" and HIDDEN in hand:
            return POINT + hand.index(HIDDEN)
        if self.phase == "snap":
            for slot, value in values.items():
                if hand[slot] != HIDDEN and self._matches(hand[slot]) and value > 0:
                    return POINT + slot
        return PASS

    def step(self, action):
        """Play a legal action and return each seat's reward for it."""
        self.rewards = [0.0] * self.num_players
        if self.phase == "turn":
            self._begin_turn(action)
        elif self.phase == "snap":
            if action != PASS:
                self.claims[self.actor] = self._pointed_at(self.actor, action)
            self._ask_next()
        elif self.phase == "give":
            self._give(action - POINT)
        elif self.phase == "drawn" and action == PASS:
            self._discard_drawn()
        elif self.phase in ("drawn", "taken"):
            self._swap_held(action - POINT)
        elif action == PASS:
            self._end_turn()
        else:
            self._use_power(*self._pointed_at(self.actor, action))
        return self.rewards

    # Cards on the table

    def _hand_as_known(self, owner, seat):
        knowers = self.seen_by[owner]
        return [
            card if card is None or seat in knowers[slot] else HIDDEN
            for slot, card in enumerate(self.hands[owner])
        ]

    def _pointed_at(self, seat, action):
        """The owner and slot of the card that `seat` means by `action`."""
        k, slot = divmod(action - POINT, 8)
        return (seat + k) % self.num_players, slot

    def _own_cards(self, seat):
        """The actions with which `seat` points at its own cards."""
        hand = self.hands[seat]
        return [POINT + slot for slot in SLOTS if hand[slot]]

    def _rival_cards(self, seat):
        """The actions with which `seat` points at cards of other players who have not called."""
        actions = []
        for k in range(1, self.num_players):
            rival = (seat + k) % self.num_players
            if rival != self.caller:
                hand = self.hands[rival]
                actions += [POINT + 8 * k + slot for slot in SLOTS if hand[slot]]
        return actions

    def _lift(self, owner, slot):
        """Leave a hole, and return the card that lay there and the seats that know it."""
        lifted = self.hands[owner][slot], self.seen_by[owner][slot]
        self._lay(owner, slot, None, [])
        return lifted

    def _lay(self, owner, slot, card, knowers):
        self.hands[owner][slot] = card
        self.seen_by[owner][slot] = knowers

    def _look(self, seat, owner, slot):
        self.seen_by[owner][slot] = sorted({seat, *self.seen_by[owner][slot]})

    def _show(self, owner, slot):
        self.seen_by[owner][slot] = list(self.seats)

    def _draw(self):
        if not self.pile:
            cards, self.discards = self.discards[:-1], self.discards[-1:]
            self.pile = list(self.chance.reshuffle(self.round, self.reshuffles, cards))[::-1]
            self.reshuffles += 1
            self.reached["reshuffle"] += 1
        return self.pile.pop()

    # The start of a round

    def _deal(self):
        self.round += 1
        self.pile = list(self.chance.deck(self.round))[::-1]  # Top last, like the discards.
        self.hands = [[None] * 8 for _ in self.seats]
        self.seen_by = [[[] for _ in SLOTS] for _ in self.seats]
        for seat in self.seats:
            for slot in range(self.hand_size):
                self._lay(seat, slot, self.pile.pop(), [seat] if slot < self.peeks else [])
        self.discards = [self.pile.pop()]
        self.held = None
        self.target = None
        self.caller = None
        self.turns = 0
        self.reshuffles = 0
        dealer = (self.first_dealer + self.round - 1) % self.num_players
        self.starter = (dealer + 1) % self.num_players
        self._open_window(self.starter)

    # A turn

    def _next_turn(self):
        """Go on to the next player with a choice to make, or to the end of the round."""
        while True:
            seat = (self.starter + self.turns) % self.num_players
            if seat == self.caller:
                self._end_round()
                return
            if self.caller is None and self.turns >= self.turn_limit * self.num_players:
                self.reached["turn limit"] += 1
                self._end_round()
                return
            if any(self.hands[seat]):
                self.phase, self.actor = "turn", seat
                return
            if self.caller is None:
                self.caller = seat
                self.reached["automatic call"] += 1
            else:
                self.reached["skipped turn"] += 1
            self.turns += 1

    def _begin_turn(self, action):
        if action == DRAW:
            self.held = self._draw()
            self.phase = "drawn"
        elif action == TAKE:
            self.held = self.discards.pop()
            self.phase = "taken"
        else:
            self.caller = self.actor
            self.turns += 1
            self._next_turn()

    def _swap_held(self, slot):
        self.discards.append(self.hands[self.actor][slot])
        knowers = list(self.seats) if self.phase == "taken" else [self.actor]
        self._lay(self.actor, slot, self.held, knowers)
        self.held = None
        self._end_turn()

    def _discard_drawn(self):
        power = POWERS.get(self.held)
        self.discards.append(self.held)
        self.held = None
        if power is None:
            self._end_turn()
        elif power != "peek_own" and not self._rival_cards(self.actor):
            self.reached["skipped power"] += 1
            self._end_turn()
        else:
            self.phase = power

    def _use_power(self, owner, slot):
        if self.phase in ("peek_own", "peek_other", "king_look"):
            self._look(self.actor, owner, slot)
        if self.phase in ("swap_target", "king_look"):
            self.phase, self.target = "swap_own", (owner, slot)
            return
        if self.phase == "swap_own":
            own, theirs = self._lift(owner, slot), self._lift(*self.target)
            self._lay(owner, slot, *theirs)
            self._lay(*self.target, *own)
        self._end_turn()

    def _end_turn(self):
        """End a turn that discarded a card."""
        self.target = None
        self.turns += 1
        self._open_window(self.actor)

    # Snapping

    def _matches(self, card):
        return self.snap_value[card] == self.snap_value[self.discards[-1]]

    def _claimable(self, seat):
        """The claims offered to `seat`, as actions."""
        actions = self._own_cards(seat) + self._rival_cards(seat)
        if self.snap_prompts == "known":
            return [action for action in actions if self._known_match(seat, action)]
        return actions

    def _known_match(self, seat, action):
        owner, slot = self._pointed_at(seat, action)
        return seat in self.seen_by[owner][slot] and self._matches(self.hands[owner][slot])

    def _is_asked(self, seat):
        hand = self.hands[seat]
        if seat == self.caller or not any(hand) or hand.count(None) < self.snap_penalty:
            return False
        return self.snap_prompts == "all" or bool(self._claimable(seat))

    def _open_window(self, first):
        if not self.snapping:
            self._next_turn()
            return
        order = [(first + k) % self.num_players for k in self.seats]
        self.to_ask = [seat for seat in order if self._is_asked(seat)]
        self.claims = {}
        self._ask_next()

    def _ask_next(self):
        if self.to_ask:
            self.phase, self.actor = "snap", self.to_ask.pop(0)
        elif self.claims:
            self._take_claims()
        else:
            self._next_turn()

    def _take_claims(self):
        right = [
            seat
            for seat, (owner, slot) in self.claims.items()
            if self._matches(self.hands[owner][slot])
        ]
        if len(right) > 1:
            self.reached["contested snap"] += 1
        for seat in self.chance.claim_order(self.round, self.turns):
            if seat in right:
                self._right_snap(seat, *self.claims[seat])
                return  # The remaining claims lapse.
            if seat in self.claims:
                self._wrong_snap(seat, *self.claims[seat])
        self._next_turn()

    def _wrong_snap(self, seat, owner, slot):
        self.reached["wrong snap"] += 1
        self._show(owner, slot)
        hand = self.hands[seat]
        for drawn in range(self.snap_penalty):
            if drawn and not self.pile:
                self.reached["penalty reshuffle"] += 1
            self._lay(seat, hand.index(None), self._draw(), [])
        if all(hand):
            self.reached["full hand"] += 1

    def _right_snap(self, seat, owner, slot):
        card, _ = self._lift(owner, slot)
        self.discards.append(card)
        if owner == seat:
            self._end_snap(seat)
        else:
            self.phase, self.actor, self.target = "give", seat, (owner, slot)

    def _give(self, slot):
        self.reached["give"] += 1
        self._lay(*self.target, *self._lift(self.actor, slot))
        self.target = None
        self._end_snap(self.actor)

    def _end_snap(self, seat):
        if not any(self.hands[seat]):
            self.reached["empty hand"] += 1
        self._next_turn()

    # The end of a round

    def _end_round(self):
        for seat in self.seats:
            for slot in SLOTS:
                if self.hands[seat][slot]:
                    self._show(seat, slot)
        self.last_round = [hand[:] for hand in self.hands]

        scores = [sum(self.points[card] for card in hand if card) for hand in self.hands]
        if self.caller is not None:
            best_other = min(scores[seat] for seat in self.seats if seat != self.caller)
            is_lowest = scores[self.caller] < best_other
            scores[self.caller] += -self.call_bonus if is_lowest else self.call_penalty
        self.round_scores.append(scores)
        for seat, score in enumerate(scores):
            self.totals[seat] += score
            if self.reward == "score":
                self.rewards[seat] += (sum(scores) - score) / (self.num_players - 1) - score

        if self._is_last_round():
            self._end_game()
        else:
            self._deal()

    def _is_last_round(self):
        if self.rounds is not None:
            return self.round == self.rounds
        if self.round == 1000:
            return True
        if max(self.totals) >= self.target_total:
            self.target_reached = True
        if self.target_reached and self.totals.count(min(self.totals)) > 1:
            self.reached["tie-break round"] += 1
            return False
        return self.target_reached

    def _end_game(self):
        self.phase, self.actor = "over", None
        winners = [seat for seat in self.seats if self.totals[seat] == min(self.totals)]
        if len(winners) > 1:
            self.reached["shared win"] += 1
        if self.reward == "win":
            for seat in self.seats:
                share = 1 / len(winners) if seat in winners else 0
                self.rewards[seat] += (self.num_players * share - 1) / (self.num_players - 1)
