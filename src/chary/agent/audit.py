"""Every check that applies, and one verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from chary.agent.checks import STATUSES, THRESHOLD, Check, check_impact, check_splintering, suspect_columns
from chary.agent.planning import effects_for, why_unchecked
from chary.errors import InputError, number
from chary.files.writing import plain
from chary.guards.splintering.learning import learn
from chary.guards.splintering.report import Splintering, splintering
from chary.model.belief import Belief
from chary.model.problem import Problem, require_problem

if TYPE_CHECKING:
    from chary.guards.impact.report import Impact

VERDICTS = {
    "pass": "Yes: this can be optimised, as far as these checks go.",
    "caution": "Only with caution: do not optimise this naively.",
    "fail": "No: do not optimise this yet.",
    "unchecked": "Nothing was checked, so this is no pass.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Audit:
    name: str
    checks: Sequence[Check]
    not_checked: Sequence[str] = ()  # Each says why, and how to turn it on
    warnings: Sequence[str] = ()
    splintering: Splintering | None = None
    impact: "Impact | None" = None
    problem: Problem | None = field(default=None, repr=False)
    belief: Belief | None = field(default=None, repr=False)

    @property
    def status(self) -> str:
        """The worst of the checks: "pass", "caution" or "fail"; or "unchecked" if there were none."""
        return max((check.status for check in self.checks), key=STATUSES.index, default="unchecked")

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    @property
    def verdict(self) -> str:
        return VERDICTS[self.status]

    @property
    def reasons(self) -> list[str]:
        return [
            reason for check in sorted(self.checks, key=lambda c: -STATUSES.index(c.status)) for reason in check.reasons
        ]

    @property
    def next_steps(self) -> list[str]:
        steps = [step for check in self.checks for step in check.steps]
        plans = self.problem is not None and self.status in ("pass", "caution")
        return [*steps, *["Use `chary plan` for the cautious plan."] * plans]

    def __str__(self) -> str:
        return "\n".join([self.verdict, *(f"- {line}" for line in [*self.reasons, *self.warnings])])

    def to_dict(self) -> dict[str, Any]:
        words = ("name", "status", "passed", "verdict", "reasons", "warnings", "next_steps", "not_checked")
        guards = {name: (found := getattr(self, name)) and asdict(found) for name in ("splintering", "impact")}
        used = self.problem and {
            "features": self.problem.feature_names,
            "labels": len((self.belief and self.belief.evidence) or ()),
        }
        return plain({name: getattr(self, name) for name in words} | (used or {}) | guards)


def audit(
    problem: Problem,
    belief: Any = None,
    *,
    labels: Any = None,
    threshold: float = THRESHOLD,
    impact: Any = 1.2,
    seed: int = 0,
) -> Audit:
    """Can this be optimised, why, and what next? Give a belief, or labels to learn one from.

    The splintering check passes where the relative gap is at most `threshold` and nothing else is amiss. `impact` is as
    for `plan`.
    """
    number("threshold", threshold, 0, 1)
    require_problem(problem)
    if belief is not None and labels is not None:
        raise InputError("Give a belief or labels, not both.")
    if not isinstance(belief, Belief):
        belief = learn_if_labelled(problem, labels if belief is None else belief, seed=seed)
    checks, skipped, split = [], [], None
    if belief is None:
        needs = (
            "labels (--labels), a belief (--belief) or hypotheses (--hypotheses)"
            if problem.feature_names or problem.is_table
            else "features and labels"
        )
        skipped.append(f"Splintering: there is no learned reward to check. That needs {needs}.")
    else:
        split = splintering(problem, belief)
        checks.append(check_splintering(split, belief, threshold))
    harm = None
    if effects := effects_for(problem, belief, impact):
        from chary.guards.impact.report import impact_report

        harm = impact_report(effects, problem.reward if belief is None else belief.mean_rewards(problem))
        checks.append(check_impact(harm))
    elif not problem.is_table:
        skipped.append(f"Side effects: {why_unchecked(problem)}")
    return Audit(
        name=problem.name,
        checks=checks,
        not_checked=skipped,
        warnings=[*suspect_columns(problem, belief), *(belief.notes if belief else ())],
        splintering=split,
        impact=harm,
        problem=problem,
        belief=belief,
    )


def learn_if_labelled(problem: Problem, labels: Any, **options: Any) -> Belief | None:
    """A belief, if there is anything to learn one from."""
    own = problem.labels is not None or (problem.table is not None and problem.table.find(problem.keys["label"]))
    told = any(options.get(name) for name in ("hypotheses", "signs", "proxies"))
    return learn(problem, labels, **options) if own or told or labels is not None else None
