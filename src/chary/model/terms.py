"""A belief's feature map: terms that are computed from columns, found by name."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from chary.errors import InputError, floats, listing
from chary.files.table import Table, fold

Kind = Literal["value", "defined", "above", "product", "length", "topic", "function"]


@dataclass(frozen=True)
class Term:
    """One input of a reward hypothesis.

    value: the column, or `number` where it is undefined, less any shift. defined: whether it is. above: whether it
    exceeds `number`.
    product: of the `parts`, each less its shift. length: log(1 + words). topic: TF-IDF component `number`.
    function: the user's own hypothesis.
    """

    name: str
    kind: Kind = "value"
    column: str = ""
    number: float = 0.0
    parts: tuple["Term", ...] = ()
    shifts: tuple[float, ...] = ()
    function: Callable[[Mapping[str, np.ndarray]], Any] | None = None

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

    @cached_property
    def known(self) -> dict[str, np.ndarray]:
        """Learning meets each text several times, and splitting it into words is most of the cost."""
        return {}

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        fresh: dict[str, np.ndarray] = {}
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            from sklearn.feature_extraction.text import TfidfVectorizer

            vectoriser = TfidfVectorizer(vocabulary=self.words, sublinear_tf=True)
            vectoriser.idf_ = self.rarity
            fresh = dict(zip(new, vectoriser.transform(new) @ self.components.T, strict=True))
            self.known.update(fresh if len(self.known) < 100_000 else {})
        return np.reshape(
            [fresh[text] if text in fresh else self.known[text] for text in texts], (len(texts), len(self.components))
        )


@dataclass(frozen=True, eq=False)
class Source(Mapping[str, np.ndarray]):
    """Where terms find their columns: among named features first, then in a table."""

    name: str
    names: Sequence[str]
    matrix: np.ndarray  # [n, len(names)]
    table: Table | None = None

    @cached_property
    def _index(self) -> dict[str, int]:
        return {fold(name): at for at, name in enumerate(self.names)} | {name: at for at, name in enumerate(self.names)}

    @cached_property
    def _vectors(self) -> dict[str, np.ndarray]:
        return {}

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def position(self, name: str) -> int | None:
        return self._index.get(name, self._index.get(fold(name)))

    def __getitem__(self, name: str) -> np.ndarray:
        if (at := self.position(name)) is not None:
            return self.matrix[:, at]
        if self.table is not None:
            stem, _, index = name.removesuffix("]").rpartition("[")
            if self.table.find(name) and (values := self.table.numbers(name)).ndim == 1:
                return values
            if index.isdigit() and self.table.find(stem):
                if stem not in self._vectors:
                    self._vectors[stem] = self.table.numbers(stem)
                if self._vectors[stem].ndim == 2 and int(index) < self._vectors[stem].shape[1]:
                    return self._vectors[stem][:, int(index)]
        known = [*self.names, *(self.table.columns if self.table else ())]
        raise InputError(
            f"{self.name} has no feature {name!r}, which the belief needs. Its own are: "
            f"{listing(dict.fromkeys(known))}."
        )

    def text(self, name: str) -> list[str]:
        if self.table is None:
            raise InputError(f"{self.name} has no text column {name!r}, which the belief needs.")
        return self.table.text(name)


def evaluate(terms: Sequence[Term], source: Source, topics: Topics | None = None) -> np.ndarray:
    """[n,T]: the terms on each row of the source, with nothing undefined."""
    values = np.empty((len(source.matrix), len(terms)))
    # One gather of rows is far quicker than a strided copy of each column.
    places = [source.position(term.column) if term.kind == "value" else None for term in terms]
    if any(place is not None for place in places):
        np.take(source.matrix, [place or 0 for place in places], axis=1, out=values, mode="clip")
    components = None
    for at, term in enumerate(terms):
        if term.kind == "topic" and topics:
            components = topics(source.text(term.column)) if components is None else components
            values[:, at] = components[:, int(term.number)]
        elif places[at] is None:
            values[:, at] = _column(term, source)
    for at in np.flatnonzero(~np.isfinite(np.ones(len(values)) @ values)).tolist():
        if np.isinf(values[:, at]).any():
            raise InputError(
                f"{source.name}: {terms[at].name} is infinite in row {np.argmax(np.isinf(values[:, at]))}."
            )
        values[np.isnan(values[:, at]), at] = terms[at].number
    for at, term in enumerate(terms):
        if term.kind == "value" and term.shifts:
            values[:, at] -= term.shifts[0]
    return values


def _column(term: Term, source: Source) -> np.ndarray:
    match term.kind:
        case "defined":
            return 1.0 - np.isnan(source[term.column])
        case "above":
            return 1.0 * (source[term.column] > term.number)
        case "product":
            return np.prod(evaluate(term.parts, source) - term.shifts, axis=1)
        case "length":
            return np.log1p([len(text.split()) for text in source.text(term.column)])
        case "function" if term.function:
            values = floats(f"The result of hypothesis {term.name!r}", term.function(source))
            if values.shape not in ((), source.matrix.shape[:1]) or not np.isfinite(values).all():
                raise InputError(
                    f"Hypothesis {term.name!r} must return one finite number for each row that it is given."
                )
            return values
    return source[term.column]
