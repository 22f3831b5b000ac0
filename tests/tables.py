"""Small tables of candidates for tests."""

import numpy as np
import pandas as pd


def candidates(groups, size, seed=0, features=("judge", "style")):
    """Standard normal features."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(groups * size, len(features))), columns=features)
    table.insert(0, "group", table.index // size)
    table.insert(1, "candidate", table.index % size)
    return table


def rated(table, values, count=None, seed=0):
    """Labels for a random part of the table, or for all of it."""
    labels = table[["group", "candidate"]].assign(label=values)
    return labels if count is None else labels.sample(count, random_state=seed)


def noise(table, spread=1.0, seed=99):
    return spread * np.random.default_rng(seed).normal(size=len(table))


def gain_of(plan, truth):
    truth = np.asarray(truth)
    return truth[plan.policies[0].rows].mean() - truth.mean()
