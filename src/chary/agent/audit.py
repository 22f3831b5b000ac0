"""Every check that applies, and one verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

from chary.agent.advice import learn, steering
from chary.agent.checks import (
    STATUSES,
    THRESHOLD,
    Check,
    check_framing,
    check_impact,
    check_rigging,
    check_splintering,
    suspect_columns,
)
from chary.agent.planning import effects_for, why_unchecked
from chary.errors import InputError, number
from chary.files.writing import plain
from chary.guards.rigging.framing import Framing, framing_in_log
from chary.guards.splintering.report import Splintering, splintering
from chary.model.belief import Belief
from chary.model.display import Displayed
from chary.model.problem import Problem, require_problem
from chary.model.process import LearningProcess, recount

if TYPE_CHECKING:
    from chary.guards.impact.report import Impact
    from chary.guards.rigging.report import Rigging

VERDICTS = {
    "pass": "Yes: this can be optimised, as far as these checks go.",
    "caution": "Only with caution: do not optimise this naively.",
    "fail": "No: do not optimise this yet.",
    "unchecked": "Nothing was checked, so this is no pass.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Audit(Displayed):
    name: str
    checks: Sequence[Check]
    not_checked: Sequence[str] = ()  # Each says why, and how to turn it on
    warnings: Sequence[str] = ()
    splintering: Splintering | None = None
    impact: "Impact | None" = None
    rigging: "Rigging | None" = None
    feedback: Framing | None = None  # From a log, or else from the wordings of the labels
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
        guards["rigging"] = self.rigging and rigging_data(self.rigging)
        guards["feedback"] = self.feedback and asdict(self.feedback) | {"riggable": self.feedback.riggable}
        used = self.problem and {
            "features": self.problem.feature_names,
            "labels": len((self.belief and self.belief.evidence) or ()),
        }
        return plain({name: getattr(self, name) for name in words} | (used or {}) | guards)


def rigging_data(found: "Rigging") -> dict[str, Any]:
    names = (
        "names low high riggable influenceable dominated value residual local_gap policy dominating lowering raising"
    )
    losses = [
        {"history": recount(loss.history), "chosen": loss.chosen, "better": loss.better} for loss in found.sacrifices
    ]
    return {name: getattr(found, name) for name in names.split()} | {
        "local_history": recount(found.local_history),
        "sacrifices": losses,
    }


def audit(
    source: Problem | LearningProcess | None = None,
    belief: Any = None,
    *,
    labels: Any = None,
    feedback: Any = None,
    threshold: float = THRESHOLD,
    impact: Any = 1.2,
    seed: int = 0,
) -> Audit:
    """Can this be optimised, why, and what next? Audits a problem, a learning process, a `feedback` log, or both.

    For a problem, give a belief or labels to learn one from. The splintering check passes where the relative gap is at
    most `threshold` and nothing else is amiss. `impact` is as for `plan`.
    """
    number("threshold", threshold, 0, 1)
    if belief is not None and labels is not None:
        raise InputError("Give a belief or labels, not both.")
    if source is None and feedback is None:
        raise InputError("There is nothing to audit. Give a source, or a log with --feedback.")
    if source is None or isinstance(source, LearningProcess):
        if belief is not None or labels is not None:
            raise InputError("Labels and beliefs need a table or a world to audit.")
        found = _of_process(source)
    else:
        require_problem(source)
        learned = (
            belief
            if isinstance(belief, Belief)
            else learn_if_labelled(source, labels if belief is None else belief, seed=seed)
        )
        found = _of_problem(source, learned, threshold, impact)
    framing = framing_in_log(feedback) if feedback is not None else found.belief and steering(found.belief)
    if framing:
        return replace(found, feedback=framing, checks=[*found.checks, check_framing(framing)])
    unsteered = (
        "Rigging: that needs a log of answers under different framings (--feedback), or labels with their wordings."
    )
    return found if found.rigging else replace(found, not_checked=[*found.not_checked, unsteered])


def _of_process(process: LearningProcess | None) -> Audit:
    skipped = ["Splintering and side effects: those need a table or a world."]
    if process is None:
        return Audit(name="the feedback log", checks=[], not_checked=skipped)
    from chary.guards.rigging.report import rigging

    found = rigging(process)
    return Audit(name=process.name, checks=[check_rigging(found)], not_checked=skipped, rigging=found)


def _of_problem(problem: Problem, belief: Belief | None, threshold: float, impact: Any) -> Audit:
    checks, skipped, split, harm = [], [], None, None
    if belief is None:
        needs = (
            "labels (--labels), a belief (--belief) or hypotheses (--hypotheses)"
            if problem.feature_names or problem.is_table
            else "features and labels"
        )
        skipped.append(f"Splintering: there is no learned reward to check. That needs {needs}.")
    else:
        split = splintering(problem, belief)
        checks.append(check_splintering(split, problem, belief, threshold))
    if belief is None and not problem.is_table and not problem.reward.any():
        skipped.append("Side effects: with no reward, there is no plan to check.")
    elif effects := effects_for(problem, belief, impact):
        from chary.guards.impact.report import impact_report

        harm = impact_report(effects, problem.reward if belief is None else belief.mean_rewards(problem))
        checks.append(check_impact(harm))
    elif not problem.is_table:
        skipped.append(f"Side effects: {why_unchecked(problem)}")
    warnings = [*suspect_columns(problem, belief), *(belief.notes if belief else ())]
    return Audit(
        name=problem.name,
        checks=checks,
        not_checked=skipped,
        warnings=warnings,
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
