"""The command line: a thin layer over the library."""

from asktell.cli.commands import main

__all__ = ["main"]
