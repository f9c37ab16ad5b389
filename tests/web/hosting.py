"""A game served on a local port, and requests to it."""

import contextlib
import http.client
import json
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import cardrl
from cardrl.core.registry import get_game
from cardrl.core.setup import Setup
from cardrl.evaluation.human import HumanGame
from cardrl.web.server import serving
from cardrl.web.session import Session

CRASHING = "class Bot:\n    def act(self, rows, masks): raise KeyError('<b>oops</b>')"


@contextlib.contextmanager
def hosted(game, opponent="greedy", seed=1, remember=False, deck=(), **rules):
    """The address of a game that is played in a thread, as the command's main thread would."""
    chosen = get_game(game)
    rules = chosen.options.parse(rules).as_dict()
    human = HumanGame(game, rules, 0, [opponent], seed, Path("mine.json").absolute())
    if deck:
        human.table.start(seed, 0, Setup.parse(chosen, 2, {"decks": [deck], "dealer": 1}))
        human._env._begin_game()
    session = Session(human, remember)

    def play():
        with contextlib.suppress(cardrl.CardrlError):
            session.play()

    thread = threading.Thread(target=play, daemon=True)
    thread.start()
    with serving(session, 0) as address:
        yield address
    session._moves.put(-1)  # An illegal action ends the thread.
    thread.join()


def call(address, path, body=None, token=True, **headers):
    url = urlsplit(address)
    with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=60)) as connection:
        query = ("&" if "?" in path else "?") + url.query if token else ""
        data = body if body is None or isinstance(body, str) else json.dumps(body)
        headers = {"Content-Type": "application/json"} | headers
        connection.request("GET" if body is None else "POST", path + query, data, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def settled(address, remember=0):
    """The state, once the agents have moved."""
    for _ in range(6000):
        state = json.loads(call(address, f"/state?remember={remember}")[1])
        if state["ask"] or state["ending"]:
            return state
        time.sleep(0.01)
    raise AssertionError("the game is stuck")
