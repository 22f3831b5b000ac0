"""Several opinions of one item: each rater's offset, how far they agree, and how much the repeats count for."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from chary.rewards.labels import Labels
from chary.rewards.outliers import wild_labels

OFFSET_PRIOR = 2.0  # A rater's offset is shrunk as if by this many ratings that show none.
MAX_AGREEMENT = 0.99  # So that ratings of different items still say a little about offsets
BACKFITS = 20  # Rounds of fitting the levels and the offsets in turn
CROWD = 5  # So many raters count as a sample of raters: our own choice.


@dataclass(frozen=True)
class Panel:
    """What the labels say of the raters."""

    offsets: dict[str, float]  # How much higher each rates than the others
    agreement: float | None  # The correlation of two opinions of one item, offsets aside; None if none was repeated


def panel(labels: Labels) -> Panel | None:
    """None where there is only one opinion of anything, from one rater."""
    names, offsets = _offsets(_tamed(labels))
    family = labels.take(np.flatnonzero((labels.rated == labels.mostly_rated) & (labels.weights > 0)))
    agreement = _agreement(opinions_of(corrected(family)), family.questions())
    if len(names) < 2 and agreement is None:
        return None
    return Panel(dict(zip(names, offsets.tolist(), strict=True)) if len(names) > 1 else {}, agreement)


def corrected(labels: Labels, levels: np.ndarray | None = None) -> Labels:
    """The labels with any wild rating held to the scale, and each rater's offset taken off.

    Given each label's level [L], such as its step, what differs between levels is never put down to their raters.
    """
    labels = _tamed(labels)
    rated = labels.rated
    if len(set(labels.raters[rated])) < 2:
        return labels
    shifts = np.zeros(len(labels))
    for _ in range(1 if levels is None else BACKFITS):
        trend = 0.0
        if levels is not None:
            totals = np.bincount(levels, rated * (labels.values - shifts))
            trend = (totals / np.maximum(np.bincount(levels, rated), 1))[levels]
        by_name = dict(zip(*_offsets(replace(labels, values=labels.values - trend)), strict=True))
        shifts = rated * [by_name.get(name, 0.0) for name in labels.raters]
    return replace(labels, values=labels.values - shifts)


def confounded(labels: Labels, levels: np.ndarray) -> bool:
    """Whether some levels [L] share no rater with the rest, and have too few for their offsets to average out."""
    names, rater = np.unique(labels.raters, return_inverse=True)
    links = sparse.csr_array((np.ones(len(rater)), (rater, levels)))
    count, part = csgraph.connected_components(links @ links.T, directed=False)
    return len(names) > 1 and count > 1 and np.bincount(part).min() < CROWD


def discounted_repeats(labels: Labels) -> Labels:
    """Five opinions of one item are not five items: they count as one if raters agree, and more only as they differ."""
    weights = labels.weights.copy()
    opinions = opinions_of(corrected(labels))
    for family in (labels.rated, ~labels.rated):
        at = np.flatnonzero(family & (weights > 0))
        questions = labels.take(at).questions()
        if (agreement := _agreement(opinions[at], questions)) is not None:
            weights[at] /= 1 + (np.bincount(questions)[questions] - 1) * agreement
    return replace(labels, weights=weights)


def consensus(labels: Labels) -> Labels:
    """The labels that count, with each rating replaced by the mean for its item, less the raters' offsets."""
    labels = corrected(labels.take(np.flatnonzero(labels.weights > 0)))
    rated = labels.rated
    items = labels.items[rated]
    weights = labels.weights[rated]
    values = labels.values.copy()
    values[rated] = np.bincount(items, weights * values[rated])[items] / np.bincount(items, weights)[items]
    return replace(labels, values=values)


def wild_among(labels: Labels) -> np.ndarray:
    """[L]: the ratings that are off their scale."""
    wild = np.zeros(len(labels), bool)
    wild[labels.rated] = wild_labels(labels.values[labels.rated])
    return wild


def _tamed(labels: Labels) -> Labels:
    ratings = labels.values[labels.rated]
    tame = ratings[~wild_labels(ratings)]
    if len(tame) == len(ratings):
        return labels
    return replace(labels, values=np.where(labels.rated, labels.values.clip(tame.min(), tame.max()), labels.values))


def opinions_of(labels: Labels) -> np.ndarray:
    """[L]: numbers that agree when the labels do. A comparison is signed by whether its earlier item won."""
    return labels.values * np.sign(labels.design.data[labels.design.indptr[:-1]])


def _agreement(opinions: np.ndarray, questions: np.ndarray) -> float | None:
    """The intraclass correlation."""
    sizes = np.bincount(questions)
    if len(sizes) == len(opinions):
        return None
    within = np.sum((opinions - (np.bincount(questions, opinions) / sizes)[questions]) ** 2) / (sizes - 1).sum()
    return float(max(1 - within / opinions.var(ddof=1), 0)) if np.ptp(opinions) else 1.0


def _offsets(labels: Labels) -> tuple[list[str], np.ndarray]:
    """Raters are compared mostly on the items that they share, and on others as far as items are alike."""
    labels = labels.take(np.flatnonzero(labels.rated & (labels.weights > 0)))
    names, rater = np.unique(labels.raters, return_inverse=True)
    offsets = np.zeros(len(names))
    if len(names) < 2:
        return names.tolist(), offsets
    items = labels.questions()
    sizes = np.bincount(items)
    shared = sparse.csr_array((np.ones(len(rater)), (items, rater)))
    counts = np.bincount(rater)
    values = labels.values - labels.values.mean()
    for _ in range(2):  # Agreement depends on the offsets, and they on it.
        agreement = min(_agreement(values - offsets[rater], items) or 0.0, MAX_AGREEMENT)
        pooling = agreement / (1 + (sizes - 1) * agreement)
        gram = sparse.diags_array(counts + OFFSET_PRIOR * (1 - agreement)) - (shared.T * pooling) @ shared
        pull = np.bincount(rater, values) - (pooling * np.bincount(items, values)) @ shared
        offsets = sparse.linalg.spsolve(sparse.csc_array(gram), pull)
    return names.tolist(), offsets - counts @ offsets / counts.sum()
