"""The terms that chary makes for itself: from columns, from text, and as rival explanations of the labels."""

from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from chary.io.table import Table
from chary.problems.columns import Columns
from chary.problems.problem import Problem
from chary.rewards.labels import Labels
from chary.rewards.likelihoods import standardised
from chary.rewards.terms import Term, Topics, remember

# Our own choices: few enough terms that some dozens of labels can weigh them
TOPICS = 8
VOCABULARY = 4000
PARENTS = 6  # Thresholds and conjunctions are tried on this many of the likeliest terms,
MIN_LABELS = 8  # and only with this many labels.
MAX_UNSEEN_PAIRS = 12


class _Switch(NamedTuple):
    """A term with two values, which may be part of a conjunction."""

    term: Term
    low: float
    cost: float  # In nats
    on: np.ndarray  # [n], for each labelled item


def labelled(problem: Problem, labels: Labels) -> Columns:
    """The labelled items, under the problem's names."""
    texts = {problem.roles["text"]: np.array(labels.texts, object)} if "text" in problem.roles else {}
    table = Table("the labels", texts, np.arange(len(labels.ids)))
    return Columns("the labels", problem.feature_names, labels.features, table)


def column_terms(problem: Problem, everywhere: Columns, labels: Labels) -> list[Term]:
    """Each feature, and whether it is defined wherever the labels show both cases."""
    names = problem.feature_names
    fills, shifted = problem.origins(np.vstack([everywhere.matrix, labels.features]))
    terms = [
        Term(name, "value", name, fill, shifts=(fill,) if shift else ())
        for name, fill, shift in zip(names, fills.tolist(), shifted.tolist(), strict=True)
    ]
    with_blanks = np.array(names)[np.isnan(labels.features).any(axis=0)].tolist()
    # The cells of one array-valued column are blank together.
    firsts = {name.partition("[")[0]: name for name in reversed(with_blanks)}
    return terms + [Term(f"{stem} is defined", "defined", name) for stem, name in sorted(firsts.items())]


def text_terms(problem: Problem, everywhere: Columns) -> tuple[list[Term], Topics | None]:
    """The text's length, and TF-IDF components named after their leading words."""
    if (column := problem.roles.get("text")) is None:
        return [], None
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    terms = [Term(f"length of {column}", "length", column)]
    vectoriser = TfidfVectorizer(min_df=2, max_features=VOCABULARY, sublinear_tf=True)
    texts = sorted(everywhere.text(column))
    try:
        matrix = vectoriser.fit_transform(texts)
    except ValueError:  # No word appears twice.
        return terms, None
    _, strengths, components = randomized_svd(matrix, min(TOPICS, *matrix.shape), random_state=0)
    components = components[strengths > 1e-6 * strengths[0]]
    components *= np.sign(components[np.arange(len(components)), np.abs(components).argmax(axis=1)])[:, None]
    words = vectoriser.get_feature_names_out()
    for at, component in enumerate(components):
        leading = ", ".join(words[np.argsort(-component)[:3]])
        terms.append(Term(f"{column} topic {at + 1} ({leading})", "topic", column, at))
    topics = Topics(words.tolist(), vectoriser.idf_, components)
    remember(topics, texts, matrix @ components.T)
    return terms, topics


def spreads(values: np.ndarray) -> np.ndarray:
    """[T]: a typical change in each column: its standard deviation, half the step of a switch, or 0 for a constant."""
    if not len(values):
        return np.zeros(values.shape[1])
    low, high = values.min(axis=0), values.max(axis=0)
    is_switch = ((values == low) | (values == high)).all(axis=0)
    beyond_rounding = high - low > 1e-13 * np.maximum(np.abs(low), np.abs(high)) + 1e-80
    return np.where(beyond_rounding, np.where(is_switch, (high - low) / 2, values.std(axis=0)), 0)


def proposals(
    terms: list[Term], values: np.ndarray, labels: Labels, usable: np.ndarray
) -> tuple[list[Term], list[float]]:
    """Thresholds and conjunctions of the terms that track the labels best, and the cost of each in nats.

    The cost pays for the search, so a proposal is kept only where it rivals the plain terms in spite of it.
    """
    if len(labels) < MIN_LABELS:
        return [], []
    targets = standardised(replace(labels, weights=np.ones(len(labels)))).labels.values
    credit = (targets * labels.weights) @ labels.design  # [n]: how much the labels favour each item
    centred = values - values.mean(axis=0)
    norms = np.where(spreads(values) > 0, np.linalg.norm(centred, axis=0), np.inf)
    tracks = (np.abs(credit @ centred) / norms).astype(np.float32)  # Rounded, so that ties fall alike in any units
    eligible = [at for at in usable if terms[at].kind == "value" and not terms[at].shifts]
    parents = sorted(eligible, key=lambda at: -tracks[at])[:PARENTS]
    switches = [_switch(terms[at], values[:, at], credit) for at in parents]
    made = [switch.term for switch in switches if switch.cost]
    costs = [switch.cost for switch in switches if switch.cost]
    for a, b in combinations(switches, 2):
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


def unseen_pairs(names: tuple[str, ...], labels: Labels) -> list[tuple[int, int]]:
    """Pairs of features that the labels show defined, but never together. The best-labelled come first."""
    defined = ~np.isnan(labels.features)
    partial = sorted(np.flatnonzero(defined.any(axis=0) & ~defined.all(axis=0)), key=names.__getitem__)
    seen = defined[:, partial].astype(float)
    pairs = np.argwhere(np.triu(seen.T @ seen == 0))
    order = np.argsort(-seen.sum(axis=0)[pairs].prod(axis=1), kind="stable")
    return [(partial[a], partial[b]) for a, b in pairs[order[:MAX_UNSEEN_PAIRS]]]


def interactions(a: Term, b: Term, centres: list[float]) -> list[Term]:
    """How two features may combine where both are defined: each may count differently, or depend on the other."""
    both = tuple(Term(f"{term.name} is defined", "defined", term.column) for term in (a, b))
    return [
        Term(f"{a.name} where {b.name} is defined", "product", parts=(a, *both), shifts=(centres[0], 0, 0)),
        Term(f"{b.name} where {a.name} is defined", "product", parts=(b, *both), shifts=(centres[1], 0, 0)),
        Term(f"{a.name} × {b.name}", "product", parts=(a, b, *both), shifts=(*centres, 0, 0)),
    ]
