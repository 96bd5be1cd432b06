"""What the commands print."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from asktell.optimizer import Optimizer
from asktell.study.trial import Trial

FIELDS = ("id", "status", "params", "value", "outcomes", "sem", "feasible", "reason", "notes")
MAX_ROWS = 20  # with the best trial, they fit on a screen
MAX_REASON = 80  # characters, from the end, where a traceback names the error


def record(trial: Trial) -> dict[str, Any]:
    """A trial as JSON data."""
    return {name: getattr(trial, name) for name in FIELDS}


def print_json(data: Any) -> None:
    """Prints data, in which there may be trials, on one line."""
    click.echo(json.dumps(data, default=record))


def _cell(value: Any) -> str:
    shown = f"{value:.6g}" if isinstance(value, float) else str(value)
    return shown if shown.isprintable() else repr(shown)  # no control characters reach the terminal


def _columns(rows: Sequence[dict[str, Any]]) -> list[list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return [[name, *(row.get(name, "") for row in rows)] for name in names]


def print_trials(trials: Sequence[Trial]) -> None:
    """Prints a row for each trial, in aligned columns."""
    columns: list[list[Any]] = [
        ["id", *(trial.id for trial in trials)],
        ["status", *(trial.status for trial in trials)],
        *_columns([trial.params for trial in trials]),
        *_columns([trial.outcomes for trial in trials]),
    ]
    if any(trial.reason for trial in trials):
        columns.append(["reason", *(" ".join(trial.reason.split())[-MAX_REASON:] for trial in trials)])
    cells = [list(map(_cell, column)) for column in columns]
    widths = [max(map(len, column)) for column in cells]
    for row in zip(*cells, strict=True):
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def tally(trials: Sequence[Trial]) -> str:
    """As in "3 trials (2 complete, 1 pending)"."""
    total = "1 trial" if len(trials) == 1 else f"{len(trials)} trials"
    statuses = Counter(trial.status for trial in trials)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    return f"{total} ({counts})" if counts else total


def print_study(optimizer: Optimizer, trials: Sequence[Trial], as_json: bool) -> None:
    """Prints the latest trials and the best; as JSON, all of them."""
    front = optimizer.pareto
    single = len(optimizer.objectives) == 1
    if as_json:
        best = front[0] if front and single else None
        print_json({"objectives": optimizer.objectives, "best": best, "pareto": front, "trials": trials})
        return
    click.echo(tally(trials))
    if trials:
        click.echo(f"\nLatest {MAX_ROWS}:" if len(trials) > MAX_ROWS else "")
        print_trials(trials[-MAX_ROWS:])
    if front:
        click.echo("\nBest:" if single else "\nPareto front:")
        print_trials(front[:1] if single else front)
