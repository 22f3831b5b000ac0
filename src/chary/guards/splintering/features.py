"""The terms that chary makes for itself: from columns, from text, and as rival explanations of the labels."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from chary.files.table import Table
from chary.model.labels import Labels
from chary.model.problem import Problem
from chary.model.terms import Source, Term, Topics

SAMPLE = 20_000  # Rows enough to fix a scale or a vocabulary
TOPICS = 8
PARENTS = 6  # Thresholds and conjunctions are tried on this many of the likeliest terms.


def sample(problem: Problem) -> Source:
    """Where the agent can be, thinned on a large table."""
    if problem.table:
        if problem.n_rows <= SAMPLE:
            return Source(problem.name, problem.feature_names, problem.features, problem.table)
        rows = np.sort(np.random.default_rng(0).choice(problem.n_rows, SAMPLE, replace=False))
        return Source(problem.name, problem.feature_names, problem.features[rows], problem.table.take(rows))
    from chary.solver.chains import reachable

    live = reachable(problem) if problem.per_state else reachable(problem)[problem.row_state]
    return Source(problem.name, problem.feature_names, problem.features[live])


def labelled(problem: Problem, labels: Labels) -> Source:
    texts = {problem.keys["text"]: np.array(labels.texts, object)} if "text" in problem.keys else {}
    return Source(
        "the labels", problem.feature_names, labels.features, Table("the labels", texts, np.arange(len(labels.ids)))
    )


def column_terms(problem: Problem, everywhere: Source, labels: Labels, *, centred: bool = True) -> list[Term]:
    """Each feature, and whether it is defined wherever the labels show both cases."""
    values = np.vstack([everywhere.matrix, labels.features])
    blank = np.isnan(values)
    fills = np.where(blank, 0, values).sum(axis=0) / np.maximum((~blank).sum(axis=0), 1)
    if not problem.is_table:  # An event that is undefined did not happen: a mean there would be a wage.
        fills[(blank | (values == 0) | (values == 1)).all(axis=0)] = 0
    names = problem.feature_names
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    # In a world, the distance from an arbitrary zero (of a temperature, say) would be a wage too.
    far = (high > low) & (np.maximum(low, -high) > 2 * (high - low)) & (centred and not problem.is_table)
    terms = [
        Term(name, "value", name, fill, shifts=(fill,) * shifted)
        for name, fill, shifted in zip(names, fills.tolist(), far.tolist(), strict=True)
    ]
    seen = np.isnan(labels.features).any(axis=0)
    # The cells of one array-valued column are blank together.
    firsts = {name.partition("[")[0]: name for name in reversed(np.array(names)[seen].tolist())}
    return terms + [Term(f"{stem} is defined", "defined", name) for stem, name in sorted(firsts.items())]


def text_terms(problem: Problem, everywhere: Source) -> tuple[list[Term], Topics | None]:
    """The text's length, and TF-IDF components named after their leading words."""
    if (column := problem.keys.get("text")) is None:
        return [], None
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    length, vectoriser = (
        Term(f"length of {column}", "length", column),
        TfidfVectorizer(min_df=2, max_features=4000, sublinear_tf=True),
    )
    try:
        matrix = vectoriser.fit_transform(texts := sorted(everywhere.text(column)))
    except ValueError:  # No word appears twice.
        return [length], None
    _, strengths, components = randomized_svd(matrix, min(TOPICS, *matrix.shape), random_state=0)
    components = components[strengths > 1e-6 * strengths[0]]
    components *= np.sign(components[np.arange(len(components)), np.abs(components).argmax(axis=1)])[:, None]
    words = vectoriser.get_feature_names_out()
    names = [
        f"{column} topic {at + 1} ({', '.join(words[np.argsort(-part)[:3]])})" for at, part in enumerate(components)
    ]
    terms = [Term(name, "topic", column, at) for at, name in enumerate(names)]
    topics = Topics(words.tolist(), vectoriser.idf_, components)
    topics.known.update(zip(texts, matrix @ components.T, strict=True))
    return [length, *terms], topics


