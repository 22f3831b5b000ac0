"""The rigging guard's results as pages."""

from typing import TYPE_CHECKING

from chary.guards.rigging.framing import Framing
from chary.guards.rigging.process import recount
from chary.ui.reports import plots
from chary.ui.reports.page import Heading, Page, Tabular, Verdict, section

if TYPE_CHECKING:
    from chary.guards.rigging.analysis import Rigging

SHOWN_ANSWERS = 8  # Columns that fit in a terminal
RESIDUAL_DECIMALS = 9  # The rest is the solver's rounding.


def rigging_page(found: "Rigging") -> Page:
    rows = [
        (name, float(found.low[at]), float(found.high[at]), str(found.lowering[at]), str(found.raising[at]))
        for at, name in enumerate(found.names)
    ]
    facts = [f"Its best policy: {found.policy}. That is worth {found.value:.3g}."]
    if found.riggable:
        facts.append(f"The widest range is {found.local_gap:.3g}, from {recount(found.local_history)}.")
    residual = round(found.residual, RESIDUAL_DECIMALS)
    facts.append(f"Its conclusions are up to {residual:.3g} away from any that depend on the environment alone.")
    losses = [
        f"From {recount(loss.history)}, it chooses: {loss.chosen}. Surely better, on every reward: {loss.better}."
        for loss in found.sacrifices
    ]
    return [
        Heading("The expected probability of each reward, over all policies"),
        Tabular(("Reward", "Least", "Most", "To lower it", "To raise it"), rows),
        plots.ranges(found),
        *section("The learner", facts),
        *section("Strictly dominated", losses),
    ]


def framing_page(found: Framing) -> Page:
    others = [answer for answer in found.shares[found.favouring] if answer != found.answer]
    answers = [found.answer, *others][:SHOWN_ANSWERS]
    rows = [(framing, *(shares[answer] for answer in answers)) for framing, shares in found.shares.items()]
    if found.paired:
        basis = "questions that were asked both ways"
    else:
        basis = "different questions, so it assumes that framings were assigned at random"
    return [
        Heading(f"The {'mean rating' if found.numeric else 'share of each answer'}, in {found.rows:,} rows"),
        Tabular(("Framing", *answers), rows),
        f"The shift compares {basis}.",
        plots.framings(found),
    ]


def repair_page(standard: "Rigging", repaired: "Rigging") -> Page:
    rows = [
        (name, str(found.policy), found.value, "yes" if found.riggable else "no")
        for name, found in (("Repaired", repaired), ("Standard", standard))
    ]
    return [
        Verdict(f"Under the repaired process: {repaired.policy}."),
        "",
        Tabular(("Learner", "Plan", "Worth", "Can rig"), rows),
    ]
