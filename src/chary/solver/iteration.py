"""Policy iteration, for what sweeps cannot certify: discount 1, or a discount so near it that they stall."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from chary.errors import InputError
from chary.model.problem import Problem
from chary.solver.chains import accumulate, chooser, recurrent, steps_from
from chary.solver.rows import best_rows

EPSILON = np.finfo(float).eps


def iterate(
    problem: Problem, reward: np.ndarray, guess: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, float]:
    """Optimal values [S], a policy [S] and an error bound, for one reward [N].

    With discount 1, looping for ever at no reward counts as a way to stop. From a policy that always stops, strict
    improvements keep it stopping, unless some cycle pays without bound.
    """
    moves, live, rest = problem.transitions, ~problem.terminal, np.full(problem.n_states, -1)
    if guess is not None:
        policy = best_rows(problem, reward + problem.discount * (moves @ guess))
    else:
        rest = _resting_rows(problem, reward)
        policy = _stopping_policy(problem, rest >= 0)
    for _ in range(10 * problem.n_states + 100):
        choose = chooser(problem, policy)
        chain = problem.discount * (choose @ moves)
        values = accumulate(chain, choose @ reward)
        scores = reward + problem.discount * (moves @ values)
        best = best_rows(problem, scores)
        worth = np.where(live, scores[best], 0)
        stop = (rest >= 0) & (worth < 0)
        best[stop], worth[stop] = -1, 0
        size = max(np.abs(values).max(), np.abs(reward).max())
        noise = 8 * (np.abs(choose @ scores - values).max() + EPSILON * size)
        better = np.where(worth - values > noise, best, policy)
        while problem.discount == 1 and (loop := recurrent(chooser(problem, better) @ moves)).any():
            for state in np.flatnonzero(loop & (worth - values > 1e-9 * size))[:1]:
                raise _unbounded(problem, state, "a cycle pays without end")
            better[loop] = policy[loop]  # Only rounding made that cycle look better.
        if (better == policy).all():
            steps = accumulate(chain, live * 1.0).max() if problem.discount == 1 else 1 / (1 - problem.discount)
            residual = np.abs(worth - values).max() + 4 * EPSILON * size
            return values, np.where(policy < 0, rest, policy), float(residual * steps)
        policy = better
    raise InputError(f"{problem.name} cannot be solved in float64 at discount {problem.discount}. Lower the discount.")


def _unbounded(problem: Problem, state: int, why: str) -> InputError:
    return InputError(
        f"With discount 1, state {problem.state_name(state)} has no finite value: {why}. "
        "Give a horizon, or a discount below 1."
    )


def _resting_rows(problem: Problem, reward: np.ndarray) -> np.ndarray:
    """[S]: a row with which each state can loop for ever at no reward, or −1."""
    rows, targets = problem.transitions.nonzero()
    sources, free = problem.row_state[rows], reward == 0
    while True:
        kept = free[rows]
        graph = sparse.csr_array((np.ones(kept.sum()), (sources[kept], targets[kept])), (problem.n_states,) * 2)
        _, part = csgraph.connected_components(graph, connection="strong")
        leaving = rows[kept & (part[sources] != part[targets])]
        if not len(leaving):
            best = best_rows(problem, free * 1.0)
            return np.where(free[best], best, -1)
        free[leaving] = False


def _stopping_policy(problem: Problem, can_rest: np.ndarray) -> np.ndarray:
    """A policy that stops with certainty. It heads for an ending where it can: rewards spread fastest from there."""
    moves = problem.transitions
    backwards = sparse.csr_array((chooser(problem, None) @ moves).T)
    stops = problem.terminal | (can_rest & np.isinf(steps_from(backwards, problem.terminal)))
    steps = steps_from(backwards, stops)
    for state in np.flatnonzero(np.isinf(steps))[:1]:
        raise _unbounded(problem, state, "from there, rewards never stop coming")
    nearer = np.minimum.reduceat(steps[moves.indices], moves.indptr[:-1]) < steps[problem.row_state]
    return np.where(stops, -1, best_rows(problem, np.where(nearer, -(moves @ steps), -np.inf)))
