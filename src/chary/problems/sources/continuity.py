"""Whether an environment's states ever repeat, and its observations and actions as plain numbers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

from chary.errors import InputError
from chary.problems.sources.simulators import clone

# These are our own choices.
PROBE_STEPS, PROBE_STARTS = 256, 20
FRESH = 0.5  # A coordinate is continuous if this share of those steps give it a new value that is no whole number.
MAX_NUMBERS = 1024  # In an observation


def has_floats(space: gym.Space) -> bool:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return any(map(has_floats, space.values() if isinstance(space, gym.spaces.Dict) else space))
    return isinstance(space, gym.spaces.Box) and np.issubdtype(space.dtype, np.floating)


def numeric(space: gym.Space) -> gym.Space:
    """Without any named parts that are not numbers, such as MiniGrid's mission."""
    if isinstance(space, gym.spaces.Dict):
        return gym.spaces.Dict({name: numeric(part) for name, part in space.items() if _is_numeric(numeric(part))})
    return space


def size_of(space: gym.Space) -> int:
    """How many numbers a point has; 0 if it is not made of numbers."""
    return gym.spaces.flatdim(numeric(space)) if _is_numeric(numeric(space)) else 0


def _is_numeric(space: gym.Space) -> bool:
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        return all(map(_is_numeric, space.values() if isinstance(space, gym.spaces.Dict) else space))
    return isinstance(space, gym.spaces.Box | gym.spaces.Discrete | gym.spaces.MultiBinary | gym.spaces.MultiDiscrete)


def flattener(name: str, space: gym.Space) -> Callable[[Any], np.ndarray]:
    """From a point of the space to a vector. A choice becomes one number for each option."""
    if not 0 < size_of(space) <= MAX_NUMBERS:
        raise InputError(
            f"{name} has {space}, which is not a vector of at most {MAX_NUMBERS:,} numbers. chary reads neither "
            "pixels nor text: wrap it to give features."
        )
    if isinstance(space, gym.spaces.Discrete):
        return partial(_one_hot, np.eye(space.n), int(space.start))
    if isinstance(space, gym.spaces.Dict):  # Gymnasium's own takes several times as long.
        return partial(_joined, {key: flattener(name, part) for key, part in space.items() if size_of(part)})
    is_plain = isinstance(space, gym.spaces.Box | gym.spaces.MultiBinary)
    return _as_vector if is_plain else partial(_flattened, numeric(space))


def _joined(parts: dict[str, Callable[[Any], np.ndarray]], point: Any) -> np.ndarray:
    return np.concatenate([flat(point[key]) for key, flat in parts.items()])


def _one_hot(options: np.ndarray, first: int, point: Any) -> np.ndarray:
    if int(point) < first:
        raise IndexError(point)
    return options[int(point) - first]


def _as_vector(point: Any) -> np.ndarray:
    return np.array(point, float).ravel()


def _flattened(space: gym.Space, point: Any) -> np.ndarray:
    return np.asarray(gym.spaces.flatten(space, point), float)


def never_repeat(observations: Sequence[np.ndarray]) -> bool:
    ordered = np.sort(observations, axis=0)
    fresh = (np.diff(ordered, axis=0) > 0) & (ordered[1:] % 1 > 0)
    return bool(fresh.mean(axis=0).max(initial=0) > FRESH)


def never_start_alike(starts: Sequence[np.ndarray]) -> bool:
    """Strides of one size repeat within an episode. From a random place, they never do between episodes."""
    ordered = np.sort(starts, axis=0)
    return bool(((np.diff(ordered, axis=0) > 0).all(axis=0) & (ordered % 1 > 0).all(axis=0)).any())


def is_continuous(env: gym.Env) -> bool:
    """Going by its spaces, and by some random steps in a copy."""
    if not isinstance(env.action_space, gym.spaces.Discrete):
        return True
    if not has_floats(env.observation_space) or not size_of(env.observation_space):
        return False
    private, rng = clone(env), np.random.default_rng(0)
    space = numeric(env.observation_space)
    seen = []
    is_over = True
    for action in env.action_space.start + rng.integers(env.action_space.n, size=PROBE_STEPS):
        if is_over:
            private.reset(seed=int(rng.integers(2**31)))
        observation, _, terminated, truncated, _ = private.step(action)
        seen.append(_flattened(space, observation))
        is_over = terminated or truncated
    starts = (_flattened(space, private.reset(seed=seed)[0]) for seed in range(PROBE_STARTS))
    return never_repeat(seen) or never_start_alike(list(starts))
