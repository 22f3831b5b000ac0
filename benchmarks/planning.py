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


def occupancy_lp(problem, weights, tail, method, limit):
    """Feature totals are variables of their own, which keeps the LP sparse: its best form."""
    count, width, live = len(weights), weights.shape[1], ~problem.terminal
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
        shortfalls,
        -floors,
        equalities,
        np.append(problem.start[live], np.zeros(width)),
        bounds,
        method,
        options={"time_limit": limit},
    )
    return time.process_time() - began, -found.fun if found.success else None


def main(limit=20):
    print("| World | HiGHS LP | chary | Lead | Difference in value | Certificate |\n|---|---|---|---|---|---|")
    for make, size in ((problems.lake, 30), (problems.garnet, 900), (problems.lake, 100), (problems.garnet, 10_000)):
        (moves, terminal), rng = make(size), np.random.default_rng(1)
        problem = chary.from_arrays(moves, terminal=terminal, features=rng.normal(size=(len(terminal), 8)))
        weights = rng.normal(size=8) + rng.normal(size=(200, 8))
        chary.plan(problem, chary.Belief(weights[:2]), caution="cvar")  # Loads the compiled code.
        began = time.process_time()
        plan = chary.plan(problem, chary.Belief(weights), caution="cvar")
        ours = time.process_time() - began
        theirs, value = min(
            occupancy_lp(problem, weights, 0.1, method, float(limit)) for method in ("highs-ds", "highs-ipm")
        )
        over, difference = ("over ", "LP unfinished") if value is None else ("", f"{abs(value - plan.value):.0e}")
        print(
            f"| {make.__name__}, {len(terminal):,} states | {over}{theirs:.3g} | {ours:.3g} | "
            f"{over}{theirs / ours:.0f}× | {difference} "
            f"| {plan.certificate:.0e} |",
            flush=True,
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
