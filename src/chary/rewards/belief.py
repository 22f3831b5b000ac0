"""A weighted set of reward hypotheses, which reads any problem or table by the names of its features."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import NamedTuple

import numpy as np

from chary.errors import MAX_MAGNITUDE, InputError, distribution, floats
from chary.io.chat import transcript
from chary.io.reading import read_table
from chary.io.table import fold
from chary.problems.columns import Columns
from chary.problems.problem import SAMPLE, Problem, mean_where_defined
from chary.rewards import features
from chary.rewards.coverage import Coverage, coverage_of, within_bounds
from chary.rewards.labels import Labels
from chary.rewards.recipe import Recipe
from chary.rewards.risk import Caution
from chary.rewards.terms import WORDED, Term, Topics, evaluate

TYPICAL = 15  # With the mean, these fill one block of the solver.
SCORE_CELLS = 2**20  # How many (row, hypothesis) rewards are held at once


class Scores(NamedTuple):
    """One number for each row, in the units of the labels."""

    mean: np.ndarray
    spread: np.ndarray  # The standard deviation over hypotheses
    cautious: np.ndarray  # Their entropic risk: a smooth minimum


@dataclass(frozen=True, eq=False, repr=False)
class Belief:
    """Hypothesis k is the reward `problem.reward + terms @ weights[k]`. `learn` makes one from labels.

    Args:
        weights: [K,T], in the terms' own units.
        probabilities: [K]. By default they are equal.
        terms: Feature names, or `Term`s. By default, the problem's own features in order.
    """

    weights: np.ndarray
    probabilities: np.ndarray = None  # type: ignore[assignment]
    _: KW_ONLY
    terms: Sequence[Term] = ()
    names: Sequence[str] = ()  # [K], where the user gave the hypotheses
    centre: np.ndarray = None  # type: ignore[assignment]  # [T]: the terms of the average labelled item
    spreads: np.ndarray = None  # type: ignore[assignment]  # [T]: a typical change in each term
    level: float = 0.0  # The score at the centre. It is no part of a world's reward, where it would pay for survival.
    noise: float = 0.0  # The standard deviation of a label about its reward
    scale: float = 0.0  # 1/β for `score`; 0 to take it from the rows scored
    strength: float = 1.0  # A multiple of the default caution, which rises when advice has failed
    bounds: tuple[float | None, float | None] = (None, None)  # The ends of the labels' scale, where it has any
    coverage: Coverage | None = None  # Where the labels vouch for it
    caps_mean: bool = True  # Whether the mean score, like the cautious one, gives no credit outside that
    topics: Topics | None = None
    evidence: Labels | None = None  # The labels that it was learned from
    recipe: Recipe | None = None
    notes: Sequence[str] = ()  # What `learn` did that the user should know
    mean: np.ndarray = field(init=False)  # [T]: the mean weights

    def __post_init__(self) -> None:
        weights = floats("A belief's weights", self.weights)
        if weights.ndim != 2 or not len(weights) or not (np.abs(weights) <= MAX_MAGNITUDE).all():
            raise InputError(
                f"A belief's weights must be a finite [K,D] array with K ≥ 1; the shape is {weights.shape}."
            )
        count, width = weights.shape
        given = np.full(count, 1 / count) if self.probabilities is None else self.probabilities
        probabilities = distribution("A belief's probabilities", given, count)
        arrays = {
            "weights": weights,
            "probabilities": probabilities,
            "mean": probabilities @ weights,
            "centre": floats("centre", np.zeros(width) if self.centre is None else self.centre),
            "spreads": floats("spreads", np.zeros(width) if self.spreads is None else self.spreads),
        }
        widths = {len(self.terms) or width, len(arrays["centre"]), len(arrays["spreads"])}
        if self.evidence is not None:
            widths.add(self.evidence.features.shape[1])
        if widths != {width} or len(self.names) not in (0, count):
            raise InputError(f"A belief with {count} × {width} weights needs {width} terms, and {count} names if any.")
        for name, array in arrays.items():
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        terms = tuple(Term(term, column=term) if isinstance(term, str) else term for term in self.terms)
        object.__setattr__(self, "terms", terms)

    def __repr__(self) -> str:
        return f"Belief({len(self.weights)} hypotheses over {self.weights.shape[1]} terms, {self.n_labels} labels)"

    @property
    def n_labels(self) -> int:
        return len(self.evidence or ())

    @property
    def deviations(self) -> np.ndarray:
        """[K,T]: a square root of the weights' covariance."""
        return (self.weights - self.mean) * np.sqrt(self.probabilities)[:, None]

    @property
    def doubts(self) -> np.ndarray:
        """[T]: each weight's standard deviation."""
        return np.linalg.norm(self.deviations, axis=0)

    def typical(self) -> np.ndarray:
        """The weights of a few hypotheses, spread evenly over the belief."""
        levels = (np.arange(TYPICAL) + 0.5) / TYPICAL
        return self.weights[np.unique(np.searchsorted(np.cumsum(self.probabilities), levels))]

    def score(self, table: object) -> Scores:
        """Score new items. For a learned belief, no row's score depends on the others.

        Args:
            table: A problem, or anything that `from_table` reads, with the columns that the belief was learned on.

        Returns:
            The `mean`, `spread` and `cautious` score of each row, in the table's own order. A row far outside
            the labels gets no credit for being there.
        """
        values, belief = self.terms_on(self._columns_of(table))
        return belief.scores_of(values)

    def __call__(self, prompts: Sequence, completions: Sequence, **columns: object) -> list[float]:
        """The mean score, as a reward function in TRL's convention.

        Args:
            prompts: Not read.
            completions: Strings or lists of chat messages, which stand for the text that the belief was learned on.
            columns: Any other features that it needs, by name.

        Returns:
            One reward for each completion.
        """
        wanted = {fold(name) for term in self.terms for name in term.columns}
        table = {name: cells for name, cells in columns.items() if wanted & {fold(name), fold(f"{name}[0]")}}
        for term in self.terms:
            if term.kind in ("length", "topic", *WORDED) and term.column not in table:
                table[term.column] = [transcript(completion) for completion in completions]
        return self.score(table or {"prompt": list(prompts)}).mean.tolist()

    def scores_of(self, values: np.ndarray) -> Scores:
        """As `score`, from the terms [n,T] that `terms_on` gave with this belief."""
        scale = self.scale or self.spread_of(values - values.sum(axis=0) / max(len(values), 1))
        caution = Caution(scale=scale / self.strength)
        scores = Scores(*np.empty((3, len(values))))
        step = max(SCORE_CELLS // len(self.weights), 1)
        for low in range(0, len(values), step):
            part = slice(low, low + step)
            rewards = (values[part] - self.centre) @ self.weights.T + self.level
            scores.mean[part] = rewards @ self.probabilities
            scores.spread[part] = np.sqrt((rewards - scores.mean[part, None]) ** 2 @ self.probabilities)
            scores.cautious[part] = caution(rewards, self.probabilities)
        mean, spread, cautious = scores
        if self.coverage:
            distrust = self.coverage.distrust(values)
            # A row may be set against any others, so the cautious score drops to that of the worst labelled item.
            cautious = cautious - distrust * np.maximum(mean - self.level - self.coverage.worst, 0)
            if self.caps_mean:
                mean = mean - distrust * np.maximum(mean - self.level, 0)
        return Scores(within_bounds(mean, self.bounds, scale), spread, within_bounds(cautious, self.bounds, scale))

    def save(self, path: str | os.PathLike) -> None:
        """Write it as JSON. The file holds the features of the labelled items, so share it as you would the labels.

        Args:
            path: A .json file, which appears whole or not at all.
        """
        from chary.rewards.belief_file import write_fields  # pydantic is slow to import.

        write_fields(vars(self), path)

    @classmethod
    def load(cls, path: str | os.PathLike) -> "Belief":
        """Open a saved belief.

        Args:
            path: A file from `save`, by this or any earlier release.

        Returns:
            The belief.
        """
        from chary.rewards.belief_file import fields_of, read_belief_file

        saved = read_belief_file(path)
        try:
            belief = cls(**fields_of(saved))
            return with_coverage(belief)
        except (ValueError, TypeError) as error:
            raise InputError(f"{path} is a damaged belief: {error}") from None

    def spread_of(self, changes: np.ndarray) -> float:
        """The standard deviation of labels, noise included, that these changes [n,T] in the terms would bring."""
        sample = changes[:: 1 + len(changes) // SAMPLE]
        variance = ((sample @ self.weights.T) ** 2 @ self.probabilities).sum() / max(len(sample), 1)
        return float(np.sqrt(variance + self.noise**2))

    def terms_on(self, columns: Columns) -> tuple[np.ndarray, "Belief"]:
        """The terms [n,T] of some items, and this belief with named terms and no impossible hypothesis."""
        belief = self if self.terms else _by_position(self, columns)
        possible = self.probabilities > 0
        if not possible.all():
            names = np.array(self.names)[possible].tolist() if self.names else ()
            belief = replace(
                belief, weights=self.weights[possible], probabilities=self.probabilities[possible], names=names
            )
        wanted = [(term.kind, term.column, term.shifts) for term in belief.terms]
        if wanted == [("value", name, ()) for name in columns.names] and not np.isnan(columns.matrix.sum()):
            return columns.matrix, belief
        belief = _doubting_blanks(belief, columns)
        return evaluate(belief.terms, columns, self.topics), belief

    def _columns_of(self, table: object) -> Columns:
        if isinstance(table, Problem):
            return table.columns(np.argsort(table.table.lines))
        data = read_table(table, expected=[term.column for term in self.terms])
        by_name = self.terms and all(term.kind != "function" for term in self.terms)
        names = [] if by_name else data.numeric_columns(["group", "candidate", "label"])
        return Columns(data.name, names, np.column_stack([np.empty((len(data), 0)), *map(data.numbers, names)]), data)


def require_belief(belief: object) -> None:
    if not isinstance(belief, Belief):
        raise InputError(
            f"belief must be a Belief, not {type(belief).__name__}. Make one with `learn` or `Belief.load`."
        )


def with_coverage(belief: Belief) -> Belief:
    """The belief, knowing where its labels lie. A term that they never vary is handled by `unlabelled.py`."""
    labels = belief.evidence
    if labels is None:
        return belief
    items = labels.features[np.unique(labels.design[np.flatnonzero(labels.weights > 0)].indices)]
    watched = np.array([term.kind in ("value", "length", "topic", "style") for term in belief.terms], bool)
    stakes = watched * np.sqrt(belief.probabilities @ belief.weights**2) * features.spreads(items)
    return replace(belief, coverage=coverage_of(items, stakes, (items - belief.centre) @ belief.mean))


def _by_position(belief: Belief, columns: Columns) -> Belief:
    """A belief of bare weights, with the features in order as its terms."""
    if belief.weights.shape[1] != len(columns.names):
        raise InputError(
            f"The belief has {belief.weights.shape[1]} weights, but {columns.name} has {len(columns.names)} features."
        )
    fills = mean_where_defined(columns.matrix)
    spreads = np.sqrt(np.nansum((columns.matrix - fills) ** 2, axis=0) / max(len(columns.matrix), 1))
    terms = [Term(name, "value", name, fill) for name, fill in zip(columns.names, fills, strict=True)]
    return replace(belief, spreads=spreads, terms=terms)


def _doubting_blanks(belief: Belief, columns: Columns) -> Belief:
    """Where no label shows what a blank is worth, each hypothesis makes its own guess at the missing value."""
    covered = {term.column for term in belief.terms if term.kind == "defined"}
    with_blanks = np.isnan(np.ones(len(columns.matrix)) @ columns.matrix)

    def has_blanks(name: str) -> bool:
        at = columns.position(name)
        return bool(np.isnan(columns[name]).any() if at is None else with_blanks[at])

    blank = [
        at
        for at, term in enumerate(belief.terms)
        if term.kind == "value" and term.column not in covered and has_blanks(term.column)
    ]
    if not blank:
        return belief
    names = [belief.terms[at].column for at in blank]
    # Seeded by name, so that a row's score does not depend on which other columns have blanks
    guesses = [np.random.default_rng(list(name.casefold().encode())).normal(size=len(belief.weights)) for name in names]
    extra = belief.weights[:, blank] * belief.spreads[blank] * np.column_stack(guesses)
    added = (0, len(blank))
    labels = belief.evidence or None
    if labels:
        labels = replace(labels, features=np.pad(labels.features, ((0, 0), added), constant_values=1))
    widened = replace(
        belief,
        weights=np.hstack([belief.weights, extra - belief.probabilities @ extra]),
        terms=[*belief.terms, *(Term(f"{name} is defined", "defined", name) for name in names)],
        centre=np.pad(belief.centre, added, constant_values=1),
        spreads=np.pad(belief.spreads, added, constant_values=0.5),  # Half the step of a switch
        evidence=labels,
    )
    return with_coverage(widened) if belief.coverage else widened
