"""What ask and export do."""

import os
from contextlib import suppress
from dataclasses import asdict
from types import SimpleNamespace as Options
from typing import Any

import numpy as np

from chary.agent import advice, sheets
from chary.agent.person import Stopped
from chary.errors import InputError
from chary.files.journal import Journal
from chary.files.reading import existing_file
from chary.files.writing import write_sheet
from chary.guards.splintering.gap import measure
from chary.guards.splintering.questions import questions
from chary.model.problem import Problem
from chary.sources.labels import label_tables
from chary.ui.desks import attended
from chary.ui.inputs import learning_options, read_inputs
from chary.ui.page import Bullets, Grid, Page, Result, Verdict, section


def ask(options: Options) -> Result:
    problem, belief = read_inputs(options)
    if options.overseer:
        return _in_person(problem, options)
    belief = belief or advice.learn(problem, seed=options.seed)
    screening = advice.screen_wordings(
        belief, options.wordings or [advice.PLAIN], (options.wordings and options.examples) or None
    )
    asked = (
        questions(problem, belief, 10 if options.count is None else options.count, kind=options.kind, seed=options.seed)
        if screening.usable
        else []
    )
    kind = asked[0].kind if asked else options.kind or "rating"
    sheet, worthwhile = sheets.question_sheet(problem, asked, kind), sheets.worth_asking(problem, belief, asked)
    if options.wordings and asked:
        answer = sheet.popitem()
        sheet |= [
            (
                "wording",
                advice.worded(screening, len(asked), np.random.default_rng([options.seed, len(belief.evidence or ())])),
            ),
            answer,
        ]
    if not screening.usable:
        verdict = screening.failure or "No questions for now: first mark the wordings below as manipulative or not."
    elif not asked:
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
    page: Page = [Verdict(verdict, "fail" if screening.failure else "unchecked")]
    page += ["", Grid(names, [[_clip(row[name]) for name in names] for row in rows])] * bool(asked)
    page += section("Wordings not used", [f"{text!r} {why}." for text, why in screening.rejected.items()])
    page += section("Steering", [screening.steering, *belief.notes] if options.wordings or screening.failure else ())
    page += section("Mark these as manipulative or not (--examples-out FILE.csv)", screening.to_label)
    if options.examples_out and screening.to_label:
        requests = [screening.requests[at % len(screening.requests)] for at in range(len(screening.to_label))]
        write_sheet(
            options.examples_out,
            {"wording": requests, "text": screening.to_label, "manipulative": [""] * len(requests)},
            for_spreadsheet=True,
        )
    how = "the label column with a rating" if kind == "rating" else "the better column with a or b"
    if options.out and asked:
        write_sheet(options.out, sheet, for_spreadsheet=True)
        page += [
            "",
            f"Wrote them to {options.out}. Fill in {how}, then add it after your other labels: --labels {options.out}",
        ]
    elif asked:
        page += ["", "--out FILE.csv writes them to a file to fill in."]
    listed = [row | {"kind": kind, "value": question.value} for row, question in zip(rows, asked, strict=True)]
    return Result(
        page, {"worthwhile": worthwhile, "verdict": verdict, "questions": listed, "advice": asdict(screening)}
    )


def _in_person(problem: Problem, options: Options) -> Result:
    if options.belief or options.out:
        raise InputError(
            "--overseer learns from each answer, and keeps it in the journal: give --labels, not --belief or --out."
        )
    told = learning_options(options)
    screen = {
        "wordings": options.wordings or [advice.PLAIN],
        "kind": options.kind,
        "batch": 1,
        "enough": lambda *_: False,
    }
    with attended(problem, options) as person:
        journal, failure = person.journal, ""
        files = label_tables(
            problem,
            [
                path
                for path in options.labels or ()
                if not (os.path.exists(path) and os.path.samefile(path, journal.path))
            ],
        )
        before = len(journal.labels())

        def interview() -> advice.Advice:
            budget = (1000 if options.count is None else options.count) - (len(answers := journal.labels()) - before)
            return advice.advise(problem, person, [*files, answers], budget=max(budget, 0), **screen, **told)

        with suppress(Stopped):
            failure = person.attend(interview).screening.failure
    answers = journal.labels()
    gap = measure(*advice.learn(problem, [*files, answers], **told).bind(problem)).relative
    lines = [
        f"The relative gap is now {gap:.0%}.",
        f"Run this again to go on, or use them with --labels {journal.path}.",
        *[failure] * bool(failure),
    ]
    data = {"journal": str(journal.path), "answers": len(answers), "relative_gap": gap, "failure": failure}
    return Result([Verdict(f"{journal.path} holds {len(answers)} labels."), Bullets(lines)], data)


def export(options: Options) -> Result:
    rows = Journal(existing_file(options.source), create=False).everything()
    names = dict.fromkeys(["kind", "time", *(name for row in rows for name in row), "label"])
    out = options.out or f"{options.source}.csv"
    sheets.refuse_to_lose_answers(out, exporting=True)
    write_sheet(out, {name: [row.get(name) for row in rows] for name in names})
    return Result([Verdict(f"Wrote {len(rows)} answers to {out}.")], {"out": out, "answers": rows})


def _clip(value: Any) -> Any:
    return value[:200] + "…" if isinstance(value, str) and len(value) > 200 else value
