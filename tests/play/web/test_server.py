"""The server behind `play --web`: whom it answers, what it tells, and what it refuses."""

import json
import socket
import sys
from pathlib import Path

import pytest

import cardrl
from tests.helpers import KABOO_PASS
from tests.play.web.hosting import CRASHING, call, command, hosted, settled


def test_a_bad_request_is_refused_and_changes_nothing():
    flip = {"turn": 0, "action": 12}
    with hosted("skyjo") as address:
        before = settled(address)
        for status, words, request in [
            (403, "token", {"path": "/", "token": False}),
            (403, "token", {"path": "/state?token=%C3%A9", "token": False}),
            (403, "token", {"path": "/move", "body": flip, "token": False}),
            (403, "Host", {"path": "/move", "body": flip, "Host": "cards.invalid"}),
            (403, "other sites", {"path": "/move", "body": flip, "Origin": "http://cards.invalid"}),
            (403, "other sites", {"path": "/move", "body": flip, "Origin": "null"}),
            (400, "JSON object", {"path": "/move", "body": '{"turn": 0, "act'}),
            (400, "JSON object", {"path": "/move", "body": [0, 12]}),
            (400, "JSON object", {"path": "/move", "body": flip, "Content-Type": "text/plain"}),
            (400, "action", {"path": "/move", "body": flip | {"action": True}}),
            (400, "not a move you can make", {"path": "/move", "body": flip | {"action": 24}}),
            (400, "have", {"path": "/state?have=many"}),
            (413, "exceeds", {"path": "/move", "body": json.dumps(flip) + " " * 1000}),
            (409, "moved on", {"path": "/move", "body": flip | {"turn": 1}}),
            (409, "until the game is over", {"path": "/review"}),
            (404, "not found", {"path": "/mine.json"}),
        ]:
            answer = call(address, **request)
            assert answer[0] == status and words in json.loads(answer[1])["error"], request
        assert settled(address) == before
        assert [call(address, "/move", flip)[0] for _ in range(2)] == [200, 409]
        settled(address)
        assert cardrl.load_replay("mine.json").actions == [12]


def test_all_that_is_sent_is_the_same_whatever_the_seat_cannot_know():
    transcripts = []
    for seed, (a, b) in ((1, "34"), (2, ("9", "10"))):
        deck = ["Q", "2", a, b, "KB", "J", a, b, "8", "6", a]
        with hosted("kaboo", seed=seed, deck=deck) as address:
            sent = [call(address, "/")]
            # Pass, draw the 6, swap it for the Q, pass. greedy then swaps its draw for the king.
            for turn, action in enumerate((KABOO_PASS, 0, 4, KABOO_PASS)):
                settled(address)
                sent.append(call(address, "/hint", {"turn": turn}))
                assert call(address, "/move", {"turn": turn, "action": action})[0] == 200
                sent += [settled(address, remember) for remember in (0, 1)]
            transcripts.append(sent)
    assert transcripts[0] == transcripts[1]
    assert "discarded a black king" in json.dumps(transcripts[0][-1])


def test_a_look_is_sent_only_until_the_next_move_unless_help_is_asked_for():
    with hosted("kaboo", deck=["JOKER", "KR", "3", "4", "5", "6", "7", "8", "Q"]) as address:
        assert "JKR" in json.dumps(settled(address))
        call(address, "/move", {"turn": 0, "action": KABOO_PASS})
        forgetful, helped = (json.dumps(settled(address, remember)) for remember in (0, 1))
        assert "JKR" not in forgetful and "joker" not in forgetful.lower() and "JKR" in helped


def test_a_busy_port_is_refused_and_nothing_is_written(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "already in use" in cli("play", "skyjo", "--web", "--port", port, status=2).err
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize(("opponent", "status"), [("greedy", 0), ("bad.py:Bot", 2)])
def test_ctrl_c_saves_the_game(opponent, status):
    Path("bad.py").write_text(CRASHING)
    with command("skyjo", "--save", "mine.json", "--opponent", opponent) as (process, address):
        for turn in range(2):
            settled(address)
            call(address, "/move", {"turn": turn, "action": 12 + turn})
        assert bool(settled(address)["ending"]) == bool(status)
        if status:
            assert "cannot go on" in process.stdout.readline()
    out, err = process.said
    assert address.startswith("http://127.0.0.1:") and "cardrl replay mine.json" in out
    assert process.returncode == status and "Traceback" not in err
    assert ("oops" in err) == bool(status)
    replay = cardrl.load_replay("mine.json")
    assert replay.actions[:2] == [12, 13] and replay.players == ["human", opponent]