def spreads(values: np.ndarray) -> np.ndarray:
    """[T]: a typical change in each column: its standard deviation, half the step of a switch, or 0 for a constant."""
    low, high = values.min(axis=0, initial=np.inf), values.max(axis=0, initial=-np.inf)
    if not len(values):
        return np.zeros(values.shape[1])
    typical = np.where(((values == low) | (values == high)).all(axis=0), (high - low) / 2, values.std(axis=0))
    return np.where(high - low > 1e-13 * np.maximum(np.abs(low), np.abs(high)) + 1e-80, typical, 0)


def proposals(
    terms: list[Term], values: np.ndarray, labels: Labels, usable: np.ndarray
) -> tuple[list[Term], list[float]]:
    """Thresholds and conjunctions of the terms that track the labels best, and the cost of each in nats.

    The cost pays for the search, so a proposal is kept only where it rivals the plain terms in spite of it.
    """
    rated = labels.rated
    if len(labels) < 8:
        return [], []
    ratings = labels.values[rated] - labels.values[rated].mean() if rated.any() else np.zeros(0)
    targets = np.ones(len(labels))
    targets[rated] = ratings / (ratings.std() or 1) if rated.any() else 0
    credit = (targets * labels.weights) @ labels.design  # [n]: how much the labels favour each item
    centred = values - values.mean(axis=0)
    tracks = (np.abs(credit @ centred) / np.where(spreads(values) > 0, np.linalg.norm(centred, axis=0), np.inf)).astype(
        np.float32
    )
    eligible = [at for at in usable if terms[at].kind == "value" and not terms[at].shifts]
    switches, made, costs = [], [], []
    for at in sorted(eligible, key=lambda at: -tracks[at])[:PARENTS]:
        term, (levels, level) = terms[at], np.unique(values[:, at], return_inverse=True)
        if len(levels) == 2 or (len(levels) == 3 and levels[1] == term.number):  # A switch, perhaps with blanks
            switches.append((replace(term, number=float(levels[0])), float(levels[0]), 0.0, level == len(levels) - 1))
            continue
        below = np.cumsum(np.bincount(level))[:-1]
        split = np.abs(np.cumsum(np.bincount(level, credit - credit.mean()))[:-1]) / np.sqrt(
            below * (len(level) - below)
        )
        best = int(np.argmax(split.astype(np.float32)))
        cut = float(levels[best] + levels[best + 1]) / 2
        made.append(Term(f"{term.name} > {cut:.4g}", "above", term.column, cut))
        costs.append(1 + np.log(len(levels)))
        switches.append((made[-1], 0.0, costs[-1], level > best))
    for (a, low_a, cost_a, on_a), (b, low_b, cost_b, on_b) in combinations(switches, 2):
        if (on_a <= on_b).all() or (on_b <= on_a).all():  # On the labels, it would only copy a parent.
            continue
        made.append(Term(f"{a.name} and {b.name}", "product", parts=(a, b), shifts=(low_a, low_b)))
        costs.append(np.log(len(eligible)) + cost_a + cost_b)
    return made, costs


def unseen_pairs(names: tuple[str, ...], labels: Labels, most: int = 12) -> list[tuple[int, int]]:
    """Pairs of features that the labels show defined, but never together."""
    defined = ~np.isnan(labels.features)
    partial = sorted(np.flatnonzero(defined.any(axis=0) & ~defined.all(axis=0)), key=names.__getitem__)
    seen = 1.0 * defined[:, partial]
    counts, pairs = seen.sum(axis=0), np.argwhere(np.triu(seen.T @ seen == 0))
    return [(partial[a], partial[b]) for a, b in pairs[np.argsort(-counts[pairs].prod(axis=1), kind="stable")[:most]]]


def interactions(a: Term, b: Term, centres: list[float]) -> list[Term]:
    """How two features may combine where both are defined: each may count differently, or depend on the other."""
    both = tuple(Term(f"{term.name} is defined", "defined", term.column) for term in (a, b))
    return [
        Term(f"{a.name} where {b.name} is defined", "product", parts=(a, *both), shifts=(centres[0], 0, 0)),
        Term(f"{b.name} where {a.name} is defined", "product", parts=(b, *both), shifts=(centres[1], 0, 0)),
        Term(f"{a.name} × {b.name}", "product", parts=(a, b, *both), shifts=(*centres, 0, 0)),
    ]
