"""What the commands print."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

import click

from asktell.optimizer import Optimizer
from asktell.trial import Trial

FIELDS = ("id", "status", "params", "value", "outcomes", "sem", "feasible", "reason", "notes")
MAX_ROWS = 20


def record(trial: Trial) -> dict[str, Any]:
    return {name: getattr(trial, name) for name in FIELDS}


def print_json(data: Any) -> None:
    click.echo(json.dumps(data, default=record))


def _cell(value: Any) -> str:
    shown = f"{value:.6g}" if isinstance(value, float) else str(value)
    return shown if shown.isprintable() else repr(shown)  # no control characters reach the terminal


def print_trials(trials: Sequence[Trial]) -> None:
    groups = {part: dict.fromkeys(k for t in trials for k in getattr(t, part)) for part in ("params", "outcomes")}
    columns: list[list[Any]] = [["id", *(t.id for t in trials)], ["status", *(t.status for t in trials)]]
    columns += [[name, *(getattr(t, part).get(name, "") for t in trials)] for part in groups for name in groups[part]]
    if any(trial.reason for trial in trials):
        columns.append(["reason", *(" ".join(trial.reason.split())[-80:] for trial in trials)])
    cells = [list(map(_cell, column)) for column in columns]
    widths = [max(map(len, column)) for column in cells]
    for row in zip(*cells, strict=True):
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def tally(trials: Sequence[Trial]) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in Counter(t.status for t in trials).items())
    return f"{len(trials)} trial{'s' * (len(trials) != 1)}" + (f" ({counts})" if counts else "")


def print_study(optimizer: Optimizer, trials: Sequence[Trial], as_json: bool) -> None:
    front, single = optimizer.pareto, len(optimizer.objectives) == 1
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
