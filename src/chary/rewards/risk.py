"""Risk measures: each turns the gains under K hypotheses into one number."""

from dataclasses import dataclass

import numpy as np

from chary.defaults import CVAR_TAIL
from chary.errors import number, one_of

KINDS = ("mean", "smooth", "cvar", "worst")


@dataclass(frozen=True)
class Caution:
    """The mean, the entropic risk ("smooth"), the conditional value at risk ("cvar"), or the worst case."""

    kind: str = "smooth"
    tail: float = CVAR_TAIL  # cvar: the share of the belief to average over, from the worst
    scale: float = 1.0  # smooth: 1/β, in units of reward

    def __post_init__(self) -> None:
        one_of("caution", self.kind, KINDS)
        number("tail", self.tail, 0, 1, above=True)

    def __call__(self, gains: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """[...]: the cautious value of gains [...,K]. No probability may be 0."""
        if self.kind == "mean" or (self.kind == "smooth" and not 0 < self.scale < np.inf):
            return gains @ probabilities
        if self.kind == "cvar":
            order = np.argsort(gains, axis=-1)
            taken = np.minimum(np.cumsum(probabilities[order], axis=-1), self.tail)
            return (np.take_along_axis(gains, order, -1) * np.diff(taken, prepend=0)).sum(-1) / self.tail
        least = gains.min(axis=-1)
        if self.kind == "worst":
            return least
        shortfall = least[..., None] - gains
        shortfall /= self.scale
        return least - self.scale * np.log(np.exp(shortfall, out=shortfall) @ probabilities)


def lower_bound(values: np.ndarray, probabilities: np.ndarray) -> float:
    """What the value is at least, with probability 0.95."""
    return float(np.quantile(values, 0.05, weights=probabilities, method="inverted_cdf"))
