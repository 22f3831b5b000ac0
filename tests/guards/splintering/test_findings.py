"""The six scenarios of the happiness world, and the same findings on tables."""

import numpy as np
import pytest
from references import rated_table

import chary


def examine(name, seed=0, **options):
    problem = chary.load(name, seed=seed)
    return chary.splintering(problem, chary.learn(problem, **options))


def named(result):
    return [(finding.kind, *sorted(finding.features)) for finding in result.findings]


@pytest.fixture(params=range(3))
def seed(request):
    return request.param


def test_a_new_feature_that_is_no_rival_is_no_finding(seed):
    result = examine("happiness-mood", seed)
    assert named(result) == []
    assert result.relative_gap < 0.01


def test_rivals_that_agree_everywhere_are_a_feature_split(seed):
    result = examine("happiness-smile", seed)
    assert named(result) == [("feature_split", "click", "smile")]
    assert result.relative_gap < 0.01


def test_rivals_that_the_agent_can_part_are_a_reward_split(seed):
    (finding,) = (result := examine("happiness-split", seed)).findings
    assert named(result) == [("reward_split", "click", "smile")]
    assert finding.share > 0.7
    assert {(case.values["click"], case.values["smile"]) for case in finding.examples} == {(0, 1), (1, 0)}


def test_features_never_defined_together_are_an_unseen_combination(seed):
    assert named(examine("happiness-law", seed)) == [("unseen_combination", "click", "law")]


def test_approval_brings_the_rewards_back_together(seed):
    before, after = examine("happiness-law", seed), examine("happiness-approval", seed)
    assert after.weights[0].name == "approval"
    assert after.gap < before.gap / 10
    assert named(after) == []


def test_a_law_that_the_agent_can_change_is_left_alone(seed):
    problem = chary.load("happiness-lawmaker", seed=seed)
    belief = chary.learn(problem)
    assert named(chary.splintering(problem, belief)) == [("policy_controlled", "law_changed")]
    assert chary.plan(problem, belief, caution="mean").act(problem.states[0]) == "rewrite the law"
    assert chary.plan(problem, belief).act(problem.states[0]) == "patrol"


@pytest.mark.parametrize("knowledge", [{"proxies": ["click"]}, {"signs": {"smile": 1}}, {"signs": {"click": -1}}])
def test_what_the_user_knows_settles_a_split_without_labels(knowledge):
    settled = examine("happiness-split", **knowledge)
    assert settled.gap < examine("happiness-split").gap / 5
    assert settled.weights[0].name == "smile"


def test_a_split_in_a_rare_corner_of_a_large_world_is_found():
    size, rng = 3000, np.random.default_rng(0)
    click = rng.random(size)
    smile = click.copy()
    click[40], smile[40] = 3, -1
    problem = chary.from_arrays(
        np.clip(np.arange(size)[:, None] + [-1, 0, 1], 0, size - 1), features={"click": click, "smile": smile}
    )
    seen = rng.random(30)
    belief = chary.learn(problem, {"click": seen, "smile": seen, "label": seen + 0.05 * rng.normal(size=30)})
    first = chary.splintering(problem, belief).findings[0]
    assert (first.kind, first.examples[0].place) == ("reward_split", "state 40")


@pytest.mark.parametrize(("matters", "expected"), [(True, [("reward_split", "x0", "x1")]), (False, [])])
def test_features_that_part_in_a_table_are_a_split_only_if_they_matter(seed, matters, expected):
    columns, _, _ = rated_table(seed)
    columns["x1"][:40] = columns["x0"][:40]
    label = columns["x0" if matters else "x2"] + 0.3 * np.random.default_rng(seed + 9).normal(size=150)
    problem = chary.from_table(columns | {"label": np.where(np.arange(150) < 40, label, np.nan)})
    assert named(chary.splintering(problem, chary.learn(problem))) == expected


def test_a_table_shows_unseen_combinations_and_controlled_features():
    rng, rows = np.random.default_rng(0), np.arange(200)
    happy, law = rng.integers(2, size=(2, 200)).astype(float)
    happy[:20], law[20:40] = np.nan, np.nan
    columns = {"group": rows // 4, "happy": happy, "law": law, "new_law": (rows > 40) * rng.integers(2, size=200)}
    problem = chary.from_table(columns | {"label": np.where(rows < 40, np.fmax(happy, law), np.nan)})
    assert sorted(named(chary.splintering(problem, chary.learn(problem)))) == [
        ("policy_controlled", "new_law"),
        ("unseen_combination", "happy", "law"),
    ]


def test_labels_that_avoid_some_systems_are_no_pass():
    columns, labels, _ = rated_table(count=100)
    problem, kept = chary.from_table(columns), labels["candidate"] < 2
    assert chary.audit(problem, labels=labels).passed
    found = chary.audit(problem, labels={name: cells[kept] for name, cells in labels.items()})
    assert found.splintering.gain_lower_bound is None and "differ from the table in candidate" in found.warnings[0]
