"""Audit a reward that you do not fully trust, and optimise it with care."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chary.agent.advice import advise as advise
    from chary.agent.advice import learn as learn
    from chary.agent.audit import Audit as Audit
    from chary.agent.audit import audit as audit
    from chary.agent.planning import plan as plan
    from chary.agent.running import run as run
    from chary.agent.whole import Agent as Agent
    from chary.errors import InputError as InputError
    from chary.guards.delegation.delegator import Delegator as Delegator
    from chary.guards.delegation.delegator import Move as Move
    from chary.guards.delegation.quantilizers import best_of as best_of
    from chary.guards.delegation.quantilizers import quantilize as quantilize
    from chary.guards.delegation.simulation import SimulatedOverseer as SimulatedOverseer
    from chary.guards.impact.effects import SideEffects as SideEffects
    from chary.guards.impact.effects import relative_reachability as relative_reachability
    from chary.guards.impact.effects import side_effects as side_effects
    from chary.guards.rigging.report import Rigging as Rigging
    from chary.guards.rigging.report import repair as repair
    from chary.guards.rigging.report import rigging as rigging
    from chary.guards.splintering.questions import Question as Question
    from chary.guards.splintering.questions import questions as questions
    from chary.guards.splintering.report import Splintering as Splintering
    from chary.guards.splintering.report import splintering as splintering
    from chary.model.belief import Belief as Belief
    from chary.model.overseer import Overseer as Overseer
    from chary.model.overseer import Timeline as Timeline
    from chary.model.plan import Plan as Plan
    from chary.model.problem import Problem as Problem
    from chary.model.process import LearningProcess as LearningProcess
    from chary.model.setting import Setting as Setting
    from chary.parallel import workers as workers
    from chary.solver.values import Solution as Solution
    from chary.solver.values import solve as solve
    from chary.sources.arrays import from_arrays as from_arrays
    from chary.sources.environments import from_env as from_env
    from chary.sources.steps import from_step as from_step
    from chary.sources.tables import from_table as from_table
    from chary.worlds.loading import load as load

__version__ = "0.1.0"

# Names load on first use, so that `chary --help` imports neither SciPy nor Numba.
_HOMES = {
    "agent.advice": "advise learn",
    "agent.audit": "Audit audit",
    "agent.planning": "plan",
    "agent.running": "run",
    "agent.whole": "Agent",
    "errors": "InputError",
    "guards.delegation.delegator": "Delegator Move",
    "guards.delegation.quantilizers": "best_of quantilize",
    "guards.delegation.simulation": "SimulatedOverseer",
    "guards.impact.effects": "SideEffects relative_reachability side_effects",
    "guards.rigging.report": "Rigging repair rigging",
    "guards.splintering.report": "Splintering splintering",
    "guards.splintering.questions": "Question questions",
    "model.belief": "Belief",
    "model.overseer": "Overseer Timeline",
    "model.plan": "Plan",
    "model.problem": "Problem",
    "model.process": "LearningProcess",
    "model.setting": "Setting",
    "parallel": "workers",
    "solver.values": "Solution solve",
    "sources.arrays": "from_arrays",
    "sources.environments": "from_env",
    "sources.steps": "from_step",
    "sources.tables": "from_table",
    "worlds.loading": "load",
}
_HOME = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = list(_HOME)


def __getattr__(name: str) -> Any:
    if name in ("envs", "wrappers"):
        return import_module(f"chary.{name}")
    if name not in _HOME:
        raise AttributeError(f"module 'chary' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"chary.{_HOME[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
