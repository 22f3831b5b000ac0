"""What import-linter cannot see. Its contracts are in pyproject.toml."""

import gc
import pickle
import subprocess
import sys
import weakref

import pytest

import chary
from chary.envs.grid import MAPS
from chary.envs.truth import true_reward
from chary.oversight.episode_success import Attendance
from chary.problems.sources.registry import GRIDWORLDS
from chary.rewards.binding import bind


def test_work_on_a_table_imports_neither_numba_nor_the_truth():
    code = (
        "import sys, chary; table = chary.from_table({'x': range(12), 'label': [0, 1, 2] * 4});"
        "chary.plan(table, chary.audit(table).belief); print({'numba', 'chary.envs'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_the_true_reward_is_sealed_but_survives_a_pickle():
    world = chary.from_arrays([[0, 1], [1, 1]], true_reward=[3, 4])
    assert not hasattr(world, "true_reward")
    assert true_reward(pickle.loads(pickle.dumps(world))).tolist() == [3, 3, 4, 4]


def test_a_binding_is_reused_but_keeps_no_belief_alive():
    problem = chary.load("happiness-split")
    belief = chary.learn(problem)
    binding = weakref.ref(bind(problem, belief))
    assert bind(problem, belief) is binding()
    del belief
    gc.collect()
    assert binding() is None


def test_every_built_in_map_has_a_gymnasium_id():
    assert set(GRIDWORLDS) == {*MAPS, "warehouse"}


@pytest.mark.parametrize(("terminated", "reward", "succeeded"), [(True, 1, True), (True, 0, False), (False, 1, False)])
def test_with_no_claim_success_is_terminating_on_a_positive_reward(terminated, reward, succeeded):
    assert Attendance(object()).succeeded(0, terminated=terminated, last_reward=reward) is succeeded
