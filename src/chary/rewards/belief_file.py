"""A belief's fields as JSON, with a format version."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy import sparse

from chary.errors import InputError
from chary.io.documents import read_document
from chary.io.writing import plain, whole_file
from chary.rewards.labels import Kind, Labels
from chary.rewards.recipe import Recipe
from chary.rewards.terms import Term, TermKind, Topics
from chary.rewards.words import STYLES

FORMAT = 2


class Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class TermFile(Strict):
    name: str
    kind: TermKind
    column: str
    number: float
    parts: list["TermFile"]
    shifts: list[float]
    phrase: str = ""


class TopicsFile(Strict):
    words: list[str]
    rarity: list[float]
    components: list[list[float]]


class LabelsFile(Strict):
    ids: list[tuple[str, str] | None]
    features: list[list[float]]
    design: list[tuple[int, int, float]]  # Label, item, coefficient
    values: list[float | None]  # In format 1, None marks a comparison.
    weights: list[float]
    rounds: list[int]
    wordings: list[str]
    # From format 2:
    kinds: list[Kind] | None = None
    raters: list[str] | None = None
    probabilities: list[float | None] | None = None
    groups: list[int] | None = None
    contexts: list[list[float]] | None = None
    skipped: list[tuple[str, str]] = []


class RecipeFile(Strict):
    signs: dict[str, Literal[1, -1]]
    complexities: list[float]
    noise: float | None
    ensemble: bool
    reward_spreads: list[float]


class BeliefFile(Strict):
    format: int
    terms: list[TermFile]
    names: list[str]
    level: float
    noise: float
    scale: float
    strength: float
    notes: list[str]
    centre: list[float]
    spreads: list[float]
    probabilities: list[float]
    weights: list[list[float]]
    topics: TopicsFile | None
    evidence: LabelsFile | None
    # From format 2. The defaults keep the mean scores of format 1.
    bounds: tuple[float | None, float | None] = (None, None)
    caps_mean: bool = False
    recipe: RecipeFile | None = None


def write_fields(fields: Mapping[str, Any], path: str | os.PathLike) -> None:
    for term in fields["terms"]:
        if term.kind == "function":
            raise InputError(
                f"Hypothesis {term.name!r} is a function, which JSON cannot hold. "
                "Put its values in a column, and name that."
            )
    if str(path).lower().endswith(".gz"):
        raise InputError(f"Cannot write {path}: a belief is saved as plain JSON. Name a .json file.")
    document = {name: fields.get(name) for name in BeliefFile.model_fields}
    document["format"] = FORMAT
    document["terms"] = [asdict(term) for term in fields["terms"]]
    document["topics"] = fields["topics"] and asdict(fields["topics"])
    document["recipe"] = fields["recipe"] and asdict(fields["recipe"])
    if fields["evidence"] is not None:
        document["evidence"] = _labels_document(fields["evidence"])
    with whole_file(path) as file:
        file.write(json.dumps(plain(document), allow_nan=False) + "\n")


def read_belief_file(path: str | os.PathLike) -> BeliefFile:
    return read_document(path, BeliefFile, "a belief", FORMAT)


def fields_of(saved: BeliefFile) -> dict[str, Any]:
    """The arguments of `Belief`. Parts that do not fit each other raise a ValueError."""
    topics = None
    if saved.topics:
        words = saved.topics.words
        rarity = np.reshape(saved.topics.rarity, len(words))
        topics = Topics(words, rarity, np.reshape(saved.topics.components, (-1, len(words))))
    return {name: value for name, value in saved if name != "format"} | {
        "terms": [_term(term, len(topics.components) if topics else 0) for term in saved.terms],
        "topics": topics,
        "recipe": saved.recipe and Recipe(**dict(saved.recipe)),
        "evidence": saved.evidence and _labels(saved.evidence, len(saved.centre)),
    }


def _term(saved: TermFile, n_topics: int) -> Term:
    if (
        saved.kind == "function"
        or (saved.kind == "product" and len(saved.parts) != len(saved.shifts))
        or (saved.kind == "bend" and len(saved.parts) != 1)
        or (saved.kind == "style" and not 0 <= saved.number < len(STYLES))
        or (saved.kind in ("uses", "has")) != bool(saved.phrase)
        or (saved.kind == "topic" and not 0 <= saved.number < n_topics)
    ):
        raise InputError(f"the term {saved.name!r} cannot be computed.")
    parts = tuple(_term(part, 0) for part in saved.parts)
    return Term(saved.name, saved.kind, saved.column, saved.number, parts, tuple(saved.shifts), saved.phrase)


def _labels_document(labels: Labels) -> dict[str, object]:
    design = labels.design.tocoo()
    return {name: getattr(labels, name) for name in LabelsFile.model_fields} | {
        "design": list(zip(design.row.tolist(), design.col.tolist(), design.data.tolist(), strict=True)),
    }


def _labels(saved: LabelsFile, width: int) -> Labels:
    label, item, coefficient = np.reshape(saved.design, (-1, 3)).T
    count = len(saved.values)
    size = len(saved.ids)
    kinds = saved.kinds or [Kind.COMPARISON if value is None else Kind.RATING for value in saved.values]
    return Labels(
        ids=saved.ids,
        features=np.reshape(saved.features, (size, width)),
        rows=np.full(size, -1),
        groups=np.reshape(saved.groups or np.arange(size), size).astype(int),
        contexts=np.reshape(saved.contexts, (size, -1)) if saved.contexts else np.zeros((size, 0)),
        design=sparse.csr_array((coefficient, (label.astype(int), item.astype(int))), (count, size)),
        kinds=np.reshape(kinds, count).astype(int),
        values=np.array([1.0 if value is None else value for value in saved.values]),
        weights=np.reshape(saved.weights, count),
        rounds=np.reshape(saved.rounds, count).astype(int),
        wordings=np.array(saved.wordings, object).reshape(count),
        raters=np.array(saved.raters or [""] * count, object).reshape(count),
        probabilities=np.array(saved.probabilities or [None] * count, float).reshape(count),
        skipped=saved.skipped,
    )
