import ast
import csv
import dataclasses
import inspect
import io
import itertools
import json
import tracemalloc
from collections import Counter, defaultdict
from pathlib import Path
from types import NoneType, SimpleNamespace

import numpy as np
import pytest

import cardrl
from cardrl.cli import COMMANDS, parser
from cardrl.evaluation import intervals, match, ratings
from cardrl.evaluation import standings as reports
from cardrl.evaluation.comparison import estimate
from cardrl.evaluation.mistakes import Errors, Move
from tests.helpers import STORED, ByExpert, started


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
    assert ratings.fit(rates, n) == pytest.approx(elo, abs=0.01)


@pytest.mark.parametrize("n", [2, 3])
def test_a_tournament_is_its_matches(n):
    standings = cardrl.tournament("kaboo", ["random", "expert", "greedy"], 300, num_players=n)
    assert standings.agents == ["expert", "greedy", "random"]
    match = cardrl.evaluate("kaboo", "greedy", "expert", 300, num_players=n)
    assert standings.win_rates[1][0] == pytest.approx(match.win_rate)
    assert standings.win_rate_cis[1][0] == pytest.approx(match.win_rate_ci)
    (expert, _, random), (expert_ci, _, random_ci) = standings.ratings, standings.rating_cis
    assert 0 < expert_ci[0] < expert < expert_ci[1] and random < random_ci[1] < 0
    assert (standings.anchors, standings.ratings[1]) == (["greedy"], 0)


@pytest.mark.parametrize(
    ("elo", "n", "deals", "shared"),
    [
        ([0, 100, 300], 2, 10, 0.6),
        ([0, 500, -1000], 2, 100, 0.0),  # The last is swept more often than not.
        ([0, 100, -100], 3, 50, 0.6),
    ],
)
@pytest.mark.slow
def test_rating_intervals_cover_95_percent(elo, n, deals, shared, monkeypatch):
    monkeypatch.setattr(ratings, "RESAMPLES", 300)
    monkeypatch.setattr(ratings, "BLOCKS", 40)
    rng, elo, covered = np.random.default_rng(0), np.array(elo), []
    rates = 1 / (1 + (n - 1) * 10 ** ((elo - elo[:, None]) / 400))
    for trial in range(250):
        games, cards = ratings.CrossPlay(len(elo), n, deals), rng.random((deals, 1))
        for i, j in itertools.permutations(range(len(elo)), 2):
            luck = np.where(rng.random((deals, 1)) < shared, cards, rng.random((deals, n)))
            games.add(i, j, (luck < rates[i, j]).mean(axis=1))
        low, high = games.ratings(np.array([0]), trial)[1].T
        covered.append((low <= elo) & (elo <= high))
    coverage = np.mean(covered, axis=0)[1:]
    assert coverage.min() > 0.92 and coverage.mean() < 0.99


def test_a_swept_agent_has_only_a_bound():
    standings = cardrl.tournament("skyjo", ["random", "expert"], 4)
    low, high = standings.rating_cis[1]
    # Losing four games is no surprise at 100 points behind, and is one at 300 ahead.
    assert standings.anchors == ["expert"] and low == -np.inf and -100 < high < 300
    assert f"< {high:+.0f}" in str(standings)
    assert f"&lt; {high:+.0f}" in reports.as_html(standings)
    assert json.loads(reports.as_json(standings))["rating_cis"][1] == [None, high]
    assert list(csv.DictReader(io.StringIO(reports.as_csv(standings))))[1]["rating_low"] == ""

    renamed = cardrl.tournament("skyjo", {"a": "expert", "b": "greedy"}, 4, seed=1)
    assert renamed.anchors == ["b"] and renamed.rating_cis[0][1] == np.inf


def test_a_swept_agent_leaves_the_others_ratings_alone():
    pair = cardrl.tournament("kaboo", ["expert", "greedy"], 400)
    trio = cardrl.tournament("kaboo", ["expert", "greedy", "random"], 400)
    assert trio.rating_cis[2][0] == -np.inf
    assert trio.rating_cis[0] == pytest.approx(pair.rating_cis[0], abs=8)


def test_without_greedy_the_ratings_average_zero():
    standings = cardrl.tournament("kaboo", ["expert", "random", "expert"], 20)
    assert standings.anchors == ["expert", "expert (2)"]
    assert sum(standings.ratings[:2]) == pytest.approx(0, abs=1e-9)


