import numpy as np
import pytest
from hypothesis import given
from references import quick, seeds
from scipy.optimize import linprog

from chary.guards.delegation.rule import CAP, Option, decide


@quick
@given(seeds)
def test_the_rule_solves_its_linear_program(seed):
    rng = np.random.default_rng(seed)
    shares = 0.05 + rng.dirichlet(np.ones(4)) * 0.7
    reports = rng.random((4, 2))
    probabilities = rng.dirichlet([5, 5, 1], 4)[:, :2]
    success = rng.random() * 0.6
    risk = rng.random() * 0.05
    budget = rng.random() * 0.2

    def best_gain(ceiling):
        """Over the four u and then μ, with u ≤ μ·w and Σ u ≤ 1."""
        gains = np.append((np.minimum(reports, ceiling) * probabilities).sum(axis=1) - success, -risk * ceiling)
        constraints = np.vstack([np.column_stack([np.eye(4), -shares]), [1, 1, 1, 1, 0]])
        bounds = [(0, 1)] * 4 + [(0, min(CAP, budget / risk))]
        return -linprog(-gains, constraints, [0, 0, 0, 0, 1], bounds=bounds).fun

    options = [Option(at, shares[at], list(zip(reports[at], probabilities[at], strict=True))) for at in range(4)]
    found = decide(options, success, risk, budget)
    assert found.gain == pytest.approx(max(map(best_gain, reports.flat)), abs=1e-9)
    assert all(taken <= found.factor * shares[at] + 1e-12 for at, taken in found.probabilities.items())
