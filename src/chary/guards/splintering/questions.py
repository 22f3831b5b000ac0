"""Ask what most raises the expected value of the final plan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from chary.errors import InputError, one_of, whole_number
from chary.guards.splintering.ground import labelled_rows, open_rows, rivals
from chary.guards.splintering.learning import label_spread
from chary.guards.splintering.pairs import rival_pairs
from chary.model.belief import Belief, require_belief
from chary.model.policy import Policy
from chary.model.problem import Problem

KINDS = ("rating", "comparison")
MAX_QUESTIONS = 1000
GROUPS, CONTENDERS = 400, 8  # The value of an answer is judged on this many groups, and on their best few.
POOL, SHORTLIST = 4000, 48
STEPS = 30  # Of a trajectory that a person is shown
NODES, MASSES = np.polynomial.hermite_e.hermegauss(6)


@dataclass(frozen=True)
class Question:
    """Rate `candidate` in `group`, or compare it with `other`. In a world those are a state and an action, or paths."""

    group: Any
    candidate: Any
    other: Any  # None for a rating
    value: float  # What the answer is expected to add to the plan's return, given the answers to those before it
    rows: tuple[tuple[int, ...], ...]  # The problem's rows on each side

    @property
    def kind(self) -> str:
        return KINDS[len(self.rows) - 1]


class Pool(NamedTuple):
    """What could be asked."""

    sides: Sequence[tuple[tuple[int, ...], ...]]
    terms: np.ndarray  # [Q,T]: of the item, less the centre; or of one side, less the other


def questions(
    problem: Problem, belief: Belief, n: int = 10, *, kind: str | None = None, seed: int = 0
) -> list[Question]:
    """The `n` questions of most value, none of them already answered. `kind` defaults to that of most labels so far."""
    require_belief(belief)
    if whole_number("n", n) > MAX_QUESTIONS:
        raise InputError(
            f"n is {n:,}; the limit is {MAX_QUESTIONS:,} questions a batch. Ask again once these are answered."
        )
    problem, belief = belief.bind(problem)
    labels, rng = belief.evidence, np.random.default_rng(whole_number("seed", seed))
    kind = kind or KINDS[bool(labels and 2 * labels.rated.sum() < len(labels))]
    one_of("kind", kind, KINDS)
    if not problem.n_rows:
        return []
    if (
        problem.is_table
        and kind == "comparison"
        and belief.evidence
        and any(pair.parts for pair in rival_pairs(problem, belief, *open_rows(problem, belief)))
    ):
        belief = _open_minded(belief)
    pool = _to_rate(problem, belief, rng) if kind == "rating" else _to_compare(problem, belief, rng)
    chosen = _most_valuable(problem, belief, pool, min(n, len(pool.sides)), kind, rng)
    return [_question(problem, pool.sides[at], value) for at, value in chosen]


def _open_minded(belief: Belief) -> Belief:
    """The belief with its conclusions turned into doubts, for when features have parted and it may be plain wrong.

    It would otherwise ask only about its close calls, and no answer to those can show that it is wrong.
    """
    if belief.names:
        return belief
    usable = belief.weights.any(axis=0) & (belief.spreads > 0)
    size = np.sqrt(belief.probabilities @ ((belief.weights * belief.spreads) ** 2).sum(axis=1) / usable.sum())
    axes = np.diag(size / np.where(usable, belief.spreads, np.inf))[usable] * np.sqrt(usable.sum())
    return replace(belief, weights=np.vstack([axes, -axes]), probabilities=np.full(2 * len(axes), 0.5 / len(axes)))


def _most_valuable(
    problem: Problem, belief: Belief, pool: Pool, n: int, kind: str, rng: np.random.Generator
) -> list[tuple[int, float]]:
    """Greedily, treating the belief as Gaussian. Everything lives in coordinates where it is standard normal."""
    root: Any = (
        belief.deviations if len(belief.weights) <= len(belief.mean) else np.linalg.qr(belief.deviations, mode="r")
    )
    means, options = _options(problem, belief, rng)
    noise = belief.noise or 0.1 * label_spread(problem, belief) or 1.0
    # One more coordinate is the labels' level, which a rating must also pin down and no decision depends on.
    level = noise / np.sqrt(max(belief.evidence.rated.sum() if belief.evidence else 0, 0.25)) * (kind == "rating")
    asked = np.column_stack([pool.terms @ root.T, np.full(len(pool.terms), level)])
    options = np.pad(options @ root.T, ((0, 0), (0, 0), (0, 1)))
    flat, margins, chosen = options.reshape(-1, options.shape[-1]), pool.terms @ belief.mean, list[tuple[int, float]]()
    for _ in range(n):
        variance = np.einsum("ij,ij->i", asked, asked)
        total = variance + noise**2
        if kind == "comparison":  # A yes or no says less than a number, and least where it is foregone.
            z = np.minimum(np.abs(margins) / np.sqrt(total + noise**2), 8)
            total = (total + noise**2) * special.ndtr(z) * special.ndtr(-z) * 2 * np.pi * np.exp(z**2)
        # A cheap second-order guess makes the shortlist: close calls count, by how far the answer would move them.
        doubt = np.linalg.norm(flat, axis=1) + 1e-300
        close = (
            flat
            * np.sqrt(
                np.exp(-(np.minimum(-means.ravel() / doubt, 30) ** 2) / 2) / np.maximum(doubt, 1e-12 * doubt.max())
            )[:, None]
        )
        guess = np.einsum("ij,ij->i", asked @ (close.T @ close), asked) / total + 1e-9 * variance / total * doubt.max()
        guess[[at for at, _ in chosen]] = -1
        best = np.argsort(-guess, kind="stable")[: min(SHORTLIST, len(guess) - len(chosen))]
        shifts = options @ (asked[best] / np.sqrt(total[best])[:, None]).T
        values = sum(
            mass * (means[..., None] + node * shifts).max(axis=1).mean(axis=0)
            for node, mass in zip(NODES, MASSES / MASSES.sum(), strict=True)
        )
        at = int(best[np.argmax(values)])
        chosen.append((at, max(float(np.max(values)), 0.0)))
        if variance[at]:
            direction = asked[at] / np.sqrt(variance[at])
            shrink = direction * (1 - np.sqrt(max(1 - variance[at] / total[at], 0)))
            asked -= np.outer(asked @ direction, shrink)
            flat -= np.outer(flat @ direction, shrink)
    return chosen


def _options(problem: Problem, belief: Belief, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The decisions at stake: mean rewards [G,C] and terms [G,C,T] of each group's contenders, less its leader's."""
    if not problem.is_table:
        totals = rivals(problem, belief).totals
        means = totals @ np.append(1, belief.mean)
        return (means - means.max())[None], (totals - totals[np.argmax(means)])[None, :, 1:]
    groups = np.sort(rng.permutation(problem.n_states)[:GROUPS])
    rows = _contenders(
        problem, belief, groups, min(int(problem.sizes[groups].max()), CONTENDERS * GROUPS // len(groups), 64)
    )
    terms = problem.features[rows] - problem.features[rows[:, :1]]
    return np.minimum(terms @ belief.mean, 0), terms


def _contenders(problem: Problem, belief: Belief, groups: np.ndarray, width: int) -> np.ndarray:
    """[G,width]: each group's leader, then its most hopeful rows. Short groups repeat the leader."""
    rows = np.empty((len(groups), width), int)
    probes = belief.typical()
    for at, (low, high) in enumerate(zip(problem.offsets[groups], problem.offsets[groups + 1], strict=True)):
        rows[at] = leader = low + np.argmax(problem.features[low:high] @ belief.mean)
        order = np.arange(low, high)
        if high - low > width:
            scores = problem.features[low:high] @ probes.T
            order = order[np.argsort((scores[leader - low] - scores).min(axis=1), kind="stable")]
        order = order[order != leader][: width - 1]
        rows[at, 1 : 1 + len(order)] = order
    return rows


def _to_rate(problem: Problem, belief: Belief, rng: np.random.Generator) -> Pool:
    labels, known = belief.evidence, labelled_rows(problem, belief)
    rated = np.zeros(0, int) if labels is None else labels.design[np.flatnonzero(labels.rated)].indices
    if problem.is_table:
        unrated = np.ones(problem.n_rows + 1, bool)
        unrated[known[rated]] = False
        if problem.table and problem.table.find(problem.keys["label"]):
            unrated[:-1] &= np.isnan(problem.table.numbers(problem.keys["label"]))
        rows = np.flatnonzero(unrated[:-1])
        rows = rows if len(rows) <= POOL else np.sort(rng.choice(rows, POOL, replace=False))
    else:  # Situations with the same features are one question, shown where the rival plans go most.
        rows, attention = open_rows(problem, belief)
        rows = rows[np.argsort(-attention, kind="stable")]
        rows = rows[np.sort(np.unique(problem.row_features(rows), axis=0, return_index=True)[1])][:POOL]
    terms = problem.row_features(rows)
    if labels is not None:
        seen = {labels.features[item].tobytes() for item in rated if not problem.is_table or labels.ids[item] is None}
        fresh = [at for at in range(len(rows)) if terms[at].tobytes() not in seen] if seen else slice(None)
        rows, terms = rows[fresh], terms[fresh]
    centre = belief.centre if len(rated) or not len(terms) else terms.mean(axis=0)
    return Pool([((row,),) for row in rows.tolist()], terms - centre)


def _to_compare(problem: Problem, belief: Belief, rng: np.random.Generator) -> Pool:
    sides: list[tuple[tuple[int, ...], tuple[int, ...]]]
    if problem.is_table:
        groups = np.sort(rng.permutation(np.flatnonzero(problem.sizes > 1))[: POOL // 4])
        width = min(int(problem.sizes.max()), int(np.sqrt(4 * POOL / max(len(groups), 1))))
        leaders = _contenders(problem, belief, groups, width).tolist()
        sides = [((a,), (b,)) for rows in leaders for a, b in combinations(sorted(set(rows)), 2)]
    else:
        plans = rivals(problem, belief).policies
        walks = [
            {tuple(Policy(problem, plan).path(seed, STEPS)[0]) for plan in plans} - {()}
            for seed in rng.integers(2**31, size=6)
        ]
        sides = sorted({pair for paths in walks for pair in combinations(sorted(paths), 2)})
    done, labels = set(), belief.evidence
    if labels is not None:
        known, design = labelled_rows(problem, belief), labels.design
        done = {
            frozenset(known[design.indices[design.indptr[at] : design.indptr[at + 1]]].tolist())
            for at in np.flatnonzero(~labels.rated)
        }
    sides = [(a, b) for a, b in sides if frozenset(a + b) not in done]
    if problem.is_table:
        first, second = np.reshape(sides, (-1, 2)).astype(int).T
        return Pool(sides, problem.features[first] - problem.features[second])
    totals = {
        path: problem.discount ** np.arange(len(path)) @ problem.row_features(np.array(path))
        for pair in sides
        for path in pair
    }
    sides = [(a, b) for a, b in sides if not np.allclose(totals[a], totals[b])]
    return Pool(sides, np.reshape([totals[a] - totals[b] for a, b in sides], (len(sides), len(belief.mean))))


def _question(problem: Problem, sides: tuple[tuple[int, ...], ...], value: float) -> Question:
    actions = [tuple(problem.actions[action] for action in problem.row_action[list(rows)]) for rows in sides]
    named = [steps[0] if problem.is_table or len(sides) == 1 else steps for steps in actions]
    return Question(
        problem.states[problem.row_state[sides[0][0]]], named[0], named[1] if len(named) > 1 else None, value, sides
    )
