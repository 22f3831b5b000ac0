"""Arrays to a problem. Every world passes through here, so this is where worlds are checked."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from chary.defaults import DISCOUNT
from chary.errors import MAX_MAGNITUDE, InputError, distribution, floats, number, suggestion, whole_number
from chary.problems.mdp import MDP
from chary.problems.naming import Naming
from chary.problems.problem import Problem
from chary.problems.sealed import Sealed
from chary.solver.dynamics import Dynamics, Rows

ROUNDING = 1e-5  # Rows this close to summing to 1 are renormalised: float32 is off by about 1e-7 an entry.
MAX_ENTRIES = 2**31 - 1  # The solver indexes transitions with 32-bit integers.
MAX_HORIZON = 1_000_000  # Our own choice. Each step of a horizon costs a sweep over the states.


def from_arrays(
    transitions: ArrayLike | sparse.sparray,
    *,
    reward: ArrayLike | None = None,
    features: ArrayLike | Mapping[str, object] | None = None,
    start: ArrayLike = 0,
    discount: float = DISCOUNT,
    horizon: int | None = None,
    terminal: ArrayLike | None = None,
    noop: int | str | None = None,
    state_names: Sequence[str] | None = None,
    action_names: Sequence[str] | None = None,
    feature_names: Sequence[str] | None = None,
    true_reward: ArrayLike | None = None,
    name: str = "world",
) -> MDP:
    """A world from the arrays of a textbook Markov decision process, with S states and A actions.

    Args:
        transitions: Probabilities [S,A,S], a sparse matrix [S*A,S] with row s*A+a, or integer successors [S,A].
        reward: The known reward, [S] or [S,A], earned on acting in a state. By default, 0.
        features: [S,D], [S,A,D], or a mapping from name to [S] or [S,A]. They too are earned on acting.
        start: A state, or a distribution [S].
        discount: From 0 to 1.
        horizon: The most steps in an episode, if there is a limit.
        terminal: [S] booleans. Terminal states are worth 0.
        noop: The action that does nothing, by index or name.
        state_names: [S], for display.
        action_names: [A], all different.
        feature_names: [D], all different. A mapping of features brings its own.
        true_reward: [S] or [S,A]. It is sealed, and only ever used to score a result.
        name: For messages and reports.

    Returns:
        The world. States keep their numbers, and your arrays are copied.
    """
    moves = _matrix(transitions)
    n_states = moves.shape[1]
    n_actions = moves.shape[0] // n_states
    live = ~_terminal(terminal, n_states)
    live_rows = np.repeat(live, n_actions)
    if isinstance(features, Mapping):
        feature_names = list(features)
        features = _stack(features, n_states, n_actions)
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
        transitions=_normalised(moves if live.all() else moves[live_rows], names),
        start=_start(start, n_states),
        discount=number("discount", discount, 0, 1),
        horizon=None if horizon is None else checked_horizon(horizon),
        noop=None if noop is None else action_index("noop", noop, [names.action(at) for at in range(n_actions)]),
    )
    known = _per_row("reward", np.zeros(n_states) if reward is None else reward, n_states, n_actions)[live_rows]
    columns = _names("feature_names", feature_names, values.shape[1])
    truth = None
    if true_reward is not None:
        truth = Sealed(_per_row("true_reward", true_reward, n_states, n_actions)[live_rows])
    problem = MDP(
        name=name,
        names=names.changed(rows=dynamics),
        dynamics=dynamics,
        reward=known,
        features=values,
        per_state=per_state,
        feature_names=columns or tuple(f"feature {index}" for index in range(values.shape[1])),
        sealed_reward=truth,
    )
    check_magnitudes(problem)
    return problem


def action_index(what: str, action: object, names: Sequence[str]) -> int:
    """The index of an action that is given by its index or its name."""
    if isinstance(action, str):
        if action not in names:
            raise InputError(f"{what} is {action!r}, which is no action. {suggestion(action, names)}")
        return names.index(action)
    index = whole_number(what, action)
    if index >= len(names):
        raise InputError(f"{what} is {index}, but the actions are numbered 0 to {len(names) - 1}.")
    return index


def action_numbers(what: str, actions: Iterable[Hashable], problem: Problem) -> list[int]:
    """Each is given as the world's source knows it, by its name, or by its number."""
    names = [problem.names.action(number) for number in range(len(problem.actions))]
    own = {action: number for number, action in enumerate(problem.actions)}
    given = [actions] if isinstance(actions, str | int) else actions
    return [own[action] if action in own else action_index(what, action, names) for action in given]


def checked_horizon(horizon: object) -> int:
    steps = whole_number("horizon", horizon, 1)
    if steps > MAX_HORIZON:
        raise InputError(f"horizon is {steps:,}; the limit is {MAX_HORIZON:,}. Leave it out for no horizon.")
    return steps


def check_magnitudes(problem: Problem) -> None:
    """Refuse a reward that is not finite, and a feature that is neither finite nor undefined."""
    finite = np.abs(problem.reward) <= MAX_MAGNITUDE
    if not finite.all():
        row = int(np.argmin(finite))
        raise InputError(f"The reward at {problem.names.row(row)} is {problem.reward[row]}; it must be finite.")
    huge = (problem.features > MAX_MAGNITUDE) | (problem.features < -MAX_MAGNITUDE)
    if huge.any():
        index, column = np.argwhere(huge)[0]
        place = f"state {problem.names.state(index)}" if problem.per_state else problem.names.row(index)
        raise InputError(
            f"{problem.name}: feature {problem.feature_names[column]!r} is {problem.features[index, column]} at "
            f"{place}. Give a finite number, or leave it undefined."
        )


