"""What all commands share: how arguments arrive, and how text, warnings, errors and Ctrl-C reach the terminal."""

import gc
import io
import sys
import warnings
from typing import Any

import click

from asktell.errors import AsktellError

INTERRUPTED = 130  # the status that shells give to Ctrl-C
COLLECT_AFTER = 200_000  # new objects. At Python's 700, a fifth of the time to import torch goes on seeking garbage


class Group(click.Group):
    """The `asktell` command."""

    def main(self, *args: Any, **kwargs: Any) -> Any:
        """Reads the command line and runs it."""
        _write_any_character()
        thresholds = gc.get_threshold()
        gc.set_threshold(COLLECT_AFTER)
        try:
            # On Windows click would expand *, ~ and variables, even in the quoted arguments of a user's program.
            return super().main(*args, **{**kwargs, "windows_expand_args": False})
        finally:
            gc.set_threshold(*thresholds)

    def invoke(self, ctx: click.Context) -> Any:
        """Runs a subcommand, with one line for a warning or an expected error."""
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except (AsktellError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Every finished result is kept.", err=True)
            sys.exit(INTERRUPTED)


def _write_any_character() -> None:
    """Files and pipes get UTF-8, not Windows' code page. A terminal gets escapes for what it cannot show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)
