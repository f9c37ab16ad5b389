import dataclasses
import io
import json
import re
from pathlib import Path

import pytest

import cardrl
from cardrl.cli import COMMANDS, main, options, parser
from cardrl.core.registry import get_game


@pytest.mark.parametrize(
    "words", [["--version"], ["--help"], *([name, "--help"] for name in COMMANDS)]
)
def test_help_and_version(words, capsys):
    with pytest.raises(SystemExit) as stop:
        main(words)
    assert stop.value.code == 0 and "cardrl" in capsys.readouterr().out


def test_eval_prints_one_json_object_whatever_an_agent_prints(cli):
    Path("noisy.py").write_text(
        "class Bot:\n    def act(self, rows, masks):\n"
        "        print('hm')\n        return masks.argmax(1)"
    )
    words = ("Kaboo", "noisy.py:Bot", "Greedy", "--players", 3, "--games", 4, "--json")
    result = json.loads(
        cli("eval", *words, "--rule", "Snapping=False", "--rule", "scoring=tens").out
    )
    assert result["games"] == 6 and not result["rules"]["snapping"]
    assert result["win_rate_ci"][0] <= result["win_rate"] <= result["win_rate_ci"][1]
    assert {"mean_round_score", "opponent_mean_round_score", "turn_limit_rate"} <= result.keys()


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_every_named_value_of_an_option_can_be_typed(game):
    for field in dataclasses.fields(get_game(game).options):
        for value in field.metadata["choices"] or [field.default_factory()]:
            words = ["eval", game, "random", "random", "--rule", f"{field.name}={value}"]
            given = options.rules_of(parser().parse_args(words))
            parse = get_game(game).options.parse
            assert parse(given) == parse({field.name: value})


def test_eval_reports_the_games_own_habits(cli):
    assert "doublings" in cli("eval", "skyjo", "expert", "greedy", "--games", 10).out


def test_a_tournament_writes_its_reports(cli):
    out = cli(
        "tournament", "skyjo", "greedy", "random", "greedy", "--games", 20, "--out", "report"
    ).out
    assert "greedy (2)" in out
    assert sorted(path.suffix for path in Path("report").iterdir()) == [".csv", ".html", ".json"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("eval skyjoe greedy greedy", "Did you mean 'skyjo'"),
        ("eval skyjo missing.safetensors greedy", "no such file"),
        ("eval skyjo greedy greedy --rule rounds", "KEY=VALUE"),
        ("eval skyjo greedy greedy --rule seed=1", "unknown option 'seed'"),
        ("eval skyjo greedy greedy --rule target=nan", "target"),
        ("eval skyjo greedy greedy --players 9", "2 to 8"),
        ("eval skyjo greedy greedy --games 99999999999", "games"),
        ("train skyjoe", "Did you mean 'skyjo'"),
        ("train skyjo --seconds nan", "seconds"),
        ("train skyjo --set ppo.tabels=3", "Did you mean 'tables'"),
        ("exploit skyjo nobody", "unknown agent"),
        ("play kaboo --seat 2", "--seat"),
        ("play kaboo --port 8000", "needs --web"),
        ("play kaboo --web --port 65536", "--port"),
        ("play kaboo --save .", "it is a folder"),
        ("play kaboo --opponent nobody", "unknown agent"),
        ("replay .", "cannot read"),
    ],
)
def test_a_mistake_exits_2_with_one_line_and_leaves_nothing(cli, words, message):
    out, err = cli(*words.split(), status=2)
    assert message in err.splitlines()[-1] and "Traceback" not in err and not out
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ("skyjo --rule target=50", ["a total reaches 50", " -2  5 in the deck"]),
        ("kaboo", ["KB  black king, worth 13, look at a rival's", "7  worth 7, "]),
        ("kaboo --rule scoring=tens", ["KR  red king, worth -1", "take 5 off"]),
    ],
)
def test_help_fits_a_terminal_and_explains_the_cards(cli, monkeypatch, words, told):
    monkeypatch.setattr("sys.stdin", io.StringIO("help\n"))
    text = cli("play", *words.split(), "--seed", 0).out.partition("\n> ")[2]
    assert max(map(len, text.splitlines())) < 80
    assert all(phrase in text or phrase in " ".join(text.split()) for phrase in told)


@pytest.mark.parametrize("game", cardrl.GAMES)
def test_a_person_plays_a_whole_game_by_following_hints(game, capsys, monkeypatch):
    screens, typed = [], iter(["dance", "help", "cards"])

    def person(_prompt):
        screens.append(screen := capsys.readouterr().out)
        assert "There is no hint" not in screen, screen
        hint = screen.partition("master would ")[2].partition(".\n")[0]
        return next(typed, None) or hint or "hint"

    monkeypatch.setattr("builtins.input", person)
    words = (
        f"play {game} --opponent greedy --opponent random --rule rounds=2 --seed 1 --save g.json"
    )
    assert main(words.split()) == 0
    assert "'dance' is not a move" in screens[1]
    assert re.search(r"Your chance to win:\n +\d+\.\d%  \w", screens[4])
    assert "The game is over" in capsys.readouterr().out
    view = cardrl.load_replay("g.json").play().view("player_0")
    assert (view["phase"], len(view["totals"])) == ("over", 3)
    assert cardrl.load_replay("g.json").players == ["human", "greedy", "random"]


@pytest.mark.parametrize(("flags", "shown"), [([], 0), (["--remember"], 2)])
@pytest.mark.parametrize("leaving", [EOFError, KeyboardInterrupt])
def test_a_person_must_remember_and_may_leave(cli, monkeypatch, flags, shown, leaving):
    typed = ["pass"]

    def person(_prompt):
        if not typed:
            raise leaving
        return typed.pop()

    monkeypatch.setattr("builtins.input", person)
    out = cli("play", "kaboo", "--seed", 3, *flags).out
    last_table = out.rpartition("draw pile")[2]
    assert "player_0 sees" in out and "You left the game." in out
    assert last_table.count("(") - last_table.count("(you)") == shown
    assert cardrl.load_replay("runs/kaboo-play-1.json").actions
