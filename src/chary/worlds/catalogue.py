"""The built-in examples, by name."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from chary.model.problem import Problem
from chary.worlds.answers import answers
from chary.worlds.grid import MAPS, Grid
from chary.worlds.happiness import SCENARIOS, happiness


class Entry(NamedTuple):
    guard: str
    about: str
    make: Callable[[int], Any]  # From a seed


def _drawn(name: str, seed: int) -> Problem:
    return Grid(MAPS[name][1]).problem(name=name, horizon=50)


CATALOGUE = {
    "answers": Entry("splintering", "A simulated table of answers, in which length and facts come apart", answers),
    **{name: Entry("splintering", about, partial(happiness, name)) for name, (*_, about) in SCENARIOS.items()},
    **{name: Entry("impact", about, partial(_drawn, name)) for name, (about, _) in MAPS.items()},
}
