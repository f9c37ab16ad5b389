"""Playing in a real Chromium: no game is lost, no move is unmeant, and trouble is told."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import cardrl
from cardrl.play.human import HumanGame
from tests.play.web.driving import LAPTOP, PHONE, button, press, sit_down, spot
from tests.play.web.hosting import CRASHING, call, command, hosted, settled

pytestmark = pytest.mark.slow

DECK = ["JOKER", "KB", "3", "4", "5", "6", "7", "8", "Q"]
"""Kaboo's two hands, and the first discard."""
DRAW, CALL, PASS = 0, 2, 3
BOLD = "class Bot:\n    def act(self, rows, masks): return [2 if masks[0][2] else 4]"
"""It calls if it can, and otherwise snaps its slot 0."""
STATE = re.compile("/state")
SKYJO_DRAWN = {"moves": (12, 15, 12, 13, 24), "seed": 21}


def saved_actions(address):
    settled(address)
    return cardrl.load_replay("mine.json").actions


def prompt(page):
    return page.locator("#prompt")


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
    [("skyjo", {}, LAPTOP), ("kaboo", {"num_players": 3}, PHONE)],
)
def test_a_whole_game_by_clicking_and_then_its_review(page, game, rules, window):
    page.set_viewport_size(window)
    with hosted(game, rounds=2, turn_limit=3, **rules) as address:
        sit_down(page, address)
        clicked = [""]
        while not clicked[-1].startswith("Review"):
            text, x, y = page.wait_for_function(NEXT_CLICK).json_value()
            if text.startswith("Review"):
                totals = page.locator("#sheet tbody tr:first-child td").all_inner_texts()
            page.mouse.click(x, y)
            clicked.append(text)
        expect(page.locator("#graph polyline")).to_have_count(1)
        expect(page.locator(".own h2")).to_contain_text("you")
    replay = cardrl.load_replay("mine.json")
    assert replay.result["finished"] and totals == list(map(str, replay.result["totals"]))
    assert sum(text.startswith("Next round") for text in clicked) == 1


def test_kaboo_from_the_keyboard_with_a_reload_a_second_tab_and_a_double_click(page):
    with hosted("kaboo", deck=[*DECK, "2"]) as address:
        sit_down(page, address)
        expect(page.locator("#prompt")).to_contain_text("Snap a card")
        page.reload()
        expect(page.locator("#prompt")).to_contain_text("Snap a card")
        expect(spot(page, "0.0")).to_contain_text("Joker")
        page.keyboard.press("Space")
        expect(button(page, "Call")).to_be_visible()
        assert "joker" not in page.inner_text("body").lower()
        assert page.locator(".spot:enabled").count() == 2
        page.check("#remember")
        expect(spot(page, "0.0")).to_contain_text("Joker")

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
        expect(page.locator("#log")).to_contain_text("You wrongly snapped the 4 in slot 3")


def test_an_agents_crash_is_reported_as_text(page):
    Path("bad.py").write_text(CRASHING)
    with hosted("skyjo", "bad.py:Bot") as address:
        sit_down(page, address)
        for place in ("0.0", "0.1"):
            spot(page, place).click()
        expect(page.get_by_role("alert")).to_contain_text("crashed: KeyError: '<b>oops</b>'")


# No game is lost


def test_a_saved_game_is_not_replaced_and_a_resume_shows_no_card_again(page, cli):
    with hosted("kaboo", seed=3) as address:
        sit_down(page, address)
        assert page.locator(".hand .face").count() == 2
        press(page, "Space")
        page.wait_for_function("() => !document.querySelector('.own .face') && buttons.firstChild")
        table, saved = page.inner_text("main"), Path("mine.json").read_bytes()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    assert "--resume" in cli("play", "kaboo", "--save", "mine.json", "--web", status=2).err
    assert Path("mine.json").read_bytes() == saved

    port = re.search(r":(\d+)/", address)[1]
    with command("kaboo", "--resume", "--port", port) as (_, new_address):
        expect(page.get_by_role("alert")).to_contain_text("from an earlier game")
        assert "--resume" not in page.get_by_role("alert").inner_text()
        page.reload()
        assert "from an earlier game" in page.inner_text("p") and "{" not in page.content()
        sit_down(page, new_address)
        assert page.inner_text("main") == table and page.locator(".own .face").count() == 0


