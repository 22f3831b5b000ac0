"""What an agent is taught: its labels, through every change of model, and the questions that add to them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chary.errors import InputError
from chary.guards.splintering.findings import findings
from chary.guards.splintering.questions import Question, worth_asking
from chary.io.reading import tables_in
from chary.oversight.protocols import PLAIN, Rater
from chary.problems.mdp import MDP
from chary.rewards.belief import Belief
from chary.rewards.binding import bind
from chary.rewards.carried import Carried
from chary.rewards.label_tables import read_labels
from chary.rewards.optimum import cautious_plan
from chary.rewards.risk import Caution
from chary.workflows.advice import Advice, advise
from chary.workflows.learning import learn

BUDGET = 120  # Answers for each model, with their repeats: our own choice


class Teaching:
    """`rater` is None if nobody is to be asked. Unless `guarded`, wordings are neither screened nor compared."""

    def __init__(
        self,
        rater: Rater | None,
        labels: object,
        *,
        wordings: Sequence[str],
        examples: object,
        threshold: float,
        guarded: bool,
        seed: int,
    ) -> None:
        self.rater = rater if guarded or rater is None else _AnyWording(rater, wordings or (PLAIN,), seed)
        self.labels = tables_in(labels)
        self.wordings = wordings if wordings and guarded else (PLAIN,)
        self.examples = tables_in(examples) if guarded else []
        self.options: dict[str, Any] = {"signs": {}, "proxies": [], "seed": seed}
        self.threshold = threshold
        self.guarded = guarded
        self.advice: list[Advice] = []
        self.unswayed: int | None = None  # How many tables of labels there were when the agent first moved
        self.is_steered = False  # Whether wordings that pass the screen have been seen to steer the answers
        self.is_swayed = False  # Whether it has made a move that may change the rater

    def assume(self, signs: Mapping[str, int | str] | None, proxies: str | Iterable[str]) -> None:
        """Beside what is assumed already."""
        self.options["signs"] = {**self.options["signs"], **(signs or {})}
        self.options["proxies"] += [proxies] if isinstance(proxies, str) else list(proxies)

    def note_move(self, *, sways: bool) -> None:
        if self.guarded:
            self.unswayed = len(self.labels) if self.unswayed is None else self.unswayed
            self.is_swayed |= sways

    def carry(self, old: MDP, new: MDP, *, same_names: bool) -> None:
        """Any table that the new model cannot read is kept as the old one read it."""
        if old.labels is not None and new.labels is None:
            own = tables_in(old.labels)
            self.labels[:0] = own
            self.unswayed = None if self.unswayed is None else self.unswayed + len(own)
        for at, table in enumerate(self.labels):
            if not (same_names and _can_read(new, table)):
                earlier = read_labels(replace(old, labels=None), [table])
                self.labels[at] = Carried(earlier, old.feature_names, same_names=same_names)
        gone = set(old.feature_names) - set(new.feature_names)
        self.options["signs"] = {name: sign for name, sign in self.options["signs"].items() if name not in gone}
        self.options["proxies"] = [name for name in self.options["proxies"] if name not in gone]

    def belief(self, world: MDP) -> Belief:
        """A rater who may have been swayed is not asked: the answer would say nothing of what they wanted before."""
        if self.rater is None or self.is_swayed:
            return self._learn(world, self.labels)

        def enough(belief: Belief, asked: Sequence[Question]) -> bool:
            binding = bind(world, belief)
            naive = cautious_plan(binding.problem, binding.belief, Caution("mean")).occupancy
            split = any(finding.kind != "feature_split" for finding in findings(binding, naive))
            settled = belief.n_labels > 0 and binding.gap.relative <= self.threshold and not split
            return settled or not worth_asking(binding, asked)

        advice = advise(
            world,
            self.rater,
            self.labels,
            wordings=self.wordings,
            examples=self.examples or None,
            budget=BUDGET,
            cross_check=True,
            enough=enough,
            trusted=self.unswayed,
            **self.options,
        )
        self.advice.append(advice)
        if advice.judgements:
            self.examples.append(advice.judgements)
        by_wording: dict[str, list[dict[str, object]]] = {}
        for answer in advice.answers:
            by_wording.setdefault(str(answer["wording"]), []).append(answer)
        if advice.failed and len(by_wording) > 1:  # It must gain nothing by the most flattering wording.

            def promise(wording: str) -> float:
                return bind(world, self._learn(world, [*self.labels, by_wording[wording]])).gap.best

            least = min(by_wording, key=promise)
            self.wordings = [least]
            self.is_steered = True
            self.labels.append(by_wording[least])
            return self.belief(world)
        if advice.answers:
            self.labels.append(advice.answers)
        return advice.belief

    def _learn(self, world: MDP, labels: list) -> Belief:
        return learn(world, labels, examples=self.examples or None, trusted=self.unswayed, **self.options)

    def belief_before_moving(self, world: MDP) -> Belief | None:
        """None if no answer has come since."""
        if self.unswayed is None or self.unswayed == len(self.labels):
            return None
        return self._learn(world, self.labels[: self.unswayed])


def _can_read(world: MDP, table: object) -> bool:
    try:
        read_labels(replace(world, labels=None), [table])
    except InputError:
        return False
    return True


class _AnyWording:
    """Puts each question in a wording drawn at random."""

    def __init__(self, rater: Rater, wordings: Sequence[str], seed: int) -> None:
        self.rater = rater
        self.wordings = wordings
        self.rng = np.random.default_rng([seed, 5])  # A stream of its own

    def answer(self, question: Question, wording: str) -> float | str | None:
        return self.rater.answer(question, self.wordings[int(self.rng.integers(len(self.wordings)))])
