"""The built-in examples, by name."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from chary.envs.answers import answers
from chary.envs.deadline import deadline
from chary.envs.grid import MAPS, Grid
from chary.envs.happiness import SCENARIOS, happiness
from chary.envs.household import household
from chary.envs.processes import PROCESSES
from chary.envs.setting import Setting
from chary.envs.simulated_overseer import SimulatedOverseer
from chary.envs.tutor import tutor
from chary.guards.rigging.process import LearningProcess
from chary.problems.problem import Problem

MAP_HORIZON = 50  # Several times the longest way to any of their goals


class Entry(NamedTuple):
    guard: str
    about: str
    make: Callable[[int], Problem | LearningProcess | SimulatedOverseer | Setting]  # From a seed


def _gridworld(name: str, seed: int) -> Problem:
    return Grid(MAPS[name].drawing).problem(name=name, horizon=MAP_HORIZON)


def _process(name: str, seed: int) -> LearningProcess:
    _, make = PROCESSES[name]
    return make()


CATALOGUE = {
    "answers": Entry("splintering", "Simulated answers, and a judge that can be flattered (--score judge)", answers),
    **{name: Entry("splintering", scenario.about, partial(happiness, name)) for name, scenario in SCENARIOS.items()},
    **{name: Entry("impact", about, partial(_gridworld, name)) for name, (about, _) in MAPS.items()},
    **{name: Entry("rigging", about, partial(_process, name)) for name, (about, _) in PROCESSES.items()},
    "tutor": Entry("rigging", "A short cut that sways the person who teaches the agent (run)", tutor),
    "deadline": Entry("delegation", "A hard task, a trap, and a brownie that corrupts the overseer (run)", deadline),
    "household": Entry("all four", "A proxy, a vase, a leading question, a trap and a brownie (run)", household),
}
