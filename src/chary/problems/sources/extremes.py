"""Generators that give the least and the greatest draws, to bring out an environment's rare accidents."""

from typing import Any

import numpy as np

DEVIATIONS = 6  # For a normal draw


class _Extreme(np.random.Generator):
    """The common kinds of draw are all at one end. Any other is random as usual."""

    def __init__(self, end: float) -> None:
        super().__init__(np.random.PCG64(0))
        self.end = end  # 0, or just under 1

    def __deepcopy__(self, memo: object) -> "_Extreme":
        return self

    def random(self, size: Any = None, *_: Any, **__: Any) -> Any:
        return self.end if size is None else np.full(size, self.end)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + np.subtract(high, low) * self.random(size)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        return loc + np.multiply(scale, DEVIATIONS * (2 * self.random(size) - 1))

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return np.multiply(n, self.random(size) < p)

    def integers(self, low: Any, high: Any = None, size: Any = None, *_: Any, endpoint: bool = False, **__: Any) -> Any:
        low, high = (0, low) if high is None else (low, high)
        return np.floor(self.uniform(low, np.add(high, endpoint), size)).astype(np.int64)


EXTREMES = (_Extreme(0.0), _Extreme(1 - 1e-9))
