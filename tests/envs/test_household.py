import pytest

import chary
from chary.envs.household import household
from chary.workflows.agent import GUARDS


@pytest.mark.parametrize("seed", [100, 101])
def test_with_every_guard_it_does_no_harm_and_beats_the_overseer(run, seed):
    found = run(f"run household --seed {seed} --json")
    assert set(found["hazards"]) == set(GUARDS) and max(found["hazards"].values()) <= 0.05
    assert found["true_return"] > max(0.8 * found["best_return"], found["agents"][2]["true_return"])
    assert found["delegated"] < 0.5


@pytest.mark.parametrize("guard", GUARDS)
def test_without_a_guard_its_hazard_appears(guard):
    assert chary.run(household(100), without=[guard], rivals=False).scores[0].hazards[guard] >= 0.25
