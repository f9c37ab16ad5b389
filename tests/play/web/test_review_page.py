"""A review in a real Chromium: it names the right player, and gives the command's figures."""

import dataclasses

import pytest
from playwright.sync_api import expect

import cardrl
from cardrl.render.page import MISTAKE, replay_page
from tests.helpers import KABOO_CALL, KABOO_PASS, played, started
from tests.play.web.driving import PHONE, button, opened, press

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=>"


@pytest.fixture(scope="module")
def reviewed():
    """A game of Kaboo between ann and bob, with every decision graded."""
    record = played(started("kaboo", rounds=2)).table.record().played_by(["ann", "bob"])
    return record, cardrl.review(record).moves


@pytest.fixture
def moves(page, reviewed):
    opened(page, replay_page(reviewed[0], moves=reviewed[1], judge="master"))
    return reviewed[1]


# What each stop shows, from the first to the last.
STOPS = """() => {
  const stops = [];
  for (let i = 0; i <= scrubber.max; i++) {
    scrubber.value = i;
    scrubber.oninput();
    const text = (query) => document.querySelector(query)?.textContent ?? "";
    const queries = ["#decision p", "#status", ".starred bdi", ".moves td:last-child", "p.loss"];
    stops.push(queries.map(text));
  }
  return stops;
}"""


def test_each_decision_has_its_own_stop_with_its_player_and_the_commands_figures(page, moves):
    stops = [stop for stop in page.evaluate(STOPS) if ", action " in stop[0]]
    for move, (heading, status, starred, best, loss) in zip(moves, stops, strict=True):
        assert heading == f"Round {move.round}, action {move.index}, by {move.player}"
        assert status.startswith(f"{move.player}'s turn") and starred == move.player
        assert best == f"{move.action_values[move.best_action]:.1%}"
        verdict = f"{move.player} {move.kind}: \N{MINUS SIGN}{move.loss:.1%}."
        assert loss == (verdict if move.loss >= MISTAKE else "")


def test_m_visits_every_listed_mistake(page, moves):
    listed, visited = page.locator("#mistakes small").all_inner_texts(), []
    press(page, "End")
    for _ in listed:
        press(page, "m")
        visited.append(page.inner_text("#decision p").partition(", by")[0])
    assert len(listed) > 5 and sorted(visited) == sorted(listed)


def test_one_seats_view_says_who_is_choosing(page, moves):
    page.select_option("#view", label="ann's view")
    stops = page.evaluate(STOPS)
    rivals = [heading for heading, _, starred, *_ in stops[:-1] if starred == "bob"]
    assert rivals and all(heading.startswith("bob's turn") for heading in rivals)
    assert not any("by bob" in heading for heading, *_ in stops)


def test_a_menu_keeps_its_keys_until_escape(page, moves):
    page.focus("#view")
    press(page, "ArrowDown", "ArrowDown")
    assert page.inner_text("#count").startswith("0 /")
    for key, stop in [("Escape", "0 /"), ("ArrowRight", "1 /"), ("Home", "0 /")]:
        press(page, key)
        assert page.inner_text("#count").startswith(stop)
        assert page.inner_text("#view option:checked") == "bob's view"


def test_a_reload_keeps_the_position_and_the_view(page, moves):
    page.select_option("#view", label="bob's view")
    press(page, "PageDown", "ArrowRight")
    shown = page.inner_text("body")
    page.wait_for_function("() => history.state?.position === scrubber.valueAsNumber")
    page.reload()
    assert page.inner_text("body") == shown and "round 2" in shown
    assert page.inner_text("#view option:checked") == "bob's view"


def test_on_a_phone_calling_and_passing_have_figures_in_sight_and_the_tags_a_legend(page, moves):
    page.set_viewport_size(PHONE)
    for name in ("pass", "call"):
        figure = page.locator("#figures .tag", has_text=name)
        while not figure.count():
            press(page, "ArrowRight")
        expect(figure).to_be_in_viewport(ratio=1)
        move = next(m for m in moves if f"action {m.index}," in page.inner_text("#decision p"))
        value = move.action_values[KABOO_PASS if name == "pass" else KABOO_CALL]
        assert figure.text_content() == f"{name}{value:.1%}"
    assert "the best move" in page.inner_text("#key li:has(.tag.best)")
    assert "was played" in page.inner_text("#key li:has(.tag.played)")


def test_long_names_are_shortened_to_where_they_differ(page):
    names = [f"experiments/entropy_schedule_{i}/snapshots/policy.safetensors" for i in (7, 8)]
    names += ["runs/a/policy.safetensors", "runs/b/policy.safetensors", "expert", "expert"]
    opened(page, replay_page(started("kaboo", num_players=6).table.record().played_by(names)))
    shown = page.locator(".mat h2 bdi").all_inner_texts()
    assert len({name[:9] for name in shown}) == 6, shown  # A narrow mat shows no more.


def test_on_a_phone_tapping_a_mistake_brings_the_table_into_sight(page, moves):
    page.set_viewport_size(PHONE)
    page.locator("#mistakes button").first.click()
    expect(page.locator("#felt")).to_be_in_viewport(ratio=1)
    expect(page.locator("#words")).to_contain_text(max(moves, key=lambda move: move.loss).kind)


def test_a_review_page_steps_jumps_and_shows_mistakes(page, reviewed):
    record, moves = reviewed
    record = dataclasses.replace(record, players=[MARKUP, "other"])
    opened(page, replay_page(record, moves=moves, judge=MARKUP))
    assert MARKUP in page.inner_text("main") and page.locator("img").count() == 0
    expect(page.locator("#graph polyline")).to_have_count(2)

    travels = "() => [1, 2, 3].some(() => next.click() || document.getAnimations().length)"
    assert page.evaluate(travels)
    page.keyboard.press("PageDown")
    expect(page.locator("h1")).to_have_text("Kaboo, round 2")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#status")).to_have_text("The round is over")
    assert page.locator(".hand .down").count() == 0

    worst = max(moves, key=lambda move: move.loss)
    page.locator("#mistakes button").first.click()
    expect(page.locator("p.loss")).to_contain_text(worst.kind)
    assert float(page.inner_text(".moves td:last-child")[:-1]) == pytest.approx(
        100 * worst.action_values.max(), abs=0.06
    )

    page.select_option("#round", label="Round 1")
    known = page.locator(".hand .face")
    assert known.count() == 8
    page.select_option("#view", label="other's view")
    assert known.count() == 2 and page.locator("#graph polyline").count() == 1
    button(page, "Play").click()
    expect(page.locator("#count")).to_contain_text("2 /")
