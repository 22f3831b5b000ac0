"""Where a person answers: the terminal, or the browser console."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from chary.errors import InputError, one_of
from chary.io.journal import Journal
from chary.oversight.person import Person, Prompt, Stopped
from chary.problems.mdp import MDP
from chary.problems.problem import Problem
from chary.progress import listener
from chary.ui.reports.terminal import printable


class Terminal:
    def ask(self, prompt: Prompt, commit: Callable[[str | None], None], undo: Callable[[], None]) -> None:
        lines = ["", prompt.why]
        for title, texts in prompt.panels:
            lines += [
                *[f"[{title}]"] * bool(title),
                *(f"  {name}: " + ("\n" * ("\n" in text) + text).replace("\n", "\n    ") for name, text in texts),
            ]
        keys = [*prompt.choices, *[("s", "skip")] * prompt.can_skip, *[("u", "undo")] * prompt.can_undo, ("q", "quit")]
        _say(
            "\n".join([*lines, f"{prompt.ask} {prompt.hint}", "  ".join(f"[{key}] {meaning}" for key, meaning in keys)])
        )
        while True:
            _say("> ", end="")
            try:
                reply = (sys.stdin.readline() or "q").strip()
            except KeyboardInterrupt:
                reply = "q"
            try:
                match reply.lower():
                    case "q":
                        raise Stopped
                    case "u":
                        undo()
                    case other:
                        commit(None if other == "s" else reply)
                return _say({"u": "Undone.", "s": "Skipped."}.get(reply.lower(), "Saved."))
            except InputError as error:
                _say(str(error))


def _say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)


@contextmanager
def attended(problem: Problem, where: str, path: str, scope: str = "", world: MDP | None = None) -> Iterator[Person]:
    one_of("--overseer", where, ("terminal", "browser"))
    journal = Journal(path)
    _say(f"Answers are kept in {journal.path}.")
    place: Any = nullcontext(Terminal())
    if where == "browser":
        from chary.ui.console.server import console

        place = console(lambda address: _say(f"Open {address}"))
    token = listener.set(None)  # A progress bar would draw over her questions.
    try:
        with place as desk:
            yield Person(problem, desk, journal, scope, world)
    finally:
        listener.reset(token)
