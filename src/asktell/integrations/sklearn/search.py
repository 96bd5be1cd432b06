"""The search estimator."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.model_selection import RandomizedSearchCV
from sklearn.utils import check_random_state

from asktell import Optimizer, SpaceExhausted, Strategy, Trial
from asktell.errors import InvalidType
from asktell.integrations.sklearn.record import Record
from asktell.integrations.sklearn.space import SearchSpace
from asktell.values import whole


class AskTellSearchCV(RandomizedSearchCV):
    """A drop-in for `RandomizedSearchCV`, with its arguments and attributes. It takes `BayesSearchCV`'s spaces too.

    Args:
        estimator: An estimator or a pipeline.
        param_distributions: By parameter, an asktell parameter, a list, a distribution, or a
            `(low, high)` or `(low, high, "log-uniform")` range; or a list of such dicts, or of `(dict, n_iter)` pairs.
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
        strategy: str | Strategy = "auto",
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
        self.strategy = strategy
        self.n_points = n_points
        super().__init__(
            estimator,
            param_distributions,
            n_iter=n_iter,
            scoring=scoring,
            n_jobs=n_jobs,
            refit=refit,
            cv=cv,
            verbose=verbose,
            pre_dispatch=pre_dispatch,
            random_state=random_state,
            error_score=error_score,
            return_train_score=return_train_score,
        )

    def _run_search(self, evaluate_candidates: Callable[..., Any]) -> None:
        """The hook that scikit-learn documents for a search of one's own."""
        rng = check_random_state(self.random_state)
        # Every space is checked before the first fit is paid for.
        searches = []
        for branches, budget in _budgeted_spaces(self.param_distributions, self.n_iter):
            space = SearchSpace(branches, rng)
            seed = rng.randint(np.iinfo(np.int32).max)
            optimizer = Optimizer(space.parameters, direction="maximize", strategy=self.strategy, seed=seed)
            searches.append((optimizer, space, budget))
        # A number of folds, or a list of them, gives the same folds at every call as it is.
        folds = _SameSplits(self.cv) if hasattr(self.cv, "split") else None
        record = Record(partial(evaluate_candidates, cv=folds), self.refit, self.error_score)
        for optimizer, space, budget in searches:
            self._search(optimizer, space, budget, record)
        record.finish()

    def _search(self, optimizer: Optimizer, space: SearchSpace, budget: int, record: Record) -> None:
        while trials := _ask_up_to(optimizer, min(self._round_size(record.n_splits), budget)):
            scores = record.score([space.candidate(trial.params) for trial in trials])
            for trial, score in zip(trials, scores, strict=True):
                optimizer.tell(trial, score)
            budget -= len(trials)

    def _round_size(self, n_splits: int | None) -> int:
        if self.n_points is not None:
            return whole(self.n_points, "n_points", least=1)
        return math.ceil(effective_n_jobs(self.n_jobs) / n_splits) if n_splits else 1


def _budgeted_spaces(given: Any, n_iter: int) -> list[tuple[list[Mapping[str, Any]], int]]:
    """The searches to make, each as its dicts and its number of candidates.

    Plain dicts share `n_iter`, as in `RandomizedSearchCV`. Once a list holds a `(dict, n_iter)` pair, it is
    `BayesSearchCV`'s, in which each entry is a search of its own.
    """
    entries = [given] if isinstance(given, Mapping) else given
    if entries and all(isinstance(entry, Mapping) for entry in entries):
        return [(entries, n_iter)]
    pairs = [(entry, n_iter) if isinstance(entry, Mapping) else entry for entry in entries]
    if not pairs or not all(map(_is_pair, pairs)):
        raise InvalidType(
            f"param_distributions must be a dict, or a list of dicts or of (dict, n_iter) pairs, not {given!r:.200}."
        )
    return [([space], whole(budget, "A space's n_iter", least=1)) for space, budget in pairs]


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], Mapping)


def _ask_up_to(optimizer: Optimizer, n: int) -> list[Trial]:
    """`n` trials, or fewer as a small grid runs out."""
    try:
        return optimizer.ask(n)
    except SpaceExhausted:
        return _ask_up_to(optimizer, n // 2)


class _SameSplits:
    """Scores every candidate on the same folds, even if the splitter shuffles anew at each call."""

    def __init__(self, splitter: Any) -> None:
        self._splitter = splitter
        self._splits: list[Any] = []

    def split(self, *args: Any, **kwargs: Any) -> list[Any]:
        """The splitter's first answer."""
        if not self._splits:
            self._splits = list(self._splitter.split(*args, **kwargs))
        return self._splits
