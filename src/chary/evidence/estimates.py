"""The value of each policy, and of any difference between them, with intervals.

    value = Σ π·m over all rows + Σ w·(y − m) over the labelled ones,  with w ∝ π / p and Σ w = 1

This is the model-assisted, or prediction-powered, estimator (Särndal, Swensson and Wretman, 1992). The error counts
the groups as a sample too, so an interval is about prompts like these, and not only these.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from chary.evidence.samples import Sample

MIN_EFFECTIVE = 2  # Labels where a policy goes. With fewer, its interval is endless.
MIN_GROUPS = 5  # Fewer groups than this are the whole population of interest, and no sample of one.
ROUNDING = 1e-13  # Of the largest label. Labels that differ by less give no sign of how far the others may.
SIMULATIONS = 4000  # Of the largest of several correlated errors: its 5% point is then right to about 0.03.


class Interval(NamedTuple):
    value: float
    error: float  # The standard error; infinite where the labels cannot give one
    freedom: float

    def margin(self, tail: float) -> float:
        """How far the truth may lie to one side, but with probability `tail`."""
        return -special.stdtrit(self.freedom, tail) * self.error if np.isfinite(self.error) else np.inf


class Estimates:
    """Of P policies.

    Args:
        policies: [P,N].
        groups: [N].
        sample: The labels that measure.
        predictions: [N], each made without its own group's labels.
        inflation: A multiple of every variance.
    """

    def __init__(
        self,
        policies: sparse.csr_array,
        groups: np.ndarray,
        sample: Sample,
        predictions: np.ndarray,
        inflation: float = 1.0,
    ) -> None:
        self.inflation = inflation
        self.varied = bool(len(sample.values) and np.ptp(sample.values) > ROUNDING * np.abs(sample.values).max())
        self.residuals = sample.values - predictions[sample.rows]
        weights = policies[:, sample.rows].toarray() * sample.weights
        self.weights = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)  # [P,n]
        self.effective = _ratio(self.weights.sum(axis=1), np.sum(self.weights**2, axis=1))  # [P]: Kish's count
        predicted = policies @ predictions
        corrections = self.weights @ self.residuals
        self.values = predicted + corrections

        n_groups = int(groups.max()) + 1
        grouped = n_groups >= MIN_GROUPS
        units = groups if grouped else np.arange(len(groups))
        membership = sparse.csr_array((np.ones(len(units)), units, np.arange(len(units) + 1)))
        labelled = membership[sample.rows]
        # Each unit's share of each estimate's error: first through its predictions, then through its labels
        deviations = policies.copy()
        deviations.data *= (predictions[policies.indices] - np.repeat(predicted, np.diff(policies.indptr))) * grouped
        from_model = deviations @ membership
        whole = from_model + sparse.csr_array(self.weights * (self.residuals - corrections[:, None])) @ labelled
        self.n_units = len(np.unique(units[sample.rows]))
        self.observed = (whole @ whole.T).toarray() * self.n_units / max(self.n_units - 1, 1)

        # Few and skewed labels can look steadier than they are. So the spread of all the residuals sets a floor.
        within, between = _variance_components(self.residuals, units[sample.rows])
        by_unit = sparse.csr_array(self.weights) @ labelled
        self.effective_units = _ratio(by_unit.sum(axis=1), by_unit.power(2).sum(axis=1))  # [P]
        self.floor = (from_model @ from_model.T + between * by_unit @ by_unit.T).toarray()
        self.floor += within * self.weights @ self.weights.T

    def of(self, contrast: np.ndarray) -> Interval:
        """A weighted sum [P] of the policies' values."""
        used = np.flatnonzero(contrast)
        contrast = contrast[used]
        value = float(contrast @ self.values[used])
        main = used[np.abs(contrast) >= np.abs(contrast).max(initial=0) / 2]
        least = self.effective[main].min(initial=np.inf)
        if least < MIN_EFFECTIVE - 1e-9 or self.n_units < 2 or not self.varied or not self.effective[used].all():
            return Interval(value, np.inf, 1.0)
        variance = max(contrast @ matrix[np.ix_(used, used)] @ contrast for matrix in (self.observed, self.floor))
        freedom = max(self.effective_units[main].min(initial=self.n_units), MIN_EFFECTIVE) - 1
        return Interval(value, float(np.sqrt(max(variance, 0) * self.inflation)), freedom)

    def of_policy(self, policy: int) -> Interval:
        return self.of(np.eye(1, len(self.values), policy)[0])

    def unseen_harm(self, policy: int, worst: float) -> float:
        """How far a policy's value would drop if its next label fell as far short as the `worst` residual so far.

        A rare disaster is missing from most small samples, whose spread then gives no sign of it.
        """
        surprise = self.weights[policy] @ self.residuals - worst
        return float(max(surprise, 0) / (self.effective[policy] + 1))

    def falls(self, tail: float) -> bool:
        """Whether some policy is surely better than the last. The test allows for having looked at them all."""
        count = len(self.values)
        contrasts = np.eye(count)[:-1] - np.eye(count)[-1]
        drops = [self.of(contrast) for contrast in contrasts]
        usable = [0 < drop.error < np.inf for drop in drops]
        if not any(usable):
            return False
        covariance = contrasts[usable] @ (self.observed + self.floor) @ contrasts[usable].T
        spectrum, axes = np.linalg.eigh(covariance)
        errors = np.random.default_rng(0).normal(size=(SIMULATIONS, len(axes))) @ (axes * np.sqrt(np.abs(spectrum))).T
        largest = np.quantile((errors / np.sqrt(np.diag(covariance))).max(axis=1), 1 - tail)
        return any(drop.value > drop.margin(special.ndtr(-largest)) for drop in drops)


def _variance_components(values: np.ndarray, units: np.ndarray) -> tuple[float, float]:
    """The variance within units and between them, by one-way analysis of variance."""
    if len(values) < 2:
        return 0.0, 0.0
    total = float(values.var(ddof=1))
    _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
    freedom = len(values) - len(sizes)
    squares = np.sum((values - (np.bincount(unit, values) / sizes)[unit]) ** 2)
    within = min((squares + 2 * total) / (freedom + 2), total)  # Two pairs' worth of doubt that units matter at all
    return float(within), total - float(within)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.inf)
