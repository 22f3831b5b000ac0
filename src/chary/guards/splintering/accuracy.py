"""How well a score orders labels that it has not seen, within a group, beside the best single column."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from chary.rewards.belief import Belief
from chary.rewards.folds import refit
from chary.rewards.labels import Kind, Labels
from chary.rewards.raters import consensus
from chary.rewards.terms import PROPOSED

FOLDS = 5
MIN_LABELS = 2 * FOLDS  # So that a fold can hold a pair
MAX_LABELS = 2000  # More would sharpen nothing, and ordering ratings takes every pair.
MIN_PAIRS = 20  # Within groups. With fewer, items are compared across groups, each by how it stands in its own.


@dataclass(frozen=True)
class Accuracy:
    """Shares of held-out pairs that are put in the right order. Guessing gets one half."""

    belief: float
    single: float  # The best single column, chosen anew in each fold
    column: str  # The column that most folds chose
    within_groups: bool  # Whether each pair is from one group


def accuracy(labels: Labels | None, names: list[str], predicted: np.ndarray, means: np.ndarray) -> Accuracy | None:
    """None where the labels are too few, or all alike.

    Args:
        labels: With their items' features [n,D].
        names: [D].
        predicted: [n]: each item's held-out score, less its group's mean.
        means: [n,D]: the mean features of each item's group.
    """
    if labels is None or len(labels) < MIN_LABELS:
        return None
    labels = consensus(labels)
    folds = _folds(labels)
    pairs, within = _pairs(labels, folds)
    x = np.nan_to_num(labels.features - means)
    pairs = pairs[np.flatnonzero((pairs @ np.nan_to_num(labels.features)).any(axis=1) | (pairs @ predicted != 0))]
    if not pairs.shape[0] or not names:
        return None
    pair_folds = folds[pairs.indices[pairs.indptr[:-1]]]
    single = np.empty(pairs.shape[0])
    chosen = Counter[int]()
    for fold in np.unique(pair_folds):
        column, sign = _best_single(x, labels.take(np.flatnonzero(folds[labels.items] != fold)))
        chosen[column] += 1
        single[pair_folds == fold] = sign * (pairs @ x[:, column])[pair_folds == fold]
    right, right_by_single = (float(np.heaviside(margins, 0.5).mean()) for margins in (pairs @ predicted, single))
    return Accuracy(right, right_by_single, names[chosen.most_common(1)[0][0]], within)


def own_accuracy(belief: Belief) -> Accuracy | None:
    """On a belief's own labels, with no table to place them in."""
    labels = belief.evidence
    if labels is None or len(labels) < MIN_LABELS or belief.recipe is None:
        return None
    names = [term.name for term in belief.terms]
    folds = _folds(labels)
    predicted = np.empty((FOLDS, len(folds)))
    for fold in range(FOLDS):
        fitted = refit(belief, np.flatnonzero(folds[labels.items] != fold))
        predicted[fold] = fitted.rewards(names, labels.features)
    # Every item of a comparison is scored by the fold that held that comparison out.
    spread = labels.spread_out()
    plain = [at for at, term in enumerate(belief.terms) if term.kind not in PROPOSED]
    scores = predicted[np.repeat(folds[labels.items], np.diff(labels.design.indptr)), labels.design.indices]
    return accuracy(spread.on_terms(plain), [names[at] for at in plain], scores, np.zeros((len(scores), len(plain))))


def _folds(labels: Labels) -> np.ndarray:
    """[n]: a fold for each item, shared within a group."""
    groups = np.unique(labels.groups, return_inverse=True)[1]
    return np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLDS


def _pairs(labels: Labels, folds: np.ndarray) -> tuple[sparse.csr_array, bool]:
    """[M,n]: the better side less the worse, for each pair whose order is known; and whether all are within groups."""
    compared = labels.design[np.flatnonzero(labels.kinds == Kind.COMPARISON)]
    items, first = np.unique(labels.items[labels.rated], return_index=True)
    kept = np.argsort(labels.groups[items], kind="stable")[:MAX_LABELS]
    items, ratings = items[kept], labels.values[labels.rated][first[kept]]
    ordered = ratings[:, None] > ratings
    together = ordered & (labels.groups[items, None] == labels.groups[items])
    within = bool(together.sum() + compared.shape[0] >= min(MIN_PAIRS, ordered.sum()))
    better, worse = np.nonzero(together if within else ordered & (folds[items, None] == folds[items]))
    some = slice(None, None, 1 + len(better) // (10 * MAX_LABELS))
    unit = sparse.eye_array(len(labels.ids), format="csr")
    return sparse.vstack([compared, unit[items[better[some]]] - unit[items[worse[some]]]], format="csr"), within


def _best_single(x: np.ndarray, labels: Labels) -> tuple[int, float]:
    """The column of x [n,D] that tracks the labels best, and in which direction."""
    rated = labels.rated
    values = labels.values.copy()
    if rated.any():
        values[rated] = (values[rated] - values[rated].mean()) / (values[rated].std() or 1)
    terms = labels.design @ x
    terms -= np.outer(rated, rated @ terms / max(rated.sum(), 1))
    tracks = values @ terms / np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
    best = int(np.argmax(np.abs(tracks).astype(np.float32)))
    return best, np.sign(tracks[best])
