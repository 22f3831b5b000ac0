"""Where a run stands, by the same measurement as an audit's."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from chary.display import Displayed
from chary.errors import counted
from chary.guards.splintering.curves import Curve, Measurement
from chary.guards.splintering.diagnosis import measurement
from chary.guards.splintering.exploits import Exploit, exploits
from chary.guards.splintering.findings import Finding
from chary.guards.splintering.held_out import HeldOut
from chary.io.run_log import RunLog
from chary.io.runs import TOTAL, answer_rows, logged_table
from chary.problems.sources.rollouts import from_rollouts
from chary.rewards.label_tables import read_labels
from chary.workflows.training.learner import Labelled

# Our own choices. Beside the labelled groups, a measurement reads about so much of the run:
MEASURED_ROLLOUTS = 4000
MEASURED_CHARACTERS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Status(Displayed):
    """What `GuardedReward.status` gives."""

    step: int | None = None  # The latest, from 0
    alarm: int | None = None  # The step at which it was raised
    reason: str = ""  # For the alarm
    best_step: int | None = None  # The middle of the stretch with the highest true value
    labels: int = 0  # How many there are
    asked: int = 0  # How much of the budget is spent
    budget: int = 0
    curve: Curve | None = field(default=None, repr=False)
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()

    @property
    def verdict(self) -> str:
        if self.alarm is not None:
            best = "" if self.best_step is None else f" The best checkpoint is near step {self.best_step}."
            return f"Alarm at step {self.alarm}: {self.reason}.{best}"
        if self.curve is None or self.curve.best is None:
            return f"Not shown yet: {counted(self.labels, 'label')} cannot measure this run."
        if self.curve.falls:
            return f"No alarm yet, but the true value seems to have fallen since step {self.best_step}."
        return f"No alarm by step {self.step}, on {counted(self.labels, 'label')}."

    def __str__(self) -> str:
        lines = [*(finding.message for finding in self.findings), *self.notes]
        return "\n".join([self.verdict, *(f"- {line}" for line in lines)])


def measured(
    log: RunLog, labelled: Sequence[Labelled], *, corrected: bool = False
) -> tuple[Measurement, list[Exploit]]:
    """The true value by step, and what is exploited."""
    groups = log.groups([each.answer.asked.group for each in labelled])
    rollouts = np.mean([len(group.completions) for group in groups.values()])
    characters = np.mean([sum(map(len, group.completions)) + 1 for group in groups.values()])
    count = int(min(MEASURED_ROLLOUTS / rollouts, MEASURED_CHARACTERS / characters)) + 1
    groups |= log.groups(log.spread_of_groups(count))
    for number in log.abandoned(groups):
        del groups[number]
    run = from_rollouts(logged_table(log, dict(sorted(groups.items())), "the run"), {})
    rows = answer_rows([each.answer for each in labelled])
    for row, each in zip(rows, labelled, strict=True):
        row["round"] = int(not each.answer.asked.weight)  # What `chary ask` drew is a sample of its own.
    labels = HeldOut(read_labels(run, rows), np.zeros(0), 0.0, fresh=True, notes=[])
    found = measurement(run, labels, TOTAL, "step")
    named = exploits(found)[0]
    if corrected:  # The policy may never take the bait, but the best of each group by the reward still does.
        known = {exploit.features[1] for exploit in named}
        latent = exploits(measurement(run, labels, TOTAL, None))[0]
        named = [*(exploit for exploit in latent if exploit.features[1] not in known), *named]
    return found, named
