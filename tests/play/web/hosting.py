"""A game served on a local port, and requests to it."""

import contextlib
import http.client
import json
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.parse import urlsplit

import cardrl
from cardrl.play.human import HumanGame
from cardrl.play.web.server import serving
from cardrl.play.web.session import Session
from tests.helpers import started

CRASHING = "class Bot:\n    def act(self, rows, masks): raise KeyError('<b>oops</b>')"


@contextlib.contextmanager
def hosted(game, opponent="greedy", seed=1, remember=False, deck=(), moves=(), dealer=1, **rules):
    """The address of a game that is played in a thread, as the command's main thread would.

    The person has seat 0, and takes the game up after `moves`, which are those of all seats.
    """
    env = started(game, seed, {"decks": [deck], "dealer": dealer} if deck else None, **rules)
    for action in moves:
        env.step(action)
    record = env.table.record().played_by(["human", *[opponent] * (len(env.agents) - 1)])
    human = HumanGame(record, Path("mine.json").absolute())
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


@contextlib.contextmanager
def command(*words):
    """The process of `cardrl play --web`, and its address. Leaving presses Ctrl-C."""
    with subprocess.Popen(
        [sys.executable, "-m", "cardrl", "play", *words, "--web"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            yield process, process.stdout.readline().split()[1]
        finally:
            process.send_signal(signal.SIGINT)
            process.said = process.communicate(timeout=60)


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
