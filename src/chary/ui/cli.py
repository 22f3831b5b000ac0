"""The commands and their options. Nothing heavy is imported until one runs."""

import inspect
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from importlib import import_module
from types import SimpleNamespace
from typing import Annotated, Any

import typer

import chary

HOMES = {"ask": "asking", "export": "asking", "run": "running"}  # Of the commands that are not in `commands`
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def option(
    name: str, kind: Any, default: Any, about: str, metavar: str | None = None, *aliases: str
) -> inspect.Parameter:
    info = typer.Option(
        "--" + name.replace("_", "-"), *aliases, help=about, metavar=metavar, show_default=default not in (None, False)
    )
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info])


def argument(about: str, *, required: bool = True) -> inspect.Parameter:
    default = inspect.Parameter.empty if required else None
    annotation: Any = Annotated[
        str if required else str | None, typer.Argument(help=about, metavar="SOURCE" if required else "[SOURCE]")
    ]
    return inspect.Parameter("source", inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


ABOUT_SOURCE = "A table or world file, a built-in example, a Gymnasium id, or module:attribute."
LEARNING = [
    option(
        "labels",
        list[str] | None,
        None,
        "Ratings, comparisons or labelled situations. Repeat it, oldest first.",
        "FILE",
    ),
    option("hypotheses", str | None, None, "Columns that are each a reward hypothesis, such as 'rm_*'.", "PATTERNS"),
    option("complexity", list[str] | None, None, "A hypothesis's complexity, in nats. Repeatable.", "NAME=NUMBER"),
    option("noise", float | None, None, "The labels' standard deviation about a given hypothesis.", "NUMBER"),
    option("sign", list[str] | None, None, "A feature that is known to matter, and which way. Repeatable.", "NAME=+|-"),
    option("proxy", list[str] | None, None, "A feature that is worth nothing in itself. Repeatable.", "NAME"),
    option(
        "examples", list[str] | None, None, "Wordings (text) marked manipulative (1) or not (0). Repeatable.", "FILE"
    ),
]
BELIEF = option("belief", str | None, None, "A belief saved by `chary learn`, in place of labels.", "FILE")
SHAPE = [
    option(
        "features",
        str | None,
        None,
        "Feature columns, comma-separated. * is a wildcard, and -NAME drops one.",
        "PATTERNS",
    ),
    option("group", str | None, None, "The column that groups candidates, if it is not 'group'.", "NAME"),
    option("candidate", str | None, None, "The column of candidate ids, if it is not 'candidate'.", "NAME"),
    option("label", str | None, None, "The column of ratings, if it is not 'label'.", "NAME"),
    option("text", str | None, None, "A column of text to make features from.", "NAME"),
    option("base", str | None, None, "A column of base probabilities, for --quantile.", "NAME"),
    option("noop", str | None, None, "The action of a world that does nothing.", "ACTION"),
    option("discount", float | None, None, "A world's discount, in place of its own.", "NUMBER"),
    option("horizon", int | None, None, "A world's horizon, in place of its own.", "STEPS"),
]
IMPACT = [
    option("impact", float, 1.2, "The weight of side effects. 0 turns them off.", "WEIGHT"),
    option("targets", int | None, None, "Estimate side effects from this many sampled states.", "N"),
    option("baseline", str | None, None, "stepwise (the default), inaction or start.", "KIND"),
    option("measure", str | None, None, "reachability (the default), unreachability or utility.", "KIND"),
    option("summary", str | None, None, "decrease (the default) or change.", "KIND"),
    option("rollout", int | None, None, "No-ops before the two sides are compared.", "STEPS"),
    option("published", bool, False, "Use the design as published, without chary's own rules."),
]
REPORT = option("report", str | None, None, "Also write the result, with plots, as one offline page.", "FILE.html")
PERSON = [
    option("overseer", str | None, None, "Answer in person: terminal or browser.", "WHERE"),
    option("journal", str | None, None, "Where those answers are kept. By default, named after the source.", "FILE"),
]
PARALLEL = [
    option("jobs", int | None, None, "How many cores to use. By default, all.", "N"),
    option("cluster", str | None, None, "A Dask scheduler to send independent work to.", "ADDRESS"),
]
ALWAYS = [
    option("json", bool, False, "Print one JSON object and nothing else."),
    option("seed", int, 0, "The seed of everything random.", "N"),
]


def command(name: str, about: str, *parameters: inspect.Parameter) -> None:
    def run(**options: Any) -> None:
        _execute(name, SimpleNamespace(**options))

    declared: Callable[..., None] = run
    declared.__signature__ = inspect.Signature([*parameters, *ALWAYS])  # type: ignore[attr-defined]
    declared.__annotations__ = {parameter.name: parameter.annotation for parameter in (*parameters, *ALWAYS)}
    app.command(name, help=about)(declared)


command(
    "audit",
    "Can this be optimised, why, and what next?",
    argument(ABOUT_SOURCE, required=False),
    option("feedback", str | None, None, "A log of question, framing and answer, to test for rigging.", "FILE"),
    *LEARNING,
    BELIEF,
    option("threshold", float, 0.2, "The largest relative gap that passes.", "SHARE"),
    option("strict", bool, False, "Exit with status 1 unless the audit passes."),
    REPORT,
    *IMPACT,
    *SHAPE,
    *PARALLEL,
)
command(
    "plan",
    "The cautious plan, beside what naive optimising would do.",
    argument(ABOUT_SOURCE),
    *LEARNING,
    BELIEF,
    option("out", str | None, None, "Write the picks or the policy here.", "FILE"),
    option("caution", str, "smooth", "mean, smooth, cvar or worst.", "KIND"),
    option("tail", float, 0.1, "For cvar: the worst share of the belief.", "SHARE"),
    option("strength", float, 1.0, "For smooth: a multiple of the default caution.", "NUMBER"),
    option("choices", str | None, None, "Fit that strength to choices between sure gains and gambles.", "FILE"),
    option("quantile", float | None, None, "Draw each pick from this best share of its group.", "Q"),
    option("base_risk", float | None, None, "The chance of disaster in a pick that nobody optimised.", "CHANCE"),
    option(
        "risk",
        float,
        0.05,
        "The chance of disaster that you accept. With --base-risk, it sets the least safe Q.",
        "CHANCE",
    ),
    option("default", str | None, None, "For a learning process: repair it by always taking this action.", "ACTION"),
    REPORT,
    *IMPACT,
    *SHAPE,
    *PARALLEL,
)
command(
    "learn",
    "Learn a belief from labels, and save it.",
    argument(ABOUT_SOURCE),
    *LEARNING,
    option("out", str, "belief.json", "Where to save the belief.", "FILE"),
    *SHAPE,
    *PARALLEL,
)
command(
    "ask",
    "The questions most worth answering next.",
    argument(ABOUT_SOURCE),
    *LEARNING,
    BELIEF,
    option("out", str | None, None, "Write the questions here, to fill in and hand back to --labels.", "FILE"),
    option("count", int | None, None, "How many questions: 10, or in person as many as you like.", "N", "-n"),
    *PERSON,
    option("kind", str | None, None, "rating or comparison. By default, like most labels so far.", "KIND"),
    option("wordings", str | None, None, "Ways to word the question, one on each line. Needs --examples.", "FILE"),
    option(
        "examples_out",
        str | None,
        None,
        "Write the wordings that need a label here, to hand back to --examples.",
        "FILE",
    ),
    *SHAPE,
    *PARALLEL,
)
command(
    "run",
    "The agent with an overseer, beside naive ones.",
    argument("deadline, household, or module:attribute for a world and overseer of your own."),
    option("episodes", int | None, None, "How many episodes to learn from.", "N"),
    option("risk", float, 0.05, "The chance of corruption to accept in each episode.", "CHANCE"),
    option(
        "without", list[str] | None, None, "Turn off splintering, impact, rigging or delegation. Repeatable.", "GUARD"
    ),
    option("seeds", int, 1, "Run this many seeds, from --seed up, and average them.", "N"),
    *PERSON,
    REPORT,
    *PARALLEL,
)
command(
    "export",
    "Write a journal's answers as a table, which --labels reads too.",
    argument("A journal."),
    option("out", str | None, None, "Where to write them. By default, the journal's name and .csv.", "FILE"),
)
command("worlds", "List the built-in examples.")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"chary {chary.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Audit a reward that you do not fully trust, and optimise it with care."""


def _execute(name: str, options: SimpleNamespace) -> None:
    import json

    from chary.errors import InputError, whole_number
    from chary.files.writing import plain
    from chary.parallel import workers
    from chary.ui import terminal
    from chary.ui.inputs import protect_inputs

    try:
        whole_number("--seed", options.seed)
        # A user's own module may print, and standard output is for the result alone.
        with (
            terminal.progress_bars(),
            workers(getattr(options, "jobs", None), getattr(options, "cluster", None)),
            redirect_stdout(sys.stderr),
        ):
            protect_inputs(options, exporting=name == "export")
            result = getattr(import_module(f"chary.ui.{HOMES.get(name, 'commands')}"), name)(options)
            if getattr(options, "report", None):
                import_module("chary.ui.html").write_report(
                    options.report, f"chary {name} {options.source or ''}", result.page
                )
    except (InputError, OSError, MemoryError) as error:
        message = "There is not enough memory for this input." if isinstance(error, MemoryError) else str(error)
        print(f"chary: {terminal.printable(message)}", file=sys.stderr)
        raise typer.Exit(2) from None
    if options.json:
        print(json.dumps(plain(result.data)))
    else:
        terminal.show(result.page)
    raise typer.Exit(int(result.failed))


def main() -> None:
    app(prog_name="chary")
