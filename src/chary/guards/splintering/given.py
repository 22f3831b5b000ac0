"""Weigh the hypotheses that a user gives, by the fit exp(−distance − complexity)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from chary.errors import InputError, floats, listing, number
from chary.files.table import matching
from chary.guards.splintering import features
from chary.model.belief import Belief
from chary.model.labels import Labels
from chary.model.problem import Problem
from chary.model.terms import Term, evaluate


def weigh_given(problem: Problem, labels: Labels, hypotheses: Any, complexities: Any, noise: float | None) -> Belief:
    everywhere, names = features.sample(problem), list(problem.feature_names)
    if isinstance(hypotheses, str) or (
        isinstance(hypotheses, list | tuple) and all(isinstance(h, str) for h in hypotheses)
    ):
        hypotheses = {name: name for name in matching(hypotheses, names, "feature")}
    elif not isinstance(hypotheses, Mapping):
        hypotheses = {
            f"hypothesis {at}": hypothesis
            for at, hypothesis in enumerate(np.atleast_1d(hypotheses) if callable(hypotheses) else hypotheses)
        }
    if not hypotheses:
        raise InputError("hypotheses is empty: give at least one.")
    terms = features.column_terms(problem, everywhere, labels, centred=False)[: len(names)]
    terms += [Term(str(name), "function", function=given) for name, given in hypotheses.items() if callable(given)]
    weights = np.array([_weights(str(name), given, terms, len(names)) for name, given in hypotheses.items()])
    used = np.flatnonzero(weights.any(axis=0)) if weights.any() else np.arange(len(terms))
    terms, weights = [terms[at] for at in used], weights[:, used]
    values, typical = evaluate(terms, features.labelled(problem, labels)), evaluate(terms, everywhere)
    predicted = labels.design @ values @ weights.T
    ratings, counts = labels.values[labels.rated], labels.weights[labels.rated]
    ensemble = noise is None and all(isinstance(given, str) for given in hypotheses.values())
    sigma = None if noise is None else number("noise", noise, above=True)
    distance, errors = _rating_distance(predicted[labels.rated], ratings, counts, sigma, ensemble)
    if not labels.rated.all():
        # With no noise given, average over noises from a tenth to ten times each hypothesis's own spread.
        own = np.maximum(features.spreads(typical @ weights.T), 1e-300)
        sigmas = np.full((1, 1), sigma) if sigma else np.geomspace(0.1, 10, 9)[:, None] * own
        fits = [
            labels.weights[~labels.rated] @ special.log_ndtr(predicted[~labels.rated] / (np.sqrt(2) * s))
            for s in sigmas
        ]
        distance = distance - special.logsumexp(fits, axis=0)
    probabilities = special.softmax(-distance - _complexities(complexities, list(hypotheses)))
    centre = typical.mean(axis=0)
    return Belief(
        weights,
        probabilities,
        terms=terms,
        names=[str(name) for name in hypotheses],
        centre=centre,
        spreads=features.spreads(typical),
        level=float(probabilities @ weights @ centre),
        noise=sigma or float(np.sqrt(probabilities @ errors)),
        evidence=replace(labels, features=values, texts=()),
    )


def _rating_distance(
    predicted: np.ndarray, ratings: np.ndarray, counts: np.ndarray, noise: float | None, ensemble: bool
) -> tuple[np.ndarray, np.ndarray]:
    """[K] distances and mean squared errors. A constant is no error: it changes no pick.

    An unknown noise is averaged over. Each column of an ensemble has its own units, so it is put on the labels' scale.
    """
    total = counts.sum()
    if total <= 1:
        return np.zeros(predicted.shape[1]), np.zeros(predicted.shape[1])
    predicted, ratings = predicted - counts @ predicted / total, ratings - counts @ ratings / total
    own, squares = counts @ predicted**2, counts @ ratings**2
    stretch = np.sqrt(squares / np.where(own > 0, own, np.inf)) if ensemble else 1.0
    errors = counts @ (predicted * stretch - ratings[:, None]) ** 2
    if noise:
        return errors / (2 * noise**2), errors / total
    # The labels' own variance counts as one more error, so that two labels cannot make any hypothesis certain.
    distance = total / 2 * np.log(errors + squares / total + 1e-300)
    return distance, errors / total * (own / max(squares, 1e-300) if ensemble else 1)


def _weights(name: str, given: Any, terms: list[Term], n_columns: int) -> np.ndarray:
    columns, weights = [term.name for term in terms[:n_columns]], np.zeros(len(terms))
    if callable(given):
        weights[n_columns + [term.name for term in terms[n_columns:]].index(name)] = 1
    elif isinstance(given, str | Mapping):
        for pattern, weight in ({given: 1} if isinstance(given, str) else given).items():
            for column in matching([pattern], columns, "feature"):
                weights[columns.index(column)] = number(f"{name}: the weight of {column}", weight, -1e100, 1e100)
    elif (array := floats(name, given)).shape == (n_columns,) and np.isfinite(array).all():
        weights[:n_columns] = array
    else:
        raise InputError(f"{name} must be a column, a function, weights by name, or {n_columns} finite weights.")
    return weights


def _complexities(given: Any, names: list[str]) -> np.ndarray:
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise InputError(f"complexities name {listing(unknown)}, but the hypotheses are: {listing(names)}.")
        given = [given.get(name, 0.0) for name in names]
    costs = np.zeros(len(names)) if given is None else floats("complexities", given)
    if costs.shape != (len(names),) or not np.isfinite(costs).all():
        raise InputError(f"complexities must hold one finite number for each of the {len(names)} hypotheses.")
    return costs
