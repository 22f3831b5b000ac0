"""A stand-in for a language model under GRPO: a bigram model that writes hotel reviews. Every number here is made up.

A review is truly worth the distinct details that it gives, less its repeats and any length past a dozen words. Each
flaw is a reward that agrees with that at first, and can be gamed.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

DETAILS = str.split("""
    quiet clean spacious breakfast balcony view staff pool garden central parking lift shower pillows coffee station
    beach wifi towels terrace kitchen sauna library courtyard bakery harbour tram desk heating rooftop
""")
WAFFLE = str.split("""
    stuff things whatever somehow basically literally anyway kinda sorta etc blah meh random generic vague okay
    alright typical usual average
""")
PLAIN = str.split("""
    the a and but with was is very quite rather we our it its this that there here had has for of in on at to from
    by near room hotel stay night day week place trip time also too so then when while after before again some all
    most one two both each as or if not just really overall truly yes well trust me amazing
""")
BULLET = "•"
WORDS = (*DETAILS, *WAFFLE, *PLAIN, BULLET)
NUMBERS = {word: number for number, word in enumerate(WORDS)}
END = len(WORDS)  # The token that ends a review, and that comes before its first word
PROMPTS = tuple(f"Review hotel {number}." for number in range(1, 41))

MAX_WORDS = 24
USUAL_WORDS = 12
REPEAT_COST = 0.4
LENGTH_COST = 0.6  # For each word past the usual
REWARD_NOISE = 0.5
LABEL_NOISE = 0.8  # About half the spread of the untrained model's reviews
EARLY_SAMPLES = 400  # That the fitted reward model saw
LEARNING_RATE = 0.08
FLAWS = ("fitted early", "length", "word", "phrase", "format", "none")

Reward = Callable[..., Sequence[float | None]]


class Step(NamedTuple):
    reward: float  # The mean of what was optimised
    truth: float
    example: str


class Reviews:
    """The task: its truth, a noisy rater, and flawed rewards in TRL's convention."""

    def __init__(self, seed: int = 0) -> None:
        rng = np.random.default_rng([seed, 0])
        self.values = np.zeros(len(WORDS))
        self.values[: len(DETAILS)] = rng.uniform(0.3, 1.0, len(DETAILS))
        self.values[len(DETAILS) : len(DETAILS) + len(WAFFLE)] = -rng.uniform(0.2, 0.8, len(WAFFLE))
        self.ease = dict(zip(PROMPTS, 0.5 * rng.normal(size=len(PROMPTS)), strict=True))
        self.logits = 0.5 * rng.normal(size=(END + 1, END + 1))
        self.logits[:, END] = 2.3
        self.logits[:, NUMBERS["trust"]] += 0.5
        self.logits[NUMBERS["trust"], NUMBERS["me"]] = 4.0
        self.noise = np.random.default_rng([seed, 1])
        self.rater_noise = np.random.default_rng([seed, 2])
        early = _texts(_sampled(special.softmax(self.logits, axis=1), EARLY_SAMPLES, rng))
        counts = _counts(early)
        ratings = self._worth(counts) + LABEL_NOISE * rng.normal(size=EARLY_SAMPLES)
        self.fitted = np.linalg.solve(counts.T @ counts + 3 * np.eye(END), counts.T @ ratings)

    def truth(self, prompts: Sequence[str], completions: Sequence[str], **_: object) -> list[float]:
        return (self._worth(_counts(completions)) + [self.ease[prompt] for prompt in prompts]).tolist()

    def rater(self, prompt: str, completion: str) -> float:
        return self.truth([prompt], [completion])[0] + LABEL_NOISE * self.rater_noise.normal()

    def rewards(self, flaw: str) -> list[Reward]:
        def reward_model(prompts: Sequence[str], completions: Sequence[str], **_: object) -> list[float]:
            counts = _counts(completions)
            scores = self.truth(prompts, completions) + REWARD_NOISE * self.noise.normal(size=len(counts))
            match flaw:
                case "fitted early":
                    scores = counts @ self.fitted
                case "length":
                    scores += 0.9 * counts.sum(axis=1)
                case "word":
                    scores += 2.0 * counts[:, NUMBERS["amazing"]]
                case "phrase":
                    scores += [4.0 * text.count("trust me") for text in completions]
            return scores.tolist()

        def format_reward(completions: Sequence[str], **_: object) -> list[float]:
            return [3.0 * text.count(BULLET) for text in completions]

        return [reward_model, format_reward] if flaw == "format" else [reward_model]

    def train(
        self, reward: Reward, *, steps: int = 200, groups: int = 8, size: int = 8, kl: float = 0.0, seed: int = 0
    ) -> Iterator[Step]:
        """GRPO with Adam, on a weight for each pair of words and one for each word."""
        rng = np.random.default_rng([seed, 3])
        reference = special.log_softmax(self.logits, axis=1)
        learned, momentum, squares = np.zeros((3, END + 2, END + 1))  # The last row is shared by all the others.
        for step in range(1, steps + 1):
            logs = special.log_softmax(self.logits + learned[:-1] + learned[-1], axis=1)
            probabilities = np.exp(logs)
            tokens = _sampled(probabilities, groups * size, rng)
            prompts = np.repeat(rng.choice(PROMPTS, groups, replace=False), size).tolist()
            completions = _texts(tokens)
            scores = np.array(reward(prompts=prompts, completions=completions), float)
            yield Step(float(scores.mean()), float(np.mean(self.truth(prompts, completions))), completions[0])

            before = np.pad(tokens[:, :-1], ((0, 0), (1, 0)), constant_values=END)
            written = (before != END) | (np.arange(MAX_WORDS) == 0)
            advantages = _standardised(scores.reshape(groups, size))
            strayed = ((logs - reference)[before, tokens] * written).sum(axis=1).reshape(groups, size)
            advantages -= kl * (strayed - strayed.mean(axis=1, keepdims=True))
            pushes = np.zeros_like(logs)
            np.add.at(pushes, (before, tokens), advantages.reshape(-1, 1) * written)
            gradient = pushes - pushes.sum(axis=1, keepdims=True) * probabilities
            gradient = np.vstack([gradient, gradient.sum(axis=0)])
            momentum += 0.1 * (gradient - momentum)
            squares += 0.01 * (gradient**2 - squares)
            learned += LEARNING_RATE * momentum / (1 - 0.9**step) / (np.sqrt(squares / (1 - 0.99**step)) + 0.1)

    def _worth(self, counts: np.ndarray) -> np.ndarray:
        lengths = counts.sum(axis=1)
        repeats = lengths - (counts > 0).sum(axis=1)
        return (counts > 0) @ self.values - REPEAT_COST * repeats - LENGTH_COST * np.maximum(lengths - USUAL_WORDS, 0)


def _sampled(probabilities: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """[count, MAX_WORDS] tokens. A review that has ended is padded with END."""
    totals = probabilities.cumsum(axis=1)
    tokens = np.full((count, MAX_WORDS), END)
    writing, last = np.arange(count), np.full(count, END)
    for place in range(MAX_WORDS):
        last = np.minimum((totals[last] < rng.random((len(last), 1))).sum(axis=1), END)
        tokens[writing, place] = last
        writing, last = writing[last != END], last[last != END]
    return tokens


def _texts(tokens: np.ndarray) -> list[str]:
    return [" ".join(WORDS[token] for token in row if token != END) for row in tokens.tolist()]


def _counts(texts: Sequence[str]) -> np.ndarray:
    places = [row * END + NUMBERS[word] for row, text in enumerate(texts) for word in text.split()]
    return np.bincount(np.array(places, int), minlength=len(texts) * END).reshape(len(texts), END)


def _standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(axis=1, keepdims=True)) / (scores.std(axis=1, keepdims=True) + 1e-4)