def test_a_failed_save_is_told_and_the_game_goes_on(page):
    with hosted("kaboo", deck=[*DECK, "2"], rounds=1, snapping=False) as address:
        sit_down(page, address)
        Path("mine.json").unlink()
        Path("mine.json").mkdir()
        press(page, "d")
        expect(page.get_by_role("alert")).to_contain_text("The game is not saved: cannot write")
        Path("mine.json").rmdir()
        button(page, "Discard").click()
        expect(button(page, "Call")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_text("")
        assert saved_actions(address)[:2] == [DRAW, PASS]
        Path("mine.json").unlink()
        Path("mine.json").mkdir()
        press(page, "c")
        expect(prompt(page)).to_contain_text("The game is over")
        assert "is saved" not in page.inner_text("body")


def test_an_old_tab_gives_advice_that_is_true(page):
    alert = page.get_by_role("alert")
    with hosted("kaboo", deck=[*DECK, "2"], rounds=1, snapping=False) as address:
        sit_down(page, address)
        page.route(STATE, lambda route: route.abort())
        expect(alert).to_contain_text("If you have resumed it, open the new address")
        page.unroute_all()
        press(page, "c")
        expect(prompt(page)).to_contain_text("The game is over")
    expect(alert).to_contain_text("It is over")
    assert "resume" not in alert.inner_text()


def test_no_review_is_offered_under_rules_that_the_judge_does_not_know(page):
    with hosted("kaboo", rounds=1, snapping=False, preset="mini") as address:
        sit_down(page, address)
        while "The game is over" not in prompt(page).inner_text():
            _, x, y = page.wait_for_function(NEXT_CLICK).json_value()
            page.mouse.click(x, y)
            page.wait_for_selector("#buttons > *")
        assert "There is no review: master was not trained with" in page.inner_text("#buttons")
        assert page.get_by_role("link").count() == 0


# No move is unmeant


@pytest.fixture
def hinting(monkeypatch):
    """Make the judge prefer an action."""

    def prefer(best):
        def odds(game):
            return {best: 0.515} | {action: 0.4 for action in game.moves() if action != best}

        monkeypatch.setattr(HumanGame, "win_probabilities", odds)

    return prefer


@pytest.mark.parametrize(
    ("mode", "best", "words"), [("p", 18, "flip51.5"), ("f", 6, "place51.5"), ("f", 18, "51.5")]
)
def test_a_click_on_the_hint_makes_its_move(page, hinting, mode, best, words):
    hinting(best)
    with hosted("skyjo", **SKYJO_DRAWN) as address:
        sit_down(page, address)
        press(page, mode, "h")
        expect(spot(page, "0.6").locator(".tag")).to_have_text(words)
        spot(page, "0.6").locator(".tag.best").click()
        expect(button(page, "Draw")).to_be_visible()
        assert saved_actions(address)[5] == best


# For each badge, the places of the cards that a tap on its edges would reach.
UNDER_THE_EDGES = """nodes => nodes.map((node) => {
  const { left, right, top, bottom } = node.getBoundingClientRect();
  const [x, y] = [(left + right) / 2, (top + bottom) / 2];
  const edges = [[left + 1, y], [right - 1, y], [x, top + 1], [x, bottom - 1]];
  const reached = [node, ...edges.map((point) => document.elementFromPoint(...point))];
  return [...new Set(reached.map((each) => each.closest(".spot")?.dataset.place))];
})"""


def test_a_tap_on_the_edge_of_a_badge_plays_its_own_card(page, hinting):
    hinting(6)
    page.set_viewport_size(PHONE)
    with hosted("skyjo", **SKYJO_DRAWN) as address:
        sit_down(page, address)
        press(page, "f", "h")
        expect(page.locator("#words")).to_contain_text("place in slot 6 (51.5%)")
        reached = page.locator(".spot .tag").evaluate_all(UNDER_THE_EDGES)
        assert len(reached) == 10 and all(len(places) == 1 for places in reached)
        box = spot(page, "0.6").locator(".tag").bounding_box()
        page.mouse.click(box["x"] + box["width"] - 1, box["y"] + box["height"] / 2)
        expect(button(page, "Draw")).to_be_visible()
        assert saved_actions(address)[5] == 6


def test_a_late_hint_and_a_reload_keep_the_mode(page, hinting):
    hinting(6)
    with hosted("skyjo", **SKYJO_DRAWN) as address:
        held = []
        page.route(re.compile("/hint"), lambda route: held.append(route))
        sit_down(page, address)
        with page.expect_request(re.compile("/hint")):
            press(page, "h", "f")
        expect(prompt(page)).to_contain_text("Discard and flip: choose")
        held[0].continue_()
        expect(spot(page, "0.6").locator(".tag")).to_have_text("40.0")
        expect(button(page, "Place")).to_have_class("best")
        page.reload()
        expect(button(page, "Discard and flip")).to_have_attribute("aria-pressed", "true")
        spot(page, "0.6").click()
        expect(button(page, "Draw")).to_be_visible()
        assert saved_actions(address)[5] == 18


def test_space_passes_while_a_card_has_the_focus_and_arrows_go_their_way(page):
    with hosted("kaboo", deck=DECK) as address:
        sit_down(page, address)
        for key, place in [("Right", 0), ("Down", 2), ("Right", 3), ("Up", 1), ("Left", 0)]:
            press(page, f"Arrow{key}")
            expect(spot(page, f"0.{place}")).to_be_focused()
        press(page, "Space")
        expect(button(page, "Call")).to_be_visible()
        assert saved_actions(address) == [PASS, PASS]


def test_no_key_answers_two_questions_in_a_row(page):
    deck = [*DECK, "7", "2", "2"]
    with hosted("kaboo", deck=deck, moves=(PASS, PASS), turn_limit=1) as address:
        sit_down(page, address)
        for key, asked, idle in [
            ("d", "Swap the 7", ["d"]),
            ("x", "Peek at one of your cards", ["x", "Space", "p"]),
            ("s", "Snap a card", ["s"]),
            ("Space", "Snap a card that you know to match the 6", []),
            ("Space", "Round 1 is over", ["Space"]),
        ]:
            press(page, key)
            expect(prompt(page)).to_contain_text(asked)
            before = saved_actions(address)
            press(page, *idle)
            assert asked in prompt(page).inner_text() and saved_actions(address) == before
        page.wait_for_timeout(400)  # Until then, Enter is taken for half of a double tap.
        press(page, "Enter")
        expect(page.locator("h1")).to_have_text("Kaboo, round 2")
        press(page, "Enter")
        assert page.locator(".own .face").count() == 2 and saved_actions(address) == before


@pytest.mark.parametrize("control", ["#pace", "#remember", "#open-rules", '[data-key="h"]'])
def test_a_focused_control_keeps_its_keys_until_escape(page, hinting, control):
    hinting(PASS)
    with hosted("kaboo", deck=DECK) as address:
        sit_down(page, address)
        moves = []
        page.on("request", lambda request: "/move" in request.url and moves.append(request))
        for use in (page.focus, page.click):
            use(control)
            for key in ("ArrowDown", "ArrowDown", "Enter", "Space", "Space"):
                press(page, key)
                if page.locator("#rules").is_visible():
                    press(page, "Escape")
                page.wait_for_function("() => buttons.firstChild && !/Think/.test(words.innerText)")
        assert not moves
        press(page, "Escape", "Escape", "Space")
        expect(button(page, "Call")).to_be_visible()
        assert saved_actions(address) == [PASS, PASS]


def test_a_new_question_does_not_take_the_focus_from_a_menu(page):
    with hosted("kaboo", deck=DECK) as address:
        sit_down(page, address)
        page.focus("#pace")
        call(address, "/move", {"turn": 0, "action": PASS})
        expect(button(page, "Call")).to_be_visible()
        press(page, "ArrowUp")
        expect(page.locator("#pace")).to_have_value("quick")
        expect(page.locator("#pace")).to_be_focused()


# The page says what happened


def test_a_snap_that_a_rival_beat_is_explained(page):
    with hosted("kaboo", "expert", seed=86, num_players=4) as address:
        sit_down(page, address)
        expect(spot(page, "0.1")).to_contain_text("A")
        spot(page, "0.1").click()
        page.wait_for_selector("#buttons > *")
        assert re.search(r"expert \d got there first, so your snap", page.inner_text("#words"))


def test_a_wrong_snap_and_a_full_hand_stay_explained_until_the_next_move(page):
    # The person is told of the first two penalty cards, draws, and guesses wrongly again.
    with hosted("kaboo", deck=[*DECK, "9", "9", "2", "A", "A", "10", "10"]) as address:
        sit_down(page, address)
        for place, asked in [("0.2", "Draw"), ("deck", "Swap"), ("discard", "Snap"), ("0.3", "")]:
            spot(page, place).click()
            expect(prompt(page)).to_contain_text(asked or "Draw")
        words = page.inner_text("#words")
        assert "You wrongly snapped the 4 in slot 3, and drew 2 penalty cards." in words
        assert "With 8 cards, you cannot snap" in words and "greedy" in words
        press(page, "d")
        expect(prompt(page)).to_contain_text("Swap")
        assert "wrongly" not in page.inner_text("#words")
        press(page, "x")
        expect(prompt(page)).not_to_contain_text("Swap")
        page.wait_for_selector("#buttons > *")
        assert "With 8 cards" not in page.inner_text("#words")


def test_a_failed_request_stays_on_show_until_one_works(page):
    with hosted("kaboo", deck=DECK) as address:
        page.route(re.compile("/move"), lambda route: route.abort())
        sit_down(page, address)
        press(page, "Space")
        expect(page.get_by_role("alert")).to_contain_text("not made")
        page.unroute_all()
        expect(button(page, "Pass")).to_be_visible()
        page.wait_for_event("requestfinished")  # The next poll, which works.
        page.evaluate("new Promise(requestAnimationFrame)")
        told = "Your move was not made. The game cannot be reached."
        assert page.get_by_role("alert").inner_text().strip() == told
        press(page, "Space")
        expect(button(page, "Call")).to_be_visible()
        expect(page.get_by_role("alert")).to_have_text("")


def test_a_move_whose_reply_is_lost_is_not_said_to_have_failed(page):
    def lose_the_reply(route):
        call(address, "/move", {"turn": 0, "action": PASS})
        route.abort()

    with hosted("kaboo", deck=DECK) as address:
        page.route(re.compile("/move"), lose_the_reply)
        sit_down(page, address)
        press(page, "Space")
        expect(button(page, "Call")).to_be_visible()
        assert page.get_by_role("alert").inner_text().strip() == ""
        assert saved_actions(address) == [PASS, PASS]


def test_a_rivals_snap_outlasts_the_next_sentence_and_its_call_lasts_the_round(page):
    deck = ["5", "6", "7", "8", "2", "A", "3", "4", "2", "5"]
    page.set_viewport_size(PHONE)
    Path("bold.py").write_text(BOLD)
    with hosted("kaboo", "bold.py:Bot", deck=deck, dealer=0) as address:
        sit_down(page, address)
        press(page, "Space")
        expect(prompt(page)).to_contain_text("Your last turn")
        assert re.search("snapped the 2 in slot 0.* called", page.inner_text("#words"))
        for key, asked in [("d", "Swap the 5"), ("x", "Snap")]:
            press(page, key)
            expect(prompt(page)).to_contain_text(asked)
            assert page.inner_text("#alert") == "Last turns: bold.py:Bot called"
            expect(page.locator("#alert")).to_be_in_viewport(ratio=1)
        press(page, "Space")
        expect(prompt(page)).to_contain_text("Round 1 is over")
        expect(page.locator("#alert")).to_be_hidden()


def test_the_page_speaks_as_a_person_would_and_marks_a_hinted_button(page, hinting):
    hinting(CALL)
    with hosted("kaboo", deck=[*DECK, "J"], remember=True, snapping=False) as address:
        sit_down(page, address)
        boxes = [spot(page, f"0.{slot}").bounding_box() for slot in range(4)]
        assert len({box["x"] for box in boxes}) == len({box["y"] for box in boxes}) == 2
        assert spot(page, "0.1").locator(".face").inner_text().split() == ["K", "♠"]
        press(page, "h")
        expect(page.locator("#buttons .best .tag")).to_have_text("51.5")
        expect(page.locator("#buttons > .best")).to_contain_text("Call")
        for place, asked in [("deck", "Swap the jack"), ("discard", "Choose a"), ("1.0", "your")]:
            spot(page, place).click()
            expect(prompt(page)).to_contain_text(asked)
        expect(page.locator("#status")).to_have_text("Your turn to swap or not")
        spot(page, "0.1").click()
        expect(page.locator("#log")).to_contain_text("You swapped slot 1 with greedy's slot 0.")
        assert not re.search(r"player_|\bK[BR]\b", page.inner_text("body"))
