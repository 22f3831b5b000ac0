"""What each action is compared with: waiting one step, having waited from the start, or the start itself."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csr_array

from chary.errors import InputError
from chary.guards.impact.design import Design
from chary.guards.impact.endings import with_heirs
from chary.guards.impact.measures import Deviation, deviation
from chary.problems.mdp import MDP
from chary.solver.chains import chooser
from chary.solver.reach import graph_of

# Of a state and a baseline state, and of a row and a time. It bounds memory, and is our own choice.
MAX_PAIRS = 20_000_000
ROUNDING = 1e-12  # In a sum of differences between probabilities


class RowImpacts(NamedTuple):
    rows: np.ndarray  # [T,N]: the impact of each row at each time. T is 1 unless the baseline is inaction.
    errors: np.ndarray  # [T,N]: standard errors
    loop: int  # After the last time, the baseline repeats from this one.


def idle_policy(
    problem: MDP, idle: Callable[[Any], Hashable] | Sequence[Hashable] | Mapping[int, Hashable] | np.ndarray | None
) -> np.ndarray:
    """[S] rows: the no-op, or the user's baseline policy, as a function of the state or one action for each state."""
    if idle is None:
        rows = problem.idle_rows()
        if rows is None:
            raise InputError(
                f"{problem.name} has no no-op. Name one (noop=, --noop), or give a baseline policy (idle=)."
            )
        return rows
    numbers = {action: at for at, action in enumerate(problem.actions)}
    numbers |= {name: at for at, name in enumerate(problem.names.action_names or ())}
    rows = np.full(problem.n_states, -1)
    for state in np.flatnonzero(~problem.terminal).tolist():
        try:
            action = idle(problem.states[state]) if callable(idle) else idle[state]
            rows[state] = problem.offsets[state] + numbers[action]
        except (KeyError, IndexError, TypeError):
            raise InputError(
                f"The baseline policy gives no valid action in state {problem.names.state(state)}."
            ) from None
    return rows


def impacts(
    problem: MDP, design: Design, idle: np.ndarray, paid: np.ndarray, auxiliary: ArrayLike | None = None
) -> RowImpacts:
    """The impact of every row, given the baseline's rows `idle` [S] and the entries that are `paid` endings."""
    comparer = _Comparer(problem, design, idle, paid, auxiliary)
    if design.baseline == "stepwise":
        return _against_one_step(comparer, idle)
    if design.baseline == "inaction":
        return _against_states(comparer, *_states_while_waiting(problem, comparer.wait))
    return _against_states(comparer, [np.flatnonzero(problem.start)], loop=0)


class _Comparer:
    """Sets one distribution against another, by a design. It keeps the dynamics over S states and E heirs."""

    def __init__(
        self, problem: MDP, design: Design, idle: np.ndarray, paid: np.ndarray, auxiliary: ArrayLike | None
    ) -> None:
        self.problem = problem
        self.design = design
        self.paid = paid
        self.auxiliary = auxiliary
        self.moves, self.heirs = with_heirs(problem, np.zeros_like(paid) if design.published else paid)
        self.size = self.moves.shape[1]
        n_heirs = self.heirs.shape[0]
        live = sparse.vstack([chooser(problem.dynamics, idle) @ self.moves, csr_array((n_heirs, self.size))], "csr")
        absorbing = np.append(problem.terminal, np.ones(n_heirs))
        self.wait = live + sparse.diags_array(absorbing, format="csr")  # [S+E,S+E]: one step of the baseline

    def outcomes(self, instead: csr_array) -> csr_array:
        """[N,S+E]: where each row leads. A published design has no heirs, so a paid ending counts as `instead`."""
        if not (self.design.published and self.paid.any()):
            return self.moves
        free = self.problem.transitions.copy()
        free.data *= self.paid
        return self.moves - free + sparse.diags_array(free.sum(axis=1)) @ instead

    def compare(self, actual: csr_array, base: csr_array, owners: np.ndarray) -> Deviation:
        """As `deviation`, after the rollout."""
        for _ in range(self.design.rollout):
            actual = actual @ self.wait
            base = base @ self.wait
        if not self.design.published and self.design.measure == "reachability":
            # What can be undone costs nothing, or a long walk would cost more than its goal is worth.
            forgiven = self._reversible(actual, base).astype(float)
            actual = sparse.diags_array(1 - forgiven) @ actual + sparse.diags_array(forgiven) @ base
        return deviation(self.problem, self.design, actual, base, owners, self.heirs, self.auxiliary)

    def _reversible(self, actual: csr_array, base: csr_array) -> np.ndarray:
        """[M]: whether both sides stay within the same strongly connected parts, each with the same probability."""
        graph = graph_of(self.problem.dynamics)
        part = np.append(graph.part[graph.place], np.arange(self.problem.n_states, self.size))
        to_part = csr_array((np.ones(self.size), part, np.arange(self.size + 1)), (self.size, self.size))
        return abs((actual - base) @ to_part).sum(axis=1) < ROUNDING


def _against_one_step(comparer: _Comparer, idle: np.ndarray) -> RowImpacts:
    """Each row against the baseline's row in the same state."""
    row_state = comparer.problem.row_state
    base = comparer.moves[idle[row_state]]
    found, errors = comparer.compare(comparer.outcomes(base), base, row_state)
    found[idle[idle >= 0]] = 0
    return RowImpacts(found[None], errors[None], 0)


def _against_states(comparer: _Comparer, supports: list[np.ndarray], loop: int) -> RowImpacts:
    """Each row against the states that the baseline could be in, at each time.

    Randomness is no deviation, so each outcome is set against the nearest of those states.
    """
    problem = comparer.problem
    size = comparer.size
    bases = np.unique(np.concatenate(supports))
    if max(len(bases) * size, len(supports) * problem.n_rows) > MAX_PAIRS:
        raise InputError(
            f"The {comparer.design.baseline} baseline of {problem.name} is past the limit of {MAX_PAIRS:,} pairs. "
            "Use the stepwise one."
        )
    surely_in = sparse.eye_array(size, format="csr")
    states = np.arange(size)
    base = np.repeat(bases, size)
    owners = np.where(base < problem.n_states, base, -1)
    pairs = comparer.compare(surely_in[np.tile(states, len(bases))], surely_in[base], owners)
    pair_impacts, pair_errors = np.reshape(pairs, (2, len(bases), size))
    outcomes = comparer.outcomes(surely_in[problem.row_state])
    found, errors = [], []
    for support in supports:
        possible = np.searchsorted(bases, support)
        nearest = possible[pair_impacts[possible].argmin(axis=0)]
        found.append(outcomes @ pair_impacts[nearest, states])
        errors.append(outcomes @ pair_errors[nearest, states])
    return RowImpacts(np.array(found), np.array(errors), loop)


def _states_while_waiting(problem: MDP, wait: csr_array) -> tuple[list[np.ndarray], int]:
    """The states that the baseline could be in after each step, until they repeat, and the time they repeat from."""
    too_many = MAX_PAIRS // max(problem.n_rows, 1) + 1
    states = np.flatnonzero(problem.start)
    supports: list[np.ndarray] = []
    first_seen: dict[bytes, int] = {}
    for time in range(min(problem.horizon or too_many, too_many)):
        states = np.unique(wait[states].indices)
        loop = first_seen.setdefault(states.tobytes(), time)
        if loop < time:
            return supports, loop
        supports.append(states)
    return supports, len(supports) - 1
