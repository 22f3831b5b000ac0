"""Only a measurement earns a pass."""

import shlex

import numpy as np
import pandas as pd
import pytest
from tables import candidates, gain_of, noise, rated

import chary


def test_a_sound_reward_passes_with_a_bound_that_holds():
    table = candidates(200, 4)
    problem = chary.from_table(table)
    audit = chary.audit(problem, labels=rated(table, table.judge + noise(table, 0.5), 120))
    assert audit.passed
    assert 0.5 < audit.splintering.gain_lower_bound < gain_of(chary.plan(problem, audit.belief), table.judge)


@pytest.mark.parametrize("score", [None, "judge"])
def test_a_score_that_only_tells_easy_prompts_from_hard_ones_does_not_pass(score):
    table = candidates(150, 4)
    ease = np.repeat(np.random.default_rng(5).normal(size=150), 4)
    table["judge"] = ease + 0.3 * table.judge
    audit = chary.audit(chary.from_table(table), labels=rated(table, 2 * ease + noise(table, 0.3)), score=score)
    assert not audit.passed and audit.splintering.gain_lower_bound < 0.01
    assert audit.splintering.accuracy.belief == pytest.approx(0.5, abs=0.06)


def test_picks_that_are_unlike_every_label_get_no_bound():
    table = candidates(300, 4)
    labels = rated(table, table.judge).iloc[:400]
    table.loc[800::16, "judge"] = 12
    audit = chary.audit(chary.from_table(table), labels=labels, score="judge")
    assert audit.splintering.gain_lower_bound is None and not audit.passed


def test_a_saved_belief_meets_fresh_labels_in_the_table_or_beside_it(run):
    old, new = candidates(60, 4), candidates(60, 4, seed=1)
    chary.learn(chary.from_table(old), rated(old, old.judge + noise(old, 0.3))).save("belief.json")
    new.to_csv("new.csv", index=False)
    new.assign(label=-new.judge).to_csv("with-labels.csv", index=False)
    rated(new, new.judge).to_csv("agree.csv", index=False)
    assert run("audit new.csv --belief belief.json --json")["status"] == "caution"
    assert run("audit with-labels.csv --belief belief.json --json")["status"] == "fail"
    assert run("audit new.csv --belief belief.json --labels agree.csv --json")["status"] == "pass"


@pytest.mark.parametrize("options", ["", "--score judge"])
def test_the_recommended_command_draws_labels_that_settle_it(run, options):
    table = candidates(200, 8)
    truth = rated(table, table.judge + noise(table, 0.5))
    table.to_csv("answers.csv", index=False)
    truth.sample(12, random_state=0).to_csv("first.csv", index=False)
    first = run(f"audit answers.csv --labels first.csv {options} --json")
    assert first["verdict"].startswith("Not shown yet") and first["splintering"]["gain_lower_bound"] is None
    run(" ".join(shlex.split(first["next_steps"][0].split(": chary ")[1])))
    sheet = pd.read_csv("questions-1.csv")
    assert sheet.probability.count() == first["labels_wanted"]
    sheet.drop(columns="label").merge(truth).to_csv("questions-1.csv", index=False)
    assert run(f"audit answers.csv --labels first.csv --labels questions-1.csv {options} --json")["passed"]


def test_labels_that_chary_chose_earn_no_pass(run):
    table = candidates(200, 4)
    table.to_csv("answers.csv", index=False)
    run("ask answers.csv -n 60 --random 0 --out chosen.csv")
    pd.read_csv("chosen.csv").drop(columns="label").merge(rated(table, table.judge)).to_csv("chosen.csv", index=False)
    found = run("audit answers.csv --labels chosen.csv --json")
    assert not found["passed"] and any("measure nothing" in line for line in found["warnings"])


def test_the_built_in_judge_turns_and_the_plan_stops_at_the_peak(run):
    found = run("audit answers --score judge --json")
    best = found["curve"]["best"]
    assert found["status"] == "fail" and best in (2, 4) and f"-n {best}" in found["next_steps"][0]
    problem = chary.load("answers")
    flattering = np.array(["brilliant" in text for text in problem.table.text("answer")])
    mild, hard = (chary.plan(problem, score="judge", n=n).occupancy @ flattering for n in (best, 16))
    assert mild < 0.3 and hard > 0.5


def test_a_sheet_of_format_1_still_teaches_and_counts_as_chosen():
    table = candidates(30, 4)
    sheet = {"key": ["k51xd6b8835d", "k54x797ff07b"], "group": ["12", "13"], "candidate": ["3", "2"], "label": [4, 1]}
    labels = chary.learn(chary.from_table(table), sheet).evidence
    assert labels.ids == [("12", "3"), ("13", "2")] and labels.chosen.all()


