"""Keep a hard prompt from being mistaken for a bad answer.

    rating = intercept + w·x + d·(the mean x of its group) + its group's own level + noise

Only w says which answer to pick. The other parts are Gaussian, so they are integrated out by a linear map of the
ratings (generalised least squares, with Mundlak's group means). The labels choose how large each part is.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from chary.rewards.prior import DENSE_PRIOR, SCALES

# Variances to try, as multiples of the noise's. The top of each is in effect no limit. The least for
# the means was chosen on four public sets: a smaller one lets a few dozen labels miss the confusion.
LEVEL_VARIANCES = np.array([0, 0.3, 1, 3, 10, 100, 1e4])
MEAN_VARIANCES = np.array([1, 10, 100, 1e3, 1e5])
LEADING_AXES = 24  # The choice among those is made on this many principal components.


class Ratings(NamedTuple):
    x: np.ndarray  # [L,T]: standardised terms
    means: np.ndarray  # [L,T']: those of the whole group, labelled or not
    values: np.ndarray  # [L]
    weights: np.ndarray  # [L]
    groups: np.ndarray  # [L], numbered from 0


def within_groups(ratings: Ratings, dense: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Terms [L,T] and values [L] whose errors are independent, of equal size, and free of any intercept."""
    shares = ratings.weights / ratings.weights.sum()
    means = (ratings.means - shares @ ratings.means) / np.sqrt(max(ratings.means.shape[1], 1))
    terms = ratings.x - shares @ ratings.x
    values = ratings.values - shares @ ratings.values
    membership = sparse.csr_array((ratings.weights, (ratings.groups, np.arange(len(shares)))))
    sizes = membership.sum(axis=1)
    # Repeats of an item hold its raters' consensus. Apart, they would look like a group with no noise within it.
    marks = np.column_stack([ratings.groups, values, terms.sum(axis=1)])
    _, first, item = np.unique(marks, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(item.ravel(), ratings.weights)
    items = sparse.csr_array((weights, (ratings.groups[first], np.arange(len(first)))))
    level_variance, mean_variance = _likeliest(terms[np.ix_(first, dense)], means[first], values[first], weights, items)

    columns = np.column_stack([np.ones(len(values)), values, terms, means])
    removed = (1 - 1 / np.sqrt(1 + level_variance * sizes)) / np.maximum(sizes, 1e-300)
    columns = (columns - (removed[:, None] * (membership @ columns))[ratings.groups]) * np.sqrt(ratings.weights)[
        :, None
    ]
    intercept = columns[:, 0] / np.linalg.norm(columns[:, 0])
    columns -= np.outer(intercept, intercept @ columns)
    kept, means = np.split(columns[:, 1:], [1 + terms.shape[1]], axis=1)
    if means.any():
        axes, lengths, _ = np.linalg.svd(means, full_matrices=False)
        kept = kept - axes * (1 - 1 / np.sqrt(1 + mean_variance * lengths**2)) @ (axes.T @ kept)
    return kept[:, 1:], kept[:, 0]


def _likeliest(
    x: np.ndarray, means: np.ndarray, values: np.ndarray, weights: np.ndarray, membership: sparse.csr_array
) -> tuple[float, float]:
    """The two variances under which the ratings are likeliest, with w and the noise averaged over."""
    sizes = membership.sum(axis=1)
    if not values.any() or (not means.any() and len(sizes) in (1, len(values))):
        return 0.0, 0.0
    x = _leading(x) / np.sqrt(max(x.shape[1], 1))
    means = _leading(means)
    columns = np.column_stack([np.ones(len(values)), means, x, values])
    sums = membership @ columns
    shrunk = LEVEL_VARIANCES[:, None] / (1 + LEVEL_VARIANCES[:, None] * sizes)
    grams = (columns.T * weights) @ columns - np.stack([(sums.T * each) @ sums for each in shrunk])
    # Integrate out the intercept and d, for each pair of variances.
    split = 1 + means.shape[1]
    prior = np.diag(np.append(0, np.ones(split - 1)))
    nuisance = grams[:, None, :split, :split] + prior / MEAN_VARIANCES[:, None, None]
    cross = grams[:, None, :split, split:]
    rest = grams[:, None, split:, split:] - cross.mT @ np.linalg.solve(nuisance, cross)
    volume = np.linalg.slogdet(nuisance)[1] + (split - 1) * np.log(MEAN_VARIANCES)
    volume += np.log1p(LEVEL_VARIANCES[:, None] * sizes).sum(axis=1)[:, None]
    # Then w, at each prior scale.
    spectrum, axes = np.linalg.eigh(rest[..., :-1, :-1])
    pull = (rest[..., -1:, :-1] @ axes) ** 2
    stretch = 1 + np.maximum(spectrum, 0)[..., None, :] * SCALES[:, None]
    squares = rest[..., -1, -1:]
    left = np.maximum(squares - (pull * SCALES[:, None] / stretch).sum(-1), 1e-9 * weights @ values**2)
    freedom = max(min(weights.sum(), len(values)) - 1, 0)
    fits = DENSE_PRIOR - (freedom * np.log(left) + np.log(stretch).sum(-1) + volume[..., None]) / 2
    fits = special.logsumexp(fits, axis=-1).astype(np.float32)  # Rounded, so that ties fall alike in any units
    level, mean = np.unravel_index(np.argmax(fits), fits.shape)
    return float(LEVEL_VARIANCES[level]), float(MEAN_VARIANCES[mean])


def _leading(x: np.ndarray) -> np.ndarray:
    if x.shape[1] <= LEADING_AXES:
        return x
    if len(x) < x.shape[1]:
        spectrum, axes = np.linalg.eigh(x @ x.T)
        return (axes * np.sqrt(np.maximum(spectrum, 0)))[:, -LEADING_AXES:]
    return x @ np.linalg.eigh(x.T @ x)[1][:, -LEADING_AXES:]
