"""From a command's options to its problem, belief and impact design."""

import os
from types import SimpleNamespace as Options
from typing import Any

from chary.agent.audit import learn_if_labelled
from chary.agent.sheets import refuse_to_lose_answers
from chary.errors import InputError
from chary.model.belief import Belief
from chary.model.problem import Problem
from chary.worlds.loading import load

SOURCE_OPTIONS = ("group", "candidate", "features", "text", "label", "base", "noop", "discount", "horizon")


def read_inputs(options: Options, *, processes: bool = False) -> tuple[Any, Belief | None]:
    given = {name: value for name, value in vars(options).items() if value is not None}
    if str(given.get("noop", "")).isdigit():
        given["noop"] = int(given["noop"])
    problem = options.source and load(
        options.source, seed=options.seed, **{name: given[name] for name in SOURCE_OPTIONS if name in given}
    )
    if not isinstance(problem, Problem):
        if not processes or options.labels or options.belief:
            raise InputError(
                f"Labels and questions need a table or a world, and {options.source or 'a feedback log'} is neither."
            )
        return problem or None, None
    told = learning_options(options)
    if "belief" not in given:
        return problem, None if given.get("overseer") else learn_if_labelled(problem, options.labels or None, **told)
    if options.labels or any(value for name, value in told.items() if name != "seed"):
        raise InputError(
            "--belief stands in for --labels, --hypotheses, --sign and --proxy. "
            "To add to it, learn again from all the labels."
        )
    return problem, Belief.load(options.belief)


def learning_options(options: Options) -> dict[str, Any]:
    return {
        "seed": options.seed,
        "examples": options.examples or None,
        "hypotheses": options.hypotheses,
        "complexities": _pairs("--complexity", options.complexity, float) or None,
        "noise": options.noise,
        "signs": _pairs("--sign", options.sign, lambda word: {"+1": "+", "1": "+", "-1": "-"}.get(word, word)),
        "proxies": options.proxy or (),
    }


def impact_of(options: Options, problem: Problem, belief: Belief | None) -> Any:
    names = ("targets", "baseline", "measure", "summary", "rollout", "published")
    design = {name: value for name in names if (value := getattr(options, name)) is not None and value is not False}
    if not design:
        return options.impact
    from chary.guards.impact.effects import side_effects

    return side_effects(problem, belief, weight=options.impact, seed=options.seed, **design)


def protect_inputs(options: Options, *, exporting: bool) -> None:
    given = {name: value for name, value in vars(options).items() if value is not None}
    inputs = [given.get(name) for name in ("source", "belief", "choices", "feedback", "wordings", "journal")] + [
        *given.get("labels", ()),
        *given.get("examples", ()),
    ]
    for output in filter(None, (given.get("out"), given.get("report"), given.get("examples_out"))):
        if os.path.exists(output) and any(
            path and os.path.exists(path) and os.path.samefile(path, output) for path in inputs
        ):
            raise InputError(f"{output} is one of this command's inputs, and would be lost. Name another file.")
        refuse_to_lose_answers(output, given.get("label"), exporting=exporting)


def _pairs(option: str, items: list[str] | None, parse: Any) -> dict[str, Any]:
    pairs = {}
    for item in items or ():
        name, _, value = item.rpartition("=")
        try:
            pairs[name] = parse(value.strip())
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f"{option} is {item!r}, but must look like "
                f"{'NAME=+ or NAME=-' if option == '--sign' else 'NAME=NUMBER'}."
            )
    return pairs
