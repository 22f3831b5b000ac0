"""The learned reward of each candidate, as it would be had its own group never been labelled."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chary.errors import counted
from chary.evidence.predictions import folds_of
from chary.problems.problem import SAMPLE
from chary.rewards.binding import Binding
from chary.rewards.folds import refit
from chary.rewards.labels import Labels

FOLDS = 5


class HeldOut(NamedTuple):
    labels: Labels | None  # Those to test it on, with their rows in the table
    rewards: np.ndarray  # [N], in the labels' units, with no credit beyond the labels
    instability: float  # From 0 to 1: the share of those rewards' variance that is an accident of these same labels
    fresh: bool  # Whether the belief has never seen the labels
    notes: list[str]


def held_out(binding: Binding, given: Labels | None, *, optimised: bool = True) -> HeldOut:
    """A belief is tested on any `given` labels that it has not seen. Failing those, its own are cross-fitted.

    There is no need for that where something else is `optimised`, and the belief only brings the labels.
    """
    table, belief = binding.problem, binding.belief
    rewards = table.features @ belief.mean
    own = belief.evidence and replace(belief.evidence, rows=binding.labelled_rows)
    fresh = _unseen(given, own) if given else None
    is_fresh = bool(fresh)
    labels = fresh or own or None
    notes = []
    if fresh and own and (own.rows >= 0).any():
        notes.append(
            f"The belief is tested on {counted(len(fresh), 'new label')} alone. To use its own too, give all the "
            "labels and no belief."
        )
    instability = 0.0
    if optimised and labels and own and (trained := own.rows[own.rows >= 0]).size:
        in_trained_group = np.isin(table.row_state, table.row_state[trained])
        if belief.recipe is None:
            notes.append("This belief cannot be learned again in folds, so only labels on other groups test it.")
            labels = labels.take(np.flatnonzero(abs(labels.design) @ in_trained_group[labels.rows] == 0))
        elif is_fresh:
            if in_trained_group[labels.rows].any():
                rewards = np.where(in_trained_group, _cross_fitted(binding, own)[0], rewards)
        else:
            rewards, instability = _cross_fitted(binding, own)
    rewards = rewards - binding.unearned(rewards) + belief.level - belief.centre @ belief.mean
    return HeldOut(labels, rewards, instability, is_fresh, notes)


def _unseen(given: Labels, own: Labels | None) -> Labels:
    """The given labels, less any that the belief was learned from."""
    seen = set(_contents(own)) if own else set()
    return given.take(np.flatnonzero([content not in seen for content in _contents(given)]))


def _contents(labels: Labels) -> list[tuple[float, float, str]]:
    """What each label is about, as one number that depends on its rows alone; its value; and its rater."""
    marks = np.sin(labels.rows + 0.5)
    return list(zip((labels.design @ marks).round(12).tolist(), labels.values.tolist(), labels.raters, strict=True))


def _cross_fitted(binding: Binding, own: Labels) -> tuple[np.ndarray, float]:
    table, belief = binding.problem, binding.belief
    names = list(table.feature_names)
    folds = folds_of(table.row_state, own.rows[own.rows >= 0], FOLDS)
    item_folds = np.where(own.rows >= 0, folds[own.rows], -1)
    probe = np.flatnonzero(table.row_state % (1 + table.n_rows // SAMPLE) == 0)[:SAMPLE]
    _, probe_groups, sizes = np.unique(table.row_state[probe], return_inverse=True, return_counts=True)
    rewards = np.empty(table.n_rows)
    contrasts = np.empty((FOLDS, len(probe)))
    for fold in range(FOLDS):
        fitted = refit(belief, np.flatnonzero(abs(own.design) @ (item_folds == fold) == 0))
        rows = np.flatnonzero(folds == fold)
        probed = fitted.rewards(names, table.features[probe])
        # Every fold's rewards get the same mean, since one group may hold rows of several.
        rewards[rows] = fitted.rewards(names, table.features[rows]) - probed.mean()
        contrasts[fold] = probed - (np.bincount(probe_groups, probed) / sizes)[probe_groups]
    rewards += (table.features[probe] @ belief.mean).mean()
    contrasts /= np.maximum(np.linalg.norm(contrasts, axis=1, keepdims=True), 1e-300)
    accident = (FOLDS - 1) * contrasts.var(axis=0).sum()  # The jackknife's estimate
    return rewards, float(min(accident, 1))
