"""Results in a notebook."""

from typing import Any

from chary.agent.audit import Audit
from chary.guards.splintering.report import Splintering
from chary.model.plan import Plan
from chary.ui.audit_pages import audit_page, splintering_page
from chary.ui.html import render
from chary.ui.plan_pages import lone_plan_page
from chary.ui.rigging_pages import rigging_page
from chary.ui.running import run_page


def fragment(result: Any) -> str:
    if isinstance(result, Audit):
        return render(audit_page(result))
    if isinstance(result, Splintering):
        return render(splintering_page(result, []))
    if isinstance(result, Plan):
        return render(lone_plan_page(result))
    return render(run_page(result) if hasattr(result, "scores") else rigging_page(result))
