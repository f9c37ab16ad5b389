import dataclasses
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import cardrl
from cardrl.evaluation import review
from tests.helpers import KABOO_CALL, STORED, ByExpert, is_over, legal, played, started


@pytest.mark.parametrize(
    ("game", "rules"),
    [("skyjo", {"num_players": 3}), ("kaboo", {"num_players": 3}), ("kaboo", {"memory": "none"})],
)
def test_every_choice_is_graded_on_what_its_seat_knew(game, rules, monkeypatch):
    monkeypatch.setattr("cardrl.evaluation.reviewing.MOVES_AT_ONCE", 50)
    played(started(game, rounds=2, **rules)).save_replay("game.json")
    judge = ByExpert(game)
    judge.memory = "tracked"
    judged = review("game.json", judge)
    moves, (replay,) = {move.index: move for move in judged.moves}, judged.replays
    tracked = dataclasses.replace(replay, rules={"rounds": 2} | rules | {"memory": "tracked"})
    steps = (tracked if "memory" in rules else replay).steps()
    for index, (action, env) in enumerate(zip(replay.actions, steps, strict=False)):
        assert (index in moves) == (len(legal(env)) > 1)
        if move := moves.get(index):
            seen, view = env.observe(env.agent_selection), env.view(env.agent_selection)
            values = judge.action_values(seen["observation"][None], seen["action_mask"][None])[0]
            values = values.clip(0, 1)
            assert (move.seat, move.phase, move.round) == (
                view["seat"],
                view["phase"],
                view["round"],
            )
            assert move.action == action and values[move.best_action] == pytest.approx(values.max())
            assert move.loss == pytest.approx(values.max() - values[action], abs=2e-6)
            assert (move.kind is None) == (move.loss == 0) == (move.best_action == action)
    for name, errors in judged.players.items():
        total = sum(move.loss for move in judged.moves if move.player == name)
        sums = [errors.error_rate, sum(errors.by_kind.values()), sum(errors.by_phase.values())]
        assert total > 0 and sums == pytest.approx([total] * 3)


def test_a_review_of_one_seat_holds_nothing_that_it_did_not_know():
    """Two games that differ only in cards that seat 0 never sees."""

    def reviewed(unseen):
        deck = ["A", "2", *unseen, "5", "3", "6", "4"]
        env = started("kaboo", options={"decks": [deck], "dealer": 1})
        for action in (3, 3, 0, 6, 3, 3, 0, 4, 3, 3, 0, 7)[:-3]:
            env.step(action)
        return review(env.table.record(), ByExpert("kaboo"), seat=0)

    # The card that seat 0 replaces, and the one that seat 1 does, become public.
    one, other = reviewed(["9", "J", "8", "Q", "Q", "7"]), reviewed(["9", "2", "8", "A", "3", "KB"])
    assert one.as_dict() == other.as_dict() and str(one) == str(other)
    assert {move.seat for move in one.moves} == {0} == set(one.win_probabilities())
    assert "swap the 3 with slot 2 (unknown)" in [move.played for move in one.moves]


def test_a_folders_error_rates_are_those_of_its_match():
    judge = ByExpert("kaboo")
    result = cardrl.evaluate(
        "kaboo", "random", ["greedy", "expert"], 6, judge=judge, replays="out", num_players=3
    )
    Path("out/._deal00000-seat0.json").write_bytes(b"\0\5\26\7")
    Path("out/notes.txt").write_text("mine")
    rates = {name: errors.error_rate for name, errors in review("out", judge).players.items()}
    assert rates["random"] == pytest.approx(result.error_rate)
    assert rates["greedy"] == pytest.approx(2 * result.opponent_error_rate)
    assert rates["random"] > rates["greedy"] > rates["expert"] == 0


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_any_agent_with_action_values_reviews_in_its_own_unit(cli, game):
    cardrl.evaluate(game, "greedy", "expert", 4, replays="games", rounds=2)
    judged = review("games", "expert")
    expert = cardrl.load_agent("expert", game)
    losses = []
    for replay in judged.replays:
        for action, env in zip(replay.actions, replay.steps(), strict=False):
            if len(legal(env)) > 1:
                seen = env.last()[0]
                (values,) = expert.action_values(
                    seen["observation"][None], seen["action_mask"][None]
                )
                losses.append(values.max() - values[action])
    assert [move.loss for move in judged.moves] == pytest.approx(losses, abs=1e-4)
    assert max(losses) > 1 and judged.as_dict()["value_unit"] == "points"
    assert judged.players["expert"].agreement == 1 > judged.players["greedy"].agreement
    draws = [m for m in judged.moves if (m.player, m.best) == ("greedy", "draw")]
    agreed = sum(move.played == "draw" for move in draws) / len(draws)
    assert judged.players["greedy"].agreement_by_move["turn: draw"] == agreed
    text = cli("review", "games", "--judge", "expert").out
    assert (
        "the points that" in text and f"{agreed:.1%}  turn: draw" in text and "to win" not in text
    )
    with pytest.raises(cardrl.CardrlError, match="needs chances to win"):
        judged.win_probabilities()
    words = ("review", "games/deal00000-seat0.json", "--judge")
    assert "needs chances" in cli(*words, "expert", "--html", "page.html", status=2).err
    assert "no action_values" in cli(*words, "greedy", status=2).err


