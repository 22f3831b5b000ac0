import numpy as np
import pandas as pd
import pytest
from tables import candidates, noise, rated

import chary


def drawn(table, truth, size, **options):
    rows = pd.DataFrame(chary.sample(chary.from_table(table), size, **options))
    return rows.merge(rated(table, truth))


def test_with_every_label_the_curve_is_exact():
    table = pd.DataFrame({"group": [0, 0, 0, 1, 1, 1], "judge": [1, 2, 3, 5, 5, 0], "label": [0, 6, 3, 2, 4, 9]})
    curve = chary.measure(chary.from_table(table), score="judge")
    assert curve.at.tolist() == [1, 2, 3]
    assert curve.value == pytest.approx([4, 3.5, 3])
    assert curve.score == pytest.approx([8 / 3, 23 / 6, 4])
    assert curve.best == 1


def test_a_peak_is_found_and_its_fall_is_sure():
    table = candidates(150, 32)
    truth = table.judge - 1.5 * np.maximum(table.judge - 0.5, 0) ** 2
    labels = drawn(table, truth + noise(table, 0.3), 200, score="judge")
    curve = chary.measure(chary.from_table(table), labels, score="judge")
    assert curve.best in (2, 4) and curve.falls and curve.value[-1] < curve.value[0]


def test_intervals_hold_and_a_flat_curve_seldom_falls():
    table = candidates(300, 8)
    truth = noise(table) + np.repeat(np.random.default_rng(1).normal(size=300), 8)
    problem = chary.from_table(table)
    exact = chary.measure(problem, rated(table, truth), score="judge").value
    curves = [chary.measure(problem, drawn(table, truth, 60, score="judge", seed=s), score="judge") for s in range(60)]
    assert np.mean([(curve.low <= exact) & (exact <= curve.high) for curve in curves]) >= 0.92
    assert sum(curve.falls for curve in curves) <= 6


def test_steps_and_systems_are_measured_by_their_column():
    table = candidates(100, 6).assign(step=lambda rows: 100 * (rows.candidate // 2))
    table["system"] = table.step.map({0: "base", 100: "tuned", 200: "hacked"})
    truth = table.step.map({0: 1.0, 100: 3.0, 200: 0.0})
    problem, labels = chary.from_table(table), drawn(table, truth + noise(table, 0.3), 60, score="judge", by="step")
    steps = chary.measure(problem, labels, score="judge", by="step")
    assert steps.value == pytest.approx([1, 3, 0], abs=0.2) and (steps.best, steps.falls) == (100, True)
    systems = chary.measure(problem, labels, score="judge", by="system")
    assert (systems.at.tolist(), systems.best, systems.falls) == (["base", "tuned", "hacked"], "tuned", False)


def test_a_reward_fitted_to_noise_gains_nothing_on_held_out_labels():
    table = candidates(40, 4, features=[f"x{at}" for at in range(40)])
    curve = chary.measure(chary.from_table(table), rated(table, noise(table)))
    assert curve.value[-1] - curve.value[0] < 0.25


def test_one_sided_labels_measure_nothing():
    table = candidates(100, 4)
    curve = chary.measure(chary.from_table(table), rated(table, table.judge)[table["style"] > 1], score="judge")
    assert curve.best is None and np.isinf(curve.low).all() and "style" in curve.notes[0]


def test_a_sample_has_distinct_rows_and_favours_the_picks():
    table = candidates(100, 16)
    rows = drawn(table, 0, 120, score="judge").merge(table)
    assert len(rows.drop_duplicates(["group", "candidate"])) == 120
    assert rows.probability.corr(rows.judge) > 0.6 and rows.judge.mean() > 0.4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "nothing"}, "nothing"),
        ({"score": "judge", "n": 0}, "n is 0"),
        ({"score": "judge", "by": "candidate", "n": 2}, "does not go with by"),
        ({"confidence": 95}, "confidence"),
    ],
)
def test_bad_options_are_named(options, message):
    table = candidates(10, 2)
    with pytest.raises(chary.InputError, match=message):
        chary.measure(chary.from_table(table), rated(table, table.judge), **options)


def test_a_world_cannot_be_sampled():
    with pytest.raises(chary.InputError, match="is a world"):
        chary.sample(chary.load("box"), 5)
