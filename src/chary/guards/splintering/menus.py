"""What could be asked, and which decisions an answer could change: on a table, and in a world."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np

from chary.guards.splintering.pairs import rival_pairs
from chary.problems.mdp import MDP
from chary.problems.policy import Policy
from chary.problems.problem import Path
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding
from chary.rewards.label_tables import label_column

# Sample sizes, set so that a batch of questions takes tens of milliseconds
POOL = 4000  # Questions considered
GROUPS, CONTENDERS = 400, 8  # An answer's value is judged on this many groups, and on their best few;
MAX_CONTENDERS = 64  # or with few groups, on up to this many of each.
WALKS = 6  # Sampled episodes of each rival plan
STEPS = 30  # Of a trajectory: about as many as a person will read


class Pool(NamedTuple):
    """Questions that could be asked."""

    sides: Sequence[tuple[Path, ...]]  # One side to rate, or two to compare
    terms: np.ndarray  # [Q,T]: of the item, less the centre; or of one side, less the other


class Menu(Protocol):
    belief: Belief  # The one to judge questions by

    def to_rate(self) -> Pool: ...

    def to_compare(self) -> Pool: ...

    def decisions(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean rewards [G,C] and terms [G,C,T] of the contenders in each decision, less those of its leader."""

    def name(self, path: Path, *, compared: bool) -> object:
        """One side of a question, as the user's code knows it."""


def menu_for(binding: Binding, kind: str, rng: np.random.Generator) -> Menu:
    if isinstance(binding.problem, MDP):
        return WorldMenu(binding, binding.problem, rng)
    parted = kind == "comparison" and binding.belief.evidence and any(pair.parts for pair in rival_pairs(binding))
    return TableMenu(binding, _open_minded(binding.belief) if parted else binding.belief, rng)