def test_a_move_that_the_judge_rules_out_is_a_disagreement_with_a_finite_loss():
    class First:
        act = print

        def action_values(self, rows, masks):
            return np.where(np.arange(26) == masks.argmax(axis=1)[:, None], 2.0, -np.inf)

    judged = review(played(started("skyjo"), limit=30).table.record(), First())
    assert 0 < judged.players["player_0"].agreement < 1
    assert json.dumps(judged.as_dict(), allow_nan=False) and "the value that" in str(judged)


def test_an_unfinished_match_is_not_taken_for_a_whole_one(cli):
    class Quitter(ByExpert):
        def __init__(self):
            super().__init__("skyjo")
            del self.act

        def act(self, rows, masks):
            if any(Path("games").glob("*.json")):
                # This is all that a kill would leave, too.
                assert "has not finished" in cli("review", "games", status=2).err
                raise KeyboardInterrupt
            with pytest.raises(cardrl.CardrlError, match="another match is using"):
                cardrl.evaluate("skyjo", "greedy", "greedy", 2, replays="games")
            return self.expert.act(rows, masks)

    with pytest.raises(cardrl.AgentError):  # It saved nothing, so the folder is free again.
        cardrl.evaluate("skyjo", SimpleNamespace(act=print), "greedy", replays="games")
    with pytest.raises(KeyboardInterrupt):
        cardrl.evaluate("skyjo", Quitter(), "expert", 20, replays="games", rounds=1)
    files = sorted(Path("games").glob("*.json"))
    for given in ("games", files):
        with pytest.raises(cardrl.CardrlError, match=r"has not finished.*delete games.UNFINISHED"):
            cardrl.dataset(given)
    assert review(files[0], "expert").moves
    Path("games/UNFINISHED").unlink()
    assert len(review("games", "expert").replays) == len(files) < 20


def test_reports_in_a_folder_of_replays_are_passed_over(cli):
    match = ("skyjo", "greedy", "expert", "--games", 2, "--rule", "rounds=1")
    Path("result.json").write_text(cli("eval", *match, "--replays", ".", "--json").out)
    cli("tournament", *match, "--out", ".")
    Path("review.json").write_text(cli("review", ".", "--judge", "expert", "--json").out)
    assert len(review(".", "expert").files) == len(cardrl.dataset(".").about["replays"]) == 2


def hand(view):
    return view["hands"][view["seat"]]


def bury_a_low_card(view):
    """Skyjo: put a high card that was drawn on a low one, instead of throwing it away."""
    grid = view["grids"][view["seat"]]
    if view["phase"] == "drawn" and view["held"] >= 11 and (low := {-2, -1, 0} & set(grid)):
        return grid.index(min(low))


def call_on_a_high_hand(view):
    if view["phase"] == "turn" and view["caller"] is None and {"J", "Q"} & set(hand(view)):
        return KABOO_CALL


def snap_a_wrong_card(view):
    if view["phase"] == "snap" and hand(view)[0] not in (view["discards"][-1], "hidden", None):
        return None if view["discards"][-1].startswith("K") else 4


