"""Skyjo, written to read like the rules."""

from collections import Counter

DECK = {-2: 5, -1: 10, 0: 15, **dict.fromkeys(range(1, 13), 10)}
SLOTS = range(12)
FLIP, DRAW, TAKE = 12, 24, 25  # Actions below FLIP place the held card.
HIDDEN, CLEARED = "hidden", "cleared"
ROUND_LIMIT = 1000


class Skyjo:
    """One game. `grids` is the table as everyone sees it; `dealt` has the face-down values."""

    def __init__(
        self,
        chance,
        *,
        num_players=2,
        rounds=None,
        target=100,
        tie_doubles=True,
        opening_flips="every_round",
        turn_limit=60,
        columns=4,
        reward="win",
        totals=None,
    ):
        self.chance = chance
        self.num_players = num_players
        self.rounds = rounds
        self.target = target
        self.tie_doubles = tie_doubles
        self.opening_flips = opening_flips
        self.turn_limit = turn_limit
        self.size = 3 * columns
        self.reward = reward

        self.seats = range(num_players)
        self.totals = [0] * num_players if totals is None else list(totals)
        self.target_reached = False
        self.round = 0
        self.round_scores = []
        self.last_round = None
        self.ender = None
        self.reached = Counter()
        self._deal()

    # What a player may know and do

    def legal(self):
        """The actor's legal actions, ascending."""
        if self.phase == "over":
            return []
        if self.phase == "turn":
            return [DRAW, TAKE]
        grid = self.grids[self.actor]
        actions = []
        if self.phase in ("drawn", "taken"):
            actions += [slot for slot in SLOTS if grid[slot] != CLEARED]
        if self.phase in ("opening", "drawn"):
            actions += [FLIP + slot for slot in SLOTS if grid[slot] == HIDDEN]
        return actions

    def view(self, seat):
        """What `seat` knows, which in this game is the same for every seat."""
        return {
            "phase": self.phase,
            "round": self.round,
            "totals": self.totals[:],
            "round_scores": [scores[:] for scores in self.round_scores],
            "last_round": self.last_round and [grid[:] for grid in self.last_round],
            "discards": self.discards[:],
            "deck_size": len(self.pile),
            "held": self.held,
            "grids": [grid[:] for grid in self.grids],
            "ender": self.ender,
        }

    def unseen(self, seat):
        """The whole deck less the cards that `seat` can locate, as card -> count."""
        counts = dict(DECK)
        for card in self.discards:
            counts[card] -= 1
        if self.held is not None:
            counts[self.held] -= 1
        for grid in self.grids:
            for card in grid:
                if card in counts:
                    counts[card] -= 1
        return counts

    def greedy(self):
        """The action of the greedy bot."""
        grid = self.grids[self.actor]
        if self.phase == "opening":
            return FLIP + grid.index(HIDDEN)
        values = {
            s: 5 if card == HIDDEN else card for s, card in enumerate(grid) if card != CLEARED
        }
        worst = max(values, key=values.get)
        if self.phase == "turn":
            top = self.discards[-1]
            return TAKE if top <= 4 and top < values[worst] else DRAW
        if self.phase == "taken" or self.held < values[worst]:
            return worst
        return FLIP + grid.index(HIDDEN)

    def step(self, action):
        """Play a legal action and return each seat's reward for it."""
        self.rewards = [0.0] * self.num_players
        if self.phase == "opening":
            self._opening_flip(action - FLIP)
        elif action == DRAW:
            self.held = self._draw()
            self.phase = "drawn"
        elif action == TAKE:
            self.held = self.discards.pop()
            self.phase = "taken"
        elif action < FLIP:
            self._place(action)
        else:
            self._discard_and_flip(action - FLIP)
        return self.rewards

    # The start of a round

    def _deal(self):
        self.round += 1
        self.pile = list(self.chance.deck(self.round))[::-1]  # Top last, like the discards.
        self.dealt = [[self.pile.pop() for _ in range(self.size)] for _ in self.seats]
        self.grids = [[HIDDEN] * self.size + [CLEARED] * (12 - self.size) for _ in self.seats]
        self.discards = [self.pile.pop()]
        self.held = None
        self.turns = 0
        self.reshuffles = 0
        self.previous_ender, self.ender = self.ender, None
        if self.round == 1 or self.opening_flips == "every_round":
            self.phase, self.actor = "opening", 0
        else:
            self.phase, self.actor = "turn", self._starter()

    def _opening_flip(self, slot):
        self._turn_up(self.actor, slot)
        if self.grids[self.actor].count(HIDDEN) == self.size - 2:
            self.actor += 1
            if self.actor == self.num_players:
                self.phase, self.actor = "turn", self._starter()

    def _starter(self):
        """The last ender; failing that the highest sum, then the highest card, then a lot."""
        if self.previous_ender is not None:
            return self.previous_ender
        flipped = [[card for card in grid if card in DECK] for grid in self.grids]
        ranks = [(sum(cards), max(cards, default=0)) for cards in flipped]
        tied = [seat for seat in self.seats if ranks[seat] == max(ranks)]
        if len(tied) == 1:
            return tied[0]
        self.reached["starter by lot"] += 1
        return self.chance.lot(self.round, tied)

    # A turn

    def _draw(self):
        if not self.pile:
            cards, self.discards = self.discards[:-1], self.discards[-1:]
            self.pile = list(self.chance.reshuffle(self.round, self.reshuffles, cards))[::-1]
            self.reshuffles += 1
            self.reached["reshuffle"] += 1
        return self.pile.pop()

    def _turn_up(self, seat, slot):
        if self.grids[seat][slot] == HIDDEN:
            self.grids[seat][slot] = self.dealt[seat][slot]

    def _place(self, slot):
        grid = self.grids[self.actor]
        self._turn_up(self.actor, slot)
        self.discards.append(grid[slot])
        grid[slot] = self.held
        self._end_turn(slot // 3)

    def _discard_and_flip(self, slot):
        self.discards.append(self.held)
        self._turn_up(self.actor, slot)
        self._end_turn(slot // 3)

    def _clear(self, grid, column):
        """Discard the column if it shows three equal cards, and say whether it did."""
        slots = slice(3 * column, 3 * column + 3)
        a, b, c = grid[slots]
        if not a == b == c or a in (HIDDEN, CLEARED):
            return False
        self.discards += [a, b, c]
        grid[slots] = [CLEARED] * 3
        return True

    def _end_turn(self, column):
        grid = self.grids[self.actor]
        self.held = None
        self.turns += 1
        if self._clear(grid, column):
            self.reached["column"] += 1
        if self.ender is None and HIDDEN not in grid:
            self.ender = self.actor

        following = (self.actor + 1) % self.num_players
        if following == self.ender:
            self._end_round()
        elif self.ender is None and self.turns >= self.turn_limit * self.num_players:
            self.reached["turn limit"] += 1
            self._end_round()
        else:
            self.phase, self.actor = "turn", following

    # The end of a round

    def _end_round(self):
        for seat in self.seats:
            for slot in SLOTS:
                self._turn_up(seat, slot)
            for column in range(4):
                if self._clear(self.grids[seat], column):
                    self.reached["column at reveal"] += 1
        self.last_round = [grid[:] for grid in self.grids]

        scores = self._scores()
        self.round_scores.append(scores)
        for seat, score in enumerate(scores):
            self.totals[seat] += score
            if self.reward == "score":
                self.rewards[seat] += (sum(scores) - score) / (self.num_players - 1) - score

        if max(self.totals) >= self.target:
            self.target_reached = True
        winners = [seat for seat in self.seats if self.totals[seat] == min(self.totals)]
        if self.rounds is not None:
            over = self.round == self.rounds
        else:
            over = (self.target_reached and len(winners) == 1) or self.round == ROUND_LIMIT
            if self.target_reached and not over:
                self.reached["tie-break round"] += 1
        if over:
            self._end_game(winners)
        else:
            self._deal()

    def _scores(self):
        scores = [sum(card for card in grid if card != CLEARED) for grid in self.grids]
        if self.ender is not None:
            own = scores[self.ender]
            best_other = min(scores[seat] for seat in self.seats if seat != self.ender)
            if own == best_other:
                self.reached["tied ender"] += 1
            if own > 0 and (own > best_other or (own == best_other and self.tie_doubles)):
                scores[self.ender] *= 2
                self.reached["doubled"] += 1
        return scores

    def _end_game(self, winners):
        self.phase, self.actor = "over", None
        if len(winners) > 1:
            self.reached["shared win"] += 1
        if self.reward == "win":
            for seat in self.seats:
                share = 1 / len(winners) if seat in winners else 0
                self.rewards[seat] += (self.num_players * share - 1) / (self.num_players - 1)
