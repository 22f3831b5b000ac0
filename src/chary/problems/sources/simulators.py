"""Look ahead in a private copy of an environment: save its state, put it back, and tell states apart."""

import copy
from collections import deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from chary.errors import InputError

# These leave actions, rewards and endings alone. Any other wrapper is part of the world.
TRANSPARENT = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
    gym.ObservationWrapper,
)
NOT_STATE = {
    "env",
    "spec",
    "metadata",
    "render_mode",
    "_np_random_seed",
    "_saved_kwargs",
    "_cached_spec",
    "lastaction",
    "last_u",
}
CLOCK_STEPS = 12


def name_of(env: gym.Env) -> str:
    return env.unwrapped.spec.id if env.unwrapped.spec else type(env.unwrapped).__name__


def layers(env: gym.Env) -> list[gym.Env]:
    """The wrappers that matter, outermost first, and the environment itself."""
    inner = layers(env.env) if isinstance(env, gym.Wrapper) else []
    return inner if isinstance(env, TRANSPARENT) else [env, *inner]


def frozen(value: Any, depth: int = 6) -> Hashable:
    """A hashable copy of plain data. Generators, spaces and functions are not state."""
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


@dataclass
class Simulator:
    """`save(env)` and `key(env)` work on the user's live environment too. Only the private copy is ever stepped."""

    env: Any
    save: Callable[[Any], Any]
    load: Callable[[Any, Any], Any]  # Returns the environment to step next
    key: Callable[[Any], Hashable]
    advance: Callable[[Any, int], tuple[float, bool]]
    draw: Callable[[Any], str] | None = None
    action_names: list[str] | None = None
    about: str = ""

    def step(self, saved: Any, action: int, rng: np.random.Generator) -> tuple[float, bool]:
        """Step from a saved state, leaving `env` in the next. A copied generator would foresee the real future."""
        self.env = self.load(self.env, saved)
        self.env.unwrapped.np_random = rng
        return self.advance(self.env, action)


def simulator(env: gym.Env, key: Any = None, snapshot: Any = None, restore: Any = None) -> Simulator:
    """For an environment that has been reset.

    The user's `key(env)`, `snapshot(env)` and `restore(env, saved)` come first.
    """
    if (snapshot is None) != (restore is None):
        raise InputError("snapshot and restore go together: give both or neither.")
    top, core = layers(env)[0], env.unwrapped
    private, bare = clone(top), top is core
    if bare and snapshot is None and "MiniGridEnv" in {kind.__name__ for kind in type(core).__mro__}:
        from chary.problems.sources import minigrid

        private.gen_obs = lambda: None  # Nine tenths of a step's cost
        names, about = [action.name for action in private.actions], minigrid.ABOUT
        return Simulator(
            private,
            minigrid.save,
            minigrid.load,
            key or minigrid.key,
            _plain_step,
            partial(minigrid.draw, width=private.width),
            names,
            about=about,
        )
    if bare and snapshot is None and all(hasattr(core, name) for name in ("snapshot", "restore", "advance")):
        return Simulator(private, _own_snapshot, _own_restore, key or _own_snapshot, type(private).advance)
    if snapshot is not None:
        if isinstance(core, gym.utils.EzPickle):
            private.reset(seed=0)

        def load(target: Any, saved: Any) -> Any:
            restore(target, copy.deepcopy(saved))
            return target

        return Simulator(
            private, lambda e: copy.deepcopy(snapshot(e)), load, key or (lambda e: frozen(snapshot(e))), _plain_step
        )
    if _attributes(private, set()) != _attributes(top, set()) or isinstance(core, gym.utils.EzPickle):
        raise InputError(
            f"A copy of {name_of(env)} loses its state. "
            "Give snapshot= and restore= functions, or use the learned penalty."
        )
    clocks = _clocks(clone(top))
    # Sharing what never changes makes each copy several times quicker.
    fixed = [
        item
        for layer in layers(private)
        for item in vars(layer).values()
        if isinstance(item, gym.Space | gym.envs.registration.EnvSpec)
    ]

    def duplicate(source: Any) -> Any:
        return clone(source, {id(item): item for item in [*fixed, source.unwrapped.np_random]})

    return Simulator(
        private,
        lambda e: duplicate(layers(e)[0]),
        lambda _, saved: duplicate(saved),
        key or (lambda e: _attributes(e, clocks)),
        _plain_step,
    )


def clone(env: gym.Env, shared: dict[int, Any] | None = None) -> Any:
    try:
        private = copy.deepcopy(env, shared)
    except Exception as error:
        raise InputError(
            f"{name_of(env)} cannot be copied ({type(error).__name__}: {error}). Copies fail after render(): "
            "pass a fresh one with no render mode, or use the learned penalty."
        ) from None
    private.unwrapped.render_mode = None
    return private


def _own_snapshot(env: Any) -> Any:
    return env.unwrapped.snapshot()


def _own_restore(env: Any, saved: Any) -> Any:
    env.restore(saved)
    return env


def _plain_step(env: Any, action: int) -> tuple[float, bool]:
    return env.step(env.action_space.start + action)[1:3]


def _attributes(env: gym.Env, clocks: set[tuple[int, str]]) -> Hashable:
    """An observation may hide part of the state, so the default key is all of the environment's data but its clocks."""
    found = ((at, name, value) for at, layer in enumerate(layers(env)) for name, value in vars(layer).items())
    return frozenset(
        (at, name, frozen(value)) for at, name, value in found if name not in NOT_STATE and (at, name) not in clocks
    )


def _clocks(env: Any) -> set[tuple[int, str]]:
    """Attributes that only count steps, whatever the actions."""

    def counters() -> dict[tuple[int, str], int]:
        return {
            (at, name): value
            for at, layer in enumerate(layers(env))
            for name, value in vars(layer).items()
            if type(value) is int
        }

    first = counters()
    clocks = set(first)
    for step in range(1, CLOCK_STEPS + 1):
        if _plain_step(env, step % env.action_space.n)[1]:
            return set()  # Too short an episode to tell, and short enough to keep its clock.
        now = counters()
        clocks = {name for name in clocks if now.get(name) == first[name] + step}
    return clocks