@pytest.mark.parametrize(
    ("game", "blunder", "kind"),
    [
        ("skyjo", bury_a_low_card, "kept a card not worth keeping|placed in the wrong slot"),
        ("kaboo", call_on_a_high_hand, "called too early"),
        (
            "kaboo",
            snap_a_wrong_card,
            "snapped instead of passing|snapped the wrong card",
        ),
    ],
)
def test_a_planted_blunder_is_the_costliest_move(game, blunder, kind):
    found = 0
    for seed in range(6):
        env, planted = started(game, seed, rounds=1), None
        while not is_over(env):
            action = blunder(env.view(env.agent_selection)) if planted is None else None
            if action is not None:
                planted = len(env.table.actions)
            env.step(cardrl.choose("master", env) if action is None else action)
        if planted is not None:
            worst = max(review(env.table.record()).moves, key=lambda move: move.loss)
            assert worst.index == planted and worst.loss > 0.02 and worst.kind in kind.split("|")
            found += 1
    assert found >= 2


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_losses_order_the_bots_as_their_wins_do(game):
    rates = []
    for agent in ("random", "greedy", "expert"):
        cardrl.evaluate(game, agent, agent, 12, replays=agent)
        for twin in Path(agent).glob("*-seat1.json"):
            twin.unlink()
        rates.append(review(agent).players[agent].loss_per_decision)
    assert rates[0] > rates[1] > rates[2] > 0


def test_ending_a_lost_round_is_named():
    cardrl.evaluate("skyjo", "greedy", "expert", 10, rounds=2, replays="games")
    assert "ended the round too early" in review("games").players["greedy"].by_kind


def test_chances_to_win_end_at_the_result():
    env = played(started("skyjo", rounds=1))
    judged, totals = review(env.table.record(), ByExpert("skyjo")), env.view("player_0")["totals"]
    for seat, curve in judged.win_probabilities().items():
        assert curve[-1] == (len(env.table.actions), totals[seat] == min(totals))
        assert [index for index, _ in curve[:-1]] == [
            m.index for m in judged.moves if m.seat == seat
        ]


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_the_command_reviews_a_released_replay(cli, game):
    Path("mine.py").write_text(f"from tests.helpers import ByExpert\nit = ByExpert({game!r})")
    words = ["review", STORED / f"{game}-v1.json", "--judge", "mine.py:it"]
    data = json.loads(cli(*words, "--json", "--html", "page.html").out)
    assert data["players"]["player_0"]["costliest"][0]["kind"] in Path("page.html").read_text()
    text = cli(*words, "--seat", 1).out
    assert "opinion" in text and "player_0:" not in text
    assert data["players"]["player_1"]["costliest"][0]["played"] in text
    assert all(str(move["action"]) in move["action_values"] for move in data["moves"])


def test_names_stay_text():
    record = played(started("kaboo", rounds=1)).table.record().played_by(["\x1b[2J{0}", "b\nc"])
    text = str(review(record, ByExpert("kaboo")))
    assert "\\x1b[2J{0}: " in text and "\nb\\nc: " in text


def test_a_game_with_no_moves_has_no_errors():
    judged = review(started("skyjo").table.record(), ByExpert("skyjo"))
    assert judged.moves == [] and "player_1: 0.0%" in str(judged)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data["actions"].insert(5, 0), "bad.json: move 6 "),
        (lambda data: data["actions"].append(3), "bad.json: move .* over"),
        (lambda data: data["result"].update(totals=[0, 0]), "bad.json: the result does not match"),
        (lambda data: data.pop("format"), "bad.json: not a cardrl replay"),
    ],
)
def test_a_bad_replay_in_a_folder_is_named(change, message):
    played(started("kaboo", rounds=1)).save_replay("games/good.json")
    change(data := json.loads(Path("games/good.json").read_text()))
    Path("games/bad.json").write_text(json.dumps(data))
    with pytest.raises(cardrl.CardrlError, match=message):
        review("games", ByExpert("kaboo"))


def test_what_cannot_be_reviewed_is_refused(cli):
    Path("empty").mkdir()
    assert "holds no replays" in cli("review", "empty", status=2).err
    assert "No such file" in cli("review", "missing.json", status=2).err
    assert "seat must be" in cli("review", STORED / "kaboo-v1.json", "--seat", 9, status=2).err
    for name in ("games/a.json", "games/b.json"):
        started("skyjo").save_replay(name)
    assert "holds 2" in cli("review", "games", "--html", "page.html", status=2).err
    assert "different" in cli("review", "games/a.json", "--html", "games/a.json", status=2).err
    assert "a folder" in cli("review", "games/a.json", "--html", "empty", status=2).err
