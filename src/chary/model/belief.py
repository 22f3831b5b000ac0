"""A weighted set of reward hypotheses, which binds to any problem by the names of its features."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from chary.errors import InputError, distribution, floats
from chary.files.reading import read_table
from chary.model.caution import Caution
from chary.model.labels import Labels
from chary.model.problem import Problem, require_problem
from chary.model.terms import Source, Term, Topics, evaluate


class Scores(NamedTuple):
    """One number for each row, in the units of the labels."""

    mean: np.ndarray
    spread: np.ndarray  # The standard deviation over hypotheses
    cautious: np.ndarray  # Their smooth minimum


@dataclass(frozen=True, eq=False, repr=False)
class Belief:
    """Hypothesis k is the reward `problem.reward + terms @ weights[k]`.

    Without `terms`, the weights are over the problem's own features, in order. `terms` may be a list of feature names.
    `learn` fills in the rest.
    """

    weights: np.ndarray  # [K,T], in the terms' own units
    probabilities: np.ndarray = None  # type: ignore[assignment]  # [K]; equal unless given
    _: KW_ONLY
    terms: Sequence[Term] = ()
    names: Sequence[str] = ()  # [K], where the user gave the hypotheses
    centre: np.ndarray = None  # type: ignore[assignment]  # [T]: the terms of the average labelled item
    spreads: np.ndarray = None  # type: ignore[assignment]  # [T]: a typical change in each term
    level: float = 0.0  # The score at the centre. It is no part of a world's reward, where it would be a wage.
    noise: float = 0.0  # The standard deviation of a label about its reward
    scale: float = 0.0  # 1/β for `score`; 0 to take it from the rows scored
    strength: float = 1.0  # A multiple of the default caution, which rises when advice has failed
    topics: Topics | None = None
    evidence: Labels | None = None
    notes: Sequence[str] = ()  # What `learn` did that the user should know
    memo: dict[str, Any] = field(default_factory=dict, init=False)  # Results on the problem that it is bound to
    _bound: list = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        weights = floats("A belief's weights", self.weights)
        if weights.ndim != 2 or not len(weights) or not (np.abs(weights) <= 1e100).all():
            raise InputError(
                f"A belief's weights must be a finite [K,D] array with K ≥ 1; the shape is {weights.shape}."
            )
        count, width = weights.shape
        chances = np.full(count, 1 / count) if self.probabilities is None else self.probabilities
        checked: dict[str, Any] = {
            "weights": weights,
            "probabilities": distribution("A belief's probabilities", chances, count),
            "terms": tuple(Term(term, column=term) if isinstance(term, str) else term for term in self.terms),
            "centre": floats("centre", np.zeros(width) if self.centre is None else self.centre),
            "spreads": floats("spreads", np.zeros(width) if self.spreads is None else self.spreads),
        }
        sizes = {len(self.terms) or width, len(checked["centre"]), len(checked["spreads"])}
        if self.evidence is not None:
            sizes.add(self.evidence.features.shape[1])
        if sizes != {width} or len(self.names) not in (0, count):
            raise InputError(f"A belief with {count} × {width} weights needs {width} terms, and {count} names if any.")
        for name, value in checked.items():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return (
            f"Belief({len(self.weights)} hypotheses over {self.weights.shape[1]} terms, "
            f"{len(self.evidence or ())} labels)"
        )

    @cached_property
    def mean(self) -> np.ndarray:
        return self.probabilities @ self.weights

    @cached_property
    def deviations(self) -> np.ndarray:
        """[K,T]: a square root of the weights' covariance."""
        return (self.weights - self.mean) * np.sqrt(self.probabilities)[:, None]

    def typical(self, count: int = 15) -> np.ndarray:
        """The weights of a few hypotheses, spread evenly over the belief."""
        return self.weights[np.unique(np.searchsorted(np.cumsum(self.probabilities), (np.arange(count) + 0.5) / count))]

    def bind(self, problem: Problem) -> tuple[Problem, "Belief"]:
        """The problem with this belief's terms as its features, and the belief to use on it."""
        require_problem(problem)
        known = tuple(self._bound)
        if not any(problem is other for other in known[:2]):
            values, belief = self.terms_on(Source(problem.name, problem.feature_names, problem.features, problem.table))
            if (
                problem.discount == 1 and problem.horizon is None
            ):  # An endless total of a term with no weight is no fault.
                values = values * belief.weights.any(axis=0)
            belief, names = replace(belief), tuple(term.name for term in belief.terms)
            bound = (
                problem if values is problem.features else problem.with_rewards(features=values, feature_names=names)
            )
            known = self._bound[:] = (problem, bound, belief)
            belief._bound[:] = (bound, bound, belief)
        return known[1], known[2]

    def mean_rewards(self, problem: Problem) -> np.ndarray:
        """[N]: the mean reward of each row."""
        problem, belief = self.bind(problem)
        return problem.row_rewards(belief.mean)

    def score(self, table: Any) -> Scores:
        """Score each row of a table, in its own order. For a learned belief, no row's score depends on the others."""
        if isinstance(table, Problem):
            rows = np.argsort(table.table.lines) if table.table else np.arange(table.n_rows)
            source = Source(
                table.name, table.feature_names, table.row_features(rows), table.table and table.table.take(rows)
            )
        else:
            data = read_table(table, expected=[term.column for term in self.terms])
            named = self.terms and all(term.kind != "function" for term in self.terms)
            names = [] if named else data.numeric_columns(["group", "candidate", "label"])
            source = Source(
                data.name, names, np.column_stack([np.empty((len(data), 0)), *map(data.numbers, names)]), data
            )
        values, belief = self.terms_on(source)
        caution = Caution(
            scale=(self.scale or belief.spread_of(values - values.sum(axis=0) / max(len(values), 1))) / self.strength
        )
        scores, step = Scores(*np.empty((3, len(values)))), max(2**20 // len(belief.weights), 1)
        for low in range(0, len(values), step):
            rewards = (values[low : low + step] - belief.centre) @ belief.weights.T + self.level
            mean = scores.mean[low : low + step] = rewards @ belief.probabilities
            scores.spread[low : low + step] = np.sqrt((rewards - mean[:, None]) ** 2 @ belief.probabilities)
            scores.cautious[low : low + step] = caution(rewards, belief.probabilities)
        return scores

    def spread_of(self, changes: np.ndarray) -> float:
        """The standard deviation of labels, noise included, that these changes [n,T] in the terms would bring."""
        sample = changes[:: 1 + len(changes) // 20_000]
        return float(
            np.sqrt(((sample @ self.weights.T) ** 2 @ self.probabilities).sum() / max(len(sample), 1) + self.noise**2)
        )

    def save(self, path: str | os.PathLike) -> None:
        from chary.model.belief_files import save

        save(self, path)

    @staticmethod
    def load(path: str | os.PathLike) -> "Belief":
        from chary.model.belief_files import load

        return load(path)

    def terms_on(self, source: Source) -> tuple[np.ndarray, "Belief"]:
        """The terms [n,T] on a source, and this belief with named terms and no impossible hypothesis."""
        belief = self
        if not self.terms:
            if self.weights.shape[1] != len(source.names):
                raise InputError(
                    f"The belief has {self.weights.shape[1]} weights, but {source.name} has "
                    f"{len(source.names)} features."
                )
            fills = np.nansum(source.matrix, axis=0) / np.maximum((~np.isnan(source.matrix)).sum(axis=0), 1)
            spreads = np.sqrt(np.nansum((source.matrix - fills) ** 2, axis=0) / max(len(source.matrix), 1))
            belief = replace(
                self,
                spreads=spreads,
                terms=[Term(name, "value", name, fill) for name, fill in zip(source.names, fills, strict=True)],
            )
        if not (possible := self.probabilities > 0).all():
            names = np.array(self.names)[possible].tolist() if self.names else ()
            belief = replace(
                belief, weights=self.weights[possible], probabilities=self.probabilities[possible], names=names
            )
        same = [(term.kind, term.column, term.shifts) for term in belief.terms] == [
            ("value", name, ()) for name in source.names
        ]
        if same and not np.isnan(source.matrix.sum()):
            return source.matrix, belief
        belief = belief._doubting_blanks(source)
        return evaluate(belief.terms, source, self.topics), belief

    def _doubting_blanks(self, source: Source) -> "Belief":
        """Where no label shows what a blank is worth, each hypothesis makes its own guess at the missing value."""
        covered = {term.column for term in self.terms if term.kind == "defined"}
        with_blanks = np.isnan(np.ones(len(source.matrix)) @ source.matrix)

        def has_blanks(column: str) -> bool:
            at = source.position(column)
            return bool(np.isnan(source[column]).any() if at is None else with_blanks[at])

        blank = [
            at
            for at, term in enumerate(self.terms)
            if term.kind == "value" and term.column not in covered and has_blanks(term.column)
        ]
        if not blank:
            return self
        columns = [self.terms[at].column for at in blank]
        guesses = np.column_stack(
            [np.random.default_rng(list(name.casefold().encode())).normal(size=len(self.weights)) for name in columns]
        )
        extra = self.weights[:, blank] * self.spreads[blank] * guesses
        evidence = self.evidence and replace(
            self.evidence, features=np.pad(self.evidence.features, ((0, 0), (0, len(blank))), constant_values=1)
        )
        return replace(
            self,
            weights=np.hstack([self.weights, extra - self.probabilities @ extra]),
            terms=[*self.terms, *(Term(f"{name} is defined", "defined", name) for name in columns)],
            centre=np.pad(self.centre, (0, len(blank)), constant_values=1),
            spreads=np.pad(self.spreads, (0, len(blank)), constant_values=0.5),
            evidence=evidence or None,
        )


def require_belief(belief: Any) -> None:
    if not isinstance(belief, Belief):
        raise InputError(
            f"belief must be a Belief, not {type(belief).__name__}. Make one with `learn` or `Belief.load`."
        )
