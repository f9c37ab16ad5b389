import pickle
from pathlib import Path

import numpy as np
import pytest

import cardrl
from tests.helpers import EVERY_TABLE, VARIANTS, decisions, legal, positions, started, tampered

games = pytest.mark.parametrize("game", cardrl.GAMES)


@pytest.mark.parametrize(("game", "rules"), [*VARIANTS, ("kaboo", {"snap_prompts": "known"})])
@pytest.mark.parametrize("rival", ["random", "greedy", "expert"])
def test_the_expert_plays_any_rules_and_never_snaps_wrongly(game, rules, rival):
    result = cardrl.evaluate(game, "expert", rival, 120, **rules)
    assert result.habits.get("wrong_snaps", 0) == 0
    assert rival == "expert" or result.win_rate > 1 / result.rules["num_players"]


@pytest.mark.parametrize(("game", "n"), EVERY_TABLE)
def test_the_expert_never_stalls(game, n):
    assert cardrl.evaluate(game, "expert", "expert", 200, num_players=n).turn_limit_rate == 0


def test_random_is_uniform_seeded_and_picklable():
    masks = np.tile(np.array([0, 1, 0, 1, 1], np.int8), (30_000, 1))
    first, again, other = (cardrl.load_agent("random", "kaboo", seed=s) for s in (1, 1, 2))
    actions = first.act(None, masks)
    assert np.bincount(actions) / 30_000 == pytest.approx(masks[0] / 3, abs=0.012)
    assert np.array_equal(actions, pickle.loads(pickle.dumps(again)).act(None, masks))
    assert not np.array_equal(actions, other.act(None, masks))
    assert not np.array_equal(actions, first.act(None, masks))


@games
def test_search_does_not_depend_on_the_hidden_cards(game):
    rng, overruled = np.random.default_rng(0), 0
    for move, env in enumerate(positions(started(game), limit=150)):
        twin = tampered(env, int(env.agent_selection[-1]), rng)
        first, second = (
            cardrl.choose(cardrl.load_agent("search:48", game, seed=move), each)
            for each in (env, twin)
        )
        assert first == second and first in legal(env)
        overruled += first != cardrl.choose("expert", env)
    assert overruled > 0


@pytest.mark.parametrize(("game", "rules"), VARIANTS)
def test_search_plays_any_rules(game, rules):
    result = cardrl.evaluate(game, "search:16", "greedy", 1, **rules | {"rounds": 1, "target": 100})
    assert result.games == result.rules["num_players"] and result.rounds_per_game == 1


class Watcher:
    snap_prompts = "all"

    def __init__(self, memory=None):
        self.memory, self.games, self.rounds, self.last = memory, 0, {}, None

    def decide(self, seats):
        assert len(set(seats.keys.tolist())) == len(seats)
        for seat in seats:
            view = seat.view()
            assert seat.key % len(view["totals"]) == view["seat"]
            assert seat.new_game or view["round"] >= self.rounds[seat.key]
            assert len(view["round_scores"]) == view["round"] - 1
            self.games += seat.new_game
            self.rounds[seat.key] = view["round"]
        self.last = seat = seats[-1]
        world = seat.resample(1)
        assert world.view(world.agent_selection) == seat.view()
        assert np.array_equal(world.last()[0]["observation"], seat.observation)
        return [seat.legal_actions[min(2, len(seat.legal_actions) - 1)] for seat in seats]


def test_a_seat_agent_gets_keys_views_and_one_new_game_flag_a_game(monkeypatch):
    monkeypatch.setattr("cardrl.evaluation.match.TABLES_AT_ONCE", 4)
    cardrl.evaluate("kaboo", watcher := Watcher(), "greedy", 18, num_players=3, rounds=2)
    assert watcher.games == 18
    with pytest.raises(cardrl.CardrlError, match="only during"):
        watcher.last.view()


@pytest.mark.parametrize(
    ("table", "own"), [("tracked", "none"), ("none", "tracked"), ("none", None)]
)
def test_an_agent_gets_the_memory_that_it_reads(table, own):
    cardrl.evaluate("kaboo", watcher := Watcher(own), "expert", 2, memory=table)
    assert len(watcher.last.observation) == cardrl.env("kaboo", memory=own or table).layout.size


BOT = """
class First:
    def act(self, observations, masks):
        return masks.argmax(axis=1)

ready = First()
"""


@pytest.mark.parametrize("spec", ["my_bot:First", "my_bot:ready", "my_bot.py:First"])
def test_an_agent_loads_from_a_module_or_file(spec):
    Path("my_bot.py").write_text(BOT)
    rows, masks = decisions("skyjo", steps=3)
    assert np.array_equal(cardrl.load_agent(spec, "skyjo").act(rows, masks), masks.argmax(axis=1))
