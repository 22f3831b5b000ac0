"""The browser console. It listens on loopback, needs the token in its address, and refuses other hosts and origins."""

import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.resources import files
from typing import Any, Literal

import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from pydantic import BaseModel, Field

from chary.errors import InputError
from chary.oversight.person import Prompt, Stopped

POLL = 10  # Seconds that a page's request waits for news


class Reply(BaseModel):
    turn: int  # The question that the page was showing
    action: Literal["answer", "skip", "undo", "quit"]
    text: str = Field("", max_length=200)


class Console:
    """The agent waits in `ask`, and the server's threads answer through `reply`. Each turn takes one reply."""

    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.turn, self.over = 0, False
        self.waiting: tuple[Prompt, Callable[[str | None], None], Callable[[], None]] | None = None

    def ask(self, prompt: Prompt, commit: Callable[[str | None], None], undo: Callable[[], None]) -> None:
        with self.changed:
            self.turn, self.waiting = self.turn + 1, (prompt, commit, undo)
            self.changed.notify_all()
            try:
                while self.waiting and not self.over:
                    self.changed.wait(0.5)  # With a timeout, so that Ctrl-C works on every system
            except KeyboardInterrupt:
                self.over = True
            if self.waiting:
                raise Stopped

    def reply(self, reply: Reply) -> bool:
        """Whether it was taken. A second tab, or a repeated submit, names a turn that has passed."""
        with self.changed:
            if reply.turn != self.turn or not self.waiting or self.over:
                return False
            _, commit, undo = self.waiting
            if reply.action == "quit":
                self.over = True
            else:
                undo() if reply.action == "undo" else commit(reply.text if reply.action == "answer" else None)
                self.waiting = None
            self.changed.notify_all()
            return True

    def state(self, after: int) -> dict[str, Any]:
        with self.changed:
            self.changed.wait_for(lambda: self.over or (self.waiting and self.turn != after), POLL)
            return {
                "turn": self.turn,
                "over": self.over,
                "prompt": asdict(self.waiting[0]) if self.waiting and not self.over else None,
            }

    def close(self) -> None:
        with self.changed:
            self.over = True
            self.changed.notify_all()


def application(desk: Console, port: int, token: str) -> FastAPI:
    app, hosts, nonce = FastAPI(openapi_url=None), [f"127.0.0.1:{port}", f"localhost:{port}"], secrets.token_urlsafe()
    policy = (
        f"default-src 'none'; script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; connect-src 'self'; "
        "frame-ancestors 'none'; form-action 'none'"
    )
    page = files("chary.ui.console").joinpath("console.html").read_text("utf-8").replace("NONCE", nonce)

    @app.middleware("http")
    async def guard(request: Request, proceed: Any) -> Any:
        host = request.headers.get("host")
        own = host in hosts and request.headers.get("origin", f"http://{host}") == f"http://{host}"
        if not own or not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
            return PlainTextResponse("Use the address that chary printed.", 403)
        response = await proceed(request)
        response.headers.update(
            {
                "Content-Security-Policy": policy,
                "Cache-Control": "no-store",
                "Referrer-Policy": "same-origin",
                "X-Content-Type-Options": "nosniff",
            }
        )
        return response

    @app.get("/")
    def index() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/state")
    def state(after: int = 0) -> JSONResponse:
        return JSONResponse(desk.state(after))

    @app.post("/reply")
    def reply(reply: Reply) -> JSONResponse:
        try:
            taken = desk.reply(reply)
        except InputError as error:
            return JSONResponse({"error": str(error)}, 422)
        return (
            JSONResponse({"saved": True})
            if taken
            else JSONResponse({"error": "That question has already been answered."}, 409)
        )

    return app


@contextmanager
def console(announce: Callable[[str], None]) -> Iterator[Console]:
    desk, token = Console(), secrets.token_urlsafe(24)
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        port = listening.getsockname()[1]
        server = uvicorn.Server(
            uvicorn.Config(
                application(desk, port, token), log_level="critical", lifespan="off", timeout_graceful_shutdown=1
            )
        )
        thread = threading.Thread(target=server.run, args=([listening],), daemon=True)
        thread.start()
        announce(f"http://127.0.0.1:{port}/?token={token}")
        try:
            yield desk
        finally:
            desk.close()
            server.should_exit = True
            thread.join(3)
