"""The commands."""

import json
import signal
from pathlib import Path

import click

from asktell import comparison
from asktell.cli.group import Group
from asktell.cli.output import print_json, print_preview, print_study, print_trials, tally
from asktell.cli.settings import fixed_values, parameter_name, trials_with
from asktell.errors import InvalidValue, StrategyError, warn
from asktell.optimizer import Optimizer
from asktell.strategies import registry

FILE = click.Path(dir_okay=False, path_type=Path)
INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
COUNT = click.IntRange(min=1)
SECONDS = click.FloatRange(min=0, min_open=True)
# What a file of each kind has near its start. A PDF may be any document, so only one by Matplotlib counts.
PICTURE_MARKS = {".png": b"\x89PNG", ".svg": b"<svg", ".pdf": b"%\xac\xdc \xab\xba"}
REPORT_MARK = b"""content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">"""
MARK_WITHIN = 1024  # bytes; the marks stand in the first few lines
study_argument = click.argument("study")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
ahead_option = click.option("--ahead", type=COUNT, default=10, help="How many more trials the outlook is for.")
margin_option = click.option("--margin", type=float, default=0.0, help="The least gain that the outlook counts.")


@click.group(cls=Group, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="asktell")
def main() -> None:
    """Bayesian optimization for experiments and programs.

    STUDY is the path of an SQLite file, or a postgresql:// URL. The exit status is 0 on success, 1 on an
    error, 2 on wrong usage and 130 on Ctrl-C.
    """


def _check_replaceable(path: Path, mark: bytes, kind: str) -> None:
    """Refuses a file that holds something else than what is to be written."""
    if not path.exists():
        return
    with path.open("rb") as file:
        start = file.read(MARK_WITHIN)
    if start and mark not in start:
        raise InvalidValue(f"{path} was kept, as it is not {kind}. Choose another name.")


@main.command()
@click.argument("problem")
@click.option("--strategies", default="lcb,ei,random", help="Names, separated by commas.")
@click.option("--budget", type=COUNT, default=22, help="Evaluations per run.")
@click.option("--seeds", type=COUNT, default=20, help="Runs per strategy.")
@click.option("--batch", type=COUNT, default=1, help="Trials asked at a time.")
@click.option("--workers", type=COUNT, default=1, help="How many runs go on at once.")
@click.option("--plot", type=FILE, help="Save the curves as a .png, .svg or .pdf.")
@json_option
def compare(
    problem: str, strategies: str, budget: int, seeds: int, batch: int, workers: int, plot: Path | None, as_json: bool
) -> None:
    """Compare strategies on a built-in PROBLEM: branin."""
    if plot and (plot.suffix.lower() not in PICTURE_MARKS or not plot.parent.is_dir()):
        raise InvalidValue(f"Cannot write {plot}. Name a .png, .svg or .pdf file in a folder that exists.")
    if plot:
        _check_replaceable(plot, PICTURE_MARKS[plot.suffix.lower()], "a picture")
    names = [name.strip() for name in strategies.split(",")]
    result = comparison.compare(problem, names, budget=budget, seeds=seeds, batch=batch, workers=workers)
    curves = {label: curve.tolist() for label, curve in result.curves.items()}
    if as_json:
        differences = json.loads(result.differences().reset_index().to_json(orient="records"))  # NaN becomes null
        print_json({"summary": result.summary.to_dict("index"), "differences": differences, "curves": curves})
    else:
        click.echo(result)
    if plot:
        result.plot(plot)


@main.command()
@json_option
def strategies(as_json: bool) -> None:
    """List the installed strategies."""
    listed = []
    for name, entries in registry.registered().items():
        try:
            docstring = type(registry.create(name)).__doc__ or ""
            about = docstring.strip().partition("\n")[0]
            works = True
        except StrategyError as error:
            about = str(error)
            works = False
        listed.append({"name": name, "from": registry.origin(entries[0]), "works": works, "about": about})
    if as_json:
        print_json(listed)
    else:
        click.echo("\n".join(f"{item['name']:<10} {item['about']}" for item in listed))


