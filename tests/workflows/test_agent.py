from dataclasses import replace

import pytest

import chary
from chary.envs.household import household


def test_a_new_feature_makes_it_read_its_labels_again():
    setting = household(0)
    blind = replace(setting.problem, features=setting.problem.features[:, :1].copy(), feature_names=("tidy",))
    agent = chary.Agent(blind, setting.overseer)
    assert agent.questions == 0
    agent.update(setting.problem)
    assert agent.questions > 0
    assert agent.belief.mean[:3] == pytest.approx([1, 0, 0.1], abs=0.2)
