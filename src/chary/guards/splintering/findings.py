"""Name what came apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chary.guards.splintering import features, pairs
from chary.guards.splintering.gap import measure, worth_knowing
from chary.guards.splintering.ground import open_rows
from chary.model.belief import Belief
from chary.model.problem import Problem
from chary.solver.values import best_returns

EACH = 3  # The most findings of one kind, and the most examples in one
MIN_ITEMS = 4  # In fewer labels, anything may be constant.
REAL_SHARE = 0.05  # Of the gap
MATERIAL = 0.001  # Of the gap plus the gain


@dataclass(frozen=True)
class Example:
    place: str
    values: dict[str, float]


@dataclass(frozen=True)
class Finding:
    kind: str  # reward_split, unseen_combination, policy_controlled or feature_split
    features: tuple[str, ...]
    message: str
    share: float  # Of the gap: what settling this alone would close
    examples: Sequence[Example]


def findings(problem: Problem, belief: Belief) -> list[Finding]:
    """Most serious first. The problem and belief are bound to each other."""
    rows, attention = open_rows(problem, belief)
    if not len(rows):
        return []
    values = problem.row_features(rows)

    def share(closed: float) -> float:
        return closed / gap.gap if gap.gap else 0.0

    def examples(scores: np.ndarray, columns: Sequence[int]) -> list[Example]:
        """The highest-scoring rows that differ in these terms."""
        order = np.lexsort((-attention, -scores))[:2000]
        order = order[scores[order] > 0]
        order = order[np.sort(np.unique(values[order][:, columns], axis=0, return_index=True)[1])]
        return [
            Example(
                problem.situation_name(rows[at]),
                {names[c]: float(values[at, c]) + sum(belief.terms[c].shifts) for c in columns},
            )
            for at in order[:EACH]
        ]

    gap, names, found = measure(problem, belief), problem.feature_names, list[Finding]()
    rivals = pairs.rival_pairs(problem, belief, rows, attention)
    closes = worth_knowing(problem, belief, [pair.contrast[:, None] for pair in rivals])
    for pair, closed in sorted(zip(rivals, closes, strict=True), key=lambda item: -item[1]):
        a, b = names[pair.a], names[pair.b]
        if pair.parts and share(closed) >= REAL_SHARE and closed >= MATERIAL * gap.scale:
            kind, message = "reward_split", f"{a} and {b} {pair.story}, and optimising depends on which one you mean."
            ends = [examples(sign * pair.residual, [pair.a, pair.b]) for sign in (1, -1)]
            shown = [*ends[0][:1], *ends[1][:1], *ends[0][1:], *ends[1][1:]][:EACH]
        elif pair.twins:
            kind, message = (
                "feature_split",
                f"{a} and {b} each explain the labels, but agree wherever the agent can go. Harmless so far.",
            )
            shown = examples(np.abs(values[:, pair.a] - values[:, pair.a].mean()) + 1, [pair.a, pair.b])
        else:
            continue
        same = [finding for finding in found if finding.kind == kind]
        if len(same) < EACH and not {a, b} <= {name for finding in same for name in finding.features}:
            found.append(Finding(kind, (a, b), message, share(closed), shown))
    unseen = [(parents, terms) for parents, terms in _interactions(belief).items() if values[:, terms].any()]
    for (parents, terms), closed in zip(
        unseen, worth_knowing(problem, belief, [belief.weights[:, terms] for _, terms in unseen]), strict=True
    ):
        a, b = parents
        message = (
            f"No label has both {a} and {b} defined, but the agent can meet them together. "
            "Nothing says how they combine."
        )
        shown = examples(np.abs(values[:, terms] / belief.spreads[terms]).sum(axis=1), [names.index(a), names.index(b)])
        found.append(Finding("unseen_combination", parents, message, share(closed), shown))
    held = controlled(problem, belief)
    closes = worth_knowing(problem, belief, [belief.weights[:, [at]] for at in held[:20]])
    for closed, at in sorted(zip(closes, held, strict=False), reverse=True)[:EACH]:
        message = (
            f"{names[at]} is {belief.centre[at]:.4g} in every label, but the agent can change it. "
            "No label says what that is worth, so a cautious plan pays to move it."
        )
        shown = examples(np.abs(values[:, at] - belief.centre[at]), [at])
        found.append(Finding("policy_controlled", (names[at],), message, share(closed), shown))
    return sorted(found, key=lambda finding: (finding.kind == "feature_split", -finding.share))


def _interactions(belief: Belief) -> dict[tuple[str, ...], list[int]]:
    """The terms for each pair of features that no label has together, where the belief cares about both."""
    size, groups = (
        np.sqrt(belief.probabilities @ belief.weights**2) * belief.spreads,
        dict[tuple[str, ...], list[int]](),
    )
    for at, term in enumerate(belief.terms):
        if len(term.parts) > 2 and size[at] > 0.2 * size.max():
            groups.setdefault(tuple(part.column for part in term.parts[-2:]), []).append(at)
    return groups


def unlabelled_terms(belief: Belief) -> list[int]:
    """The terms that are constant in the labels, and of unknown worth."""
    if belief.evidence is None or belief.names or len(belief.evidence.ids) < MIN_ITEMS:
        return []
    return np.flatnonzero((features.spreads(belief.evidence.features) == 0) & (_doubt(belief) > 0)).tolist()


def controlled(problem: Problem, belief: Belief) -> list[int]:
    """The features among those that are in the agent's power."""
    silent = [at for at in unlabelled_terms(belief) if belief.terms[at].kind == "value"]
    if not silent:
        return []
    moved = np.abs(problem.features[:, silent] - belief.centre[silent]) / belief.spreads[silent]
    moving = problem.with_only(np.zeros(problem.n_rows), finite=True).with_rewards(
        features=moved, per_state=problem.per_state
    )
    most, least = best_returns(moving, np.vstack([np.eye(len(silent)), -np.eye(len(silent))])).reshape(2, -1)
    return [at for at, reach in zip(silent, most + least, strict=True) if reach > 1e-5]


def _doubt(belief: Belief) -> np.ndarray:
    """[T]: how far below zero a weight is likely to reach, whichever way its term is moved."""
    return np.maximum(np.linalg.norm(belief.deviations, axis=0) - np.abs(belief.mean), 0)


def holding_penalty(problem: Problem, belief: Belief, held: list[int]) -> np.ndarray:
    """[N]: the price of moving controlled terms from their labelled values. Doubt alone deters only large moves."""
    penalty = np.abs(problem.features[:, held] - belief.centre[held]) @ _doubt(belief)[held]
    return penalty[problem.row_state] if problem.per_state else penalty
