"""Everything fits on a phone, either way up, on a tablet and on a laptop."""

import dataclasses

import pytest

import cardrl
from cardrl.evaluation.standings import as_html
from cardrl.render.page import replay_page
from tests.helpers import ByExpert, played, started
from tests.play.web.driving import LAPTOP, WINDOWS, opened, press, sit_down
from tests.play.web.hosting import hosted

pytestmark = pytest.mark.slow

# What is off the screen, cut short or too small, once the table has been fitted to the window.
FAULTS = """async (least) => {
  for (const _ of [0, 1]) await new Promise(requestAnimationFrame);
  const all = (query) => [...document.querySelectorAll(query)].filter((n) => n.checkVisibility());
  const isOutside = (node, frame) => {
    const [a, b] = [node, frame].map((each) => each.getBoundingClientRect());
    return a.left < b.left || a.right > b.right + 1 || a.top < b.top || a.bottom > b.bottom + 1;
  };
  const isCut = (node) => node.scrollWidth > node.clientWidth + 1;
  return Object.entries({
    outside: all(".spot").filter((node) => isOutside(node, felt)),
    unseen: all("#felt, #prompt, button:not(aside *)").filter(
      (node) => node.getBoundingClientRect().bottom > innerHeight + 1,
    ),
    tiny: all(".spot").filter((node) => node.offsetWidth < (node.closest(".own") ? least : 15)),
    unnumbered: all(".hand .spot").filter((n) => !n.querySelector(".number").checkVisibility()),
    cut: all("html, .note, .sheet td").filter(isCut),
  }).flatMap(([fault, nodes]) => (nodes.length ? `${fault}: ${nodes[0].outerHTML}` : []));
}"""
TABLES = [("skyjo", {"num_players": n}) for n in (2, 4, 8)]
TABLES += [("kaboo", {"num_players": n}) for n in (2, 6)]
TABLES += [("skyjo", {"num_players": 8, "columns": 1}), ("kaboo", {"preset": "mini"})]


def assert_it_fits(page, least_own_card):
    for window in WINDOWS:
        page.set_viewport_size(window)
        assert page.evaluate(FAULTS, least_own_card) == [], window


@pytest.mark.parametrize(("game", "rules"), TABLES)
def test_a_review_fits(page, game, rules):
    record = played(started(game, **rules), limit=100).table.record()
    opened(page, replay_page(record, moves=cardrl.review(record, ByExpert(game)).moves))
    press(page, "End")
    assert_it_fits(page, 15)
    assert (
        page.viewport_size == LAPTOP
        and page.locator(".own .spot").first.bounding_box()["width"] > 33
    )


def test_eight_seats_fit_at_the_end_of_round_eight(page):
    env = played(started("skyjo", num_players=8, rounds=8, turn_limit=2))
    with hosted(
        "skyjo", seed=0, moves=env.table.actions[:-1], **env.rules | {"rounds": 9}
    ) as address:
        sit_down(page, address)
        assert page.locator("#sheet thead th").count() == 9
        assert_it_fits(page, 30)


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
