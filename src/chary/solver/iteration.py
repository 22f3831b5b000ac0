"""Policy iteration, for what sweeps cannot certify: discount 1, or a discount so near it that they stall."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from chary.solver.chains import accumulate, chooser, recurrent, steps_from
from chary.solver.dynamics import Dynamics, Unsolvable
from chary.solver.rows import best_rows

EPSILON = np.finfo(float).eps


def iterate(
    dynamics: Dynamics, reward: np.ndarray, guess: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Optimal values [S], a policy [S] and an error bound, for one reward [N].

    With discount 1, looping for ever at no reward counts as a way to stop. From a policy that always stops, strict
    improvements keep it stopping, unless some cycle pays without bound.
    """
    moves, live, rest = dynamics.transitions, ~dynamics.terminal, np.full(dynamics.n_states, -1)
    if guess is not None:
        policy = best_rows(dynamics, reward + dynamics.discount * (moves @ guess))
    else:
        rest = _resting_rows(dynamics, reward)
        policy = _stopping_policy(dynamics, rest >= 0)
    for _ in range(10 * dynamics.n_states + 100):
        choose = chooser(dynamics, policy)
        chain = dynamics.discount * (choose @ moves)
        values = accumulate(chain, choose @ reward)
        scores = reward + dynamics.discount * (moves @ values)
        best = best_rows(dynamics, scores)
        worth = np.where(live, scores[best], 0)
        stop = (rest >= 0) & (worth < 0)
        best[stop], worth[stop] = -1, 0
        size = max(np.abs(values).max(), np.abs(reward).max())
        noise = 8 * (np.abs(choose @ scores - values).max() + EPSILON * size)
        better = np.where(worth - values > noise, best, policy)
        while dynamics.discount == 1 and (loop := recurrent(chooser(dynamics, better) @ moves)).any():
            for state in np.flatnonzero(loop & (worth - values > 1e-9 * size))[:1]:
                raise _unbounded(state, "a cycle pays without end")
            better[loop] = policy[loop]  # Only rounding made that cycle look better.
        if (better == policy).all():
            steps = accumulate(chain, live * 1.0).max() if dynamics.discount == 1 else 1 / (1 - dynamics.discount)
            residual = np.abs(worth - values).max() + 4 * EPSILON * size
            return values, np.where(policy < 0, rest, policy), float(residual * steps)
        policy = better
    raise Unsolvable(f"{{world}} cannot be solved in float64 at discount {dynamics.discount}. Lower the discount.")


def _unbounded(state: int, why: str) -> Unsolvable:
    return Unsolvable(
        f"With discount 1, state {{state}} has no finite value: {why}. Give a horizon, or a discount below 1.",
        state=int(state),
    )


def _resting_rows(dynamics: Dynamics, reward: np.ndarray) -> np.ndarray:
    """[S]: a row with which each state can loop for ever at no reward, or −1."""
    rows, targets = dynamics.transitions.nonzero()
    sources, free = dynamics.row_state[rows], reward == 0
    while True:
        kept = free[rows]
        graph = sparse.csr_array((np.ones(kept.sum()), (sources[kept], targets[kept])), (dynamics.n_states,) * 2)
        _, part = csgraph.connected_components(graph, connection="strong")
        leaving = rows[kept & (part[sources] != part[targets])]
        if not len(leaving):
            best = best_rows(dynamics, free * 1.0)
            return np.where(free[best], best, -1)
        free[leaving] = False


def _stopping_policy(dynamics: Dynamics, can_rest: np.ndarray) -> np.ndarray:
    """A policy that stops with certainty. It heads for an ending where it can: rewards spread fastest from there."""
    moves = dynamics.transitions
    backwards = sparse.csr_array((chooser(dynamics, None) @ moves).T)
    stops = dynamics.terminal | (can_rest & np.isinf(steps_from(backwards, dynamics.terminal)))
    steps = steps_from(backwards, stops)
    for state in np.flatnonzero(np.isinf(steps))[:1]:
        raise _unbounded(state, "from there, rewards never stop coming")
    nearer = np.minimum.reduceat(steps[moves.indices], moves.indptr[:-1]) < steps[dynamics.row_state]
    return np.where(stops, -1, best_rows(dynamics, np.where(nearer, -(moves @ steps), -np.inf)))