def test_a_mixed_table_turns_with_the_agent():
    result = cardrl.evaluate(
        "kaboo", "expert", ["greedy", "random"], 6, num_players=3, replays="o", seating="fixed"
    )
    assert result.opponent == "greedy, random"
    replay = cardrl.load_replay("o/deal00001-seat2.json")
    assert replay.players == ["greedy", "random", "expert"]
    for env, action in zip(replay.steps(), replay.actions, strict=False):
        if (name := replay.players[int(env.agent_selection[-1])]) != "random":
            assert cardrl.choose(name, env) == action
    alike = cardrl.evaluate("kaboo", "expert", ["greedy"] * 2, 30, num_players=3)
    lone = cardrl.evaluate("kaboo", "expert", "greedy", 30, num_players=3)
    assert alike == dataclasses.replace(lone, opponent="greedy, greedy")
    with pytest.raises(cardrl.CardrlError, match="each of the 2 other seats, not 1"):
        cardrl.evaluate("kaboo", "expert", ["greedy"], num_players=3)


def test_the_command_takes_a_mixed_table(cli):
    words = ["eval", "kaboo", "expert", "greedy", "random", "--games", "3"]
    result = json.loads(cli(*words, "--json", "--seating", "Fixed").out)
    assert (result["opponent"], result["seating"]) == ("greedy, random", "fixed")
    assert result["rules"]["num_players"] == 3 and "for each random" in cli(*words).out
    assert "each of the 3 other seats" in cli(*words, "--players", 4, status=2).err
    assert "unknown seating" in cli(*words, "--seating", "round", status=2).err


def test_a_mixed_table_plays_each_order_equally_often_and_reports_each_opponent():
    table = ["greedy", "random", "greedy"]
    result = cardrl.evaluate("skyjo", "expert", table, 24, num_players=4, rounds=1, replays="o")
    orders = Counter()
    wins = defaultdict(list)
    margins = defaultdict(list)
    for path in Path("o").iterdir():
        replay = cardrl.load_replay(path)
        totals = replay.result["totals"]
        orders[tuple(np.roll(replay.players, -int(path.stem[-1])))] += 1
        for name, total in zip(replay.players, totals, strict=True):
            wins[name].append((total == min(totals)) / totals.count(min(totals)))
            margins[name].append((sum(totals) - total) / 3 - total)
    assert list(orders.values()) == [8, 8, 8] and {order[0] for order in orders} == {"expert"}
    assert result.by_opponent == [
        {
            "name": name,
            "seats": table.count(name),
            "win_rate": pytest.approx(np.mean(wins[name])),
            "score_margin": pytest.approx(np.mean(margins[name])),
        }
        for name in ("greedy", "random")
    ]


def test_two_orders_of_a_list_agree_unless_the_seating_is_fixed():
    def margins(seating):
        tables = ["greedy", "random", "expert"], ["expert", "greedy", "random"]
        rules = {"num_players": 4, "rounds": 1, "seating": seating}
        found = [cardrl.evaluate("skyjo", "expert", each, 40, **rules) for each in tables]
        compared = cardrl.compare("skyjo", {"a": ["expert"]}, tables[0], 40, **rules)
        assert compared.groups[0]["win_rates"] == [pytest.approx(found[0].win_rate)]
        return {result.score_margin for result in found}

    assert len(margins("balanced")) == 1 and len(margins("fixed")) == 2


def test_every_field_of_a_result_has_a_docstring():
    kinds = cardrl.Result, cardrl.Standings, cardrl.Comparison, cardrl.Review, cardrl.Dataset
    for kind in (*kinds, Move, Errors):
        body = ast.parse(inspect.getsource(kind)).body[0].body
        for field, after in itertools.pairwise(body):
            if isinstance(field, ast.AnnAssign) and not field.target.id.startswith("_"):
                assert isinstance(after, ast.Expr), (kind, field.target.id)


