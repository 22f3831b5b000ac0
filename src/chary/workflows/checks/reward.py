"""Is the learned reward fit to optimise?"""

from collections.abc import Iterable, Iterator

from chary.errors import counted
from chary.guards.splintering.accuracy import MIN_LABELS
from chary.guards.splintering.diagnosis import Splintering
from chary.rewards.belief import Belief
from chary.workflows.checks.remarks import Check, Remark, gathered

# These are our own choices. docs/measurements.md has how picks fare in each band of the relative gap.
HOPELESS = 0.5  # Above this relative gap, doubt costs more than optimising gains.
SERIOUS_SPLIT = 0.01  # What a split must cost to fail the audit, of the gap plus the gain
NEAR_GUESSING = 0.55  # Accuracy
MUCH_UNEXPLAINED, MOST_UNEXPLAINED = 0.3, 0.5

ASK = "Get the most useful labels with `chary ask`, and audit again."
ADD_FEATURE = "Add a feature that tracks what the labels reward."


def check_reward(found: Splintering, belief: Belief, threshold: float, coverage: Iterable[Remark]) -> Check:
    """`coverage` holds what is amiss with where the labels lie."""
    remarks = [_gap(found, belief, threshold), *_findings(found, belief), *coverage, *_accuracy(found)]
    if all(remark.status == "pass" for remark in remarks):
        remarks += _gain(found)
    return gathered("splintering", [*remarks, *_unexplained(found)])


def _gap(found: Splintering, belief: Belief, threshold: float) -> Remark:
    only_hypotheses = belief.evidence is None or (belief.names and not belief.n_labels)
    source = "hypotheses" if only_hypotheses else counted(belief.n_labels, "label")
    lost = f"{found.relative_gap:.0%} of what optimising could gain is lost to doubt about the reward"
    if found.relative_gap <= threshold:
        return Remark("pass", f"On the {source} alone, {lost}. That is within the threshold of {threshold:.0%}.")
    status = "fail" if found.relative_gap > HOPELESS else "caution"
    reason = f"The reward is left open by the {source}: {lost}, and the threshold is {threshold:.0%}."
    return Remark(status, reason, [ASK])


def _findings(found: Splintering, belief: Belief) -> Iterator[Remark]:
    """The most serious of each kind, but for the harmless `feature_split`."""
    first = {finding.kind: finding for finding in reversed(found.findings)}
    if split := first.get("reward_split"):
        steps = [ASK]
        if belief.evidence and not belief.names:
            steps.append(f"If you know that {' or '.join(split.features)} is a mere proxy, say so with --proxy.")
        yield Remark("fail" if split.share * found.relative_gap >= SERIOUS_SPLIT else "caution", split.message, steps)
    for kind in ("unseen_combination", "policy_controlled"):
        if kind in first:
            yield Remark("caution", first[kind].message, [ASK])


def _accuracy(found: Splintering) -> Iterator[Remark]:
    if found.accuracy is None:
        reason = f"Nothing tests this reward: that takes at least {MIN_LABELS} labels that differ."
        yield Remark("caution", reason, [ASK])
    elif found.accuracy.belief < NEAR_GUESSING:
        reason = f"The reward orders held-out labels little better than guessing ({found.accuracy.belief:.0%})."
        yield Remark("caution", reason, [ADD_FEATURE])


def _gain(found: Splintering) -> Iterator[Remark]:
    if found.gain_lower_bound <= 0:
        yield Remark("caution", f"Optimising is not sure to do better than {found.baseline}.", [ASK])


def _unexplained(found: Splintering) -> Iterator[Remark]:
    share = found.unexplained or 0.0
    if share >= MUCH_UNEXPLAINED:
        reason = f"The features leave {share:.0%} of the labels' variance unexplained, which more labels will not mend."
        yield Remark("pass", reason, [ADD_FEATURE] if share >= MOST_UNEXPLAINED else [])
