"""The plan: cautious about the reward, and about what it would break."""

from dataclasses import replace
from typing import Any

import numpy as np

from chary.errors import InputError, number
from chary.guards.splintering.cautious import cautious_plan, fitted_strength
from chary.model.belief import Belief
from chary.model.caution import Caution
from chary.model.plan import Plan
from chary.model.problem import Problem, require_problem
from chary.solver.baseline import baseline


def plan(
    problem: Problem,
    belief: Belief | None = None,
    *,
    caution: str = "smooth",
    tail: float = 0.1,
    impact: float = 1.2,
    strength: float = 1.0,
    choices: Any = None,
) -> Plan:
    """The best plan by a cautious reading of each hypothesis's gain over the baseline. No belief: the known reward.

    `caution` is "mean", "smooth", "cvar" (the belief's worst `tail`) or "worst". `strength` multiplies the smooth
    minimum's β; or give `choices`, a table of a person's choices between sure gains and gambles, to fit it.
    """
    Caution(caution, tail)
    number("impact", impact)
    number("strength", strength, above=True)
    original, given, (problem, belief) = problem, belief, bound(problem, belief)
    notes = []
    if choices is not None:
        strength = fitted_strength(problem, belief, choices)
        notes.append(f"Your choices put caution at {strength:.2g} times the default.")
    found = cautious_plan(problem, belief, caution, tail, strength)
    # A hypothesis of probability 0 has no say in the plan, but still has a gain.
    gains = found.gains if given is None or given.probabilities.all() else _all_gains(original, given, found)
    return replace(found, problem=original, gains=gains, notes=[*found.notes, *notes])


def bound(problem: Problem, belief: Belief | None) -> tuple[Problem, Belief]:
    """The problem and belief bound to each other. No belief is the belief that the known reward is all there is."""
    require_problem(problem)
    if belief is None:
        if problem.is_table:
            raise InputError(
                f"{problem.name} has no reward to optimise yet. Give labels (--labels), a belief, or hypotheses."
            )
        return Belief(np.zeros((1, 0))).bind(
            problem.with_rewards(features=problem.features[:, :0].copy(), feature_names=())
        )
    if not isinstance(belief, Belief):
        raise InputError(f"belief must be a Belief, not {type(belief).__name__}. Make one with `learn`.")
    return belief.bind(problem)


def _all_gains(problem: Problem, belief: Belief, found: Plan) -> np.ndarray:
    problem, belief = replace(belief, probabilities=np.full(len(belief.weights), 1 / len(belief.weights))).bind(problem)
    totals = problem.feature_totals(found.occupancy - baseline(problem)[0])
    return totals[0] + belief.weights @ totals[1:]
