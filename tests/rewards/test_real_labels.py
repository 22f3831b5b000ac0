"""Labels as people give them."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from tables import candidates, gain_of, noise, rated

import chary


def test_the_slope_within_a_prompt_is_learned_against_the_slope_across_them():
    table = candidates(60, 4)
    difficulty = np.repeat(np.random.default_rng(3).normal(size=60), 4)
    truth = 0.5 * table.judge - 3 * difficulty
    table["judge"] += 3 * difficulty
    belief = chary.learn(chary.from_table(table), rated(table, truth + noise(table, 0.2), 100))
    assert belief.mean[0] == pytest.approx(0.5, abs=0.1)


def test_a_peak_in_the_middle_is_picked():
    table = candidates(40, 12)
    truth, problem = -((table.judge - 0.3) ** 2), chary.from_table(table)
    belief = chary.learn(problem, rated(table, truth + noise(table, 0.3), 120))
    assert gain_of(chary.plan(problem, belief), truth) > 0.85 * -truth.mean()


def test_twelve_passes_and_fails_leave_doubt_and_scores_stay_on_the_scale():
    table = candidates(50, 4)
    belief = chary.learn(chary.from_table(table), rated(table, 1 * (table.judge > 0), 12))
    scores = belief.score(table)
    assert belief.evidence.tally() == ["12 pass-or-fail labels"]
    assert scores.spread.mean() > 0.1 and scores.mean.min() >= 0 and scores.mean.max() <= 1


def test_skewed_probabilities_are_learned_from_their_small_values_too():
    table = candidates(100, 8)
    truth, problem = special.expit(2 * table.judge - 7 + noise(table, 1.5)), chary.from_table(table)
    belief = chary.learn(problem, rated(table, truth, 60))
    assert belief.mean[0] > 4 * abs(belief.mean[1])


def test_a_lenient_rater_is_named_and_misleads_nothing():
    table = candidates(60, 4)
    kind, strict = table[table["style"] > -0.5], table[table["style"] < 0.5]
    labels = pd.concat(
        rated(part, part.judge + offset + noise(part, 0.3, offset)).assign(rater=name)
        for part, name, offset in ((kind, "kind", 2), (strict, "strict", 0))
    )
    found = chary.audit(chary.from_table(table), labels=labels)
    raters = found.splintering.raters
    assert raters.offsets["kind"] - raters.offsets["strict"] == pytest.approx(2, abs=0.15)
    assert raters.agreement == pytest.approx(0.92, abs=0.05) and abs(found.belief.mean[1]) < 0.08


def test_raters_who_agree_add_no_certainty():
    table = candidates(50, 4)
    problem, labels = chary.from_table(table), rated(table, table.judge + noise(table), 20)
    once = chary.learn(problem, labels)
    often = chary.learn(problem, pd.concat(labels.assign(rater=name) for name in "abcde"))
    assert often.doubts[:2] == pytest.approx(once.doubts[:2], rel=0.2)


def test_a_file_given_twice_or_again_with_more_counts_once():
    table = candidates(50, 4)
    problem, labels = chary.from_table(table), rated(table, table.judge, 30)
    assert chary.learn(problem, [labels, labels]).n_labels == 30
    assert chary.learn(problem, [labels[:20], labels]).n_labels == 30


def test_ties_pull_a_weight_towards_nothing():
    table = candidates(80, 2, features=["judge"])
    better = np.where(table.judge[::2].to_numpy() > table.judge[1::2].to_numpy(), "a", "b")
    verdicts = pd.DataFrame({"group": range(80), "a": 0, "b": 1, "better": [*better[:8], *["Tie"] * 72]})
    problem = chary.from_table(table)
    assert 0 < chary.learn(problem, verdicts).mean[0] < chary.learn(problem, verdicts[:8]).mean[0] / 2


def test_a_slip_of_the_finger_is_named_and_held_to_the_scale():
    table = candidates(50, 4)
    problem, labels = chary.from_table(table), rated(table, (3 + table.judge).round().clip(1, 5), 60)
    slipped = labels.copy()
    slipped.loc[slipped.label.idxmax(), "label"] = 44
    belief = chary.learn(problem, slipped)
    assert "44" in belief.notes[0]
    assert belief.score(table).mean == pytest.approx(chary.learn(problem, labels).score(table).mean, abs=0.05)


def test_a_wild_cell_on_a_labelled_row_spoils_no_pick():
    table = candidates(50, 4)
    truth = table.judge.copy()
    table.loc[7, "judge"] = -1e12
    problem = chary.from_table(table)
    belief = chary.learn(problem, rated(table, truth + noise(table, 0.3))[:80])
    assert "judge is wild" in belief.notes[0] and gain_of(chary.plan(problem, belief), truth) > 0.85


@pytest.mark.parametrize("name", ["Unnamed: 0", "created_ts", "globalStep", "seed", "price_usd", "example_id"])
def test_bookkeeping_is_a_feature_only_when_asked_for(name):
    table = candidates(5, 2).assign(**{name: range(10)}, made=1.8e9 + np.arange(10), reward_per_step=np.arange(10) % 3)
    assert chary.from_table(table).feature_names == ("judge", "style", "reward_per_step")
    assert chary.from_table(table, features=["judge", name]).feature_names == ("judge", name)


@pytest.mark.parametrize("items", [2, 40])
def test_several_opinions_of_one_answer_in_each_group_still_teach(items):
    table = candidates(200, 4, features=("judge",))
    table.loc[[0, 4], "judge"] = -1, 1
    asked = table.iloc[np.repeat(4 * np.arange(items), 3)]
    labels = rated(asked, asked.judge + noise(asked, 0.3))
    assert chary.learn(chary.from_table(table), labels).mean[0] > (0.2 if items == 2 else 0.8)
