"""An audit as a page: the verdict, then the evidence, then what to do next."""

from typing import TYPE_CHECKING

from chary.errors import counted, listing
from chary.guards.splintering.diagnosis import Splintering
from chary.guards.splintering.findings import Finding
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.ui.reports import plots
from chary.ui.reports.page import Boards, Bullets, Heading, Page, Tabular, Verdict, cell, section
from chary.ui.reports.rigging_pages import framing_page, rigging_page
from chary.ui.reports.split_plots import split_plots
from chary.workflows.audit import Audit

if TYPE_CHECKING:
    from chary.guards.impact.trade_off import Impact, IrreversibleStep

SHOWN_FEATURES = 14  # About two lines of a terminal
SHOWN_WEIGHTS = 8  # Our own choice


def audit_page(audit: Audit) -> Page:
    page: Page = [Verdict(audit.verdict, audit.status), Bullets(audit.reasons), *section("Beware", audit.warnings)]
    if audit.splintering:
        findings = audit.splintering.findings
        pictures = split_plots(audit.problem, audit.belief, findings) if audit.problem and audit.belief else []
        page += splintering_page(audit.splintering, pictures)
    if audit.impact:
        page += _impact_page(audit.impact)
    if audit.rigging:
        page += rigging_page(audit.rigging)
    if audit.feedback:
        page += framing_page(audit.feedback)
    if audit.problem:
        page += section("What was used", what_was_used(audit.problem, audit.belief))
    return [*page, *section("Not checked", audit.not_checked), *section("What to do next", audit.next_steps)]


def what_was_used(problem: Problem, belief: Belief | None) -> list[str]:
    """Lines on the problem, its features, the columns left out and the labels."""
    names = list(problem.feature_names)
    if belief and belief.terms:
        names = [term.name for term in belief.terms if term.kind in ("value", "length", "topic")]
    lines = problem.summary()
    if names:
        more = "; --json lists them all" if len(names) > SHOWN_FEATURES else ""
        lines.append(f"{counted(len(names), 'feature')}: {listing(names, SHOWN_FEATURES)}{more}.")
    expanded = [name.rpartition("[")[0] for name in names]  # Such as the column x, for the feature x[0]
    taken = {*names, *expanded, *problem.roles.values()}
    if left := [name for name in problem.table.columns if name not in taken]:
        lines.append(f"Columns left out: {listing(left)}.")
    if belief and belief.evidence:
        lines.append(" and ".join(belief.evidence.tally()) + ".")
    return lines


def splintering_page(found: Splintering, pictures: Page) -> Page:
    page: Page = [Heading("Is the reward pinned down?"), _figures(found), *pictures]
    harmless = []
    for finding in found.findings:
        if finding.kind == "feature_split":
            harmless.append(finding.message)
        else:
            page += _finding_page(finding)
    weights = [(weight.name, weight.mean, weight.spread) for weight in found.weights[:SHOWN_WEIGHTS]]
    return [
        *page,
        *section("feature_split", harmless),
        Heading("Largest weights, for one typical change in each term"),
        Tabular(("Term", "Weight", "±"), weights),
    ]


def _figures(found: Splintering) -> Tabular:
    rows = [
        ("Gap", cell(found.gap), "expected regret: what knowing the true reward would add"),
        ("Relative gap", f"{found.relative_gap:.0%}", "its share of all that there is to gain"),
        ("Predicted gain", cell(found.gain), f"over {found.baseline}"),
        ("Gain, at least", cell(found.gain_lower_bound), "with 95% probability, if the belief is sound"),
    ]
    if found.unexplained is not None:
        rows.append(("Unexplained", f"{found.unexplained:.0%}", "of the labels' variance; the gap does not count it"))
    if test := found.accuracy:
        pairs = "held-out" if test.cross_validated else "labelled"
        rows.append(("Accuracy", f"{test.belief:.0%}", f"of {pairs} pairs in the right order"))
        rows.append(("Best single column", f"{test.single:.0%}", test.column))
    return Tabular(("", "", ""), rows)


def _finding_page(finding: Finding) -> Page:
    examples = [(example.place, *example.values.values()) for example in finding.examples]
    return [
        Heading(f"{finding.kind}: {', '.join(finding.features)} ({finding.share:.0%} of the gap)"),
        finding.message,
        Tabular(("For example", *finding.features), examples),
    ]


def _impact_page(found: "Impact") -> Page:
    page: Page = []
    for step in found.naive.steps:
        page += _step_page(step, found.exact)
    rows = []
    for option in found.trade_off:
        steps = "; ".join(f"{step.action} in {step.state}" for step in option.steps) or "none"
        mark = "← chosen" if option is found.chosen else ""
        rows.append((option.weight, option.task_return, option.impact, steps, mark))
    return [
        *page,
        Heading(f"Each best plan as the impact weight grows ({'exact' if found.exact else 'estimated'})"),
        Tabular(("From weight", "Task return", "Impact", "Irreversible steps", ""), rows),
        plots.trade_off(found),
    ]


def _step_page(step: "IrreversibleStep", exact: bool) -> Page:
    error = "" if exact else f" ± {step.standard_error:.2f}"
    page: Page = [Heading(f"Irreversible: {step.action} in state {step.state} (impact {step.impact:.2f}{error})")]
    if step.before and step.after and step.lost:
        page.append(Boards([("Before", step.before), ("After", step.after), ("Lost: had it waited", step.lost)]))
    return page
