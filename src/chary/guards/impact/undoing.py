"""chary's rule for what can be undone: an option is lost only as far as it is put off by more than a few steps.

So a walk is free, however long, and a repair that would take a billion tries forgives nothing.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csr_array

from chary.guards.impact.measures import Deviation
from chary.problems.mdp import MDP

# These are our own choices.
GRACE = (
    0.8  # An option that keeps this share of its reachability is not lost at all: 22 steps, at the default discount.
)
MAX_OUTCOME_PAIRS = 256  # A step and its baseline with more pairs of outcomes than this are compared only on average.
ROUNDING = 1e-12
Measure = Callable[[csr_array, csr_array, np.ndarray], Deviation]  # As `deviation`, from actual, base and owners


def lasting(
    problem: MDP, discount: float, measure: Measure, actual: csr_array, base: csr_array, owners: np.ndarray
) -> Deviation:
    """[M]: what each row of `actual` loses for good, beside that of `base`.

    A rare disaster would vanish in the average of the outcomes. So each is also measured alone, and what the baseline's
    own outcomes lose is taken off: randomness that falls on both sides costs nothing.
    """
    grace = min(GRACE, discount**2)
    changes = csr_array(actual - base)
    changes.data[np.abs(changes.data) < ROUNDING] = 0
    changes.eliminate_zeros()
    n_changes, n_actual, n_base = (np.diff(side.indptr) for side in (changes, actual, base))
    averaged = np.flatnonzero((n_changes > 0) & (n_actual * n_base > 1))
    rows, outcomes = changes.nonzero()
    apart = (n_actual * n_base <= MAX_OUTCOME_PAIRS)[rows]
    sure = apart & (n_base[rows] == 1)
    apart[sure] = ~_steps_back(problem, grace / discount, outcomes[sure], base.indices[base.indptr[rows[sure]]])
    rows, outcomes, shares = rows[apart], outcomes[apart], changes.data[apart]

    points = csr_array((np.ones(len(rows)), outcomes, np.arange(len(rows) + 1)), (len(rows), base.shape[1]))
    compared = np.concatenate([rows, averaged])
    found = np.zeros((2, base.shape[0]))
    if len(compared):
        sizes, errors = measure(
            sparse.vstack([points, actual[averaged]], "csr"), grace * base[compared], owners[compared]
        )
        found[0] = np.bincount(rows, shares * sizes[: len(rows)], base.shape[0])
        found[1] = np.bincount(rows, np.abs(shares) * errors[: len(rows)], base.shape[0])
        larger = sizes[len(rows) :] > found[0, averaged]
        found[:, averaged[larger]] = sizes[len(rows) :][larger], errors[len(rows) :][larger]
    return Deviation(np.where(found[0] > ROUNDING, found[0], 0), found[1])


def _steps_back(problem: MDP, probability: float, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Whether each source is its target, or reaches it in one step with this probability. That saves measuring it."""
    moves = problem.transitions.tocoo()
    likely = moves.data >= probability
    width = max(sources.max(initial=0), targets.max(initial=0), problem.n_states) + np.int64(1)
    edges = problem.row_state[moves.row[likely]] * width + moves.col[likely]
    return (sources == targets) | np.isin(sources * width + targets, edges)
