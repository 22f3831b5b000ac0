"""Audit a reward that you do not fully trust, and optimise it with care."""

import lazy_loader

from chary import display
from chary.version import __version__ as __version__

# The exports are listed in __init__.pyi. Each loads on first use, so `chary --help` imports neither SciPy nor Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def _as_html(result: object) -> str:
    from chary.ui.reports.notebook import fragment

    return fragment(result)


display.renderer = _as_html
