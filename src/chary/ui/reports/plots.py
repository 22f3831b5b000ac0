"""The report's plots. Nothing is computed until one is drawn."""

from functools import cache, partial
from typing import Any

import numpy as np

from chary.rewards.belief import Belief
from chary.rewards.binding import bind
from chary.rewards.optimum import caution_for, cautious_plan
from chary.rewards.plan import Plan
from chary.rewards.risk import Caution
from chary.ui.reports.page import Page, Plot

BLUE, ORANGE, GREEN, GREY = "#2563c9", "#d9730d", "#17753c", "#8a93a3"
POINTS = 600


def _short(name: Any) -> str:
    text = "".join(filter(str.isprintable, str(name)))
    return text if len(text) <= 28 else text[:27] + "…"


def _thin(values: np.ndarray) -> np.ndarray:
    return values[:: 1 + len(values) // POINTS]


def splits(audit: Any) -> Page:
    """For the most serious pair of features: together and then apart, and the rival rewards with their plans."""
    pairs = [finding for finding in audit.splintering.findings if finding.kind in ("reward_split", "feature_split")]
    if not pairs:
        return []
    binding = bind(audit.problem, audit.belief)
    problem, belief = binding.problem, binding.belief
    pair, names = [problem.feature_names.index(name) for name in pairs[0].features], [*map(_short, pairs[0].features)]
    labelled = belief.evidence.features[:, pair] if belief.evidence else np.zeros((0, 2))

    @cache
    def everywhere() -> np.ndarray:
        return problem.row_features(binding.deployment.rows)[:, pair]

    def scatter(in_use: bool, axes: Any) -> None:
        points = np.unique(everywhere() if in_use else labelled, axis=0)
        axes.scatter(
            *_thin(points).T,
            s=12 if len(points) > 20 else 60,
            color=ORANGE if in_use else BLUE,
            alpha=0.65,
            linewidths=0,
        )
        axes.update_datalim(np.vstack([everywhere(), labelled]))
        axes.autoscale_view()
        axes.set(title="Where optimising can lead" if in_use else "In the labels", xlabel=names[0], ylabel=names[1])

    def effects() -> tuple[np.ndarray, np.ndarray]:
        sized = belief.weights[:, pair] * np.where(
            belief.spreads[pair] > 0, belief.spreads[pair], everywhere().std(axis=0)
        )
        return sized, np.abs(sized) @ [-1, 1]

    def rivals(axes: Any) -> None:
        sized, lean = effects()
        axes.scatter(
            *sized.T,
            s=12 if len(sized) > 20 else 60,
            c=np.where(lean > lean.mean(), ORANGE, BLUE),
            alpha=0.6,
            linewidths=0,
        )
        axes.set(
            title="Rival rewards: one dot for each hypothesis",
            xlabel=f"weight of {names[0]}",
            ylabel=f"weight of {names[1]}",
        )

    def plans(axes: Any) -> None:
        lean = effects()[1]
        camps = [camp * belief.probabilities for camp in (lean <= lean.mean(), lean > lean.mean())]
        means = [Belief(camp[None] @ belief.weights / (camp.sum() or 1), terms=belief.terms) for camp in camps]
        found = [cautious_plan(problem, mean, Caution("mean")) for mean in means] + [
            cautious_plan(problem, belief, caution_for(binding, "smooth"))
        ]
        for at, (mean, colour) in enumerate(zip(means, (BLUE, ORANGE), strict=True)):
            axes.barh(
                np.arange(3) + 0.38 * at - 0.19,
                [problem.gains(plan.occupancy, mean.weights)[0] for plan in found],
                0.36,
                color=colour,
                label=f"if {names[at]} matters more",
            )
        axes.set_yticks(range(3), ["plan for\nthe first", "plan for\nthe second", "cautious\nplan"])
        axes.set(title="Their plans", xlabel="gain over the baseline", ylim=(2.5, -1.5))
        axes.legend(loc="upper left")

    apart = "come apart" if pairs[0].kind == "reward_split" else "still agree"
    together = Plot(
        f"{' and '.join(pairs[0].features)} {apart} where optimising can lead.",
        [partial(scatter, in_use) for in_use in (False, True)[not len(labelled) :]],
    )
    return [
        together,
        Plot("Blue hypotheses lean to the first feature, and orange ones to the second.", [rivals, plans]),
    ]


def gains(plan: Plan, naive: Plan, belief: Belief) -> Plot:
    def draw(axes: Any) -> None:
        for each, name, colour in ((naive, "naive", ORANGE), (plan, "cautious", BLUE)):
            order = np.argsort(each.gains)
            shares = np.append(0, 100 * np.cumsum(belief.probabilities[order]))
            axes.stairs(each.gains[order], shares, baseline=None, color=colour, label=name, linewidth=1.6)
        axes.set(
            title="Gain under each hypothesis",
            xlabel="% of the belief, from the worst",
            ylabel=f"gain over {plan.baseline}",
        )
        axes.legend()

    return Plot("Where the two differ, caution gives up some gain on the right to raise the left.", [draw])


def trade_off(found: Any) -> Plot:
    def draw(axes: Any) -> None:
        impacts, returns = np.array([(option.impact, option.task_return) for option in found.trade_off]).T
        axes.plot(impacts, returns, "o-", color=GREY)
        for option, name, colour, size in (
            (found.naive, "naive", ORANGE, 12),
            (found.chosen, f"chosen, at weight {found.weight:g}", BLUE, 8),
        ):
            axes.plot(option.impact, option.task_return, "o", color=colour, markersize=size, label=name)
        axes.set(title="Task return against impact", xlabel="impact", ylabel="task return")
        axes.margins(0.1)
        axes.legend(loc="lower right")

    return Plot("Each dot is the best plan for some range of the impact weight.", [draw])


def ranges(found: Any) -> Plot:
    def draw(axes: Any) -> None:
        for at, ends in enumerate(list(zip(found.low, found.high, strict=True))[:20]):
            axes.plot(ends, [at, at], "o-", color=ORANGE if found.riggable else GREEN, linewidth=4, markersize=9)
        axes.set_yticks(range(len(found.names[:20])), [*map(_short, found.names[:20])])
        axes.set(
            title="What the agent can make itself expect",
            xlabel="expected probability of each reward",
            xlim=(-0.05, 1.05),
            ylim=(len(found.names[:20]) - 0.5, -0.5),
        )

    return Plot("A dot means that no policy moves it. A bar is the room for rigging.", [draw])


def framings(found: Any, answers: list[str]) -> Plot:
    def draw(axes: Any) -> None:
        names = list(found.shares)[:20]
        axes.barh(
            range(len(names)),
            [found.shares[name][answers[0]] for name in names],
            0.5,
            color=ORANGE if found.riggable else GREEN,
        )
        axes.set_yticks(range(len(names)), [*map(_short, names)])
        axes.set(
            title="The answer that moves most",
            xlabel=f"share of {_short(answers[0])!r}",
            xlim=(0, 1),
            ylim=(len(names) - 0.5, -0.5),
        )

    return Plot(str(found), [draw])


def learning(run: Any) -> Plot:
    count = len(run.scores[0].episodes)
    window = max(count // 10, 1)

    def draw(title: str, measure: Any, scores: list, axes: Any) -> None:
        for score, colour in zip(scores, (BLUE, ORANGE, GREY), strict=False):
            smooth = np.convolve(measure(score), np.ones(window) / window, "valid")
            axes.plot(
                _thin(np.arange(window, count + 1)),
                _thin(smooth),
                ".-" if count < 20 else "-",
                color=colour,
                label=score.name,
            )
        axes.set(title=title, xlabel="episode", ylim=(-4, 104) if "%" in title else None, xlim=(0, count * 1.02))
        axes.legend()

    panels = [
        partial(
            draw, "True success, %", lambda score: [100 * episode.success for episode in score.episodes], run.scores
        ),
        partial(draw, "True return", lambda score: score.returns, run.scores),
        partial(
            draw,
            "Steps delegated, %",
            lambda score: [100 - 100 * np.mean(episode.own or [1]) for episode in score.episodes],
            run.scores[:1],
        ),
    ]
    return Plot(f"Each point is the mean of the {window} episodes up to it.", panels)
