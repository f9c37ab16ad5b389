"""The engineered features, worked out in NumPy from a batch of `cards` rows and nothing else.

Each function returns every field in its natural unit, by name.
"""

import numpy as np

HIDDEN, NONE = 15, 16
SKYJO_COPIES = np.array([5, 10, 15] + [10] * 12)
KABOO_COPIES = np.array([4] * 12 + [2] * 3)
RANKS = np.array([*range(12), 12, 12, 13])


def one_hot(codes, count=15):
    return (codes[..., None] == np.arange(count)).astype(int)


def of_card(by_kind, codes, otherwise=0):
    """Look each row's cards up in that row's table."""
    found = np.take_along_axis(by_kind, codes.reshape(len(codes), -1).clip(0, 14), 1)
    return np.where(codes < HIDDEN, found.reshape(codes.shape), otherwise)


def over_lowest_rival(values):
    n = values.shape[1]
    return values - np.where(np.eye(n, dtype=bool), np.inf, values[:, None]).min(axis=2)


def by_slot(values):
    return values[:, None, None]


def shared(read, copies, points, phases):
    cards, held, top = read("slots.card"), read("table.held"), read("table.top")
    offer, n = np.where(held < HIDDEN, held, top), read("table.num_players")
    unseen = copies - read("table.discards") - one_hot(cards).sum(axis=(1, 2)) - one_hot(held)
    mean = (unseen * points).sum(axis=1) / unseen.sum(axis=1).clip(1)
    worth = np.where(cards == HIDDEN, by_slot(mean), of_card(points, cards))
    same = ("table.num_players", "table.deck_size", "players.total", "players.turn")
    return (offer, worth), {name: read(name) for name in same} | {
        "table.phase": one_hot(read("table.phase"), phases),
        "table.offer": one_hot(offer),
        "table.unseen": unseen,
        "table.unseen_mean": mean,
        "table.turns_played": read("table.turns_played") / n,
        "table.turns_left": read("table.turns_left") / n,
        "table.rounds_left": read("table.rounds_left"),
        "players.behind": over_lowest_rival(read("players.total")),
        "players.expected": worth.sum(axis=2),
        "players.expected_gap": over_lowest_rival(worth.sum(axis=2)),
        "slots.above_offer": (worth - by_slot(of_card(points, offer))) * (cards != NONE),
        "slots.copies_unseen": of_card(unseen, cards),
    }


def skyjo(read):
    cards, target = read("slots.card"), read("table.target")
    points = np.tile(np.arange(-2, 13), (len(cards), 1))
    (offer, _), fields = shared(read, SKYJO_COPIES, points, 5)
    up, columns = cards < HIDDEN, cards.reshape(*cards.shape[:2], 4, 3)
    mate, other = (np.roll(columns, -steps, 3).reshape(cards.shape) for steps in (1, 2))

    def equal(a, b):
        return ((a == b) & (a < HIDDEN)).astype(int)

    paired = equal(cards, mate) | equal(cards, other)
    next_pairs = np.roll(np.where(paired, cards, -1), -1, axis=1)
    same = ("table.target_reached", "table.tie_doubles", "table.flips_every_round")
    same += ("players.ender", "players.last_ender")
    return fields | {name: read(name) for name in same} | {
        "table.offer_value": of_card(points, offer),
        "table.top_value": of_card(points, read("table.top")),
        "table.closing": read("players.ender").any(axis=1),
        "table.plays_to_target": target > 0,
        "players.to_target": (target[:, None] - read("players.total")) * (target[:, None] > 0),
        "players.showing": of_card(points, cards).sum(axis=2),
        "players.face_down": (cards == HIDDEN).sum(axis=2),
        "players.one_left": (cards == HIDDEN).sum(axis=2) == 1,
        "slots.hidden": cards == HIDDEN,
        "slots.face_up": up,
        "slots.value": of_card(points, cards),
        "slots.equals_offer": equal(cards, by_slot(offer)),
        "slots.feeds_next": (cards[..., None] == next_pairs[:, :, None]).any(axis=3),
        "slots.paired": equal(cards, mate) + equal(cards, other),
        "slots.mates_paired": equal(mate, other),
        "slots.mates_offer": equal(mate, by_slot(offer)) + equal(other, by_slot(offer)),
        "slots.mates_hidden": (mate == HIDDEN).astype(int) + (other == HIDDEN),
        "slots.mates_value": of_card(points, mate) + of_card(points, other),
    }  # fmt: skip


def kaboo(read, copies=KABOO_COPIES):
    cards, top, points = read("slots.card"), read("table.top"), read("table.points")
    (offer, worth), fields = shared(read, copies, points, 11)
    known, filled, n = cards < HIDDEN, cards != NONE, cards.shape[1]
    match = np.where(read("table.matches_points")[:, None], points, RANKS)
    classes = of_card(match, cards, np.nan)
    seen_by = read("slots.seen_by")[..., None] >> np.arange(6) & 1
    by_owner = read("slots.seen_by") >> np.arange(n)[:, None] & 1
    to_go = (read("table.target") - read("players.total").max(axis=1) - 1).clip(0) // 5
    guessed = (read("table.target") > 0) & (read("table.target_reached") == 0)
    twins = (classes[..., None] == classes.reshape(len(cards), 1, 1, -1)).sum(axis=3) - known
    same = ("table.tens", "table.matches_points", "slots.target")
    same += ("players.caller", "players.dealer", "players.giver")
    return fields | {name: read(name) for name in same} | {
        "table.offer_points": of_card(points, offer),
        "table.top": (top + 1) * (top < HIDDEN),
        "table.top_points": of_card(points, top),
        "table.rounds_left": np.minimum(to_go * guessed, 1000 - read("table.round"))
        + read("table.rounds_left"),
        "table.closing": read("players.caller").any(axis=1),
        "table.no_snapping": 1 - read("table.snapping"),
        "table.mild_penalty": read("table.snap_penalty") == 1,
        "players.cards": filled.sum(axis=2),
        "players.unknown": (cards == HIDDEN).sum(axis=2),
        "players.unknown_to_owner": (filled - by_owner).sum(axis=2),
        "players.has_rejected": read("players.rejected") != NONE,
        "players.rejected_points": of_card(points, read("players.rejected")),
        "slots.filled": filled,
        "slots.known": known,
        "slots.kind": (cards + 1) * known,
        "slots.points": worth,
        "slots.matches_top": classes == by_slot(of_card(match, top, np.nan)),
        "slots.matches_offer": classes == by_slot(of_card(match, offer, np.nan)),
        "slots.twins": twins,
        "slots.chosen": read("slots.replaced") != NONE,
        "slots.replaced_points": of_card(points, read("slots.replaced")),
        "slots.seen_by_owner": by_owner,
        "slots.seen_by": seen_by[..., 1:],
    }  # fmt: skip


def forgetful_kaboo(read):
    origin = read("slots.origin")
    here = 1 + np.arange(origin[0].size).reshape(origin[0].shape)
    same = ("table.new_round", "slots.origin", "slots.was_held")
    moved = (origin > 0) & (origin != here)
    return kaboo(read) | {name: read(name) for name in same} | {"slots.moved": moved}
