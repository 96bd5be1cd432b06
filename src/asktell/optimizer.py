"""The ask/tell interface."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from asktell.context import Strategy
from asktell.context.normalizer import Normalizer
from asktell.errors import InvalidType, InvalidValue, StorageError, warn
from asktell.insight import front
from asktell.insight.advice import Advice, Advisor
from asktell.insight.outlook import Outlook
from asktell.insight.predictions import Prediction, Predictor
from asktell.loop import reporting
from asktell.loop.asking import Asker, Request
from asktell.loop.opening import Rules, open_study
from asktell.space.constraints import Allowed, Constraint
from asktell.space.parameters import Parameter
from asktell.space.region import Region
from asktell.space.space import Space
from asktell.strategies import registry
from asktell.study import transitions
from asktell.study.definition import Direction
from asktell.study.directions import Way
from asktell.study.snapshot import current_normalizer
from asktell.study.storage import Location
from asktell.study.trial import Trial
from asktell.tables.pool import Pool
from asktell.values import whole

if TYPE_CHECKING:
    import pandas as pd

    from asktell.insight.outcome_model import OutcomeModel
    from asktell.tables.preview import Preview

type Params = Mapping[str, Any]
type Curve = Iterable[tuple[float, Any]]


@contextmanager
def _showing(trial: Trial | int | Params, result: Any) -> Iterator[None]:
    """Adds a result to the error that kept it from being saved."""
    try:
        yield
    except StorageError as error:
        which = f"{trial.id} at {trial.params}" if isinstance(trial, Trial) else trial
        raise StorageError(f"{error}\nNot saved: trial {which} gave {result!r}.") from None


class Optimizer:
    """Suggests points to evaluate, and learns from their results.

    Args:
        space: Parameters by name, or a `Pool`.
        direction: `"minimize"` (the default), `"maximize"`, a `Target`, or one of them per named objective.
        strategy: A registered name (by default `"auto"`) or a strategy instance.
        constraints: `Linear`, `AtMost`, `Allowed` and `Limit` objects.
        seed: Makes the suggestions repeatable. By default one is drawn.
        storage: None (memory), the path of an SQLite file, or a `postgresql://` URL. A study that is
            already there is resumed, and omitted arguments keep their stored values.
        learn_from: Results of related problems: paths of studies or sheets, optimizers or DataFrames. They are
            copied into the study, and are no trials of it.
        sheets: What your own headers and marks mean, like
            `{"columns": {"Yield (%)": "yield"}, "marks": {"n.d.": 0}}`.
    """

    def __init__(
        self,
        space: Mapping[str, Parameter] | Pool | None = None,
        *,
        direction: Direction | None = None,
        strategy: str | Strategy | None = None,
        constraints: Iterable[Constraint] | None = None,
        seed: int | None = None,
        storage: Location | None = None,
        learn_from: Any = None,
        sheets: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        instance = None if strategy is None else registry.resolve(strategy)
        self._study = open_study(storage, space, direction, instance, constraints, seed, learn_from, sheets)
        self._asker = Asker(self._study, instance)
        self._predictor = Predictor(self._study, getattr(instance, "surrogate", None))
        self._advisor = Advisor(self._study, self._predictor)

    @classmethod
    def open(
        cls,
        storage: Location,
        *,
        strategy: str | Strategy | None = None,
        constraints: Iterable[Constraint] | None = None,
    ) -> "Optimizer":
        """Reopens a study. Only what is code (`Allowed`, `Bayes`) must be passed again, and only to ask.

        `constraints` that are all `Allowed` replace only the study's rules, and its other constraints stay.
        """
        if constraints is not None:
            listed = list(constraints) if isinstance(constraints, Iterable) else [constraints]
            rules = [constraint for constraint in listed if isinstance(constraint, Allowed)]
            constraints = Rules(rules) if len(rules) == len(listed) else listed
        return cls(storage=storage, strategy=strategy, constraints=constraints)

    @overload
    def ask(self, n: None = None, *, fixed: Params | None = None, shared: Sequence[str] = ()) -> Trial: ...
    @overload
    def ask(self, n: int, *, fixed: Params | None = None, shared: Sequence[str] = ()) -> list[Trial]: ...
    def ask(
        self, n: int | None = None, *, fixed: Params | None = None, shared: Sequence[str] = ()
    ) -> Trial | list[Trial]:
        """One new trial, or a list of `n`.

        Args:
            n: How many.
            fixed: Values for some parameters. A value for each makes a replicate.
            shared: Parameters that get one value for the whole batch, which is chosen for it.
        """
        count = 1 if n is None else whole(n, "n", least=0)
        trials = self._asker.ask(Request(count, {} if fixed is None else fixed, shared=shared))
        return trials[0] if n is None else trials

    def tell(
        self,
        trial: Trial | int | Params,
        result: Any,
        *,
        sem: float | Mapping[str, float] | None = None,
        params: Params | None = None,
        notes: Mapping[str, Any] | None = None,
        curve: Curve | None = None,
    ) -> Trial:
        """Records a result, and returns the finished trial.

        Args:
            trial: A trial, its id, or the parameters of a point that was evaluated elsewhere.
            result: A number or a dict of outcomes. None, NaN or infinity marks the trial failed; but in a dict,
                None beside a measured objective means not measured, and a later `tell` may give just that key.
            sem: The result's known standard error, or a dict of them by outcome.
            params: What was really run, where it differs from what was asked.
            notes: JSON data to keep with the trial.
            curve: Its `(step, result)` pairs, if they were not given to `report` as they came.
        """

        def finish(old: Trial) -> Trial:
            return transitions.with_more(self._study.definition, old, result, sem, notes)

        with _showing(trial, result):
            return self._finish(trial, finish, params, curve)

    def _finish(
        self,
        trial: Trial | int | Params,
        edit: Callable[[Trial], Trial],
        params: Params | None = None,
        curve: Any = None,
    ) -> Trial:
        """Saves an edit of a trial, or of a new one at these parameters, once it is at what was really run."""
        is_new = isinstance(trial, Mapping)
        if is_new and params is not None:
            raise InvalidType("params= goes with a Trial or an id. Put the values in the dict itself.")
        point: Any = trial if is_new else params

        def placed_and_edited(old: Trial) -> Trial:
            placed = old if point is None else transitions.placed(self._study.definition, old, point)
            return transitions.once(old, edit(placed))

        return reporting.finish(self._study, trial, placed_and_edited, curve)

    def report(self, trial: Trial | int, result: Any, step: float) -> bool:
        """Records a trial's result so far, at any increasing `step`. True if it is not worth finishing.

        The trial is then `"stopped"`, and needs no `tell`. A later report, or a new result, overrules that.
        """
        with _showing(trial, result):
            return reporting.report(self._study, trial, result, step)

    def stop(self, trial: Trial | int | Params, *, params: Params | None = None, curve: Curve | None = None) -> Trial:
        """Ends a trial early by your own decision, at its last report. The arguments are as for `tell`."""

        def edit(old: Trial) -> Trial:
            if not old.curve:
                raise InvalidValue(f"Trial {old.id} has no reports to be stopped at. Give its curve=, or discard it.")
            step, result = old.curve[-1]
            told = transitions.with_result(self._study.definition, old, result)
            return transitions.stopped(told, old.reason or f"stopped at step {step:g}")

        return self._finish(trial, edit, params, curve)

    def fail(self, trial: Trial | int | Params, reason: str = "") -> Trial:
        """Records that this point breaks the evaluation. The search learns to keep away."""
        return self._finish(trial, lambda old: transitions.failed(old, reason))

    def discard(self, trial: Trial | int, reason: str = "") -> Trial:
        """Withdraws a pending or finished trial. It stays on record, but is not learnt from."""
        return self._study.update(trial, lambda old: transitions.discarded(old, reason))

    def correct(
        self,
        trial: Trial | int,
        result: Any,
        *,
        sem: float | Mapping[str, float] | None = None,
        params: Params | None = None,
    ) -> Trial:
        """Replaces a mistaken entry. `revisions` shows what it replaced."""
        study = self._study
        with _showing(trial, result):
            return study.update(trial, lambda old: transitions.with_result(study.definition, old, result, sem, params))

    def revisions(self, trial: Trial | int) -> list[Trial]:
        """Each finished form that a trial has had, oldest first, ending with its current one."""
        with self._study.reading():
            current = self._study.find(trial)
            return [*self._study.replaced.get(current.id, ()), current]

    def run(
        self,
        f: Callable[..., Any],
        budget: int,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
        first: Iterable[Params] = (),
        progress: bool = True,
        trial_timeout: float | None = None,
        callback: Callable[["Optimizer", Trial], Any] | None = None,
    ) -> None:
        """Calls `f(**params)` until the study holds `budget` complete, stopped or failed trials.

        Args:
            f: Returns what `tell` takes as a result. Values in a dict that are no numbers become notes.
                A `Result` adds errors and notes. A generator reports each value that it yields, and may be
                stopped early. An exception fails that trial only.
            budget: The total for the study, earlier trials included.
            workers: How many evaluations run at once: in processes of their own, if more than one.
            executor: Runs the evaluations instead, `workers` at a time; by default, as many as it has.
            timeout: Seconds after which no evaluation is started. Those under way are finished.
            first: Points to try before any other, unless the study already holds them.
            progress: Show a progress bar.
            trial_timeout: Seconds after which an evaluation is killed, and its trial fails. `f` then runs in a
                process of its own.
            callback: Is given the optimizer and each finished trial. A true answer ends the run as `timeout` does.

        Raises:
            EvaluationError: If `f` is broken. The trials that it spoiled are discarded.
        """
        from asktell.loop.running import Plan, Run

        if callback is not None and not callable(callback):
            raise InvalidType(f"callback must be a function of the optimizer and a trial, not {callback!r:.80}.")
        on_finish = None if callback is None else partial(callback, self)
        plan = Plan(f, budget, workers, executor, timeout, first, progress, trial_timeout, on_finish)
        Run(self._study, self._asker, plan).go()

    @property
    def seed(self) -> int:
        """The seed, given or drawn."""
        return self._study.definition.seed

    @property
    def strategy(self) -> Strategy:
        """The strategy instance."""
        return self._asker.strategy

    @property
    def space(self) -> Space:
        """The parameters, and their map to the unit cube."""
        with self._study.reading():
            return self._study.definition.space

    @property
    def objectives(self) -> dict[str, Way]:
        """The direction of each objective. An unnamed one is called `"value"`."""
        return dict(self._study.definition.objectives)

    @property
    def constraints(self) -> list[Constraint]:
        """The study's constraints. `Allowed` rules are among them only if this process has them."""
        with self._study.reading():
            return list(self._study.definition.constraints)

    @property
    def constraints_in_words(self) -> list[str]:
        """A line for each constraint, as `show` and the report give them."""
        with self._study.reading():
            definition = self._study.definition
        rules = ["an Allowed rule, which is code"] * definition.rule_count
        return [*(constraint.in_words() for constraint in definition.stored_constraints), *rules]

    @property
    def region(self) -> Region:
        """The points of the unit cube that the constraints allow, tried or not."""
        with self._study.reading():
            return self._study.definition.region(np.empty((0, self.space.dim)), {})

    def violations(self, trial: Trial) -> list[str]:
        """In words, what keeps a complete trial from being feasible."""
        return self._study.definition.violations(trial)

    @property
    def normalizer(self) -> Normalizer:
        """The current normalization state."""
        with self._study.reading():
            return current_normalizer(self._study)

    @property
    def trials(self) -> list[Trial]:
        """All trials, by id."""
        return self._study.all()

    @property
    def pending(self) -> list[Trial]:
        """The trials still to be run. Any that today's space or constraints rule out are left out, with a warning."""
        pending = [trial for trial in self.trials if trial.status == "pending"]
        objections = {trial.id: self._study.definition.objection(trial.params) for trial in pending}
        if lines := [f"Trial {key}: {objection}" for key, objection in objections.items() if objection]:
            warn(
                "\n".join(
                    ["Some pending trials are now ruled out. Tell those that were run, and discard the rest.", *lines]
                )
            )
        return [trial for trial in pending if not objections[trial.id]]

    @property
    def pareto(self) -> list[Trial]:
        """The feasible trials that no other matches in every objective and beats in one."""
        with self._study.reading():
            return front.pareto(self._study)

    @property
    def best(self) -> Trial:
        """The feasible trial with the best observed value. Under noise, see `recommend`."""
        with self._study.reading():
            return front.best(self._study)

    def hypervolume(self, reference: Mapping[str, float]) -> float:
        """The volume that the Pareto front dominates, counted from the worst outcomes of interest."""
        with self._study.reading():
            return front.hypervolume(self._study, reference)

    def recommend(self) -> Trial:
        """The feasible trial that the model rates highest, which under noise need not be `best`."""
        return self._advisor.recommend()

    def outlook(self, n: int = 10, margin: float = 0) -> Outlook:
        """The chance that `n` more trials beat the recommendation by more than `margin`, and their expected gain.

        Both amounts are in the objective's units; with several objectives, they are shares of the hypervolume.
        """
        return self._advisor.outlook(n, margin)

    def advice(self, n: int = 10, margin: float = 0) -> Advice:
        """The recommendation or the predicted front, the `outlook`, and the suspect results."""
        return self._advisor.advice(n, margin)

    @property
    def trust(self) -> dict[str, dict[str, float]]:
        """By source and objective, how well it has foretold the order of the results: from 1 to -1 (reversed)."""
        return self._advisor.trust()

    def model(self, outcome: str | None = None) -> "OutcomeModel":
        """The model behind `predict`, for many points at once. By default, that of the first objective."""
        return self._predictor.model(next(iter(self.objectives)) if outcome is None else outcome)

    def predict(self, params: Params | Trial, *, level: float = 0.9) -> dict[str, Prediction]:
        """By outcome, the model's estimate at a point, and the interval that holds `level` of new results."""
        return self._predictor.predict(params.params if isinstance(params, Trial) else params, level)

    def to_pandas(self) -> "pd.DataFrame":
        """The trials, one row each: id, status, parameters, outcomes, notes and times."""
        from asktell.tables.export import to_frame

        return to_frame(self._study.definition, self.trials)

    def to_sheet(self, path: str | os.PathLike[str]) -> list[Trial]:
        """Writes all trials to a .csv or .xlsx file, and returns them. A file with untold work is never replaced."""
        from asktell.tables.out_file import OutFile

        file = OutFile(self._study, Path(path))
        trials = self.trials
        file.write(trials, with_times=True)
        return trials

    def ask_sheet(
        self,
        path: str | os.PathLike[str],
        n: int,
        *,
        fixed: Params | None = None,
        shared: Sequence[str] = (),
        pending: bool = False,
    ) -> list[Trial]:
        """Writes `n` new trials to a sheet to fill in, after the `pending` ones if set, and returns all its trials.

        Once there is a model, the sheet has its predictions. If the file cannot be written, nothing is asked.
        """
        from asktell.tables.out_file import OutFile

        file = OutFile(self._study, Path(path))
        earlier = self.pending if pending else []
        count = whole(n, "n", least=0)
        predict = self._predictor.estimator()  # the models are fitted now, and not while the study is locked

        def deliver(new: list[Trial]) -> None:
            file.write(earlier + new, predictions=predict([trial.params for trial in earlier + new]))

        if not count:
            deliver([])
            return earlier
        try:
            return earlier + self._asker.ask(Request(count, fixed or {}, deliver=deliver, shared=shared))
        except BaseException:
            file.retract()
            raise

    def tell_table(self, table: Any, *, correct: bool = False) -> list[Trial]:
        """Tells every row of a DataFrame, CSV or xlsx file, or none. Returns the trials that changed.

        A row that differs from a recorded result is an error, unless `correct` is set.
        """
        from asktell.tables.importing import tell_table

        return tell_table(self._study, table, correct)

    def preview_table(self, table: Any, *, correct: bool = False) -> "Preview":
        """How `tell_table` would read each row, and all that it would object to. Nothing is changed."""
        from asktell.tables.preview import preview

        return preview(self._study, table, correct)

    def __repr__(self) -> str:
        with self._study.reading():
            counts = ", ".join(f"{count} {status}" for status, count in self._study.counts.items() if count)
        return f"Optimizer({self._study.definition.space.names}, {self.objectives}, {counts or 'no trials'})"

    def _repr_html_(self) -> str:
        return self.to_pandas().to_html(index=False, max_rows=40, na_rep="")
