"""The command line. `declarations` lists the commands, and the modules beside it do their work."""

from chary.ui.cli.declarations import app, main

__all__ = ["app", "main"]
