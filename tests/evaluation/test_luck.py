"""Luck has mean zero whatever the judge and the players, and a good judge removes noise."""

import csv
import io
import json

import numpy as np
import pytest

import cardrl
from cardrl.core.registry import get_game
from cardrl.core.tables import Tables
from cardrl.evaluation import standings as reports
from cardrl.evaluation.judge import Judge
from cardrl.evaluation.luck import luck_of
from tests.helpers import positions, started


class Flat:
    """A judge to which all moves are alike."""

    value_unit = "win"

    def act(self, rows, masks):
        return masks.argmax(axis=1)

    def action_values(self, rows, masks):
        return np.where(masks, 0.5, -np.inf)


class Reading(Flat):
    """Gives every seat the same number, read from the table."""

    def __init__(self, read):
        self.read = read

    def win_probabilities(self, tables):
        return np.repeat(self.read(tables)[:, None], tables["num_players"][0], axis=1)


class Counting(Flat):
    """Kaboo: the lower hand is likelier to win."""

    def win_probabilities(self, tables):
        n = tables["num_players"][0]
        odds = np.exp(-get_game("kaboo").slot_points(tables)[:, :n].sum(axis=2) / 8)
        return odds / odds.sum(axis=1, keepdims=True)


class Drawing:
    """Skyjo: draws, and keeps the card in its first slot, so that the deck runs out."""

    def act(self, rows, masks):
        return masks.argmax(axis=1)


def luck(judge, env, action):
    before, after = env.table.as_tables(), env.table.clone()
    after.move(action)
    judge = Judge(judge, before.game, before.options)
    return luck_of(judge, before, np.array([action]), after.as_tables(), np.random.default_rng(0))


def test_a_skyjo_card_is_weighed_against_those_it_could_have_been():
    """Once the discards are reshuffled, they are the deck, and no face-down card is among them."""
    env, judge = started("skyjo", num_players=8), Reading(lambda tables: tables["held"] / 14)
    seen = set()
    for _ in range(200):
        table, action = env.table.records[0], cardrl.choose(Drawing(), env)
        if action == 24 and (deck := table["deck"][: table["deck_size"]].tolist()):
            face_down = table["cards"][table["shown"] == 15].tolist()
            pool = deck if table["reshuffles"] else deck + face_down
            assert luck(judge, env, action) == pytest.approx((deck[-1] - np.mean(pool)) / 14)
            seen.add(bool(table["reshuffles"]))
        env.step(action)
    assert seen == {False, True}


def visible(table):
    return table.view(0 if table.game.name == "skyjo" else None), table.actor


@pytest.mark.parametrize(
    ("game", "rules"),
    [
        ("skyjo", {"num_players": 8, "rounds": 2}),
        ("kaboo", {"num_players": 5}),
        ("kaboo", {"num_players": 3, "snap_prompts": "known", "rounds": 8}),
    ],
)
def test_no_chance_goes_uncounted(game, rules):
    """A move that is said to leave nothing to chance does the same with another deck and key."""
    rng, certain = np.random.default_rng(0), 0
    for env in positions(started(game, **rules), limit=500):
        action = rng.choice(np.flatnonzero(env.observe(env.agent_selection)["action_mask"]))
        after, twin = env.table.clone(), env.table.clone()
        rng.shuffle(twin.records["deck"][0, : twin.records["deck_size"][0]])
        twin.records["key"] = rng.integers(2**63)
        if game == "skyjo":
            twin.resample(0, 1)
        after.move(action), twin.move(action)
        chance = after.game.judging.chance(env.table.records, np.array([action]), after.records)
        if chance.turned_up[0] < 0 and not chance.samples[0]:
            assert visible(twin) == visible(after)
            certain += 1
    assert certain > 50


def top_of_deck(tables):
    return tables["deck"][np.arange(len(tables)), tables["deck_size"] - 1] / 14


@pytest.mark.parametrize(
    ("game", "players", "read", "rules"),
    [
        ("skyjo", (Drawing(), "random"), lambda t: t["held"] / 14, {"num_players": 8}),
        ("skyjo", (Drawing(), "random"), lambda t: t["face_up"][:, 12] / 10, {"num_players": 7}),
        ("skyjo", ("expert", "greedy"), lambda t: t["totals"][:, 0] / 60, {"rounds": 2}),
        ("skyjo", ("expert", "random"), lambda t: t["cards"][:, 0, 11] / 14, {}),
        ("kaboo", ("random", "expert"), lambda t: t["cards"]["kind"][:, 4] / 14, {"rounds": 3}),
        ("kaboo", ("random", "random"), top_of_deck, {"num_players": 6, "rounds": 2}),
        ("kaboo", ("greedy", "expert"), lambda t: t["cards"]["kind"][:, 48] / 14, {"rounds": 2}),
    ],
)
def test_luck_averages_zero_even_for_a_judge_that_peeks(game, players, read, rules):
    rules = {"rounds": 1, "turn_limit": 20} | rules
    games = 600 // rules.get("num_players", 2)
    result = cardrl.evaluate(game, *players, 2 * games, judge=Reading(read), **rules)
    luck = result.deal_win_rates - result.deal_adjusted_win_rates
    assert luck.std() > 0.05 and abs(luck.mean()) < 3 * luck.std() / np.sqrt(len(luck))


