"""Any number of jobs gives the same result."""

import json
import os
import threading
from pathlib import Path

import joblib
import numpy as np
import psutil
import pytest

import cardrl
from cardrl.cli import main
from tests.helpers import ByExpert

SHORT = {"rounds": 1, "turn_limit": 4}
MINE = """
import os
from pathlib import Path

class Mine:
    games_per_chunk = 2

    def decide(self, seats):
        print("thinking")
        Path(f"process-{os.getpid()}").touch()
        return [-1 if seat.new_game else seat.legal_actions[-1] for seat in seats]
"""


@pytest.fixture
def copies(monkeypatch):
    """Small chunks, whose jobs get copies of the agents as workers do, but start no process."""
    monkeypatch.setattr("cardrl.evaluation.chunks.GAMES_PER_CHUNK", 6)
    with joblib.parallel_config(backend="sequential"):
        yield


@pytest.mark.slow
def test_workers_play_an_agent_from_a_file_to_the_same_result(capfd):
    def cli(*words):
        assert main(list(map(str, words))) == 0
        return capfd.readouterr()  # Unlike `capsys`, it hears the workers too.

    Path("mine.py").write_text(MINE)
    words = "eval skyjo mine.py:Mine random --games 8 --rule rounds=1 --illegal substitute --json"
    two = cli(*words.split(), "--jobs", 2, "--replays", "two").out
    processes = [int(file.name.partition("-")[2]) for file in Path().glob("process-*")]
    assert processes and os.getpid() not in processes and not any(map(psutil.pid_exists, processes))
    assert two == cli(*words.split(), "--replays", "one").out and json.loads(two)["illegal_rate"]
    one, two = ({f.name: f.read_text() for f in Path(name).iterdir()} for name in ("one", "two"))
    assert one == two and len(one) == 8


@pytest.mark.parametrize("agent", ["expert@2", "search:16", "pool"])
def test_a_judged_match_is_the_same_for_any_jobs(copies, agent):
    agent = cardrl.Pool(["random", "expert@1"]) if agent == "pool" else agent
    match = {"num_players": 3, "judge": ByExpert("kaboo"), **SHORT}
    one, two = (
        cardrl.evaluate("kaboo", agent, ["random", "greedy"], 12, jobs=jobs, **match)
        for jobs in (1, 2)
    )
    assert one == two and np.array_equal(one.deal_adjusted_win_rates, two.deal_adjusted_win_rates)


def test_each_chunk_has_random_numbers_of_its_own(copies):
    cardrl.evaluate("skyjo", "random", "random", 12, replays="games", **SHORT)
    first, second = (cardrl.load_replay(f"games/deal0000{deal}-seat0.json") for deal in (0, 3))
    assert first.actions[:4] != second.actions[:4]


def test_tournaments_and_comparisons_take_pools_and_temperatures_with_any_jobs(copies):
    pool = cardrl.Pool(["greedy", "random"], [1, 3])
    agents = {"pool": pool, "hot": "expert@9", "cold": "expert"}
    standings = cardrl.tournament("kaboo", agents, 12, **SHORT)
    assert standings == cardrl.tournament("kaboo", agents, 12, jobs=3, **SHORT)
    groups = {"mixed": [pool, "expert@9"], "plain": ["expert"]}
    comparison = cardrl.compare("kaboo", groups, "expert", 12, **SHORT)
    assert comparison == cardrl.compare("kaboo", groups, "expert", 12, jobs=3, **SHORT)
    rates = [cardrl.evaluate("kaboo", a, "expert", 12, **SHORT).win_rate for a in groups["mixed"]]
    assert comparison.groups[0]["win_rates"] == pytest.approx(rates) and max(rates) < 0.5
    places = [standings.agents.index(name) for name in agents]
    assert [standings.win_rates[i][places[2]] for i in places[:2]] == pytest.approx(rates)


def test_a_review_is_the_same_for_any_jobs(copies, cli):
    cardrl.evaluate("kaboo", "greedy", "random", 20, replays="games", **SHORT)
    words = ("review", "games", "--judge", "expert", "--json")
    assert cli(*words).out == cli(*words, "--jobs", 2).out


def test_what_jobs_cannot_do_is_said_by_name(copies):
    class Locked(ByExpert):
        def __init__(self):
            super().__init__("skyjo")
            self.lock = threading.Lock()

    class Faulty:
        def act(self, rows, masks):
            raise KeyError("my own words")

    model = cardrl.TextAgent(lambda prompts: prompts, name="model")
    for agent, message in [
        (Locked(), "Locked cannot be copied"),
        (model, "model needs jobs=1"),
        (cardrl.Pool([model, "greedy"]), "model needs jobs=1"),
        (Faulty(), "Faulty crashed: KeyError: 'my own words'"),
    ]:
        with pytest.raises(cardrl.CardrlError, match=message):
            cardrl.evaluate("skyjo", agent, "greedy", 12, jobs=2, **SHORT)
    with pytest.warns(UserWarning, match="only 1 of the jobs .* ByExpert .* games_per_chunk"):
        cardrl.evaluate("skyjo", ByExpert("skyjo"), "greedy", 2, jobs=2, **SHORT)
