"""Arrays to a problem. Every world passes through here, so this is where worlds are checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from chary.defaults import DISCOUNT
from chary.errors import MAX_MAGNITUDE, InputError, distribution, floats, number, suggestion, whole_number
from chary.problems.mdp import MDP
from chary.problems.naming import Naming
from chary.problems.problem import Problem
from chary.problems.sealed import Sealed
from chary.solver.dynamics import Dynamics, Rows

ROUNDING = 1e-5  # Rows this close to summing to 1 are renormalised: float32 is off by about 1e-7 an entry.
MAX_ENTRIES = 2**31 - 1
MAX_HORIZON = 1_000_000


def from_arrays(
    transitions: Any,
    *,
    reward: Any = None,
    features: Any = None,
    start: Any = 0,
    discount: float = DISCOUNT,
    horizon: int | None = None,
    terminal: Any = None,
    noop: int | str | None = None,
    state_names: Sequence[str] | None = None,
    action_names: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    true_reward: Any = None,
    name: str = "world",
) -> MDP:
    """A world from arrays. States keep their numbers.

    `transitions` holds probabilities [S,A,S], a sparse [S*A,S] matrix with row s*A+a, or integer successors [S,A].
    `reward` is [S] or [S,A]; `features` is [S,D], [S,A,D], or a mapping from name to [S] or [S,A]. Both are earned on
    acting in s. `start` is a state or a distribution. `terminal` is [S] booleans; such states are worth 0.
    """
    moves = _matrix(transitions)
    n_states = moves.shape[1]
    n_actions = moves.shape[0] // n_states
    live = ~_terminal(terminal, n_states)
    kept = np.repeat(live, n_actions)
    if isinstance(features, Mapping):
        features, feature_names = _stack(features, n_states, n_actions), list(features)
    values, per_state = _features(features, live, n_actions)
    actions = _names("action_names", action_names, n_actions)
    if state_names is not None and len(state_names) != n_states:
        raise InputError(f"state_names holds {len(state_names)} names, but there are {n_states} states.")
    rows = Rows(np.concatenate([[0], np.cumsum(live * n_actions)]))
    names = Naming(
        rows,
        row_action=np.tile(np.arange(n_actions, dtype=np.int32), live.sum()),
        states=range(n_states),
        actions=range(n_actions),
        state_names=state_names.tolist() if isinstance(state_names, np.ndarray) else state_names,
        action_names=actions,
    )
    dynamics = Dynamics(
        rows.offsets,
        transitions=_normalised(moves if live.all() else moves[kept], names),
        start=_start(start, n_states),
        discount=number("discount", discount, 0, 1),
        horizon=None if horizon is None else checked_horizon(horizon),
        noop=None if noop is None else action_index("noop", noop, actions or [str(a) for a in range(n_actions)]),
    )
    problem = MDP(
        name=name,
        names=names.changed(rows=dynamics),
        dynamics=dynamics,
        reward=_per_row("reward", np.zeros(n_states) if reward is None else reward, n_states, n_actions)[kept],
        features=values,
        per_state=per_state,
        feature_names=_names("feature_names", feature_names, values.shape[1])
        or tuple(f"feature {index}" for index in range(values.shape[1])),
        truth=None if true_reward is None else Sealed(_per_row("true_reward", true_reward, n_states, n_actions)[kept]),
    )
    check_magnitudes(problem)
    return problem


def action_index(what: str, action: Any, names: Sequence[str]) -> int:
    if isinstance(action, str):
        if action not in names:
            raise InputError(f"{what} is {action!r}, which is no action. {suggestion(action, names)}")
        return names.index(action)
    if whole_number(what, action) >= len(names):
        raise InputError(f"{what} is {action}, but the actions are numbered 0 to {len(names) - 1}.")
    return int(action)


def check_magnitudes(problem: Problem) -> None:
    """Rewards are finite, and features finite or undefined."""
    for row in np.flatnonzero(~(np.abs(problem.reward) <= MAX_MAGNITUDE))[:1]:
        raise InputError(f"The reward at {problem.names.row(row)} is {problem.reward[row]}; it must be finite.")
    huge = (problem.features > MAX_MAGNITUDE) | (problem.features < -MAX_MAGNITUDE)
    if huge.any():
        index, column = np.argwhere(huge)[0]
        place = f"state {problem.names.state(index)}" if problem.per_state else problem.names.row(index)
        raise InputError(
            f"{problem.name}: feature {problem.feature_names[column]!r} is {problem.features[index, column]} at "
            f"{place}. Give a finite number, or leave it undefined."
        )


def _matrix(transitions: Any) -> sparse.csr_array:
    if sparse.issparse(transitions):
        shape = transitions.shape
        if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
            raise InputError(f"Sparse transitions have shape {shape}, but must be [S*A, S].")
        moves = sparse.csr_array(transitions, dtype=np.float64, copy=True)
    else:
        array = floats("transitions", transitions)
        if array.size and array.ndim == 3 and array.shape[0] == array.shape[2]:
            moves = sparse.csr_array(array.reshape(-1, len(array)))
        elif array.size and array.ndim == 2:
            for state, action in np.argwhere(~((array >= 0) & (array < len(array)) & (array == array.round())))[:1]:
                raise InputError(
                    f"State {state}, action {action} leads to {array[state, action]:g}, but successors [S,A] must be "
                    f"states from 0 to {len(array) - 1}. Probabilities go in an [S,A,S] array."
                )
            entries = (np.ones(array.size), array.ravel().astype(np.int32), np.arange(array.size + 1))
            moves = sparse.csr_array(entries, shape=(array.size, len(array)))
        else:
            raise InputError(f"transitions have shape {array.shape}, but must be [S,A,S], [S,A], or sparse [S*A,S].")
    if moves.nnz > MAX_ENTRIES:
        raise InputError(f"transitions have {moves.nnz:,} entries; the limit is {MAX_ENTRIES:,}.")
    moves.indices, moves.indptr = sparse.safely_cast_index_arrays(moves, np.int32)
    return moves


def _normalised(moves: sparse.csr_array, names: Naming) -> sparse.csr_array:
    for entry in np.flatnonzero(~((moves.data >= 0) & (moves.data < np.inf)))[:1]:
        row = int(np.searchsorted(moves.indptr, entry, side="right")) - 1
        raise InputError(f"A transition from {names.row(row)} has probability {moves.data[entry]}.")
    moves.sum_duplicates()
    moves.eliminate_zeros()
    sums = moves @ np.ones(moves.shape[1])
    for row in np.flatnonzero(np.abs(sums - 1) > ROUNDING)[:1]:
        raise InputError(
            f"The transitions from {names.row(row)} sum to {sums[row]:.6g}, not 1. "
            "To end an episode, lead to a terminal state."
        )
    moves.data /= np.repeat(sums, np.diff(moves.indptr))
    return moves


def _terminal(terminal: Any, n_states: int) -> np.ndarray:
    flags = np.zeros(n_states) if terminal is None else floats("terminal", terminal)
    if flags.shape != (n_states,) or not np.isin(flags, (0, 1)).all():
        raise InputError(f"terminal must hold one boolean for each of the {n_states} states.")
    return flags == 1


def _per_row(what: str, value: Any, n_states: int, n_actions: int) -> np.ndarray:
    array = floats(what, value)
    if array.shape not in ((n_states,), (n_states, n_actions)):
        raise InputError(f"{what} has shape {array.shape}, but must be ({n_states},) or ({n_states}, {n_actions}).")
    return array.ravel() if array.ndim == 2 else np.repeat(array, n_actions)


def _stack(features: Mapping[str, Any], n_states: int, n_actions: int) -> np.ndarray | None:
    arrays = {f"feature {name!r}": floats(f"feature {name!r}", value) for name, value in features.items()}
    if all(array.shape == (n_states,) for array in arrays.values()):
        return np.column_stack(list(arrays.values())) if arrays else None
    columns = [_per_row(what, array, n_states, n_actions) for what, array in arrays.items()]
    return np.column_stack(columns).reshape(n_states, n_actions, -1)


def _features(features: Any, live: np.ndarray, n_actions: int) -> tuple[np.ndarray, bool]:
    array = np.zeros((len(live), 0)) if features is None else floats("features", features)
    if array.ndim == 2 and len(array) == len(live):
        array[~live] = 0  # Nothing is earned there, whatever the user put.
        return array, True
    if array.ndim == 3 and array.shape[:2] == (len(live), n_actions):
        return (array if live.all() else array[live]).reshape(live.sum() * n_actions, array.shape[2]), False
    raise InputError(
        f"features have shape {array.shape}, but must be ({len(live)}, D) or ({len(live)}, {n_actions}, D)."
    )


def _start(start: Any, n_states: int) -> np.ndarray:
    if np.ndim(start):
        return distribution("start", start, n_states)
    if whole_number("start", start) >= n_states:
        raise InputError(f"start is {start}, but the states are numbered 0 to {n_states - 1}.")
    return (np.arange(n_states) == start).astype(float)


def checked_horizon(horizon: Any) -> int:
    if whole_number("horizon", horizon, 1) > MAX_HORIZON:
        raise InputError(f"horizon is {horizon:,}; the limit is {MAX_HORIZON:,}. Leave it out for no horizon.")
    return int(horizon)


def _names(what: str, names: Sequence[str] | None, size: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    words = tuple(map(str, names))
    if len(words) != size or len(set(words)) != size:
        raise InputError(f"{what} must hold {size} different names, but holds {len(set(words))}.")
    return words
