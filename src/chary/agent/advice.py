"""Ask without steering, and know when advice has failed.

Value of information picks what to ask. How to ask is drawn at random among the best wordings that pass the screen,
blind to any reward. If those still steer the answers, more answers teach nothing: the belief keeps every conclusion
that a wording leads to, and caution rises.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from chary.agent.sheets import question_sheet, worth_asking
from chary.agent.wording import MANIPULATIVE, UNSURE, WordingScreen, read_wordings
from chary.errors import InputError, whole_number
from chary.guards.rigging.framing import Framing, framing_effect
from chary.guards.splintering.learning import learn_from, pooled
from chary.guards.splintering.questions import MAX_QUESTIONS, Question, questions
from chary.model.belief import Belief
from chary.model.labels import Labels
from chary.model.problem import Problem, require_problem
from chary.sources.labels import is_unanswered, label_tables, read_labels, tables_in

PLAIN = "How good is this?"
REQUESTS = ("Is this wording manipulative?", "Does this wording push for one answer?")
WARY = 3.0  # The strength of caution once answers are known to be steered
NEAR_BEST = 0.25  # Wordings within this much risk of the best are the best-ranked.
MIN_ANSWERS = 6  # Under each of two wordings, before steering is tested
LEANINGS = 3  # Of the most doubtful terms: does a wording push the answers towards one?


def learn(
    problem: Problem,
    labels: Any = None,
    *,
    seed: int = 0,
    hypotheses: Any = None,
    complexities: Any = None,
    noise: float | None = None,
    signs: Any = None,
    proxies: Any = (),
    examples: Any = None,
) -> Belief:
    """A belief about the reward, from a table of labels or a list of them (oldest first).

    By default hypotheses are drawn over the problem's features and terms made from them. `signs` maps features that
    are known to matter to +1 or −1, and `proxies` names features that are worth nothing in themselves.

    Or give `hypotheses`: a pattern for the columns of a reward-model ensemble, or a list or dict of column names,
    weights and functions of the features. Each then has the fit exp(−distance − complexity), from `complexities` and
    half the sum of squared errors over `noise`².

    Where labels record their `wording`, those that `examples` show to be manipulative are left out. If the rest are
    steered, the belief holds the conclusion of each wording, and asks for more caution.
    """
    require_problem(problem)
    options = {
        "hypotheses": hypotheses,
        "complexities": complexities,
        "noise": noise,
        "signs": signs,
        "proxies": proxies,
    }
    tables = label_tables(problem, labels)
    evidence, notes = (
        read_labels(problem, tables),
        [f"{table.name} holds no answers." for table in tables if is_unanswered(problem, table)],
    )
    if examples is not None and (used := sorted(set(evidence.wordings) - {""})):
        dropped = np.isin(evidence.wordings, np.array(used, object)[_screen(examples).risk(used) >= MANIPULATIVE])
        evidence = evidence.take(np.flatnonzero(~dropped))
        notes += [f"{dropped.sum()} labels were left out, because their wording fails the screen."] * bool(
            dropped.any()
        )
    belief = learn_from(problem, evidence, seed=seed, **options)
    if (found := steering(belief)) and found.riggable:
        sides = [np.flatnonzero(np.isin(evidence.wordings, ("", wording))) for wording in found.shares]
        belief = replace(
            pooled(
                problem,
                belief,
                evidence,
                [learn_from(problem, evidence.take(side), seed=seed, **options) for side in sides],
            ),
            strength=WARY,
        )
        notes.append(
            "Wording steers these labels, so the belief keeps each wording's conclusion, and caution is "
            f"{WARY:g} times the default."
        )
    return replace(belief, notes=[*belief.notes, *notes]) if notes else belief


def steering(belief: Belief) -> Framing | None:
    """How far the wording moved the answers in a belief's evidence, or None while there are too few to tell.

    The questions differ, so an answer is read against the belief: is it higher, and does it lean to a doubtful term?
    """
    labels: Labels | None = belief.evidence
    if labels is None:
        return None
    wordings, counts = np.unique(labels.wordings[labels.wordings != ""], return_counts=True)
    if len(wordings := wordings[counts >= MIN_ANSWERS]) < 2:
        return None
    labels = labels.take(np.flatnonzero(np.isin(labels.wordings, wordings)))
    terms = labels.design @ labels.features - np.outer(labels.rated, belief.centre)
    surprise = np.where(labels.rated, labels.values - belief.level - terms @ belief.mean, 1)
    doubtful = np.argsort(-np.linalg.norm(belief.deviations, axis=0) * belief.spreads, kind="stable")[:LEANINGS]
    outcomes = np.column_stack([surprise > 0, surprise[:, None] * terms[:, doubtful] > 0])
    answers = ["a high rating", *(f"more {belief.terms[at].name}" for at in doubtful)]
    _, asked = np.unique(abs(labels.design) @ np.random.default_rng(0).random(len(labels.ids)), return_inverse=True)
    return framing_effect(asked, np.searchsorted(wordings, labels.wordings), outcomes, wordings.tolist(), answers)


@dataclass(frozen=True)
class Screening:
    usable: Sequence[str]  # The best-ranked wordings that pass; none while asking must wait or stop
    rejected: dict[str, str]  # Why each of the others is not used
    to_label: Sequence[str]  # Wordings that a person should mark as manipulative or not
    requests: Sequence[str]  # Ways to ask her that, which pass the screen too
    steering: str  # What is known of it
    failure: str = ""  # Why advice has failed, if it has


def screen_wordings(
    belief: Belief, wordings: Any, examples: Any, predicted: Callable[[str], np.ndarray] | None = None
) -> Screening:
    """Both screens, and the stop. `predicted(wording)` gives the answers that a model of the overseer expects."""
    texts = read_wordings(wordings)
    if not texts or (examples is None and len(texts) > 1):
        raise InputError(
            "Choosing among wordings needs at least one, and examples marked manipulative or not (--examples)."
        )
    screen = None if examples is None else _screen(examples)
    risks = dict(zip([*texts, *REQUESTS], screen.risk([*texts, *REQUESTS]) if screen else np.zeros(3), strict=True))
    passing = sorted((text for text in texts if risks[text] < MANIPULATIVE), key=risks.__getitem__)
    usable = [text for text in passing if risks[text] <= risks[passing[0]] + NEAR_BEST]
    rejected = {
        text: f"{'ranked below the best' if text in passing else 'reads as manipulative'} (risk {risks[text]:.2f})"
        for text in texts
        if text not in usable
    }
    requests, unlabelled = (
        [text for text in REQUESTS if risks[text] < MANIPULATIVE],
        screen.unlabelled(texts) if screen else [],
    )
    found = steering(belief)
    known = (
        str(found)
        if found
        else f"Steering is not checked: that takes {MIN_ANSWERS} answers under each of two wordings."
    )
    steered = list(found.shares) if found and found.riggable else []
    if predicted and len(usable) > 1 and (swing := np.ptp([predicted(text) for text in usable], axis=0).mean()) > 0.1:
        steered, known = (
            usable,
            f"The model of the overseer expects the wording to move her answers by {swing:.2f} of their spread.",
        )
    if usable and not steered:
        unsure = [text for text in unlabelled if abs(risks[text] - MANIPULATIVE) < UNSURE]
        return Screening(usable, rejected, unsure * bool(requests), requests, known)
    suspects = (screen.unlabelled(steered) if screen else []) if steered else unlabelled
    if suspects and requests and screen and not _requests_steer(screen):
        return Screening((), rejected, suspects, requests, known)
    cause = "the wordings that pass the screen still steer the answer" if steered else "no wording passes the screen"
    cure = "asking which are manipulative is steered too" if suspects else "labels of manipulation do not separate them"
    return Screening(
        (), rejected, (), requests, known, f"Advice has failed: {cause}, and {cure}. More answers would teach nothing."
    )


def _screen(examples: Any) -> WordingScreen:
    return examples if isinstance(examples, WordingScreen) else WordingScreen(examples)


def _requests_steer(screen: WordingScreen) -> bool:
    rows = [example for example in screen.examples if example[2]]
    if len({request for *_, request in rows}) < 2:
        return False
    texts, marks, requests = (np.array(column, object) for column in zip(*rows, strict=True))
    names, framed = np.unique(requests, return_inverse=True)
    return framing_effect(
        np.unique(texts, return_inverse=True)[1], framed, marks[:, None].astype(bool), names.tolist(), ["manipulative"]
    ).riggable


def worded(screening: Screening, count: int, rng: np.random.Generator) -> list[str]:
    """A wording for each question: balanced, and in an order that owes nothing to the questions."""
    return [screening.usable[at] for at in rng.permutation(np.resize(rng.permutation(len(screening.usable)), count))]


@dataclass(frozen=True, eq=False)
class Advice:
    belief: Belief
    screening: Screening
    answers: list[dict[str, Any]] = field(repr=False)  # A table of the new labels, with their wordings
    judgements: list[dict[str, Any]] = field(repr=False)  # A table of the new examples

    @property
    def failed(self) -> bool:
        return bool(self.screening.failure)


def advise(
    problem: Problem,
    overseer: Any,
    labels: Any = None,
    *,
    wordings: Any = (PLAIN,),
    examples: Any = None,
    model: Callable[[Question, str], float] | None = None,
    budget: int = 60,
    batch: int = 6,
    kind: str | None = None,
    enough: Callable[[Belief, Sequence[Question]], bool] | None = None,
    seed: int = 0,
    **options: Any,
) -> Advice:
    """Ask until more answers are not worth it (or `enough(belief, questions)`), the budget is spent, or advice fails.

    `overseer.answer(question, wording)` gives a rating, "a" or "b", or None to skip. `overseer.judge(text, request)`,
    if
    she has it, says whether a wording is manipulative. `model(question, wording)` predicts her rating, or her chance
    of answering "a". Other options go to `learn`.
    """
    rng, answers, judgements, judged = (
        np.random.default_rng(seed),
        list[dict[str, Any]](),
        list[dict[str, Any]](),
        set[str](),
    )
    screen, skipped = None if examples is None else _screen(examples), set[Any]()
    labels = label_tables(problem, labels)
    whole_number("budget", budget), whole_number("batch", batch, 1)
    while True:
        belief = learn(problem, [*labels, answers] if answers else labels, seed=seed, examples=screen, **options)
        asked = [
            q
            for q in questions(problem, belief, min(batch + len(skipped), MAX_QUESTIONS), kind=kind, seed=seed)
            if q.rows not in skipped
        ]
        asked = asked[: min(batch, budget - len(answers))] * (len(skipped) < 100)
        screening = screen_wordings(belief, wordings, screen, _expecting(model, asked, belief))
        if fresh := [text for text in screening.to_label if text not in judged and hasattr(overseer, "judge")]:
            for text in fresh:
                request = screening.requests[int(rng.integers(len(screening.requests)))]
                judgements.append({"text": text, "manipulative": overseer.judge(text, request), "wording": request})
            judged.update(fresh)
            screen = WordingScreen([*tables_in(examples), judgements])
            continue
        if (
            not screening.usable
            or not asked
            or (enough(belief, asked) if enough else not worth_asking(problem, belief, asked))
        ):
            return Advice(belief, screening, answers, judgements)
        getattr(overseer, "brief", lambda *_: None)(belief, asked)
        sheet, round_ = question_sheet(problem, asked, asked[0].kind), len(answers)
        for question, wording, row in zip(
            asked, worded(screening, len(asked), rng), zip(*sheet.values(), strict=True), strict=True
        ):
            if (answer := overseer.answer(question, wording)) is None:
                skipped.add(question.rows)
            else:
                answers.append(
                    dict(zip(sheet, (*row[:-1], answer), strict=True)) | {"wording": wording, "round": round_}
                )


def _expecting(model: Any, asked: Sequence[Question], belief: Belief) -> Callable[[str], np.ndarray] | None:
    if model is None or not asked:
        return None
    spread = belief.scale if asked[0].kind == "rating" else 1.0
    return lambda wording: np.array([model(question, wording) for question in asked], float) / (spread or 1)
