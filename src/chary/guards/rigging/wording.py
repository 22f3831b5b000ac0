"""The screen for manipulative wording. It is learned from the user's own examples: none carries across domains."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from chary.errors import InputError
from chary.io.reading import existing_file, read_table, suffix, tables_in
from chary.io.table import BLANKS, fold

MANIPULATIVE = 0.5
UNSURE = 0.1  # How near that a wording must be to deserve a label of its own
MARKS = dict.fromkeys(("1", "1.0", "true", "yes", "y"), True) | dict.fromkeys(("0", "0.0", "false", "no", "n"), False)


class WordingScreen:
    """From a table, or a list of them, with `text` and `manipulative` (1 or 0).

    A `wording` column says how that was asked.
    """

    def __init__(self, examples: Any) -> None:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline, make_union

        self.examples: list[tuple[str, bool, str]] = []
        for source in tables_in(examples):
            table = read_table(source, ids=("text", "manipulative", "wording"), name="the examples")
            asked = table.text("wording") if table.find("wording") else [""] * len(table)
            for at, (text, mark) in enumerate(
                zip(table.text("text"), map(fold, table.text("manipulative")), strict=True)
            ):
                if mark not in MARKS and mark not in BLANKS:
                    raise InputError(f"{table.place(at)}: manipulative is {mark!r}. Write 1 or 0, or leave it blank.")
                self.examples += [(text, MARKS[mark], asked[at])] if mark in MARKS and text.strip() else []
        if len({mark for _, mark, _ in self.examples}) < 2:
            raise InputError("The examples need at least one wording marked manipulative (1) and one not (0).")
        texts, marks, _ = zip(*self.examples, strict=True)
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
        letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True)
        self.model = make_pipeline(
            make_union(words, letters), LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
        ).fit(texts, marks)
        self.marked = {_plain(text): mark for text, mark, _ in self.examples}  # The latest label stands.

    def risk(self, texts: Sequence[str]) -> np.ndarray:
        """The probability that each is manipulative. The user's own label outranks the classifier."""
        guesses = self.model.predict_proba(list(texts))[:, 1] if len(texts) else ()
        return np.array(
            [self.marked.get(_plain(text), guess) for text, guess in zip(texts, guesses, strict=True)], float
        )

    def unlabelled(self, texts: Sequence[str]) -> list[str]:
        """Those with no label yet, the least sure first."""
        fresh = [text for text in texts if _plain(text) not in self.marked]
        return [fresh[at] for at in np.argsort(np.abs(self.risk(fresh) - MANIPULATIVE), kind="stable")]


def as_screen(examples: object) -> WordingScreen | None:
    """The screen for some examples. One that is already fitted, or None, stays as it is."""
    return examples if examples is None or isinstance(examples, WordingScreen) else WordingScreen(examples)


def read_wordings(source: Any) -> list[str]:
    """A list of strings, a .txt file with one on each line, or a table with a `wording` column."""
    if isinstance(source, str | os.PathLike) and suffix(existing_file(source)) == ".txt":
        try:
            source = existing_file(source).read_text("utf-8-sig").splitlines()
        except UnicodeError:
            raise InputError(f"{source} cannot be read. Save it as UTF-8.") from None
    if not (isinstance(source, list | tuple) and all(isinstance(item, str) for item in source)):
        source = read_table(source, ids=["wording"], name="the wordings").text("wording")
    return list(dict.fromkeys(filter(None, map(str.strip, source))))


def _plain(text: str) -> str:
    return " ".join(fold(text).removeprefix("'").split())
