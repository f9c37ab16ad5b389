"""The pages in a real Chromium, from the PATH or from CARDRL_CHROMIUM."""

import dataclasses
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import cardrl
from cardrl.render.page import replay_page
from tests.helpers import played, started
from tests.web.hosting import CRASHING, hosted

NAMES = (os.environ.get("CARDRL_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, NAMES)), None)
OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 667}
MARKUP = '<img src="x" onerror="throw 1">'

pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CARDRL_REQUIRE_BROWSER"),
    reason="no browser: install chromium, or set CARDRL_CHROMIUM",
)
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=LAPTOP) as context:
        errors = []
        context.on("weberror", lambda problem: errors.append(problem.error))
        context.set_default_timeout(60_000)
        yield context.new_page()
    assert not errors


def opened(page, html):
    Path("page.html").write_text(html, encoding="utf-8")
    page.goto(Path("page.html").absolute().as_uri())


def sit_down(page, address):
    page.goto(address)
    page.select_option("#pace", "no pauses")


def spot(page, place):
    return page.locator(f'[data-place="{place}"]')


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


# A move that ends the round soon, or else any. This script picks it, and the mouse clicks it.
NEXT_CLICK = """() => {
  const buttons = [...document.querySelectorAll("#buttons > :is(button, a)")];
  const node =
    buttons.find((each) => /^(Review|Next round|Pass|Take)/.test(each.textContent)) ??
    document.querySelector(".own .spot:enabled:has(.down)") ??
    document.querySelector(".spot:enabled");
  node?.scrollIntoView({ block: "nearest" });
  const box = node?.getBoundingClientRect();
  return box && [node.textContent, box.x + box.width / 2, box.y + box.height / 2];
}"""


@pytest.mark.parametrize(
    ("game", "rules", "window"),
    [("skyjo", {"rounds": 2}, LAPTOP), ("kaboo", {"num_players": 3, "rounds": 2}, PHONE)],
)
def test_a_whole_game_by_clicking_and_then_its_review(page, game, rules, window):
    page.set_viewport_size(window)
    with hosted(game, **rules) as address:
        sit_down(page, address)
        clicked = [""]
        while not clicked[-1].startswith("Review"):
            text, x, y = page.wait_for_function(NEXT_CLICK).json_value()
            if text.startswith("Review"):
                totals = page.locator("#sheet tfoot td").all_inner_texts()
            page.mouse.click(x, y)
            clicked.append(text)
        expect(page.locator("#graph polyline")).to_have_count(1)
    replay = cardrl.load_replay("mine.json")
    assert replay.result["finished"] and totals == list(map(str, replay.result["totals"]))
    assert sum(text.startswith("Next round") for text in clicked) == 1


def test_kaboo_from_the_keyboard_with_a_reload_a_second_tab_and_a_double_click(page):
    with hosted("kaboo", deck=["JOKER", "KR", "3", "4", "5", "6", "7", "8", "Q", "2"]) as address:
        sit_down(page, address)
        expect(page.locator("#prompt")).to_contain_text("Snap a card")
        page.reload()
        expect(page.locator("#prompt")).to_contain_text("Snap a card")
        expect(spot(page, "0.0")).to_contain_text("JKR")
        page.keyboard.press("Space")
        expect(button(page, "Call")).to_be_visible()
        assert "JKR" not in page.inner_text("main") and "JOKER" not in page.inner_text("body")
        assert page.locator(".spot:enabled").count() == 2
        page.check("#remember")
        expect(spot(page, "0.0")).to_contain_text("JKR")

        other = page.context.new_page()
        sit_down(other, address)
        button(other, "Draw").click()
        expect(page.locator("#prompt")).to_contain_text("Swap the 2")
        page.bring_to_front()
        page.keyboard.press("h")
        expect(page.locator(".spot .tag")).to_have_count(5)
        # The second click comes late enough to find the same card on offer, now for a snap.
        spot(page, "0.2").dblclick(delay=300)
        expect(page.locator("#prompt")).to_contain_text("Snap a card")
        assert cardrl.load_replay("mine.json").actions == [3, 3, 0, 6]
        page.locator("#prompt").focus()
        for key in ("ArrowLeft", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#log")).to_contain_text("player_0 wrongly snaps the 4 in slot 3")


def test_an_agents_crash_is_reported_as_text(page):
    Path("bad.py").write_text(CRASHING)
    with hosted("skyjo", "bad.py:Bot") as address:
        sit_down(page, address)
        for place in ("0.0", "0.1"):
            spot(page, place).click()
        expect(page.get_by_role("alert")).to_contain_text("crashed: KeyError: '<b>oops</b>'")


def test_a_review_page_steps_jumps_and_shows_mistakes(page):
    record = played(started("kaboo", rounds=2)).table.record()
    record = dataclasses.replace(record, players=[MARKUP, "other"])
    moves = cardrl.review(record).moves
    opened(page, replay_page(record, moves=moves, judge=MARKUP))
    assert MARKUP in page.inner_text("main") and page.locator("img").count() == 0
    expect(page.locator("#graph polyline")).to_have_count(2)

    travels = "() => { next.click(); return document.getAnimations().length }"
    assert page.evaluate(travels) > 0
    page.keyboard.press("PageDown")
    expect(page.locator("h1")).to_have_text("Kaboo, round 2")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#status")).to_have_text("The round is over")
    assert page.locator(".hand .down").count() == 0

    worst = max(moves, key=lambda move: move.loss)
    page.locator("#mistakes button").first.click()
    expect(page.locator(".loss")).to_contain_text(worst.kind)
    assert float(page.inner_text(".moves td:last-child")[:-1]) == pytest.approx(
        100 * worst.action_values.max(), abs=0.06
    )

    page.select_option("#round", label="Round 1")
    known = page.locator(".hand .face")
    assert known.count() == 8
    page.select_option("#view", label="player_1's view")
    assert known.count() == 2 and page.locator("#graph polyline").count() == 1
    button(page, "Play").click()
    expect(page.locator("#count")).to_contain_text("2 /")


OUT_OF_SIGHT = """() => {
  const felt = document.getElementById("felt").getBoundingClientRect();
  return [...document.querySelectorAll(".spot:not([hidden])")].filter((node) => {
    const { left, right, top, bottom, width } = node.getBoundingClientRect();
    return left < 0 || right > innerWidth || top < felt.top || bottom > felt.bottom || width < 15;
  }).length + (document.documentElement.scrollWidth > innerWidth);
}"""


@pytest.mark.parametrize(("game", "n"), [("skyjo", 2), ("skyjo", 8), ("kaboo", 2), ("kaboo", 6)])
def test_every_card_fits_on_a_laptop_and_a_phone(page, game, n):
    opened(page, replay_page(played(started(game, num_players=n), limit=60).table.record(), 0))
    page.keyboard.press("End")
    for window in (LAPTOP, PHONE):
        page.set_viewport_size(window)
        assert page.evaluate(OUT_OF_SIGHT) == 0
