"""The look-ahead's model of Skyjo, against the real rules."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

import cardrl
from cardrl.core.tables import Tables
from cardrl.engine.jit import Sources, kernel
from cardrl.engine.kernels import INTS, ROWS
from cardrl.engine.rng import spread
from cardrl.engine.simd import records_of
from cardrl.games.skyjo import GAME
from cardrl.games.skyjo.master import afterstates as model
from cardrl.games.skyjo.master import backups, kernels
from cardrl.games.skyjo.state import DRAW, HIDDEN, LOWEST, SLOTS, TAKE, Phase

SOURCES = Sources("skyjo-model-test", *kernels.SOURCES.files, Path(__file__))
TABLES = 64
GUESSED = {"reshuffled", "down_share", "down_weight", "down_points"}


@cache
def predictor():
    def predict(rows, actions, cards, positions, odds, legal):
        """Read each observation, and unless its action is -1 play that, turning up its card."""
        for i in range(len(rows)):
            position = positions[i]
            model.read(rows[i], position)
            for action in range(DRAW):
                legal[i] |= model.is_legal(position, action) << action
            if actions[i] == DRAW:
                model.open_deck(position, odds[i])
                model.draw(position, cards[i])
            elif actions[i] == TAKE:
                model.take(position)
            elif actions[i] >= 0:
                model.play(position, actions[i])
                if position.pending != model.NOTHING:
                    model.reveal(position, cards[i])

    positions = records_of(model.POSITION)
    return kernel(SOURCES, "predict", predict, ROWS, INTS, INTS, positions, ROWS, INTS)


def predict(observations, actions, cards):
    count = len(observations)
    results = np.zeros(count, model.POSITION), np.zeros((count, 15), "f"), np.zeros(count, int)
    predictor()(observations, actions, cards.astype(int), *results)
    return results


def column_minded(tables, masks, rng):
    """Random moves that prefer to match a column, and draw enough to empty the deck."""
    records, rows = tables.records, np.arange(len(tables))
    grids = records["shown"][rows, records["actor"]].reshape(-1, 4, 3)
    equal = grids == records["held"][:, None, None]
    scores = rng.random(masks.shape)
    scores[:, :SLOTS] += (equal.sum(axis=2, keepdims=True) * ~equal).reshape(-1, SLOTS)
    scores[:, DRAW] += 0.6
    return np.where(masks, scores, -1).argmax(axis=1)


@pytest.mark.parametrize(
    "rules",
    [
        {"num_players": 2},
        {"num_players": 3, "turn_limit": 4, "rounds": 3, "tie_doubles": False},
        {"num_players": 5, "opening_flips": "first_round", "target": 150},
        {"num_players": 8},
    ],
)
def test_an_afterstate_and_its_card_give_the_real_next_position(rules):
    tables = Tables.seeded(GAME, GAME.options.parse(rules), spread(1, TABLES))
    rows, rng, records = np.arange(TABLES), np.random.default_rng(0), tables.records
    tables.start(rows)
    reshuffles = round_ends = columns = 0
    for _ in range(400):
        seats, before = tables.actors(rows), tables.copies(rows)
        observations, masks = tables.observe(rows, seats, "tracked")
        actions = column_minded(tables, masks, rng)
        _, scored = tables.move(rows, actions)
        cards = np.where(
            actions == DRAW, records["held"], before["cards"][rows, seats, actions % 12]
        )
        predicted, odds, legal = predict(observations, actions, cards)
        real = predict(tables.observe(rows, seats, "tracked")[0], np.full(TABLES, -1), cards)[0]

        placing, opening = actions < DRAW, before["phase"] == Phase.OPENING
        assert (legal == before["legal"])[placing].all()
        assert ((predicted["turns_left"] == 0) == scored).all()
        for field in {*model.POSITION.names} - {"phase", "held", "top", "pending"}:
            exact = ~scored
            if field in GUESSED:
                exact &= (records["reshuffles"] == 0) & ~real["reshuffled"]
            assert (predicted[field] == real[field])[exact].all(), field
        assert (predicted["top"] == real["top"])[placing & ~scored].all()
        assert (predicted["held"] == real["held"])[~placing].all()
        assert (predicted["phase"] == real["phase"])[~scored & ~opening].all()
        for row in np.flatnonzero((actions == DRAW) & (before["deck_size"] == 0)):
            pile = before["discards"][row, : before["num_discards"][row] - 1]
            assert odds[row] == pytest.approx(np.bincount(pile, minlength=15) / len(pile))
            reshuffles += 1
        round_ends += scored.sum()
        columns += (records["habits"]["columns"] > before["habits"]["columns"])[~scored].sum()
        tables.start(np.flatnonzero(records["over"]))
    assert round_ends > 20
    assert columns > 20 or "turn_limit" in rules
    assert reshuffles > 20 or rules["num_players"] < 8


@pytest.fixture(scope="module")
def crowded():
    """Tables from all stages of rounds between eight masters, and their observations."""
    tables = Tables.seeded(GAME, GAME.options.parse({"num_players": 8}), spread(2, TABLES))
    rows, master, seen = np.arange(TABLES), cardrl.load_agent("master", "skyjo"), []
    tables.start(rows)
    for step in range(500):
        observations, masks = tables.observe(rows, tables.actors(rows), "tracked")
        if step % 10 == 0:
            seen.append((tables.copies(rows), observations))
        tables.move(rows, master.act(observations, masks))
        tables.start(np.flatnonzero(tables.records["over"]))
    return tuple(map(np.concatenate, zip(*seen, strict=True)))


@pytest.mark.slow
def test_after_a_reshuffle_it_tells_the_face_down_cards_from_the_deck(crowded):
    records, observations = crowded
    positions = predict(observations, np.full(len(records), -1), records["held"])[0]
    hidden, reshuffled = records["shown"] == HIDDEN, records["reshuffles"] > 0
    assert (positions["reshuffled"] == reshuffled).all() and reshuffled.sum() > 300
    some = reshuffled & hidden.any(axis=(1, 2))
    true = np.mean(records["cards"][some] + LOWEST, axis=(1, 2), where=hidden[some])
    guessed = positions["down_points"][some] / positions["down_weight"][some]
    pooled = GAME.layout(8).read(observations[some], "table.unseen_mean") * 8
    assert abs(np.mean(guessed - true)) < 0.5 < 1.5 < np.mean(pooled - true)


@pytest.mark.slow
def test_after_a_reshuffle_a_fresh_deal_takes_no_card_from_the_deck(crowded):
    def deal_again(tables):
        for i in range(len(tables)):
            backups.deal_again(tables[i])

    before = crowded[0][crowded[0]["reshuffles"] > 0]
    after = before.copy()
    kernel(SOURCES, "deal_again", deal_again, records_of(GAME.dtype))(after)
    old, new = (
        np.where(each["shown"] == HIDDEN, each["cards"], -1).reshape(len(each), -1)
        for each in (before, after)
    )
    assert (np.sort(old) == np.sort(new)).all() and (old != new).any(axis=1).mean() > 0.8
