"""What all commands share: how warnings, errors and Ctrl-C reach the terminal."""

import sys
import warnings
from typing import Any

import click

from asktell.errors import AsktellError


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AsktellError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Every finished result is kept.", err=True)
            sys.exit(130)
