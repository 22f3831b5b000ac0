"""Pages and progress bars in a terminal."""

import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.columns import Columns
from rich.console import Console
from rich.table import Table
from rich.text import Text

from chary.progress import listener
from chary.ui.reports.page import Boards, Bullets, Heading, Page, Tabular, Verdict, cell

COLOURS = {"pass": "green", "caution": "yellow", "fail": "red", "unchecked": "default"}
REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
PATIENCE = 0.5  # Seconds before a loop earns a bar


def printable(text: str) -> str:
    """Text that cannot steer a terminal: control characters are spelt out."""
    if text.isprintable():
        return text
    unsafe = {c for c in set(text) if (unicodedata.category(c) in ("Cc", "Cs") and c != "\n") or c in REORDERING}
    return text.translate({ord(c): c.encode("unicode_escape").decode() for c in unsafe})


def show(page: Page) -> None:
    console = Console(highlight=False, width=min(Console().width, 120) if sys.stdout.isatty() else 120)
    with console.capture() as captured:
        for block in page:
            _draw(console, block)
    lines = "\n".join(line.rstrip() for line in captured.get().splitlines()).strip("\n")
    encoding = sys.stdout.encoding or "utf-8"
    print(lines.encode(encoding, "replace").decode(encoding))


def _text(value: Any, style: str = "") -> Text:
    return Text(printable(cell(value)), style, overflow="fold")


def _draw(console: Console, block: Any) -> None:
    match block:
        case Verdict(text, status):
            console.print(_text(text, f"bold {COLOURS[status]}"))
        case Heading(text):
            console.print(Text("\n") + _text(text, "bold"))
        case Bullets(items):
            table = Table.grid(padding=(0, 1))
            table.add_column(no_wrap=True, min_width=1)
            for item in items:
                table.add_row("-", _text(item))
            console.print(table)
        case Tabular(header, rows):
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, show_header=any(header), header_style="italic")
            for at, name in enumerate(header):
                table.add_column(_text(name), justify="right" if rows and isinstance(rows[0][at], float) else "left")
            for row in rows:
                table.add_row(*map(_text, row))
            console.print(table)
        case Boards(pictures):
            console.print(
                Columns(
                    [_text(caption, "italic") + Text("\n") + _text(picture) for caption, picture in pictures],
                    padding=(1, 4),
                )
            )
        case str():
            console.print(_text(block))


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw a bar on standard error for the outermost loop that is running, once it has run for a while."""
    depth = 0

    def follow(items: Iterable[Any], work: str, total: int | None) -> Iterator[Any]:
        nonlocal depth
        depth, due, bar = depth + 1, time.monotonic() + PATIENCE, None
        try:
            for done, item in enumerate(items):
                if depth == 1 and time.monotonic() > due:
                    bar, due = bar or _bar(work, total), time.monotonic() + 0.1
                    bar.update(bar.task_ids[0], completed=done)
                yield item
        finally:
            depth -= 1
            if bar:
                bar.stop()

    token = listener.set(follow if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        listener.reset(token)


def _bar(work: str, total: int | None) -> Any:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    bar = Progress(
        work, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), console=Console(stderr=True), transient=True
    )
    bar.add_task(work, total=total)
    bar.start()
    return bar
