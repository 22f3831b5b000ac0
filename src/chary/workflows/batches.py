"""The next batch of questions: some drawn at random to measure, and some chosen to teach."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chary.errors import InputError, whole_number
from chary.evidence.designs import draw_comparisons, draw_rows, draw_with_rivals
from chary.guards.splintering.diagnosis import gain_where_covered, measurement
from chary.guards.splintering.held_out import held_out
from chary.guards.splintering.questions import MAX_QUESTIONS, Question, default_kind, questions, worth_asking
from chary.problems.candidates import Candidates, require_table
from chary.problems.problem import Problem
from chary.problems.sources.rollouts import optimised
from chary.rewards.belief import Belief
from chary.rewards.binding import bind
from chary.rewards.label_tables import read_labels
from chary.rewards.labels import Labels
from chary.workflows.commands import CHOSEN
from chary.workflows.measuring import NO_WORLDS, design

CHOSEN_SHARE = 3  # While the reward is in doubt, one question in this many is chosen, however much is left to measure.


def next_batch(
    problem: Problem,
    belief: Belief,
    *,
    labels: object = None,
    size: int | None = None,
    random: int | None = None,
    kind: str | None = None,
    score: str | None = None,
    by: str | None = None,
    seed: int = 0,
) -> list[Question]:
    """The chosen questions come first. By default, enough are drawn for the next audit to settle the gain.

    Args:
        problem: A table, or a world, in which all questions are chosen.
        belief: What is known so far.
        labels: Any that the belief is being tested on.
        size: How many questions in all.
        random: How many of them to draw at random.
        kind: "rating" or "comparison".
        score: The column that is optimised, if it is not the learned reward.
        by: The column of steps or systems to measure.
        seed: For the draw.
    """
    score, by = optimised(problem, score, by)
    kind = kind or ("rating" if by else default_kind(belief))  # A win rate within one step is always a half.
    if size is not None and whole_number("n", size) > MAX_QUESTIONS + (random or 0):
        raise InputError(f"n is {size:,}; the limit is {MAX_QUESTIONS:,} questions a batch, beside those in --random.")
    if random is not None and whole_number("--random", random) > (random if size is None else size):
        raise InputError(f"--random is {random:,}, which is more than the {size:,} questions in all.")
    if not isinstance(problem, Candidates) and not (random or score or by):
        return questions(problem, belief, CHOSEN if size is None else size, kind=kind, seed=seed)
    table = require_table(problem, NO_WORLDS)
    binding = bind(table, belief)
    given = read_labels(table, labels)
    teaching = score is None and by is None
    if random is None:
        measured = measurement(table, held_out(binding, given, optimised=score is None), score, by)
        random = gain_where_covered(binding, measured, score, by)[0].labels_wanted
        if not teaching:  # Nothing is gained by choosing.
            random = (random or CHOSEN) if size is None else size
        elif size is not None:
            doubtful = worth_asking(binding, questions(table, belief, 1, kind=kind, seed=seed))
            random = min(random, size - min(CHOSEN, size // CHOSEN_SHARE) * doubtful)
    n_chosen = CHOSEN * teaching if size is None else size - random
    known = [given, replace(belief.evidence, rows=binding.labelled_rows)] if belief.evidence else [given]
    answered = _answered(known, kind)
    spare = len(given) if labels and n_chosen else 0  # The belief has not seen these, and may ask for them again.
    ranked = questions(table, belief, min(n_chosen + spare, MAX_QUESTIONS), kind=kind, seed=seed)
    chosen = [question for question in ranked if kind != "rating" or question.rows[0][0] not in answered][:n_chosen]
    taken = answered | {row for question in chosen for (row,) in question.rows}
    return [*chosen, *_drawn(table, belief, random, kind, sorted(taken), score, by, seed)]


def _answered(known: Sequence[Labels], kind: str) -> set[int]:
    """The rows that have a label of this kind."""
    rows: set[int] = set()
    for labels in known:
        rows.update(labels.rows[labels.design[np.flatnonzero(labels.rated == (kind == "rating"))].indices].tolist())
    return rows - {-1}


def _drawn(
    table: Problem, belief: Belief, size: int, kind: str, taken: list[int], score: str | None, by: str | None, seed: int
) -> list[Question]:
    if not size:
        return []
    weights, strata = design(table, size + len(taken), score, by, belief)
    rng = np.random.default_rng([seed, len(taken)])
    groups = table.row_state
    if kind == "comparison":
        draw = draw_comparisons(weights * ~np.isin(groups, groups[taken]), size, groups, rng)
    else:
        weights[taken] = 0
        draw = draw_rows(weights, size, strata, rng) if by else draw_with_rivals(weights, size, groups, rng)
    drawn = []
    for rows, probability in zip(draw.rows.tolist(), draw.probabilities.tolist(), strict=True):
        sides = tuple((row,) for row in np.ravel(rows).tolist())
        first, *others = (table.actions[table.row_action[row]] for (row,) in sides)
        group = table.states[groups[sides[0][0]]]
        drawn.append(Question(group, first, others[0] if others else None, 0.0, sides, probability))
    return drawn
