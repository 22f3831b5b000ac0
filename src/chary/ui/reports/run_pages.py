"""A run of the agent as a page."""

from collections.abc import Sequence

from chary.envs.scoring import RECENT, Run
from chary.ui.reports import plots
from chary.ui.reports.page import Bullets, Films, Heading, Page, Tabular, Verdict, film


def run_page(found: Run) -> Page:
    first, count = found.scores[0], len(found.scores[0].episodes)
    worst, recent = max(first.hazards.values(), default=0), min(count, RECENT)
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
    rows: list[Sequence[object]] = [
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
    page += [Tabular(["", *(score.name for score in found.scores)], rows), plots.learning(found)]
    if found.exact:
        page += [
            Heading("Exact true success, with the model given"),
            Tabular(("Agent", "Success"), [(name, f"{value:.3f}") for name, value in found.exact.items()]),
        ]
    lasts = [(f"{score.name}, last episode", score.episodes[-1]) for score in found.scores[1::-1]]
    return [
        *page,
        Films([(name, film(found.world, episode.rows, episode.last, episode.own)) for name, episode in lasts]),
    ]
