"""When new labels follow another reward than the old ones did, the old ones count for less."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from chary.guards.splintering.posterior import DENSE_PRIOR, Evidence, standardised, summarise, weigh
from chary.model.labels import Labels
from chary.model.problem import Problem

FACTORS = (0.2, 0.02)
ODDS = 5  # Against a shift, before the labels are seen
MIN_SIDE = 5
MAX_LEVELS = 20


def tempered(problem: Problem, labels: Labels, x: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each label's weight, and a note if any was lowered. `x` [L,T] holds the labels' standardised terms.

    Old labels are tempered by whichever factor lets them best predict the new ones (a power prior).
    """
    values, terms = standardised(labels)[0], np.arange(x.shape[1])
    splits = [(old, name) for old, name in _splits(problem, labels) if min(old.sum(), (~old).sum()) >= MIN_SIDE]
    best, weights, notes = np.log(ODDS * max(len(splits), 1)), labels.weights, list[str]()
    for old, name in splits:
        before, after = (summarise(x[side], values[side], labels.weights[side], terms) for side in (old, ~old))
        fits = []
        for factor in (1, *FACTORS):
            weaker = Evidence._make(factor * part for part in before)
            both = Evidence._make(np.add(a, b) for a, b in zip(weaker, after, strict=True))  # type: ignore[call-overload]
            fits.append(_log_evidence(both, terms) - _log_evidence(weaker, terms))
        if (support := max(fits[1:]) - fits[0]) > best:
            best, factor = support, FACTORS[int(np.argmax(fits[1:]))]
            weights = labels.weights * np.where(old, factor, 1)
            notes = [
                f"The {old.sum():,} {name} predict the other {(~old).sum():,} badly, so each now counts as "
                f"{factor:g} of a label."
            ]
    return weights, notes


def _log_evidence(evidence: Evidence, terms: np.ndarray) -> float:
    log_weight = weigh(evidence, terms[None], DENSE_PRIOR).log_weight
    return float(special.logsumexp(log_weight))


def _splits(problem: Problem, labels: Labels) -> Iterator[tuple[np.ndarray, str]]:
    """Ways to call some labels old: they came earlier, or from a kind of candidate that is now rare."""
    rounds = np.unique(labels.rounds)[:-1]
    for last in np.unique([*rounds[:2], *rounds[-1:]]):
        yield labels.rounds <= last, "earlier labels"
    table = problem.table
    if table is None or len(labels) < 2 * MIN_SIDE or not all(labels.ids):
        return
    kinds = [
        name
        for name, cells in table.columns.items()
        if cells.dtype == object and name not in (*problem.keys.values(), *problem.feature_names)
    ]
    if not kinds:
        return
    rows = np.array([ids and problem.find_row(*ids) for ids in labels.ids], int)
    others = np.setdiff1d(np.arange(0, problem.n_rows, 1 + problem.n_rows // 5000), rows)
    own, rest = table.take(rows[labels.design.indices[labels.design.indptr[:-1]]]), table.take(others)
    for name in kinds if len(others) >= MIN_SIDE else ():
        levels, level = np.unique(np.array(own.text(name) + rest.text(name), object), return_inverse=True)
        if len(levels) <= MAX_LEVELS:
            shares = [np.bincount(part, minlength=len(levels)) / len(part) for part in np.split(level, [len(own)])]
            stale = shares[0] > 3 * shares[1]
            yield stale[level[: len(own)]], f"labels whose {name} is {' or '.join(levels[stale])}"
