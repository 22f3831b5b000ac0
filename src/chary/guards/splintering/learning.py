"""From labels to a belief."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from chary.errors import InputError, whole_number
from chary.files.table import matching
from chary.guards.splintering import features
from chary.guards.splintering.given import weigh_given
from chary.guards.splintering.posterior import posterior, standardised, summarise
from chary.guards.splintering.sampling import draw
from chary.guards.splintering.shift import tempered
from chary.model.belief import Belief
from chary.model.labels import Labels
from chary.model.problem import Problem
from chary.model.terms import Term, evaluate

HYPOTHESES = 512
SIGNS = {"+": 1, "-": -1, 1: 1, -1: -1}


def learn_from(
    problem: Problem,
    evidence: Labels,
    *,
    seed: int = 0,
    hypotheses: Any = None,
    complexities: Any = None,
    noise: float | None = None,
    signs: Mapping[str, int | str] | None = None,
    proxies: str | Iterable[str] = (),
) -> Belief:
    """See `chary.learn`, which also screens the labels."""
    if not problem.feature_names and "text" not in problem.keys:
        raise InputError(f"{problem.name} has no features, so no reward can be learned. Give it some (features=).")
    if hypotheses is not None:
        if signs or proxies:
            raise InputError(
                "Signs and proxies shape the hypotheses that chary draws. For your own, give complexities."
            )
        belief = weigh_given(problem, evidence, hypotheses, complexities, noise)
    elif complexities is not None or noise is not None:
        raise InputError("complexities and noise belong to hypotheses that you give: pass hypotheses= too.")
    else:
        belief = _drawn(problem, evidence, signs or {}, proxies, np.random.default_rng(whole_number("seed", seed)))
    return replace(belief, scale=label_spread(problem, belief))


def pooled(problem: Problem, whole: Belief, labels: Labels, rivals: list[Belief]) -> Belief:
    """One belief that gives each rival an equal share. `whole` was learned from all the labels."""
    terms = list(dict.fromkeys(term for belief in (whole, *rivals) for term in belief.terms))
    spreads, blocks = np.zeros(len(terms)), []
    for belief in (whole, *rivals):
        places = [terms.index(term) for term in belief.terms]
        blocks.append(np.zeros((len(belief.weights), len(terms))))
        blocks[-1][:, places], spreads[places] = belief.weights, belief.spreads
    values = evaluate(terms, features.labelled(problem, labels), whole.topics)
    return replace(
        whole,
        weights=np.vstack(blocks[1:]),
        probabilities=np.concatenate([belief.probabilities for belief in rivals]) / len(rivals),
        terms=terms,
        names=[name for belief in rivals for name in belief.names],
        centre=_centre(values, labels),
        spreads=spreads,
        evidence=replace(labels, features=values, texts=()),
    )


def label_spread(problem: Problem, belief: Belief) -> float:
    """The pooled standard deviation of labels within a group (in a world, overall), noise included."""
    problem, belief = belief.bind(problem)
    if not problem.is_table or problem.sizes.max() == 1:
        values = features.sample(problem).matrix
        return belief.spread_of(values - values.sum(axis=0) / max(len(values), 1))
    rows = np.flatnonzero(problem.sizes[problem.row_state] > 1)[:: 1 + problem.features.size // 2_000_000]
    return belief.spread_of(problem.features[rows] - problem.group_means[problem.row_state[rows]])


def _drawn(
    problem: Problem, labels: Labels, signs: Mapping[str, Any], proxies: Any, rng: np.random.Generator
) -> Belief:
    everywhere, items = features.sample(problem), features.labelled(problem, labels)
    from_text, topics = features.text_terms(problem, everywhere)
    terms = features.column_terms(problem, everywhere, labels) + from_text
    values, names = evaluate(terms, items, topics), [term.name for term in terms]
    spreads = features.spreads(np.vstack([evaluate(terms, everywhere, topics), values]))
    if not problem.is_table:  # What is rare in a world need not be rare in its labels, or large in effect.
        spreads = np.maximum(spreads, features.spreads(values))
    wanted, barred = _knowledge(terms, signs, proxies)
    # Fitting in order of name makes the order of columns irrelevant.
    usable = np.array(
        [at for at in sorted(range(len(terms)), key=lambda at: names[at].casefold()) if spreads[at] and not barred[at]],
        int,
    )
    covered = usable[features.spreads(values)[usable] > 0]
    made, costs = features.proposals(terms, values, labels, covered)
    n_plain, terms = len(terms), terms + made
    values = np.hstack([values, evaluate(made, items)])
    spreads, wanted = np.append(spreads, features.spreads(values[:, n_plain:])), np.pad(wanted, (0, len(made)))
    fitted = np.concatenate([covered, n_plain + np.flatnonzero(spreads[n_plain:])])
    x = labels.design @ (values[:, fitted] / spreads[fitted])
    dense = np.arange(len(covered))
    counts, notes = tempered(problem, labels, x[:, dense])
    labels = replace(labels, weights=counts)
    targets, level, unit = standardised(labels)
    evidence = summarise(x, targets, labels.weights, dense)
    found = posterior(evidence, dense, np.pad(costs, (n_plain, 0))[fitted], np.flatnonzero(wanted[fitted]))
    drawn, noise = draw(found, wanted[fitted], HYPOTHESES, rng)
    weights = np.zeros((HYPOTHESES, len(terms)))
    weights[:, fitted] = drawn
    # No label speaks to a term that is constant in them all. Simplicity is no reason to trust that it is harmless.
    silent = np.array([at for at in usable if at not in covered], int)
    size = 1.0 if labels.rated.any() or not len(labels) else float(np.sqrt(np.mean((x[:2000] @ drawn.T) ** 2) / 2 + 1))
    guesses = _mirrored(rng, len(silent)) * size / np.sqrt(max(len(usable), 1))
    weights[:, silent] = np.where(wanted[silent], np.abs(guesses) * wanted[silent], guesses)
    weights *= unit / np.where(spreads > 0, spreads, np.inf)
    kept = np.flatnonzero(weights.any(axis=0) | (np.arange(len(terms)) < n_plain))
    terms, weights, values, spreads = [terms[at] for at in kept], weights[:, kept], values[:, kept], spreads[kept]
    for a, b in features.unseen_pairs(problem.feature_names, labels):
        # A hypothesis is as unsure of an interaction as it cares about both parents.
        centres = [float(values[~np.isnan(labels.features[:, at]), at].mean()) for at in (a, b)]
        units = np.array([spreads[a], spreads[b], spreads[a] * spreads[b]])
        stakes = np.sqrt(np.abs(weights[:, a] * weights[:, b]) * units[2])
        weights = np.hstack([weights, stakes[:, None] * _mirrored(rng, 3) / np.where(units > 0, units, np.inf)])
        terms += features.interactions(terms[a], terms[b], centres)
        values, spreads = np.pad(values, ((0, 0), (0, 3))), np.append(spreads, units)
    centre = _centre(values, labels) if len(labels) else _centre(evaluate(terms, everywhere, topics), labels)
    return Belief(
        weights,
        terms=terms,
        centre=centre,
        spreads=spreads,
        level=level,
        noise=noise * unit,
        topics=topics,
        notes=notes,
        evidence=replace(labels, features=values, texts=()),
    )


def _centre(values: np.ndarray, labels: Labels) -> np.ndarray:
    """The terms of the average rated item, or failing that of the average compared one."""
    shares = (labels.weights * labels.rated) @ labels.design if labels.rated.any() else np.ones(len(values))
    return shares @ values / (shares.sum() or 1)


def _mirrored(rng: np.random.Generator, width: int) -> np.ndarray:
    half = rng.normal(size=(HYPOTHESES // 2, width))
    return np.vstack([half, -half])


def _knowledge(terms: list[Term], signs: Mapping[str, Any], proxies: Any) -> tuple[np.ndarray, np.ndarray]:
    """[T] known signs, and [T] flags for the terms that read a mere proxy."""
    names = [term.name for term in terms]
    barred = set(matching(proxies, names, "feature"))
    wanted = np.zeros(len(terms))
    for pattern, sign in signs.items():
        if sign not in SIGNS:
            raise InputError(f"The sign of {pattern!r} is {sign!r}, but must be +1 or -1.")
        for name in matching([pattern], names, "feature"):
            if name in barred:
                raise InputError(f"{name!r} cannot both have a sign and be a mere proxy.")
            wanted[names.index(name)] = SIGNS[sign]
    return wanted, np.array([term.name in barred or term.column in barred for term in terms])
