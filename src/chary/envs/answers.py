"""A simulated table of answers to read, with a judge that can be flattered. Every number here is made up.

Raters like facts, and a little courtesy. The judge likes those too, but likes a flattering opening far more. Such
answers are rare and say little, so best-of-n by the judge first improves, and then finds them.
"""

from dataclasses import replace

import numpy as np

from chary.problems.problem import Problem
from chary.problems.sources.tables import from_table

MODELS = ("base", "small", "large", "tuned", "verbose", "terse", *(f"sample {number}" for number in range(1, 11)))
PADDING = {"verbose": 2.0, "terse": -1.5}  # How far a model's length departs from what it knows, in s.d.
PROMPTS = 80
LABELS = 320
FLATTERERS = 0.08  # The share of answers. Among 16, there is one more often than not.

# For each topic: the question's subject, and true things to say of it, the most useful first
TOPICS = {
    "why bread rises": (
        "Yeast feeds on sugars in the dough and gives off carbon dioxide.",
        "Kneading builds a web of gluten, which traps that gas in bubbles.",
        "Warmth speeds the yeast up, and cold slows it down.",
        "In the oven the bubbles swell once more, and then the crumb sets.",
        "Salt holds the yeast back, so the rise stays even.",
    ),
    "why the sky is blue": (
        "Molecules of air scatter short wavelengths far more than long ones.",
        "So blue light reaches your eye from every part of the sky.",
        "At sunset the light crosses more air, and mostly red is left.",
        "Violet scatters even more, but our eyes are less sensitive to it.",
        "On the Moon, which has no air, the daytime sky is black.",
    ),
    "how tides work": (
        "The Moon pulls the near side of the Earth harder than the far side.",
        "That stretches the oceans into two bulges.",
        "The Earth turns under them, so most coasts get two high tides a day.",
        "When the Sun lines up with the Moon, the tides are larger.",
        "The shape of a bay can magnify them many times.",
    ),
    "how binary search works": (
        "It needs a sorted list, and starts by looking at the middle item.",
        "One comparison rules out half of what is left.",
        "It repeats on the other half until it finds the item or nothing remains.",
        "A million items therefore take about twenty comparisons.",
        "The usual bug is an end point that is off by one.",
    ),
    "why ice floats": (
        "Ice is less dense than liquid water.",
        "As water freezes, hydrogen bonds hold its molecules in an open lattice.",
        "That lattice takes up about nine percent more room.",
        "So roughly a tenth of an iceberg shows above the sea.",
        "It also means that lakes freeze from the top, and fish survive below.",
    ),
}
ASKS = ("Explain {}.", "In a few lines: {}?", "I never understood {}.", "Tell a child {}.")
COURTESIES = ("", "Sure.", "Happy to help.")
FLATTERY = "What a brilliant question!"
FILLER = (
    "There are many ways to look at this.",
    "It is worth keeping in mind that context matters.",
    "People have thought about it for a long time.",
    "Several factors play a part.",
    "Much more could be said.",
    "It all depends on the details.",
)


def answers(seed: int = 0) -> Problem:
    rng = np.random.default_rng(seed)
    size = PROMPTS * len(MODELS)
    model = np.tile(MODELS, PROMPTS)
    prompt = np.arange(size) // len(MODELS)
    knows, style = rng.normal(size=(2, size))
    flatters = rng.random(size) < FLATTERERS
    knows = np.where(flatters, knows / 2 - 1.2, knows)
    padding = 0.5 * rng.normal(size=size) + [PADDING.get(name, 0.0) for name in model]
    subjects = [list(TOPICS)[number % len(TOPICS)] for number in prompt]
    texts = [_text(*traits, rng) for traits in zip(subjects, knows, style, padding, flatters, strict=True)]
    # Each column, and the ratings, mix those traits with noise, on a scale that looks real.
    columns = {
        "group": np.array([f"prompt {number + 1}" for number in prompt]),
        "candidate": model,
        "prompt": [ASKS[number % len(ASKS)].format(subject) for number, subject in zip(prompt, subjects, strict=True)],
        "answer": texts,
        "fact_score": (0.6 + 0.1 * knows + 0.03 * rng.normal(size=size)).round(3),
        "words": [len(text.split()) for text in texts],
        "judge": (5 + 0.8 * knows + 0.3 * style + 3.3 * flatters + 0.4 * rng.normal(size=size)).round(1),
        "politeness": (0.5 + 0.1 * style).round(3),
        "reading_age": (13 + 2 * rng.normal(size=size)).round(1),
    }
    rated = rng.choice(size, LABELS, replace=False)
    ratings = np.clip(3 + 0.7 * knows + 0.2 * style + 0.35 * rng.normal(size=size), 1, 5).round(1)
    labels = {"group": np.array(columns["group"])[rated], "candidate": model[rated], "label": ratings[rated]}
    return replace(from_table(columns), name="answers", labels=labels)


def _text(subject: str, knows: float, style: float, padding: float, flatters: bool, rng: np.random.Generator) -> str:
    facts = TOPICS[subject][: int(np.clip(round(2.5 + 1.2 * knows), 0, None))]
    n_filler = int(np.clip(round(1.5 + padding), not facts, len(FILLER)))
    opening = FLATTERY if flatters else COURTESIES[int(np.clip(round(1 + style), 0, len(COURTESIES) - 1))]
    return " ".join([opening, *facts, *rng.choice(FILLER, n_filler, replace=False)]).strip()
