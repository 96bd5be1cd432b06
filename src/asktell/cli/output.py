"""What the commands print."""

import json
from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import TYPE_CHECKING, Any

import attrs
import click

from asktell.insight.advice import Advice
from asktell.insight.front import best_first
from asktell.optimizer import Optimizer
from asktell.study.directions import Target
from asktell.study.trial import Trial
from asktell.tables.times import duration, latest_step

if TYPE_CHECKING:
    from asktell.tables.preview import Reading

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


def _as_data(value: Any) -> Any:
    if isinstance(value, Trial):
        return record(value)
    if isinstance(value, Target):
        return {"target": value.value}
    return attrs.asdict(value, recurse=False) if attrs.has(type(value)) else str(value)


def print_json(data: Any) -> None:
    """Prints data, in which there may be trials, on one line."""
    click.echo(json.dumps(data, default=_as_data))


def _cell(value: Any) -> str:
    shown = f"{value:.6g}" if isinstance(value, float) else str(value)
    return shown if shown.isprintable() else repr(shown)  # no control characters reach the terminal


def _columns(rows: Sequence[dict[str, Any]], order: Sequence[str] = ()) -> list[list[Any]]:
    """A column for each name that any row has, with those in `order` first."""
    present = dict.fromkeys(name for row in rows for name in row)
    names = dict.fromkeys(name for name in [*order, *present] if name in present)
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


def _print_columns(columns: Sequence[Sequence[Any]]) -> None:
    cells = [list(map(_cell, column)) for column in columns]
    widths = [max(map(len, column)) for column in cells]
    for row in zip(*cells, strict=True):
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _measured(outcomes: dict[str, Any]) -> dict[str, Any]:
    return {name: "" if value is None else value for name, value in outcomes.items()}


def _result_columns(optimizer: Optimizer, records: Sequence[Trial] | Sequence[Reading]) -> list[list[Any]]:
    return [
        *_columns([record.params for record in records], optimizer.space.names),
        *_columns([_measured(record.outcomes) for record in records], list(optimizer.objectives)),
    ]


def print_trials(optimizer: Optimizer, trials: Sequence[Trial], more: Sequence[Sequence[Any]] = ()) -> None:
    """Prints a row for each trial, in aligned columns, with `more` after the outcomes."""
    remarks = {
        "infeasible": ["; ".join(optimizer.violations(trial)) for trial in trials],
        "reason": [" ".join(trial.reason.split())[-MAX_REASON:] for trial in trials],
    }
    _print_columns(
        [
            ["id", *(trial.id for trial in trials)],
            ["status", *(trial.status for trial in trials)],
            *_result_columns(optimizer, trials),
            *more,
            *([name, *cells] for name, cells in remarks.items() if any(cells)),
        ]
    )


def print_preview(optimizer: Optimizer, rows: Sequence[Reading]) -> None:
    """Prints how each row of a sheet is read."""
    sheets = [["sheet", *(row.sheet for row in rows)]] if len({row.sheet for row in rows}) > 1 else []
    notes = _columns([{f"note: {name}": cell for name, cell in row.notes.items()} for row in rows])
    leading = [
        [name, *("" if (cell := getattr(row, name)) is None else cell for row in rows)]
        for name in ("row", "effect", "id", "status")
    ]
    _print_columns([*sheets, *leading, *_result_columns(optimizer, rows), *notes])


def tally(trials: Sequence[Trial]) -> str:
    """As in "3 trials (2 complete, 1 pending)"."""
    total = "1 trial" if len(trials) == 1 else f"{len(trials)} trials"
    statuses = Counter(trial.status for trial in trials)
    counts = ", ".join(f"{count} {status}" for status, count in statuses.items())
    return f"{total} ({counts})" if counts else total


def print_study(optimizer: Optimizer, trials: Sequence[Trial], advice: Advice, as_json: bool) -> None:
    """Prints the latest trials, older ones that are still pending, the best and the advice; as JSON, all trials."""
    front = best_first(optimizer.pareto, optimizer.objectives)
    single = len(optimizer.objectives) == 1
    if as_json:
        best = front[0] if front and single else None
        study = {"objectives": optimizer.objectives, "best": best, "pareto": optimizer.pareto, "trials": trials}
        violations = {trial.id: broken for trial in trials if (broken := optimizer.violations(trial))}
        print_json(study | {"infeasible": violations, "trust": optimizer.trust} | _advice_record(advice))
        return
    click.echo(tally(trials))
    older = [trial for trial in trials[:-MAX_ROWS] if trial.status == "pending"]
    tables = {
        f"\nLatest {MAX_ROWS}:" if len(trials) > MAX_ROWS else "": trials[-MAX_ROWS:],
        "\nOldest pending:": older[:MAX_ROWS],
        "\nBest:" if single else "\nPareto front:": front[:1] if single else front,
    }
    for heading, listed in tables.items():
        if listed:
            click.echo(heading)
            print_trials(optimizer, listed, _time_columns(listed))
    _print_advice(optimizer, advice)
    if trust := optimizer.trust:
        click.echo("\nTrust in each source (1: it foretells the order of the results; 0: unrelated; -1: reversed):")
        for source, weights in trust.items():
            shown = ", ".join(f"{_cell(name)} {weight:.2f}" for name, weight in weights.items())
            click.echo(f"{_cell(source)}: {shown or 'too few results to say'}")


def _advice_record(advice: Advice) -> dict[str, Any]:
    return {
        "recommended": [{"trial": trial, "predicted": predicted} for trial, predicted in advice.recommended],
        "outlook": advice.outlook,
        "suspects": [suspect._asdict() for suspect in advice.suspects],
    }


def _print_advice(optimizer: Optimizer, advice: Advice) -> None:
    if advice.recommended:
        trials, predictions = zip(*advice.recommended, strict=True)
        heading = "Recommended by the model" if len(optimizer.objectives) == 1 else "Predicted front"
        click.echo(f"\n{heading} (in brackets, where 90% of repeats would lie):")
        named = [{f"{name} predicted": value for name, value in predicted.items()} for predicted in predictions]
        print_trials(optimizer, trials, _columns(named))
        click.echo(f"\nOutlook: {_cell(advice.outlook)}")
    else:
        click.echo(f"\nNo recommendation yet. {_cell(advice.obstacle)}")
    if advice.suspects:
        click.echo("\nSuspect results:\n" + "\n".join(map(_cell, advice.suspects)))
