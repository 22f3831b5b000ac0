"""CVaR planning over 200 hypotheses on 10,000 states, beside the occupancy LP in HiGHS. Single-thread CPU seconds.

Usage: python benchmarks/planning.py [SECONDS_FOR_THE_LP]
"""

import sys
import time

import numpy as np
import problems
from scipy import sparse
from scipy.optimize import linprog
from threadpoolctl import threadpool_limits

import chary

WORLDS = ((problems.lake, 30), (problems.garnet, 900), (problems.lake, 100), (problems.garnet, 10_000))
FEATURES = 8
HYPOTHESES = 200
TAIL = 0.1  # chary's default for CVaR
LP_SECONDS = 20  # Our own choice, which keeps the whole run short
LP_METHODS = ("highs-ds", "highs-ipm")  # Dual simplex, and interior point


def occupancy_lp(problem, weights, tail, method, limit):
    """The seconds taken, and the best CVaR, or None if the time ran out.

    The variables are the occupancy of each row, the feature totals, a threshold, and each gain's shortfall below it.
    With the totals as variables of their own, the LP stays sparse: this is its best form.
    """
    count, width = weights.shape
    live = ~problem.terminal
    owner = sparse.csr_array((np.ones(problem.n_rows), np.arange(problem.n_rows), problem.offsets))
    flow = (owner - problem.discount * problem.transitions.T).tocsr()[live]
    equalities = sparse.block_array(
        [
            [flow, None, sparse.csr_array((live.sum(), count + 1))],
            [problem.row_features(slice(None)).T, -np.eye(width), None],
        ]
    )
    shortfalls = sparse.hstack(
        [sparse.csr_array((count, problem.n_rows)), -weights, np.ones((count, 1)), -np.eye(count)]
    )
    cost = np.concatenate([np.zeros(problem.n_rows + width), [-1], np.full(count, 1 / count / tail)])
    bounds = [(0, None)] * problem.n_rows + [(None, None)] * (width + 1) + [(0, None)] * count
    floors = weights @ problem.feature_totals(problem.baseline()[0])[1:]
    began = time.process_time()
    found = linprog(
        cost,
        A_ub=shortfalls,
        b_ub=-floors,
        A_eq=equalities,
        b_eq=np.append(problem.start[live], np.zeros(width)),
        bounds=bounds,
        method=method,
        options={"time_limit": limit},
    )
    seconds = time.process_time() - began
    return seconds, (-found.fun if found.success else None)


def compare(make, size, limit):
    """Print one row of the table."""
    moves, terminal = make(size)
    rng = np.random.default_rng(1)
    problem = chary.from_arrays(moves, terminal=terminal, features=rng.normal(size=(len(terminal), FEATURES)))
    weights = rng.normal(size=FEATURES) + rng.normal(size=(HYPOTHESES, FEATURES))
    chary.plan(problem, chary.Belief(weights[:2]), caution="cvar")  # Loads the compiled code.
    began = time.process_time()
    plan = chary.plan(problem, chary.Belief(weights), caution="cvar")
    ours = time.process_time() - began
    theirs, value = min(occupancy_lp(problem, weights, TAIL, method, limit) for method in LP_METHODS)
    over = "over " if value is None else ""
    cells = [
        f"{make.__name__}, {len(terminal):,} states",
        f"{over}{theirs:.3g}",
        f"{ours:.3g}",
        f"{over}{theirs / ours:.0f}×",
        "LP unfinished" if value is None else f"{abs(value - plan.value):.0e}",
        f"{plan.certificate:.0e}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(limit=LP_SECONDS):
    print("| World | HiGHS LP | chary | Lead | Difference in value | Certificate |\n|---|---|---|---|---|---|")
    for make, size in WORLDS:
        compare(make, size, float(limit))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
