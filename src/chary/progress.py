"""Long loops report here. The library is silent; the command line listens and draws bars."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Listener = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def track(items: Iterable[Item], work: str, total: int | None = None) -> Iterable[Item]:
    listen = listener.get()
    return listen(items, work, total) if listen else items
