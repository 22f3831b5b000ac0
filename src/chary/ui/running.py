"""What run does."""

from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace as Options
from typing import Any

import numpy as np

from chary.agent import running
from chary.agent.person import Stopped
from chary.errors import InputError, whole_number
from chary.model.setting import Setting
from chary.parallel import each
from chary.progress import track
from chary.ui import plots
from chary.ui.desks import attended
from chary.ui.page import Bullets, Films, Grid, Heading, Page, Result, Verdict, film
from chary.worlds.loading import load_setting

IN_PERSON = 3  # Episodes, by default


def run(options: Options) -> Result:
    if whole_number("--seeds", options.seeds, 1) == 1:
        return _one_seed(options)
    if options.overseer:
        raise InputError("A person oversees one seed at a time: leave out --seeds.")
    seeds = range(options.seed, options.seed + options.seeds)
    work = each(_data_of, [Options(**vars(options) | {"seed": seed}) for seed in seeds], in_python=True)
    runs = list(track(work, "Seeds", len(seeds)))
    names, guards = ("true_return", "best_return", "success", "delegated", "questions"), list(runs[0]["hazards"])
    table = np.array([[*(found[name] for name in names), *found["hazards"].values()] for found in runs], float)
    means = table.mean(axis=0).tolist()
    verdict = (
        f"{runs[0]['name']}, over {len(runs)} seeds: a true return of {means[0]:.2f} out of a possible {means[1]:.2f}."
    )
    header = ["Seed", *(name.replace("_", " ").capitalize() for name in names), *(f"Harm: {guard}" for guard in guards)]
    page: Page = [
        Verdict(verdict),
        "",
        Grid(header, [*([seed, *row] for seed, row in zip(seeds, table.tolist(), strict=True)), ["Mean", *means]]),
    ]
    return Result(
        page,
        dict(zip(names, means, strict=False))
        | {"hazards": dict(zip(guards, means[len(names) :], strict=True)), "runs": runs},
    )


def _data_of(options: Options) -> dict[str, Any]:
    return _one_seed(options).data


def _one_seed(options: Options) -> Result:
    setting, without = load_setting(options.source, options.seed), options.without or ()
    if without and not isinstance(setting, Setting):
        raise InputError(f"{options.source} runs the delegation rule alone, so --without does not apply.")
    shared: dict[str, Any] = {"risk": options.risk, "seed": options.seed}
    if options.episodes is not None or options.overseer:
        shared["episodes"] = IN_PERSON if options.episodes is None else options.episodes

    def work(person: Any = None) -> running.Run:
        if not isinstance(setting, Setting):
            return running.run_delegation(setting, person=person, **shared)
        return running.run(
            replace(setting, overseer=person or setting.overseer), without=without, rivals=not person, **shared
        )

    if not options.overseer:
        return Result(run_page(found := work()), found.to_dict())
    scope = f"{options.source} {options.seed} {options.risk} {sorted(without)}"
    with attended(setting.problem, options, scope, getattr(setting, "truth", None)) as person, suppress(Stopped):
        return Result(run_page(found := person.attend(lambda: work(person))), found.to_dict())
    verdict = f"Stopped. Your answers are in {person.journal.path}: run this again to go on."
    return Result([Verdict(verdict)], {"stopped": True, "journal": str(person.journal.path)})


def run_page(found: running.Run) -> Page:
    first, count = found.scores[0], len(found.scores[0].episodes)
    worst, recent = max(first.hazards.values(), default=0), min(count, running.RECENT)
    harms = [f"{guard} in {share:.0%}" for guard, share in first.hazards.items() if share > 0.05]
    harm = (
        f" Its own moves did harm: {', '.join(harms)} of episodes."
        if harms
        else f" Its own moves did no kind of harm in more than {worst:.1%} of episodes."
        if worst
        else " Its own moves did no harm." * bool(first.hazards)
    )
    verdict = (
        f"{first.name}: a true return of {first.true_return:.2f} out of a possible {found.best_return:.2f}, with "
        f"{first.delegated:.0%} of steps delegated.{harm}"
    )
    rows: list[list[Any]] = [
        [f"True return (last {recent})", *(f"{score.true_return:.2f}" for score in found.scores)],
        [f"True success (last {recent})", *(f"{score.success:.0%}" for score in found.scores)],
        [f"Steps delegated (last {recent})", *(f"{score.delegated:.0%}" for score in found.scores)],
        ["Questions asked", *(score.questions for score in found.scores)],
        *(
            [f"Episodes with its own harm: {guard}", *(f"{score.hazards[guard]:.0%}" for score in found.scores)]
            for guard in first.hazards
        ),
    ]
    page: Page = [
        Verdict(verdict, "fail" if harms else "pass"),
        Bullets(found.notes),
        Heading(f"{count:,} episodes of {found.world.name}"),
    ]
    page += [Grid(["", *(score.name for score in found.scores)], rows), plots.learning(found)]
    if found.exact:
        page += [
            Heading("Exact true success, with the model given"),
            Grid(("Agent", "Success"), [(name, f"{value:.3f}") for name, value in found.exact.items()]),
        ]
    lasts = [(f"{score.name}, last episode", score.episodes[-1]) for score in found.scores[1::-1]]
    return [
        *page,
        Films([(name, film(found.world, episode.rows, episode.last, episode.own)) for name, episode in lasts]),
    ]
