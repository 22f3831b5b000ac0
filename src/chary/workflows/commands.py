"""The commands that an audit recommends, written so that they run as they stand."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

CHOSEN = 10  # Questions in a batch that are chosen for their value of information


@dataclass(frozen=True)
class Invocation:
    """How an audit's inputs would be given on the command line."""

    source: str = "SOURCE"
    labels: Sequence[str] = ()
    score: str | None = None
    by: str | None = None
    options: Sequence[str] = ()  # Any others that `ask` and `plan` take too

    def asking(self, drawn: int, *, chosen: bool) -> str:
        """The step that gets `drawn` random labels, and perhaps some chosen ones."""
        total = drawn + CHOSEN * chosen
        sheet = next(name for number in count(1) if not os.path.exists(name := f"questions-{number}.csv"))
        by = ["--by", self.by] if self.by else []
        command = self._command("ask", self.labels, *by, "-n", str(total), "--random", str(drawn), "--out", sheet)
        lead = f"About {total:,} more labels should settle it." if drawn else "Get the most useful labels."
        return f"{lead} Fill in this file, and add it with --labels: {command}"

    def auditing(self) -> str:
        return self._command("audit", self.labels, *(["--by", self.by] if self.by else []))

    def planning(self, n: object = None) -> str:
        saved = self.score or "--belief" in self.options  # Then a plan has no use for labels.
        return self._command("plan", () if saved else self.labels, *([] if n is None else ["-n", str(n)]))

    def _command(self, name: str, files: Sequence[str], *rest: str) -> str:
        labels = [word for path in files for word in ("--labels", path)]
        score = ["--score", self.score] if self.score else []
        return shlex.join(["chary", name, self.source, *labels, *self.options, *score, *rest])