def test_each_kind_of_result_gives_flat_rows():
    rules = {"rounds": 1, "num_players": 3, "points": {"KR": -1}, "judge": ByExpert("kaboo")}
    result = cardrl.evaluate("kaboo", "expert", ["greedy", "random"], 6, replays="o", **rules)
    standings = cardrl.tournament("kaboo", ["greedy", "expert"], 6, **rules)
    comparison = cardrl.compare("kaboo", {"bots": ["greedy", "expert"]}, "greedy", 6, **rules)
    review = cardrl.review("o", "expert")
    every = [each.as_rows() for each in (result, standings, comparison, review)]
    assert list(map(len, every)) == [1, 2, 2, len(review.moves)]
    for rows in every:
        assert all(row.keys() == rows[0].keys() for row in rows)
        assert {type(v) for row in rows for v in row.values()} <= {str, int, float, bool, NoneType}
    match, pair, run, move = (rows[-1] for rows in every)
    assert (match["win_rate_low"], match["win_rate_high"]) == result.win_rate_ci
    assert match["by_opponent.random.win_rate"] == result.by_opponent[1]["win_rate"]
    assert match["rules.points.KR"] == -1 and match["habits.calls"] == result.habits["calls"]
    assert pair["adjusted_win_rate"] == standings.adjusted_win_rates[1][0]
    assert (run["agent"], run["win_rate"]) == ("expert", comparison.groups[0]["win_rates"][1])
    assert run["group_win_rate_low"] == comparison.groups[0]["win_rate_ci"][0]
    assert (move["played"], move["value_unit"]) == (review.moves[-1].played, "points")


def test_a_replay_names_its_players_only_if_told():
    env = started("kaboo")
    env.save_replay("nameless.json")
    env.save_replay("named.json", ["Zoë", "<b>"])
    assert cardrl.load_replay("named.json").players == ["Zoë", "<b>"]
    assert cardrl.load_replay("nameless.json").players is None
    files = [json.loads(Path(name).read_text()) for name in ("nameless.json", "named.json")]
    assert [file["players"] for file in files] == [None, ["Zoë", "<b>"]]
    for players in (["one"], ["one", 2], "ab"):
        Path("bad.json").write_text(json.dumps(files[1] | {"players": players}))
        with pytest.raises(cardrl.CardrlError, match="players"):
            cardrl.load_replay("bad.json")


@pytest.mark.slow
def test_code_in_a_file_runs_only_when_trusted(cli):
    model = STORED / "slot-policy-v1.zip"
    started("kaboo").save_replay("game.json")
    for command in ("eval", "tournament"):
        words = [command, "kaboo", model, "greedy", "--games", 2]
        assert "--trust-code" in cli(*words, status=2).err
        assert "greedy" in cli(*words, "--trust-code").out
    for words in (["review", "game.json"], ["eval", "kaboo", "greedy", "greedy"]):
        assert "--trust-code" in cli(*words, "--judge", model, status=2).err
        assert "cannot judge" in cli(*words, "--judge", model, "--trust-code", status=2).err


class Snapper:
    """Kaboo: plays as if every snap on offer were right."""

    def act(self, rows, masks):
        return masks.shape[1] - 1 - masks[:, ::-1].argmax(axis=1)


def test_blind_snaps_point_to_snap_prompts(recwarn):
    agent = Snapper()
    for play in (
        lambda: cardrl.evaluate("kaboo", agent, "greedy", 4),
        lambda: cardrl.evaluate("kaboo", "greedy", ["random", agent], 3, num_players=3),
        lambda: cardrl.tournament("kaboo", [agent, "greedy", "random"], 4),
    ):
        with pytest.warns(UserWarning, match='Snapper .* snap_prompts = "known"') as caught:
            play()
        assert len(caught) == 1 and caught[0].filename == __file__
    cardrl.evaluate("kaboo", agent, "greedy", 4, snap_prompts="known")
    for agent.snap_prompts in ("known", "all"):
        cardrl.evaluate("kaboo", agent, "random", 4)
    assert not recwarn.list


@pytest.mark.parametrize(
    "words",
    [
        "tournament skyjo greedy random --out file/report",
        "tournament skyjo greedy random --out taken",
        "tournament skyjo greedy random --out /proc",
        "eval skyjo greedy random --replays file/games",
        "eval skyjo greedy random --replays /proc",
    ],
)
def test_an_unwritable_folder_is_refused_before_the_games(cli, monkeypatch, words):
    Path("file").touch()
    Path("taken/tournament.html").mkdir(parents=True)
    monkeypatch.delattr(match.Match, "play")
    assert "cannot" in cli(*words.split(), status=2).err


