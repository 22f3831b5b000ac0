"""Which rows to label, and what those labels show that optimising really gains."""

from collections.abc import Sequence

import numpy as np

from chary.errors import InputError, number, whole_number
from chary.evidence.designs import draw_rows, importance
from chary.guards.splintering.axes import axis_of, score_column
from chary.guards.splintering.curves import Curve
from chary.guards.splintering.diagnosis import measurement
from chary.guards.splintering.held_out import HeldOut, held_out
from chary.problems.candidates import require_table
from chary.problems.problem import Problem
from chary.problems.sources.rollouts import optimised
from chary.rewards.belief import Belief
from chary.rewards.binding import bind
from chary.rewards.label_tables import read_labels
from chary.workflows.learning import learn

UNKNOWN_ROWS = 3  # A row unlike any that is labelled is this many times as likely to be drawn: our own choice.
NO_WORLDS = "and only a table of candidates can be measured. Roll it out, and pass the episodes as a table"


def sample(
    problem: Problem,
    size: int,
    *,
    score: str | None = None,
    by: str | None = None,
    belief: Belief | None = None,
    seed: int = 0,
) -> dict[str, list]:
    """Rows to label, drawn so that each label serves every point of the curve. The design is chary's own.

    Args:
        problem: A table.
        size: The most rows to draw.
        score: The column whose best-of-n is to be measured.
        by: Or the column of steps or systems that is.
        belief: Or a learned reward. With none of the three, all groups are sampled alike.
        seed: For the draw.

    Returns:
        The columns `group`, `candidate` and `probability`, in random order. Add `label`, and it is a table of labels.
    """
    table = require_table(problem, NO_WORLDS)
    score, by = optimised(table, score, by)
    weights, strata = design(table, whole_number("size", size, 1), score, by, belief)
    rows, probabilities = draw_rows(weights, size, strata, np.random.default_rng(whole_number("seed", seed)))
    return {
        "group": [table.states[group] for group in table.row_state[rows].tolist()],
        "candidate": [table.actions[action] for action in table.row_action[rows].tolist()],
        "probability": probabilities.tolist(),
    }


def measure(
    problem: Problem,
    labels: object = None,
    *,
    score: str | None = None,
    by: str | None = None,
    n: int | Sequence[int] | None = None,
    confidence: float = 0.95,
) -> Curve:
    """The true value of best-of-n for each n, or the true mean at each step, checkpoint or system.

    The estimator is the model-assisted one (Särndal, Swensson and Wretman, 1992), cross-fitted by group. Best-of-n
    draws without replacement within a group, and splits ties evenly. Groups count equally.

    Args:
        problem: A table. Any labels that came with it count too.
        labels: A table of labels, or a list of them. Those from `sample` carry their `probability`; others measure
            only if they look like a random sample.
        score: The column that is optimised. By default, the reward learned from the other groups' labels.
        by: A column to measure each value of, in place of best-of-n. A run's steps are the default.
        n: The values of n. By default 1, 2, 4, ..., up to the largest group.
        confidence: Of each interval, and of `.falls`.

    Returns:
        The curve: `.at`, `.score`, `.value`, `.low`, `.high`, `.best` and `.falls`.
    """
    table = require_table(problem, NO_WORLDS)
    if number("confidence", confidence, 0, 1, above=True) == 1:
        raise InputError("confidence is 1, but must be below 1, such as 0.95.")
    score, by = optimised(table, score, by) if n is None else (optimised(table, score, by)[0], by)
    if score is None:
        tested = held_out(bind(table, learn(table, labels)), None)
    else:
        tested = HeldOut(read_labels(table, labels), np.zeros(0), 0.0, fresh=True, notes=[])
    if not tested.labels:
        raise InputError(f"Measuring {table.name} takes labels. `sample` says which rows to label.")
    return measurement(table, tested, score, by, n).curve(confidence)


def design(
    table: Problem, size: int, score: str | None, by: str | None, belief: Belief | None
) -> tuple[np.ndarray, np.ndarray]:
    """How much each row matters [N], and an order [N] to spread the draws over."""
    scores = distrust = np.zeros(table.n_rows)
    if belief is not None:
        binding = bind(table, belief)
        scores = binding.problem.features @ binding.belief.mean - binding.unearned()
        distrust = binding.distrust
    if score is not None:
        scores = score_column(table, score)
    axis = axis_of(table, scores, by, None, size)
    strata = axis.standing.percentile if axis.levels is None else axis.levels + axis.standing.percentile / 2
    return importance(axis.policies) * (1 + (UNKNOWN_ROWS - 1) * distrust), strata
