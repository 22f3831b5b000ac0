"""Lets a result show itself in a notebook without importing the code that shows it."""

from collections.abc import Callable

renderer: Callable[[object], str]  # From a result to HTML. The package's root sets it.


class Displayed:
    def _repr_html_(self) -> str:
        return renderer(self)  # noqa: F821
