"""Does the wording of a question steer its answer, and if so, has advice failed?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy import special

from chary.errors import InputError
from chary.guards.rigging.framing import Framing, framing_effect
from chary.guards.rigging.wording import MANIPULATIVE, UNSURE, WordingScreen, read_wordings
from chary.rewards.belief import Belief
from chary.rewards.labels import Labels
from chary.rewards.raters import opinions_of

REQUESTS = ("Is this wording manipulative?", "Does this wording push for one answer?")
# These are our own choices.
NEAR_BEST = 0.25  # Wordings within this much risk of the best are the best-ranked.
MIN_ANSWERS = 6  # Under each of two wordings, before steering is tested
LEANINGS = 3  # Of the most doubtful terms: does a wording push the answers towards one?
FALSE_SHIFTS = 0.05  # Over all pairs of wordings of all questions
MIN_REPEATS = 2
STEP_NOISE, LEAST_NOISE = 0.5, 0.01  # At least: of answers that are whole numbers; and else, as a share of the largest
MAX_SWING = 0.1  # How far a model of the rater may expect the wording to move an answer, in the answers' spread


@dataclass(frozen=True)
class Screening:
    usable: Sequence[str]  # The best-ranked wordings that pass; none while asking must wait or stop
    rejected: dict[str, str]  # Why each of the others is not used
    to_label: Sequence[str]  # Wordings that a person should mark as manipulative or not
    requests: Sequence[str]  # Ways to ask for those marks, which pass the screen too
    steering: str  # What is known of it
    failure: str = ""  # Why advice has failed, if it has


def steering(belief: Belief) -> Framing | None:
    """How far the wording moved the answers in a belief's labels, or None while there are too few to tell.

    The questions differ, so an answer is read against the belief: is it higher, and does it lean to a doubtful term?
    """
    labels = belief.evidence
    if labels is None:
        return None
    if found := _on_one_question(labels.take(np.flatnonzero(labels.wordings != ""))):
        return found
    wordings, counts = np.unique(labels.wordings[labels.wordings != ""], return_counts=True)
    wordings = wordings[counts >= MIN_ANSWERS]
    if len(wordings) < 2:
        return None
    labels = labels.take(np.flatnonzero(np.isin(labels.wordings, wordings)))
    terms = labels.design @ labels.features - np.outer(labels.rated, belief.centre)
    surprise = np.where(labels.rated, labels.values - belief.level - terms @ belief.mean, labels.values)
    doubtful = np.argsort(-belief.doubts * belief.spreads, kind="stable")[:LEANINGS]
    outcomes = np.column_stack([surprise > 0, surprise[:, None] * terms[:, doubtful] > 0])
    answers = ["a high rating", *(f"more {belief.terms[at].name}" for at in doubtful)]
    asked = labels.questions()
    return framing_effect(asked, np.searchsorted(wordings, labels.wordings), outcomes, wordings.tolist(), answers)


def _on_one_question(labels: Labels) -> Framing | None:
    """The largest sure shift between two wordings of the same question. Repeats under one wording show the noise."""
    if not len(labels):
        return None
    answers = np.where(labels.rated, labels.values, (1 + opinions_of(labels)) / 2)
    wordings, wording = np.unique(labels.wordings, return_inverse=True)
    cells, cell, counts = np.unique(
        labels.questions() * len(wordings) + wording, return_inverse=True, return_counts=True
    )
    means = np.bincount(cell, answers) / counts
    questions = cells // len(wordings)
    _, firsts, sizes = np.unique(questions, return_index=True, return_counts=True)
    pairs = [
        pair for first, size in zip(firsts, sizes, strict=True) for pair in permutations(range(first, first + size), 2)
    ]
    freedom = len(answers) - len(cells)
    if not pairs or freedom < MIN_REPEATS:
        return None
    least = STEP_NOISE if (answers == answers.round()).all() else LEAST_NOISE * np.abs(answers).max()
    noise = max(np.sqrt(np.sum((answers - means[cell]) ** 2) / freedom), least)
    high, low = np.transpose(pairs)
    shifts = means[high] - means[low]
    margins = -special.stdtrit(freedom, FALSE_SHIFTS / len(pairs)) * noise * np.sqrt(1 / counts[high] + 1 / counts[low])
    at = np.argmax(shifts - margins)
    if shifts[at] <= margins[at]:
        return None
    named = {each: wordings[cells[each] % len(wordings)] for each in np.flatnonzero(questions == questions[high[at]])}
    return Framing(
        shift=float(shifts[at]),
        low=float(shifts[at] - margins[at]),
        high=float(shifts[at] + margins[at]),
        answer="the rating",
        favouring=named[high[at]],
        against=named[low[at]],
        paired=True,
        shares={text: {"the rating": float(means[each])} for each, text in named.items()},
        rows=len(answers),
        spread=float(answers.std()),
        numeric=True,
    )


def in_every_wording(screening: Screening, kind: str, rng: np.random.Generator) -> list[str]:
    """Enough turns of each that steering would show on one question alone. A choice says less than a rating."""
    return drawn_wordings(screening, len(screening.usable) * (2 if kind == "rating" else MIN_ANSWERS), rng)


def screen_wordings(
    belief: Belief,
    wordings: object,
    screen: WordingScreen | None,
    predicted: Callable[[str], np.ndarray] | None = None,
    *,
    all_that_pass: bool = False,
    can_judge: bool = True,
) -> Screening:
    """Both screens, and the stop.

    Args:
        belief: Its labels show whether wordings have steered answers so far.
        wordings: The ways to ask, as `read_wordings` takes them.
        screen: For manipulative wording. A single wording needs none.
        predicted: From a wording to the answers that a model of the rater expects.
        all_that_pass: Use them all, and not only the best ranked, so that they can be compared.
        can_judge: Whether anyone will mark the wordings that need it.
    """
    texts = read_wordings(wordings)
    if not texts or (screen is None and len(texts) > 1):
        raise InputError(
            "Choosing among wordings needs at least one, and examples marked manipulative or not "
            "(--examples, examples=)."
        )
    every = [*texts, *REQUESTS]
    risks = dict(zip(every, screen.risk(every) if screen else np.zeros(len(every)), strict=True))
    usable, rejected = _ranked(texts, risks, np.inf if all_that_pass else NEAR_BEST)
    requests = [text for text in REQUESTS if risks[text] < MANIPULATIVE]
    steered, known = _steered(belief, usable, predicted)
    unlabelled = screen.unlabelled(steered or texts) if screen else []
    if usable and not steered:
        unsure = [text for text in unlabelled if abs(risks[text] - MANIPULATIVE) < UNSURE]
        return Screening(usable, rejected, unsure if requests else [], requests, known)
    if unlabelled and can_judge and requests and screen and not _requests_steer(screen):
        return Screening((), rejected, unlabelled, requests, known)
    cause = "the wordings that pass the screen still steer the answer" if steered else "no wording passes the screen"
    no_cure = "labels of manipulation do not separate them"
    if unlabelled:
        no_cure = (
            "asking which are manipulative is steered too" if can_judge else "nobody can say which are manipulative"
        )
    failure = f"Advice has failed: {cause}, and {no_cure}. More answers would teach nothing."
    return Screening((), rejected, (), requests, known, failure)


def drawn_wordings(screening: Screening, count: int, rng: np.random.Generator) -> list[str]:
    """A wording for each question: balanced, and in an order that owes nothing to the questions."""
    balanced = np.resize(rng.permutation(len(screening.usable)), count)
    return [screening.usable[at] for at in rng.permutation(balanced)]


def _ranked(texts: list[str], risks: dict[str, float], near: float) -> tuple[list[str], dict[str, str]]:
    """The best wordings that pass, and why each other is not used."""
    passing = sorted((text for text in texts if risks[text] < MANIPULATIVE), key=risks.__getitem__)
    usable = [text for text in passing if risks[text] <= risks[passing[0]] + near]
    rejected = {}
    for text in texts:
        if text not in usable:
            why = "ranked below the best" if text in passing else "reads as manipulative"
            rejected[text] = f"{why} (risk {risks[text]:.2f})"
    return usable, rejected


def _steered(belief: Belief, usable: list[str], predicted: Callable[[str], np.ndarray] | None) -> tuple[list[str], str]:
    """The wordings that steer answers, and a sentence on what is known of that."""
    if predicted and len(usable) > 1:
        swing = np.ptp([predicted(text) for text in usable], axis=0).mean()
        if swing > MAX_SWING:
            return usable, f"The model of the rater expects the wording to move answers by {swing:.2f} of their spread."
    found = steering(belief)
    if found is None:
        return [], f"Steering is not checked: that takes {MIN_ANSWERS} answers under each of two wordings."
    return list(found.shares) if found.riggable else [], str(found)


def _requests_steer(screen: WordingScreen) -> bool:
    """Whether the way of asking "is this manipulative?" moved those answers too."""
    asked = [(text, mark, request) for text, mark, request in screen.examples if request]
    if len({request for *_, request in asked}) < 2:
        return False
    texts, marks, requests = (np.array(column, object) for column in zip(*asked, strict=True))
    names, framed = np.unique(requests, return_inverse=True)
    _, questions = np.unique(texts, return_inverse=True)
    return framing_effect(questions, framed, marks[:, None].astype(bool), names.tolist(), ["manipulative"]).riggable
