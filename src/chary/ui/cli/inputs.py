"""From a command's options to its problem, belief and impact design."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from chary.errors import InputError
from chary.guards.rigging.process import LearningProcess
from chary.guards.splintering.questions import Question
from chary.loading import load
from chary.problems.problem import Problem
from chary.rewards.belief import Belief
from chary.ui.cli.options import Batch, Options
from chary.workflows.batches import next_batch
from chary.workflows.commands import Invocation
from chary.workflows.learning import comes_with_labels, learn

if TYPE_CHECKING:
    from chary.guards.impact.effects import SideEffects

SIGNS = {"+1": "+", "1": "+", "-1": "-"}


def read_source(options: Options) -> Problem | LearningProcess | None:
    source = None
    if options.common.source:
        shape = {name: value for name, value in asdict(options.shape).items() if value is not None}
        if str(shape.get("noop")).isdigit():
            shape["noop"] = int(shape["noop"])
        source = load(options.common.source, seed=options.common.seed, **shape)
    if not isinstance(source, Problem) and (options.learning.labels or options.learning.belief):
        raise _no_problem(options)
    return source


def read_problem(options: Options) -> Problem:
    source = read_source(options)
    if not isinstance(source, Problem):
        raise _no_problem(options)
    return source


def read_belief(options: Options, problem: Problem, *, tested: bool = False) -> Belief | None:
    """The saved belief, or one that is learned now. Only a saved one that is to be `tested` may come with labels."""
    learning = options.learning
    arguments = learning_arguments(options)
    if learning.belief:
        if (learning.labels and not tested) or any(value for name, value in arguments.items() if name != "seed"):
            raise InputError(
                "--belief stands in for --labels, --hypotheses, --sign and --proxy. To add to it, learn again from all "
                "the labels. `chary audit` and `chary ask` take both, to test it."
            )
        return Belief.load(learning.belief)
    if learning.labels or learning.hypotheses or learning.sign or learning.proxy or comes_with_labels(problem):
        return learn(problem, list(learning.labels), **arguments)
    return None


def learning_arguments(options: Options) -> dict[str, Any]:
    """For `learn`."""
    learning = options.learning
    return {
        "seed": options.common.seed,
        "examples": list(learning.examples) or None,
        "hypotheses": learning.hypotheses,
        "complexities": _pairs("--complexity", "NAME=NUMBER", learning.complexity, float) or None,
        "noise": learning.noise,
        "signs": _pairs("--sign", "NAME=+ or NAME=-", learning.sign, lambda word: SIGNS.get(word, word)),
        "proxies": learning.proxy,
    }


def planned(problem: Problem, belief: Belief, options: Options, batch: Batch) -> list[Question]:
    common, learning = options.common, options.learning
    return next_batch(
        problem,
        belief,
        labels=list(learning.labels) if learning.belief else None,
        size=batch.count,
        random=batch.random,
        kind=batch.kind,
        score=common.score,
        by=common.by,
        seed=common.seed,
    )


def invocation(options: Options) -> Invocation:
    """The same inputs again, for a command that is recommended."""
    common = options.common
    given = asdict(options.shape) | asdict(options.learning) | {"seed": common.seed or None}
    del given["labels"]
    words = []
    for name, value in given.items():
        for each in value if isinstance(value, list | tuple) else [value]:
            if each is not None:
                words += [f"--{name}={each}"] if str(each).startswith("-") else [f"--{name}", str(each)]
    return Invocation(common.source, options.learning.labels, common.score, common.by, words)


def read_impact(options: Options, problem: Problem, belief: Belief | None) -> "float | SideEffects | None":
    """The weight alone, unless the options ask for another design than the default."""
    given = asdict(options.design)
    weight = given.pop("impact")
    design = {name: value for name, value in given.items() if value is not None and value is not False and value != ()}
    if not design:
        return weight
    from chary.guards.impact.effects import side_effects

    return side_effects(problem, belief, weight=weight, seed=options.common.seed, **design)


def _no_problem(options: Options) -> InputError:
    source = options.common.source or "a feedback log"
    return InputError(f"Labels and questions need a table or a world, and {source} is neither.")


def _pairs(option: str, form: str, items: Iterable[str], parse: Callable[[str], object]) -> dict[str, object]:
    pairs = {}
    for item in items:
        name, _, value = item.rpartition("=")
        try:
            if not name:
                raise ValueError
            pairs[name] = parse(value.strip())
        except ValueError:
            raise InputError(f"{option} is {item!r}, but must look like {form}.") from None
    return pairs
