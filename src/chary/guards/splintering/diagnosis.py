"""The splintering guard's result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from chary.display import Displayed
from chary.guards.splintering.accuracy import Accuracy, accuracy, own_accuracy
from chary.guards.splintering.axes import axis_of, score_column
from chary.guards.splintering.curves import Curve, MeasuredGain, Measurement
from chary.guards.splintering.exploits import Taste, exploits
from chary.guards.splintering.findings import Finding, beyond_the_labels, findings
from chary.guards.splintering.held_out import HeldOut, held_out
from chary.guards.splintering.observations import observations
from chary.problems.candidates import Candidates
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding, bind
from chary.rewards.features import labelled
from chary.rewards.fitting import wild_label_notes
from chary.rewards.label_tables import read_labels
from chary.rewards.labels import Labels
from chary.rewards.optimum import cautious_plan
from chary.rewards.raters import Panel, panel
from chary.rewards.risk import Caution, lower_bound
from chary.rewards.terms import PROPOSED

MIN_FOR_NOISE = 4  # Labels. With fewer, the noise is only its prior.
LEARNED = "the learned reward"


@dataclass(frozen=True)
class Weight:
    """What one typical change in a term (a standard deviation, or half of a switch's step) adds to the reward."""

    name: str
    mean: float
    spread: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Splintering(Displayed):
    """What `splintering` gives."""

    gap: float  # The expected regret: the return that knowing the true hypothesis would add
    relative_gap: float  # Its share of the gap plus the predicted gain
    gain: float  # The predicted gain of optimising the mean reward, over the baseline
    # Optimising gains at least this much, at 95%. On a table that is measured, and None where the labels cannot give
    # a bound. In a world it rests on the belief.
    gain_lower_bound: float | None
    baseline: str
    unexplained: float | None  # The share of the labels' variance, within a group, that no hypothesis explains
    accuracy: Accuracy | None
    weights: Sequence[Weight]  # Largest first
    findings: Sequence[Finding]  # Most serious first
    raters: Panel | None
    # On a table only:
    measured: MeasuredGain | None = None
    curve: Curve | None = field(default=None, repr=False)
    tastes: Sequence[Taste] = ()
    score: str | None = None  # The column that was optimised, if it was not the learned reward


def splintering(
    problem: Problem, belief: Belief, *, labels: object = None, score: str | None = None, by: str | None = None
) -> Splintering:
    """Do the labels pin the reward down where it is optimised, and if not, what came apart?

    The gap is from Stuart Armstrong's essay on reward splintering. The tests behind the findings are chary's own.

    Args:
        problem: A table or a world, with the features that the belief needs.
        belief: From `learn`, `Belief.load` or `Belief`.
        labels: To test the belief on, beside any that came with the problem. Those that it has seen do not count.
        score: On a table: the column to optimise, in place of the learned reward.
        by: On a table: a column of steps or systems, as for `measure`.

    Returns:
        The gap (the expected regret of optimising the mean reward), the gain, accuracy, weights and findings.
    """
    binding = bind(problem, belief)
    belief = binding.belief
    naive = cautious_plan(binding.problem, belief, Caution("mean"))
    knows_noise = belief.noise and belief.n_labels >= MIN_FOR_NOISE
    predicted = Splintering(
        gap=binding.gap.gap,
        relative_gap=binding.gap.relative,
        gain=float(belief.probabilities @ naive.gains),
        gain_lower_bound=lower_bound(naive.gains, belief.probabilities),
        baseline=naive.baseline,
        unexplained=(belief.noise / binding.label_spread) ** 2 if knows_noise else None,
        accuracy=None,
        weights=_weights(binding),
        findings=findings(binding, naive.occupancy) if score is None and by is None else (),
        raters=panel(belief.evidence) if belief.evidence else None,
    )
    given = read_labels(problem, labels)
    if isinstance(problem, Candidates):
        return _measured(predicted, binding, given, score, by)
    return replace(predicted, accuracy=_in_a_world(binding, given))


def measurement(
    table: Problem, tested: HeldOut, score: str | None, by: str | None, n: int | Sequence[int] | None = None
) -> Measurement:
    """Of the column `score`, or else of the held-out rewards."""
    scores = tested.rewards if score is None else score_column(table, score)
    labels = tested.labels or read_labels(replace(table, labels=None, roles={}))
    axis = axis_of(table, scores, by, n, np.unique(labels.rows[labels.rows >= 0]))
    observed = observations(table, labels, axis)
    observed = replace(observed, notes=[*tested.notes, *wild_label_notes(labels), *observed.notes])
    name = LEARNED if score is None else table.table.require(score)
    return Measurement(table, axis, scores, name, observed, tested.instability if score is None and by is None else 0)


def gain_where_covered(
    binding: Binding, measured: Measurement, score: str | None, by: str | None
) -> tuple[MeasuredGain, list[Finding]]:
    """The gain, and any finding that its picks are unlike all the labels. A learned reward's own picks never are."""
    beyond = []
    if score is not None or by is not None:
        beyond = beyond_the_labels(binding, measured.axis.policies[[measured.end]].toarray()[0])
    return measured.gain(covered=not beyond), beyond


def _measured(
    predicted: Splintering, binding: Binding, given: Labels, score: str | None, by: str | None
) -> Splintering:
    tested = held_out(binding, given, optimised=score is None)
    measured = measurement(binding.source, tested, score, by)
    gain, beyond = gain_where_covered(binding, measured, score, by)
    found = [*predicted.findings, *beyond]
    tastes: list[Taste] = []
    if score is not None or tested.fresh:  # A reward that was fitted to these labels pays for what they pay for.
        exploited, tastes = exploits(measured)
        found = [*exploited, *found]
    return replace(
        predicted,
        gain_lower_bound=gain.low,
        accuracy=_on_a_table(binding, tested.labels, measured.scores),
        findings=found,
        raters=panel(tested.labels) if tested.labels else None,
        measured=gain,
        curve=measured.curve(),
        tastes=tastes,
        score=None if score is None else measured.score_name,
    )


def _on_a_table(binding: Binding, labels: Labels | None, scores: np.ndarray) -> Accuracy | None:
    table = binding.problem
    if labels is None or (labels.rows < 0).all():
        return own_accuracy(binding.belief)
    labels = labels.take(np.flatnonzero(abs(labels.design) @ (labels.rows < 0) == 0)).compact()
    rows = labels.rows
    plain = _plain_terms(binding)
    centred = scores[rows] - (np.bincount(table.row_state, scores) / table.sizes)[table.row_state[rows]]
    means = table.alternatives(rows, np.ones(len(rows)))[:, plain]
    labels = replace(labels, features=table.features[rows][:, plain], groups=table.row_state[rows])
    return accuracy(labels, [table.feature_names[at] for at in plain], centred, means)


def _in_a_world(binding: Binding, given: Labels) -> Accuracy | None:
    """On the given labels if the belief has not seen enough of them to have been learned from them all."""
    belief, source = binding.belief, binding.source
    own = belief.evidence
    seen = set(zip(own.values.tolist(), own.kinds.tolist(), strict=True)) if own else set()
    is_own = own is not None and len(given) <= len(own) and set(zip(given.values, given.kinds, strict=True)) <= seen
    if not len(given) or is_own:
        return own_accuracy(belief)
    values, belief = belief.terms_on(labelled(source, given))
    plain = [at for at, term in enumerate(belief.terms) if term.kind not in PROPOSED]
    names = [belief.terms[at].name for at in plain]
    return accuracy(replace(given, features=values[:, plain]), names, values @ belief.mean, 0 * values[:, plain])


def _plain_terms(binding: Binding) -> list[int]:
    belief = binding.belief
    return [at for at, term in enumerate(belief.terms) if term.kind not in PROPOSED and belief.weights[:, at].any()]


def _weights(binding: Binding) -> list[Weight]:
    problem, belief = binding.problem, binding.belief
    units = belief.spreads if belief.spreads.any() or not problem.n_rows else problem.features.std(axis=0)
    effects = belief.mean * units
    doubts = belief.doubts * units
    order = np.argsort(-np.abs(effects) - 1e-6 * doubts, kind="stable")  # Doubt only breaks ties.
    return [Weight(problem.feature_names[at], float(effects[at]), float(doubts[at])) for at in order]
