"""Terms that the labels suggest: bends, thresholds and conjunctions. Each pays for the search that found it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chary.rewards.features import spreads
from chary.rewards.labels import Labels
from chary.rewards.terms import Term, bend_of

# Our own choices: few enough terms that some dozens of labels can weigh them
MIN_LABELS = 8
PARENTS = 6  # Thresholds and conjunctions are tried on this many of the likeliest terms.
MAX_BENDS = 2  # Features that may bend
KNOTS = (0.2, 0.4, 0.6, 0.8, 0.93)  # Quantiles of the labelled values. Optimising goes to the top, so it has one more.
PROBES = (0.5, 0.85)  # A feature is tried in full only if a single bend at one of these
PROMISING = 2.5  # would help by this many standard errors.
MIN_LEVELS = 3  # A feature with fewer values has nowhere to bend.
WIDE = 256  # Among more features than this, as in an embedding, none is tried.


class _Switch(NamedTuple):
    """A term with two values, which may be part of a conjunction."""

    term: Term
    low: float
    cost: float  # In nats
    on: np.ndarray  # [n], for each labelled item


def bends(
    terms: list[Term],
    values: np.ndarray,
    labels: Labels,
    usable: np.ndarray,
    promise: Callable[[np.ndarray], np.ndarray],
) -> Iterator[tuple[int, list[Term], float]]:
    """Features whose worth may rise and then fall: each one's place, the knots of its spline, and their cost.

    `promise` says by how many standard errors each of some terms [n,B] would help.
    """
    eligible = [at for at in usable if terms[at].kind in ("value", "length") and not terms[at].shifts]
    seen = values[np.unique(labels.design.indices)]
    if len(labels) < MIN_LABELS or len(eligible) > WIDE:
        return
    eligible = [at for at in eligible if len(np.unique(seen[:, at])) >= MIN_LEVELS]
    if not eligible:
        return
    knots = np.quantile(seen[:, eligible], PROBES, axis=0)
    units = seen[:, eligible].std(axis=0)
    probes = np.hstack([np.abs(values[:, eligible] - knot) / units for knot in knots])
    promises = promise(probes).reshape(len(PROBES), -1).max(axis=0).astype(np.float32)
    for place in np.argsort(-promises, kind="stable")[:MAX_BENDS]:
        at = eligible[place]
        inner = np.unique(np.quantile(seen[:, at], KNOTS))
        inner = inner[(inner > seen[:, at].min()) & (inner < seen[:, at].max())].tolist()
        if promises[place] >= PROMISING and inner:
            term = terms[at]
            made = [bend_of(term, knot) for knot in inner]
            yield at, made, float(np.log(len(eligible)))


def switches(
    terms: list[Term], values: np.ndarray, labels: Labels, usable: np.ndarray
) -> tuple[list[Term], list[float]]:
    """Thresholds and conjunctions of the terms that track the labels best, and the cost of each in nats.

    The cost pays for the search, so a proposal is kept only where it rivals the plain terms in spite of it.
    """
    if len(labels) < MIN_LABELS:
        return [], []
    seen = np.unique(labels.design.indices)
    values = values[seen]
    credit = ((labels.values * labels.weights) @ labels.design)[seen]  # [n]: how much the labels favour each item
    centred = values - values.mean(axis=0)
    norms = np.where(spreads(values) > 0, np.linalg.norm(centred, axis=0), np.inf)
    tracks = (np.abs(credit @ centred) / norms).astype(np.float32)  # Rounded, so that ties fall alike in any units
    eligible = [at for at in usable if terms[at].kind == "value" and not terms[at].shifts]
    parents = sorted(eligible, key=lambda at: -tracks[at])[:PARENTS]
    found = [_switch(terms[at], values[:, at], credit) for at in parents]
    made = [switch.term for switch in found if switch.cost]
    costs = [switch.cost for switch in found if switch.cost]
    for a, b in combinations(found, 2):
        if (a.on <= b.on).all() or (b.on <= a.on).all():  # On the labels, it would only copy a parent.
            continue
        name = f"{a.term.name} and {b.term.name}"
        made.append(Term(name, "product", parts=(a.term, b.term), shifts=(a.low, b.low)))
        costs.append(np.log(len(eligible)) + a.cost + b.cost)
    return made, costs


def _switch(term: Term, values: np.ndarray, credit: np.ndarray) -> _Switch:
    """The term itself if it has two values, perhaps with blanks. Otherwise its best threshold for the credit."""
    levels, level = np.unique(values, return_inverse=True)
    if len(levels) == 2 or (len(levels) == 3 and levels[1] == term.number):
        return _Switch(replace(term, number=float(levels[0])), float(levels[0]), 0.0, level == len(levels) - 1)
    below = np.cumsum(np.bincount(level))[:-1]
    credit_below = np.cumsum(np.bincount(level, credit - credit.mean()))[:-1]
    best = int(np.argmax((np.abs(credit_below) / np.sqrt(below * (len(level) - below))).astype(np.float32)))
    threshold = float(levels[best] + levels[best + 1]) / 2
    above = Term(f"{term.name} > {threshold:.4g}", "above", term.column, threshold)
    return _Switch(above, 0.0, 1 + np.log(len(levels)), level > best)
