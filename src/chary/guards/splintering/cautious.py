"""The cautious plan for a belief, and how cautious to be."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from chary.errors import InputError
from chary.files.reading import read_table
from chary.files.table import fold
from chary.guards.splintering.findings import controlled, holding_penalty, unlabelled_terms
from chary.guards.splintering.gap import measure
from chary.guards.splintering.learning import label_spread
from chary.guards.splintering.picks import cautious_picks
from chary.model.belief import Belief
from chary.model.caution import Caution
from chary.model.plan import Plan
from chary.model.problem import Problem

FLOOR = 0.5  # A fitted strength is at least this share of the default: people understate how fragile their values are.


def cautious_plan(
    problem: Problem,
    belief: Belief,
    kind: str,
    tail: float = 0.1,
    strength: float = 1.0,
    penalty: np.ndarray | float = 0.0,
    *,
    every: bool = False,
) -> Plan:
    """The problem and belief are bound to each other. `strength` multiplies the smooth minimum's β."""
    scale = (
        natural_scale(problem, belief) / (strength * belief.strength)
        if kind == "smooth" and len(belief.weights) > 1
        else 0.0
    )
    caution, held = Caution(kind, tail, scale), [] if kind == "mean" else controlled(problem, belief)
    penalty = penalty + (holding_penalty(problem, belief, held) if held else np.zeros(problem.n_rows))
    # A random baseline strays where no label has been. Caution must not make that the thing to copy.
    anchors = [] if kind == "mean" else unlabelled_terms(belief)
    if problem.is_table:
        plan = cautious_picks(problem, belief, caution, penalty, anchors, every)
    else:
        from chary.guards.splintering.mixtures import cautious_mixture

        plan = cautious_mixture(problem, belief, caution, penalty, anchors)
    return replace(
        plan,
        notes=[f"No label shows {problem.feature_names[at]} changing, so the plan pays to move it." for at in held[:3]],
    )


def natural_scale(problem: Problem, belief: Belief) -> float:
    """The default 1/β."""
    return label_spread(problem, belief) if problem.is_table else measure(problem, belief).scale


def fitted_strength(problem: Problem, belief: Belief, choices: Any) -> float:
    """The strength that best explains a person's choices between a sure gain and a gamble, with a floor.

    The columns are `sure`, `low`, `high`, `chance` (of high) and `chose` ("sure" or "risky"), in units of reward.
    """
    table = read_table(choices, ids=["chose"], expected=["sure"], name="the choices")
    sure, low, high, chance = map(table.numbers, ("sure", "low", "high", "chance"))
    chose = np.array([fold(word) for word in table.text("chose")], object)
    valid = np.isfinite(sure + low + high) & (chance >= 0) & (chance <= 1) & np.isin(chose, ("sure", "risky"))
    for at in np.flatnonzero(~valid & (chose != ""))[:1]:
        raise InputError(
            f"{table.place(at)} needs numbers for sure, low and high, a chance from 0 to 1, and chose as sure or risky."
        )
    scale = natural_scale(problem, belief)
    if not valid.any() or not scale:
        return 1.0
    strengths, outcomes = np.geomspace(1 / 30, 30, 61), np.stack([low, high], axis=-1)[valid] - sure[valid, None]
    rates = strengths[:, None] / scale
    worth = (
        -special.logsumexp(-rates[..., None] * outcomes, b=np.stack([1 - chance, chance], axis=-1)[valid], axis=-1)
        / rates
    )
    margins = worth * np.where(chose[valid] == "risky", 1, -1) / np.maximum(np.abs(outcomes).max(axis=1), 1e-300)
    # Average over how consistent she is, under a wide prior about the default.
    fits = special.logsumexp(
        [special.log_expit(margins * sharp).sum(axis=1) for sharp in np.geomspace(1, 100, 9)], axis=0
    )
    return max(float(np.exp(special.softmax(fits - np.log(strengths) ** 2 / 8) @ np.log(strengths))), FLOOR)