@pytest.mark.parametrize(("game", "games", "gain"), [("skyjo", 60, 1.5), ("kaboo", 200, 1.1)])
@pytest.mark.slow
def test_master_takes_luck_out(game, games, gain):
    result = cardrl.evaluate(game, "master", "expert", games, judge="master", rounds=1)
    assert result.luck_gain > gain and result.error_rate == 0 < result.opponent_error_rate


def test_a_judge_adds_to_the_plain_figures_and_changes_none():
    match = ("kaboo", "expert", "random", 30)
    plain = cardrl.evaluate(*match, num_players=3)
    judged = cardrl.evaluate(*match, num_players=3, judge=Counting())
    assert plain.as_dict().items() < judged.as_dict().items() and "judge" not in plain.as_dict()
    assert judged == cardrl.evaluate(*match, num_players=3, judge=Counting())
    assert judged.adjusted_win_rate == pytest.approx(judged.deal_adjusted_win_rates.mean())
    assert f"{judged.adjusted_win_rate:.1%}" in str(judged) and "luck" not in str(plain)
    assert plain.adjusted_win_rate is None and json.dumps(judged.as_dict())


@pytest.mark.parametrize("games", [1, 20])
def test_deals_that_all_agree_still_have_an_interval(games):
    result = cardrl.evaluate("kaboo", "expert", "random", games, judge=Flat())
    assert result.adjusted_win_rate_ci == pytest.approx(result.win_rate_ci)
    assert result.adjusted_win_rate_ci[0] < 0.9 and result.luck_gain is None


def test_a_judge_with_action_values_alone_gives_the_actor_its_best():
    class Hopeful(Flat):
        def action_values(self, rows, masks):
            return masks * 0.7

    game = get_game("kaboo")
    tables = Tables.seeded(game, game.options(num_players=4), np.arange(5, dtype=np.uint64))
    tables.start(rows := np.arange(5))
    chances = Judge(Hopeful(), game, tables.options).win_probabilities(tables)
    assert chances == pytest.approx(0.1 + 0.6 * np.eye(4)[tables.actors(rows)])


def test_a_judged_tournament_is_its_judged_matches():
    rules = {"judge": Counting(), "rounds": 1}
    standings = cardrl.tournament("kaboo", ["greedy", "expert", "random"], 200, **rules)
    match = cardrl.evaluate("kaboo", "greedy", "expert", 200, **rules)
    assert standings.win_rates[1][0] == pytest.approx(match.win_rate)
    assert standings.adjusted_win_rates[1][0] == pytest.approx(match.adjusted_win_rate)
    assert standings.adjusted_win_rates[0][1] == pytest.approx(1 - match.adjusted_win_rate)
    assert standings.adjusted_win_rate_cis[1][0] == pytest.approx(match.adjusted_win_rate_ci)
    assert standings.adjusted_ratings[0] > standings.adjusted_ratings[1] == 0
    row = next(csv.DictReader(io.StringIO(reports.as_csv(standings))))
    assert float(row["adjusted_win_rate"]) == pytest.approx(1 - match.adjusted_win_rate, abs=1e-5)
    assert json.loads(reports.as_json(standings))["adjusted_ratings"] == standings.adjusted_ratings
    assert all("taken out by Counting" in f(standings) for f in (str, reports.as_html))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (lambda rows, masks: 1 / 0, "judge Flat crashed: ZeroDivisionError"),
        (lambda rows, masks: masks[:, 0], "shape"),
        (lambda rows, masks: masks * np.nan, "NaN"),
    ],
)
def test_a_faulty_judge_is_named(values, message):
    judge = Flat()
    judge.action_values = values
    with pytest.raises(cardrl.AgentError, match=message):
        cardrl.evaluate("skyjo", "greedy", "greedy", 2, judge=judge)


@pytest.mark.parametrize(("judge", "fault"), [("greedy", "no action_values"), ("expert", "points")])
def test_only_chances_to_win_can_judge(cli, judge, fault):
    for command in ("eval", "tournament"):
        assert fault in cli(command, "skyjo", "greedy", "greedy", "--judge", judge, status=2).err
