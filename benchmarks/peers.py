"""Other solvers. Each factory yields one function for each setting worth trying: rewards [K,S*A] -> (seconds, values).

Only solving is timed. Building a peer's model, even where it must be rebuilt for each reward, is left out.
"""

import time

import mdpsolver
import numpy as np
import quantecon
import stormpy
from scipy import sparse

DISCOUNT = 0.99


def timed(call, *args, **options):
    began = time.process_time()
    result = call(*args, **options)
    return time.process_time() - began, result


def one_by_one(solve):
    def run(rewards):
        seconds, values = zip(*map(solve, rewards), strict=True)
        return sum(seconds), np.array(values)

    return run


def absorbing(moves, terminal):
    ends = np.repeat(terminal, moves.shape[0] // len(terminal))
    owner = np.flatnonzero(ends) // (moves.shape[0] // len(terminal))
    loops = sparse.csr_array((np.ones(ends.sum()), (np.flatnonzero(ends), owner)), moves.shape)
    result = sparse.csr_array(sparse.diags_array(~ends * 1.0) @ moves + loops)
    result.eliminate_zeros()
    result.sort_indices()
    return result


def scipy_settings(moves):
    size = moves.shape[1]
    by_action = [DISCOUNT * moves[action :: moves.shape[0] // size] for action in range(moves.shape[0] // size)]

    def solve(rewards):
        rewards = np.ascontiguousarray(rewards.reshape(len(rewards), size, -1).T)
        values, reach = np.zeros(rewards.shape[1:]), DISCOUNT / (1 - DISCOUNT)
        while True:
            new = by_action[0] @ values + rewards[0]
            for matrix, reward in zip(by_action[1:], rewards[1:], strict=True):
                np.maximum(new, matrix @ values + reward, out=new)
            change, values = new - values, new
            low, high = change.min(axis=0), change.max(axis=0)
            if (high - low).max() * reach < 2e-6:
                return (values + reach * (low + high) / 2).T

    yield lambda rewards: timed(solve, rewards)


def quantecon_settings(moves):
    states, actions = np.divmod(np.arange(moves.shape[0]), moves.shape[0] // moves.shape[1])

    def solve(reward, **options):
        model = quantecon.markov.DiscreteDP(reward, sparse.csr_matrix(moves), DISCOUNT, states, actions)
        seconds, result = timed(model.solve, max_iter=100_000, **options)
        return seconds, result.v

    for k in (5, 20, 100):
        yield one_by_one(lambda reward, k=k: solve(reward, method="mpi", epsilon=2e-6, k=k))
    if moves.nnz <= 3 * moves.shape[0]:  # Factorising a Garnet takes minutes.
        yield one_by_one(lambda reward: solve(reward, method="pi"))


def mdpsolver_settings(moves):
    size, width = moves.shape[1], moves.shape[0] // moves.shape[1]

    def nested(array):
        rows = [part.tolist() for part in np.split(array, moves.indptr[1:-1])]
        return [rows[state * width : (state + 1) * width] for state in range(size)]

    chances, columns = nested(moves.data), nested(moves.indices)

    def solve(reward, **options):
        model = mdpsolver.model()
        model.mdp(DISCOUNT, reward.reshape(size, -1).tolist(), tranMatProbs=chances, tranMatColumns=columns)
        seconds, _ = timed(model.solve, tolerance=1e-6, parallel=False, makeFinalCheck=False, **options)
        return seconds, model.getValueVector()

    for options in ({"parIterLim": 10}, {"parIterLim": 100}, {"update": "gs"}):
        yield one_by_one(lambda reward, options=options: solve(reward, **options))


def storm_settings(moves):
    """Storm gets the discount as a chance of ending, which lets its topological solver work."""
    n_rows, size = moves.shape
    ending = sparse.block_array([[DISCOUNT * moves, np.full((n_rows, 1), 1 - DISCOUNT)], [None, [[1.0]]]], format="csr")
    builder = stormpy.datastructures.SparseMatrixBuilder[float](force_dimensions=False, has_custom_row_grouping=True)
    for row in range(n_rows + 1):
        if row % (n_rows // size) == 0:
            builder.new_row_group(row)
        for entry in range(ending.indptr[row], ending.indptr[row + 1]):
            builder.add_next_value(row, ending.indices[entry], ending.data[entry])
    matrix, labels = builder.build(), stormpy.models.StateLabeling(size + 1)
    for name, state in (("init", 0), ("end", size)):
        labels.add_label(name)
        labels.add_label_to_state(name, state)
    (formula,) = stormpy.parse_properties('Rmax=? [F "end"]')

    def solve(reward, method, precision):
        rewards = {"": stormpy.models.SparseRewardModel[float](None, [*reward, 0.0])}
        model = stormpy.models.SparseMdp[float](stormpy.models.SparseModelComponents[float](matrix, labels, rewards))
        settings = stormpy.Environment()
        settings.solver().min_max().method = method
        settings.solver().min_max().precision = stormpy.Rational(precision)
        seconds, result = timed(stormpy.model_checking, model, formula, environment=settings)
        return seconds, [result.get_value(state) for state in range(size)]

    for precision in (1e-8, 1e-9, 1e-10, 1e-11):
        yield one_by_one(lambda reward, p=precision: solve(reward, stormpy.environments.MinMaxMethod.TOPOLOGICAL, p))


PEERS = {
    "SciPy": scipy_settings,
    "quantecon": quantecon_settings,
    "mdpsolver": mdpsolver_settings,
    "stormpy": storm_settings,
}
