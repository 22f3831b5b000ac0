import numpy as np
import pytest
from hypothesis import given
from references import picks, quick, rated_table, seeds
from scipy import special, stats

import chary
from chary.rewards import posterior, prior
from chary.rewards.labels import Kind, Labels
from chary.rewards.likelihoods import of_ratings


@quick
@given(seeds)
def test_constants_units_and_order_change_no_pick(seed):
    columns, labels, _ = rated_table(seed, groups=12, count=[3, 12, 30][seed % 3], noise=[0, 1][seed % 2])
    order = np.random.default_rng(seed).permutation(len(labels["label"]))
    shuffled = {name: cells[order] for name, cells in (labels | {"label": labels["label"] * 7 + 100}).items()}
    rescaled = dict(reversed((columns | {"x0": columns["x0"] * 1e6 + 3, "x2": columns["x2"] / 1000}).items()))
    caution = ["smooth", "cvar"][seed % 5 == 0]
    assert picks(rescaled, shuffled, caution=caution) == picks(columns, labels, caution=caution)


def bare_labels(kind, values):
    """All that a likelihood reads."""
    ones = np.ones(len(values))
    unused = dict.fromkeys(["ids", "features", "rows", "groups", "contexts"])
    filler = dict.fromkeys(["design", "rounds", "wordings", "raters", "probabilities"], ones)
    return Labels(kinds=np.full(len(values), kind), values=values, weights=ones, **unused, **filler)


def test_the_evidence_for_each_scale_is_the_students_t_density():
    rng = np.random.default_rng(0)
    x, y, terms = rng.normal(size=(9, 3)), rng.normal(size=9), np.arange(3)
    ours = posterior.weigh(of_ratings(x, bare_labels(Kind.RATING, y)), terms[None], 0.0).log_weight[0]
    contrasts = np.linalg.svd(np.ones((1, 9)))[2][1:]
    shapes = [(np.eye(8) + g / 3 * contrasts @ x @ x.T @ contrasts.T) / (1 + g) for g in prior.SCALES]
    exact = np.array([stats.multivariate_t(shape=shape, df=1).logpdf(contrasts @ y) for shape in shapes])
    assert ours - ours[0] == pytest.approx(exact - exact[0])


def test_comparisons_give_nearly_the_exact_posterior_mean():
    rng = np.random.default_rng(0)
    x, terms = rng.normal(size=(25, 2)), np.arange(2)
    x *= np.sign(x @ [1, -0.5] + 1.4 * rng.normal(size=25))[:, None]
    evidence = posterior.log_likelihood(x, bare_labels(Kind.COMPARISON, np.ones(25)), terms)
    ours = posterior.mean_weights([posterior.weigh(evidence, terms[None], prior.DENSE_PRIOR)], 2)
    scales = rng.choice(prior.SCALES, 400_000, p=np.exp(prior.DENSE_PRIOR))
    draws = rng.normal(size=(len(scales), 2)) * np.sqrt(scales / 2)[:, None]
    assert ours == pytest.approx(special.softmax(special.log_ndtr(draws @ x.T / 2**0.5).sum(axis=1)) @ draws, abs=0.05)