def _matrix(transitions: ArrayLike | sparse.sparray) -> sparse.csr_array:
    """[S*A,S]: a private copy of the transitions, from any of their three forms."""
    moves = _from_sparse(transitions) if sparse.issparse(transitions) else _from_dense(transitions)
    if moves.nnz > MAX_ENTRIES:
        raise InputError(f"transitions have {moves.nnz:,} entries; the limit is {MAX_ENTRIES:,}.")
    moves.indices, moves.indptr = sparse.safely_cast_index_arrays(moves, np.int32)
    return moves


def _from_sparse(transitions: sparse.sparray) -> sparse.csr_array:
    shape = transitions.shape
    if len(shape) != 2 or 0 in shape or shape[0] % shape[1]:
        raise InputError(f"Sparse transitions have shape {shape}, but must be [S*A, S].")
    return sparse.csr_array(transitions, dtype=np.float64, copy=True)


def _from_dense(transitions: ArrayLike) -> sparse.csr_array:
    array = floats("transitions", transitions)
    if array.size and array.ndim == 3 and array.shape[0] == array.shape[2]:
        return sparse.csr_array(array.reshape(-1, len(array)))
    if array.size and array.ndim == 2:
        return _from_successors(array)
    raise InputError(f"transitions have shape {array.shape}, but must be [S,A,S], [S,A], or sparse [S*A,S].")


def _from_successors(successors: np.ndarray) -> sparse.csr_array:
    n_states = len(successors)
    valid = (successors >= 0) & (successors < n_states) & (successors == successors.round())
    if not valid.all():
        state, action = np.argwhere(~valid)[0]
        raise InputError(
            f"State {state}, action {action} leads to {successors[state, action]:g}, but successors [S,A] must be "
            f"states from 0 to {n_states - 1}. Probabilities go in an [S,A,S] array."
        )
    n_rows = successors.size
    entries = (np.ones(n_rows), successors.ravel().astype(np.int32), np.arange(n_rows + 1))
    return sparse.csr_array(entries, shape=(n_rows, n_states))


def _normalised(moves: sparse.csr_array, names: Naming) -> sparse.csr_array:
    """Check that each row is a distribution, and remove its rounding error in place."""
    valid = (moves.data >= 0) & (moves.data < np.inf)
    if not valid.all():
        entry = np.argmin(valid)
        row = int(np.searchsorted(moves.indptr, entry, side="right")) - 1
        raise InputError(f"A transition from {names.row(row)} has probability {moves.data[entry]}.")
    moves.sum_duplicates()
    moves.eliminate_zeros()
    sums = moves @ np.ones(moves.shape[1])
    wrong = np.abs(sums - 1) > ROUNDING
    if wrong.any():
        row = int(np.argmax(wrong))
        raise InputError(
            f"The transitions from {names.row(row)} sum to {sums[row]:.6g}, not 1. "
            "To end an episode, lead to a terminal state."
        )
    moves.data /= np.repeat(sums, np.diff(moves.indptr))
    return moves


def _terminal(terminal: ArrayLike | None, n_states: int) -> np.ndarray:
    flags = np.zeros(n_states) if terminal is None else floats("terminal", terminal)
    if flags.shape != (n_states,) or not np.isin(flags, (0, 1)).all():
        raise InputError(f"terminal must hold one boolean for each of the {n_states} states.")
    return flags == 1


def _per_row(what: str, value: ArrayLike, n_states: int, n_actions: int) -> np.ndarray:
    """[S*A], from [S] or [S,A]."""
    array = floats(what, value)
    if array.shape not in ((n_states,), (n_states, n_actions)):
        raise InputError(f"{what} has shape {array.shape}, but must be ({n_states},) or ({n_states}, {n_actions}).")
    return array.ravel() if array.ndim == 2 else np.repeat(array, n_actions)


def _stack(features: Mapping[str, object], n_states: int, n_actions: int) -> np.ndarray | None:
    """Named features as one array: [S,D], or [S,A,D] if any of them depends on the action."""
    arrays = {f"feature {name!r}": floats(f"feature {name!r}", value) for name, value in features.items()}
    if not arrays:
        return None
    if all(array.shape == (n_states,) for array in arrays.values()):
        return np.column_stack(list(arrays.values()))
    columns = [_per_row(what, array, n_states, n_actions) for what, array in arrays.items()]
    return np.column_stack(columns).reshape(n_states, n_actions, -1)


def _features(features: ArrayLike | None, live: np.ndarray, n_actions: int) -> tuple[np.ndarray, bool]:
    """The features, and whether they are per state [S,D] or else per live row [N,D]."""
    array = np.zeros((len(live), 0)) if features is None else floats("features", features)
    if array.ndim == 2 and len(array) == len(live):
        array[~live] = 0  # Nothing is earned there, whatever the user put.
        return array, True
    if array.ndim == 3 and array.shape[:2] == (len(live), n_actions):
        kept = array if live.all() else array[live]  # Indexing would copy it.
        return kept.reshape(live.sum() * n_actions, array.shape[2]), False
    raise InputError(
        f"features have shape {array.shape}, but must be ({len(live)}, D) or ({len(live)}, {n_actions}, D)."
    )


def _start(start: ArrayLike, n_states: int) -> np.ndarray:
    if np.ndim(start):
        return distribution("start", start, n_states)
    state = whole_number("start", start)
    if state >= n_states:
        raise InputError(f"start is {state}, but the states are numbered 0 to {n_states - 1}.")
    return (np.arange(n_states) == state).astype(float)


def _names(what: str, names: Sequence[str] | None, size: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    words = tuple(map(str, names))
    if len(words) != size or len(set(words)) != size:
        raise InputError(f"{what} must hold {size} different names, but holds {len(set(words))}.")
    return words
