"""The posterior over linear rewards: dense and sparse models and prior scales, averaged by their evidence.

Terms are standardised. In a model with k terms, each weight is N(0, σ²·g/k), so g/(1+g) is the share of the labels'
variance that the reward explains. The algebra is done on u = w/σ, in which ratings and comparisons share one Gaussian.
"""

from dataclasses import dataclass
from math import lgamma
from typing import NamedTuple

import numpy as np
from scipy import special

from chary.model.labels import Labels

# Cells of the explained share. They get finer towards 1, so that noise-free labels can pin a reward down.
EDGES = np.array([*np.arange(10) / 10, 0.95, 0.98, 0.995, 0.999, 1])
SCALES = (EDGES[1:] + EDGES[:-1]) / (2 - EDGES[1:] - EDGES[:-1])
DENSE_PRIOR = np.log(-np.diff((1 - EDGES) ** 2))  # Beta(1, 2): most ratings are noisy.
# A few terms are believed to be the whole story only if they tell most of it. Sparse models of noisy ratings pick
# well on average, but are too sure to be cautious under biased labels.
SPARSE_PRIOR = np.where(EDGES[:-1] >= 0.8, np.log(0.3 * np.diff(EDGES)), -np.inf)
PRIOR_LABELS = 1.0  # The labels' own variance is trusted as much as this many labels.
SIZE_COST = 1.5  # Nats for each term of a sparse model
MAX_SPARSE, BEAM = 6, 24


class Evidence(NamedTuple):
    """All that the labels say. With t = 1/σ, the log likelihood is
    freedom·log t − t²·squares/2 + u·(t·rated + compared) − u·gram·u/2.
    """

    gram: np.ndarray  # [T,T]
    rated: np.ndarray  # [T]
    compared: np.ndarray  # [T]
    squares: float
    freedom: float


@dataclass(frozen=True)
class Models:
    """M models of k terms each, at each of the G prior scales."""

    terms: np.ndarray  # [M,k]
    axes: np.ndarray  # [M,k,k]: eigenvectors of the model's Gram matrix
    precision: np.ndarray  # [M,G,k] of u along them
    rated: np.ndarray  # [M,k], along them
    compared: np.ndarray  # [M,k]
    sharpness: np.ndarray  # [M,G]: the likeliest t
    freedom: np.ndarray  # [M,G]: degrees of freedom of t²
    log_weight: np.ndarray  # [M,G]

    def means(self) -> np.ndarray:
        """[M,G,k]: the mean weights."""
        along = (self.rated[:, None] + self.compared[:, None] / self.sharpness[..., None]) / self.precision
        return along @ self.axes.transpose(0, 2, 1)


def weigh(evidence: Evidence, terms: np.ndarray, log_prior: np.ndarray | float) -> Models:
    """The posterior within each model, and its log evidence at each scale."""
    size = terms.shape[1]
    spectrum, axes = np.linalg.eigh(evidence.gram[terms[:, :, None], terms[:, None, :]])
    rated, compared = ((vector[terms][:, None] @ axes)[:, 0] for vector in (evidence.rated, evidence.compared))
    ridge = max(size, 1) / SCALES[:, None]
    precision = np.maximum(spectrum, 0)[:, None] + ridge
    log_weight = ((compared**2)[:, None] / precision - np.log(precision / ridge)).sum(-1) / 2
    sharpness, freedom = np.ones_like(log_weight), np.full_like(log_weight, np.inf)
    if evidence.freedom > 0:  # Laplace's method in log t, which is exact without comparisons.
        count, prior = evidence.freedom + PRIOR_LABELS, PRIOR_LABELS / (1 + SCALES)
        left = np.maximum(evidence.squares - ((rated**2)[:, None] / precision).sum(-1), 0) + prior
        cross = ((rated * compared)[:, None] / precision).sum(-1)
        sharpness = (cross + np.sqrt(cross**2 + 4 * left * count)) / (2 * left)
        freedom = (count + left * sharpness**2) / 2
        log_weight += count * np.log(sharpness) - left * sharpness**2 / 2 + cross * sharpness
        log_weight += (PRIOR_LABELS * np.log(prior) - np.log(freedom)) / 2
    elif not evidence.compared.any():
        sharpness = sharpness * np.sqrt(1 + SCALES)  # With no labels, their variance is taken to be 1.
    return Models(terms, axes, precision, rated, compared, sharpness, freedom, log_weight + log_prior)


def standardised(labels: Labels) -> tuple[np.ndarray, float, float]:
    """The labels' values in standard units, their mean and their unit."""
    ratings, weights = labels.values[labels.rated], labels.weights[labels.rated]
    if not len(ratings):
        return labels.values, 0.0, 1.0
    level = float(np.average(ratings, weights=weights))
    if np.ptp(ratings) <= 1e-13 * abs(level):
        return labels.values * 0, level, 1.0
    unit = float(np.sqrt(np.average((ratings - level) ** 2, weights=weights)))
    return (labels.values - level) / unit, level, unit


def summarise(x: np.ndarray, values: np.ndarray, weights: np.ndarray, dense: np.ndarray) -> Evidence:
    """Evidence from each label's terms x [L,T]. Ratings are standardised, and comparisons have the value NaN."""
    rated = ~np.isnan(values)
    total, root = weights[rated].sum(), np.sqrt(weights[rated])
    rows = (x[rated] - weights[rated] @ x[rated] / (total or 1)) * root[:, None]
    targets = (values[rated] - weights[rated] @ values[rated] / (total or 1)) * root
    ratings = Evidence(rows.T @ rows, targets @ rows, np.zeros(x.shape[1]), targets @ targets, max(total - 1, 0))
    return ratings if rated.all() else _with_comparisons(ratings, x[~rated] / np.sqrt(2), weights[~rated], dense)


