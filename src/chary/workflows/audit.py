"""Every check that applies, and one verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

from chary.defaults import GAP_THRESHOLD, IMPACT_WEIGHT
from chary.display import Displayed
from chary.errors import InputError, number
from chary.guards.rigging.framing import Framing, framing_in_log
from chary.guards.rigging.process import LearningProcess
from chary.guards.rigging.steering import steering
from chary.guards.splintering.diagnosis import Splintering, splintering
from chary.io.writing import plain
from chary.problems.mdp import MDP
from chary.problems.problem import Problem, require_problem
from chary.rewards.belief import Belief
from chary.rewards.binding import bind, mean_rewards
from chary.workflows.checks.conduct import framing_remark, impact_remarks, rigging_remarks
from chary.workflows.checks.remarks import STATUSES, Check, Remark, gathered
from chary.workflows.checks.reward import check_reward
from chary.workflows.checks.table_columns import coverage, suspect_columns
from chary.workflows.learning import comes_with_labels, learn
from chary.workflows.planning import effects_for, why_unchecked

if TYPE_CHECKING:
    from chary.guards.impact.effects import SideEffects
    from chary.guards.impact.trade_off import Impact
    from chary.guards.rigging.analysis import Rigging

VERDICTS = {
    "pass": "Yes: this can be optimised, as far as these checks go.",
    "caution": "Only with caution: do not optimise this naively.",
    "fail": "No: do not optimise this yet.",
    "unchecked": "Nothing was checked, so this is no pass.",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Audit(Displayed):
    """What `audit` gives."""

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
        """Those for the verdict come first."""
        worst_first = sorted(self.checks, key=lambda check: -STATUSES.index(check.status))
        return [reason for check in worst_first for reason in check.reasons]

    @property
    def next_steps(self) -> list[str]:
        steps = [step for check in self.checks for step in check.steps]
        if self.problem is not None and self.status in ("pass", "caution"):
            steps.append("Use `chary plan` for the cautious plan.")
        return steps

    def __str__(self) -> str:
        return "\n".join([self.verdict, *(f"- {line}" for line in [*self.reasons, *self.warnings])])

    def to_dict(self) -> dict[str, object]:
        """The audit in JSON's own types, as `--json` prints it."""
        names = ("name", "status", "passed", "verdict", "reasons", "warnings", "next_steps", "not_checked")
        data = {name: getattr(self, name) for name in names}
        if self.problem:
            data["features"] = self.problem.feature_names
            data["labels"] = self.belief.n_labels if self.belief else 0
        data["splintering"] = self.splintering and asdict(self.splintering)
        data["impact"] = self.impact and asdict(self.impact)
        data["rigging"] = self.rigging and self.rigging.to_dict()
        data["feedback"] = self.feedback and asdict(self.feedback) | {"riggable": self.feedback.riggable}
        return plain(data)


def audit(
    source: Problem | LearningProcess | None = None,
    belief: object = None,
    *,
    labels: object = None,
    feedback: object = None,
    threshold: float = GAP_THRESHOLD,
    impact: "float | SideEffects" = IMPACT_WEIGHT,
    seed: int = 0,
) -> Audit:
    """Can this be optimised, why, and what next? The rules are chary's own: see `chary.workflows.checks`.

    Args:
        source: A table, a world or a learning process.
        belief: About the problem's reward.
        labels: To learn one from, as for `learn`. Any that came with the problem count too.
        feedback: A log of `question`, `framing` and `answer`, to test for rigging. It needs no source.
        threshold: The largest relative gap that passes.
        impact: As for `plan`.
        seed: For learning.

    Returns:
        The verdict, the reasons for it, what was not checked, and each guard's own result.
    """
    number("threshold", threshold, 0, 1)
    if belief is not None and labels is not None:
        raise InputError("Give a belief or labels, not both.")
    if source is None and feedback is None:
        raise InputError("There is nothing to audit. Give a source, or a log with --feedback.")
    if source is None or isinstance(source, LearningProcess):
        if belief is not None or labels is not None:
            raise InputError("Labels and beliefs need a table or a world to audit.")
        return _with_framing(_of_process(source), feedback)
    require_problem(source)
    learned = _belief_of(source, labels if belief is None else belief, seed)
    if isinstance(source, MDP):
        return _with_framing(_of_world(source, learned, threshold, impact), feedback)
    return _with_framing(_of_table(source, learned, threshold), feedback)


def _belief_of(problem: Problem, given: object, seed: int) -> Belief | None:
    if isinstance(given, Belief):
        return given
    return learn(problem, given, seed=seed) if given is not None or comes_with_labels(problem) else None


def _of_process(process: LearningProcess | None) -> Audit:
    skipped = ["Splintering and side effects: those need a table or a world."]
    if process is None:
        return Audit(name="the feedback log", checks=[], not_checked=skipped)
    from chary.guards.rigging.analysis import rigging

    found = rigging(process)
    check = gathered("rigging", rigging_remarks(found))
    return Audit(name=process.name, checks=[check], not_checked=skipped, rigging=found)


def _of_reward(problem: Problem, belief: Belief | None, threshold: float, remarks: Sequence[Remark] = ()) -> Audit:
    if belief is None:
        needs = "labels (--labels), a belief (--belief) or hypotheses (--hypotheses)"
        if not problem.feature_names and "text" not in problem.roles:
            needs = "features and labels"
        skipped = f"Splintering: there is no learned reward to check. That needs {needs}."
        return Audit(name=problem.name, checks=[], not_checked=[skipped], problem=problem)
    found = splintering(problem, belief)
    return Audit(
        name=problem.name,
        checks=[check_reward(found, belief, threshold, remarks)],
        warnings=belief.notes,
        splintering=found,
        problem=problem,
        belief=belief,
    )


def _of_table(table: Problem, belief: Belief | None, threshold: float) -> Audit:
    found = _of_reward(table, belief, threshold, list(coverage(bind(table, belief))) if belief else [])
    return replace(found, warnings=[*suspect_columns(table, belief), *found.warnings])


def _of_world(world: MDP, belief: Belief | None, threshold: float, impact: "float | SideEffects") -> Audit:
    from chary.guards.impact.trade_off import impact_report

    found = _of_reward(world, belief, threshold)
    if belief is None and not world.reward.any():
        return _skipping(found, "Side effects: with no reward, there is no plan to check.")
    effects = effects_for(world, belief, impact)
    if effects is None:
        return _skipping(found, f"Side effects: {why_unchecked(world)}")
    harm = impact_report(effects, mean_rewards(world, belief))
    return replace(found, impact=harm, checks=[*found.checks, gathered("impact", impact_remarks(harm))])


def _with_framing(found: Audit, log: object) -> Audit:
    """Add the test of a feedback log, or else of the labels' own wordings."""
    framing = framing_in_log(log) if log is not None else steering(found.belief) if found.belief else None
    if framing:
        return replace(found, feedback=framing, checks=[*found.checks, gathered("rigging", [framing_remark(framing)])])
    if found.rigging:
        return found
    return _skipping(
        found,
        "Rigging: that needs a log of answers under different framings (--feedback), or labels with their wordings.",
    )


def _skipping(found: Audit, why: str) -> Audit:
    return replace(found, not_checked=[*found.not_checked, why])