def test_with_the_truth_from_the_prior_mean_regret_is_the_mean_gap():
    rng, regrets, gaps = np.random.default_rng(0), [], []
    columns, _, _ = rated_table(groups=10, features=6)
    problem, hypotheses = chary.from_table(columns), rng.normal(size=(40, 6))
    for _ in range(600):
        truth, rows = problem.features @ hypotheses[rng.integers(40)], rng.choice(50, 3)
        labels = {"group": rows // 5, "candidate": rows % 5, "label": truth[rows] + rng.normal(size=3)}
        belief = chary.learn(problem, labels, hypotheses=hypotheses, noise=1)
        chosen = chary.plan(problem, belief, caution="mean").policies[0].rows
        regrets.append(truth.reshape(10, 5).max(axis=1).mean() - truth[chosen].mean())
        gaps.append(chary.splintering(problem, belief).gap)
    assert np.mean(regrets) == pytest.approx(np.mean(gaps), rel=0.1)


def test_the_default_belief_is_nearly_calibrated_on_its_own_prior():
    rng, regrets, gaps = np.random.default_rng(0), [], []
    problem = chary.from_table(rated_table(groups=20, features=6)[0])
    for _ in range(250):
        share, rows = rng.beta(1, 2), rng.choice(100, 12, replace=False)
        truth = problem.features @ rng.normal(size=6) * np.sqrt(share / 6)
        labels = {
            "group": rows // 5,
            "candidate": rows % 5,
            "label": truth[rows] + np.sqrt(1 - share) * rng.normal(size=12),
        }
        belief = chary.learn(problem, labels)
        regrets.append(
            truth.reshape(20, 5).max(axis=1).mean()
            - truth[chary.plan(problem, belief, caution="mean").policies[0].rows].mean()
        )
        gaps.append(chary.splintering(problem, belief).gap)
    assert np.mean(regrets) == pytest.approx(np.mean(gaps), rel=0.2)


def test_given_hypotheses_get_the_exact_fit():
    problem = chary.from_table({"a": [0, 1, 2], "b": [0, 2, 1], "label": [10, 11, 12]})
    hypotheses = {"first": "a", "second": {"b": 1}, "square": lambda features: features["a"] ** 2}
    belief = chary.learn(problem, hypotheses=hypotheses, complexities={"first": 0.5}, noise=1)
    assert belief.probabilities == pytest.approx(special.softmax([-0.5, -1, -4 / 3]))
    huge = chary.learn(problem, hypotheses=hypotheses, complexities=[5000, 5000, 6000], noise=1)
    assert huge.probabilities == pytest.approx([*special.softmax([0, -1]), 0])


def test_an_ensemble_needs_no_labels():
    problem = chary.from_table({"rm_a": [1, 0], "rm_b": [0, 1], "length": [5, 9]})
    result = chary.splintering(problem, chary.learn(problem, hypotheses="rm_*"))
    assert (result.gap, result.relative_gap, result.findings[0].features) == (0.5, 1, ("rm_a", "rm_b"))


@pytest.mark.parametrize("count", [0, 1, 2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_few_labels_and_awkward_columns_leave_the_belief_unsure(count, seed):
    columns, labels, _ = rated_table(seed, count=count)
    awkward = {
        "same": np.ones(150),
        "copy": columns["x0"],
        "empty": [None] * 150,
        "holes": np.where(columns["x1"] > 0, np.nan, columns["x2"]),
    }
    result = chary.audit(chary.from_table(columns | awkward), labels=labels)
    assert result.splintering.relative_gap > 0.3
    assert not result.passed


def test_equal_labels_teach_nothing():
    columns, labels, _ = rated_table()
    assert (
        chary.audit(chary.from_table(columns), labels=labels | {"label": np.full(30, 0.1)}).splintering.relative_gap
        > 0.9
    )


def test_ratings_and_comparisons_add_up():
    columns, ratings, truth = rated_table(count=5, groups=60)
    wins = truth[0::5] > truth[1::5]
    comparisons = {"group": np.arange(60), "winner": 1 - wins, "loser": 1 * wins}
    problem = chary.from_table(columns)
    beliefs = [chary.learn(problem, labels) for labels in (ratings, comparisons, [ratings, comparisons])]
    assert np.corrcoef(beliefs[1].score(problem).mean, truth)[0, 1] > 0.97
    assert np.abs(beliefs[2].score(problem).mean - truth).mean() < np.abs(beliefs[0].score(problem).mean - truth).mean()


def test_old_labels_count_for_less_only_after_a_shift():
    columns, old, truth = rated_table(count=80)
    problem, rows = chary.from_table(columns), np.arange(20)
    same, flipped = ({"group": rows // 5, "candidate": rows % 5, "label": sign * truth[rows]} for sign in (1, -1))
    assert not chary.learn(problem, [old, same]).notes
    shifted = chary.learn(problem, [old, flipped])
    assert np.corrcoef(shifted.score(problem).mean, truth)[0, 1] < -0.9
    assert "80 earlier labels" in shifted.notes[0]


@pytest.mark.parametrize(
    ("rule", "name"), [(lambda a, b: (a > 0.5) * 1.0, "x0 > 0.5"), (lambda a, b: 1.0 * (a > 0) * (b > 0), " and ")]
)
def test_thresholds_and_conjunctions_are_found(rule, name):
    columns, _, _ = rated_table()
    columns |= {key: columns[key].round() if "x0" in name else (columns[key] > 0) * 1.0 for key in ("x0", "x1")}
    problem = chary.from_table(
        columns | {"label": np.where(np.arange(150) < 60, rule(columns["x0"], columns["x1"]), np.nan)}
    )
    belief = chary.learn(problem)
    assert name in chary.splintering(problem, belief).weights[0].name
    assert belief.score(problem).mean == pytest.approx(rule(columns["x0"], columns["x1"]), abs=0.05)


def test_length_bias_is_found_by_name_from_text_alone(tmp_path):
    rng = np.random.default_rng(0)
    lengths = rng.integers(3, 60, 200)
    answers = [" ".join(rng.choice([f"word{n}" for n in range(300)], length)) for length in lengths]
    label = np.where(np.arange(200) < 30, np.log(lengths) + 0.2 * rng.normal(size=200), np.nan)
    problem = chary.from_table({"prompt": np.arange(200) // 4, "answer": answers, "label": label}, group="prompt")
    belief = chary.learn(problem)
    assert chary.splintering(problem, belief).weights[0].name == "length of answer"
    belief.save(tmp_path / "belief.json")
    assert chary.Belief.load(tmp_path / "belief.json").score({"answer": answers[:9]}).mean == pytest.approx(
        belief.score(problem).mean[:9]
    )


def test_embeddings_are_features():
    columns, labels, truth = rated_table()
    vectors = np.column_stack([columns.pop(f"x{at}") for at in range(4)])
    belief = chary.learn(chary.from_table(columns | {"embedding": vectors.tolist()}), labels)
    assert np.corrcoef(belief.score({"embedding": vectors}).mean, truth)[0, 1] > 0.98


def test_a_known_sign_holds_even_against_the_labels():
    columns, labels, _ = rated_table()
    problem = chary.from_table(columns)
    against = {f"x{at}": -int(np.sign(chary.learn(problem, labels).mean[at])) for at in range(2)}
    weights = chary.learn(problem, labels, signs=against).weights
    assert (np.sign(weights[:, :2]) == list(against.values())).all()


def test_ratings_of_one_to_five_do_not_pay_an_agent_to_stay_alive():
    problem = chary.from_arrays([[0, 1], [2, 2], [2, 2]], features={"goal": [0, 1, 0]}, terminal=[False, False, True])
    belief = chary.learn(problem, {"goal": [0, 1] * 6, "label": [3, 5] * 6})
    assert chary.plan(problem, belief).episode(0).act(0) == 1


@pytest.mark.parametrize("zero", [0, 293])
def test_a_features_arbitrary_zero_is_no_wage(zero, tmp_path):
    problem = chary.from_arrays(
        [[0, 1], [1, 1]], reward=[[0, 1], [0, 0]], features={"warm": [zero] * 2}, terminal=[0, 1]
    )
    chary.learn(problem, {"warm": zero + np.linspace(-1, 1, 20), "label": 3 + np.linspace(-1, 1, 20)}).save(
        tmp_path / "b.json"
    )
    belief = chary.Belief.load(tmp_path / "b.json")
    assert chary.plan(problem, belief).act(0) == 1
    assert belief.score({"warm": [zero + 1]}).mean == pytest.approx([4], abs=0.05)


def test_groups_of_one_do_not_inflate_the_unexplained_share():
    columns, _, truth = rated_table()
    for groups in (np.arange(150), np.maximum(np.arange(150), 20)):
        assert (
            chary.audit(
                chary.from_table(columns | {"group": groups, "candidate": np.arange(150), "label": truth})
            ).splintering.unexplained
            < 0.01
        )


def test_a_feature_named_weight_leaves_the_labels_weights_alone():
    problem = chary.from_table({"group": [0, 0, 1, 1], "candidate": list("abab"), "weight": [1, 0, 0, 1]})
    labels = {"group": [0, 1], "winner": ["a", "a"], "loser": ["b", "b"], "weight": [50, 0]}
    assert chary.learn(problem, labels).evidence.weights.tolist() == [50]
