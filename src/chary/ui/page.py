"""What a command shows, apart from where it is shown. All strings are plain text."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Verdict(NamedTuple):
    text: str
    status: str = "unchecked"


class Heading(NamedTuple):
    text: str


class Bullets(NamedTuple):
    items: Sequence[str]


class Grid(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Boards(NamedTuple):
    """Text pictures, side by side, each with a caption."""

    pictures: Sequence[tuple[str, str]]


Block = str | Verdict | Heading | Bullets | Grid | Boards
Page = list[Block]


def cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    return "" if value is None else str(value)


def section(title: str, items: Sequence[str]) -> Page:
    return [Heading(title), Bullets(items)] if items else []
