"""Items as named columns, which is how a belief reads any problem or table."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from chary.errors import InputError, listing
from chary.io.table import Table, fold


class Columns(Mapping[str, np.ndarray]):
    """A name is looked for among the features first, in any letter case, and then in the table behind them."""

    def __init__(self, name: str, names: Sequence[str], matrix: np.ndarray, table: Table | None = None) -> None:
        self.name = name
        self.names = names
        self.matrix = matrix  # [n, len(names)]
        self.table = Table(name, {}, np.zeros(0, int)) if table is None else table
        self._exact = {name: at for at, name in enumerate(names)}
        self._folded = {fold(name): at for at, name in enumerate(names)}
        self._arrays: dict[str, np.ndarray] = {}  # Array-valued columns, parsed once for all their entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def position(self, name: str) -> int | None:
        return self._exact[name] if name in self._exact else self._folded.get(fold(name))

    def __getitem__(self, name: str) -> np.ndarray:
        if (at := self.position(name)) is not None:
            return self.matrix[:, at]
        if self.table.find(name) and (values := self.table.numbers(name)).ndim == 1:
            return values
        stem, _, index = name.removesuffix("]").rpartition("[")
        if index.isdigit() and self.table.find(stem):
            if stem not in self._arrays:
                self._arrays[stem] = self.table.numbers(stem)
            if self._arrays[stem].ndim == 2 and int(index) < self._arrays[stem].shape[1]:
                return self._arrays[stem][:, int(index)]
        known = dict.fromkeys([*self.names, *self.table.columns])
        raise InputError(f"{self.name} has no feature {name!r}, which the belief needs. Its own are: {listing(known)}.")

    def text(self, name: str) -> list[str]:
        if not self.table.columns:
            raise InputError(f"{self.name} has no text column {name!r}, which the belief needs.")
        return self.table.text(name)
