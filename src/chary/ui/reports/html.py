"""A page as one offline HTML file, or as a fragment for a notebook. Jinja escapes every string."""

import io
import os
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chary.io.writing import whole_file
from chary.ui.reports.page import Page, cell

if TYPE_CHECKING:
    from matplotlib.typing import RcKeyType

PANEL_INCHES = (4.2, 3)  # Chosen by eye: two fit side by side.
STYLE: "dict[RcKeyType, object]" = {
    "svg.fonttype": "none",  # Text is left to the browser.
    "svg.hashsalt": "chary",  # The same plot gives the same bytes.
    "text.parse_math": False,  # A $ in a user's name starts no formula.
    "axes.formatter.use_mathtext": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


def render(page: Page, title: str = "") -> str:
    """A whole document, or without a title a fragment."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("chary.ui.reports"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"cell": cell, "svg": _svg}
    blocks = [(type(block).__name__, block) for block in page]
    return environment.get_template("report.html").render(title=title, blocks=blocks)


def write_report(path: str | os.PathLike, title: str, page: Page) -> None:
    text = render(page, title)
    with whole_file(path) as file:
        file.write(text)


def _svg(draw: Callable[[Axes], None]) -> Markup:
    """One panel, as an element to put inline."""
    file = io.StringIO()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        figure = Figure(PANEL_INCHES, layout="constrained")
        draw(figure.subplots())
        figure.savefig(file, format="svg", metadata=NO_METADATA)
    text = file.getvalue()
    return Markup(text[text.index("<svg") :])