def test_a_tournaments_files_are_written_before_it_prints(monkeypatch):
    def closed(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr("builtins.print", closed)
    given = parser().parse_args(["tournament", "kaboo", "greedy", "random", "--out", "report"])
    with pytest.raises(BrokenPipeError):
        COMMANDS["tournament"].run(given)
    assert len(list(Path("report").iterdir())) == 3


def test_a_tournament_that_cannot_be_saved_is_still_printed(cli, monkeypatch):
    def full(path):
        raise cardrl.CardrlError(f"cannot write {path}: No space left on device")

    monkeypatch.setattr("cardrl.cli.options.replacing", full)
    printed = cli("tournament", "kaboo", "greedy", "random", "--out", "report", status=2)
    assert "vs 2" in printed.out and "No space" in printed.err


@pytest.mark.parametrize("files_replaced", [0, 1, 2])
def test_an_interrupted_tournament_never_leaves_files_that_disagree(
    cli, monkeypatch, files_replaced
):
    cli("tournament", "kaboo", "greedy", "random", "--games", 4, "--out", "report")
    replace = Path.replace
    chances = iter(range(files_replaced))

    def interrupted(path, target):
        if next(chances, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    words = "tournament kaboo greedy expert --games 4 --out report --force"
    cli(*words.split(), status=130)
    is_new = ["expert" in file.read_text() for file in Path("report").iterdir()]
    assert is_new == ([True] * files_replaced or [False])


def test_the_slower_of_two_tournaments_keeps_the_others_report(cli, monkeypatch):
    def slower(*arguments, **keywords):
        Path("report/tournament.json").write_text("the faster one's")
        return cardrl.tournament(*arguments, **keywords)

    monkeypatch.setattr("cardrl.cli.tournament.tournament", slower)
    printed = cli("tournament", "kaboo", "greedy", "random", "--out", "report", status=2)
    assert "vs 2" in printed.out and "already exists" in printed.err
    assert [file.read_text() for file in Path("report").iterdir()] == ["the faster one's"]


def test_what_cannot_fit_is_refused_with_its_size(monkeypatch):
    with pytest.raises(cardrl.CardrlError, match="20,160,000,000 games"):
        cardrl.tournament("skyjo", ["greedy"] * 64, 10**7)
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=2**20))
    with pytest.raises(cardrl.CardrlError, match="1,000 replays would need 4 MiB"):
        cardrl.evaluate("skyjo", "greedy", "greedy", replays="out")
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=2**27))
    with pytest.raises(cardrl.CardrlError, match=r"10,000,000 games would need 0\.4 GiB"):
        cardrl.evaluate("skyjo", "greedy", "greedy", 10**7)


def test_a_cross_play_matrix_does_not_grow_with_the_games():
    tracemalloc.start()
    ratings.CrossPlay(64, 2, 5_000_000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 32 << 20


def test_names_stay_text_in_the_reports():
    names = ["<script>alert(1)</script>", '=HYPERLINK("x"),\n$title']
    standings = cardrl.tournament("kaboo", dict(zip(names, ["expert", "random"], strict=True)), 20)
    page = reports.as_html(standings)
    assert "<script>alert" not in page and "&lt;script&gt;" in page and "http" not in page
    rows = list(csv.DictReader(io.StringIO(reports.as_csv(standings))))
    assert [row["agent"] for row in rows] == [names[0], '\'=HYPERLINK("x"),\\n$title']
    assert json.loads(reports.as_json(standings))["agents"] == names


@pytest.mark.parametrize(("seeds", "spread"), [(3, 0.0), (3, 0.05), (6, 0.02)])
def test_an_interval_for_a_difference_covers_the_spread_between_seeds(seeds, spread):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        first, second = (
            rng.binomial(2, rng.normal(mean, spread, (seeds, 1)), (seeds, 300)) / 2
            for mean in (0.6, 0.5)
        )
        low, high = estimate(first, second)[1]
        covered += low <= 0.1 <= high
    assert 0.93 <= covered / 1000 < 0.998


def test_seeds_that_win_every_game_still_have_an_interval():
    wins = np.ones((3, 10))
    rate, (low, high) = estimate(wins)
    # A method that wins 80% of deals wins all ten in one match of nine.
    assert rate == high == 1 and 0.6 < low < 0.8
    nearly = np.where(np.arange(30).reshape(3, 10), 1, 0.5)
    low, high = estimate(wins, nearly)[1]
    assert low < -0.2 and high > 0.2 and estimate(np.ones((3, 500)))[1][0] > 0.99
