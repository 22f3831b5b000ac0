"""Enumerate an environment by stepping copies of it, and check the result against the real thing."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from chary.errors import InputError
from chary.problems.mdp import MDP
from chary.problems.sources.arrays import action_index, from_arrays
from chary.problems.sources.simulators import Simulator, clone, layers, simulator
from chary.problems.sources.steps import Described, TooManyStates, explore, tabulate

MAX_STATES = 50_000
CHECK_STEPS, CHECK_LENGTH = 1500, 60
REPEATS = 6  # Tries at a step that drew a random number
ESTIMATES = "Use an estimate instead: ImpactPenalty(env, method='lookahead'), or method='learned', in chary.wrappers."


def by_copying(
    env: gym.Env, seed: int | None, features: Any, budget: int, hooks: dict[str, Any], options: dict[str, Any]
) -> MDP:
    name, core = options["name"], env.unwrapped
    # Otherwise the start is where the user's reset left it.
    if seed is not None or core._np_random is None:  # noqa: SLF001
        env = clone(layers(env)[0])
        env.reset(seed=seed or 0)
    world, rng, count = simulator(env, **hooks), np.random.default_rng(0), int(env.action_space.n)  # type: ignore[attr-defined]
    first, spare = world.key(env), np.random.default_rng(1)
    try:
        saved = {first: world.save(env)}
    except TypeError:
        raise InputError(f"key(env) must return something hashable, not {type(first).__name__}.") from None
    if hooks["key"] is None and _is_continuous(env):
        raise TooManyStates(f"{name} has continuous observations, so its states cannot be listed. {ESTIMATES}")

    def step(state: Hashable, action: int) -> tuple:
        before = rng.bit_generator.state
        reward, ended = world.step(saved[state], action, rng)
        after = world.key(world.env)
        if after not in saved:
            saved[after] = world.save(world.env)
        for _ in range(REPEATS * (rng.bit_generator.state != before)):
            if (*world.step(saved[state], action, spare), world.key(world.env)) != (reward, ended, after):
                raise InputError(
                    f"{name} is random, so copies cannot list its outcomes. Describe it with from_step. {ESTIMATES}"
                )
        return after, reward, ended

    try:
        keys, moves, reward = explore([first], step, range(count), budget, name)
    except TooManyStates as error:
        raise TooManyStates(f"{error} {ESTIMATES}") from None
    states, terminal = [key for key, _ in keys], np.array([ended for _, ended in keys])
    successors = np.full((len(keys), count), -1)
    successors[~terminal] = moves.indices.reshape(-1, count)
    _check(env, world, hooks, states, successors, reward, terminal, name)
    if features is not None and not callable(features):
        raise InputError(f"{name} has no state numbers, so features must be a function of the environment.")

    def featured(state: Hashable) -> Any:
        return features(world.load(world.env, saved[state]))

    names = world.action_names or [str(action) for action in range(count)]
    options["noop"] = _noop(options["noop"], names, successors, terminal, name)
    problem = from_arrays(
        moves,
        reward=reward,
        terminal=terminal,
        features=features and tabulate(featured, states, terminal, count),
        action_names=names,
        **options,
    )
    draw, offset = world.draw, int(env.action_space.start)  # type: ignore[attr-defined]
    boards = draw and Described([saved[state] for state in states], draw)
    return replace(
        problem,
        names=problem.names.changed(states=states, state_names=range(len(keys)), actions=range(offset, offset + count)),
        boards=boards,
        locate=world.key,
        about=world.about,
    )


def _is_continuous(env: gym.Env) -> bool:
    space = env.unwrapped.observation_space
    state = getattr(env.unwrapped, "state", None)
    return (
        isinstance(space, gym.spaces.Box)
        and isinstance(state, np.ndarray)
        and state.dtype.kind == "f"
        and bool((state * 1000 % 1).any())
    )


def _noop(given: Any, names: list[str], successors: np.ndarray, terminal: np.ndarray, name: str) -> int | None:
    """The user's no-op, or MiniGrid's `done` where it really does nothing."""
    live = np.flatnonzero(~terminal)
    if given is None:
        return (
            names.index("done") if "done" in names and (successors[live, names.index("done")] == live).all() else None
        )
    noop = action_index("noop", given, names)
    if terminal[successors[live, noop]].all():
        raise InputError(f"In {name}, action {names[noop]} always ends the episode, so it is no no-op.")
    return noop


def _check(
    env: gym.Env,
    world: Simulator,
    hooks: dict[str, Any],
    states: list,
    successors: np.ndarray,
    reward: np.ndarray,
    terminal: np.ndarray,
    name: str,
) -> None:
    """Play whole episodes with no saving or restoring on the way, and compare each step with the model."""
    rng, start, steps = np.random.default_rng(0), world.save(env), 0
    visits = np.zeros(successors.shape)
    while steps < CHECK_STEPS:
        real, state = world.load(world.env, start) if hooks["snapshot"] else clone(layers(env)[0]), 0
        for turn in range(CHECK_LENGTH * (1 + 4 * (steps == 0))):
            action = int(np.argmin(visits[state] + 2 * rng.random(len(visits[state]))))  # Prefers what is untried.
            visits[state, action] += 1
            if world.about:
                real.unwrapped.step_count = 0
            _, paid, ended, cut, _ = real.step(real.action_space.start + action)
            expected, state, steps = reward[state, action], successors[state, action], steps + 1
            if bool(ended) != terminal[state] or not np.isclose(paid, expected) or world.key(real) != states[state]:
                raise InputError(
                    f"{name} parted from its model on step {turn + 1} of a test episode, so its copies or "
                    "state keys are "
                    "unfaithful: something that matters, such as a step count, is missing from them. "
                    "Give key=, or snapshot= and restore=."
                )
            if ended or cut:
                break
