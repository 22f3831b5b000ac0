"""When new labels follow another reward than the old ones did, the old ones count for less."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from chary.problems.problem import Problem
from chary.rewards.labels import Labels
from chary.rewards.likelihoods import LogLikelihood, standardised
from chary.rewards.posterior import log_likelihood, weigh
from chary.rewards.prior import DENSE_PRIOR
from chary.rewards.raters import corrected

# Our own choices, tried on LLMBar's natural and adversarial pairs
FACTORS = (0.2, 0.02)  # What an old label may count as
ODDS = 5  # Against a shift, before the labels are seen
MIN_SIDE = 5  # Different questions that are old, and that are new
MAX_LEVELS = 20  # A text column with more values than this names no kinds of candidate.
STALE = 3  # A kind is old if it is this many times commoner in the labels than elsewhere.
UNLABELLED_SAMPLE = 5000  # Rows enough to tell how common each of those kinds is


def tempered(
    problem: Problem, labels: Labels, x: np.ndarray, rounds: int | None = None
) -> tuple[np.ndarray, list[str]]:
    """Each label's weight, and a note if any was lowered. `x` [L,T] holds the labels' standardised terms.

    Old labels are tempered by whichever factor lets them best predict the new ones (a power prior). Given a number of
    `rounds`, later ones have no say in that.
    """
    if rounds is not None:
        early = np.flatnonzero(labels.rounds < rounds)
        all_weights = labels.weights.copy()
        all_weights[early], remarks = tempered(problem, labels.take(early), x[early])
        return all_weights, remarks
    standard = standardised(corrected(labels)).labels
    terms = np.arange(x.shape[1])
    asked = labels.questions()
    splits = [
        (old, name)
        for old, name in _splits(problem, labels)
        if min(len(set(asked[old])), len(set(asked[~old]))) >= MIN_SIDE
    ]
    best_support = np.log(ODDS * max(len(splits), 1))
    weights = labels.weights
    notes: list[str] = []
    for old, name in splits:
        before = log_likelihood(x[old], standard.take(np.flatnonzero(old)), terms)
        after = log_likelihood(x[~old], standard.take(np.flatnonzero(~old)), terms)
        supports = [_log_predictive(before.tempered(factor), after, terms) for factor in FACTORS]
        support = max(supports) - _log_predictive(before, after, terms)
        if support > best_support:
            best_support = support
            factor = FACTORS[int(np.argmax(supports))]
            weights = labels.weights * np.where(old, factor, 1)
            notes = [
                f"The {old.sum():,} {name} predict the other {(~old).sum():,} badly, so each now counts as "
                f"{factor:g} of a label."
            ]
    return weights, notes


def _log_predictive(before: LogLikelihood, after: LogLikelihood, terms: np.ndarray) -> float:
    """The log probability of the later labels, given the earlier."""
    both, earlier = (weigh(each, terms[None], DENSE_PRIOR).log_weight for each in (before.plus(after), before))
    return float(special.logsumexp(both) - special.logsumexp(earlier))


def _splits(problem: Problem, labels: Labels) -> Iterator[tuple[np.ndarray, str]]:
    """Ways to call some labels old: they came earlier, or from a kind of candidate that is now rare."""
    rounds = np.unique(labels.rounds)[:-1]
    for last in np.unique([*rounds[:2], *rounds[-1:]]):
        yield labels.rounds <= last, "earlier labels"
    table = problem.table
    taken = {*problem.roles.values(), *problem.feature_names}
    columns = [name for name, cells in table.columns.items() if cells.dtype == object and name not in taken]
    if not columns or len(labels) < 2 * MIN_SIDE or (labels.rows < 0).any():
        return
    others = np.setdiff1d(np.arange(0, problem.n_rows, 1 + problem.n_rows // UNLABELLED_SAMPLE), labels.rows)
    if len(others) < MIN_SIDE:
        return
    labelled = table.take(labels.rows[labels.items])
    unlabelled = table.take(others)
    for name in columns:
        levels, level = np.unique(np.array(labelled.text(name) + unlabelled.text(name), object), return_inverse=True)
        if len(levels) <= MAX_LEVELS:
            own, rest = np.split(level, [len(labelled)])
            own_shares, rest_shares = (np.bincount(part, minlength=len(levels)) / len(part) for part in (own, rest))
            stale = own_shares > STALE * rest_shares
            yield stale[own], f"labels whose {name} is {' or '.join(levels[stale])}"
