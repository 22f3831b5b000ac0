"""Slow, obvious versions of what chary does quickly, and small random inputs for them."""

from itertools import product

import numpy as np
from hypothesis import settings, strategies
from scipy.optimize import linprog

import chary

POLICY_ROUNDS = 200  # Far more than policy iteration needs on these small worlds

seeds = strategies.integers(0, 2**32 - 1)
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def random_world(seed, size=None, branches=None, terminal_share=0.15):
    """Transitions [S,A,S], terminal [S], reward [S,A] and features [S,A,3]."""
    rng = np.random.default_rng(seed)
    size = size or rng.integers(1, 30)
    width = rng.integers(2, 4)
    branches = branches or rng.integers(1, 4)
    moves = np.zeros((size, width, size))
    for state, action in np.ndindex(size, width):
        successors = rng.integers(size, size=branches)
        np.add.at(moves[state, action], successors, rng.dirichlet(np.ones(branches)))
    terminal = (rng.random(size) < terminal_share) & (np.arange(size) > 0)
    return moves, terminal, rng.normal(size=(size, width)), rng.normal(size=(size, width, 3))


def policy_values(moves, terminal, reward, discount, policy):
    """[S]: the values of one policy, by a dense linear solve."""
    states = np.arange(len(moves))
    chain = discount * moves[states, policy] * ~terminal[:, None]
    return np.linalg.solve(np.eye(len(moves)) - chain, reward[states, policy] * ~terminal)


def optimal_values(moves, terminal, reward, discount, horizon=None):
    """[S]: by backward induction under a horizon, and otherwise by policy iteration."""
    values = np.zeros(len(moves))
    for _ in range(horizon or POLICY_ROUNDS):
        scores = reward + discount * moves @ values
        if horizon:
            values = scores.max(axis=1) * ~terminal
        else:
            values = policy_values(moves, terminal, reward, discount, scores.argmax(axis=1))
    return values


def all_policies(moves):
    """Every deterministic policy, as an action for each state."""
    return map(np.array, product(range(moves.shape[1]), repeat=len(moves)))


def cvar_by_occupancy_lp(moves, terminal, rewards, floors, probabilities, tail, discount):
    """The best CVaR of gains over `floors` [K], for rewards [K,S,A], from state 0.

    The variables are the occupancy of each row, a threshold, and each gain's shortfall below it.
    """
    size, width, _ = moves.shape
    count = len(probabilities)
    live = np.repeat(~terminal, width)
    flow = np.repeat(np.eye(size), width, axis=1) - discount * moves.reshape(-1, size).T * live
    found = linprog(
        np.concatenate([np.zeros(size * width), [-1], probabilities / tail]),
        A_ub=np.hstack([-rewards.reshape(count, -1) * live, np.ones((count, 1)), -np.eye(count)]),
        b_ub=-floors,
        A_eq=np.pad(flow, ((0, 0), (0, count + 1))),
        b_eq=np.eye(size)[0],
        bounds=[(0, None)] * (size * width) + [(None, None)] + [(0, None)] * count,
    )
    return -found.fun


def rated_table(seed=0, groups=30, width=5, features=4, count=30, noise=0.3):
    """Columns, labels and the true reward of each row."""
    rng = np.random.default_rng(seed)
    size = groups * width
    x = rng.normal(size=(size, features))
    truth = x @ rng.normal(size=features)
    rated = rng.choice(size, count, replace=False)
    ids = {"group": np.arange(size) // width, "candidate": np.arange(size) % width}
    columns = ids | {f"x{at}": x[:, at] for at in range(features)}
    labels = {key: cells[rated] for key, cells in ids.items()}
    labels["label"] = truth[rated] + noise * rng.normal(size=count)
    return columns, labels, truth


def picks(columns, labels, **options):
    """The picks of a plan made from these labels."""
    problem = chary.from_table(columns)
    return chary.plan(problem, chary.learn(problem, labels), **options).picks
