"""The plan: cautious about the reward, and about what it would break."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from chary.errors import InputError, number, whole_number
from chary.guards.delegation.quantilizers import base_of, top_shares
from chary.guards.splintering.cautious import cautious_plan, fitted_strength
from chary.model.belief import Belief, require_belief
from chary.model.caution import Caution
from chary.model.plan import Plan
from chary.model.policy import Policy
from chary.model.problem import Problem, require_problem
from chary.solver.baseline import baseline
from chary.solver.rows import best_rows

if TYPE_CHECKING:
    from chary.guards.impact.effects import SideEffects

NO_NOOP = (
    "there is no no-op. Name the action that does nothing (--noop, noop=), or give side_effects a baseline "
    "policy (idle=)."
)


def plan(
    problem: Problem,
    belief: Belief | None = None,
    *,
    caution: str = "smooth",
    tail: float = 0.1,
    impact: "float | SideEffects" = 1.2,
    strength: float = 1.0,
    choices: Any = None,
    quantile: float | None = None,
    seed: int = 0,
) -> Plan:
    """The best plan by a cautious reading of each hypothesis's gain over the baseline. No belief: the known reward.

    `caution` is "mean", "smooth", "cvar" (the belief's worst `tail`) or "worst". `strength` multiplies the smooth
    minimum's β; or give `choices`, a table of a person's choices between sure gains and gambles, to fit it. `impact`
    is the weight of side effects (0 is off), or a design from `side_effects`. On a table, `quantile` draws each pick
    from that best share of its group.
    """
    Caution(caution, tail)
    number("strength", strength, above=True)
    terms, bound = _bind(problem, belief)
    if quantile is not None and not problem.is_table:
        raise InputError(f"quantile applies to tables, and {problem.name} is a world. For those, see Delegator.")
    effects, notes = effects_for(problem, belief, impact), []
    if choices is not None:
        strength = fitted_strength(terms, bound, choices)
        notes.append(f"Your choices put caution at {strength:.2g} times the default.")
    if effects is None:
        found = cautious_plan(terms, bound, caution, tail, strength, every=quantile is not None)
        found = found if quantile is None else _quantilized(found, bound, quantile, seed)
        found = replace(
            found, problem=problem, policies=[replace(policy, problem=problem) for policy in found.policies]
        )
        notes += [] if problem.is_table else [f"Side effects were not checked: {why_unchecked(problem)}"]
    else:
        from chary.guards.impact.clock import with_clock, without_clock

        clock = (len(effects.rows), effects.loop)
        found = cautious_plan(with_clock(terms, *clock), bound, caution, tail, strength, effects.costs.ravel())
        found = without_clock(replace(found, impact=float(found.occupancy @ effects.rows.ravel())), problem, *clock)
        notes += _impact_notes(effects, terms.row_rewards(bound.mean), found)
    # A hypothesis of probability 0 has no say in the plan, but still has a gain.
    gains = found.gains if belief is None or belief.probabilities.all() else _all_gains(problem, belief, found)
    return replace(found, gains=gains, notes=[*notes, *found.notes])


def _quantilized(best: Plan, belief: Belief, quantile: float, seed: int) -> Plan:
    problem, rng = best.problem, np.random.default_rng(whole_number("seed", seed))
    assert best.scores is not None
    chances = top_shares(best.scores, base_of(problem), quantile, problem.row_state)
    with np.errstate(divide="ignore"):
        drawn = best_rows(problem, np.log(chances) + rng.gumbel(size=problem.n_rows))
    occupancy = chances * problem.start[problem.row_state]
    return replace(
        best,
        policies=[Policy(problem, drawn)],
        occupancy=occupancy,
        gains=belief.weights @ (occupancy @ problem.features - problem.start @ problem.group_means),
        value=float(occupancy @ best.scores),
        notes=[
            *best.notes,
            f"Each pick is drawn from the best {100 * quantile:.3g}% of its group. "
            f"That multiplies any risk by at most {1 / quantile:.3g}.",
        ],
    )


def effects_for(problem: Problem, belief: Belief | None, impact: Any) -> "SideEffects | None":
    """The side effects to charge, or None where they are off or cannot be measured."""
    if hasattr(impact, "design"):
        if impact.problem.transitions is not problem.transitions:
            raise InputError(f"impact holds the side effects of another problem than this {problem.name}.")
        return impact
    if not number("impact", impact) or problem.noop is None:
        return None
    from chary.guards.impact.effects import side_effects  # Tables never pay for importing Numba.

    return side_effects(problem, belief, weight=impact)


def why_unchecked(problem: Problem) -> str:
    return NO_NOOP if problem.noop is None else "the impact weight is 0."


def _impact_notes(effects: "SideEffects", reward: np.ndarray, found: Plan) -> list[str]:
    from chary.guards.impact.report import giving_up

    estimate = f"Side effects are an estimate, from {effects.design.targets} sampled targets."
    return [*[estimate] * (not effects.exact), *giving_up(effects, reward, float(found.occupancy @ reward))]


def _bind(problem: Problem, belief: Belief | None) -> tuple[Problem, Belief]:
    """The problem and belief bound to each other. No belief is the belief that the known reward is all there is."""
    require_problem(problem)
    if belief is None:
        if problem.is_table:
            raise InputError(
                f"{problem.name} has no reward to optimise yet. Give labels (--labels), a belief, or hypotheses."
            )
        return Belief(np.zeros((1, 0))).bind(problem.with_only(problem.reward))
    require_belief(belief)
    return belief.bind(problem)


def _all_gains(problem: Problem, belief: Belief, found: Plan) -> np.ndarray:
    problem, belief = replace(belief, probabilities=np.full(len(belief.weights), 1 / len(belief.weights))).bind(problem)
    totals = problem.feature_totals(found.occupancy - baseline(problem)[0])
    return totals[0] + belief.weights @ totals[1:]
