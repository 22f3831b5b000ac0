"""A guess at every row's label, made without the labels of its own group. It only ever narrows an interval."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from scipy import sparse

from chary.evidence.samples import Sample

FOLDS = 10
RIDGES = np.geomspace(0.01, 300, 12)  # For each block of covariates, whose variances sum to 1
MAX_LABELS = 2000  # More would hardly improve the guess.
MIN_LABELS = 8  # With fewer, the guess is their mean.
Block: TypeAlias = np.ndarray | sparse.csr_array


def folds_of(groups: np.ndarray, labelled: np.ndarray, count: int) -> np.ndarray:
    """[N]: a fold for each row. A group stays whole, and the groups of the `labelled` rows are dealt out evenly.

    Where those groups are fewer than the folds, rows are dealt out instead.
    """
    units = groups if len(np.unique(groups[labelled])) >= count else np.arange(len(groups))
    is_labelled = np.zeros(units.max() + 1, bool)
    is_labelled[units[labelled]] = True
    shuffled = np.random.default_rng(0).permutation(len(is_labelled))
    folds = np.empty(len(is_labelled), np.int8)
    folds[np.concatenate([shuffled[is_labelled[shuffled]], shuffled[~is_labelled[shuffled]]])] = (
        np.arange(len(folds)) % count
    )
    return folds[units]


def cross_fitted(blocks: Sequence[Block], groups: np.ndarray, sample: Sample) -> np.ndarray:
    """[N]: ridge regression on blocks [N,D] of covariates, each of which starts with an equal say."""
    if len(sample.rows) < MIN_LABELS:
        return np.full(len(groups), sample.values.mean() if len(sample.rows) else np.nan)
    folds = folds_of(groups, sample.rows, FOLDS)
    sample = sample.take(np.random.default_rng(0).permutation(len(sample.rows))[:MAX_LABELS])
    labelled = [block[sample.rows] for block in blocks]
    labelled = [part.toarray() if sparse.issparse(part) else part for part in labelled]
    scales = [_scales(part, indicators=sparse.issparse(block)) for part, block in zip(labelled, blocks, strict=True)]
    x = np.hstack(labelled) * np.concatenate(scales)
    centre = x.mean(axis=0)
    axes = np.linalg.qr((x - centre).T)[0] if x.shape[1] > len(x) else np.eye(x.shape[1])
    x = (x - centre) @ axes
    fits = [_ridge(x[train], sample.values[train]) for train in folds[sample.rows] != np.arange(FOLDS)[:, None]]
    weights = axes @ np.column_stack([slopes for slopes, _ in fits])
    predictions = (np.array([level for _, level in fits]) - centre @ weights)[folds]
    by_block = np.split(weights, np.cumsum([len(scale) for scale in scales])[:-1])
    for block, scale, part in zip(blocks, scales, by_block, strict=True):
        predictions += np.take_along_axis(block @ (part * scale[:, None]), folds[:, None], axis=1)[:, 0]
    return np.clip(predictions, sample.values.min(), sample.values.max())


def _scales(x: np.ndarray, *, indicators: bool) -> np.ndarray:
    """Factors that give a block a total variance of 1. Indicators keep their own units, so rare ones say little."""
    if indicators:
        return np.ones(x.shape[1])
    spreads = x.std(axis=0)
    varies = spreads > 1e-12 * np.abs(x).max(axis=0, initial=0)
    return varies / np.where(varies, spreads, 1) / np.sqrt(max(varies.sum(), 1))


def _ridge(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Slopes and an intercept, averaged over the ridges by their marginal likelihood."""
    if len(y) < 2 or not np.ptp(y):
        return np.zeros(x.shape[1]), float(y.mean()) if len(y) else 0.0
    centre = x.mean(axis=0)
    x, level = x - centre, y.mean()
    spectrum, axes = np.linalg.eigh(x.T @ x)
    pull = (y - level) @ x @ axes
    precision = np.maximum(spectrum, 0) + RIDGES[:, None]
    squares = np.sum((y - level) ** 2)
    left = np.maximum(squares - (pull**2 / precision).sum(axis=1), 1e-12 * squares)
    fits = -((len(y) - 1) * np.log(left) + np.log(precision / RIDGES[:, None]).sum(axis=1)) / 2
    shares = np.exp(fits - fits.max())
    slopes = axes @ (shares @ (pull / precision)) / shares.sum()
    return slopes, float(level - centre @ slopes)
