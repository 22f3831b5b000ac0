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
