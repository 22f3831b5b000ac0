"""Where a person answers: the terminal, or the browser console."""

import sys
from base64 import b64decode
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from chary.errors import InputError, one_of
from chary.io.journal import Journal
from chary.oversight.person import PICTURE, Commit, FrontEnd, Person, Prompt, Stopped, Undo
from chary.problems.mdp import MDP
from chary.problems.problem import Problem
from chary.progress import listener
from chary.ui.reports.terminal import printable


class Terminal:
    """Asks on standard error, which leaves standard output to the result."""

    def ask(self, prompt: Prompt, commit: Commit, undo: Undo) -> None:
        _say(_laid_out(prompt))
        while True:
            try:
                acknowledgement = _carry_out(_read_reply(), commit, undo)
            except InputError as error:
                _say(str(error))
            else:
                _say(acknowledgement)
                return


def _laid_out(prompt: Prompt) -> str:
    lines = ["", prompt.why]
    for title, texts in prompt.panels:
        if title:
            lines.append(f"[{title}]")
        for name, text in texts:
            if name == "clip" and text.startswith(PICTURE):
                text = f"open {_saved(title, text)}"
            if "\n" in text:  # It starts on a line of its own, so that a board lines up.
                text = f"\n{text}".replace("\n", "\n    ")
            lines.append(f"  {name}: {text}")
    keys = list(prompt.choices)
    if prompt.can_skip:
        keys.append(("s", "skip"))
    if prompt.can_undo:
        keys.append(("u", "undo"))
    keys.append(("q", "quit"))
    lines.append(f"{prompt.ask} {prompt.hint}")
    lines.append("  ".join(f"[{key}] {meaning}" for key, meaning in keys))
    return "\n".join(lines)


def _saved(side: str, picture: str) -> Path:
    """Each takes the place of the last on its side."""
    path = Path(f"chary-clip{side and '-' + side}.gif").absolute()
    path.write_bytes(b64decode(picture.removeprefix(PICTURE)))
    return path


def _read_reply() -> str:
    """One line. Ctrl-C, or the end of the input, quits."""
    _say("> ", end="")
    try:
        line = sys.stdin.readline()
    except KeyboardInterrupt:
        return "q"
    return line.strip() if line else "q"


def _carry_out(reply: str, commit: Commit, undo: Undo) -> str:
    """Do what a reply says, and give the acknowledgement."""
    match reply.lower():
        case "q":
            raise Stopped
        case "u":
            return undo()
        case "s":
            commit(None)
            return "Skipped."
        case _:
            commit(reply)
            return "Saved."


def _say(text: str, end: str = "\n") -> None:
    print(printable(text), end=end, file=sys.stderr, flush=True)


@contextmanager
def attended(problem: Problem, where: str, path: str, scope: str = "", world: MDP | None = None) -> Iterator[Person]:
    """A `Person` who answers in the terminal or the browser, with their journal at `path`."""
    one_of("--overseer", where, ("terminal", "browser"))
    journal = Journal(path)
    _say(f"Answers are kept in {journal.path}.")
    token = listener.set(None)  # A progress bar would draw over the questions.
    try:
        with _front_end(where) as front_end:
            yield Person(problem, front_end, journal, scope, world)
    finally:
        listener.reset(token)


def _front_end(where: str) -> AbstractContextManager[FrontEnd]:
    if where == "terminal":
        return nullcontext(Terminal())
    from chary.ui.console.server import console  # FastAPI is slow to import.

    return console(lambda address: _say(f"Open {address}"))
