"""Hyperparameter search for scikit-learn."""

import math
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import attrs
import numpy as np
from joblib import effective_n_jobs
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection._search import BaseSearchCV  # scikit-learn documents subclassing it
from sklearn.utils import check_random_state

from asktell.errors import InvalidType, InvalidValue, SpaceExhausted
from asktell.optimizer import Optimizer
from asktell.space.parameters import Choice, Integer, Parameter, Range, Real
from asktell.trial import Trial
from asktell.values import is_number, whole


def _same(value: Any) -> Any:
    return value


def _translate(given: Any) -> tuple[Parameter, Callable[[Any], Any]]:
    """A parameter, and the function that turns its values into the estimator's."""
    if isinstance(given, Range | Choice):
        return given, _same
    if hasattr(given, "ppf"):  # SciPy: search the quantiles, so that the distribution's shape is kept
        low, high = given.support()
        if hasattr(given, "pmf") and math.isfinite(high - low):
            return Integer(low, high), _same
        margin, kind = (0 if math.isfinite(high - low) else 1e-3), int if hasattr(given, "pmf") else float
        return Real(margin, 1 - margin), lambda quantile: kind(given.ppf(quantile))
    if hasattr(given, "prior"):  # a scikit-optimize dimension
        given = list(given.categories) if hasattr(given, "categories") else (given.low, given.high, given.prior)
    ranged = isinstance(given, tuple) and len(given) >= 2 and all(map(is_number, given[:2]))
    if ranged and given[2:] in ((), ("uniform",), ("log-uniform",)):
        range_kind = Integer if all(isinstance(bound, Integral) for bound in given[:2]) else Real
        return range_kind(given[0], given[1], log=given[2:] == ("log-uniform",)), _same
    if isinstance(given, str) or not hasattr(given, "__len__"):
        raise InvalidType(f"Cannot search over {given!r}. Give a list, a SciPy distribution, or a Real or Integer.")
    values = list(given)
    ordered = all(map(is_number, values))
    values = sorted(values) if ordered else values
    return Choice(range(len(values)), ordered=ordered), values.__getitem__


class _SameSplits:
    """Scores every candidate on the same folds, even if the splitter shuffles anew at each call."""

    def __init__(self, cv: Any) -> None:
        self._cv, self._splits = cv, list[Any]()

    def split(self, *args: Any, **kwargs: Any) -> list[Any]:
        self._splits = self._splits or list(self._cv.split(*args, **kwargs))
        return self._splits


class AskTellSearchCV(BaseSearchCV):
    """A drop-in for `RandomizedSearchCV` or `BayesSearchCV`, with the same arguments and attributes.

    Args:
        estimator: An estimator or a pipeline.
        param_distributions: By parameter, an asktell parameter, a list, a SciPy distribution, or a
            `(low, high)` or `(low, high, "log-uniform")` range; or a list of such dicts.
        n_iter: How many candidates to try.
        strategy: A registered name or a strategy instance.
        n_points: Candidates per round. By default, enough to keep `n_jobs` busy.
    """

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 30,
        strategy: Any = "auto",
        n_points: int | None = None,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
    ) -> None:
        self.param_distributions, self.n_iter, self.n_points = param_distributions, n_iter, n_points
        self.strategy, self.random_state = strategy, random_state
        super().__init__(
            estimator,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def _space(self) -> tuple[dict[str, Parameter], Callable[[Trial], dict[str, Any]]]:
        """Several dicts become the branches of one conditional space."""
        given = self.param_distributions
        branches = [given] if isinstance(given, Mapping) else list(given)
        space: dict[str, Parameter] = {"branch": Choice(range(len(branches)))} if len(branches) > 1 else {}
        targets = {}
        for i, branch in enumerate(branches):
            prefix, condition = (f"{i}: ", {"branch": (i,)}) if len(branches) > 1 else ("", {})
            for name, distribution in branch.items():
                parameter, convert = _translate(distribution)
                when = {prefix + parent: values for parent, values in parameter.when.items()} | condition
                space[prefix + name], targets[prefix + name] = (attrs.evolve(parameter, when=when), (name, convert))
        return space, lambda t: {name: f(t.params[key]) for key, (name, f) in targets.items() if key in t.params}

    def _scores(self, results: Mapping[str, Any]) -> Any:
        for metric in (self.refit, "score"):
            if f"mean_test_{metric}" in results:
                return results[f"mean_test_{metric}"]
        raise InvalidValue("With several scorers, set refit to the name of the one to optimize.")

    def _run_search(self, evaluate_candidates: Callable[..., Any]) -> None:
        space, settings = self._space()
        seed = check_random_state(self.random_state).randint(2**31)
        optimizer = Optimizer(space, direction="maximize", strategy=self.strategy, seed=seed)
        busy = math.ceil(effective_n_jobs(self.n_jobs) / max(self.n_splits_, 1))
        size, left = whole(self.n_points or busy, "n_points", least=1), whole(self.n_iter, "n_iter", least=1)
        folds, failure, unrecorded, scored = _SameSplits(self._checked_cv_orig), None, list[Trial](), False
        while left:
            try:
                trials = optimizer.ask(min(size, left))
            except SpaceExhausted:
                size, left = 1, left if size > 1 else 0
                continue
            left -= len(trials)
            try:
                scores = self._scores(evaluate_candidates(map(settings, unrecorded + trials), cv=folds))
                unrecorded, scored = [], True
            except ValueError as error:
                # scikit-learn records nothing of a round in which all fits fail, so it is run again with the next.
                if self.error_score == "raise" or "fits failed" not in str(error):
                    raise
                failure, unrecorded, scores = error, unrecorded + trials, [None] * len(trials)
            for trial, score in zip(trials, scores[-len(trials) :], strict=True):
                optimizer.tell(trial, score)
        if failure and not scored:
            raise failure
        if unrecorded:
            message = f"The last {len(unrecorded)} candidates failed, and are not in cv_results_. {failure}"
            warnings.warn(message, FitFailedWarning, stacklevel=2)
