"""Gymnasium environments to a problem."""

import importlib
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any, cast

import gymnasium as gym
import numpy as np

from chary.defaults import DISCOUNT
from chary.errors import InputError, floats, whole_number
from chary.problems.mdp import MDP
from chary.problems.sources import copies, toy_text
from chary.problems.sources.arrays import action_index, from_arrays
from chary.problems.sources.simulators import layers, name_of
from chary.problems.sources.steps import Described, TooManyStates, explore, tabulate

# Importing these modules registers the ids with these prefixes.
REGISTRARS = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "chary/": "chary.problems.sources.registry"}


def from_env(
    env: gym.Env | str,
    *,
    noop: int | str | None = None,
    features: Any = None,
    discount: float = DISCOUNT,
    horizon: int | None = None,
    seed: int | None = None,
    max_states: int | None = None,
    key: Callable[[Any], Hashable] | None = None,
    snapshot: Callable[[Any], Any] | None = None,
    restore: Callable[[Any, Any], Any] | None = None,
) -> MDP:
    """An environment, or its id. It is left untouched. A time limit is no part of the task unless given as `horizon`.

    A toy-text environment keeps its state numbers, and `features` is an array, a mapping or a function of the state.

    Any other is enumerated by copying, from where it stands (or from a reset with `seed`), and `features` is a function
    of the environment. `key(env)` tells states apart; `snapshot(env)` and `restore(env, saved)` replace copying.
    """
    if isinstance(env, str):
        env = make(env)
    name = require_discrete(env)
    core: Any = env.unwrapped
    options = {
        "noop": getattr(core, "noop", None) if noop is None else noop,
        "discount": discount,
        "horizon": horizon,
        "name": name,
    }
    budget = copies.MAX_STATES if max_states is None else whole_number("max_states", max_states, 1)
    if not hasattr(core, "P") and not hasattr(core, "to_problem"):
        return copies.by_copying(
            env, seed, features, budget, {"key": key, "snapshot": snapshot, "restore": restore}, options
        )
    top, *inner = cast(list[Any], layers(env))
    if inner:
        raise InputError(
            f"{name} is wrapped in {type(top).__name__}, which its table of transitions ignores. "
            "Pass env.unwrapped, or describe the wrapped world with from_step."
        )
    if hasattr(core, "P"):
        return _from_toy_text(core, features, options)
    idle = options.pop("noop")
    try:
        problem = top.to_problem(features=features, max_states=budget, noop=None, **options)
    except TooManyStates as error:
        raise TooManyStates(f"{error} {copies.ESTIMATES}") from None
    return problem.with_dynamics(noop=None if idle is None else action_index("noop", idle, problem.names.action_names))


def require_discrete(env: Any) -> str:
    """The name of an environment that chary can work with."""
    if not isinstance(env, gym.Env):
        raise InputError(f"env must be a single Gymnasium environment or its id, not {type(env).__name__}.")
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise InputError(
            f"{name_of(env)} has actions {env.action_space}, but chary needs Discrete ones. "
            "Audit its rollouts as a table."
        )
    return name_of(env)


def make(name: str) -> gym.Env:
    try:
        for prefix, module in REGISTRARS.items():
            if name.startswith(prefix):
                importlib.import_module(module)
        return gym.make(name)
    except (gym.error.Error, ImportError) as error:
        raise InputError(f"Gymnasium cannot make {name!r}: {error}") from None


def _from_toy_text(core: Any, features: Any, options: dict[str, Any]) -> MDP:
    name, size, n_actions = options["name"], len(core.P), int(core.action_space.n)
    if getattr(core, "fickle_passenger", False):
        raise InputError(
            f"{name}'s fickle passenger is missing from its table of transitions. Make it with fickle_passenger=False."
        )
    if not hasattr(core, "initial_state_distrib"):
        raise InputError(f"{name} has a table P but no initial_state_distrib. Add that, or use from_step.")
    # A state that can only end again, for nothing, is terminal. Any other that an episode ends in (Taxi's, say) also
    # has a life of its own, so the ending becomes an extra state after the environment's.
    over = [
        all(end and target == s and not r for a in range(n_actions) for p, target, r, end in core.P[s][a] if p)
        for s in range(size)
    ]

    def step(state: int, action: int) -> list:
        return [(p, int(target), r, end and not over[target]) for p, target, r, end in core.P[state][action]]

    keys, moves, reward = explore(range(size), step, range(n_actions), 2 * size, name)
    origin = np.array([state for state, _ in keys])
    terminal = np.array([ended or over[state] for state, ended in keys])
    action_names, board = toy_text.names(core)
    problem = from_arrays(
        moves,
        reward=reward,
        features=_features(features, origin, terminal, size, n_actions),
        start=np.pad(core.initial_state_distrib, (0, len(keys) - size)),
        terminal=terminal,
        state_names=[str(state) + " (ended)" * ended for state, ended in keys],
        action_names=action_names,
        **options,
    )
    return replace(problem, boards=board and Described(origin, board), locate=lambda env: env.unwrapped.s)


def _features(features: Any, origin: np.ndarray, terminal: np.ndarray, size: int, n_actions: int) -> Any:
    def extended(what: str, values: Any) -> np.ndarray:
        array = floats(what, values)
        if array.shape[:1] != (size,):
            raise InputError(f"{what} has shape {array.shape}, but the environment has {size} states.")
        return array[origin]

    if callable(features):
        return tabulate(features, origin.tolist(), terminal, n_actions)
    if isinstance(features, Mapping):
        return {name: extended(f"feature {name!r}", values) for name, values in features.items()}
    return None if features is None else extended("features", features)
