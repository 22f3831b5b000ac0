"""From labels to a belief: choose the terms, find the posterior, and draw hypotheses from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from chary.errors import InputError, whole_number
from chary.io.table import matching
from chary.problems.mdp import MDP
from chary.problems.problem import Problem
from chary.rewards import features
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding
from chary.rewards.draws import draw
from chary.rewards.hypotheses import weigh_given
from chary.rewards.labels import Labels
from chary.rewards.likelihoods import standardised
from chary.rewards.posterior import log_likelihood, posterior
from chary.rewards.shift import tempered
from chary.rewards.terms import Term, evaluate

HYPOTHESES = 512  # Enough to fix a spread to about 4%, and a whole number of the solver's blocks
SIGNS = {"+": 1, "-": -1, 1: 1, -1: -1}
MARGIN_SAMPLE = 2000  # Comparisons enough to fix the size of a typical margin


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What the user knows of the reward before any label. `chary.learn` describes each."""

    hypotheses: object = None
    complexities: object = None
    noise: float | None = None
    signs: Mapping[str, int | str] = field(default_factory=dict)
    proxies: str | Iterable[str] = ()

    def __post_init__(self) -> None:
        if self.hypotheses is not None and (self.signs or self.proxies):
            raise InputError(
                "Signs and proxies shape the hypotheses that chary draws. For your own, give complexities."
            )
        if self.hypotheses is None and (self.complexities is not None or self.noise is not None):
            raise InputError("complexities and noise belong to hypotheses that you give: pass hypotheses= too.")


class _Basis(NamedTuple):
    """Terms, with what fitting needs to know of each."""

    terms: list[Term]
    values: np.ndarray  # [n,T], on the labelled items
    spreads: np.ndarray  # [T]

    def plus(self, terms: list[Term], values: np.ndarray, spreads: np.ndarray) -> "_Basis":
        return _Basis(self.terms + terms, np.hstack([self.values, values]), np.append(self.spreads, spreads))

    def take(self, kept: np.ndarray) -> "_Basis":
        return _Basis([self.terms[at] for at in kept], self.values[:, kept], self.spreads[kept])


def fit(problem: Problem, labels: Labels, assumptions: Assumptions, seed: int = 0) -> Belief:
    """A belief from labels that have been read and screened. `chary.learn` does all three."""
    if not problem.feature_names and "text" not in problem.roles:
        raise InputError(f"{problem.name} has no features, so no reward can be learned. Give it some (features=).")
    if assumptions.hypotheses is None:
        belief = _drawn(problem, labels, assumptions, np.random.default_rng(whole_number("seed", seed)))
    else:
        belief = weigh_given(problem, labels, assumptions.hypotheses, assumptions.complexities, assumptions.noise)
    return replace(belief, scale=Binding(problem, belief).label_spread)


def pooled(problem: Problem, whole: Belief, labels: Labels, rivals: list[Belief]) -> Belief:
    """One belief that gives each rival an equal share. `whole` was learned from all the labels."""
    terms = list(dict.fromkeys(term for belief in (whole, *rivals) for term in belief.terms))
    spreads = np.zeros(len(terms))
    spreads[: len(whole.terms)] = whole.spreads
    blocks = []
    for belief in rivals:
        places = [terms.index(term) for term in belief.terms]
        blocks.append(np.zeros((len(belief.weights), len(terms))))
        blocks[-1][:, places] = belief.weights
        spreads[places] = belief.spreads
    values = evaluate(terms, features.labelled(problem, labels), whole.topics)
    return replace(
        whole,
        weights=np.vstack(blocks),
        probabilities=np.concatenate([belief.probabilities for belief in rivals]) / len(rivals),
        terms=terms,
        names=[name for belief in rivals for name in belief.names],
        centre=_centre(values, labels),
        spreads=spreads,
        evidence=replace(labels, features=values, texts=()),
    )


