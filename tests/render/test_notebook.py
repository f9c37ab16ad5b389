"""What a notebook shows, and the notebook that is shipped."""

import html
from pathlib import Path

import gymnasium
import nbformat
import pytest
from nbclient import NotebookClient

import cardrl
from tests.helpers import ROOT, data_of, started

TOUR = ROOT / "examples/tour.ipynb"
MARKUP = "<script>alert(1)</script>"


@pytest.mark.slow
def test_the_tour_runs_and_shows_tables_and_pages(monkeypatch, tmp_path):
    """With a small budget. The install cell is tagged to be skipped."""
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    notebook = nbformat.reads(TOUR.read_text().replace("2_000_000, 1000", "1, 20"), 4)
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = [output.data for output in outputs if output.output_type == "execute_result"]
    kinds = [each["text/plain"].partition("(")[0] for each in shown]
    assert kinds == ["CardEnv", "Result", "Standings", "Replay", "Review"]
    assert ["<iframe" in each["text/html"] for each in shown] == [True, False, False, True, True]
    assert "<td>mine</td>" in shown[-1]["text/html"]


@pytest.mark.slow
def test_reprs_are_short_and_names_stay_text():
    agent = cardrl.load_agent("greedy", "kaboo")
    agent.name = MARKUP
    result = cardrl.evaluate("kaboo", agent, "random", 2, judge="master", replays="games")
    replay = cardrl.load_replay(min(Path("games").iterdir()))
    standings = cardrl.tournament("kaboo", [agent, "random"], 4, judge="master")
    for thing in (result, standings, replay, cardrl.review(replay), cardrl.review("games")):
        assert len(repr(thing)) < 150
        assert "<script" not in thing._repr_html_() and "alert(1)" in thing._repr_html_()
    assert f"{result.adjusted_win_rate:.1%}" in result._repr_html_()


def test_envs_say_what_they_are():
    assert repr(cardrl.env("kaboo", num_players=3)) == "CardEnv('kaboo', num_players=3)"
    assert repr(cardrl.batch("skyjo", 4)) == "Batch('skyjo', num_envs=4)"
    assert repr(cardrl.SelfPlay("skyjo", 4, rounds=1)) == "SelfPlay('skyjo', num_envs=4, rounds=1)"
    assert cardrl.env("kaboo")._repr_html_() is None
    one_seat = gymnasium.make("cardrl/Kaboo-v0").unwrapped
    assert one_seat._repr_html_() is None
    one_seat.reset(seed=0)
    assert "<iframe" in one_seat._repr_html_() and repr(one_seat) == "SingleSeatEnv('kaboo')"


@pytest.mark.parametrize(("seat", "known"), [(None, 2), (1, 2), ("all", 8)])
def test_an_env_shows_what_its_render_seat_knows(seat, known):
    env = started("kaboo", render_seat=seat)
    (view,) = data_of(html.unescape(env._repr_html_()))["views"]
    cells = view["frames"][0]["cells"]
    assert sum(bool(cell and cell[0]) for place, cell in cells.items() if "." in place) == known
