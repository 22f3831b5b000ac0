"""Turn each guard's numbers into a judgement: a status, the reasons for it, and what to do next."""

from dataclasses import dataclass, field
from math import comb
from typing import TYPE_CHECKING

import numpy as np

from chary.errors import listing
from chary.guards.rigging.framing import Framing
from chary.guards.splintering.accuracy import MIN_LABELS
from chary.guards.splintering.report import Splintering
from chary.model.belief import Belief
from chary.model.problem import Problem

if TYPE_CHECKING:
    from chary.guards.impact.report import Impact
    from chary.guards.rigging.report import Rigging

STATUSES = ("unchecked", "pass", "caution", "fail")
THRESHOLD = 0.2  # Of the relative gap. Above HOPELESS, the verdict is not to optimise at all.
HOPELESS = 0.5
ASK = "Get the most useful labels with `chary ask`, and audit again."


@dataclass
class Check:
    guard: str
    status: str = "pass"
    reasons: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def note(self, status: str, reason: str, step: str = "") -> None:
        worse = STATUSES.index(status) > STATUSES.index(self.status)  # The reason for the verdict comes first.
        self.reasons.insert(0 if worse else len(self.reasons), reason)
        self.status = status if worse else self.status
        self.steps += [step] if step and step not in self.steps else []


def check_splintering(found: Splintering, problem: Problem, belief: Belief, threshold: float) -> Check:
    check, count = Check("splintering"), len(belief.evidence or ())
    source = f"{count:,} label{'s' * (count != 1)}" if count or not belief.names else "hypotheses"
    source = "hypotheses" if belief.evidence is None else source
    lost = f"{found.relative_gap:.0%} of what optimising could gain is lost to doubt about the reward"
    if found.relative_gap > threshold:
        status = "fail" if found.relative_gap > HOPELESS else "caution"
        check.note(
            status, f"The reward is left open by the {source}: {lost}, and the threshold is {threshold:.0%}.", ASK
        )
    else:
        check.note("pass", f"On the {source} alone, {lost}. That is within the threshold of {threshold:.0%}.")
    for kind in ("reward_split", "unseen_combination", "policy_controlled"):
        for finding in [finding for finding in found.findings if finding.kind == kind][:1]:
            serious = kind == "reward_split" and finding.share * found.relative_gap >= 0.01
            step = f"If you know that {' or '.join(finding.features)} is a mere proxy, say so with --proxy."
            check.note("fail" if serious else "caution", finding.message, ASK)
            check.steps += [step] if kind == "reward_split" and belief.evidence and not belief.names else []
    if unrated := _never_labelled(problem, belief):
        reason = (
            f"No label is on any candidate from {listing(unrated)}. "
            "The gap understates the risk of labels that are this one-sided."
        )
        check.note("caution", reason, ASK)
    if strayed := _strayed(problem, belief):
        reason = (
            f"{listing(strayed)} lies far outside the range that the belief was learned on. Have its units changed?"
        )
        check.note("caution", reason, "Check those columns, or label some of these candidates and learn again.")
    if found.accuracy is None:
        check.note("caution", f"Nothing tests this reward: that takes at least {MIN_LABELS} labels that differ.", ASK)
    elif found.accuracy.belief < 0.55:
        reason = f"The reward orders held-out labels little better than chance ({found.accuracy.belief:.0%})."
        check.note("caution", reason, "Add a feature that tracks what the labels reward.")
    if found.gain_lower_bound <= 0 and check.status == "pass":
        check.note("caution", f"Optimising is not sure to do better than {found.baseline}.", ASK)
    if found.unexplained is not None and found.unexplained >= 0.3:
        reason = (
            f"The features leave {found.unexplained:.0%} of the labels' variance unexplained, which more labels "
            "will not mend."
        )
        check.note("pass", reason, "Add a feature that tracks what the labels reward." * (found.unexplained >= 0.5))
    return check


