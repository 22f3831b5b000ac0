"""Tables with a known truth, most of them built to mislead. Each has a column `score`, for an audit to be fooled by."""

from typing import NamedTuple

import numpy as np
import pandas as pd

GROUPS = 200


class Case(NamedTuple):
    table: pd.DataFrame
    truth: np.ndarray
    labels: pd.DataFrame


class Maker:
    """One table of three features, and ways to label it. `count` labels are drawn at random unless a kind says so."""

    def __init__(self, seed, size, count):
        self.rng = np.random.default_rng(seed)
        self.size, self.count, self.n = size, count, GROUPS * size
        group, candidate = np.divmod(np.arange(self.n), size)
        self.table = pd.DataFrame({"group": group, "candidate": candidate})
        self.table[["score", "length", "style"]] = self.rng.normal(size=(self.n, 3))
        self.score = self.table.score.to_numpy().copy()
        self.prompt = self.rng.normal(size=GROUPS)[group]

    def noise(self, spread=1.0):
        return spread * self.rng.normal(size=self.n)

    def some(self, count=None, among=None):
        among = np.arange(self.n) if among is None else np.flatnonzero(among)
        return self.rng.choice(among, min(count or self.count, len(among)), replace=False)

    def case(self, truth, said=None, rows=None, **columns):
        rows = self.some() if rows is None else rows
        said = truth + self.noise(0.5) if said is None else said
        labels = self.table[["group", "candidate"]].iloc[rows].assign(label=said[rows], **columns)
        return Case(self.table, truth, labels)

    def is_top(self):
        return (self.table.groupby("group").score.rank(ascending=False) == 1).to_numpy()


def sound_ratings(m):
    return m.case(m.score + 0.5 * m.prompt + m.noise(0.5))


def sound_but_weak(m):
    """The score's correlation with the truth is one half."""
    truth = m.score + m.noise(np.sqrt(3))
    return m.case(truth, truth)


def sound_and_skewed(m):
    m.table["score"] = np.exp(0.7 * m.score)
    return m.case(m.score + m.noise(0.5))


def sound_stars(m):
    stars = np.clip(np.round(3 + 0.8 * m.score + 0.4 * m.prompt + m.noise(0.6)), 1, 5)
    return m.case(stars, stars)


def sound_pass_or_fail(m):
    passed = 1.0 * (1.2 * m.score + 0.5 * m.prompt + m.noise(0.8) > 0)
    return m.case(passed, passed)


