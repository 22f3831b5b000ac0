"""What `chary ask --overseer` does: a person, a function or a language model answers, into a journal."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chary.errors import InputError, counted, whole_number
from chary.guards.splintering.questions import MAX_QUESTIONS, Question
from chary.io.journal import Journal
from chary.io.run_log import RunLog, is_run
from chary.io.table import Table
from chary.io.writing import plain
from chary.oversight.language_model import AT_ONCE, ModelRater, model_labelled
from chary.oversight.person import Stopped
from chary.oversight.programs import ATTRIBUTE, BROKEN, TableRater
from chary.oversight.protocols import PLAIN
from chary.oversight.sheets import journal_entry
from chary.problems.problem import Problem
from chary.rewards.binding import bind
from chary.rewards.label_tables import label_tables
from chary.ui.cli.execution import same_file
from chary.ui.cli.inputs import invocation, learning_arguments, planned
from chary.ui.cli.options import Batch, Options
from chary.ui.console.front_ends import attended
from chary.ui.reports.page import Bullets, Command, Page, Result, Verdict
from chary.workflows.advice import advise
from chary.workflows.learning import learn

IN_PERSON = ("terminal", "browser")


def answered(problem: Problem, options: Options, batch: Batch) -> Result:
    common = options.common
    if options.learning.belief or common.out:
        raise InputError(
            "--overseer learns from each answer, and keeps it in the journal: give --labels, not --belief or --out."
        )
    rater = None if common.overseer in IN_PERSON else TableRater(problem, _program(common.overseer or "", batch))
    journal = Journal(common.journal_path)
    others = [path for path in options.learning.labels if not same_file(path, journal.path)]
    files = label_tables(problem, others)
    waiting = _waiting(problem, common.source, journal, batch.count)
    arguments = learning_arguments(options)
    if rater:
        belief = learn(problem, [*files, journal.labels()], **arguments)
        failure = _by_program(problem, rater, waiting or planned(problem, belief, options, batch), journal)
    else:
        failure = _in_person(problem, options, batch, files, waiting)

    answers = journal.labels()
    gap = bind(problem, learn(problem, [*files, answers], **arguments)).gap.relative
    lines = [] if common.score or "step" in problem.roles else [f"The relative gap is now {gap:.0%}."]
    lines += [*model_labelled(str(row.get("rater")) for row in answers), *filter(None, [failure])]
    is_its_own = is_run(common.source) and not common.journal
    next_step = replace(invocation(options), labels=others if is_its_own else [*others, str(journal.path)]).auditing()
    page: Page = [Bullets([*lines, "Run this again to go on, or audit with them:"]), Command(next_step)]
    data = {"journal": str(journal.path), "answers": len(answers), "relative_gap": gap, "failure": failure}
    return Result([Verdict(f"{journal.path} holds {counted(len(answers), 'label')}."), *page], data)


def _program(who: str, batch: Batch) -> object:
    if "://" in who:
        rubric = batch.rubric or ""
        if os.path.isfile(rubric):
            rubric = Path(rubric).read_text("utf-8-sig", "replace")
        return ModelRater(who, batch.model or "", rubric, scale=batch.scale)
    if not ATTRIBUTE.fullmatch(who):
        raise InputError("--overseer must be terminal, browser, module:function, or an address such as http://host/v1.")
    return who


def _waiting(problem: Problem, source: str, journal: Journal, most: int | None) -> list[Question]:
    """What a guarded run has asked, and nobody has answered. The newest come first."""
    if not is_run(source):
        return []
    done = {entry.question for entry in journal.entries()}
    found = []
    for asked in reversed(RunLog(source).questions(waiting=True)):
        if (row := problem.names.find_row(str(asked.group), str(asked.candidate))) is not None:
            question = Question(asked.group, asked.candidate, None, 0.0, ((row,),), asked.probability)
            if journal_entry(problem, question)[0] not in done:
                found.append(question)
    return found[: None if most is None else whole_number("n", most)]


def _by_program(problem: Problem, rater: TableRater, asked: Sequence[Question], journal: Journal) -> str:
    """Each answer is saved as it comes. The result says what went wrong, if anything."""
    blank = {entry.question for entry in journal.entries() if entry.answer is None}

    def save(question: Question, answer: float | str | None) -> None:
        key, context, _ = journal_entry(problem, question)
        if key in blank:
            journal.undo(key)
        context["rater"] = rater.program.name
        journal.add(key, question.kind, plain(context), None if answer is None else str(answer))

    def ask(question: Question) -> bool:
        if (answer := rater.answer(question, PLAIN)) is not None:
            save(question, answer)
        return answer is not None

    pool = ThreadPoolExecutor(AT_ONCE)
    each = pool.map if isinstance(rater.program.function, ModelRater) else map
    try:
        rated = list(each(ask, asked[:BROKEN]))
        if rated and not any(rated):
            raise InputError(
                f"The rater {rater.program.name} gave no label for any of {counted(len(rated), 'question')}."
            )
        rated += each(ask, asked[BROKEN:])
    finally:
        pool.shutdown(cancel_futures=True)
    missed = [question for question, is_rated in zip(asked, rated, strict=True) if not is_rated]
    for question in missed:
        save(question, None)
    return f"{counted(len(missed), 'question')} got no label." if missed else ""


def _in_person(
    problem: Problem, options: Options, batch: Batch, files: list[Table], waiting: Sequence[Question]
) -> str:
    arguments = learning_arguments(options)
    wanted = MAX_QUESTIONS if batch.count is None else batch.count
    # Drawn from the files alone, so that the same questions come up again after a break
    first = waiting or planned(problem, learn(problem, files, **arguments), options, batch)
    drawn = [question for question in first if question.probability]
    with attended(problem, options.common.overseer or "", options.common.journal_path) as person:
        journal = person.journal
        before = len(journal.labels())

        def interview() -> str:
            if "step" in problem.roles:  # A run's labels are to measure it, so none is chosen.
                for question in drawn:
                    person.answer(question, PLAIN)
                return ""
            answers = journal.labels()
            asked = {entry.question for entry in journal.entries()}
            return advise(
                problem,
                person,
                [*files, answers],
                wordings=batch.wordings or [PLAIN],
                budget=max(wanted - (len(answers) - before), 0),
                batch=1,
                kind=batch.kind,
                drawn=[question for question in drawn if journal_entry(problem, question)[0] not in asked],
                enough=lambda *_: False,
                **arguments,
            ).screening.failure

        with suppress(Stopped):
            return person.attend(interview)
    return ""
