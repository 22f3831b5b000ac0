"""What `chary worlds` does."""

from chary.envs.catalogue import CATALOGUE
from chary.ui.reports.page import Result, Tabular


def worlds() -> Result:
    listed = [{"name": name, "guard": entry.guard, "about": entry.about} for name, entry in CATALOGUE.items()]
    table = Tabular(("Name", "Guard", "About"), [list(world.values()) for world in listed])
    return Result([table, "", "Try: chary audit answers --score judge"], {"worlds": listed})
