"""From labels to a belief: choose the terms, find the posterior, and draw hypotheses from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from chary.errors import InputError, counted, listing, whole_number
from chary.io.table import matching
from chary.problems.mdp import MDP
from chary.problems.problem import Problem
from chary.rewards import features
from chary.rewards.belief import Belief, with_coverage
from chary.rewards.binding import Binding
from chary.rewards.coverage import bounds_of
from chary.rewards.draws import draw
from chary.rewards.hypotheses import weigh_given
from chary.rewards.labels import Labels
from chary.rewards.outliers import fences, wild_labels
from chary.rewards.raters import discounted_repeats, wild_among
from chary.rewards.recipe import Recipe
from chary.rewards.regression import Basis, Regression
from chary.rewards.shift import tempered
from chary.rewards.terms import Term, Topics, evaluate

HYPOTHESES = 512  # Enough to fix a spread to about 4%, and a whole number of the solver's blocks
SIGNS = {"+": 1, "-": -1, 1: 1, -1: -1}
MARGIN_SAMPLE = 2000  # Comparisons enough to fix the size of a typical margin
SLIPS = 8  # One hypothesis in this many takes a label that stands alone to be a slip: our own choice.
MIN_WILD_WITNESSES = 3  # So many labelled items that are far out in one feature are no accident.


@dataclass(frozen=True, kw_only=True)
class Assumptions:
    """What the user knows of the reward before any label. `chary.learn` describes each."""

    hypotheses: object = None
    complexities: object = None
    noise: float | None = None
    signs: Mapping[str, int | str] = field(default_factory=dict)
    proxies: str | Iterable[str] = ()
    trusted_rounds: int | None = None  # Only these, from the first, may show that older labels are stale.

    def __post_init__(self) -> None:
        if self.hypotheses is not None and (self.signs or self.proxies):
            raise InputError(
                "Signs and proxies shape the hypotheses that chary draws. For your own, give complexities."
            )
        if self.hypotheses is None and (self.complexities is not None or self.noise is not None):
            raise InputError("complexities and noise belong to hypotheses that you give: pass hypotheses= too.")


def fit(problem: Problem, labels: Labels, assumptions: Assumptions, seed: int = 0) -> Belief:
    """A belief from labels that have been read and screened. `chary.learn` does all three."""
    if not problem.feature_names and "text" not in problem.roles:
        raise InputError(f"{problem.name} has no features, so no reward can be learned. Give it some (features=).")
    if assumptions.noise is None:
        labels = discounted_repeats(labels)
    if assumptions.hypotheses is None:
        belief = _drawn(problem, labels, assumptions, np.random.default_rng(whole_number("seed", seed)))
    else:
        belief = weigh_given(problem, labels, assumptions.hypotheses, assumptions.complexities, assumptions.noise)
    belief = with_coverage(replace(belief, notes=[*wild_label_notes(labels), *belief.notes]))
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
    pool = replace(
        whole,
        weights=np.vstack(blocks),
        probabilities=np.concatenate([belief.probabilities for belief in rivals]) / len(rivals),
        terms=terms,
        names=[name for belief in rivals for name in belief.names],
        centre=_centre(values, labels),
        spreads=spreads,
        evidence=replace(labels, features=values, texts=()),
        recipe=None,
        coverage=None,
    )
    return with_coverage(pool)


def wild_label_notes(labels: Labels) -> list[str]:
    wild = wild_among(labels)
    if not wild.any():
        return []
    tame = labels.values[labels.rated & ~wild]
    named = [
        f"{value:g} (on {', '.join(ids)})" if (ids := labels.ids[item]) else f"{value:g}"
        for value, item in zip(labels.values[wild], labels.items[wild], strict=True)
    ]
    note = (
        f"The other labels run from {tame.min():g} to {tame.max():g}, so {listing(named, 4)} is off their scale, and "
        "is read as its nearer end. Correct it if it is a slip."
    )
    return [note]


def _drawn(problem: Problem, labels: Labels, assumptions: Assumptions, rng: np.random.Generator) -> Belief:
    everywhere = problem.sample()
    from_text, topics = features.text_terms(problem, everywhere)
    terms = features.column_terms(problem, everywhere, labels) + from_text
    values = evaluate(terms, features.labelled(problem, labels), topics)
    typical = evaluate(terms, everywhere, topics)
    notes: list[str] = []
    if isinstance(problem, MDP):  # What is rare in a world need not be rare in its labels, or large in effect.
        spreads = np.maximum(features.spreads(np.vstack([typical, values])), features.spreads(values))
    else:
        labels, spreads, notes = _in_their_groups(problem, labels, Basis(terms, values, np.zeros(0)), typical, topics)
    signs, barred = _signs_and_proxies(terms, assumptions)
    # Fitting in order of name makes the order of columns irrelevant.
    by_name = sorted(range(len(terms)), key=lambda at: terms[at].name.casefold())
    usable = np.array([at for at in by_name if spreads[at] and not barred[at]], int)
    label_weights, shift_notes = tempered(
        problem, labels, labels.design @ (values[:, usable] / spreads[usable]), assumptions.trusted_rounds
    )
    labels = replace(labels, weights=label_weights)

    regression = Regression(Basis(terms, values, spreads), labels, usable, signs)
    weights, noise = _hypotheses(regression, usable, rng)
    kept = np.flatnonzero(weights.any(axis=0) | (np.arange(weights.shape[1]) < len(terms)))
    basis, weights = _with_interactions(problem, labels, regression.basis.take(kept), weights[:, kept], rng)
    ratings = labels.values[labels.rated]
    return Belief(
        weights,
        terms=basis.terms,
        centre=_centre(basis.values if len(labels) else evaluate(basis.terms, everywhere, topics), labels),
        spreads=basis.spreads,
        level=regression.level,
        noise=noise,
        bounds=bounds_of(ratings[~wild_labels(ratings)]),
        topics=topics,
        notes=[*notes, *shift_notes],
        evidence=replace(labels, features=basis.values, texts=()),
        recipe=Recipe(signs={term.name: int(sign) for term, sign in zip(terms, signs, strict=True) if sign}),
    )


def _in_their_groups(
    table: Problem, labels: Labels, basis: Basis, typical: np.ndarray, topics: Topics | None
) -> tuple[Labels, np.ndarray, list[str]]:
    """The labels with their groups' mean terms, each term's spread, and notes. No wild cell has a say in either."""
    low, high = fences(typical)
    wild = (basis.values < low) | (basis.values > high)
    real = wild.sum(axis=0) >= MIN_WILD_WITNESSES
    low[real], high[real], wild[:, real] = -np.inf, np.inf, False
    pool = np.vstack([typical, basis.values])
    ordinary = np.median(typical[:: 1 + len(typical) // MARGIN_SAMPLE], axis=0)

    def tamed(values: np.ndarray) -> np.ndarray:
        outside = (values < low) | (values > high)
        return np.where(outside, ordinary, values) if outside.any() else values

    spoilt = abs(labels.design) @ wild.any(axis=1) > 0
    notes = []
    if spoilt.any():
        names = [basis.terms[at].name for at in np.flatnonzero(wild.any(axis=0))]
        notes.append(
            f"Nothing is learned from {counted(spoilt.sum(), 'label')} on items whose {listing(names)} is wild."
        )
    contexts = labels.contexts
    if table.n_states > 1 and table.sizes.max() > 1 and labels.rated.any() and (labels.rows >= 0).any():
        groups, group = np.unique(table.row_state[labels.rows], return_inverse=True)
        rows = np.flatnonzero(np.isin(table.row_state, groups))
        members = tamed(evaluate(basis.terms, table.columns(rows), topics))
        sizes = table.sizes[groups]
        means = np.add.reduceat(members, np.cumsum(sizes) - sizes) / sizes[:, None]
        contexts = np.where(labels.rows[:, None] >= 0, means[group], means.mean(axis=0))
    return replace(labels, weights=labels.weights * ~spoilt, contexts=contexts), features.spreads(tamed(pool)), notes


def _hypotheses(regression: Regression, usable: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Weights [K,T] in the terms' own units, and the labels' noise."""
    fitted, signs, labels = regression.fitted, regression.signs, regression.labels
    models, unit = regression.models()
    drawn, noise = draw(models, signs[fitted], HYPOTHESES, rng)
    witnesses = regression.sole_witnesses()
    if witnesses.any():
        doubting, own_unit = regression.models(without=witnesses)
        drawn[::SLIPS] = draw(doubting, signs[fitted], HYPOTHESES // SLIPS, rng)[0] * own_unit / unit
    weights = np.zeros((HYPOTHESES, len(signs)))
    weights[:, fitted] = drawn
    # No label speaks to a term that is constant in them all. Simplicity is no reason to trust that it is harmless.
    silent = usable[~np.isin(usable, regression.covered)]
    size = 1.0
    if len(labels) and not labels.rated.any():  # Comparisons fix the noise at 1, not the labels' spread.
        size = float(np.sqrt(np.mean((regression.x()[:MARGIN_SAMPLE] @ drawn.T) ** 2) / 2 + 1))
    guesses = _mirrored(rng, len(silent)) * size / np.sqrt(max(len(usable), 1))
    weights[:, silent] = np.where(signs[silent], np.abs(guesses) * signs[silent], guesses)
    spreads = regression.basis.spreads
    return weights * unit / np.where(spreads > 0, spreads, np.inf), float(np.hypot(noise * unit, regression.curvature))


def _with_interactions(
    problem: Problem, labels: Labels, basis: Basis, weights: np.ndarray, rng: np.random.Generator
) -> tuple[Basis, np.ndarray]:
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