def _drawn(problem: Problem, labels: Labels, assumptions: Assumptions, rng: np.random.Generator) -> Belief:
    everywhere = problem.sample()
    items = features.labelled(problem, labels)
    from_text, topics = features.text_terms(problem, everywhere)
    plain = features.column_terms(problem, everywhere, labels) + from_text
    values = evaluate(plain, items, topics)
    spreads = features.spreads(np.vstack([evaluate(plain, everywhere, topics), values]))
    if isinstance(problem, MDP):  # What is rare in a world need not be rare in its labels, or large in effect.
        spreads = np.maximum(spreads, features.spreads(values))
    signs, barred = _signs_and_proxies(plain, assumptions)
    # Fitting in order of name makes the order of columns irrelevant.
    by_name = sorted(range(len(plain)), key=lambda at: plain[at].name.casefold())
    usable = np.array([at for at in by_name if spreads[at] and not barred[at]], int)
    varies = features.spreads(values)[usable] > 0
    covered, silent = usable[varies], usable[~varies]

    proposed, costs = features.proposals(plain, values, labels, covered)
    proposed_values = evaluate(proposed, items)
    basis = _Basis(plain, values, spreads).plus(proposed, proposed_values, features.spreads(proposed_values))
    signs = np.pad(signs, (0, len(proposed)))
    fitted = np.concatenate([covered, len(plain) + np.flatnonzero(basis.spreads[len(plain) :])])
    dense = np.arange(len(covered))
    x = labels.design @ (basis.values[:, fitted] / basis.spreads[fitted])

    label_weights, notes = tempered(problem, labels, x[:, dense])
    labels = replace(labels, weights=label_weights)
    standard, level, unit = standardised(labels)
    complexity = np.pad(costs, (len(plain), 0))[fitted]
    models = posterior(log_likelihood(x, standard, dense), dense, complexity, np.flatnonzero(signs[fitted]))
    weights = np.zeros((HYPOTHESES, len(basis.terms)))
    weights[:, fitted], noise = draw(models, signs[fitted], HYPOTHESES, rng)

    # No label speaks to a term that is constant in them all. Simplicity is no reason to trust that it is harmless.
    size = 1.0
    if len(labels) and not labels.rated.any():  # Comparisons fix the noise at 1, not the labels' spread.
        size = float(np.sqrt(np.mean((x[:MARGIN_SAMPLE] @ weights[:, fitted].T) ** 2) / 2 + 1))
    guesses = _mirrored(rng, len(silent)) * size / np.sqrt(max(len(usable), 1))
    weights[:, silent] = np.where(signs[silent], np.abs(guesses) * signs[silent], guesses)
    weights *= unit / np.where(basis.spreads > 0, basis.spreads, np.inf)

    kept = np.flatnonzero(weights.any(axis=0) | (np.arange(len(basis.terms)) < len(plain)))
    basis, weights = _with_interactions(problem, labels, basis.take(kept), weights[:, kept], rng)
    return Belief(
        weights,
        terms=basis.terms,
        centre=_centre(basis.values if len(labels) else evaluate(basis.terms, everywhere, topics), labels),
        spreads=basis.spreads,
        level=level,
        noise=noise * unit,
        topics=topics,
        notes=notes,
        evidence=replace(labels, features=basis.values, texts=()),
    )


def _with_interactions(
    problem: Problem, labels: Labels, basis: _Basis, weights: np.ndarray, rng: np.random.Generator
) -> tuple[_Basis, np.ndarray]:
    """Add terms for features that no label has together. A hypothesis is as unsure of them as it cares about both."""
    for a, b in features.unseen_pairs(problem.feature_names, labels):
        centres = [float(basis.values[~np.isnan(labels.features[:, at]), at].mean()) for at in (a, b)]
        terms = features.interactions(basis.terms[a], basis.terms[b], centres)
        units = np.array([basis.spreads[a], basis.spreads[b], basis.spreads[a] * basis.spreads[b]])
        stakes = np.sqrt(np.abs(weights[:, a] * weights[:, b]) * units[2])
        guesses = stakes[:, None] * _mirrored(rng, len(terms)) / np.where(units > 0, units, np.inf)
        weights = np.hstack([weights, guesses])
        basis = basis.plus(terms, np.zeros((len(basis.values), len(terms))), units)
    return basis, weights


def _centre(values: np.ndarray, labels: Labels) -> np.ndarray:
    """The terms of the average rated item, or failing that of the average compared one."""
    shares = (labels.weights * labels.rated) @ labels.design if labels.rated.any() else np.ones(len(values))
    return shares @ values / (shares.sum() or 1)


def _mirrored(rng: np.random.Generator, width: int) -> np.ndarray:
    """Standard normal draws for each hypothesis, in opposite pairs so that their mean is exactly 0."""
    half = rng.normal(size=(HYPOTHESES // 2, width))
    return np.vstack([half, -half])


def _signs_and_proxies(terms: list[Term], assumptions: Assumptions) -> tuple[np.ndarray, np.ndarray]:
    """[T] known signs, and [T] flags for the terms that read a mere proxy."""
    names = [term.name for term in terms]
    barred = set(matching(assumptions.proxies, names, "feature"))
    signs = np.zeros(len(terms))
    for pattern, sign in assumptions.signs.items():
        if sign not in SIGNS:
            raise InputError(f"The sign of {pattern!r} is {sign!r}, but must be +1 or -1.")
        for name in matching([pattern], names, "feature"):
            if name in barred:
                raise InputError(f"{name!r} cannot both have a sign and be a mere proxy.")
            signs[names.index(name)] = SIGNS[sign]
    return signs, np.array([term.name in barred or term.column in barred for term in terms])