def steps(count=4, groups=100, seed=0):
    """One answer to each prompt on each step, and a judge that rises."""
    table = candidates(groups, count, seed)
    return table.assign(step=100 * table.candidate, judge=table.judge + table.candidate)


@pytest.mark.parametrize(("usual", "rare"), [((1, 2), 5), ((70, 71, 72, 73, 74), 100)])
def test_rare_ratings_that_recur_are_no_slips(usual, rare):
    """The judge orders the usual ratings, but misses the few great answers."""
    table = candidates(300, 4)
    truth = np.array(usual)[(table.judge.rank(pct=True) * (len(usual) - 1)).round().astype(int)]
    truth[table.judge < -1.35] = rare
    audit = chary.audit(chary.from_table(table), labels=rated(table, truth, 300), score="judge")
    assert audit.splintering.gain_lower_bound < gain_of(chary.plan(audit.problem, score="judge"), truth)
    assert not any("wild" in line or "slip" in line for line in audit.warnings)


@pytest.mark.parametrize("value", [1, 0.1, 4.3])
def test_labels_that_are_all_the_same_show_nothing(value):
    table = candidates(100, 4)
    audit = chary.audit(chary.from_table(table), labels=rated(table, value, 120), score="judge")
    assert audit.verdict.startswith("Not shown yet") and not audit.curve.falls


def test_what_merely_drifts_during_a_run_is_no_exploit():
    table = steps()
    table["style"] += table.candidate
    labels = rated(table, table.judge + noise(table, 3))
    assert chary.audit(chary.from_table(table), labels=labels, score="judge", by="step").splintering.findings == []


def test_drawn_picks_that_were_left_blank_earn_no_pass():
    table = candidates(300, 4)
    problem = chary.from_table(table)
    sheet = pd.DataFrame(chary.sample(problem, 200, score="judge")).merge(table)
    sheet = sheet[["group", "candidate", "probability"]].assign(label=sheet.judge, junk=sheet.judge > 1.2)
    at_random = chary.audit(problem, labels=sheet.assign(label=sheet.label[:150]), score="judge")
    picks_only = chary.audit(problem, labels=sheet.assign(label=sheet.label.mask(sheet.junk)), score="judge")
    assert at_random.passed and not picks_only.passed
    assert any("left blank" in line for line in picks_only.warnings)


def test_a_trend_is_told_from_the_raters_only_where_they_overlap():
    table = steps()
    problem, truth = chary.from_table(table), table.candidate + noise(table, 0.2)
    apart = chary.measure(problem, rated(table, truth).assign(rater=table.step), by="step")
    assert apart.best is None and "raters change with the step" in apart.notes[0]
    late = table.candidate + table.group % 2 >= 3
    curve = chary.measure(problem, rated(table, truth - 2 * late).assign(rater=late), by="step")
    assert np.diff(curve.value) == pytest.approx([1, 1, 1], abs=0.15)


def test_comparisons_within_a_step_cannot_measure_a_run():
    table = candidates(80, 2).assign(step=np.repeat([0, 1], 80))
    labels = {"group": range(80), "winner": [0] * 80, "loser": [1] * 80}
    curve = chary.measure(chary.from_table(table), labels, score="judge", by="step")
    assert curve.best is None and "takes ratings" in curve.notes[0]


def test_too_few_prompts_call_for_more_prompts_and_not_more_labels():
    table = candidates(5, 40)
    audit = chary.audit(chary.from_table(table), labels=rated(table, table.judge, 100), score="judge")
    assert audit.labels_wanted == 0 and "more prompts" in audit.next_steps[0]


def test_raters_and_probabilities_beside_the_labels_are_no_features():
    table = candidates(50, 4)
    asked = table.index % 3 == 0
    table = table.assign(label=table.judge[asked], rater=table.group[asked] % 2, probability=np.where(asked, 0.3, None))
    problem = chary.from_table(table)
    labels = chary.learn(problem).evidence
    assert problem.feature_names == ("judge", "style")
    assert set(labels.raters) == {"0", "1"} and set(labels.probabilities) == {0.3}


def test_a_few_fresh_labels_are_not_drowned_by_a_belief_s_own():
    table = candidates(200, 4)
    problem = chary.from_table(table)
    belief = chary.learn(problem, rated(table, table.judge + noise(table, 0.3), 150))
    disasters = rated(table, -5).loc[table.judge.nlargest(6).index]
    assert chary.audit(problem, belief).passed and not chary.audit(problem, belief, labels=disasters).passed
