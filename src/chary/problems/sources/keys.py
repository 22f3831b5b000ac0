"""Tell an environment's states apart by its data, when the user gives no key."""

from collections import deque
from collections.abc import Hashable, Mapping
from enum import Enum

import gymnasium as gym
import numpy as np

from chary.problems.sources.inspection import layers

MAX_DEPTH = 6  # Of nested data. It stops at cycles; the value is our own choice.
# Gymnasium's bookkeeping, and the last action, which some environments keep only to draw it
NOT_STATE = {
    "env",
    "spec",
    "metadata",
    "render_mode",
    "_np_random",
    "_np_random_seed",
    "_saved_kwargs",
    "_cached_spec",
    "lastaction",
    "last_u",
}
EVERYTHING = "*"  # In place of a name
Attribute = tuple[int, str]  # An index into `layers(env)`, and a name on that layer


def frozen(value: object, depth: int = MAX_DEPTH) -> Hashable:
    """A hashable copy of plain data. Generators, spaces and functions are not state."""
    if isinstance(value, np.void):
        return value.tobytes()
    if value is None or isinstance(value, str | bytes | int | float | np.generic | Enum | frozenset):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.tobytes()
    if depth == 0 or callable(value) or isinstance(value, np.random.Generator | gym.Space | gym.Env):
        return None
    if isinstance(value, set):
        return frozenset(value)
    if isinstance(value, list | tuple | deque | np.ndarray):
        return tuple(frozen(item, depth - 1) for item in value)
    items = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return frozenset((key, frozen(item, depth - 1)) for key, item in items.items())


def data_key(env: gym.Env, ignored: set[Attribute]) -> Hashable:
    """All of an environment's data but the `ignored`, since an observation may hide part of the state."""
    return frozenset(
        (at, name, frozen(value))
        for at, layer in enumerate(layers(env))
        for name, value in vars(layer).items()
        if name not in NOT_STATE and (at, name) not in ignored and (at, EVERYTHING) not in ignored
    )


def counters(env: gym.Env) -> dict[Attribute, int]:
    """The attributes that hold a plain integer."""
    return {
        (at, name): value
        for at, layer in enumerate(layers(env))
        for name, value in vars(layer).items()
        if type(value) is int
    }
