"""The random streams of docs/guides/contributing.md, so both engines get the same deals."""

DEAL, RESHUFFLE, LOT, POLL = range(4)
WORD = 2**64


def derive(key, index):
    bits = (key + (index + 1) * 0x9E3779B97F4A7C15) % WORD
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % WORD
    return bits ^ bits >> 31


def below(key, index, bound):
    return (derive(key, index) >> 32) * bound >> 32


def shuffled(items, key):
    result = []
    for index, item in enumerate(items):
        result.append(item)
        other = below(key, index, index + 1)
        result[index], result[other] = result[other], item
    return result


class Chance:
    def __init__(self, seed, cards, num_players):
        self.game_key = derive(derive(seed, 0), 0)
        self.cards, self.num_players = cards, num_players

    def key(self, round_number, purpose, index=0):
        return derive(derive(derive(self.game_key, round_number), purpose), index)

    def deck(self, round_number):
        return shuffled(self.cards, self.key(round_number, DEAL))[::-1]

    def reshuffle(self, round_number, earlier, cards):
        return shuffled(cards, self.key(round_number, RESHUFFLE, earlier))[::-1]

    def lot(self, round_number, seats):
        return seats[below(self.key(round_number, LOT), 0, len(seats))]

    def dealer(self):
        return self.lot(1, range(self.num_players))

    def claim_order(self, round_number, turns):
        return shuffled(range(self.num_players), self.key(round_number, POLL, turns))
