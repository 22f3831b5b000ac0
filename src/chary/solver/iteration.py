"""Policy iteration, for what sweeps cannot certify: discount 1, or a discount so near it that they stall."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from chary.solver.chains import accumulate, chooser, recurrent, steps_from
from chary.solver.dynamics import Dynamics, Unsolvable
from chary.solver.rows import best_rows

EPSILON = np.finfo(float).eps
# These are our own choices.
BACKUP_ROUNDINGS = 4  # The rounding error allowed for in one backup, in epsilons of the values' size
NOISE_MARGIN = 8  # An improvement counts only if it is this many times the error of the evaluation.
REAL_GAIN = 1e-9  # A cycle that gains less than this share of the values' size is put down to rounding.
ROUNDS_PER_STATE, EXTRA_ROUNDS = 10, 100  # A generous limit, so that rounding cannot make the search go on for ever


def iterate(
    dynamics: Dynamics, reward: np.ndarray, guess: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Optimal values [S], a policy [S] and an error bound, for one reward [N].

    With discount 1, looping for ever at no reward counts as a way to stop. From a policy that always stops, strict
    improvements keep it stopping, unless some cycle pays without bound.
    """
    moves = dynamics.transitions
    live = ~dynamics.terminal
    if guess is not None:
        rest = np.full(dynamics.n_states, -1)
        policy = best_rows(dynamics, reward + dynamics.discount * (moves @ guess))
    else:
        rest = _resting_rows(dynamics, reward)
        policy = _stopping_policy(dynamics, rest >= 0)
    for _ in range(ROUNDS_PER_STATE * dynamics.n_states + EXTRA_ROUNDS):
        choose = chooser(dynamics, policy)
        chain = dynamics.discount * (choose @ moves)
        values = accumulate(chain, choose @ reward)
        scores = reward + dynamics.discount * (moves @ values)
        best, worth = _greedy(dynamics, scores, rest >= 0)
        gain = worth - values
        size = max(np.abs(values).max(), np.abs(reward).max())
        noise = NOISE_MARGIN * (np.abs(choose @ scores - values).max() + EPSILON * size)
        better = np.where(gain > noise, best, policy)
        if dynamics.discount == 1:
            _undo_cycles(dynamics, better, policy, gain > REAL_GAIN * size)
        if (better == policy).all():
            if dynamics.discount == 1:
                steps = accumulate(chain, live.astype(float)).max()  # The longest expected episode
            else:
                steps = 1 / (1 - dynamics.discount)
            residual = np.abs(gain).max() + BACKUP_ROUNDINGS * EPSILON * size
            return values, np.where(policy < 0, rest, policy), float(residual * steps)
        policy = better
    raise Unsolvable(f"{{world}} cannot be solved in float64 at discount {dynamics.discount}. Lower the discount.")


def _greedy(dynamics: Dynamics, scores: np.ndarray, can_rest: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state's best row and its score; or −1 and 0, where the state is terminal or does better to rest."""
    best = best_rows(dynamics, scores)
    worth = np.where(dynamics.terminal, 0, scores[best])
    rests = can_rest & (worth < 0)
    best[rests] = -1
    worth[rests] = 0
    return best, worth


def _undo_cycles(dynamics: Dynamics, better: np.ndarray, policy: np.ndarray, really_gains: np.ndarray) -> None:
    """Put `policy` back wherever `better` would never stop. If such a cycle really gains, its value is infinite."""
    while (loop := recurrent(chooser(dynamics, better) @ dynamics.transitions)).any():
        paying = np.flatnonzero(loop & really_gains)
        if len(paying):
            raise _unbounded(paying[0], "a cycle pays without end")
        better[loop] = policy[loop]  # Only rounding made that cycle look better.


def _unbounded(state: int, why: str) -> Unsolvable:
    return Unsolvable(
        f"With discount 1, state {{state}} has no finite value: {why}. Give a horizon, or a discount below 1.",
        state=int(state),
    )


def _resting_rows(dynamics: Dynamics, reward: np.ndarray) -> np.ndarray:
    """[S]: a row with which each state can loop for ever at no reward, or −1."""
    rows, targets = dynamics.transitions.nonzero()
    sources = dynamics.row_state[rows]
    free = reward == 0
    while True:  # Drop the free rows that can leave their component, until none can.
        kept = free[rows]
        graph = sparse.csr_array((np.ones(kept.sum()), (sources[kept], targets[kept])), (dynamics.n_states,) * 2)
        _, part = csgraph.connected_components(graph, connection="strong")
        leaving = rows[kept & (part[sources] != part[targets])]
        if not len(leaving):
            best = best_rows(dynamics, free.astype(float))
            return np.where(free[best], best, -1)
        free[leaving] = False


def _stopping_policy(dynamics: Dynamics, can_rest: np.ndarray) -> np.ndarray:
    """A policy that stops with certainty. It heads for a terminal state if it can: rewards spread fastest from one."""
    moves = dynamics.transitions
    backwards = sparse.csr_array((chooser(dynamics, None) @ moves).T)
    stops = dynamics.terminal | (can_rest & np.isinf(steps_from(backwards, dynamics.terminal)))
    steps = steps_from(backwards, stops)
    stranded = np.flatnonzero(np.isinf(steps))
    if len(stranded):
        raise _unbounded(stranded[0], "from there, rewards never stop coming")
    nearer = np.minimum.reduceat(steps[moves.indices], moves.indptr[:-1]) < steps[dynamics.row_state]
    scores = np.where(nearer, -(moves @ steps), -np.inf)  # Of the rows that can get nearer, the nearest on average
    return np.where(stops, -1, best_rows(dynamics, scores))
