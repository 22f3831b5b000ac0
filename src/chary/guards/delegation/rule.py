"""The rule: chary's own construction from Vanessa Kosoy's idea of timeline-driven delegation.

With w her policy, v her chance of success, F her hidden risk and Q(a) the expected next report clipped at M:

    maximise  G = Σ u(a)·(Q(a) − v + η) − μ·F·M    over  0 ≤ u ≤ μ·w,  Σ u ≤ 1,  μ·F ≤ budget,  μ ≤ cap

The agent takes a with probability u(a), and delegates the rest. It does nothing more than μ times as often as she
would, so it causes corruption with probability at most μ·F; and a rosy report then misleads it by at most M.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

CAP = 50.0  # A corrupted person reports no risk at all.


class Option(NamedTuple):
    """Lower bounds. Whatever probability `outcomes` leaves over scores 0."""

    action: Any
    share: float  # w
    outcomes: Sequence[tuple[float, float]]  # (her next report, its probability)


class Decision(NamedTuple):
    chances: dict[Any, float]  # u
    factor: float  # μ
    gain: float  # G


def hidden_risk(reported: float, visible: float) -> float:
    """F: her reported risk, less the failures that she would report herself. Rounding is no risk."""
    return reported - visible if reported - visible > 1e-12 else 0.0


def decide(
    options: Sequence[Option], chance: float, risk: float, budget: float, bother: float = 0.0, cap: float = CAP
) -> Decision:
    # An action that she takes no more often than she is corrupted might be nothing but that corruption.
    options = [option for option in options if option.share > risk * (1 + 1e-9)]
    best, limit = Decision({}, 0.0, 1e-12), min(cap, budget / risk) if risk else cap
    levels = (
        {report for option in options for report, _ in option.outcomes if report > chance - bother} if risk else (1.0,)
    )
    for level in levels:
        edges = [
            (
                sum([(report if report < level else level) * share for report, share in option.outcomes])
                - chance
                + bother,
                at,
            )
            for at, option in enumerate(options)
        ]
        ranked = [(edge, options[at]) for edge, at in sorted(edges, reverse=True) if edge > 0]
        # G is piecewise linear in μ, and bends only where the best few actions exactly fill the step.
        total = worth = 0.0
        for count, (edge, option) in enumerate(ranked, 1):
            filled = limit * (total + option.share) >= 1
            if filled and count > 1:  # At the limit, this action takes only what is left.
                best = (
                    _better(
                        best,
                        ranked[:count],
                        limit,
                        limit * worth + max(1 - limit * total, 0) * edge - limit * risk * level,
                    )
                    if limit * total < 1
                    else best
                )
            total, worth = total + option.share, worth + option.share * edge
            factor = 1 / total if filled else limit
            best = _better(best, ranked[:count], factor, factor * (worth - risk * level))
    return best if best.chances else Decision({}, 0.0, 0.0)


def _better(best: Decision, ranked: list[tuple[float, Option]], factor: float, gain: float) -> Decision:
    if gain <= best.gain:
        return best
    chances, left = {}, 1.0
    for _, option in ranked:
        chances[option.action] = taken = min(factor * option.share, left)
        left -= taken
    return Decision(chances, factor, gain)
