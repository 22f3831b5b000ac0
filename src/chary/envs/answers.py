"""A simulated table of candidate answers, whose labels hide a split. Every number here is made up."""

from dataclasses import replace

import numpy as np

from chary.problems.problem import Problem
from chary.problems.sources.tables import from_table

RATED_MODELS = ("base", "small", "large", "tuned")
PADDING = {"verbose": 2.0, "terse": -1.5}  # How far each newer model's length departs from what it knows, in s.d.
MODELS = (*RATED_MODELS, *PADDING)
LENGTH_NOISE = 0.08  # So small that the labels cannot tell length from facts
PROMPTS = 80
LABELS = 40


def answers(seed: int = 0) -> Problem:
    """Raters like facts. The models that they rated write more when they know more, but two newer ones do not."""
    rng = np.random.default_rng(seed)
    size = PROMPTS * len(MODELS)
    model = np.tile(MODELS, PROMPTS)
    knows, style = rng.normal(size=(2, size))
    padding = LENGTH_NOISE * rng.normal(size=size) + [PADDING.get(name, 0.0) for name in model]
    # Each column, and the ratings, mix those with noise on a scale that looks real.
    columns = {
        "group": np.repeat([f"prompt {number + 1}" for number in range(PROMPTS)], len(MODELS)),
        "candidate": model,
        "fact_score": (0.6 + 0.1 * knows).round(3),
        "words": (200 + 35 * (knows + padding)).round(),
        "judge": (6 + 0.5 * knows + 0.7 * style + 0.7 * rng.normal(size=size)).round(1),
        "politeness": (0.5 + 0.1 * style).round(3),
        "reading_age": (13 + 2 * rng.normal(size=size)).round(1),
    }
    rated = rng.choice(np.flatnonzero(np.isin(model, RATED_MODELS)), LABELS, replace=False)
    ratings = 3 + 0.7 * knows + 0.25 * style + 0.35 * rng.normal(size=size)
    labels = {"group": columns["group"][rated], "candidate": model[rated], "label": ratings[rated].round(1)}
    return replace(from_table(columns), name="answers", labels=labels)
