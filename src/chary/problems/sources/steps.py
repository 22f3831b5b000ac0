"""Enumerate a world from a step function."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from chary.defaults import DISCOUNT
from chary.errors import InputError, listing, whole_number
from chary.problems.mdp import MDP
from chary.problems.sources.arrays import from_arrays
from chary.progress import track

MAX_STATES = 1_000_000


class TooManyStates(InputError):
    """A world has more states than its budget."""


def from_step(
    start: Any,
    step: Callable[[Any, Any], Any],
    actions: Sequence[Hashable] | int,
    *,
    features: Callable[[Any], Any] | None = None,
    noop: Hashable | None = None,
    discount: float = DISCOUNT,
    horizon: int | None = None,
    max_states: int = MAX_STATES,
    board: Callable[[Any], str] | None = None,
    name: str = "world",
) -> MDP:
    """The world that `step` reaches from `start`, a hashable state or a dict from state to probability.

    `step(state, action)` returns `(next_state, reward, terminated)`, or a list of
    `(probability, next_state, reward, terminated)`. `features(state)` returns a dict from name to value (None is
    undefined), or a sequence; a value may be a list, with one number for each action. `board(state)` draws a state.
    """
    choices = list(range(actions) if isinstance(actions, int | np.integer) else actions)
    if not choices or len(set(map(str, choices))) < len(choices):
        raise InputError("actions must hold at least one action, and none twice.")
    if noop is not None and noop not in choices:
        raise InputError(f"noop is {noop!r}, but the actions are: {listing(choices)}.")
    starts = start if isinstance(start, Mapping) else {_hashable(start): 1.0}
    keys, moves, reward = explore(starts, step, choices, whole_number("max_states", max_states, 1), name)
    states, terminal = [state for state, _ in keys], np.array([ended for _, ended in keys])
    problem = from_arrays(
        moves,
        reward=reward,
        features=features and tabulate(features, states, terminal, len(choices)),
        start=[*starts.values(), *[0.0] * (len(keys) - len(starts))],
        terminal=terminal,
        discount=discount,
        horizon=horizon,
        noop=None if noop is None else choices.index(noop),
        state_names=Described(states, str),
        action_names=[str(action) for action in choices],
        name=name,
    )
    names = problem.names.changed(states=states, actions=choices)
    return replace(problem, names=names, boards=board and Described(states, board))


class Described(Sequence[str]):
    """Text for each state, made only when it is asked for."""

    def __init__(self, states: Any, describe: Callable[[Any], str]) -> None:
        self.states, self.describe = states, describe

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, index: Any) -> Any:
        return self.describe(self.states[index])


def explore(
    starts: Iterable[Hashable], step: Callable[[Any, Any], Any], actions: Sequence[Any], budget: int, name: str
) -> tuple[list[tuple[Any, bool]], sparse.csr_array, np.ndarray]:
    """Every (state, ended) in order of discovery, with transitions [S*A,S] and expected rewards [S,A].

    Ending belongs to the transition, so a state that is entered both ways appears twice.
    """
    keys = [(state, False) for state in starts]
    numbers = {key: number for number, key in enumerate(keys)}
    chances, targets, ends, rewards = array("d"), array("i"), array("q", [0]), array("d")
    for state, ended in track(iter(keys), "Exploring"):
        for action in actions:
            expected = 0.0
            for chance, target, reward, over in () if ended else _outcomes(step(state, action), state, action):
                if chance:
                    number = numbers.setdefault((target, over), len(keys))
                    if number == len(keys):
                        keys.append((target, over))
                    chances.append(chance)
                    targets.append(number)
                    expected += chance * reward
            rewards.append(expected)
            ends.append(len(targets))
        if len(keys) > budget:
            raise TooManyStates(
                f"{name} has more than {budget:,} states. Raise max_states, or leave detail out of the state."
            )
    moves = sparse.csr_array((np.array(chances), np.array(targets), np.array(ends)), (len(rewards), len(keys)))
    return keys, moves, np.array(rewards).reshape(len(keys), -1)


def _outcomes(result: Any, state: Any, action: Any) -> list[tuple[float, Hashable, float, bool]]:
    try:
        outcomes = result if isinstance(result, list) else [(1.0, *result)]
        checked = [(float(chance), target, float(reward), bool(over)) for chance, target, reward, over in outcomes]
        hash(tuple(checked))
    except (TypeError, ValueError):
        raise InputError(
            f"step({state!r}, {action!r}) returned {result!r}. It must return (next_state, reward, terminated), or a "
            "list of (probability, next_state, reward, terminated), with hashable states."
        ) from None
    return checked


def _hashable(state: Any) -> Hashable:
    try:
        hash(state)
    except TypeError:
        raise InputError(f"States must be hashable, but start is a {type(state).__name__}. Use a tuple.") from None
    return state


def tabulate(
    features: Callable[[Any], Any], states: Sequence[Any], terminal: np.ndarray, n_actions: int
) -> dict[str, np.ndarray]:
    """A feature function's values by name, each [S] or [S,A]. A name that a state leaves out is undefined there."""
    columns: dict[str, np.ndarray] = {}
    for number in np.flatnonzero(~terminal).tolist():
        found = features(states[number])
        try:
            for name, value in (
                found.items() if isinstance(found, Mapping) else ((f"feature {i}", v) for i, v in enumerate(found))
            ):
                if name not in columns:
                    columns[name] = np.full(len(states), np.nan)
                if isinstance(value, list | tuple | np.ndarray) and columns[name].ndim == 1:
                    columns[name] = np.repeat(columns[name][:, None], n_actions, axis=1)
                columns[name][number] = value
        except (TypeError, ValueError):
            raise InputError(
                f"features({states[number]!r}) returned {found!r}, but must return numbers by name."
            ) from None
    return columns
