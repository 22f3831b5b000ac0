"""What one fixed policy does: its linear equations and its occupancy."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from chary.solver.dynamics import Dynamics, LinearRewards, Unsolvable


def chooser(dynamics: Dynamics, policy: np.ndarray | None) -> sparse.csr_array:
    """[S,N]: the chance of each row in each state. `policy` [S] holds rows (−1 for none); None is uniformly random."""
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
        graph = state_graph(dynamics)
        dynamics.prepared["reachable"] = ~dynamics.terminal & (
            steps_from(graph, dynamics.start > 0) < (dynamics.horizon or np.inf)
        )
    return dynamics.prepared["reachable"]


def recurrent(chain: sparse.csr_array) -> np.ndarray:
    """[S] booleans: the states of classes that a chain never leaves and never stops in."""
    count, part = csgraph.connected_components(chain, connection="strong")
    source, target = chain.nonzero()
    closed = np.zeros(count, bool)
    closed[part[source]] = True
    closed[part[source[part[source] != part[target]]]] = False
    return closed[part]


def accumulate(chain: sparse.sparray, income: np.ndarray) -> np.ndarray:
    """Solve x = income + chain @ x.

    A chain that mixes fast suits a Krylov method. One that mixes slowly has small separators, so it factorises well.
    """
    system, scale = sparse.eye_array(len(income), format=chain.format) - chain, np.abs(income).sum()
    if not scale:
        return np.zeros(len(income))
    guess, last = np.ones(len(income)), np.inf
    while len(income) > 500 and chain.nnz > len(income):  # A restart mends a breakdown, or drift in the residual.
        with np.errstate(all="ignore"):
            guess, status = linalg.bicgstab(system, income / scale, x0=guess, rtol=1e-13, maxiter=300)
            residual = np.abs(system @ guess - income / scale).max()
        if residual <= 1e-13 * np.abs(guess).max() < np.inf:
            return guess * scale
        if not residual < (last if status <= 0 else min(last, 1e-4)) / 10:
            break
        last = residual
    return linalg.splu(sparse.csc_array(system), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.0).solve(income)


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
        rows = np.flatnonzero(endless @ choose)
        features = rewards.features[dynamics.row_state[rows] if rewards.per_state else rows]
        earning = rows[(rewards.known[rows] != 0) | features.any(axis=1)]
        if len(earning):
            raise Unsolvable(
                "With discount 1, a policy that repeats {row} for ever has no finite return. "
                "Give a horizon, or a discount below 1.",
                row=int(earning[0]),
            )
        visited &= ~endless
    visits = np.zeros(dynamics.n_states)
    visits[visited] = accumulate(dynamics.discount * chain[visited][:, visited].T, dynamics.start[visited])
    return np.maximum(visits, 0) @ choose


def _within_horizon(dynamics: Dynamics, policy: np.ndarray | None, horizon: int) -> np.ndarray:
    total, here, moves = np.zeros(dynamics.n_rows), dynamics.start, dynamics.transitions
    for step in range(horizon):
        states = np.flatnonzero((here > 0) & ~dynamics.terminal)
        if not len(states):
            break
        if policy is None:
            rows = spans(dynamics.offsets[states], dynamics.sizes[states])
            flow = np.repeat(here[states] / dynamics.sizes[states], dynamics.sizes[states])
        else:
            rows, flow = (policy[step] if policy.ndim == 2 else policy)[states], here[states]
        total[rows] += flow
        counts = moves.indptr[rows + 1] - moves.indptr[rows]
        entries = spans(moves.indptr[rows], counts)
        mass = np.repeat(flow * dynamics.discount, counts) * moves.data[entries]
        here = np.bincount(moves.indices[entries], mass, dynamics.n_states)
    return total


def spans(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The ranges from each start, of each length, joined."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
