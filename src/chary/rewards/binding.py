"""A belief on one problem, and what is worked out from the two together."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from chary.problems.problem import Deployment, Problem, require_problem
from chary.rewards.belief import Belief, require_belief

ROUNDING = 1e-13  # Of the largest return: what summing a few hundred of them can lose


class Gap(NamedTuple):
    """The expected regret of optimising the mean reward in place of the true one."""

    gap: float
    gain: float  # What optimising the mean reward is predicted to gain, as far as the relative gap counts it
    best: float  # The best return under the mean reward

    @property
    def scale(self) -> float:
        """All that there is to gain."""
        return self.gap + self.gain

    @property
    def relative(self) -> float:
        return self.gap / self.scale if self.gap else 0.0


class Binding:
    """`problem` has the belief's terms as its features, and `belief` has one weight for each.

    This is where results that take a solve for each hypothesis are kept, so that none is worked out twice.
    """

    def __init__(self, source: Problem, belief: Belief) -> None:
        values, belief = belief.terms_on(source.columns())
        if source.discount == 1 and source.horizon is None:
            values = values * belief.weights.any(axis=0)  # An endless total of a term with no weight is no fault.
        self.distrust = np.zeros(len(values))  # [S] or [N], like the features: from 0 to 1, where no label vouches
        if belief.coverage:
            self.distrust = belief.coverage.distrust(values)
            if (self.distrust == 1).any():
                values = source.restrained(values, *belief.coverage.limits(1))
        self.source = source
        self.belief = replace(belief)  # A copy, or `_latest` would keep its own key alive
        self.problem = source
        if values is not source.features:
            self.problem = replace(source, features=values, feature_names=tuple(term.name for term in belief.terms))

    @cached_property
    def gap(self) -> Gap:
        """Σ f(r)·m(r) − m(Σ f(r)·r), where f is the belief and m the best return (after Stuart Armstrong)."""
        belief = self.belief
        returns = self.problem.best_returns(np.vstack([belief.weights, belief.mean]))
        best = float(returns[-1])
        gap = float(belief.probabilities @ returns[:-1]) - best
        gain, error = self.problem.headroom(belief.mean, best)
        # Within the solver's error the gap is nothing, and must not look large beside a gain of nothing.
        return Gap(gap if gap > error + ROUNDING * np.abs(returns).max() else 0.0, max(gain, 0.0), best)

    @cached_property
    def deployment(self) -> Deployment:
        """Where optimising the mean reward, or a likely rival, can lead."""
        return self.problem.deployment(np.vstack([self.belief.mean, self.belief.typical()]))

    @cached_property
    def label_spread(self) -> float:
        """The pooled standard deviation of labels within a group (in a world, overall), noise included."""
        return self.belief.spread_of(self.problem.contrasts())

    @property
    def row_distrust(self) -> np.ndarray:
        return self.distrust[self.problem.row_state] if self.problem.per_state else self.distrust

    def unearned(self, learned: np.ndarray | None = None) -> np.ndarray:
        """[N]: the part of each row's learned reward (by default, the mean) that lies beyond the labels."""
        problem, belief = self.problem, self.belief
        if not self.distrust.any():
            return np.zeros(problem.n_rows)
        if learned is None:
            learned = problem.row_rewards(belief.mean) - problem.reward
        return self.row_distrust * problem.credit(learned, float(belief.centre @ belief.mean))

    @cached_property
    def labelled_rows(self) -> np.ndarray:
        """[n]: each labelled item's row, or −1. Tomorrow's candidates may reuse ids, so the terms must agree too."""
        labels = self.belief.evidence
        if labels is None:
            return np.zeros(0, int)
        found = [ids and self.problem.names.find_row(*ids) for ids in labels.ids]
        rows = np.array([-1 if row is None else row for row in found], int)
        known = labels.features
        if self.belief.coverage:
            known = self.problem.restrained(known, *self.belief.coverage.limits(1))
        same = np.isclose(self.problem.row_features(rows), known, rtol=1e-6, atol=1e-6 * self.belief.spreads)
        return np.where(same.all(axis=1), rows, -1)


_latest: WeakKeyDictionary[Belief, Binding] = WeakKeyDictionary()


def bind(problem: Problem, belief: Belief) -> Binding:
    """Each belief's latest binding is kept while the belief lives, so that `plan` reuses the work of `audit`."""
    require_problem(problem)
    require_belief(belief)
    binding = _latest.get(belief)
    if binding is None or binding.source is not problem:
        binding = _latest[belief] = Binding(problem, belief)
    return binding


def mean_rewards(problem: Problem, belief: Belief | None) -> np.ndarray:
    """[N]: the mean reward of each row. With no belief, it is the known reward."""
    if belief is None:
        return problem.reward
    binding = bind(problem, belief)
    return binding.problem.row_rewards(binding.belief.mean)