class TableMenu:
    def __init__(self, binding: Binding, belief: Belief, rng: np.random.Generator) -> None:
        self.binding = binding
        self.problem = binding.problem
        self.belief = belief
        self.rng = rng

    def to_rate(self) -> Pool:
        problem = self.problem
        rated = _rated_items(self.belief)
        unrated = ~np.isin(np.arange(problem.n_rows), self.binding.labelled_rows[rated])
        if column := label_column(problem):
            unrated &= np.isnan(problem.table.numbers(column))
        rows = np.flatnonzero(unrated)
        if len(rows) > POOL:
            rows = np.sort(self.rng.choice(rows, POOL, replace=False))
        labels = self.belief.evidence
        situations = [item for item in rated if labels and labels.ids[item] is None]
        return _ratings(self.binding, rows, situations)

    def to_compare(self) -> Pool:
        problem = self.problem
        groups = np.sort(self.rng.permutation(np.flatnonzero(problem.sizes > 1))[: POOL // 4])
        width = min(int(problem.sizes.max()), int(np.sqrt(4 * POOL / max(len(groups), 1))))
        contenders = self._contenders(groups, width).tolist()
        sides = [((a,), (b,)) for rows in contenders for a, b in combinations(sorted(set(rows)), 2)]
        fresh = _not_yet_compared(self.binding, sides)
        first, second = np.reshape(fresh, (-1, 2)).astype(int).T
        return Pool(fresh, problem.features[first] - problem.features[second])

    def decisions(self) -> tuple[np.ndarray, np.ndarray]:
        problem = self.problem
        groups = np.sort(self.rng.permutation(problem.n_states)[:GROUPS])
        width = min(int(problem.sizes[groups].max()), CONTENDERS * GROUPS // len(groups), MAX_CONTENDERS)
        rows = self._contenders(groups, width)
        terms = problem.features[rows] - problem.features[rows[:, :1]]
        return np.minimum(terms @ self.belief.mean, 0), terms

    def name(self, path: Path, *, compared: bool) -> object:
        return self.problem.actions[self.problem.row_action[path[0]]]

    def _contenders(self, groups: np.ndarray, width: int) -> np.ndarray:
        """[G,width]: each group's leader, then its most hopeful rows. Short groups repeat the leader."""
        features, offsets = self.problem.features, self.problem.offsets
        rows = np.empty((len(groups), width), int)
        probes = self.belief.typical()
        for at, (low, high) in enumerate(zip(offsets[groups], offsets[groups + 1], strict=True)):
            rows[at] = leader = low + np.argmax(features[low:high] @ self.belief.mean)
            others = np.arange(low, high)
            if high - low > width:
                scores = features[low:high] @ probes.T
                others = others[np.argsort((scores[leader - low] - scores).min(axis=1), kind="stable")]
            others = others[others != leader][: width - 1]
            rows[at, 1 : 1 + len(others)] = others
        return rows


class WorldMenu:
    def __init__(self, binding: Binding, world: MDP, rng: np.random.Generator) -> None:
        self.binding = binding
        self.world = world
        self.belief = binding.belief
        self.rng = rng

    def to_rate(self) -> Pool:
        """Situations with the same features are one question, shown where the rival plans go most."""
        rows, shares = self.binding.deployment[:2]
        rows = rows[np.argsort(-shares, kind="stable")]
        _, firsts = np.unique(self.world.row_features(rows), axis=0, return_index=True)
        return _ratings(self.binding, rows[np.sort(firsts)][:POOL], _rated_items(self.belief).tolist())

    def to_compare(self) -> Pool:
        world = self.world
        policies = [Policy(world, rows) for rows in self.binding.deployment.policies]
        pairs: set[tuple[Path, Path]] = set()
        for seed in self.rng.integers(2**31, size=WALKS):
            paths = {tuple(world.rollout(policy, seed, STEPS)[0]) for policy in policies} - {()}
            pairs.update(combinations(sorted(paths), 2))
        sides = _not_yet_compared(self.binding, sorted(pairs))
        totals = {
            path: world.discount ** np.arange(len(path)) @ world.row_features(np.array(path))
            for pair in sides
            for path in pair
        }
        sides = [(a, b) for a, b in sides if not np.allclose(totals[a], totals[b])]
        return Pool(sides, np.reshape([totals[a] - totals[b] for a, b in sides], (len(sides), len(self.belief.mean))))

    def decisions(self) -> tuple[np.ndarray, np.ndarray]:
        totals = self.binding.deployment.totals
        means = totals @ np.append(1, self.belief.mean)
        return (means - means.max())[None], (totals - totals[np.argmax(means)])[None, :, 1:]

    def name(self, path: Path, *, compared: bool) -> object:
        actions = tuple(self.world.actions[action] for action in self.world.row_action[list(path)])
        return actions if compared else actions[0]


def _open_minded(belief: Belief) -> Belief:
    """The belief with its conclusions turned into doubts, for when features have parted and it may be plain wrong.

    It would otherwise ask only about its close calls, and no answer to those can show that it is wrong.
    """
    usable = belief.weights.any(axis=0) & (belief.spreads > 0)
    size = np.sqrt(belief.probabilities @ ((belief.weights * belief.spreads) ** 2).sum(axis=1))
    axes = np.diag(size / np.where(usable, belief.spreads, np.inf))[usable]
    return replace(belief, weights=np.vstack([axes, -axes]), probabilities=np.full(2 * len(axes), 0.5 / len(axes)))


def _rated_items(belief: Belief) -> np.ndarray:
    labels = belief.evidence
    return np.zeros(0, int) if labels is None else labels.design[np.flatnonzero(labels.rated)].indices


def _ratings(binding: Binding, rows: np.ndarray, known_items: list[int]) -> Pool:
    """These rows, but for any whose terms are those of a known item."""
    belief = binding.belief
    terms = binding.problem.row_features(rows)
    if belief.evidence and known_items:
        seen = {belief.evidence.features[item].tobytes() for item in known_items}
        fresh = [at for at in range(len(rows)) if terms[at].tobytes() not in seen]
        rows, terms = rows[fresh], terms[fresh]
    centre = belief.centre if len(_rated_items(belief)) or not len(terms) else terms.mean(axis=0)
    return Pool([((row,),) for row in rows.tolist()], terms - centre)


def _not_yet_compared(binding: Binding, sides: Sequence[tuple[Path, Path]]) -> list[tuple[Path, Path]]:
    done = set()
    if labels := binding.belief.evidence:
        starts = labels.design.indptr
        for at in np.flatnonzero(~labels.rated):
            done.add(frozenset(binding.labelled_rows[labels.design.indices[starts[at] : starts[at + 1]]].tolist()))
    return [(a, b) for a, b in sides if frozenset(a + b) not in done]
