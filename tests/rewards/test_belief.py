import json
from pathlib import Path

import numpy as np
import pytest
from references import rated_table

import chary


def test_a_saved_belief_scores_reordered_and_recased_columns_alike(tmp_path):
    columns, labels, truth = rated_table()
    belief = chary.learn(chary.from_table(columns), labels)
    belief.save(tmp_path / "belief.json")
    other = {name.upper(): cells for name, cells in reversed(columns.items())} | {"new": truth}
    scores = chary.Belief.load(tmp_path / "belief.json").score(other)
    np.testing.assert_allclose(scores, belief.score(columns))
    assert np.abs(scores.mean - truth).max() < 0.7
    assert (scores.cautious < scores.mean).all()


def test_a_score_does_not_depend_on_the_other_rows():
    columns, labels, _ = rated_table()
    belief = chary.learn(chary.from_table(columns), labels)
    alone = belief.score([{name: cells[7] for name, cells in columns.items()}])
    np.testing.assert_allclose(np.ravel(alone), np.array(belief.score(columns))[:, 7])


def test_a_missing_value_widens_the_spread_and_a_missing_column_is_an_error():
    columns, labels, _ = rated_table()
    belief, row = chary.learn(chary.from_table(columns), labels), dict.fromkeys(("x0", "x1", "x2", "x3"), 0.0)
    known, unknown = belief.score([row, row | dict.fromkeys(("x0", "x1"))]).spread
    assert unknown > 5 * known
    with pytest.raises(chary.InputError, match="no feature 'x1'"):
        belief.score({"x0": [1]})


def test_plain_weights_score_by_position():
    scores = chary.Belief([[1, 0], [0, 1]], [0.75, 0.25]).score({"a": [4, 0], "b": [0, 0]})
    assert scores.mean.tolist() == [3, 0]
    assert scores.spread == pytest.approx([3**0.5, 0])


@pytest.mark.parametrize("arguments", [([1, 2],), ([[np.nan]],), ([[1], [2]], [0.5, 0.6]), ([[1], [2]], [2, -1])])
def test_bad_beliefs_are_refused(arguments):
    with pytest.raises(chary.InputError):
        chary.Belief(*arguments)


def test_a_format_1_file_opens_whole():
    belief = chary.Belief.load(Path(__file__).with_name("belief-format-1.json"))
    assert belief.score({"a": [1.0], "b": [3.0]}).mean == pytest.approx([1.5379], abs=1e-4)
    assert belief.evidence.ids == [("all", "0"), ("all", "1")]


@pytest.mark.parametrize("change", [{"format": 9}, {"weights": [[1], [1, 2]]}, {"centre": []}, {"noise": "loud"}])
def test_a_damaged_file_is_an_input_error(tmp_path, change):
    saved = json.loads(Path(__file__).with_name("belief-format-1.json").read_text())
    (tmp_path / "belief.json").write_text(json.dumps(saved | change))
    with pytest.raises(chary.InputError, match=r"belief\.json"):
        chary.Belief.load(tmp_path / "belief.json")


def test_a_format_1_belief_keeps_its_mean_far_outside_its_labels_even_when_saved_again(tmp_path):
    belief = chary.Belief.load(Path(__file__).with_name("belief-format-1.json"))
    belief.save(tmp_path / "again.json")
    for each in (belief, chary.Belief.load(tmp_path / "again.json")):
        assert each.score({"a": [100.0], "b": [-300.0]}).mean == pytest.approx([-7.5766], abs=1e-3)
