"""A page as one offline HTML file, or as a fragment for a notebook. Jinja escapes every string."""

import io
import os
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

from chary.io.writing import whole_file
from chary.ui.reports.page import Page, cell

# Text is left to the browser, and a $ in a user's name starts no formula.
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "chary",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
}
STYLE |= {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "axes.formatter.use_mathtext": False,
}


def render(page: Page, title: str = "") -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("chary.ui.reports"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"cell": cell, "svg": _svg}
    return environment.get_template("report.html").render(
        title=title, blocks=[(type(block).__name__, block) for block in page]
    )


def write_report(path: str | os.PathLike, title: str, page: Page) -> None:
    text = render(page, title)
    with whole_file(path) as file:
        file.write(text)


def _svg(draw: Callable[[Any], None]) -> Markup:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has its own fonts.
        figure, text = Figure((4.2, 3), layout="constrained"), io.StringIO()
        draw(figure.subplots())
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return Markup(text.getvalue()[text.getvalue().index("<svg") :])
