"""Everything fits on a phone, either way up, on a tablet and on a laptop."""

import dataclasses
import re

import pytest
from playwright.sync_api import expect

import cardrl
from cardrl.evaluation.standings import as_html
from cardrl.play.human import HumanGame
from cardrl.render.page import replay_page
from tests.helpers import KABOO_CALL, KABOO_PASS, ByExpert, legal, played, started
from tests.play.web.driving import LAPTOP, PHONE, WINDOWS, opened, press, sit_down
from tests.play.web.hosting import hosted

pytestmark = pytest.mark.slow

# What is off the screen, covered, cut short or too small, once the table has been fitted.
FAULTS = """async (least) => {
  for (const _ of [0, 1]) await new Promise(requestAnimationFrame);
  const all = (query, root = document) =>
    [...root.querySelectorAll(query)].filter((node) => node.getClientRects().length);
  const box = (node) => node.getBoundingClientRect();
  const size = (node) => parseFloat(getComputedStyle(node).fontSize);
  // Digits and capitals fill about three quarters of their font's size.
  const ink = (node) => {
    const { x, y, width, height } = box(node);
    return new DOMRect(x, y + height / 2 - 0.375 * size(node), width, 0.75 * size(node));
  };
  const isOutside = (a, b) =>
    a.left < b.left - 1 || a.right > b.right + 1 || a.top < b.top - 1 || a.bottom > b.bottom + 1;
  const meet = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 0.5;
  const values = all(".spot .face").map((face) => all(".rank, .suit", face)[0]);
  const over = (spot) =>
    all(".tag, .seen > *", spot).map(box).concat(all(".number", spot).map(ink));
  const spotOf = (node) => node.closest(".spot");
  return Object.entries({
    outside: all(".spot").filter((node) => isOutside(box(node), box(felt))),
    unseen: all("#felt, #prompt, #figures, button:not(aside *)").filter(
      (node) => box(node).bottom > innerHeight + 1 || box(node).right > innerWidth + 1,
    ),
    tiny: all(".spot").filter((node) => node.offsetWidth < (node.closest(".own") ? least : 20)),
    illegible: values.filter((node) => size(node) < (node.closest(".long") ? 9 : 11.5)),
    covered: values.filter((node) => over(spotOf(node)).some((each) => meet(each, ink(node)))),
    straying: [...values, ...all(".spot .tag")].filter((n) => isOutside(ink(n), box(spotOf(n)))),
    spilling: all("#figures .tag").filter((node) => isOutside(box(node), box(node.parentNode))),
    unnumbered: all(".hand .spot").filter((node) => !all(".number", node).length),
    cut: all("html, .note, #sheet, .sheet td").filter((n) => n.scrollWidth > n.clientWidth + 1),
  }).flatMap(([fault, [node]]) =>
    node ? `${fault}: ${(spotOf(node) ?? node).outerHTML.slice(0, 600)}` : [],
  );
}"""
TABLES = [("skyjo", {"num_players": n}) for n in (2, 4, 8)]
TABLES += [("kaboo", {"num_players": n}) for n in (2, 6)]
TABLES += [("skyjo", {"num_players": 8, "columns": 1}), ("kaboo", {"preset": "mini"})]


def assert_it_fits(page, least_own_card):
    beside_a_scroll_bar = PHONE | {"width": PHONE["width"] - 12}
    for window in (beside_a_scroll_bar, *WINDOWS):
        page.set_viewport_size(window)
        assert page.evaluate(FAULTS, least_own_card) == [], window


def crowded(game, **rules):
    """Seat 0's hardest decision to draw: a card in hand in round 10, or a snap among full hands."""
    if game == "skyjo":
        env = started(game, rounds=10, turn_limit=4, **rules)
        while not (
            (view := env.view("player_0"))["round"] == 10
            and view["phase"] == "drawn"
            and env.agent_selection == "player_0"
            and view["turns_left"] <= len(env.agents)
        ):
            actions = legal(env)
            env.step(24 if 24 in actions else actions[-1])
        return env
    env = started(game, **rules)
    while env.agent_selection != "player_0" or len(env.table.actions) < 6 * len(env.agents):
        # Everyone guesses at one card, and so has seen it, until their hands are full.
        actions = [action for action in legal(env) if action != KABOO_CALL]
        is_poll = env.view("player_0")["phase"] == "snap"
        env.step(actions[-1] if is_poll or KABOO_PASS not in actions else KABOO_PASS)
    return env


def review_at_its_end(page, env, game):
    """The last decision has the most cards on show."""
    env.step(legal(env)[-1])
    record = env.table.record()
    moves = cardrl.review(record, ByExpert(game)).moves
    opened(page, replay_page(record, only_round=moves[-1].round, moves=moves))
    press(page, "End")
    while not page.locator("#figures .tag").count():
        press(page, "ArrowLeft")


def last_is_best(game):
    return dict.fromkeys(reversed(game.moves()), 1.0)


