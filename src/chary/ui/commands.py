"""What each command does. `cli` only declares their options, so that `--help` stays quick."""

import os
from dataclasses import dataclass
from types import SimpleNamespace as Options
from typing import Any

from chary.agent import sheets
from chary.agent.audit import audit as run_audit
from chary.agent.audit import learn_if_labelled
from chary.agent.planning import plan as make_plan
from chary.errors import InputError
from chary.files.writing import write_rows
from chary.guards.splintering.learning import learn as learn_belief
from chary.guards.splintering.questions import questions
from chary.model.belief import Belief
from chary.model.problem import Problem
from chary.ui import plan_pages
from chary.ui.audit_pages import audit_page, used
from chary.ui.page import Bullets, Grid, Page, Verdict, section
from chary.worlds.catalogue import CATALOGUE
from chary.worlds.loading import load

SOURCE_OPTIONS = ("group", "candidate", "features", "text", "label", "noop", "discount", "horizon")


@dataclass(frozen=True)
class Result:
    page: Page
    data: dict[str, Any]
    failed: bool = False


def audit(options: Options) -> Result:
    problem, belief = _inputs(options)
    found = run_audit(
        problem, belief, threshold=options.threshold, impact=_impact(options, problem, belief), seed=options.seed
    )
    return Result(audit_page(found), found.to_dict(), options.strict and not found.passed)


def plan(options: Options) -> Result:
    problem, belief = _inputs(options)
    settings = {name: getattr(options, name) for name in ("caution", "tail", "strength", "choices")}
    careful, naive = (
        make_plan(problem, belief, impact=_impact(options, problem, belief), **settings),
        make_plan(problem, belief, caution="mean", impact=0),
    )
    picks = sheets.pick_sheet(careful, belief, naive) if belief and problem.is_table else None
    shown = (careful, naive, belief, picks, options.seed)
    page = plan_pages.plan_page(*shown) + section("Beware", belief.notes if belief else ())
    if options.out:
        _write(options.out, picks or sheets.policy_sheet(careful))
        page += ["", f"Wrote the {'picks' if picks else 'policy'} to {options.out}."]
    return Result(page, plan_pages.plan_data(*shown) if options.json else {})


def learn(options: Options) -> Result:
    problem, belief = _inputs(options)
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


def ask(options: Options) -> Result:
    problem, belief = _inputs(options)
    belief = belief or learn_belief(problem, seed=options.seed)
    asked = questions(problem, belief, options.count, kind=options.kind, seed=options.seed)
    kind = asked[0].kind if asked else options.kind or "rating"
    sheet, worthwhile = sheets.question_sheet(problem, asked, kind), sheets.worth_asking(problem, belief, asked)
    if not asked:
        verdict = "There is nothing left to ask."
    elif worthwhile:
        verdict = (
            f"These {len(asked)} {kind}s are expected to add {sum(question.value for question in asked):.2g} to "
            "the plan's return."
        )
    else:
        verdict = "More labels are no longer worth it: even these would hardly change the plan."
    rows = [dict(zip(sheet, row, strict=True)) for row in zip(*sheet.values(), strict=True)]
    names = [name for name in list(sheet)[:-1] if name != "key" and (problem.is_table or name not in ("a", "b"))]
    page: Page = (
        [Verdict(verdict), "", Grid(names, [[_clip(row[name]) for name in names] for row in rows])]
        if asked
        else [Verdict(verdict)]
    )
    how = "the label column with a rating" if kind == "rating" else "the better column with a or b"
    if options.out and asked:
        sheets.refuse_to_lose_answers(options.out, options.label or "label")
        _write(options.out, sheet, for_spreadsheet=True)
        page += [
            "",
            f"Wrote them to {options.out}. Fill in {how}, then add it after your other labels: --labels {options.out}",
        ]
    elif asked:
        page += ["", "--out FILE.csv writes them to a file to fill in."]
    listed = [row | {"kind": kind, "value": question.value} for row, question in zip(rows, asked, strict=True)]
    return Result(page, {"worthwhile": worthwhile, "verdict": verdict, "questions": listed})


def worlds(options: Options) -> Result:
    rows = [(name, entry.guard, entry.about) for name, entry in CATALOGUE.items()]
    data = {"worlds": [dict(zip(("name", "guard", "about"), row, strict=True)) for row in rows]}
    return Result([Grid(("Name", "Guard", "About"), rows), "", "Try: chary audit answers"], data)


def _clip(value: Any) -> Any:
    return value[:200] + "…" if isinstance(value, str) and len(value) > 200 else value


def _write(path: str, sheet: sheets.Sheet, *, for_spreadsheet: bool = False) -> None:
    # Excel reads UTF-8 as such only after a byte-order mark, which other readers may trip on: add it only at need.
    marked = for_spreadsheet and not all(str(cell).isascii() for cells in sheet.values() for cell in cells)
    write_rows(path, list(sheet), zip(*sheet.values(), strict=True), marked=marked)


def _inputs(options: Options) -> tuple[Problem, Belief | None]:
    given = {name: value for name, value in vars(options).items() if value is not None}
    _protect_inputs(given)
    if str(given.get("noop", "")).isdigit():
        given["noop"] = int(given["noop"])
    problem = load(options.source, seed=options.seed, **{name: given[name] for name in SOURCE_OPTIONS if name in given})
    told = {
        "hypotheses": options.hypotheses,
        "complexities": _pairs("--complexity", options.complexity, float) or None,
        "noise": options.noise,
        "signs": _pairs("--sign", options.sign, lambda word: {"+1": "+", "1": "+", "-1": "-"}.get(word, word)),
        "proxies": options.proxy or (),
    }
    if "belief" not in given:
        return problem, learn_if_labelled(problem, options.labels or None, seed=options.seed, **told)
    if options.labels or any(told.values()):
        raise InputError(
            "--belief stands in for --labels, --hypotheses, --sign and --proxy. "
            "To add to it, learn again from all the labels."
        )
    return problem, Belief.load(options.belief)


def _impact(options: Options, problem: Problem, belief: Belief | None) -> Any:
    names = ("targets", "baseline", "measure", "summary", "rollout", "published")
    design = {name: value for name in names if (value := getattr(options, name)) is not None and value is not False}
    if not design:
        return options.impact
    from chary.guards.impact.effects import side_effects

    return side_effects(problem, belief, weight=options.impact, seed=options.seed, **design)


def _protect_inputs(given: dict[str, Any]) -> None:
    inputs = [given.get(name) for name in ("source", "belief", "choices")] + list(given.get("labels", ()))
    for output in filter(None, (given.get("out"), given.get("report"))):
        if os.path.exists(output) and any(
            path and os.path.exists(path) and os.path.samefile(path, output) for path in inputs
        ):
            raise InputError(f"{output} is one of this command's inputs, and would be lost. Name another file.")


def _pairs(option: str, items: list[str] | None, parse: Any) -> dict[str, Any]:
    pairs = {}
    for item in items or ():
        name, _, value = item.rpartition("=")
        try:
            pairs[name] = parse(value.strip())
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f"{option} is {item!r}, but must look like "
                f"{'NAME=+ or NAME=-' if option == '--sign' else 'NAME=NUMBER'}."
            )
    return pairs
