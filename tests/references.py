"""Slow, obvious versions of what chary does quickly, and small random inputs for them."""

from itertools import product

import numpy as np
from hypothesis import settings, strategies
from scipy.optimize import linprog

import chary

seeds = strategies.integers(0, 2**32 - 1)
quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def random_world(seed, size=None, branches=None, terminal_share=0.15):
    """Transitions [S,A,S], terminal [S], reward [S,A] and features [S,A,3]."""
    rng = np.random.default_rng(seed)
    size, width, branches = size or rng.integers(1, 30), rng.integers(2, 4), branches or rng.integers(1, 4)
    moves = np.zeros((size, width, size))
    for state, action in np.ndindex(size, width):
        np.add.at(moves[state, action], rng.integers(size, size=branches), rng.dirichlet(np.ones(branches)))
    terminal = (rng.random(size) < terminal_share) & (np.arange(size) > 0)
    return moves, terminal, rng.normal(size=(size, width)), rng.normal(size=(size, width, 3))


def policy_values(moves, terminal, reward, discount, policy):
    states = np.arange(len(moves))
    chain = discount * moves[states, policy] * ~terminal[:, None]
    return np.linalg.solve(np.eye(len(moves)) - chain, reward[states, policy] * ~terminal)


def optimal_values(moves, terminal, reward, discount, horizon=None):
    values, policy = np.zeros(len(moves)), np.zeros(len(moves), int)
    for _ in range(horizon or 200):
        scores = reward + discount * moves @ values
        policy = scores.argmax(axis=1)
        values = scores.max(axis=1) * ~terminal if horizon else policy_values(moves, terminal, reward, discount, policy)
    return values


def all_policies(moves):
    return map(np.array, product(range(moves.shape[1]), repeat=len(moves)))


def cvar_by_occupancy_lp(moves, terminal, rewards, floors, chances, tail, discount):
    """The best CVaR of gains over `floors` [K], for rewards [K,S,A], from state 0."""
    size, width, count = len(moves), moves.shape[1], len(chances)
    live = np.repeat(~terminal, width)
    flow = np.repeat(np.eye(size), width, axis=1) - discount * moves.reshape(-1, size).T * live
    shortfalls = np.hstack([-rewards.reshape(count, -1) * live, np.ones((count, 1)), -np.eye(count)])
    bounds = [(0, None)] * (size * width) + [(None, None)] + [(0, None)] * count
    cost = np.concatenate([np.zeros(size * width), [-1], chances / tail])
    return -linprog(cost, shortfalls, -floors, np.pad(flow, ((0, 0), (0, count + 1))), np.eye(size)[0], bounds).fun


def rated_table(seed=0, groups=30, width=5, features=4, count=30, noise=0.3):
    """Columns, labels and the true reward of each row."""
    rng, size = np.random.default_rng(seed), groups * width
    x = rng.normal(size=(size, features))
    truth, rows = x @ rng.normal(size=features), rng.choice(size, count, replace=False)
    ids = {"group": np.arange(size) // width, "candidate": np.arange(size) % width}
    labels = {key: cells[rows] for key, cells in ids.items()} | {"label": truth[rows] + noise * rng.normal(size=count)}
    return ids | {f"x{at}": x[:, at] for at in range(features)}, labels, truth


def picks(columns, labels, **options):
    problem = chary.from_table(columns)
    return chary.plan(problem, chary.learn(problem, labels), **options).picks
