"""Weigh the hypotheses that a user gives, by the fit exp(−distance − complexity)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from chary.errors import MAX_MAGNITUDE, InputError, floats, listing, number
from chary.io.table import matching
from chary.problems.problem import Problem
from chary.rewards import features
from chary.rewards.belief import Belief
from chary.rewards.labels import Kind, Labels
from chary.rewards.likelihoods import comparison_log_probability
from chary.rewards.raters import consensus
from chary.rewards.recipe import Recipe
from chary.rewards.terms import Term, evaluate

NOISES = np.geomspace(
    0.1, 10, 9
)  # With none given: the noises of comparisons to average over, in a hypothesis's spreads


def weigh_given(problem: Problem, labels: Labels, given: object, complexities: object, noise: float | None) -> Belief:
    """A belief over the user's own hypotheses, by Stuart Armstrong's fit. The arguments are those of `chary.learn`."""
    everywhere = problem.sample()
    names = list(problem.feature_names)
    hypotheses = _by_name(given, names)
    # The user's weights apply to the features as they are.
    terms = [replace(term, shifts=()) for term in features.column_terms(problem, everywhere, labels)[: len(names)]]
    terms += [Term(str(name), "function", function=each) for name, each in hypotheses.items() if callable(each)]
    weights = np.array([_weights(str(name), each, terms, len(names)) for name, each in hypotheses.items()])
    used = np.flatnonzero(weights.any(axis=0)) if weights.any() else np.arange(len(terms))
    terms, weights = [terms[at] for at in used], weights[:, used]
    typical = evaluate(terms, everywhere)
    sigma = None if noise is None else number("noise", noise, above=True)
    recipe = Recipe(
        complexities=_complexities(complexities, list(hypotheses)).tolist(),
        noise=sigma,
        ensemble=noise is None and all(isinstance(each, str) for each in hypotheses.values()),
        reward_spreads=np.maximum(features.spreads(typical @ weights.T), 1e-300).tolist(),
    )
    evidence = replace(labels, features=evaluate(terms, features.labelled(problem, labels)), texts=())
    unweighed = Belief(
        weights,
        terms=terms,
        names=[str(name) for name in hypotheses],
        centre=typical.mean(axis=0),
        spreads=features.spreads(typical),
        evidence=evidence,
        recipe=recipe,
    )
    probabilities, errors = fits(unweighed, evidence)
    return replace(
        unweighed,
        probabilities=probabilities,
        level=float(probabilities @ weights @ unweighed.centre),
        noise=sigma or float(np.sqrt(probabilities @ errors)),
    )


class Fits(NamedTuple):
    probabilities: np.ndarray  # [K]
    errors: np.ndarray  # [K]: mean squared, on the ratings


def fits(belief: Belief, labels: Labels) -> Fits:
    """How well each of the user's hypotheses fits some labels, whose features are the belief's terms."""
    recipe = belief.recipe
    assert recipe is not None
    if recipe.noise is None:  # A noise that the user states is taken at their word, label by label.
        labels = consensus(labels)
    predicted = labels.design @ labels.features @ belief.weights.T
    rated = labels.rated
    distance, errors = _rating_distance(
        predicted[rated], labels.values[rated], labels.weights[rated], recipe.noise, recipe.ensemble
    )
    if not rated.all():
        sigmas = np.full((1, 1), recipe.noise) if recipe.noise else NOISES[:, None] * recipe.reward_spreads
        tied = labels.kinds[~rated, None] == Kind.TIE
        logs = [labels.weights[~rated] @ comparison_log_probability(predicted[~rated] / each, tied) for each in sigmas]
        distance = distance - special.logsumexp(logs, axis=0)
    return Fits(special.softmax(-distance - recipe.complexities), errors)


def _by_name(given: Any, features: list[str]) -> Mapping[str, object]:
    if isinstance(given, str) or (isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)):
        given = {name: name for name in matching(given, features, "feature")}
    elif not isinstance(given, Mapping):
        given = {f"hypothesis {at}": each for at, each in enumerate([given] if callable(given) else given)}
    if not given:
        raise InputError("hypotheses is empty: give at least one.")
    return given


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


def _weights(name: str, given: object, terms: list[Term], n_columns: int) -> np.ndarray:
    columns = [term.name for term in terms[:n_columns]]
    weights = np.zeros(len(terms))
    if callable(given):
        weights[n_columns + [term.name for term in terms[n_columns:]].index(name)] = 1
    elif isinstance(given, str | Mapping):
        for pattern, weight in ({given: 1} if isinstance(given, str) else given).items():
            for column in matching([pattern], columns, "feature"):
                weights[columns.index(column)] = number(
                    f"{name}: the weight of {column}", weight, -MAX_MAGNITUDE, MAX_MAGNITUDE
                )
    elif (array := floats(name, given)).shape == (n_columns,) and np.isfinite(array).all():
        weights[:n_columns] = array
    else:
        raise InputError(f"{name} must be a column, a function, weights by name, or {n_columns} finite weights.")
    return weights


def _complexities(given: object, names: list[str]) -> np.ndarray:
    if isinstance(given, Mapping):
        if unknown := [name for name in given if name not in names]:
            raise InputError(f"complexities name {listing(unknown)}, but the hypotheses are: {listing(names)}.")
        given = [given.get(name, 0.0) for name in names]
    costs = np.zeros(len(names)) if given is None else floats("complexities", given)
    if costs.shape != (len(names),) or not np.isfinite(costs).all():
        raise InputError(f"complexities must hold one finite number for each of the {len(names)} hypotheses.")
    return costs