@main.command()
@study_argument
@click.argument("space", type=FILE)
@json_option
def init(study: str, space: Path, as_json: bool) -> None:
    """Create a STUDY from the TOML file SPACE, or change the space of an existing one.

    \b
    seed = 0
    [parameters]
    temperature = { type = "real", low = 90, high = 120, step = 5 }
    ligand = { type = "choice", values = ["XPhos", "PPh3"] }
    [objectives]
    yield = "maximize"
    """
    from asktell.cli.space_file import read_space_file

    optimizer = Optimizer(**read_space_file(space), storage=study)
    names = optimizer.space.names
    if as_json:
        print_json({"parameters": names, "objectives": optimizer.objectives, "seed": optimizer.seed})
    else:
        goals = " and ".join(
            f"{way} {name}" if isinstance(way, str) else f"bring {name} to {way.value:.15g}"
            for name, way in optimizer.objectives.items()
        )
        click.echo(f"Ready to {goals} over {', '.join(names)}. The study holds {tally(optimizer.trials)}.")


@main.command()
@study_argument
@click.option("-n", "count", type=COUNT, help="How many new trials.  [default: 1, or none with --pending]")
@click.option("--pending", is_flag=True, help="Give the pending trials again.")
@click.option("--out", type=FILE, help="Write a .csv or .xlsx sheet to fill in. One with untold work is kept.")
@click.option("--fixed", "settings", metavar="NAME=VALUE", multiple=True, help="Hold a parameter at this value.")
@click.option("--shared", metavar="NAME", multiple=True, help="Give a parameter one value for the whole batch.")
@click.option("--replicate", metavar="ID", type=int, multiple=True, help="Repeat this trial, but for what is --fixed.")
@json_option
def ask(
    study: str,
    count: int | None,
    pending: bool,
    out: Path | None,
    settings: tuple[str, ...],
    shared: tuple[str, ...],
    replicate: tuple[int, ...],
    as_json: bool,
) -> None:
    """Suggest the next experiments."""
    optimizer = Optimizer.open(study)
    if len(replicate) > 1:
        raise click.UsageError("Replicate one trial at a time. `ask --pending --out` then writes all to one sheet.")
    fixed = fixed_values(optimizer, settings)
    for trial in trials_with(optimizer, replicate):
        fixed = optimizer.space.complete(trial.params | fixed) | fixed
    names = [parameter_name(optimizer, name) for name in shared]
    new = count or (0 if pending and not fixed and not names else 1)
    if out:
        trials = optimizer.ask_sheet(out, new, fixed=fixed, shared=names, pending=pending)
        click.echo(f"Wrote {tally(trials)} to {out}.", err=True)
    else:
        trials = optimizer.pending if pending else []
        trials += optimizer.ask(new, fixed=fixed, shared=names) if new else []
    if as_json:
        print_json(trials)
    else:
        print_trials(optimizer, trials)


@main.command()
@study_argument
@click.argument("sheet", type=FILE)
@click.option("--correct", is_flag=True, help="Let the sheet replace results that were told before.")
@click.option("--dry-run", is_flag=True, help="Show how each row would be read, and record nothing.")
@json_option
def tell(study: str, sheet: Path, correct: bool, dry_run: bool, as_json: bool) -> None:
    """Record the results in a CSV or xlsx SHEET: all of them or, on an error, none.

    A blank result stays pending, and an edited parameter records what was really run. A status of failed,
    stopped or discarded marks the run so. Rows without an id are earlier experiments. Other columns become notes.
    """
    optimizer = Optimizer.open(study)
    if dry_run:
        _rehearse(optimizer, sheet, correct, as_json)
        return
    changed = optimizer.tell_table(sheet, correct=correct)
    if as_json:
        print_json(changed)
    else:
        click.echo(f"Recorded {tally(changed)}." if changed else "Nothing new.")


def _rehearse(optimizer: Optimizer, sheet: Path, correct: bool, as_json: bool) -> None:
    """It ends as telling would: with the same warnings, or the same error."""
    preview = optimizer.preview_table(sheet, correct=correct)
    if as_json:
        print_json(preview)
    else:
        print_preview(optimizer, preview.rows)
    if preview.warnings:
        warn(preview.warnings)
    if preview.faults:
        raise InvalidValue(preview.faults)
    click.echo("This was a dry run. Nothing was recorded.", err=True)


