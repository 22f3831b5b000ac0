"""Other solvers. Each factory yields one function for each setting worth trying: rewards [K,S*A] -> (seconds, values).

Only solving is timed. Building a peer's model, even where it must be rebuilt for each reward, is left out.
"""

import time
from functools import partial

import mdpsolver
import numpy as np
import quantecon
import stormpy
from scipy import sparse

DISCOUNT = 0.99  # chary's default
TOLERANCE = 1e-6  # chary's error bound. A solver that stops on the span of its error is allowed twice this.
MAX_ITERATIONS = 100_000  # So many that the tolerance decides
MAX_FACTORISED_BRANCHES = 3  # On average, for exact policy iteration. Factorising a Garnet takes minutes.
# The settings tried are our own choices.
QUANTECON_SWEEPS = (5, 20, 100)
MDPSOLVER_OPTIONS = ({"parIterLim": 10}, {"parIterLim": 100}, {"update": "gs"})
STORM_PRECISIONS = (1e-8, 1e-9, 1e-10, 1e-11)


def timed(call, *args, **options):
    """The CPU seconds that a call takes, and its result."""
    began = time.process_time()
    result = call(*args, **options)
    return time.process_time() - began, result


def one_by_one(solve):
    """A setting, from a function that solves for one reward."""

    def run(rewards):
        seconds, values = zip(*map(solve, rewards), strict=True)
        return sum(seconds), np.array(values)

    return run


def n_actions(moves):
    return moves.shape[0] // moves.shape[1]


def absorbing(moves, terminal):
    """The transitions with each terminal state looping to itself, as the peers need."""
    terminal_row = np.repeat(terminal, n_actions(moves))
    rows = np.flatnonzero(terminal_row)
    loops = sparse.csr_array((np.ones(len(rows)), (rows, rows // n_actions(moves))), moves.shape)
    result = sparse.csr_array(sparse.diags_array((~terminal_row).astype(float)) @ moves + loops)
    result.eliminate_zeros()
    result.sort_indices()
    return result


def scipy_settings(moves):
    """Value iteration on all the rewards at once, stopped and corrected by span bounds."""
    size, width = moves.shape[1], n_actions(moves)
    by_action = [DISCOUNT * moves[action::width] for action in range(width)]
    later_steps = DISCOUNT / (1 - DISCOUNT)

    def solve(rewards):
        rewards = np.ascontiguousarray(rewards.reshape(len(rewards), size, -1).T)
        values = np.zeros(rewards.shape[1:])
        while True:
            new = by_action[0] @ values + rewards[0]
            for matrix, reward in zip(by_action[1:], rewards[1:], strict=True):
                np.maximum(new, matrix @ values + reward, out=new)
            change = new - values
            values = new
            low, high = change.min(axis=0), change.max(axis=0)
            if (high - low).max() * later_steps < 2 * TOLERANCE:
                return (values + later_steps * (low + high) / 2).T

    yield lambda rewards: timed(solve, rewards)


def quantecon_settings(moves):
    states, actions = np.divmod(np.arange(moves.shape[0]), n_actions(moves))

    def solve(reward, **options):
        model = quantecon.markov.DiscreteDP(reward, sparse.csr_matrix(moves), DISCOUNT, states, actions)
        seconds, result = timed(model.solve, max_iter=MAX_ITERATIONS, **options)
        return seconds, result.v

    for sweeps in QUANTECON_SWEEPS:
        yield one_by_one(partial(solve, method="mpi", epsilon=2 * TOLERANCE, k=sweeps))
    if moves.nnz <= MAX_FACTORISED_BRANCHES * moves.shape[0]:
        yield one_by_one(partial(solve, method="pi"))


def mdpsolver_settings(moves):
    size, width = moves.shape[1], n_actions(moves)

    def nested(array):
        rows = [part.tolist() for part in np.split(array, moves.indptr[1:-1])]
        return [rows[state * width : (state + 1) * width] for state in range(size)]

    probabilities, columns = nested(moves.data), nested(moves.indices)

    def solve(reward, **options):
        model = mdpsolver.model()
        model.mdp(DISCOUNT, reward.reshape(size, -1).tolist(), tranMatProbs=probabilities, tranMatColumns=columns)
        seconds, _ = timed(model.solve, tolerance=TOLERANCE, parallel=False, makeFinalCheck=False, **options)
        return seconds, model.getValueVector()

    for options in MDPSOLVER_OPTIONS:
        yield one_by_one(partial(solve, **options))


def storm_matrix(moves):
    """Storm gets the discount as a probability of moving to one more state, which lets its topological solver work."""
    n_rows = moves.shape[0]
    ending = sparse.block_array([[DISCOUNT * moves, np.full((n_rows, 1), 1 - DISCOUNT)], [None, [[1.0]]]], format="csr")
    builder = stormpy.datastructures.SparseMatrixBuilder[float](force_dimensions=False, has_custom_row_grouping=True)
    for row in range(n_rows + 1):
        if row % n_actions(moves) == 0:
            builder.new_row_group(row)
        for entry in range(ending.indptr[row], ending.indptr[row + 1]):
            builder.add_next_value(row, ending.indices[entry], ending.data[entry])
    return builder.build()


def storm_settings(moves):
    size = moves.shape[1]
    matrix = storm_matrix(moves)
    labels = stormpy.models.StateLabeling(size + 1)
    for name, state in (("init", 0), ("end", size)):
        labels.add_label(name)
        labels.add_label_to_state(name, state)
    (formula,) = stormpy.parse_properties('Rmax=? [F "end"]')

    def solve(reward, precision):
        rewards = {"": stormpy.models.SparseRewardModel[float](None, [*reward, 0.0])}
        model = stormpy.models.SparseMdp[float](stormpy.models.SparseModelComponents[float](matrix, labels, rewards))
        settings = stormpy.Environment()
        settings.solver().min_max().method = stormpy.environments.MinMaxMethod.TOPOLOGICAL
        settings.solver().min_max().precision = stormpy.Rational(precision)
        seconds, result = timed(stormpy.model_checking, model, formula, environment=settings)
        return seconds, [result.get_value(state) for state in range(size)]

    for precision in STORM_PRECISIONS:
        yield one_by_one(partial(solve, precision=precision))


PEERS = {
    "SciPy": scipy_settings,
    "quantecon": quantecon_settings,
    "mdpsolver": mdpsolver_settings,
    "stormpy": storm_settings,
}
