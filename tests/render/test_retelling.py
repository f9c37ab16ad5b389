"""A replay in words and as a GIF."""

import gc
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

import cardrl
from cardrl.render import picture
from cardrl.render.story import Narrator, retell
from tests.helpers import KABOO_CALL, VARIANTS, played, started


def saved(game, limit=10**6, **rules):
    played(started(game, **rules), limit=limit).save_replay("game.json")
    return cardrl.load_replay("game.json")


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_the_rounds_in_words_add_up_to_the_game(cli, game):
    saved(game, rounds=3)
    closing = "The result matches the record.\n"
    rounds = [cli("replay", "game.json", "--round", n).out.removesuffix(closing) for n in (1, 2, 3)]
    assert "".join(rounds) + closing == cli("replay", "game.json").out
    for number, text in enumerate(rounds, 1):
        headings = [line for line in text.splitlines() if line.startswith("Round")]
        assert headings == [f"Round {number}", f"Round {number} is over."]


@pytest.mark.parametrize(("game", "rules"), VARIANTS)
def test_every_round_ends_with_its_cards_turned_up(game, rules):
    replay, cards = saved(game, **rules), "grids" if game == "skyjo" else "hands"
    reveals = [beat.table.view(0) for beat in retell(replay, 0) if beat.scores]
    shown = {
        len((v := env.view("player_0"))["round_scores"]): v["last_round"] for env in replay.steps()
    }
    assert [view[cards] for view in reveals] == list(shown.values())[1:]
    assert reveals[-1]["round_scores"] == replay.result["round_scores"]


def test_a_round_as_a_gif_ends_on_its_reveal(cli):
    replay = saved("kaboo", rounds=2, turn_limit=1)
    cli("replay", "game.json", "--round", 1, "--gif", "round.gif")
    frames = [beat.frame() for beat in retell(replay, None) if beat.round == 1]
    assert frames[-1].status == "The round is over"
    for frame, shown in zip(frames, ImageSequence.Iterator(Image.open("round.gif")), strict=True):
        error = np.abs(np.array(picture.draw(frame), int) - np.array(shown.convert("RGB")))
        assert error.max() < 70 and error.mean() < 4


def test_a_gif_keeps_no_more_pictures_as_it_grows():
    replay, alive = saved("skyjo", limit=8), []

    def frames():
        for beat in retell(replay, None):
            alive.append(sum(type(thing) is Image.Image for thing in gc.get_objects()))
            yield beat.frame()

    assert Image.open(io.BytesIO(picture.animate(frames(), 1))).n_frames == 9
    assert alive[-1] <= alive[3]


@pytest.mark.parametrize(
    ("other", "sentence"),
    [
        ("5", "player_0 called with 10, the lowest hand, and takes 5 off."),
        ("4", "player_0 called with 10, which is not strictly the lowest hand, and adds 5."),
    ],
)
def test_the_reveal_accounts_for_the_callers_stake(other, sentence):
    deck = ["A", "2", "3", "4", "A", "2", "3", other, "Q", "6"]
    env = started("kaboo", 0, {"decks": [deck], "dealer": 1}, snapping=False)
    narrator = Narrator(env.table, 1)
    for action in (KABOO_CALL, 0, 3):
        narrator.news()
        env.step(action)
    assert sentence in narrator.news()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--round 9", "--round"),
        ("--round 9 --gif out/a.gif", "--round"),
        ("--gif .", "it is a folder"),
        ("--gif game.json/a.gif", "cannot make the folder"),
        ("--gif ./game.json", "also an input"),
    ],
)
def test_a_replay_is_checked_before_anything_is_told_or_written(cli, flags, message):
    replay = saved("skyjo", limit=30)
    out, err = cli("replay", "game.json", *flags.split(), status=2)
    assert message in err and not out
    assert list(Path().iterdir()) == [Path("game.json")]
    assert cardrl.load_replay("game.json") == replay


def test_a_wrong_result_is_refused_before_the_story(cli):
    saved("skyjo", limit=30)
    data = json.loads(Path("game.json").read_text())
    data["result"]["totals"] = [1, 2]
    Path("game.json").write_text(json.dumps(data))
    out, err = cli("replay", "game.json", status=2)
    assert "does not match" in err and not out