def _with_comparisons(ratings: Evidence, x: np.ndarray, weights: np.ndarray, dense: np.ndarray) -> Evidence:
    """Each comparison has the likelihood Φ(x·u). Expectation propagation replaces it with a Gaussian."""
    precision, pull, inner = np.full(len(x), 0.4), np.full(len(x), 0.6), x[:, dense]
    for _ in range(30):
        rooted = x * np.sqrt(weights * precision)[:, None]
        evidence = ratings._replace(gram=ratings.gram + rooted.T @ rooted, compared=(weights * pull) @ x)
        model = weigh(evidence, dense[None], DENSE_PRIOR)
        chances = special.softmax(model.log_weight[0])
        along = inner @ model.axes[0]
        means = along @ ((model.rated[0] * model.sharpness[0][:, None] + model.compared[0]) / model.precision[0]).T
        mean, own = means @ chances, np.minimum(weights, 1)
        variance = along**2 @ (chances @ (1 / model.precision[0])) + (means - mean[:, None]) ** 2 @ chances
        # Without this comparison, its margin would be N(mean, variance):
        shrink = np.maximum(1 - variance * own * precision, 0.05)
        mean, variance = (mean - variance * own * pull) / shrink, variance / shrink
        z = mean / np.sqrt(1 + variance)
        ratio = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
        slope, curve = ratio / np.sqrt(1 + variance), ratio * (z + ratio) / (1 + variance)
        new_precision, new_pull = curve / (1 - curve * variance), (slope + mean * curve) / (1 - curve * variance)
        if np.abs(new_pull - pull).mean() + np.abs(new_precision - precision).mean() < 4e-3:
            break
        precision, pull = precision + 0.8 * (new_precision - precision), pull + 0.8 * (new_pull - pull)
    return evidence


def posterior(evidence: Evidence, dense: np.ndarray, complexity: np.ndarray, required: np.ndarray) -> list[Models]:
    """The dense model, and the best sparse ones that a beam search finds.

    `complexity` [T] is each term's cost in a sparse model, in nats; an infinite one bars it. Every model holds the
    `required` terms.
    """
    plain = np.isin(np.arange(len(complexity)), dense)
    found = [weigh(evidence, dense[None], DENSE_PRIOR)]
    best = np.argmax(found[0].log_weight[0])
    pull = evidence.rated * found[0].sharpness[0, best] + evidence.compared
    free = np.isfinite(complexity)
    free[required] = False
    beam, choices = required[None], max(int((free & plain).sum()), 1)
    if not pull.any() or len(required) > 4 * MAX_SPARSE:
        return found
    for size in range(0 if len(required) else 1, min(MAX_SPARSE, free.sum()) + 1):
        if size:
            beam = _extend(evidence.gram, pull, beam, np.where(free, complexity, np.inf))
        ways = lgamma(max(choices, size) + 1) - lgamma(size + 1) - lgamma(max(choices - size, 0) + 1)
        cost = np.where(free, complexity, 0)[beam].sum(axis=1)
        found.append(
            weigh(evidence, beam, SPARSE_PRIOR - (size + bool(len(required))) * SIZE_COST - ways - cost[:, None])
        )
    return found


def _extend(gram: np.ndarray, pull: np.ndarray, beam: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The best subsets with one more term, by how much of the labels they explain."""
    ridge, size = 0.1, beam.shape[1]
    cross = gram[beam]
    inverse = np.linalg.inv(gram[beam[:, :, None], beam[:, None, :]] + ridge * np.eye(size))
    solved = (inverse @ pull[beam][..., None])[..., 0]
    left = np.maximum(np.diag(gram) - (cross * (inverse @ cross)).sum(axis=1), 0) + ridge
    scores = ((solved * pull[beam]).sum(axis=1)[:, None] + (pull - (solved[:, None] @ cross)[:, 0]) ** 2 / left) / 2
    scores -= cost + np.nan_to_num(cost[beam], posinf=0).sum(axis=1)[:, None]
    np.put_along_axis(scores, beam, -np.inf, axis=1)
    # Rounded, so that exact ties fall the same way in any units.
    ranked = np.argsort(-scores.astype(np.float32), axis=None, kind="stable")[: BEAM * (size + 1)]
    parents, terms = np.divmod(ranked[np.isfinite(scores.flat[ranked])], len(pull))
    subsets = dict.fromkeys(map(tuple, np.sort(np.column_stack([beam[parents], terms]), axis=1).tolist()))
    return np.array(list(subsets)[:BEAM])


def chances(found: list[Models]) -> list[np.ndarray]:
    """The probability [M,G] of each model at each scale."""
    total = np.logaddexp.reduce(np.concatenate([models.log_weight.ravel() for models in found]))
    return [np.exp(models.log_weight - total) for models in found]


def mean_weights(found: list[Models], width: int) -> np.ndarray:
    parts = zip(found, chances(found), strict=True)
    return np.sum(
        [np.bincount(m.terms.ravel(), (m.means() * p[..., None]).sum(1).ravel(), width) for m, p in parts], axis=0
    )
