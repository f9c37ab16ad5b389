"""Where the known cards settle a round's scores, `master` takes them from the rules."""

import numpy as np
import pytest

import cardrl
from tests.helpers import KABOO_PASS, is_over, legal

H = "hidden"
KABOO_CARDS = [*map(str, range(2, 11)), "A", "J", "Q"] * 4 + ["KR", "KB", "JOKER"] * 2


def values(env):
    game = env.table.game.name
    master = cardrl.load_agent("master", game, **env.rules)
    seen = env.observe("player_0")
    return master.action_values(seen["observation"][None], seen["action_mask"][None])[0]


def after(env, action):
    env = env.clone()
    env.step(action)
    return env


def best_share(env):
    """Of seat 0, which makes all the game's remaining decisions, and snaps only matches."""
    if is_over(env):
        return env.table.records["shares"][0, 0]
    later = [after(env, action) for action in legal(env)]
    wrong = [each.table.records["habits"]["wrong_snaps"].any() for each in later]
    return max(best_share(each) for each, bad in zip(later, wrong, strict=True) if not bad)


def called(hands, **view):
    """The last turn of Kaboo's last round."""
    usual = {"discards": ["9"], "caller": 1, "round": 4, "totals": [23, 23]}
    return usual | {"hands": hands} | view


@pytest.mark.parametrize("queen", ["Q", H])
def test_a_certain_win_in_kaboo_is_rated_so_and_played(queen):
    view = called([["7", "5", "A", queen], ["6", "6", "KR", "2"]], held="A")
    env = cardrl.env_from_view("kaboo", view)
    assert values(env)[env.parse_move("swap with slot 3")] == pytest.approx(1)
    assert env.action_name(cardrl.choose("master", env)) == "swap with slot 3"


def test_every_last_move_in_kaboo_is_worth_what_the_rules_give():
    rng = np.random.default_rng(0)
    seen = set()
    for _ in range(30):
        cards = rng.permutation(KABOO_CARDS).tolist()
        totals = [23, 23 + int(rng.integers(-8, 8))]
        view = called([cards[:4], cards[4:7]], held=cards[7], discards=cards[8:9], totals=totals)
        env = cardrl.env_from_view("kaboo", view)
        shares = [best_share(after(env, action)) for action in legal(env)]
        assert values(env)[legal(env)] == pytest.approx(shares, abs=1e-6)
        seen.update(shares)
    assert seen == {0, 0.5, 1}


def test_a_last_draw_in_kaboo_is_worth_the_share_of_the_cards_that_win():
    env = cardrl.env_from_view("kaboo", called([["KB", "3"], ["7"]]))
    share = np.mean([best_share(drawn) for drawn in draws(env)])
    assert 0 < share < 1 and values(env)[env.parse_move("draw")] == pytest.approx(share)


def draws(env):
    view = env.view("player_0")
    for card, copies in view["unseen"].items():
        typed = {key: view[key] for key in ("hands", "discards", "caller", "round", "totals")}
        yield from [cardrl.env_from_view("kaboo", typed | {"held": card})] * copies


def test_a_rivals_snap_leaves_a_last_move_in_kaboo_to_the_network():
    """Seat 2 wins if it snaps its 8, so only the 6 is safe to discard."""
    view = called([["8", "6"], ["KB", "Q"], ["8", "2"]], held="A", totals=[20, 20, 20])
    rated = values(cardrl.env_from_view("kaboo", view))
    assert rated[5] == pytest.approx(1) and 1e-6 < rated[4] < 1 - 1e-6
    assert rated[KABOO_PASS] == pytest.approx(0, abs=1e-6)


def test_a_total_near_kaboos_target_does_not_end_the_game():
    view = called([["KR", "Q"], ["9", "9"]], held="JOKER", round=9, totals=[97, 74])
    env = cardrl.env_from_view("kaboo", view, target=100)
    assert not is_over(after(after(env, 5), KABOO_PASS))
    assert 0.01 < values(env)[5] < 0.99


def skyjo_endings(count, totals):
    """Seat 1 has ended the round, and seat 0 can replace its last face-down card."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        own, other = (rng.permutation(7)[:6].tolist() for _ in range(2))
        grids = [[H, *own[1:], *["cleared"] * 6], [*other, *["cleared"] * 6]]
        view = {"grids": grids, "discards": [9], "held": own[0], "totals": totals, "round": 4}
        yield cardrl.env_from_view("skyjo", view)


def test_a_last_placing_in_skyjo_is_worth_what_the_rules_give():
    ends = [(values(env)[0], after(env, 0)) for env in skyjo_endings(40, [90, 88])]
    shares = [(value, best_share(end)) for value, end in ends if is_over(end)]
    rated, true = zip(*shares, strict=True)
    assert rated == pytest.approx(true, abs=1e-6) and set(true) == {0, 1}


def test_before_skyjos_last_round_it_is_worth_the_totals_that_it_gives():
    master = cardrl.load_agent("master", "skyjo")
    for env in skyjo_endings(20, [50, 40]):
        later = master.win_probabilities(after(env, 0).table.records)[0, 0]
        assert values(env)[0] == pytest.approx(later, abs=0.03)
