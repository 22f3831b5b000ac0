"""World files: JSON, gzipped or not."""

import os
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy import sparse

from chary.errors import InputError
from chary.io.documents import read_document
from chary.problems.mdp import MDP
from chary.problems.sources.arrays import from_arrays

Rewards = list[list[float]] | list[float]


class WorldFile(BaseModel):
    model_config = ConfigDict(extra="allow")

    format: int
    actions: list[str]
    start: int | list[float]
    next: list[list[int | list[tuple[float, int]]]]
    reward: Rewards
    terminal: list[bool]
    name: str | None = None
    about: str = ""
    noop: int | str | None = None
    horizon: int | None = None
    discount: float = 0.99
    features: dict[str, list[float | None] | list[list[float | None]]] | None = None
    boards: list[str] | None = None
    true_reward: Rewards | None = None


def from_world_file(path: str | os.PathLike) -> MDP:
    world = read_document(path, WorldFile, "a world file", 1)
    try:
        for key in world.model_extra or ():  # A misspelt `horizon` or `noop` would change the result in silence.
            for close in get_close_matches(key.lower(), list(WorldFile.model_fields), 1, 0.8):
                raise InputError(f"there is no field {key!r}. Did you mean {close!r}?")
        if world.boards is not None and len(world.boards) != len(world.next):
            raise InputError(f"boards holds {len(world.boards)} pictures, but there are {len(world.next)} states.")
        fields = ("reward", "features", "start", "discount", "horizon", "terminal", "noop", "true_reward")
        problem = from_arrays(
            _transitions(world),
            action_names=world.actions,
            name=world.name or Path(path).name,
            **{field: getattr(world, field) for field in fields},
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return replace(problem, boards=world.boards, about=world.about)


def _transitions(world: WorldFile) -> sparse.csr_array:
    size, width = len(world.next), len(world.actions)
    entries: list[Any] = []
    for state, cells in enumerate(world.next):
        if len(cells) != width and (cells or world.terminal[state : state + 1] != [True]):
            raise InputError(f"next[{state}] has {len(cells)} cells, but there are {width} actions.")
        for action, cell in enumerate(cells):
            for chance, target in [(1.0, cell)] if isinstance(cell, int) else cell:
                if not 0 <= target < size or chance < 0:
                    raise InputError(
                        f"state {state}, action {world.actions[action]} leads to state {target} with probability "
                        f"{chance}, but states are numbered 0 to {size - 1} and probabilities are not negative."
                    )
                entries += (chance, state * width + action, target)
    chances, rows, targets = np.reshape(entries, (-1, 3)).T
    return sparse.csr_array((chances, (rows.astype(int), targets.astype(int))), (size * width, size))
