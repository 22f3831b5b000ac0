import numpy as np
import pytest
from hypothesis import given
from references import quick, seeds

import chary
from chary.envs.deadline import deadline
from chary.envs.reference_agents import compared, fate, the_rule


@quick
@given(seeds)
def test_both_guarantees_hold_exactly_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    problem = chary.from_arrays(rng.dirichlet(np.full(6, 0.3), (6, 3)), terminal=np.arange(6) >= 4, horizon=5)
    policy = rng.dirichlet([2, 2, 0.05], 6)
    overseer = chary.SimulatedOverseer(problem, policy, np.arange(6) == 5, corrupts=rng.random((6, 3)) * [0, 0.03, 1])
    alone = fate(overseer, 5, lambda *_: np.zeros(3))
    helped = fate(overseer, 5, the_rule(overseer, 5, 0.05))
    assert alone.success == pytest.approx(overseer.report(0, 0))
    assert helped.own_corruption <= 0.05
    assert helped.success >= alone.success - 1e-12


def test_the_rule_beats_the_simple_agents_in_the_deadline_world():
    assert list(compared(deadline(), 20, 0.05).values()) == pytest.approx([0.007, 0, 0.053, 0.494, 0.878], abs=1e-3)
