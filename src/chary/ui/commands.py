"""What audit, plan, learn and worlds do. `cli` only declares their options, so that `--help` stays quick."""

from dataclasses import replace
from types import SimpleNamespace as Options

from chary.agent import sheets
from chary.agent.audit import audit as run_audit
from chary.agent.audit import rigging_data
from chary.agent.planning import plan as make_plan
from chary.errors import InputError
from chary.files.writing import write_sheet
from chary.guards.delegation.quantilizers import risk_advice, safe_quantile
from chary.model.belief import Belief
from chary.model.plan import Plan
from chary.model.process import LearningProcess
from chary.ui import plan_pages
from chary.ui.audit_pages import audit_page, used
from chary.ui.inputs import impact_of, read_inputs
from chary.ui.page import Bullets, Grid, Result, Verdict, section
from chary.ui.rigging_pages import repair_page
from chary.worlds.catalogue import CATALOGUE


def audit(options: Options) -> Result:
    problem, belief = read_inputs(options, processes=True)
    found = run_audit(
        problem,
        belief,
        feedback=options.feedback,
        threshold=options.threshold,
        impact=impact_of(options, problem, belief),
        seed=options.seed,
    )
    return Result(audit_page(found), found.to_dict(), options.strict and not found.passed)


def plan(options: Options) -> Result:
    problem, belief = read_inputs(options, processes=True)
    if isinstance(problem, LearningProcess):
        return _repaired(problem, options)
    settings = {name: getattr(options, name) for name in ("caution", "tail", "strength", "choices", "seed")}
    safe = None if options.base_risk is None else safe_quantile(options.base_risk, options.risk)
    settings["quantile"] = safe if options.quantile is None else options.quantile
    careful, naive = (
        make_plan(problem, belief, impact=impact_of(options, problem, belief), **settings),
        make_plan(problem, belief, caution="mean", impact=0),
    )
    if settings["quantile"] is not None:
        careful = replace(
            careful, notes=[*careful.notes, risk_advice(settings["quantile"], options.base_risk, options.risk)]
        )
    picks = sheets.pick_sheet(careful, belief, naive) if belief and problem.is_table else None
    shown = (careful, naive, belief, picks, options.seed)
    page = plan_pages.plan_page(*shown) + section("Beware", _warnings(careful, belief))
    if options.out:
        write_sheet(options.out, picks or sheets.policy_sheet(careful))
        page += ["", f"Wrote the {'picks' if picks else 'policy'} to {options.out}."]
    return Result(page, plan_pages.plan_data(*shown) if options.json else {})


def learn(options: Options) -> Result:
    problem, belief = read_inputs(options)
    if belief is None:
        raise InputError("There is nothing to learn from. Give --labels FILE, a label column, or --hypotheses.")
    belief.save(options.out)
    verdict = Verdict(f"Saved a belief of {len(belief.weights):,} hypotheses to {options.out}. Use it with --belief.")
    data = {
        "out": options.out,
        "hypotheses": len(belief.weights),
        "labels": len(belief.evidence or ()),
        "notes": belief.notes,
    }
    return Result(
        [verdict, Bullets([*used(problem, belief), *belief.notes])],
        data | {"terms": [term.name for term in belief.terms]},
    )


def _warnings(found: Plan, belief: Belief | None) -> list[str]:
    problem, warnings = found.problem, list(belief.notes if belief else ())
    if belief and belief.evidence is not None and plan_pages.summary(found, belief).get("gain_lower_bound", 1) <= 0:
        warnings.append(f"This plan is not sure to do better than {found.baseline}. `chary audit` says why.")
    if problem.is_table and "group" not in problem.keys:
        warnings.append("There is no group column, so all rows compete for one pick. Name one with --group.")
    return warnings


def _repaired(process: LearningProcess, options: Options) -> Result:
    from chary.guards.rigging.report import repair, rigging

    names = {str(action): action for action in process.actions}
    if options.out:
        raise InputError("--out does not apply to a learning process. --json holds its plan.")
    standard = rigging(process)
    repaired = rigging(
        repair(process, options.default and (lambda history: names.get(options.default, options.default)))
    )
    return Result(
        repair_page(standard, repaired), {"repaired": rigging_data(repaired), "standard": rigging_data(standard)}
    )


def worlds(options: Options) -> Result:
    rows = [(name, entry.guard, entry.about) for name, entry in CATALOGUE.items()]
    data = {"worlds": [dict(zip(("name", "guard", "about"), row, strict=True)) for row in rows]}
    return Result([Grid(("Name", "Guard", "About"), rows), "", "Try: chary audit answers"], data)
