"""A plain recursive best response on the reference Kaboo, for one round and two seats.

A policy is a function of the game and of how many decisions its seat has made. It gives each of
its actions a probability.
"""

import pickle
from collections import Counter, defaultdict
from itertools import permutations

from tests.reference.kaboo import Kaboo


def orders(items):
    """Each order of `items`, with its probability."""
    counts = Counter(permutations(items))
    return [(order, count / counts.total()) for order, count in counts.items()]


class Undecided(Exception):
    """Chance must put these items in some order."""


class Script:
    """Stands for chance. It gives the orders that it holds, and then raises."""

    def __init__(self, cards, first_dealer):
        self.cards, self.first_dealer, self.orders = cards, first_dealer, []

    def dealer(self):
        return self.first_dealer

    def deck(self, _round):
        return self.cards

    def reshuffle(self, _round, _earlier, cards):
        return self._order(cards)

    def claim_order(self, _round, _turns):
        return self._order([0, 1])

    def _order(self, items):
        if not self.orders:
            raise Undecided(items)
        return self.orders.pop(0)


def outcomes(game, action, script=()):
    """Each game that `action` can lead to, with its probability."""
    after = pickle.loads(pickle.dumps(game))
    after.chance.orders = list(script)
    try:
        after.step(action)
    except Undecided as undecided:
        for order, chance in orders(*undecided.args):
            for after, later in outcomes(game, action, (*script, order)):
                yield after, chance * later
    else:
        yield after, 1


def best_response(policy, seat, dealer, **rules):
    """The margin that `seat` can win from `policy` in the other seat."""

    def sight(game):
        return repr(game.view(seat) | {"phase": None})  # The phase would show a sealed poll.

    def moved(game, action, weight, memory, decisions):
        """The memory holds every move that the seat makes or sees, and all that changes in view."""
        if game.actor == seat or game.phase != "snap":
            memory += ((game.actor, action),)
        before = sight(game)
        for after, chance in outcomes(game, action):
            news = () if sight(after) == before else (sight(after),)
            yield after, weight * chance, memory + news, decisions + (game.actor != seat)

    def value(nodes):
        total, choices = 0, defaultdict(list)
        while nodes:
            game, weight, memory, decisions = node = nodes.pop()
            if game.actor is None:
                total += weight * (game.totals[1 - seat] - game.totals[seat])
            elif game.actor == seat:
                choices[memory].append(node)
            else:
                for action, chance in policy(game, decisions).items():
                    nodes += moved(game, action, weight * chance, memory, decisions)
        for alike in choices.values():
            total += max(
                value([child for game, *rest in alike for child in moved(game, action, *rest)])
                for action in alike[0][0].legal()
            )
        return total

    cards = [card for card, copies in rules["deck"].items() for _ in range(copies)]
    games = [(Kaboo(Script(order, dealer), **rules), chance) for order, chance in orders(cards)]
    return value([(game, chance, (sight(game),), 0) for game, chance in games])
