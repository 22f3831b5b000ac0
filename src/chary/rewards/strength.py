"""Learn how cautious to be, from a person's choices between sure gains and gambles."""

import numpy as np
from scipy import special

from chary.errors import InputError
from chary.io.reading import read_table
from chary.io.table import fold

FLOOR = 0.5  # A fitted strength is at least this share of the default: people understate how fragile their values are.
STRENGTHS = np.geomspace(1 / 30, 30, 61)  # Those tried, as multiples of the default
PRIOR_SPREAD = 2.0  # Of the log strength: a wide prior about the default
CONSISTENCIES = np.geomspace(1, 100, 9)  # From choosing almost at random to hardly ever erring


def fitted_strength(choices: object, scale: float) -> float:
    """The multiple of the default caution that best explains some choices, under a logistic model of choice.

    Args:
        choices: A table of `sure`, `low`, `high`, `chance` (the probability of high) and `chose` (sure or risky).
        scale: The default 1/β, in the same units of reward.
    """
    table = read_table(choices, ids=["chose"], expected=["sure"], name="the choices")
    sure, low, high, probability = map(table.numbers, ("sure", "low", "high", "chance"))
    chose = np.array([fold(word) for word in table.text("chose")], object)
    valid = np.isfinite(sure + low + high) & (probability >= 0) & (probability <= 1) & np.isin(chose, ("sure", "risky"))
    faulty = np.flatnonzero(~valid & (chose != ""))
    if len(faulty):
        raise InputError(
            f"{table.place(faulty[0])} needs numbers for sure, low and high, a chance from 0 to 1, and chose as sure "
            "or risky."
        )
    if not valid.any() or not scale:
        return 1.0
    outcomes = np.stack([low, high], axis=-1)[valid] - sure[valid, None]
    odds = np.stack([1 - probability, probability], axis=-1)[valid]
    rates = STRENGTHS[:, None] / scale
    worth = -special.logsumexp(-rates[..., None] * outcomes, b=odds, axis=-1) / rates
    stakes = np.maximum(np.abs(outcomes).max(axis=1), 1e-300)
    margins = worth * np.where(chose[valid] == "risky", 1, -1) / stakes
    fits = special.logsumexp([special.log_expit(margins * each).sum(axis=1) for each in CONSISTENCIES], axis=0)
    logs = np.log(STRENGTHS)
    return max(float(np.exp(special.softmax(fits - (logs / PRIOR_SPREAD) ** 2 / 2) @ logs)), FLOOR)
