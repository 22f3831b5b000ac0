"""One door for every kind of source."""

import importlib
import os
import re
import sys
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

from chary.errors import InputError, listing, number, suggestion
from chary.files.reading import existing_file, suffix
from chary.files.table import matching
from chary.guards.delegation.simulation import SimulatedOverseer
from chary.model.problem import Problem
from chary.model.process import LearningProcess
from chary.model.setting import Setting
from chary.sources.arrays import action_index, checked_horizon
from chary.sources.tables import from_table
from chary.worlds.catalogue import CATALOGUE
from chary.worlds.grid import Grid

ATTRIBUTE = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")
TABLE_OPTIONS = {"group", "candidate", "features", "text", "label", "base"}


def load(source: Any, *, seed: int = 0, **options: Any) -> Any:
    """A problem from a file, a built-in example, a Gymnasium id or environment, a data frame, or "module:attribute".

    `options` go to `from_table` or `from_env`. Other worlds take `noop`, `discount`, `horizon` and `features`.
    """
    if named := isinstance(source, str | os.PathLike):
        source = _named(os.fspath(source), seed)
    if isinstance(source, tuple):
        source = source[0]
    if isinstance(source, Setting | SimulatedOverseer):
        source = (
            replace(source.problem, labels=getattr(source, "labels", None))
            if getattr(source, "labels", None) is not None
            else source.problem
        )
    if hasattr(source, "unwrapped"):
        from chary.sources.environments import from_env

        _refuse({name for name in TABLE_OPTIONS & set(options) if isinstance(options[name], str)}, "an environment")
        return from_env(source, seed=seed if named else None, **options)
    if isinstance(source, LearningProcess):
        _refuse(set(options), "a learning process")
        return source
    if isinstance(source, Problem):
        return _adjusted(source, options)
    _refuse(set(options) - TABLE_OPTIONS, "a table")
    return from_table(source, **options)


def load_setting(name: str, seed: int) -> Setting | SimulatedOverseer:
    """What `chary run` takes: a setting, a pair of a world and an overseer, or a simulated overseer with her world."""
    found = _named(name, seed)
    if isinstance(found, tuple) and len(found) == 2:
        return Setting(load(found[0], seed=seed), found[1])
    if not isinstance(found, Setting | SimulatedOverseer):
        raise InputError(
            f"{name} comes with no overseer. "
            "Run household or deadline, or a module:attribute that gives (world, overseer)."
        )
    return found


def _named(name: str, seed: int) -> Any:
    if name in CATALOGUE and not os.path.isfile(name):
        return CATALOGUE[name].make(seed)
    if os.path.exists(name) or (Path(name).suffix and ":" not in name):
        path = existing_file(name)
        if suffix(path) == ".json" and not _is_list(path):
            from chary.sources.world_files import from_world_file

            return from_world_file(path)
        return _drawn(path) if suffix(path) == ".map" else path
    if ATTRIBUTE.fullmatch(name):
        return attribute(name)
    if re.search(r"-v\d+$", name):
        from chary.sources.environments import make

        return make(name)
    raise InputError(
        f"{name!r} is no file, built-in example, Gymnasium id (such as Taxi-v4) or module:attribute. "
        f"{suggestion(name, list(CATALOGUE))}"
    )


def _drawn(path: Path) -> Problem:
    try:
        return Grid(path.read_text("utf-8-sig")).problem(name=path.name)
    except (InputError, UnicodeError) as error:
        raise InputError(f"{path}: {error}") from None


def _is_list(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(256).lstrip().startswith(b"[")


def attribute(name: str) -> Any:
    """The object at "module:attribute", called if it is a class or function. This runs the user's code."""
    module, _, path = name.partition(":")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        found = reduce(getattr, path.split("."), importlib.import_module(module))
        return found() if callable(found) else found
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Loading {name} failed with {type(error).__name__}: {error}") from error


def _refuse(unknown: set[str], what: str) -> None:
    if unknown:
        raise InputError(f"{listing('--' + name for name in sorted(unknown))} does not apply to {what}.")


def _adjusted(problem: Problem, options: dict[str, Any]) -> Problem:
    allowed = {"features"} if problem.is_table else {"features", "noop", "discount", "horizon"}
    _refuse(set(options) - allowed, problem.name)
    changes: dict[str, Any] = {}
    if "features" in options:
        names = matching(options["features"], list(problem.feature_names), "feature")
        changes |= {
            "feature_names": tuple(names),
            "features": problem.features.take([*map(problem.feature_names.index, names)], axis=1),
        }
    if "noop" in options:
        changes["noop"] = action_index(
            "noop", options["noop"], [*map(problem.action_name, range(len(problem.actions)))]
        )
    if "discount" in options:
        changes["discount"] = number("discount", options["discount"], 0, 1)
    if "horizon" in options:
        changes["horizon"] = checked_horizon(options["horizon"])
    return replace(problem, **changes) if changes else problem
