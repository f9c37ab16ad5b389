import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import cardrl
from cardrl.evaluation.standings import as_json
from tests.helpers import (
    STORED,
    VARIANTS,
    junk,
    played,
    reusing_the_folder,
    snapshot,
    started,
)


@pytest.fixture
def saved():
    options = {"decks": [["A", "2", "3", "4", "KB", "Q"]], "totals": [3, 0], "dealer": 1}
    played(started("kaboo", 5, options, rounds=2)).save_replay("game.json")
    return Path("game.json")


@pytest.mark.parametrize("moves", [0, 30, 10**6])
@pytest.mark.parametrize(("game", "rules"), VARIANTS)
def test_a_replay_plays_back_exactly(game, rules, moves):
    env = started(game, seed=None, **rules)
    env.reset(options={"totals": list(range(len(env.agents)))})
    played(env, limit=moves).save_replay("game.json")
    assert snapshot(cardrl.load_replay("game.json").play()) == snapshot(env)


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.name)
def test_stored_replays_still_play(path):
    assert cardrl.load_replay(path).play().view("player_0")["phase"] == "over"


def test_a_resampled_game_has_no_replay():
    with pytest.raises(cardrl.CardrlError, match="resampled"):
        started("skyjo").resample("player_0", 0).save_replay("game.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_replay_reads_however_it_was_saved(saved, encoding):
    clean = cardrl.load_replay(saved)
    text = (
        saved.read_text()
        .replace('"kaboo"', '"Kaboo"')
        .replace('"seed"', '"SEED"')
        .replace("KB", "kb")
    )
    saved.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert cardrl.load_replay(saved) == clean


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:200], "cut off"),
        (lambda text: "", "empty"),
        (lambda text: "[" * 100_000, "not a JSON replay"),
        (lambda text: '{"name": "other"}', "not a cardrl replay"),
        (lambda text: text + " " * 2**24, "too large"),
        (lambda text: text.replace('"version": ', '"version": 9'), "newer cardrl"),
        (lambda text: text.replace('"env_version": 0', '"env_version": 1'), "newer cardrl"),
        (lambda text: text.replace('"seed"', '"sed"'), "Did you mean 'seed'"),
        (lambda text: text.replace('"seed"', '"seed": 1, "seed"'), "twice"),
        (lambda text: text.replace('"actions": [', '"actions": [0, '), "move 1 .* illegal"),
        (lambda text: text.replace('"totals": [3, 0]', '"totals": [4, 0]'), "does not match"),
    ],
)
def test_a_spoilt_replay_is_refused(saved, cli, spoil, message):
    saved.write_text(spoil(saved.read_text()))
    with pytest.raises(cardrl.CardrlError, match=message) as refusal:
        cardrl.load_replay(saved).play()
    assert cli("replay", saved, status=2).err == f"cardrl: error: {refusal.value}\n"


def plays_or_is_refused(data):
    Path("fuzzed.json").write_bytes(data)
    try:
        replay = cardrl.load_replay("fuzzed.json")
        assert replay.play().view("player_0")["totals"] == replay.result["totals"]
    except cardrl.CardrlError as error:
        assert str(error)


@reusing_the_folder
@given(st.data(), junk)
@pytest.mark.slow
def test_any_value_in_any_field_plays_or_is_refused(saved, data, value):
    replay = holder = json.loads(saved.read_text())
    key = data.draw(st.sampled_from(list(holder)))
    if isinstance(holder[key], dict) and data.draw(st.booleans()):
        holder, key = holder[key], data.draw(st.sampled_from(list(holder[key])))
    holder[key] = value
    plays_or_is_refused(json.dumps(replay).encode())


@reusing_the_folder
@given(st.integers(0, 700), st.binary(max_size=4))
def test_any_damaged_bytes_play_or_are_refused(saved, position, patch):
    data = saved.read_bytes()
    plays_or_is_refused(data[:position] + patch + data[position + 1 :])


def test_the_story_tells_a_seat_only_its_own_looks(saved, cli):
    everything, own = cli("replay", saved).out, cli("replay", saved, "--seat", 0, "--tables").out
    assert "player_1 sees KB in slot 0 and Q in slot 1" in everything
    assert "player_1 draws a card: " in everything
    assert "player_0 sees A in slot 0 and 2 in slot 1" in own and "player_0 (you)" in own
    assert "player_1 sees" not in own and "player_1 draws a card:" not in own
    assert own.count("is over.") == 2 and own.endswith("The result matches the record.\n")


def test_a_replay_becomes_a_gif(cli):
    played(started("skyjo"), limit=8).save_replay("game.json")
    cli("replay", "game.json", "--gif", "game.gif")
    assert Image.open("game.gif").n_frames == 9


@pytest.mark.parametrize("seed", [2**53 - 1, 4705393737010645670, 2**64 - 1])
def test_a_seed_survives_tools_that_read_numbers_as_floats(seed):
    def rounded(text):
        return json.loads(text, parse_int=lambda digits: int(float(digits)))

    env = played(started("kaboo", seed), limit=9)
    env.save_replay("game.json")
    Path("game.json").write_text(json.dumps(rounded(Path("game.json").read_text())))
    assert snapshot(cardrl.load_replay("game.json").play()) == snapshot(env)
    reports = [
        json.dumps(cardrl.evaluate("kaboo", "greedy", "greedy", 2, seed=seed).as_dict()),
        json.dumps(cardrl.compare("kaboo", {"a": ["greedy"]}, games=2, seed=seed).as_dict()),
        as_json(cardrl.tournament("kaboo", ["greedy", "expert"], 4, seed=seed)),
    ]
    assert [int(rounded(report)["seed"]) for report in reports] == [seed] * 3


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_stored_replay_with_rounds_and_a_target_plays_its_rounds(game):
    env = played(started(game, 2**60 + 1, rounds=2))
    env.save_replay("game.json")
    stored = json.loads(Path("game.json").read_text())
    stored |= {"version": 2, "seed": 2**60 + 1, "rules": stored["rules"] | {"target": 7}}
    Path("game.json").write_text(json.dumps(stored))
    assert snapshot(cardrl.load_replay("game.json").play()) == snapshot(env)
