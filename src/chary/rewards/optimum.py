"""The cautious optimum of a belief: picks on a table, or a mixture of policies in a world."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chary.defaults import CVAR_TAIL
from chary.problems.candidates import Candidates
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding
from chary.rewards.picks import cautious_picks
from chary.rewards.plan import Plan
from chary.rewards.risk import Caution
from chary.rewards.unlabelled import controlled, holding_penalty, unlabelled_terms

MAX_NOTES = 3  # On held terms


class _Method(NamedTuple):
    optimise: Callable[..., Plan]
    scale: Callable[[Binding], float]


def _method(problem: Problem) -> _Method:
    """A table's groups are many small decisions, and a world is one large one."""
    if isinstance(problem, Candidates):
        return _Method(cautious_picks, lambda binding: binding.label_spread)
    from chary.rewards.mixtures import cautious_mixture

    return _Method(cautious_mixture, lambda binding: binding.gap.scale)


def natural_scale(binding: Binding) -> float:
    """The default 1/β of the entropic risk, in units of reward."""
    return _method(binding.problem).scale(binding)


def caution_for(binding: Binding, kind: str, tail: float = CVAR_TAIL, strength: float = 1.0) -> Caution:
    """The risk measure of this kind, on the problem's own scale. `strength` multiplies the entropic risk's β."""
    if kind != "smooth" or len(binding.belief.weights) == 1:
        return Caution(kind, tail, 0.0)
    return Caution(kind, tail, natural_scale(binding) / (strength * binding.belief.strength))


def cautious_plan(
    problem: Problem, belief: Belief, caution: Caution, penalty: np.ndarray | float = 0.0, **options: bool
) -> Plan:
    """The plan whose gains over the baseline are best by a risk measure.

    Args:
        problem: One whose features are the belief's terms.
        belief: The hypotheses.
        caution: The risk measure.
        penalty: [N], taken off every hypothesis's reward.
        options: For `cautious_picks`.
    """
    held: list[int] = []
    anchors: list[int] = []
    if caution.kind != "mean":
        held = controlled(problem, belief)
        # A random baseline strays where no label has been. Caution must not make that the thing to copy.
        anchors = unlabelled_terms(belief)
    penalty = penalty + holding_penalty(problem, belief, held)
    plan = _method(problem).optimise(problem, belief, caution, penalty, anchors, **options)
    names = [problem.feature_names[at] for at in held[:MAX_NOTES]]
    return replace(plan, notes=[f"No label shows {name} changing, so the plan pays to move it." for name in names])
