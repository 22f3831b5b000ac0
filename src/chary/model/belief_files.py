"""Beliefs as JSON, with a format version."""

import json
import os
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy import sparse

from chary.errors import InputError
from chary.files.documents import read_document
from chary.files.writing import plain, whole_file
from chary.model.belief import Belief
from chary.model.labels import Labels
from chary.model.terms import Kind, Term, Topics

FORMAT = 1


class Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class TermFile(Strict):
    name: str
    kind: Kind
    column: str
    number: float
    parts: list["TermFile"]
    shifts: list[float]


class TopicsFile(Strict):
    words: list[str]
    rarity: list[float]
    components: list[list[float]]


class EvidenceFile(Strict):
    ids: list[tuple[str, str] | None]
    features: list[list[float]]
    design: list[tuple[int, int, float]]  # Label, item, coefficient
    values: list[float | None]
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
    evidence: EvidenceFile | None


def save(belief: Belief, path: str | os.PathLike) -> None:
    for term in belief.terms:
        if term.kind == "function":
            raise InputError(
                f"Hypothesis {term.name!r} is a function, which JSON cannot hold. "
                "Put its values in a column, and name that."
            )
    if str(path).lower().endswith(".gz"):
        raise InputError(f"Cannot write {path}: a belief is saved as plain JSON. Name a .json file.")
    document = {"format": FORMAT} | {name: getattr(belief, name) for name in list(BeliefFile.model_fields)[1:]}
    document["terms"] = [asdict(term) for term in belief.terms]
    document["topics"] = belief.topics and asdict(belief.topics)
    if (labels := belief.evidence) is not None:
        design = labels.design.tocoo()
        document["evidence"] = {name: getattr(labels, name) for name in EvidenceFile.model_fields} | {
            "design": list(zip(design.row.tolist(), design.col.tolist(), design.data.tolist(), strict=True))
        }
    with whole_file(path) as file:
        file.write(json.dumps(plain(document), allow_nan=False) + "\n")


def load(path: str | os.PathLike) -> Belief:
    saved = read_document(path, BeliefFile, "a belief", FORMAT)
    try:
        topics = saved.topics and Topics(
            saved.topics.words,
            np.reshape(saved.topics.rarity, len(saved.topics.words)),
            np.reshape(saved.topics.components, (-1, len(saved.topics.words))),
        )
        parts: dict[str, Any] = {
            "terms": [_term(term, len(topics.components) if topics else 0) for term in saved.terms],
            "topics": topics,
            "evidence": saved.evidence and _evidence(saved.evidence, len(saved.centre)),
        }
        return Belief(**{name: value for name, value in saved if name != "format"} | parts)
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is a damaged belief: {error}") from None


def _term(saved: TermFile, n_topics: int) -> Term:
    if (
        saved.kind == "function"
        or (saved.kind == "product" and len(saved.parts) != len(saved.shifts))
        or (saved.kind == "topic" and not 0 <= saved.number < n_topics)
    ):
        raise InputError(f"the term {saved.name!r} cannot be computed.")
    return Term(
        saved.name,
        saved.kind,
        saved.column,
        saved.number,
        tuple(_term(part, 0) for part in saved.parts),
        tuple(saved.shifts),
    )


def _evidence(saved: EvidenceFile, width: int) -> Labels:
    label, item, coefficient = np.reshape(saved.design, (-1, 3)).T
    count = len(saved.values)
    return Labels(
        ids=saved.ids,
        features=np.reshape(saved.features, (len(saved.ids), width)),
        design=sparse.csr_array((coefficient, (label.astype(int), item.astype(int))), (count, len(saved.ids))),
        values=np.array(saved.values, float),
        weights=np.reshape(saved.weights, count),
        rounds=np.reshape(saved.rounds, count).astype(int),
        wordings=np.array(saved.wordings, object).reshape(count),
    )
