"""What a command shows, apart from where it is shown. All strings are plain text."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from chary.problems.mdp import MDP


class Verdict(NamedTuple):
    text: str
    status: str = "unchecked"


class Heading(NamedTuple):
    text: str


class Bullets(NamedTuple):
    items: Sequence[str]


class Tabular(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


class Boards(NamedTuple):
    """Text pictures, side by side, each with a caption."""

    pictures: Sequence[tuple[str, str]]


class Plot(NamedTuple):
    """Drawn only where pictures can be shown. Each panel draws on Matplotlib axes of its own."""

    caption: str
    panels: Sequence[Callable[[Any], None]]


class Films(NamedTuple):
    """Paths to step through side by side, each a title and its frames of (caption, picture).

    Not shown in a terminal.
    """

    paths: Sequence[tuple[str, Sequence[tuple[str, str]]]]


Block = str | Verdict | Heading | Bullets | Tabular | Boards | Plot | Films
Page = list[Block]


def cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0.0:.3g}"
    return "" if value is None else str(value)


def section(title: str, items: Sequence[str]) -> Page:
    return [Heading(title), Bullets(items)] if items else []


def film(problem: MDP, rows: Sequence[int], last: int, own: Sequence[bool] = ()) -> list[tuple[str, str]]:
    def picture(state: int) -> str:
        return problem.boards[state] if problem.boards else f"state {problem.names.state(state)}"

    movers = ["the agent: " if mine else "she: " for mine in own] or [""] * len(rows)
    frames = [
        (f"Step {at + 1}, {mover}{problem.names.row_id(row)[1]}", picture(problem.row_state[row]))
        for at, (row, mover) in enumerate(zip(rows, movers, strict=True))
    ]
    return [*frames, (f"After {len(rows)} steps", picture(last))]


class Result(NamedTuple):
    page: Page
    data: dict[str, Any]  # For --json
    failed: bool = False
