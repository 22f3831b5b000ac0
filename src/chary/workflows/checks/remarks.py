"""What a rule says, and what a guard's rules say together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

STATUSES = ("unchecked", "pass", "caution", "fail")  # From the mildest


class Remark(NamedTuple):
    status: str
    reason: str
    steps: Sequence[str] = ()


@dataclass(frozen=True)
class Check:
    guard: str
    status: str
    reasons: Sequence[str]  # The reason for the status comes first.
    steps: Sequence[str]


def gathered(guard: str, remarks: Iterable[Remark]) -> Check:
    status = "pass"
    reasons: list[str] = []
    steps: dict[str, None] = {}
    for remark in remarks:
        if STATUSES.index(remark.status) > STATUSES.index(status):
            status = remark.status
            reasons.insert(0, remark.reason)
        else:
            reasons.append(remark.reason)
        steps |= dict.fromkeys(remark.steps)
    return Check(guard, status, reasons, list(steps))
