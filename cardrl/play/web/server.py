"""Serving a live game to the one person who was given its address."""

import contextlib
import functools
import os
import secrets
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import BadRequest, Conflict, HTTPException
from werkzeug.serving import WSGIRequestHandler, make_server

from cardrl.common.checks import check_int
from cardrl.errors import CardrlError
from cardrl.play.web.session import Session, StaleError
from cardrl.render.page import page

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 256
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}
_WRONG_TOKEN = (
    "This address is from an earlier game, or its token is missing. "
    "Open the address that cardrl play printed last."
)


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """The usual log would fill the terminal, and repeat the token."""


@contextlib.contextmanager
def serving(session: Session, port: int) -> Iterator[str]:
    """Answer requests in the background, and give the page's address. Port 0 is any free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise CardrlError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
        ) from None
    with listener:
        port = listener.getsockname()[1]
        token = secrets.token_urlsafe(16)
        app = application(session, port, token)
        server = make_server(
            LOOPBACK, port, app, threaded=True, request_handler=_Quiet, fd=listener.fileno()
        )
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{port}/?token={token}"
        finally:
            server.shutdown()


def application(session: Session, port: int, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    suffix = "" if port == 80 else f":{port}"
    hosts = (LOOPBACK + suffix, "localhost" + suffix)
    review_page = functools.cache(session.game.review_page)

    @app.before_request
    def admit() -> None:
        if (host := request.headers.get("Host")) not in hosts:
            abort(403, f"the Host must be {hosts[0]}")
        if request.origin not in (None, f"http://{host}"):
            abort(403, "requests from other sites are refused")
        if not secrets.compare_digest(request.args.get("token", "").encode(), token.encode()):
            abort(403, _WRONG_TOKEN)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> HTTPException | tuple[Response, int]:
        """As a page where a person opened the address, and as JSON for the script."""
        if request.accept_mimetypes.best_match(["application/json", "text/html"]) == "text/html":
            return error
        return jsonify(error=error.description), error.code or 400

    @app.errorhandler(CardrlError)
    def explain(error: CardrlError) -> HTTPException | tuple[Response, int]:
        return refuse((Conflict if isinstance(error, StaleError) else BadRequest)(str(error)))

    @app.get("/")
    def table() -> str:
        return page(session.setting, Path(__file__).with_name("play.js"))

    @app.get("/state")
    def state() -> Response:
        have, remember = (_query(name) for name in ("have", "remember"))
        return jsonify(session.state(have, bool(remember)))

    @app.post("/move")
    def move() -> Response:
        session.move(*_body("turn", "action"))
        return jsonify({})

    @app.post("/hint")
    def hint() -> Response:
        return jsonify(session.hint(*_body("turn")))

    @app.get("/review")
    def review() -> str:
        if not session.ending or "error" in session.ending:
            raise StaleError("there is no review until the game is over")
        return review_page()

    return app


def _query(name: str) -> int:
    number = request.args.get(name, type=int) if name in request.args else 0
    return check_int(name, number, 0, 2**31)


def _body(*names: str) -> list[int]:
    given = request.get_json(silent=True)
    if not isinstance(given, dict) or given.keys() != set(names):
        raise CardrlError(f"the request must be a JSON object with {' and '.join(names)}")
    return [check_int(name, given[name], 0, 2**31) for name in names]
