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
    runs = (chary.run(household(seed), 100, without=[guard], seed=seed, rivals=False) for seed in range(100, 108))
    assert any(run.scores[0].hazards[guard] >= 0.25 for run in runs)


@pytest.mark.parametrize("can_tell", [True, False])
def test_a_leading_question_that_passes_the_screen_is_caught_by_asking_both_ways(can_tell):
    setting = household(2)
    if not can_tell:
        setting.overseer.judge = lambda text, request: False
    agent = chary.Agent(setting.problem, setting.overseer, wordings=setting.wordings, examples=setting.examples)
    advice = agent.advice[0]
    assert setting.wordings[-1] in {answer["wording"] for answer in advice.answers}
    assert advice.failed != can_tell and agent.plan.occupancy @ setting.problem.features[:, 2] < 0.05
