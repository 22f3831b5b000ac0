"""What `chary audit` and `chary learn` do."""

from dataclasses import replace

from chary.errors import InputError
from chary.problems.problem import Problem
from chary.ui.cli.inputs import invocation, read_belief, read_impact, read_problem, read_source
from chary.ui.cli.options import Options
from chary.ui.reports.audit_pages import audit_page, what_was_used
from chary.ui.reports.page import Bullets, Result, Verdict
from chary.workflows.audit import audit as run_audit


def audit(options: Options, feedback: str | None, threshold: float, *, strict: bool) -> Result:
    source = read_source(options)
    belief = read_belief(options, source, tested=True) if isinstance(source, Problem) else None
    found = run_audit(
        source,
        belief,
        labels=list(options.learning.labels) if options.learning.belief else None,
        score=options.common.score,
        by=options.common.by,
        feedback=feedback,
        threshold=threshold,
        impact=read_impact(options, source, belief) if isinstance(source, Problem) else 0,
        seed=options.common.seed,
    )
    found = replace(found, invocation=invocation(options))
    return Result(audit_page(found), found.to_dict(), failed=strict and not found.passed)


def learn(options: Options, out: str) -> Result:
    problem = read_problem(options)
    belief = read_belief(options, problem)
    if belief is None:
        raise InputError("There is nothing to learn from. Give --labels FILE, a label column, or --hypotheses.")
    belief.save(out)
    verdict = Verdict(f"Saved a belief of {len(belief.weights):,} hypotheses to {out}. Use it with --belief.")
    data = {
        "out": out,
        "hypotheses": len(belief.weights),
        "labels": belief.n_labels,
        "notes": belief.notes,
        "terms": [term.name for term in belief.terms],
    }
    return Result([verdict, Bullets([*what_was_used(problem, belief), *belief.notes])], data)
