"""What one fixed policy does: its linear equations and its occupancy."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from chary.solver.dynamics import Dynamics, LinearRewards, Unsolvable

# When to trust BiCGSTAB, and when to factorise. These are our own choices.
MAX_SMALL = 500  # A system of up to this many states is always factorised.
KRYLOV_TOLERANCE = 1e-13  # Of the residual, relative to the solution: a few hundred roundings
KRYLOV_STEPS = 300  # Between restarts
PROGRESS = 10  # Each restart must divide the residual by this.
PROMISING = 1e-4  # A run that uses all its steps is also held to that progress from this residual.


def chooser(dynamics: Dynamics, policy: np.ndarray | None) -> sparse.csr_array:
    """[S,N]: the probability of each row in each state. `policy` [S] holds rows (−1 for none); None is uniform."""
    shape = (dynamics.n_states, dynamics.n_rows)
    if policy is None:
        return sparse.csr_array((1 / dynamics.sizes[dynamics.row_state], np.arange(shape[1]), dynamics.offsets), shape)
    acts = policy >= 0
    return sparse.csr_array((np.ones(acts.sum()), policy[acts], np.concatenate([[0], np.cumsum(acts)])), shape)


def steps_from(graph: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """[S]: the fewest edges from any state flagged in `sources`; infinite where there is no path."""
    if not sources.any():
        return np.full(len(sources), np.inf)
    return csgraph.dijkstra(graph, indices=np.flatnonzero(sources), unweighted=True, min_only=True)


def state_graph(dynamics: Dynamics) -> sparse.csr_array:
    """[S,S]: an entry wherever some action can lead. Entries may repeat."""
    moves = dynamics.transitions
    return sparse.csr_array(
        (moves.data, moves.indices, moves.indptr[dynamics.offsets]), (dynamics.n_states,) * 2, copy=True
    )


def reachable(dynamics: Dynamics) -> np.ndarray:
    """[S] booleans: the states in which some policy can act, within the horizon."""
    if "reachable" not in dynamics.prepared:
        steps = steps_from(state_graph(dynamics), dynamics.start > 0)
        dynamics.prepared["reachable"] = ~dynamics.terminal & (steps < (dynamics.horizon or np.inf))
    return dynamics.prepared["reachable"]


def recurrent(chain: sparse.csr_array) -> np.ndarray:
    """[S] booleans: the states of classes that a chain never leaves and never stops in."""
    count, part = csgraph.connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    closed = np.zeros(count, bool)
    closed[part[source]] = True
    leaves = part[source] != part[target]
    closed[part[source[leaves]]] = False
    return closed[part]


def accumulate(chain: sparse.sparray, income: np.ndarray) -> np.ndarray:
    """Solve x = income + chain @ x.

    A chain that mixes fast suits a Krylov method. One that mixes slowly has small separators, so it factorises well.
    """
    size = len(income)
    scale = np.abs(income).sum()
    if not scale:
        return np.zeros(size)
    system = sparse.eye_array(size, format=chain.format) - chain
    if size > MAX_SMALL and chain.nnz > size:
        solution = _by_krylov(system, income / scale)
        if solution is not None:
            return solution * scale
    return linalg.splu(sparse.csc_array(system), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0).solve(income)


def _by_krylov(system: sparse.sparray, income: np.ndarray) -> np.ndarray | None:
    """Solve system @ x = income by BiCGSTAB, or return None once it gains too slowly."""
    guess = np.ones(len(income))
    last = np.inf
    while True:  # A restart mends a breakdown, or drift in the residual.
        with np.errstate(all="ignore"):
            guess, status = linalg.bicgstab(system, income, x0=guess, rtol=KRYLOV_TOLERANCE, maxiter=KRYLOV_STEPS)
            residual = np.abs(system @ guess - income).max()
        if residual <= KRYLOV_TOLERANCE * np.abs(guess).max() < np.inf:
            return guess
        out_of_steps = status > 0
        to_beat = min(last, PROMISING) if out_of_steps else last
        if not residual < to_beat / PROGRESS:  # Written so that NaN gives up too.
            return None
        last = residual


def occupancy(dynamics: Dynamics, rewards: LinearRewards, policy: np.ndarray | None) -> np.ndarray:
    """[N]: the discounted visits to each row from the start. `policy` is [S] or [H,S] rows, or None for random.

    With discount 1, visits that never stop are left out if no reward can count them, and are an error otherwise.
    """
    if dynamics.horizon is not None:
        return _within_horizon(dynamics, policy, dynamics.horizon)
    choose = chooser(dynamics, policy)
    chain = choose @ dynamics.transitions
    visited = np.isfinite(steps_from(chain, dynamics.start > 0))
    if dynamics.discount == 1:
        endless = visited & recurrent(chain)
        _check_unpaid(dynamics, rewards, np.flatnonzero(endless @ choose))
        visited &= ~endless
    visits = np.zeros(dynamics.n_states)
    visits[visited] = accumulate(dynamics.discount * chain[visited][:, visited].T, dynamics.start[visited])
    return np.maximum(visits, 0) @ choose


def _check_unpaid(dynamics: Dynamics, rewards: LinearRewards, rows: np.ndarray) -> None:
    """Refuse rows that are repeated for ever, if any reward of the family can count them."""
    features = rewards.features[dynamics.row_state[rows] if rewards.per_state else rows]
    earning = rows[(rewards.known[rows] != 0) | features.any(axis=1)]
    if len(earning):
        raise Unsolvable(
            "With discount 1, a policy that repeats {row} for ever has no finite return. "
            "Give a horizon, or a discount below 1.",
            row=int(earning[0]),
        )


def _within_horizon(dynamics: Dynamics, policy: np.ndarray | None, horizon: int) -> np.ndarray:
    """The occupancy, by pushing the start forwards one step at a time."""
    moves = dynamics.transitions
    total = np.zeros(dynamics.n_rows)
    here = dynamics.start
    for step in range(horizon):
        states = np.flatnonzero((here > 0) & ~dynamics.terminal)
        if not len(states):
            break
        if policy is None:
            rows = spans(dynamics.offsets[states], dynamics.sizes[states])
            flow = np.repeat(here[states] / dynamics.sizes[states], dynamics.sizes[states])
        else:
            rows = policy[step, states] if policy.ndim == 2 else policy[states]
            flow = here[states]
        total[rows] += flow
        counts = moves.indptr[rows + 1] - moves.indptr[rows]
        entries = spans(moves.indptr[rows], counts)
        mass = np.repeat(flow * dynamics.discount, counts) * moves.data[entries]
        here = np.bincount(moves.indices[entries], mass, dynamics.n_states)
    return total


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges from each start, of each length, joined."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
