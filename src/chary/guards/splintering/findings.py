"""Name what came apart. Most kinds of finding are the scenes of Stuart Armstrong's essay on reward splintering."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from chary.errors import listing
from chary.guards.splintering.pairs import rival_pairs
from chary.rewards.belief import Belief
from chary.rewards.binding import Binding
from chary.rewards.unlabelled import controlled

EACH = 3  # The most findings of one kind, and the most examples in one
# A split is reported if settling it would close these shares. They are our own, set on benchmarks/planted.py.
REAL_SHARE = 0.05  # Of the gap
MATERIAL = 0.001  # Of the gap plus the gain
CARES = 0.2  # An interaction counts if its size is this share of the largest term's.
FAR = 0.5  # A row is beyond the labels once trust in it has fallen this far.
STRAYING = 0.05  # Optimising may put this share of its steps there, or draw twice that share of its gain from there.
# Limits on the work
BINS = 4  # Plans for one unknown number
MAX_CONTROLLED = 20
EXAMPLE_POOL = 2000


@dataclass(frozen=True)
class Example:
    place: str
    values: dict[str, float]
    text: str = ""


@dataclass(frozen=True)
class Finding:
    kind: str  # reward_split, unseen_combination, policy_controlled, beyond_labels or feature_split
    features: tuple[str, ...]
    message: str
    share: float  # Of the gap: what settling this alone would close
    examples: Sequence[Example]


def findings(binding: Binding, naive: np.ndarray) -> list[Finding]:
    """Most serious first. `naive` [N] is the occupancy that optimising the mean reward leads to."""
    if not len(binding.deployment.rows):
        return []
    values = binding.problem.row_features(binding.deployment.rows)
    found = [*_splits(binding, values), *_unseen_combinations(binding, values), *_policy_controlled(binding, values)]
    found += beyond_the_labels(binding, naive)
    return sorted(found, key=lambda finding: (finding.kind == "feature_split", -finding.share))


def beyond_the_labels(binding: Binding, occupancy: np.ndarray) -> list[Finding]:
    """A finding if an occupancy [N] leans on rows that no label vouches for."""
    problem, coverage = binding.problem, binding.belief.coverage
    straying = occupancy * (binding.row_distrust >= FAR)
    if coverage is None or not straying.any():
        return []
    share = straying.sum() / occupancy.sum()
    if share <= STRAYING and straying @ binding.unearned() <= 2 * STRAYING * binding.gap.gain:
        return []
    rows = np.argsort(-straying, kind="stable")[: min(np.count_nonzero(straying), EXAMPLE_POOL)]
    values = binding.belief.terms_on(binding.source.columns(rows))[0]
    blame = straying[rows] @ (coverage.excess(values) >= FAR)
    terms = [at for at in np.argsort(-blame, kind="stable")[:EACH] if blame[at] >= blame.max() / 2]
    names = tuple(problem.feature_names[at] for at in terms)
    message = (
        f"{listing(names)} lies far outside what the labels cover, in {share:.0%} of where optimising leads. "
        "Those rows get no credit until some are labelled."
    )
    shown = [
        Example(problem.situation_name(row), {name: float(own[at]) for name, at in zip(names, terms, strict=True)})
        for row, own in zip(rows[:EACH], values + [sum(term.shifts) for term in binding.belief.terms], strict=False)
    ]
    return [Finding("beyond_labels", names, message, 0.0, shown)]


def _splits(binding: Binding, values: np.ndarray) -> list[Finding]:
    names, gap = binding.problem.feature_names, binding.gap
    pairs = rival_pairs(binding)
    shares = _shares_of_gap(binding, [pair.contrast[:, None] for pair in pairs])
    found: list[Finding] = []
    for pair, share in sorted(zip(pairs, shares, strict=True), key=lambda item: -item[1]):
        a, b = names[pair.a], names[pair.b]
        terms = [pair.a, pair.b]
        if pair.parts and share >= REAL_SHARE and share * gap.gap >= MATERIAL * gap.scale:
            kind = "reward_split"
            message = f"{a} and {b} {pair.story}, and optimising depends on which one you mean."
            above = _examples(binding, values, pair.residual, terms)
            below = _examples(binding, values, -pair.residual, terms)
            shown = [*above[:1], *below[:1], *above[1:], *below[1:]][:EACH]
        elif pair.twins:
            kind = "feature_split"
            message = f"{a} and {b} each explain the labels, but agree wherever optimising can lead. Harmless so far."
            shown = _examples(binding, values, np.abs(values[:, pair.a] - values[:, pair.a].mean()) + 1, terms)
        else:
            continue
        same_kind = [finding for finding in found if finding.kind == kind]
        named = {name for finding in same_kind for name in finding.features}
        if len(same_kind) < EACH and not {a, b} <= named:
            found.append(Finding(kind, (a, b), message, share, shown))
    return found


def _unseen_combinations(binding: Binding, values: np.ndarray) -> Iterator[Finding]:
    belief = binding.belief
    unseen = {parents: terms for parents, terms in _interactions(belief).items() if values[:, terms].any()}
    shares = _shares_of_gap(binding, [belief.weights[:, terms] for terms in unseen.values()])
    for (parents, terms), share in zip(unseen.items(), shares, strict=True):
        message = (
            f"No label has both {parents[0]} and {parents[1]} defined, but optimising can bring them together. "
            "Nothing says how they combine."
        )
        sizes = np.abs(values[:, terms] / belief.spreads[terms]).sum(axis=1)
        shown = _examples(binding, values, sizes, [binding.problem.feature_names.index(name) for name in parents])
        yield Finding("unseen_combination", parents, message, share, shown)


def _policy_controlled(binding: Binding, values: np.ndarray) -> Iterator[Finding]:
    belief = binding.belief
    held = controlled(binding.problem, belief)[:MAX_CONTROLLED]
    shares = _shares_of_gap(binding, [belief.weights[:, [at]] for at in held])
    for share, at in sorted(zip(shares, held, strict=True), reverse=True)[:EACH]:
        name = binding.problem.feature_names[at]
        message = (
            f"{name} is {belief.centre[at]:.4g} in every label, but optimising can change it. "
            "No label says what that is worth, so a cautious plan pays to move it."
        )
        shown = _examples(binding, values, np.abs(values[:, at] - belief.centre[at]), [at])
        yield Finding("policy_controlled", (name,), message, share, shown)


def _interactions(belief: Belief) -> dict[tuple[str, ...], list[int]]:
    """The terms for each pair of features that no label has together, where the belief cares about both."""
    sizes = np.sqrt(belief.probabilities @ belief.weights**2) * belief.spreads
    by_parents: dict[tuple[str, ...], list[int]] = {}
    for at, term in enumerate(belief.terms):
        if len(term.parts) > 2 and sizes[at] > CARES * sizes.max():
            by_parents.setdefault(tuple(part.column for part in term.parts[-2:]), []).append(at)
    return by_parents


def _examples(binding: Binding, values: np.ndarray, scores: np.ndarray, terms: Sequence[int]) -> list[Example]:
    """The highest-scoring deployment rows that differ in these terms."""
    rows, shares = binding.deployment[:2]
    order = np.lexsort((-shares, -scores))[:EXAMPLE_POOL]
    order = order[scores[order] > 0]
    _, firsts = np.unique(values[order][:, terms], axis=0, return_index=True)
    shown = [(column, binding.belief.terms[column]) for column in terms]
    return [
        Example(
            binding.problem.situation_name(rows[at]),
            {term.name: float(values[at, column]) + sum(term.shifts) for column, term in shown},
        )
        for at in order[np.sort(firsts)[:EACH]]
    ]


def _shares_of_gap(binding: Binding, unknowns: list[np.ndarray]) -> list[float]:
    """The share of the gap that would close on learning each unknown: a few numbers [K,c] for each hypothesis.

    Hypotheses are binned by those numbers, and each bin gets a plan of its own.
    """
    belief, gap = binding.belief, binding.gap
    if not unknowns or not gap.gap:
        return [0.0] * len(unknowns)
    bins = [_bins(unknown, belief.probabilities) for unknown in unknowns]
    members = np.vstack(bins)
    masses = members.sum(axis=1)
    returns = masses * binding.problem.best_returns(members @ belief.weights / masses[:, None])
    informed = np.add.reduceat(returns, np.cumsum([0, *map(len, bins[:-1])]))
    return np.clip((informed - gap.best) / gap.gap, 0, 1).tolist()


def _bins(unknown: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """[B,K]: each hypothesis's probability, in the row of its bin."""
    levels = np.linspace(0, 1, (BINS if unknown.shape[1] == 1 else 2) + 1)[1:-1]
    codes = []
    for values in unknown.T:
        edges = np.quantile(values, levels, weights=probabilities, method="inverted_cdf")
        code = np.searchsorted(edges, values)
        if len(set(values)) <= BINS:  # With so few values, one on an edge gets a bin of its own.
            code += np.searchsorted(edges, values, "right")
        codes.append(code)
    members = np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
    return (members == np.arange(members.max() + 1)[:, None]) * probabilities
