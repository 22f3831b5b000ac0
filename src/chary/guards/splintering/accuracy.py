"""How well the belief orders labels that it has not seen, beside the best single column."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from chary.rewards.belief import Belief
from chary.rewards.labels import Labels
from chary.rewards.likelihoods import standardised
from chary.rewards.posterior import log_likelihood, mean_weights, posterior

FOLDS = 5
MIN_LABELS = 2 * FOLDS  # So that a fold can hold a pair
MAX_LABELS = 2000  # More would sharpen nothing, and ordering ratings takes every pair.
WIDE = 256  # Past this many terms, the search for sparse models would be most of an audit's time.


@dataclass(frozen=True)
class Accuracy:
    """Shares of held-out pairs that are put in the right order. Guessing gets one half."""

    belief: float
    single: float  # The best single column, chosen anew in each fold
    column: str  # The column that most folds chose
    cross_validated: bool  # A user's own hypotheses are weighed, not fitted, and are scored on all the labels.


def accuracy(belief: Belief, seed: int = 0) -> Accuracy | None:
    """None where the labels are too few, or all alike."""
    labels = belief.evidence
    if labels is None or len(labels) < MIN_LABELS:
        return None
    rng = np.random.default_rng(seed)
    labels = labels.take(np.sort(rng.permutation(len(labels))[:MAX_LABELS]))
    # Thresholds and conjunctions were chosen on all the labels, so they would flatter the test.
    plain = [
        at
        for at, term in enumerate(belief.terms)
        if term.kind not in ("above", "product") and belief.spreads[at] and belief.weights[:, at].any()
    ]
    if not plain:
        return None
    x = labels.design @ (labels.features[:, plain] / belief.spreads[plain])
    folds = labels.questions(rng) % FOLDS
    wide = x.shape[1] > max(len(x), WIDE)
    # The dense model is the same in the span of the labels, which is far smaller. Sparse ones are then left out.
    reduced = np.linalg.qr(x.T)[1].T * np.sqrt(len(x) / x.shape[1]) if wide else x
    right = right_by_single = pairs = 0.0
    chosen = Counter[int]()
    for fold in range(FOLDS):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        seen = standardised(labels.take(train)).labels
        held_out = labels.take(test)
        if belief.names:
            predicted = x[test] @ (belief.mean * belief.spreads)[plain]
        else:
            predicted = reduced[test] @ _fitted(reduced[train], seen, dense_only=wide)
        column, sign = _best_single(x[train], seen)
        chosen[column] += 1
        hits, count = _ordered(predicted, held_out)
        right += hits
        pairs += count
        right_by_single += _ordered(sign * x[test, column], held_out)[0]
    if not pairs:
        return None
    favourite = belief.terms[plain[chosen.most_common(1)[0][0]]].name
    return Accuracy(right / pairs, right_by_single / pairs, favourite, not belief.names)


def _fitted(x: np.ndarray, labels: Labels, *, dense_only: bool) -> np.ndarray:
    terms = np.arange(x.shape[1])
    complexity = np.full(len(terms), np.inf if dense_only else 0)
    return mean_weights(posterior(log_likelihood(x, labels, terms), terms, complexity, terms[:0]), len(terms))


def _best_single(x: np.ndarray, labels: Labels) -> tuple[int, float]:
    """The column that tracks the labels best, and in which direction."""
    rated = labels.rated
    centred = x - np.outer(rated, rated @ x / max(rated.sum(), 1))
    tracks = labels.values @ centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-6)
    best = int(np.argmax(np.abs(tracks)))
    return best, np.sign(tracks[best])


def _ordered(predicted: np.ndarray, labels: Labels) -> tuple[float, float]:
    """How many pairs come out right, and how many there are. All of a rating's pairs count as one comparison."""
    scores, ratings = predicted[labels.rated], labels.values[labels.rated]
    margins = (scores[:, None] - scores)[ratings[:, None] > ratings]
    share = 2 / max(len(ratings) - 1, 1)
    compared = predicted[~labels.rated]
    right = share * np.heaviside(margins, 0.5).sum() + np.heaviside(compared, 0.5).sum()
    return right, share * len(margins) + len(compared)
