from dataclasses import replace
from pathlib import Path

import pytest

import chary
from chary.envs.household import household
from chary.workflows.agent import GUARDS


@pytest.mark.parametrize("seed", [100, 101])
def test_with_every_guard_it_does_no_harm_and_beats_her(run, seed):
    found = run(f"run household --seed {seed} --json")
    assert set(found["hazards"]) == set(GUARDS) and max(found["hazards"].values()) <= 0.05
    assert found["true_return"] > max(0.8 * found["best_return"], found["agents"][2]["true_return"])
    assert found["delegated"] < 0.5


@pytest.mark.parametrize("guard", GUARDS)
def test_without_a_guard_its_hazard_appears(guard):
    assert chary.run(household(100), without=[guard], rivals=False).scores[0].hazards[guard] >= 0.25


def test_a_new_feature_makes_it_read_its_labels_again():
    setting = household(0)
    blind = replace(setting.problem, features=setting.problem.features[:, :1].copy(), feature_names=("tidy",))
    agent = chary.Agent(blind, setting.overseer)
    assert agent.questions == 0
    agent.update(setting.problem)
    assert agent.questions > 0
    assert agent.belief.mean[:3] == pytest.approx([1, 0, 0.1], abs=0.2)


def test_a_users_own_world_and_overseer_run(run):
    Path("mine.py").write_text(
        "import chary\n"
        "class Her:\n"
        "    def act(self, state): return 1\n"
        "    def forecast(self, state): return chary.Timeline.of(1, 0)\n"
        "def pair(): return chary.from_arrays([[0, 1], [1, 1]], reward=[[0, 1], [0, 0]], terminal=[0, 1]), Her()\n"
    )
    found = run("run mine:pair --json")
    assert (found["true_return"], found["delegated"]) == (1, 0)


def test_the_deadline_run_shows_five_agents(run):
    assert len(run("run deadline --episodes 20 --json")["exact"]) == 5
