"""MiniGrid's state, saved and restored in place. Its own `hash()` omits what boxes hold."""

import copy
from collections.abc import Hashable
from typing import Any

ABOUT = (
    "MiniGrid's reward falls with the step count. Here it is that of the first step, and the discount rewards haste."
)
SYMBOLS = {"wall": "#", "goal": "G", "lava": "~", "key": "k", "ball": "o", "box": "X", "floor": "."}


def save(env: Any) -> Any:
    core = env.unwrapped
    doors = [
        (cell, cell.is_open, cell.is_locked) for cell in core.grid.grid if cell is not None and cell.type == "door"
    ]
    if "gen_obs" not in vars(core):  # A live environment: looking ahead must not move its objects.
        return copy.deepcopy(
            (tuple(core.agent_pos), core.agent_dir, core.carrying, core.grid.grid, doors, _extras(core))
        )
    return tuple(core.agent_pos), core.agent_dir, core.carrying, core.grid.grid.copy(), doors, {}


def _extras(core: Any) -> dict[str, Any]:
    """What a task remembers of its layout, such as the door to open or the place to reach."""
    plain = (int, float, str, tuple, list)
    return {
        name: value for name, value in vars(core).items() if isinstance(value, plain) or hasattr(value, "can_pickup")
    }


def load(core: Any, saved: Any) -> Any:
    position, heading, carrying, cells, doors, extras = saved
    vars(core).update(extras)
    core.agent_pos, core.agent_dir, core.carrying, core.grid.grid, core.step_count = (
        position,
        heading,
        carrying,
        cells.copy(),
        0,
    )
    for door, is_open, is_locked in doors:
        door.is_open, door.is_locked = is_open, is_locked
    return core


def key(env: Any) -> Hashable:
    core = env.unwrapped
    things = tuple(
        (at, _thing(cell)) for at, cell in enumerate(core.grid.grid) if cell is not None and cell.type != "wall"
    )
    walls = hash(tuple([cell is None for cell in core.grid.grid]))
    return (
        int(core.agent_pos[0]),
        int(core.agent_pos[1]),
        int(core.agent_dir),
        _thing(core.carrying),
        things,
        walls,
        core.mission,
    )


def _thing(cell: Any) -> Hashable:
    return cell and (cell.encode(), _thing(cell.contains))


def draw(saved: Any, width: int) -> str:
    (x, y), heading, carrying, cells, doors, _ = saved
    shut = {id(door): "/" if is_open else "D" if is_locked else "d" for door, is_open, is_locked in doors}
    marks = ["." if cell is None else shut.get(id(cell)) or SYMBOLS.get(cell.type, "?") for cell in cells]
    marks[y * width + x] = ">v<^"[heading]
    rows = ["".join(marks[low : low + width]) for low in range(0, len(marks), width)]
    return "\n".join(rows + ([f"holds a {carrying.type}"] if carrying else []))