@pytest.mark.parametrize(("game", "rules"), TABLES)
def test_a_review_fits(page, game, rules):
    is_large = rules.keys() == {"num_players"}
    env = crowded(game, **rules) if is_large else played(started(game, **rules), limit=2)
    review_at_its_end(page, env, game)
    assert_it_fits(page, 20)
    # Figures on known face-down cards: those of Skyjo's other view, and of Kaboo's last poll.
    page.select_option("#view", label="All cards")
    while is_large and not page.locator(".hand .tag").count():
        page.click("#back")
    assert_it_fits(page, 20)
    assert page.viewport_size == LAPTOP
    assert page.locator(".own .spot").first.bounding_box()["width"] > 33


@pytest.mark.parametrize(("game", "n"), [("skyjo", 8), ("kaboo", 6)])
def test_the_largest_tables_fit_in_play_with_a_hint(page, monkeypatch, game, n):
    monkeypatch.setattr(HumanGame, "win_probabilities", last_is_best)
    env = crowded(game, num_players=n)
    with hosted(game, seed=0, remember=True, moves=env.table.actions, **env.rules) as address:
        sit_down(page, address)
        press(page, "h")
        expect(page.locator("#words")).to_contain_text("Your chance to win")
        if game == "skyjo":
            assert page.locator("#sheet tbody th").last.inner_text() == "R1"
        else:
            assert page.locator(".rivals .mat").first.locator(".card").count() == 8
        assert_it_fits(page, 34)


def test_the_enders_sum_fits(page):
    record = played(started("skyjo", num_players=8, rounds=1)).table.record()
    opened(page, replay_page(record, 0))
    press(page, "End")
    assert "ended, shows" in page.inner_text("main")
    assert_it_fits(page, 30)


# Scrolls to each cell, and lists those that are covered, or whose row's or column's name is.
UNREADABLE = """() => {
  const shows = (node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    const onTop = (dx) => document.elementFromPoint(x + dx, y + height / 2);
    return node.contains(onTop(2)) && node.contains(onTop(width - 2));
  };
  return [...document.querySelectorAll("td:has(b)")].flatMap((cell) => {
    cell.scrollIntoView({ block: "end", inline: "end" });
    const [row, names] = [cell.parentNode, cell.closest("table").rows[0]];
    return [cell, row.cells[0], names.cells[cell.cellIndex]].every(shows) ? [] : cell.textContent;
  });
}"""


def test_each_cell_of_a_matrix_is_read_with_both_names_and_an_odd_rate_is_explained(page):
    names = [f"experiments/entropy_schedule_{i}/snapshots/policy.safetensors" for i in range(4)]
    names += ["champion", "master:deep", "expert", "my_agents.py:Remembering"]
    rates = [[None if i == j else 1.003 if i < j else -0.009 for j in range(8)] for i in range(8)]
    cis = [[rate and (rate - 0.01, rate + 0.01) for rate in row] for row in rates]
    figures = {"ratings": [0] * 8, "rating_cis": [(-120, 120)] * 8}
    figures |= {"win_rates": rates, "win_rate_cis": cis}
    figures |= {f"adjusted_{name}": each for name, each in figures.items()}
    standings = cardrl.tournament("skyjo", ["greedy", "random"], 2)
    opened(page, as_html(dataclasses.replace(standings, agents=names, judge="master", **figures)))
    assert "can pass 0% or 100%" in page.inner_text("body")
    for window in WINDOWS:
        page.set_viewport_size(window)
        assert page.evaluate(UNREADABLE) == [], window
    assert page.locator("div").first.evaluate("node => node.scrollWidth <= node.clientWidth")
    pieces = """nodes => nodes.flatMap((node) => [...node.childNodes].map((part) => {
      const range = new Range();
      range.selectNode(part);
      return range.getClientRects().length;
    }))"""
    assert max(page.locator("th[title*=_] span").evaluate_all(pieces)) == 1


def test_six_full_hands_fit_in_play(page):
    with hosted("kaboo", num_players=6, hand_size=6, peeks=6) as address:
        sit_down(page, address)
        assert_it_fits(page, 30)


def contrast(style):
    """Between the two colours in some CSS, as WCAG defines it."""

    def luminance(colour):
        levels = [int(level) / 255 for level in colour.split(",")]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in levels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    dark, light = sorted(map(luminance, re.findall(r"rgb\((.*?)\)", style)))
    return (light + 0.05) / (dark + 0.05)


def test_a_matrix_says_when_it_has_more_columns_and_every_shade_can_be_read(page):
    rates = [[(8 * i + j) / 63 for j in range(8)] for i in range(8)]
    standings = dataclasses.replace(
        cardrl.tournament("skyjo", ["greedy", "random"], 2),
        agents=list("abcdefgh"),
        ratings=[0] * 8,
        rating_cis=[(-1, 1)] * 8,
        win_rates=rates,
        win_rate_cis=[[(rate, rate) for rate in row] for row in rates],
    )
    opened(page, as_html(standings))
    colours = (
        "nodes => nodes.map((n) => getComputedStyle(n)).map((s) => s.color + s.backgroundColor)"
    )
    assert min(map(contrast, page.locator("td:has(b)").evaluate_all(colours))) >= 4.5
    expect(page.get_by_text("more columns")).to_be_hidden()
    page.set_viewport_size(PHONE)
    expect(page.get_by_text("more columns")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
