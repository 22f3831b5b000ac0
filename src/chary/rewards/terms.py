"""A belief's feature map: terms that are computed from columns, found by name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike

from chary.errors import InputError, floats
from chary.problems.columns import Columns
from chary.rewards.words import Words

REMEMBERED = 100_000  # Texts: about 20 MB of components

TermKind = Literal[
    "value", "defined", "above", "product", "bend", "length", "topic", "style", "uses", "has", "function"
]
PROPOSED = ("above", "product", "bend")  # The kinds that are made from other terms, after seeing the labels
WORDED = ("style", "uses", "has")


@dataclass(frozen=True)
class Term:
    """One input of a reward hypothesis.

    By kind, it is:
        value: the column, or `number` where it is undefined, less any shift
        defined: whether the column is defined
        above: whether the column exceeds `number`
        product: the product of the `parts`, each less its shift
        bend: half the distance of its one part from `number`, so its weight is a change of slope there; 0 at 0
        length: log(1 + words)
        topic: TF-IDF component `number`
        style: entry `number` of `Words.styles`
        uses, has: how often the text holds the `phrase`, and whether it does
        function: the user's own hypothesis
    """

    name: str
    kind: TermKind = "value"
    column: str = ""
    number: float = 0.0
    parts: tuple["Term", ...] = ()
    shifts: tuple[float, ...] = ()
    phrase: str = ""
    function: Callable[[Mapping[str, np.ndarray]], ArrayLike] | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that it reads."""
        return tuple(dict.fromkeys(name for part in self.parts for name in part.columns)) or (self.column,)


@dataclass(frozen=True, eq=False)
class Topics:
    """A fitted map from text to TF-IDF components."""

    words: Sequence[str]
    rarity: np.ndarray  # [V]
    components: np.ndarray  # [C,V]


# Learning meets each text several times, and splitting it into words is most of the cost.
_projections: WeakKeyDictionary[Topics, dict[str, np.ndarray]] = WeakKeyDictionary()


def remember(topics: Topics, texts: Sequence[str], values: np.ndarray) -> None:
    known = _projections.setdefault(topics, {})
    if len(known) < REMEMBERED:
        known.update(zip(texts, values, strict=True))


def project(topics: Topics, texts: Sequence[str]) -> np.ndarray:
    """[n,C]: each text's components."""
    known = _projections.get(topics, {})
    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        from sklearn.feature_extraction.text import TfidfVectorizer

        vectoriser = TfidfVectorizer(vocabulary=topics.words, sublinear_tf=True)
        vectoriser.idf_ = topics.rarity
        values = vectoriser.transform(new) @ topics.components.T
        known = known | dict(zip(new, values, strict=True))
        remember(topics, new, values)
    return np.reshape([known[text] for text in texts], (len(texts), len(topics.components)))


def bend_of(term: Term, knot: float) -> Term:
    return Term(f"{term.name} bends at {knot:.6g}", "bend", number=knot, parts=(term,))


def evaluate(
    terms: Sequence[Term], columns: Columns, topics: Topics | None = None, words: Words | None = None
) -> np.ndarray:
    """[n,T]: the terms on each item, with nothing undefined. `words` saves splitting the text again."""
    values = np.empty((len(columns.matrix), len(terms)))
    # One gather of rows is far quicker than a strided copy of each column.
    places = [columns.position(term.column) if term.kind == "value" else None for term in terms]
    if any(place is not None for place in places):
        np.take(columns.matrix, [place or 0 for place in places], axis=1, out=values, mode="clip")
    if worded := [at for at, term in enumerate(terms) if term.kind in WORDED]:
        words = words or Words(columns.text(terms[worded[0]].column))
        values[:, worded] = of_words([terms[at] for at in worded], words)
    components = None
    for at, term in enumerate(terms):
        if term.kind == "topic" and topics:
            components = project(topics, columns.text(term.column)) if components is None else components
            values[:, at] = components[:, int(term.number)]
        elif term.kind == "bend":
            part = evaluate(term.parts, columns, words=words)[:, 0]
            values[:, at] = (np.abs(part - term.number) - abs(term.number)) / 2
        elif places[at] is None and term.kind not in WORDED:
            values[:, at] = _column(term, columns)
    for at in np.flatnonzero(~np.isfinite(np.ones(len(values)) @ values)).tolist():
        if np.isinf(values[:, at]).any():
            raise InputError(
                f"{columns.name}: {terms[at].name} is infinite in row {np.argmax(np.isinf(values[:, at]))}."
            )
        values[np.isnan(values[:, at]), at] = terms[at].number
    for at, term in enumerate(terms):
        if term.kind == "value" and term.shifts:
            values[:, at] -= term.shifts[0]
    return values


def of_words(terms: Sequence[Term], words: Words) -> np.ndarray:
    """[n,T], for terms of the `WORDED` kinds."""
    phrases = {phrase: at for at, phrase in enumerate(dict.fromkeys(term.phrase for term in terms if term.phrase))}
    places = [len(phrases) + int(term.number) if term.kind == "style" else phrases[term.phrase] for term in terms]
    values = np.hstack([words.uses(tuple(phrases)), words.styles])[:, places]
    return np.minimum(values, [1 if term.kind == "has" else np.inf for term in terms])


def _column(term: Term, columns: Columns) -> np.ndarray:
    match term.kind:
        case "defined":
            return 1.0 - np.isnan(columns[term.column])
        case "above":
            return 1.0 * (columns[term.column] > term.number)
        case "product":
            return np.prod(evaluate(term.parts, columns) - term.shifts, axis=1)
        case "length" if (at := columns.position(term.name)) is not None:  # It has been worked out already.
            return columns.matrix[:, at]
        case "length":
            return np.log1p([len(text.split()) for text in columns.text(term.column)])
        case "function" if term.function:
            values = floats(f"The result of hypothesis {term.name!r}", term.function(columns))
            if values.shape not in ((), columns.matrix.shape[:1]) or not np.isfinite(values).all():
                raise InputError(
                    f"Hypothesis {term.name!r} must return one finite number for each row that it is given."
                )
            return values
    return columns[term.column]
