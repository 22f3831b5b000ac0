"""A belief's fields as JSON, with a format version."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy import sparse

from chary.errors import InputError
from chary.io.documents import read_document
from chary.io.writing import plain, whole_file
from chary.rewards.labels import Kind, Labels
from chary.rewards.terms import Term, TermKind, Topics

FORMAT = 1


class Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class TermFile(Strict):
    name: str
    kind: TermKind
    column: str
    number: float
    parts: list["TermFile"]
    shifts: list[float]


class TopicsFile(Strict):
    words: list[str]
    rarity: list[float]
    components: list[list[float]]


class LabelsFile(Strict):
    ids: list[tuple[str, str] | None]
    features: list[list[float]]
    design: list[tuple[int, int, float]]  # Label, item, coefficient
    values: list[float | None]  # A comparison has none.
    weights: list[float]
    rounds: list[int]
    wordings: list[str]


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
        "evidence": saved.evidence and _labels(saved.evidence, len(saved.centre)),
    }


def _term(saved: TermFile, n_topics: int) -> Term:
    if (
        saved.kind == "function"
        or (saved.kind == "product" and len(saved.parts) != len(saved.shifts))
        or (saved.kind == "topic" and not 0 <= saved.number < n_topics)
    ):
        raise InputError(f"the term {saved.name!r} cannot be computed.")
    parts = tuple(_term(part, 0) for part in saved.parts)
    return Term(saved.name, saved.kind, saved.column, saved.number, parts, tuple(saved.shifts))


def _labels_document(labels: Labels) -> dict[str, object]:
    design = labels.design.tocoo()
    return {name: getattr(labels, name) for name in LabelsFile.model_fields} | {
        "design": list(zip(design.row.tolist(), design.col.tolist(), design.data.tolist(), strict=True)),
        "values": [value if rated else None for value, rated in zip(labels.values, labels.rated, strict=True)],
    }


def _labels(saved: LabelsFile, width: int) -> Labels:
    label, item, coefficient = np.reshape(saved.design, (-1, 3)).T
    count = len(saved.values)
    return Labels(
        ids=saved.ids,
        features=np.reshape(saved.features, (len(saved.ids), width)),
        design=sparse.csr_array((coefficient, (label.astype(int), item.astype(int))), (count, len(saved.ids))),
        kinds=np.array([Kind.COMPARISON if value is None else Kind.RATING for value in saved.values], int),
        values=np.array([1.0 if value is None else value for value in saved.values]),
        weights=np.reshape(saved.weights, count),
        rounds=np.reshape(saved.rounds, count).astype(int),
        wordings=np.array(saved.wordings, object).reshape(count),
    )