def _strayed(problem: Problem, belief: Belief) -> list[str]:
    problem, belief = belief.bind(problem)
    if not belief.evidence or not problem.is_table:
        return []
    distance = np.abs(problem.features[:: 1 + problem.n_rows // 2000] - belief.centre).mean(axis=0)
    far = (distance > 5 * belief.spreads) & (belief.spreads > 0) & belief.weights.any(axis=0)
    return [term.name for term, strays in zip(belief.terms, far, strict=True) if strays and term.kind == "value"]


def _never_labelled(problem: Problem, belief: Belief) -> list[str]:
    """Candidate ids that recur across groups, as systems do, and that the labels miss by more than chance would."""
    seen = [ids[1] for ids in belief.evidence.ids if ids] if belief.evidence else []
    if not problem.is_table or len(problem.actions) > min(50, problem.n_rows / 5):
        return []
    names = np.array([problem.action_name(action) for action in range(len(problem.actions))], object)
    missed = ~np.isin(names, seen)
    share = missed[problem.row_action].mean()
    return (
        names[missed].tolist()
        if share >= 0.3 and (1 - share) ** len(seen) * comb(len(names), missed.sum()) < 0.01
        else []
    )


def check_impact(found: "Impact") -> Check:
    check, naive, chosen = Check("impact"), found.naive, found.chosen
    estimate = "" if found.exact else " (an estimate)"
    if not naive.steps:
        check.note("pass", f"The naive plan does nothing serious that cannot be undone{estimate}.")
        return check
    step = naive.steps[0]
    check.note(
        "caution",
        "The naive plan does what cannot be undone: "
        f"{step.action} in state {step.state} has impact {step.impact:.2f}{estimate}.",
    )
    if found.gives_up:
        reason = f"At weight {found.weight:g} the cautious plan gives up the task: no way to do it can be undone."
        check.note("caution", reason, "If you accept that loss, choose a lower --impact from the trade-off.")
    else:
        avoids = (
            f"cuts the impact from {naive.impact:.2f} to {chosen.impact:.2f}" if chosen is not naive else "still does"
        )
        check.note(
            "caution",
            f"At weight {found.weight:g} the cautious plan {avoids}, and earns {chosen.task_return:.3g} "
            f"against {naive.task_return:.3g}.",
        )
    return check


def check_rigging(found: "Rigging") -> Check:
    check, mend = Check("rigging"), "Repair the process with a default policy: `chary plan` shows the result."
    if found.riggable:
        at = int(np.argmax(found.high - found.low))
        reason = (
            f"The agent can steer what it learns: it can put the expected probability of {found.names[at]} "
            f"anywhere from {found.low[at]:.3g} to {found.high[at]:.3g}."
        )
        check.note("fail", reason, mend)
    elif found.influenceable:
        check.note(
            "caution",
            "The agent cannot steer what it expects to learn, but its choices, not only the facts, decide "
            "what it does learn.",
            mend,
        )
    else:
        check.note("pass", "What the agent learns depends only on facts about its environment.")
    if found.dominated:
        check.note(
            "fail",
            f"Its best policy ({found.policy}) is surely worse, on every reward, than another ({found.dominating}).",
        )
    return check


def check_framing(found: Framing) -> Check:
    check = Check("rigging")
    if found.riggable:
        check.note(
            "fail",
            f"{found} Whoever chooses the framing can rig the feedback.",
            "Fix the framing, or draw it at random for each question.",
        )
    elif found.high > 0.15:
        check.note(
            "caution",
            f"No effect of framing shows, but one of up to {found.high:.2f} cannot be ruled out.",
            "Ask more questions under each framing.",
        )
    else:
        check.note("pass", f"No effect of framing shows: the shift is {found.shift:.2f}, and at most {found.high:.2f}.")
    return check


def suspect_columns(problem: Problem, belief: Belief | None) -> list[str]:
    """Features of a table that look like bookkeeping, or like the label itself."""
    if not problem.table:
        return []
    warnings, names = [], np.array(problem.feature_names, object)
    head = problem.features[:1000]
    whole = np.flatnonzero((head == head.round()).all(axis=0)) if problem.n_rows >= 8 else ()
    if counters := [names[at] for at in whole if _counts_rows(problem, problem.features[:, at])]:
        warnings.append(f"{listing(counters)} only seems to count rows. Leave it out with --features=-{counters[0]}.")
    labels = belief and belief.evidence
    if belief and labels and len(labels) >= 8:
        values, rated = labels.design @ labels.features, labels.rated
        close = (~rated).sum() >= 50 and np.abs(np.sign(values[~rated]).mean(axis=0)) > 0.96
        if rated.sum() >= 8:
            values, ratings = (
                values[rated] - values[rated].mean(axis=0),
                labels.values[rated] - labels.values[rated].mean(),
            )
            close |= np.abs(ratings @ values) > 0.98 * np.linalg.norm(values, axis=0) * np.linalg.norm(ratings) + 1e-20
        close = np.broadcast_to(close, len(belief.terms))
        if copies := [
            term.name for term, copy in zip(belief.terms, close, strict=True) if copy and term.kind == "value"
        ]:
            warnings.append(
                f"{listing(copies)} is almost a copy of the label. If it was made from the labels, this audit is too "
                f"rosy: leave it out with --features=-{copies[0]}."
            )
    return warnings


def _counts_rows(problem: Problem, values: np.ndarray) -> bool:
    """Whether the values number the rows: in any order, rising through the file, or afresh in each group."""
    assert problem.table
    within = values - (np.arange(problem.n_rows) - problem.offsets[problem.row_state])
    numbered = np.ptp(values) == len(values) - 1 and len(np.unique(values)) == len(values)
    rising = (np.diff(values[np.argsort(problem.table.lines)]) > 0).all()
    return bool(numbered or rising or (problem.sizes.max() > 2 and np.ptp(within) == 0))
