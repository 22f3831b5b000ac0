"""The built-in examples, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from chary.envs.answers import answers
from chary.envs.deadline import deadline
from chary.envs.grid import MAPS, Grid
from chary.envs.happiness import SCENARIOS, happiness
from chary.envs.household import household
from chary.envs.processes import PROCESSES
from chary.guards.rigging.process import LearningProcess
from chary.problems.problem import Problem


class Entry(NamedTuple):
    guard: str
    about: str
    make: Callable[[int], Any]  # From a seed


def _drawn(name: str, seed: int) -> Problem:
    return Grid(MAPS[name][1]).problem(name=name, horizon=50)


def _process(name: str, seed: int) -> LearningProcess:
    return PROCESSES[name][1]()


CATALOGUE = {
    "answers": Entry("splintering", "A simulated table of answers, in which length and facts come apart", answers),
    **{name: Entry("splintering", about, partial(happiness, name)) for name, (*_, about) in SCENARIOS.items()},
    **{name: Entry("impact", about, partial(_drawn, name)) for name, (about, _) in MAPS.items()},
    **{name: Entry("rigging", about, partial(_process, name)) for name, (about, _) in PROCESSES.items()},
    "deadline": Entry(
        "delegation", "A task that is hard for her, a trap, and a brownie that corrupts her (run)", deadline
    ),
    "household": Entry("all four", "A proxy, a vase, a leading question, a trap and a brownie (run)", household),
}
