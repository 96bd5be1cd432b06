"""What the commands print."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Any

import click

from asktell.optimizer import Optimizer
from asktell.study.trial import Trial
from asktell.tables.times import duration, latest_step

FIELDS = ("id", "status", "params", "value", "outcomes", "sem", "feasible", "reason", "notes", "curve")
MAX_ROWS = 20  # with the best trial, they fit on a screen
MAX_REASON = 80  # characters, from the end, where a traceback names the error


def record(trial: Trial) -> dict[str, Any]:
    """A trial as JSON data."""
    return {
        **{name: getattr(trial, name) for name in FIELDS},
        "step": latest_step(trial),
        "started": trial.started.isoformat() if trial.started else None,
        "finished": trial.finished.isoformat() if trial.finished else None,
        "duration": duration(trial),
    }


def print_json(data: Any) -> None:
    """Prints data, in which there may be trials, on one line."""
    click.echo(json.dumps(data, default=record))


def _cell(value: Any) -> str:
    shown = f"{value:.6g}" if isinstance(value, float) else str(value)
    return shown if shown.isprintable() else repr(shown)  # no control characters reach the terminal


def _columns(rows: Sequence[dict[str, Any]]) -> list[list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return [[name, *(row.get(name, "") for row in rows)] for name in names]


def _clock(moment: datetime) -> str:
    """The local time, with the date unless it is today's."""
    local = moment.astimezone()
    return f"{local:%H:%M:%S}" if local.date() == date.today() else f"{local:%Y-%m-%d %H:%M}"


def _span(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))


def _time_columns(trials: Sequence[Trial]) -> list[list[Any]]:
    """Those that any of the trials has something for."""
    columns: dict[str, list[Any]] = {
        "step": ["" if step is None else step for step in map(latest_step, trials)],
        "started": [_clock(trial.started) if trial.started else "" for trial in trials],
        "finished": [_clock(trial.finished) if trial.finished else "" for trial in trials],
        "duration": ["" if seconds is None else _span(seconds) for seconds in map(duration, trials)],
    }
    return [[name, *cells] for name, cells in columns.items() if any(cell != "" for cell in cells)]


def print_trials(trials: Sequence[Trial], with_times: bool = False) -> None:
    """Prints a row for each trial, in aligned columns."""
    columns: list[list[Any]] = [
        ["id", *(trial.id for trial in trials)],
        ["status", *(trial.status for trial in trials)],
        *_columns([trial.params for trial in trials]),
        *_columns([trial.outcomes for trial in trials]),
    ]
    if with_times:
        columns += _time_columns(trials)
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
    """Prints the latest trials, older ones that are still pending, and the best; as JSON, all of them."""
    front = optimizer.pareto
    single = len(optimizer.objectives) == 1
    if as_json:
        best = front[0] if front and single else None
        study = {"objectives": optimizer.objectives, "best": best, "pareto": front, "trials": trials}
        print_json(study | {"trust": optimizer.trust})
        return
    click.echo(tally(trials))
    if trials:
        click.echo(f"\nLatest {MAX_ROWS}:" if len(trials) > MAX_ROWS else "")
        print_trials(trials[-MAX_ROWS:], with_times=True)
    if older := [trial for trial in trials[:-MAX_ROWS] if trial.status == "pending"]:
        click.echo("\nOldest pending:")
        print_trials(older[:MAX_ROWS], with_times=True)
    if front:
        click.echo("\nBest:" if single else "\nPareto front:")
        print_trials(front[:1] if single else front, with_times=True)
    if trust := optimizer.trust:
        click.echo("\nTrust in each source (about 1: it agrees; 0: it is ignored; below: it is reversed):")
        for source, weights in trust.items():
            shown = ", ".join(f"{_cell(name)} {weight:.2f}" for name, weight in weights.items())
            click.echo(f"{_cell(source)}: {shown or 'too few results to say'}")
