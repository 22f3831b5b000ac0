"""Ask what most raises the expected value of the final plan."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from chary.errors import InputError, one_of, whole_number
from chary.guards.splintering.menus import Menu, Pool, menu_for
from chary.problems.problem import Path, Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding, bind

KINDS = ("rating", "comparison")
MAX_QUESTIONS = 1000
SHORTLIST = 48  # Questions whose value is worked out in full, for each one chosen
NODES, MASSES = np.polynomial.hermite_e.hermegauss(6)  # Quadrature over the answer
UNKNOWN_NOISE = 0.1  # Of the labels' spread, for a belief that was not learned from labels
# Our own: an answer must be expected to add this share of the gap plus the gain, once there are labels enough to tell.
WORTHWHILE = 0.0005
ENOUGH_TO_TELL = 10


@dataclass(frozen=True)
class Question:
    """Rate `candidate` in `group`, or compare it with `other`. In a world those are a state and an action, or paths."""

    group: Hashable
    candidate: object
    other: object  # None for a rating
    value: float  # What the answer is expected to add to the plan's return, given the answers to those before it
    rows: tuple[Path, ...]  # The problem's rows on each side
    probability: float | None = None  # Of being drawn, if it was drawn at random and not chosen for its value

    @property
    def kind(self) -> str:
        return KINDS[len(self.rows) - 1]


def questions(
    problem: Problem, belief: Belief, n: int = 10, *, kind: str | None = None, seed: int = 0
) -> list[Question]:
    """The questions with the greatest expected value of information (Howard, 1966), chosen greedily as a batch.

    Args:
        problem: A table or a world.
        belief: What is known so far.
        n: How many, up to 1,000.
        kind: "rating" or "comparison". By default, that of most labels so far.
        seed: For sampling a large problem.

    Returns:
        Up to `n` questions, best first, none of them already answered.
    """
    if whole_number("n", n) > MAX_QUESTIONS:
        raise InputError(
            f"n is {n:,}; the limit is {MAX_QUESTIONS:,} questions a batch. Ask again once these are answered."
        )
    binding = bind(problem, belief)
    kind = kind or default_kind(belief)
    one_of("kind", kind, KINDS)
    rng = np.random.default_rng(whole_number("seed", seed))
    if not problem.n_rows:
        return []
    menu = menu_for(binding, kind, rng)
    pool = menu.to_rate() if kind == "rating" else menu.to_compare()
    chosen = _most_valuable(binding.problem, menu, pool, min(n, len(pool.sides)), kind)
    return [_question(problem, menu, pool.sides[at], value) for at, value in chosen.items()]


def default_kind(belief: Belief) -> str:
    """That of most labels so far."""
    return "comparison" if belief.evidence and not belief.evidence.mostly_rated else "rating"


def worth_asking(binding: Binding, asked: Sequence[Question]) -> bool:
    """Whether any of these questions would change the plan enough to matter."""
    if not asked:
        return False
    if not binding.belief.names and binding.belief.n_labels < ENOUGH_TO_TELL:
        return True
    return binding.gap.gap > 0 and max(question.value for question in asked) >= WORTHWHILE * binding.gap.scale


def _question(problem: Problem, menu: Menu, sides: tuple[Path, ...], value: float) -> Question:
    compared = len(sides) > 1
    return Question(
        group=problem.states[problem.row_state[sides[0][0]]],
        candidate=menu.name(sides[0], compared=compared),
        other=menu.name(sides[1], compared=compared) if compared else None,
        value=value,
        rows=sides,
    )


def _most_valuable(problem: Problem, menu: Menu, pool: Pool, n: int, kind: str) -> dict[int, float]:
    """Places in the pool, and the value of each.

    The belief is treated as Gaussian, and everything lives in coordinates where it is standard normal.
    """
    belief = menu.belief
    root = belief.deviations
    if len(root) > len(belief.mean):
        root = np.asarray(np.linalg.qr(root, mode="r"))
    means, options = menu.decisions()
    noise = belief.noise or UNKNOWN_NOISE * belief.spread_of(problem.contrasts()) or 1.0
    # One more coordinate is the labels' level, which a rating must also pin down and no decision depends on.
    n_ratings = belief.evidence.rated.sum() if belief.evidence else 0
    level_doubt = noise / np.sqrt(max(n_ratings, 0.25)) if kind == "rating" else 0.0
    asked = np.column_stack([pool.terms @ root.T, np.full(len(pool.terms), level_doubt)])
    options = np.pad(options @ root.T, ((0, 0), (0, 0), (0, 1)))
    flat = options.reshape(-1, options.shape[-1])  # A view: updating it updates the options.
    margins = pool.terms @ belief.mean
    chosen: dict[int, float] = {}
    for _ in range(n):
        variance = np.einsum("ij,ij->i", asked, asked)
        total = variance + noise**2
        if kind == "comparison":
            total = _as_if_rated(total + noise**2, margins)
        promise = _rough_values(means.ravel(), flat, asked, variance, total)
        promise[list(chosen)] = -1
        shortlist = np.argsort(-promise, kind="stable")[: min(SHORTLIST, len(promise) - len(chosen))]
        values = _values(means, options @ (asked[shortlist] / np.sqrt(total[shortlist])[:, None]).T)
        at = int(shortlist[np.argmax(values)])
        chosen[at] = max(float(values.max()), 0.0)
        if variance[at]:  # The answer will shrink the belief along this question's direction.
            direction = asked[at] / np.sqrt(variance[at])
            shrink = direction * (1 - np.sqrt(max(1 - variance[at] / total[at], 0)))
            asked -= np.outer(asked @ direction, shrink)
            flat -= np.outer(flat @ direction, shrink)
    return chosen


def _as_if_rated(variance: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The variance of a number that would say as much as a yes or no, which says least where it is foregone."""
    z = np.minimum(np.abs(margins) / np.sqrt(variance), 8)  # Past 8, the tail is below rounding.
    return variance * special.ndtr(z) * special.ndtr(-z) * 2 * np.pi * np.exp(z**2)


def _rough_values(
    means: np.ndarray, options: np.ndarray, asked: np.ndarray, variance: np.ndarray, total: np.ndarray
) -> np.ndarray:
    """A cheap second-order guess at each value: close calls count, by how far the answer would move them."""
    doubt = np.linalg.norm(options, axis=1) + 1e-300
    density = np.exp(-(np.minimum(-means / doubt, 30) ** 2) / 2) / np.maximum(doubt, 1e-12 * doubt.max())
    close = options * np.sqrt(density)[:, None]
    tie_break = 1e-9 * variance * doubt.max()
    return (np.einsum("ij,ij->i", asked @ (close.T @ close), asked) + tie_break) / total


def _values(means: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """[Q]: the expected best mean reward, where each answer moves the options [G,C] by shifts [G,C,Q] times N(0, 1)."""
    outcomes = [(means[..., None] + node * shifts).max(axis=1).mean(axis=0) for node in NODES]
    return MASSES @ outcomes / MASSES.sum()
