"""How well the belief orders labels that it has not seen, beside the best single column."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from chary.guards.splintering.posterior import mean_weights, posterior, standardised, summarise
from chary.model.belief import Belief
from chary.model.labels import Labels

FOLDS = 5
MIN_LABELS = 10
WIDE = 256  # Terms
MAX_LABELS = 2000  # More would sharpen nothing, and ordering ratings takes every pair.


@dataclass(frozen=True)
class Accuracy:
    """Shares of held-out pairs that are put in the right order. Chance is one half."""

    belief: float
    single: float  # The best single column, chosen anew in each fold
    column: str  # The column that most folds chose
    cross_validated: bool  # A user's own hypotheses are weighed, not fitted, and are scored on all the labels.


def accuracy(belief: Belief, seed: int = 0) -> Accuracy | None:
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
    # Repeats of one question share a fold.
    _, question = np.unique(abs(labels.design) @ rng.random(len(labels.ids)), return_inverse=True)
    wide = x.shape[1] > max(len(x), WIDE)
    # The dense model is the same in the span of the labels, which is far smaller. Sparse ones are then left out.
    fitted = np.linalg.qr(x.T)[1].T * np.sqrt(len(x) / x.shape[1]) if wide else x
    tally, chosen, terms = np.zeros(3), Counter[int](), np.arange(fitted.shape[1])
    for fold in range(FOLDS):
        train, test = np.flatnonzero(question % FOLDS != fold), np.flatnonzero(question % FOLDS == fold)
        seen = labels.take(train)
        targets = standardised(seen)[0]
        if belief.names:
            predicted = x[test] @ (belief.mean * belief.spreads)[plain]
        else:
            found = posterior(
                summarise(fitted[train], targets, seen.weights, terms),
                terms,
                np.full(len(terms), np.inf if wide else 0),
                terms[:0],
            )
            predicted = fitted[test] @ mean_weights(found, len(terms))
        own = x[train] - np.outer(seen.rated, seen.rated @ x[train] / max(seen.rated.sum(), 1))
        tracks = np.where(seen.rated, targets, 1) @ own / np.maximum(np.linalg.norm(own, axis=0), 1e-6)
        best = int(np.argmax(np.abs(tracks)))
        chosen[best] += 1
        held = labels.take(test)
        tally += [*_ordered(predicted, held), _ordered(x[test, best] * np.sign(tracks[best]), held)[0]]
    right, pairs, single = tally
    if not pairs:
        return None
    return Accuracy(
        right / pairs, single / pairs, belief.terms[plain[chosen.most_common(1)[0][0]]].name, not belief.names
    )


def _ordered(predicted: np.ndarray, labels: Labels) -> tuple[float, float]:
    """How many pairs come out right, and how many there are. All of a rating's pairs count as one comparison."""
    scores, ratings = predicted[labels.rated], labels.values[labels.rated]
    margins = (scores[:, None] - scores)[ratings[:, None] > ratings]
    share, compared = 2 / max(len(ratings) - 1, 1), predicted[~labels.rated]
    right = share * np.heaviside(margins, 0.5).sum() + np.heaviside(compared, 0.5).sum()
    return right, share * len(margins) + len(compared)
