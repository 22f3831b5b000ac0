"""Labels that outlive the model that they were given on."""

from collections.abc import Iterator

import numpy as np

from chary.io.table import Table
from chary.problems.problem import Problem
from chary.rewards.label_rows import UNKNOWN, Label, Situation
from chary.rewards.labels import Kind, Labels

FORESEEN = 0.1  # The share of a new feature's variance that the old ones must explain: our own choice


class Carried(Table):
    """It stands among tables of labels. An item that the new model lacks is known by its old features alone."""

    def __init__(self, labels: Labels, feature_names: tuple[str, ...], *, same_names: bool) -> None:
        super().__init__("the earlier labels", {}, np.zeros(0, int))
        self.earlier = labels
        self.feature_names = feature_names
        self.same_names = same_names  # Whether a state's name still means that state

    def labels(self, problem: Problem, number: int, situations: list[Situation]) -> Iterator[Label]:
        """As `LabelTable.labels`."""
        old = self.earlier
        items = []
        for ids, values in zip(old.ids, self._features_in(problem), strict=True):
            row = problem.names.find_row(*ids) if ids and self.same_names else None
            if row is None:
                row = problem.n_rows + len(situations)
                situations.append(Situation(values, ""))
            items.append(row)
        design = old.design
        for at in range(len(old)):
            span = slice(*design.indptr[at : at + 2])
            yield Label(
                parts=[
                    (items[item], share) for item, share in zip(design.indices[span], design.data[span], strict=True)
                ],
                round=(number, old.rounds[at]),
                value=old.values[at],
                weight=old.weights[at],
                wording=old.wordings[at],
                kind=Kind.RATING if old.kinds[at] == Kind.BINARY else Kind(old.kinds[at]),
                rater=old.raters[at],
                probability=np.nan_to_num(old.probabilities[at], nan=UNKNOWN),
            )

    def _features_in(self, problem: Problem) -> np.ndarray:
        """A feature that is new takes the value that the others lead one to expect, or failing that its usual one."""
        names = problem.feature_names
        shared = [at for at, name in enumerate(names) if name in self.feature_names]
        known = self.earlier.features[:, [self.feature_names.index(names[at]) for at in shared]]
        everywhere = np.nan_to_num(problem.sample().matrix)
        inputs, given = (
            np.column_stack([np.ones(len(each)), each]) for each in (everywhere[:, shared], np.nan_to_num(known))
        )
        slopes = np.linalg.lstsq(inputs, everywhere)[0]
        is_foreseen = (inputs @ slopes).var(axis=0) > FORESEEN * everywhere.var(axis=0)
        values = np.where(is_foreseen, given @ slopes, np.median(everywhere, axis=0))
        values[:, shared] = known
        return values