@main.command()
@study_argument
@click.argument("ids", metavar="ID...", type=int, nargs=-1, required=True)
@click.option("--reason", default="", help="Why, for the record.")
@json_option
def discard(study: str, ids: tuple[int, ...], reason: str, as_json: bool) -> None:
    """Withdraw trials, pending or finished. They stay on record, but are not learnt from."""
    optimizer = Optimizer.open(study)
    discarded = [optimizer.discard(trial, reason) for trial in trials_with(optimizer, ids)]
    if as_json:
        print_json(discarded)
    else:
        print_trials(optimizer, discarded)


@main.command()
@study_argument
@click.option("--out", type=FILE, help="Write all trials to a .csv or .xlsx sheet.")
@ahead_option
@margin_option
@json_option
def show(study: str, out: Path | None, ahead: int, margin: float, as_json: bool) -> None:
    """Show the trials, the best result, the model's recommendation, and what more trials would bring."""
    optimizer = Optimizer.open(study)
    advice = optimizer.advice(ahead, margin)
    trials = optimizer.to_sheet(out) if out else optimizer.trials
    if out:
        click.echo(f"Wrote {tally(trials)} to {out}.", err=True)
    print_study(optimizer, trials, advice, as_json)


@main.command()
@study_argument
@click.argument("command", nargs=-1, required=True)
@click.option("--budget", type=COUNT, required=True, help="Stop when the study holds this many finished trials.")
@click.option("--workers", type=COUNT, default=1, help="How many commands run at once.")
@click.option("--trial-timeout", type=SECONDS, help="Fail a trial that takes more seconds than this.")
@click.option("--timeout", type=SECONDS, help="Start no trial after this many seconds.")
@click.option("--workdir", metavar="FOLDER", help="Run each trial, and keep its output, in a folder like 'runs/{id}'.")
@click.option("--template", "templates", type=INPUT, multiple=True, help="A file to fill in, in each such folder.")
@click.option("--result", metavar="REGEX", help="Take the result from the last match in the output.")
@click.option("--stop-early", is_flag=True, help='Take JSON lines with a "step" for reports, and end hopeless trials.')
@json_option
def run(
    study: str,
    command: tuple[str, ...],
    budget: int,
    workers: int,
    trial_timeout: float | None,
    timeout: float | None,
    workdir: str | None,
    templates: tuple[Path, ...],
    result: str | None,
    stop_early: bool,
    as_json: bool,
) -> None:
    """Optimize a program, as in: asktell run study.db --budget 50 -- ./simulate --speed {speed}

    Each {name} is replaced by that parameter and {id} by the trial's number, without a shell. An argument that
    names an inactive parameter is left out. The last line of output is the result: a number, or a JSON object
    of outcomes. A non-zero exit fails the trial.
    """
    from asktell.cli.placeholders import Command, Template
    from asktell.cli.program import Program
    from asktell.cli.results import ResultReader
    from asktell.cli.workdir import Workdir
    from asktell.loop.workers import Supervisors

    if templates and workdir is None:
        raise click.UsageError("--template needs a folder for each trial's copy. Add --workdir 'runs/{id}'.")
    optimizer = Optimizer.open(study)
    names = optimizer.space.names
    folders = None if workdir is None else Workdir(workdir, [Template(path, names) for path in templates])
    reader = ResultReader(result, optimizer.objectives)
    program = Program(names, Command(command, names), reader, folders, trial_timeout, stop_early)
    if folders:
        folders.check_unused(optimizer)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Supervisors(workers) as executor:
        try:
            optimizer.run(program, budget, workers=workers, executor=executor, timeout=timeout)
        finally:
            program.stop()
    print_study(optimizer, optimizer.trials, optimizer.advice(), as_json)


@main.command()
@study_argument
@click.argument("page", type=FILE)
@ahead_option
@margin_option
def report(study: str, page: Path, ahead: int, margin: float) -> None:
    """Write the study's pictures and trials to one HTML file, PAGE. It replaces only an earlier report."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise InvalidValue(f"Cannot write {page}. Give a name that ends in .html.")
    _check_replaceable(page, REPORT_MARK, "an earlier report")
    optimizer = Optimizer.open(study)
    from asktell.plots.report import report as render

    title = page.stem if "://" in study else Path(study).stem  # a URL may hold a password
    page.write_text(render(optimizer, title, ahead, margin), encoding="utf-8")
    click.echo(f"Wrote {page}.")
