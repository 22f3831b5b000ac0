"""Long loops report here. The library is silent; the command line listens and draws bars."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class ProgressListener(Protocol):
    """Passes a loop's items on, and notes how far it has come."""

    def __call__(self, items: Iterable[Item], work: str, total: int | None, /) -> Iterable[Item]: ...


listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


def track(items: Iterable[Item], work: str, total: int | None = None) -> Iterable[Item]:
    """The same items, seen by the listener if there is one. `work` names the loop, and `total` counts its items."""
    listen = listener.get()
    return listen(items, work, total) if listen else items