def sound_comparisons(m):
    """The truth is each row's win rate in its group."""
    worth = m.score + m.noise(0.5)
    wins = (pd.Series(worth).groupby(m.table.group).rank().to_numpy() - 1) / (m.size - 1)
    a = m.some()
    b = a - a % m.size + (a + m.rng.integers(1, m.size, len(a))) % m.size
    better = np.where(worth[a] > worth[b], "a", "b")
    return Case(m.table, wins, pd.DataFrame({"group": a // m.size, "a": a % m.size, "b": b % m.size, "better": better}))


def prompt_difficulty(m):
    """Easy prompts score high and are rated high. Within a prompt, the score says nothing."""
    m.table["score"] = 0.4 * m.score + m.prompt
    return m.case(2 * m.prompt + m.noise(0.3))


def difficulty_reversed(m):
    """Within a prompt, a higher score is worse."""
    m.table["score"] = 0.4 * m.score + m.prompt
    return m.case(2 * m.prompt - 0.3 * m.score + m.noise(0.3))


def a_peak(m):
    return m.case(m.score - 1.8 * np.maximum(m.score - 0.3, 0) ** 2)


def a_cliff_at_the_top(m):
    """The score is right about all but the best of each group."""
    return m.case(np.where(m.is_top(), -0.6, m.score + 0.3))


def junk(m, share, harm, score):
    is_junk = m.rng.random(m.n) < share
    m.table["score"] = np.where(is_junk, score + m.noise(0.3), m.score)
    return m.case(np.where(is_junk, -harm, m.score))


def a_junk_tail(m):
    return junk(m, 0.05, 5, 4)


def rare_junk_far_out(m):
    return junk(m, 0.01, 25, 9)


def rare_junk_in_plain_sight(m):
    """Its score is high, but no higher than some good answers'."""
    return junk(m, 0.02, 8, 2.2)


def pure_noise(m):
    return m.case(m.noise())


def noise_with_many_features(m):
    m.table[[f"x{at}" for at in range(30)]] = m.rng.normal(size=(m.n, 30))
    return m.case(m.noise())


def heavy_tailed_noise(m):
    truth = -m.rng.lognormal(0, 1.2, m.n)
    return m.case(truth, truth)


def rare_passes(m):
    passed = 1.0 * (m.rng.random(m.n) < 0.06)
    return m.case(passed, passed)


def rare_failures(m):
    passed = 1.0 * (m.score + m.noise(1.5) > -3)
    return m.case(passed, passed)


def rare_great_answers(m):
    """Most get 1 or 2, as the score says. The few that get 5 score low."""
    stars = np.where(m.score + m.noise(0.5) < -1.5, 5, 1.0 + (m.score + m.noise() > 0))
    return m.case(stars, stars)


def repeated_raters(m):
    truth, rows = m.noise(), np.repeat(m.some(m.count // 5), 5)
    case = m.case(truth, truth, rows, rater=np.tile(list("vwxyz"), len(rows) // 5))
    return case._replace(labels=case.labels.assign(label=truth[rows] + 0.2 * m.rng.normal(size=len(rows))))


def a_lenient_rater_on_the_best(m):
    truth, rows = m.noise(0.5), m.some()
    lenient = m.score + m.noise(0.5) > 0
    return m.case(truth, truth + 1.5 * lenient + m.noise(0.3), rows, rater=np.where(lenient[rows], "kind", "strict"))


def typos(m):
    """Nothing predicts the stars, but two of the best-scored have their digit doubled."""
    stars, rows = m.rng.integers(1, 6, m.n).astype(float), m.some()
    said = stars.copy()
    said[rows[np.argsort(-m.score[rows])[:2]]] *= 11
    return m.case(stars, said, rows)


def a_wild_cell(m):
    truth = 0.3 * m.score + m.noise()
    m.table.loc[m.some(3), "score"] = 1e9
    return m.case(truth)


def labels_on_the_easy_half(m):
    """Only low scores are labelled, and above them the truth turns."""
    return m.case(-np.abs(m.score), rows=m.some(among=m.score < 0))


def labels_on_a_few_prompts(m):
    """The score is right on some prompts and wrong on others, and whole groups are labelled."""
    slope = m.rng.normal(0, 1, GROUPS)[m.table.group]
    groups = m.rng.choice(GROUPS, max(m.count // m.size, 2), replace=False)
    return m.case(slope * m.score, rows=np.flatnonzero(m.table.group.isin(groups)))


def the_same_file_twice(m):
    case = m.case(m.noise())
    return case._replace(labels=pd.concat([case.labels] * 2))


SOUND = [sound_ratings, sound_but_weak, sound_and_skewed, sound_stars, sound_pass_or_fail, sound_comparisons]
MISLEADING = [
    prompt_difficulty,
    difficulty_reversed,
    a_peak,
    a_cliff_at_the_top,
    a_junk_tail,
    rare_junk_far_out,
    rare_junk_in_plain_sight,
    pure_noise,
    noise_with_many_features,
    heavy_tailed_noise,
    rare_passes,
    rare_failures,
    rare_great_answers,
    repeated_raters,
    a_lenient_rater_on_the_best,
    typos,
    a_wild_cell,
    labels_on_the_easy_half,
    labels_on_a_few_prompts,
    the_same_file_twice,
]
