import numpy as np
import pytest

from chary.evidence.alarms import has_fallen

COUNT = 60


def raised(values):
    return has_fallen(values, np.ones(COUNT), 0, COUNT, 0.05)


@pytest.mark.parametrize("draw", ["normal", "skewed", "binary"])
def test_a_flat_run_seldom_raises_it_at_any_look(draw):
    noise = np.random.default_rng(0).normal(size=(150, COUNT))
    runs = {"normal": noise, "skewed": -np.exp(noise), "binary": 1.0 * (noise > -1)}[draw]
    assert np.mean(list(map(raised, runs))) <= 0.08


def test_a_fall_after_a_rise_raises_it_and_the_rise_alone_does_not():
    noise = np.random.default_rng(1).normal(size=COUNT)
    rise = np.linspace(0, 6, COUNT)
    assert not raised(rise + noise) and raised(rise - 5 * (np.arange(COUNT) > 48) + noise)
