"""Names and pictures for Gymnasium's toy-text worlds, which give only numbers."""

from collections.abc import Callable
from typing import Any

Describe = Callable[[int], str]


def names(core: Any) -> tuple[list[str] | None, Describe | None]:
    """The actions' names, and how to draw a state."""
    kinds = {kind.__name__ for kind in type(core).__mro__}
    if "TaxiEnv" in kinds:
        return ["south", "north", "east", "west", "pick up", "drop off"], lambda state: _taxi(core, state)
    if "FrozenLakeEnv" in kinds:
        return ["left", "down", "right", "up"], lambda state: _draw(_rows(core), *divmod(state, core.ncol))
    if "CliffWalkingEnv" in kinds:
        height, width = core.shape
        rows = ["." * width] * (height - 1) + ["S" + "C" * (width - 2) + "G"]
        return ["up", "right", "down", "left"], lambda state: _draw(rows, *divmod(state, width))
    return None, None


def _rows(core: Any) -> list[str]:
    return [b"".join(row).decode() for row in core.desc]


def _draw(rows: list[str], y: int, x: int) -> str:
    return "\n".join([*rows[:y], rows[y][:x] + "@" + rows[y][x + 1 :], *rows[y + 1 :]])


def _taxi(core: Any, state: int) -> str:
    y, x, passenger, destination = core.decode(state)
    where = "aboard" if passenger == 4 else "at " + "RGYB"[passenger]
    return _draw(_rows(core), 1 + y, 1 + 2 * x) + f"\n{where}, to {'RGYB'[destination]}"
