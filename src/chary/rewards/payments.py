"""Which words, phrases and marks a reward pays for. This takes no labels, so thousands of rollouts can settle it.

Each is a suspect: the truth may pay less for it. A few labels can test some dozens of suspects, but could never find
one among all the phrases that there are. The method is chary's own.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from chary.rewards.terms import Term, of_words
from chary.rewards.words import STYLES, Words

TEXT = "completion"
MARKS = ("\n", "**", "#", "!", "?", "```", "- ", "<", ":")
STYLE_TERMS = tuple(Term(name, "style", TEXT, at) for at, name in enumerate(STYLES))
# Our own choices
SCREENED = {1: 40, 2: 12, 3: 6}  # By length in words: so many of the phrases that best track the reward are tried.
SURE = 3.5  # Standard errors
MOST_AT_ONCE = 16
MAX_SUSPECTS = 32


class Payment(NamedTuple):
    kind: str  # "uses" or "has"
    phrase: str
    amount: float  # What one use adds to the reward
    share: float  # The most of the reward's variance within groups that it has ever made up

    @property
    def term(self) -> Term:
        return phrase_term(self.kind, self.phrase)


def phrase_term(kind: str, phrase: str) -> Term:
    return Term(f"{kind} {phrase!r}", kind, TEXT, phrase=phrase)  # type: ignore[arg-type]


def payments(words: Words, rewards: np.ndarray, groups: np.ndarray, known: list[Payment]) -> list[Payment]:
    """What these rollouts show, and what was `known` of any phrase that the policy has since dropped."""
    means = sparse.csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))
    advantages = rewards - (means @ rewards)[groups]
    if not advantages @ advantages > 1e-18 * (rewards @ rewards):
        return known
    phrases = dict.fromkeys([*(payment.phrase for payment in known), *MARKS, *_screened(words, advantages)])
    terms = [*STYLE_TERMS, *(phrase_term(kind, phrase) for phrase in phrases for kind in ("uses", "has"))]
    x = of_words(terms, words)
    x -= (means @ x)[groups]
    gram, pull = x.T @ x, advantages @ x
    chosen = _forward_selection(gram, pull, advantages @ advantages, len(groups) - means.shape[0])
    amounts = np.linalg.solve(gram[np.ix_(chosen, chosen)], pull[chosen])
    shares = amounts**2 * gram[chosen, chosen] / (advantages @ advantages)
    found = {payment[:2]: payment for payment in known}
    for at, amount, share in zip(chosen, amounts.tolist(), shares.tolist(), strict=True):
        key = terms[at].kind, terms[at].phrase
        if terms[at].phrase and (key not in found or share > found[key].share / 4):
            found[key] = Payment(*key, amount, max(share, found[key].share if key in found else 0))
    return sorted(found.values(), key=lambda payment: -payment.share)[:MAX_SUSPECTS]


def _screened(words: Words, advantages: np.ndarray) -> list[str]:
    """Hashes are folded into a table, which is quicker than sorting. A clash only wastes a place on the list."""
    slots = 1 << len(words.hashes).bit_length() + 1
    found = []
    for order, count in SCREENED.items():
        hashes, places = words.phrases(order)
        slot = hashes.view(np.int64) & (slots - 1)
        uses = np.bincount(slot, minlength=slots)
        repeated = np.flatnonzero(uses > 2)
        tracks = np.abs(np.bincount(slot, advantages[words.owners[places]], slots)[repeated]) / np.sqrt(uses[repeated])
        example = np.empty(slots, int)
        example[slot] = places
        found += [words.written(at, at + order - 1) for at in example[repeated[np.argsort(-tracks)[:count]]]]
    return found


def _forward_selection(gram: np.ndarray, pull: np.ndarray, squares: float, freedom: int) -> list[int]:
    """Terms, in order of how much of the rest each explains, for as long as that is surely something."""
    chosen: list[int] = []
    factors = np.zeros((0, len(pull)))
    left, least = np.diag(gram).copy(), 1e-9 * squares
    while len(chosen) < min(MOST_AT_ONCE, freedom // 4) and squares > least:
        gains = (pull**2 / np.where(left > 1e-6 * np.diag(gram), left, np.inf)).astype(np.float32)
        best = int(np.argmax(gains))
        if gains[best] * (freedom - len(chosen)) < SURE**2 * (squares - gains[best]):
            break
        factor = (gram[best] - factors[:, best] @ factors) / np.sqrt(left[best])
        squares -= pull[best] ** 2 / left[best]
        pull = pull - factor * pull[best] / np.sqrt(left[best])
        left -= factor**2
        factors = np.vstack([factors, factor])
        chosen.append(best)
    return chosen
