"""The browser console. It listens on loopback, needs the token in its address, and refuses other hosts and origins."""

import secrets
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from http import HTTPStatus
from importlib.resources import files
from typing import Literal, NamedTuple

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel, Field

from chary.errors import InputError
from chary.oversight.person import Commit, Prompt, Stopped, Undo

LOOPBACK = "127.0.0.1"
TOKEN_BYTES = 24  # 192 bits, far too many to guess
MAX_REPLY = 200  # Characters. An answer is only a number or two, or a key.
# Waits, in seconds. The values are our own.
POLL = 10  # Of a page's request, for news
WAKE = 0.5  # Of the agent at a time, because an endless wait ignores Ctrl-C on some systems
LAST_REQUESTS = 1  # Of the server, for open requests when it shuts down
SHUTDOWN = 3  # Of the agent, for the server to shut down


class Reply(BaseModel):
    turn: int  # The question that the page was showing
    action: Literal["answer", "skip", "undo", "quit"]
    text: str = Field("", max_length=MAX_REPLY)


class _Unanswered(NamedTuple):
    prompt: Prompt
    commit: Commit
    undo: Undo


class Console:
    """The agent waits in `ask`, and the server's threads answer through `reply`. Each turn takes one reply."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.turn = 0
        self.over = False
        self.waiting: _Unanswered | None = None

    def ask(self, prompt: Prompt, commit: Commit, undo: Undo) -> None:
        with self.changed:
            self.turn += 1
            self.waiting = _Unanswered(prompt, commit, undo)
            self.changed.notify_all()
            try:
                while self.waiting and not self.over:
                    self.changed.wait(WAKE)
            except KeyboardInterrupt:
                self.over = True
            if self.waiting:
                raise Stopped

    def reply(self, reply: Reply) -> str | None:
        """The acknowledgement, or None if it names a turn that has passed, as a second tab's may."""
        with self.changed:
            if reply.turn != self.turn or not self.waiting or self.over:
                return None
            if reply.action == "quit":
                self.over = True
                said = ""
            elif reply.action == "undo":
                said = self.waiting.undo()
                self.waiting = None
            else:
                self.waiting.commit(reply.text if reply.action == "answer" else None)
                said = "Saved." if reply.action == "answer" else "Skipped."
                self.waiting = None
            self.changed.notify_all()
            return said

    def state(self, after: int) -> dict[str, object]:
        """What a page should show. This waits a while for a turn other than the one that it has, `after`."""
        with self.changed:
            self.changed.wait_for(lambda: self.over or (self.waiting and self.turn != after), POLL)
            return {
                "turn": self.turn,
                "over": self.over,
                "prompt": asdict(self.waiting.prompt) if self.waiting and not self.over else None,
            }

    def close(self) -> None:
        with self.changed:
            self.over = True
            self.changed.notify_all()


def application(front_end: Console, port: int, token: str) -> FastAPI:
    """The page, and the two requests that it makes."""
    app = FastAPI(openapi_url=None)
    nonce = secrets.token_urlsafe()
    page = files("chary.ui.console").joinpath("console.html").read_text("utf-8").replace("NONCE", nonce)
    headers = _security_headers(nonce)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        if not _is_from_own_page(request, port, token):
            return PlainTextResponse("Use the address that chary printed.", HTTPStatus.FORBIDDEN)
        response = await proceed(request)
        response.headers.update(headers)
        return response

    @app.get("/")
    def index() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/state")
    def state(after: int = 0) -> JSONResponse:
        return JSONResponse(front_end.state(after))

    @app.post("/reply")
    def reply(reply: Reply) -> JSONResponse:
        try:
            said = front_end.reply(reply)
        except InputError as error:
            return JSONResponse({"error": str(error)}, HTTPStatus.UNPROCESSABLE_ENTITY)
        if said is None:
            return JSONResponse({"error": "Not saved: that question already has an answer."}, HTTPStatus.CONFLICT)
        return JSONResponse({"saved": True, "said": said})

    return app


def _is_from_own_page(request: Request, port: int, token: str) -> bool:
    host = request.headers.get("host")
    if host not in (f"{LOOPBACK}:{port}", f"localhost:{port}"):
        return False
    if request.headers.get("origin") not in (None, f"http://{host}"):
        return False
    return secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode())


def _security_headers(nonce: str) -> dict[str, str]:
    """The page may run only its own script and style, and talk only to this server."""
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        "img-src data:; frame-ancestors 'none'; form-action 'none'"
    )
    return {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


@contextmanager
def console(announce: Callable[[str], None]) -> Iterator[Console]:
    """Serve a console on a free port. `announce` is given its address."""
    front_end = Console()
    token = secrets.token_urlsafe(TOKEN_BYTES)
    with socket.create_server((LOOPBACK, 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _, port = listening.getsockname()
        app = application(front_end, port, token)
        config = uvicorn.Config(app, log_level="critical", lifespan="off", timeout_graceful_shutdown=LAST_REQUESTS)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        announce(f"http://{LOOPBACK}:{port}/?token={token}")
        try:
            yield front_end
        finally:
            front_end.close()
            server.should_exit = True
            thread.join(SHUTDOWN)
