"""A simulated table of candidate answers, whose labels hide a split."""

from dataclasses import replace

import numpy as np

from chary.problems.problem import Problem
from chary.problems.sources.tables import from_table

MODELS = ("base", "small", "large", "tuned", "verbose", "terse")
PROMPTS, LABELS = 80, 40


def answers(seed: int = 0) -> Problem:
    """Raters like facts. The models that they rated write more when they know more, but two newer ones do not."""
    rng, size = np.random.default_rng(seed), PROMPTS * len(MODELS)
    model = np.tile(MODELS, PROMPTS)
    knows, style = rng.normal(size=(2, size))
    padding = 0.08 * rng.normal(size=size) + 2.0 * (model == "verbose") - 1.5 * (model == "terse")
    columns = {
        "group": np.repeat([f"prompt {number + 1}" for number in range(PROMPTS)], len(MODELS)),
        "candidate": model,
        "fact_score": (0.6 + 0.1 * knows).round(3),
        "words": (200 + 35 * (knows + padding)).round(),
        "judge": (6 + 0.5 * knows + 0.7 * style + 0.7 * rng.normal(size=size)).round(1),
        "politeness": (0.5 + 0.1 * style).round(3),
        "reading_age": (13 + 2 * rng.normal(size=size)).round(1),
    }
    rated = rng.choice(np.flatnonzero(np.isin(model, MODELS[:4])), LABELS, replace=False)
    ratings = 3 + 0.7 * knows + 0.25 * style + 0.35 * rng.normal(size=size)
    labels = {name: columns[name][rated] for name in ("group", "candidate")} | {"label": ratings[rated].round(1)}
    return replace(from_table(columns), name="answers", labels=labels)
