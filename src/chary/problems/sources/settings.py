"""The arguments of `from_env` that travel together."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import gymnasium as gym


class WorldOptions(NamedTuple):
    """What a world needs besides its transitions and rewards, as for `from_arrays`."""

    name: str
    noop: int | str | None
    discount: float
    horizon: int | None


class StateHooks(NamedTuple):
    """The user's own ways to tell an environment's states apart, save one and put it back."""

    key: Callable[[gym.Env], Hashable] | None
    snapshot: Callable[[gym.Env], object] | None
    restore: Callable[[gym.Env, Any], object] | None
