"""The public rating sets, split into groups to label and groups to score picks on."""

from pathlib import Path

import numpy as np
import pandas as pd

import chary

SETS = ("hanna", "summeval", "topicalchat")


class RatingSet:
    def __init__(self, folder, name):
        ids = {"group": str, "candidate": str}
        table = pd.read_csv(Path(folder, "tables", f"{name}.csv"), dtype=ids).drop(columns="text", errors="ignore")
        labels = pd.read_csv(Path(folder, "tables", f"{name}-labels.csv"), dtype=ids)
        frame = table.merge(labels, on=["group", "candidate"])
        frame = frame.iloc[np.argsort(pd.factorize(frame["group"])[0], kind="stable")]
        self.columns = {name: frame[name].to_numpy() for name in table.columns}
        self.problem = chary.from_table(self.columns)
        self.truth, self.x = frame["label"].to_numpy(), self.problem.features
        self.width = int(self.problem.sizes[0])
        quality = frame.groupby("candidate")["label"].mean().sort_values()
        third = round(len(quality) / 3)
        self.strong = frame["candidate"].isin(quality.index[-third:]).to_numpy()
        self.weak = frame["candidate"].isin(quality.index[:third]).to_numpy()

    def split(self, rng):
        """Which rows may be labelled, and the 40% of groups that are held out."""
        held = rng.permutation(self.problem.n_states) < 0.4 * self.problem.n_states
        return ~held[self.problem.row_state], held

    def labels(self, rows):
        return {key: self.columns[key][rows] for key in ("group", "candidate")} | {"label": self.truth[rows]}

    def best(self, scores):
        return scores.reshape(-1, self.width).argmax(axis=1) + self.problem.offsets[:-1]

    def score(self, rows, held):
        """0 for a random pick and 100 for the raters' best."""
        truth = self.truth.reshape(-1, self.width)[held]
        return 100 * (self.truth[rows][held].mean() - truth.mean()) / (truth.max(axis=1).mean() - truth.mean())


def interval(values, digits=1):
    """The mean, with its 95% interval."""
    return f"{np.mean(values):.{digits}f} ± {1.96 * np.std(values, ddof=1) / np.sqrt(len(values)):.{digits}f}"
