"""Scores candidates round by round, and keeps `cv_results_` whole.

scikit-learn raises when every fit of one `evaluate_candidates` call fails, and records none of them. That suits a
search made of one call. Here a round is often one candidate, so the rows of such rounds are put in afterwards.
"""

import re
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

ALL_FAILED = re.compile(r"All the (\d+) fits failed")  # scikit-learn's error has no type of its own

type Candidate = dict[str, Any]


@attrs.frozen
class _Failure:
    """A candidate of a round in which every fit failed."""

    row: int
    fit_time: float
    error: ValueError


class Record:
    """The candidates of one `fit`, and their scores.

    Args:
        evaluate: scikit-learn's `evaluate_candidates`.
        refit: The search's `refit`. If it names no scorer, the first scorer is the objective.
        error_score: The search's `error_score`.

    Attributes:
        n_splits: The number of folds; None until a round has shown it.
    """

    def __init__(self, evaluate: Callable[[list[Candidate]], dict[str, Any]], refit: Any, error_score: Any) -> None:
        self.n_splits: int | None = None
        self._evaluate = evaluate
        self._refit = refit
        self._error_score = error_score
        self._candidates: list[Candidate] = []
        self._failures: list[_Failure] = []
        self._results: dict[str, Any] = {}

    def score(self, candidates: list[Candidate]) -> Sequence[float]:
        """Cross-validates one round. Returns each candidate's mean score, or NaN for one that failed."""
        rows = range(len(self._candidates), len(self._candidates) + len(candidates))
        self._candidates += candidates
        start = time.perf_counter()
        try:
            self._results = self._evaluate(candidates)
        except ValueError as error:
            all_failed = ALL_FAILED.search(str(error))
            if self._error_score == "raise" or not all_failed:
                raise
            fits = int(all_failed[1])
            fit_time = (time.perf_counter() - start) / fits
            self._failures += [_Failure(row, fit_time, error) for row in rows]
            self.n_splits = fits // len(candidates)
            return [np.nan] * len(candidates)
        scorer = self._objective()
        self.n_splits = sum(key.startswith("split") and key.partition("_test_")[2] == scorer for key in self._results)
        return self._results[f"mean_test_{scorer}"][-len(candidates) :]

    def _objective(self) -> str:
        scorers = [key.removeprefix("mean_test_") for key in self._results if key.startswith("mean_test_")]
        return self._refit if self._refit in scorers else scorers[0]

    def finish(self) -> None:
        """Adds the failed rounds' rows to the dict that scikit-learn ranks, refits from and keeps as `cv_results_`."""
        if not self._failures:
            return
        fits = len(self._failures) * (self.n_splits or 1)
        latest = self._failures[-1].error
        if not self._results:
            raise ValueError(ALL_FAILED.sub(f"All the {fits} fits failed", str(latest))) from None
        warnings.warn(
            f"{len(self._failures)} of {len(self._candidates)} candidates failed in every fold, and score "
            f"{self._error_score}. Of the latest, scikit-learn says:{latest}",
            FitFailedWarning,
            stacklevel=2,
        )
        self._results.update(self._whole_columns())

    def _whole_columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"params": self._candidates}
        for name in {name for candidate in self._candidates for name in candidate}:
            columns[f"param_{name}"] = _parameter_column(name, self._candidates)
        failed = np.zeros(len(self._candidates), bool)
        failed[[failure.row for failure in self._failures]] = True
        for key, recorded in self._results.items():
            if key.startswith(("split", "mean_", "std_")):
                columns[key] = np.empty(len(failed))
                columns[key][~failed] = recorded
                columns[key][failed] = self._failed_value(key)
        for key in self._results:
            if key.startswith("rank_"):
                columns[key] = _ranks(columns["mean_" + key.removeprefix("rank_")])
        return columns

    def _failed_value(self, key: str) -> Any:
        if key == "mean_fit_time":
            return [failure.fit_time for failure in self._failures]
        if key in ("std_fit_time", "mean_score_time", "std_score_time"):
            return 0.0
        if key.startswith("std_"):
            return 0.0 if np.isfinite(self._error_score) else np.nan
        return self._error_score


def _parameter_column(name: str, candidates: Sequence[Candidate]) -> np.ma.MaskedArray:
    """One argument's values, masked where a candidate lacks it."""
    values = {row: candidate[name] for row, candidate in enumerate(candidates) if name in candidate}
    numeric = all(isinstance(value, int | float | np.number) for value in values.values())
    column = np.ma.masked_all(len(candidates), np.array([*values.values()]).dtype if numeric else object)
    for row, value in values.items():
        column[row] = value
    return column


def _ranks(scores: np.ndarray) -> np.ndarray:
    """1 for the best score. NaN comes last."""
    return rankdata(np.where(np.isnan(scores), np.inf, -scores), method="min").astype(np.int32)
