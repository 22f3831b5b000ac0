"""The terms that chary makes for itself: from columns, from text, and for features that no label has together."""

import numpy as np

from chary.io.table import Table
from chary.problems.columns import Columns
from chary.problems.problem import Problem
from chary.rewards.labels import Labels
from chary.rewards.terms import Term, Topics, remember

# Our own choices: few enough terms that some dozens of labels can weigh them
TOPICS = 8
VOCABULARY = 4000
MAX_UNSEEN_PAIRS = 12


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
