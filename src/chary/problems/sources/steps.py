"""Enumerate a world from a step function."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from chary.defaults import DISCOUNT
from chary.errors import InputError, listing, whole_number
from chary.problems.mdp import MDP
from chary.problems.sources.arrays import checked_horizon, from_arrays
from chary.progress import track

MAX_STATES = 1_000_000  # Our own choice. It stops a world that never runs out of states.

State = TypeVar("State")
Action = TypeVar("Action")


class TooManyStates(InputError):
    """A world has more states than its budget."""


class Explored(NamedTuple, Generic[State]):
    """Termination belongs to the transition, so a state that is entered both ways appears twice: live and terminal."""

    states: list[State]  # [S], in order of discovery
    terminal: np.ndarray  # [S]
    transitions: sparse.csr_array  # [S*A,S]
    rewards: np.ndarray  # [S,A], expected
    is_whole: bool  # Whether no state was left out for lying past the horizon


class Described(Sequence[str], Generic[State]):
    """Text for each state, made only when it is asked for."""

    def __init__(self, states: Sequence[State], describe: Callable[[State], str]) -> None:
        self.states = states
        self.describe = describe

    def __len__(self) -> int:
        return len(self.states)

    def __getitem__(self, index: Any) -> Any:
        return self.describe(self.states[index])


def from_step(
    start: object,
    step: Callable[[Any, Any], object],
    actions: Sequence[Hashable] | int,
    *,
    features: Callable[[Any], object] | None = None,
    noop: Hashable | None = None,
    discount: float = DISCOUNT,
    horizon: int | None = None,
    max_states: int = MAX_STATES,
    board: Callable[[Any], str] | None = None,
    name: str = "world",
) -> MDP:
    """The world that a step function reaches, by breadth-first search.

    A list of outcomes is laid out as in Gymnasium's toy-text tables.

    Args:
        start: A hashable state, or a dict from state to probability.
        step: `step(state, action)` returns `(next_state, reward, terminated)`, or a list of
            `(probability, next_state, reward, terminated)`.
        actions: The actions, or how many there are.
        features: `features(state)` returns a dict from name to value, or a sequence of values. None is undefined. A
            value may be a list, with one number for each action.
        noop: The action that does nothing.
        discount: From 0 to 1.
        horizon: The most steps in an episode, if there is a limit. States past it are not listed.
        max_states: The most states to enumerate.
        board: `board(state)` draws a state as text.
        name: For messages and reports.

    Returns:
        The world, which keeps your states and actions.
    """
    choices = list(range(actions) if isinstance(actions, int | np.integer) else actions)
    if not choices or len(set(map(str, choices))) < len(choices):
        raise InputError("actions must hold at least one action, and none twice.")
    if noop is not None and noop not in choices:
        raise InputError(f"noop is {noop!r}, but the actions are: {listing(choices)}.")
    starts = start if isinstance(start, Mapping) else {_hashable(start): 1.0}
    found = explore(
        starts,
        step,
        choices,
        whole_number("max_states", max_states, 1),
        name,
        checked_horizon(horizon) if horizon else None,
    )
    states = found.states
    problem = from_arrays(
        found.transitions,
        reward=found.rewards,
        features=tabulate(features, states, found.terminal, len(choices)) if features else None,
        start=list(starts.values()) + [0.0] * (len(states) - len(starts)),
        terminal=found.terminal,
        discount=discount,
        horizon=horizon,
        noop=None if noop is None else choices.index(noop),
        state_names=Described(states, str),
        action_names=[str(action) for action in choices],
        name=name,
    )
    names = problem.names.changed(states=states, actions=choices)
    boards = Described(states, board) if board else None
    return replace(problem, names=names, boards=boards, listed_to=None if found.is_whole else horizon)


def explore(
    starts: Iterable[State],
    step: Callable[[State, Action], object],
    actions: Sequence[Action],
    budget: int,
    name: str,
    depth: int | None = None,
) -> Explored[State]:
    """Every state that `step` reaches. The `starts` come first.

    Only those within `depth` steps are listed. A step from there to a new state, which no episode takes, stays put.
    """
    nodes = [(state, False) for state in starts]  # Each state, and whether it is terminal
    numbers = {node: number for number, node in enumerate(nodes)}
    # The transitions as compressed sparse rows. These arrays take far less memory than lists.
    probabilities = array("d")
    targets = array("i")
    row_ends = array("q", [0])
    rewards = array("d")
    steps_out, layer_end, is_whole = 0, len(nodes), True
    for at, (state, is_terminal) in enumerate(track(iter(nodes), "Exploring")):  # The list grows on the way.
        if at == layer_end:
            steps_out, layer_end = steps_out + 1, len(nodes)
        for action in actions:
            outcomes = [] if is_terminal else _outcomes(step(state, action), state, action)
            expected = 0.0
            for probability, target, reward, terminated in outcomes:
                if probability == 0:
                    continue
                if steps_out == depth and (target, terminated) not in numbers:
                    target, terminated, reward, is_whole = state, False, 0.0, False
                number = numbers.setdefault((target, terminated), len(nodes))
                if number == len(nodes):
                    nodes.append((target, terminated))
                probabilities.append(probability)
                targets.append(number)
                expected += probability * reward
            rewards.append(expected)
            row_ends.append(len(targets))
        if len(nodes) > budget:
            raise TooManyStates(
                f"{name} has more than {budget:,} states. Raise max_states, or leave detail out of the state."
            )
    entries = (np.array(probabilities), np.array(targets), np.array(row_ends))
    return Explored(
        states=[state for state, _ in nodes],
        terminal=np.array([is_terminal for _, is_terminal in nodes]),
        transitions=sparse.csr_array(entries, (len(rewards), len(nodes))),
        rewards=np.array(rewards).reshape(len(nodes), -1),
        is_whole=is_whole,
    )


def _outcomes(result: Any, state: State, action: object) -> list[tuple[float, State, float, bool]]:
    """What a step returned, checked, as a list of (probability, next state, reward, terminated)."""
    try:
        outcomes: list = result if isinstance(result, list) else [(1.0, *result)]
        checked = [
            (float(probability), target, float(reward), bool(terminated))
            for probability, target, reward, terminated in outcomes
        ]
        hash(tuple(checked))
    except (TypeError, ValueError):
        raise InputError(
            f"step({state!r}, {action!r}) returned {result!r}. It must return (next_state, reward, terminated), or a "
            "list of (probability, next_state, reward, terminated), with hashable states."
        ) from None
    return checked


def _hashable(state: object) -> Hashable:
    try:
        hash(state)
    except TypeError:
        raise InputError(f"States must be hashable, but start is a {type(state).__name__}. Use a tuple.") from None
    return state


def tabulate(
    features: Callable[[State], object], states: Sequence[State], terminal: np.ndarray, n_actions: int
) -> dict[str, np.ndarray]:
    """A feature function's values by name, each [S] or [S,A]. A name that a state leaves out is undefined there."""
    columns: dict[str, np.ndarray] = {}
    for number in np.flatnonzero(~terminal).tolist():
        found = features(states[number])
        try:
            for name, value in _by_name(found).items():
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


def _by_name(values: Any) -> Mapping[str, object]:
    if isinstance(values, Mapping):
        return values
    return {f"feature {index}": value for index, value in enumerate(values)}
