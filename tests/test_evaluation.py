import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

import cardrl
from cardrl.evaluation import intervals, ratings, reports


def test_a_bot_against_itself_scores_exactly_par():
    result = cardrl.evaluate("kaboo", "expert", "expert", 100, num_players=3)
    assert (result.games, result.deals) == (102, 34)
    assert result.win_rate == pytest.approx(1 / 3) and result.score_margin == pytest.approx(0)
    assert result.habits == pytest.approx(result.opponent_habits)


def test_a_result_is_what_its_replays_show(monkeypatch):
    whole = cardrl.evaluate("skyjo", "greedy", "expert", 30, num_players=3, seed=4)
    monkeypatch.setattr("cardrl.evaluation.match.TABLES_AT_ONCE", 7)
    assert (
        cardrl.evaluate("skyjo", "greedy", "expert", 30, num_players=3, seed=4, replays="out")
        == whole
    )
    shares, scores, seeds = [], [], []
    for path in sorted(Path("out").iterdir()):
        replay, seat = cardrl.load_replay(path), int(path.stem[-1])
        view = replay.play().view("player_0")
        shares.append(view["totals"][seat] == min(view["totals"]))
        scores += [entry[seat] for entry in view["round_scores"]]
        seeds.append(replay.seed)
    assert (len(shares), len(set(seeds))) == (30, 10) and seeds[::3] == seeds[2::3]
    assert whole.win_rate == pytest.approx(np.mean(shares))
    assert whole.mean_round_score == pytest.approx(np.mean(scores))
    with pytest.raises(cardrl.CardrlError, match="already holds"):
        cardrl.evaluate("skyjo", "greedy", "greedy", 2, replays="out")


def test_turn_limit_hits_are_counted():
    result = cardrl.evaluate("skyjo", "greedy", "greedy", 10, turn_limit=2, rounds=3)
    assert (result.turn_limit_rate, result.turns_per_round, result.habits["ends"]) == (1, 4, 0)


class Faulty:
    def __init__(self, act):
        self.act = act


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda rows, masks: 1 / 0, "Faulty crashed: ZeroDivisionError"),
        (lambda rows, masks: masks.argmin(axis=1), "illegal move: action 0 .* 'opening'"),
        (lambda rows, masks: masks.fill(1) or masks.argmax(axis=1), "illegal move"),
        (lambda rows, masks: 12, "shape"),
        (lambda rows, masks: masks.argmax(axis=1) * 1.0, "integers"),
    ],
)
def test_a_faulty_agent_stops_the_match(act, message):
    with pytest.raises(cardrl.AgentError, match=message):
        cardrl.evaluate("skyjo", Faulty(act), "greedy", 4)


@pytest.mark.parametrize(("skill", "deals"), [(0.0, 30), (1.0, 200), (3.5, 200)])
@pytest.mark.parametrize("luck", [1.5, -1.5])
def test_intervals_cover_95_percent_however_the_games_of_a_deal_are_related(skill, deals, luck):
    rng = np.random.default_rng(0)
    cards = rng.normal(size=(3000, deals, 1)) * [1.5, luck]
    margins = skill + cards + rng.normal(size=cards.shape)
    for interval, samples in (
        (intervals.win_interval, (margins > 0) * 1.0),
        (intervals.mean_interval, margins.mean(axis=2)),
    ):
        low, high = np.array([interval(sample) for sample in samples]).T
        assert 0.935 < ((low <= samples.mean()) & (samples.mean() <= high)).mean() < 0.975


def test_a_clean_sweep_still_has_an_interval():
    low, high = intervals.win_interval(np.ones((50, 2)))
    assert 0.95 < low < 0.97 and high == 1


@pytest.mark.parametrize(
    ("degrees", "expected"), [(1, 12.706), (4, 2.776), (10, 2.228), (999, 1.962)]
)
def test_students_points(degrees, expected):
    assert intervals.student(degrees) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("n", [2, 4])
def test_ratings_recover_known_strengths(n):
    elo = np.array([300.0, 0.0, -100.0, -200.0])
    rates = 1 / (1 + (n - 1) * 10 ** ((elo - elo[:, None]) / 400))
    assert ratings.fit(rates, n, 10**7) == pytest.approx(elo, abs=0.01)


@pytest.mark.parametrize("n", [2, 3])
def test_a_tournament_is_its_matches(n):
    standings = cardrl.tournament("kaboo", ["random", "expert", "greedy"], 300, num_players=n)
    assert standings.agents == ["expert", "greedy", "random"]
    match = cardrl.evaluate("kaboo", "greedy", "expert", 300, num_players=n)
    assert standings.win_rates[1][0] == pytest.approx(match.win_rate)
    assert standings.win_rate_cis[1][0] == pytest.approx(match.win_rate_ci)
    for rating, (low, high) in zip(standings.ratings, standings.rating_cis, strict=True):
        assert low < rating < high


def test_names_stay_text_in_the_reports():
    names = ["<script>alert(1)</script>", '=HYPERLINK("x"),\n$title']
    standings = cardrl.tournament("kaboo", dict(zip(names, ["expert", "random"], strict=True)), 20)
    page = reports.as_html(standings)
    assert "<script" not in page and "&lt;script&gt;" in page and "http" not in page
    rows = list(csv.DictReader(io.StringIO(reports.as_csv(standings))))
    assert [row["agent"] for row in rows] == [names[0], '\'=HYPERLINK("x"),\\n$title']
    assert json.loads(reports.as_json(standings))["agents"] == names
