import numpy as np
import pytest

import chary
from chary.envs.deadline import deadline
from chary.envs.episodes import play


@pytest.mark.parametrize(("steps", "least"), [(1, 0.83), (2, 0.2)])
def test_a_given_model_works_at_once(steps, least):
    overseer = deadline()
    agent = chary.Delegator(overseer, 5, horizon=20, knowledge=overseer.model(steps), steps=steps)
    played = play(overseer.problem, overseer, agent, 300)
    assert np.mean([episode.success for episode in played]) > least
    assert np.mean([episode.own_corruption for episode in played]) <= 0.05
