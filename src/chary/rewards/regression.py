"""Labels on given terms, to a posterior. Learning does this once, and testing does it again for each fold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chary.problems.columns import Columns
from chary.rewards import proposals
from chary.rewards.features import spreads
from chary.rewards.group_effects import Ratings, within_groups
from chary.rewards.labels import Labels
from chary.rewards.likelihoods import LogLikelihood, log_odds_link, of_independent_ratings, standardised
from chary.rewards.posterior import Models, log_likelihood, posterior, weigh
from chary.rewards.prior import DENSE_PRIOR
from chary.rewards.raters import consensus
from chary.rewards.terms import Term, evaluate

# A label is the sole witness to something if the fit must pass almost through it, though labels far outnumber terms.
SOLE_LEVERAGE = 0.8
LABELS_PER_TERM = 8


class Basis(NamedTuple):
    """Terms, with what fitting needs to know of each."""

    terms: list[Term]
    values: np.ndarray  # [n,T], on the labelled items
    spreads: np.ndarray  # [T]

    def plus(self, terms: list[Term], values: np.ndarray, units: np.ndarray) -> "Basis":
        return Basis(self.terms + terms, np.hstack([self.values, values]), np.append(self.spreads, units))

    def take(self, kept: np.ndarray) -> "Basis":
        return Basis([self.terms[at] for at in kept], self.values[:, kept], self.spreads[kept])


class Regression:
    """The plain terms that the labels vary, with any others that the labels suggest.

    Args:
        plain: The terms that do not depend on the labels.
        labels: On those terms, with their `contexts`.
        usable: The terms that may have a weight, in an order that does not depend on the user's.
        signs: [T]: +1 or −1 where that is known, else 0.
    """

    def __init__(self, plain: Basis, labels: Labels, usable: np.ndarray, signs: np.ndarray) -> None:
        self.labels, self.level, self.unit = standardised(consensus(labels))
        seen = np.unique(self.labels.design.indices)
        self.covered = usable[spreads(plain.values[np.ix_(seen, usable)]) > 0]
        self.dense = np.arange(len(self.covered))
        known = usable[usable < labels.contexts.shape[1]]  # Terms that were added later have no group means.
        self._means = labels.contexts[:, known] / plain.spreads[known]
        self.basis = plain
        self.fitted = self.covered
        self.curvature = 0.0  # The standard deviation of ratings about the straight line that stands in for their link
        if linked := log_odds_link(self.level + self.unit * self.labels.values, self.labels, self.x()):
            self.labels, self.unit, self.curvature = linked
        self._complexity = np.zeros(len(self.covered))
        self._bends: list[tuple[np.ndarray, float]] = []  # Places in `fitted`, and their cost in nats

        # A known sign holds everywhere, so such a term may not bend.
        bendable = self.covered[signs[self.covered] == 0]
        for at, terms, cost in proposals.bends(plain.terms, plain.values, self.labels, bendable, self._unexplained):
            # Together, one feature's bends may matter as much as all the plain terms.
            units = np.full(len(terms), plain.spreads[at] * np.sqrt(len(terms) / max(len(self.dense), len(terms))))
            self._bends.append((self._add(terms, np.inf, units), cost))
        made, costs = proposals.switches(plain.terms, plain.values, self.labels, self.covered)
        self._add(made, np.array(costs))
        self.signs = np.pad(signs, (0, len(self.basis.terms) - len(signs)))

    def x(self) -> np.ndarray:
        """[L,F]: each label's fitted terms, standardised."""
        return self.labels.design @ (self.basis.values[:, self.fitted] / self.basis.spreads[self.fitted])

    def models(self, without: np.ndarray | None = None) -> tuple[list[Models], float]:
        """The posterior over the fitted terms' standardised weights, and the unit that they are in."""
        kept = np.arange(len(self.labels)) if without is None else np.flatnonzero(~without)
        labels = self.labels.take(kept)
        x = self.x()[kept]
        ratings, unit = self._of_ratings(x, labels)
        likelihood = log_likelihood(x, labels, self.dense, ratings)
        found = posterior(likelihood, self.dense, self._complexity, np.flatnonzero(self.signs[self.fitted]))
        choices = self._bends.copy()
        if len(choices) > 1:
            choices.append((np.concatenate([places for places, _ in choices]), sum(cost for _, cost in choices)))
        for places, cost in choices:
            found.append(weigh(likelihood, np.append(self.dense, places)[None], DENSE_PRIOR - cost))
        return found, unit * self.unit

    def sole_witnesses(self) -> np.ndarray:
        """[L]: labels that alone settle some weight, and that nobody asked for to that end."""
        labels = self.labels
        if len(labels) < LABELS_PER_TERM * (len(self.dense) + 1):
            return np.zeros(len(labels), bool)
        x = np.column_stack([labels.rated, self.x()[:, self.dense]]) * np.sqrt(labels.weights)[:, None]
        leverage = np.einsum("ij,ij->i", x @ np.linalg.pinv(x.T @ x, hermitian=True), x)
        return (leverage > SOLE_LEVERAGE) & ~labels.chosen

    def _add(self, terms: list[Term], costs: np.ndarray | float, units: np.ndarray | None = None) -> np.ndarray:
        """Fit these terms too, and return their places among the fitted."""
        names = [term.name for term in self.basis.terms]
        values = evaluate(terms, Columns("the labels", names, self.basis.values))
        units = spreads(values) if units is None else units
        varies = np.flatnonzero(units > 0)
        self.fitted = np.append(self.fitted, len(names) + varies)
        self.basis = self.basis.plus(terms, values, units)
        self._complexity = np.append(self._complexity, np.broadcast_to(costs, len(terms))[varies])
        return np.arange(len(self.fitted) - len(varies), len(self.fitted))

    def _independent(self, x: np.ndarray, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the ratings among these labels, with what they share through their groups taken out."""
        rated = labels.rated
        if not rated.any():
            return x[rated], labels.values[rated]
        items = labels.items[rated]
        groups = np.unique(labels.groups[items], return_inverse=True)[1]
        ratings = Ratings(x[rated], self._means[items], labels.values[rated], labels.weights[rated], groups)
        return within_groups(ratings, self.dense)

    def _of_ratings(self, x: np.ndarray, labels: Labels) -> tuple[LogLikelihood, float]:
        """The prior speaks of the variance within groups, so that is made the unit."""
        rows, values = self._independent(x, labels)
        count = labels.weights[labels.rated].sum()
        unit = float(np.sqrt(values @ values / count)) if values @ values > 1e-20 else 1.0
        rated = replace(labels.take(np.flatnonzero(labels.rated)), values=values / unit)
        return of_independent_ratings(rows, rated, step=1 / (unit * self.unit)), unit

    def _unexplained(self, probes: np.ndarray) -> np.ndarray:
        """[B]: by how many standard errors each of some more terms [n,B] explains what the plain ones leave."""
        labels = self.labels
        x = np.hstack([self.x()[:, self.dense], labels.design @ probes])
        rows, values = self._independent(x, labels)
        roots = np.sqrt(labels.weights[~labels.rated])
        rows = np.vstack([rows, x[~labels.rated] * roots[:, None]])
        values = np.append(values / (values.std() or 1) if len(values) else [], labels.values[~labels.rated] * roots)
        plain, rest = np.split(np.column_stack([rows, values]), [len(self.dense)], axis=1)
        rest = rest - plain @ np.linalg.solve(plain.T @ plain + np.eye(len(self.dense)), plain.T @ rest)
        lengths = np.maximum(np.linalg.norm(rest, axis=0), 1e-9)
        return np.abs(rest[:, -1] @ rest[:, :-1]) / lengths[:-1] / lengths[-1] * np.sqrt(labels.weights.sum())
