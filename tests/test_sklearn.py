from types import SimpleNamespace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from asktell import Real
from asktell.integrations.sklearn import AskTellSearchCV

X, y = load_iris(return_X_y=True)
QUICK = {"n_iter": 2, "cv": 2, "random_state": 0, "error_score": "raise"}


@parametrize_with_checks(
    [
        AskTellSearchCV(Ridge(), {"alpha": Real(0.1, 1)}, **QUICK),
        AskTellSearchCV(LogisticRegression(), {"fit_intercept": [True, False]}, **QUICK),
    ],
    expected_failed_checks=lambda search: {"check_supervised_y_2d": "RandomizedSearchCV fails it too"},
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_stands_in_for_randomized_search():
    pipeline = Pipeline([("scale", StandardScaler()), ("model", SVC())])
    space = [
        {"model": [SVC()], "model__C": stats.loguniform(1e-3, 1e3), "model__degree": stats.randint(1, 4)},
        {"model": [LogisticRegression()], "model__C": stats.expon(), "scale": ["passthrough"]},
    ]
    ours, theirs = (
        kind(pipeline, space, n_iter=10, cv=2, n_jobs=jobs, random_state=0).fit(X, y)
        for kind, jobs in ((AskTellSearchCV, 4), (RandomizedSearchCV, 1))
    )
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    assert len(ours.cv_results_["params"]) == 10
    assert ours.best_score_ == ours.cv_results_["mean_test_score"].max() > 0.94
    assert ours.score(X, y) > 0.94


def test_ranges_and_shuffled_folds():
    space = {"cache_size": (10, 1000, "log-uniform")}  # which has no effect on the score
    search = AskTellSearchCV(SVC(), space, n_iter=5, cv=KFold(3, shuffle=True)).fit(X, y)
    assert np.ptp(search.cv_results_["split0_test_score"]) == 0
    assert type(search.best_params_["cache_size"]) is int


def test_small_grid_with_a_candidate_that_fails():
    with pytest.warns(FitFailedWarning):
        search = AskTellSearchCV(SVC(), {"C": [-1, 1e-4, 1]}, cv=2, random_state=0).fit(X, y)
    assert search.best_params_ == {"C": 1}


class Echo(BaseEstimator):
    """Scores `a` if it is a number, fails for a negative one, and notes every fit."""

    fitted: ClassVar = []

    def __init__(self, a=0, b=0):
        self.a = a
        self.b = b

    def fit(self, X, y):
        self.fitted.append(self.a)
        if self.score(X, y) < 0:
            raise ValueError("a is negative")
        return self

    def score(self, X, y):
        return self.a if isinstance(self.a, int | float) else 0


def search(space, **options):
    Echo.fitted.clear()
    options = {"n_iter": 12, "cv": 3, "strategy": "random", "random_state": 0, "refit": False} | options
    return AskTellSearchCV(Echo(), space, **options).fit(X, y)


def tried(space, **options):
    return [params.get("a") for params in search(space, **options).cv_results_["params"]]


TWO_SCORERS = {"high": lambda echo, X, y: echo.a, "low": lambda echo, X, y: -echo.a}


@pytest.mark.filterwarnings("ignore:One or more of the")
@pytest.mark.parametrize(
    "options",
    [
        {"return_train_score": True},
        {"error_score": -1},
        {"scoring": TWO_SCORERS, "refit": "low"},
        {"scoring": lambda echo, X, y: {"high": echo.a}, "refit": "high"},
    ],
)
def test_failed_candidates_are_fitted_once_and_keep_their_rows(options):
    with pytest.warns(FitFailedWarning):
        ours = search([{"a": stats.uniform(-3, 4)}, {"a": [-5], "b": ["text"]}], **options)
    assert len(Echo.fitted) == 12 * 3 + ("refit" in options)
    grid = [{name: [value] for name, value in params.items()} for params in ours.cv_results_["params"]]
    with pytest.warns(FitFailedWarning):
        theirs = GridSearchCV(Echo(), grid, cv=3, **{"refit": False} | options).fit(X, y)
    assert len(grid) == 12
    assert ours.best_index_ == theirs.best_index_
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    timeless = [pd.DataFrame(each.cv_results_).filter(regex="(?<!_time)$") for each in (ours, theirs)]
    pd.testing.assert_frame_equal(*timeless, check_like=True)


def test_every_fit_fails():
    with pytest.raises(ValueError, match="(?s)All the 36 fits failed.*a is negative"):
        search({"a": Real(-2, -1)})
    assert len(Echo.fitted) == 36


@pytest.mark.parametrize(
    ("distribution", "values"),
    [
        (stats.rv_discrete(values=([2, 8, 20, 32], [0.2, 0.3, 0, 0.5])), [2, 8, 32]),
        (stats.rv_discrete(values=([0.1, 0.5], [0.5, 0.5]))(loc=1), [1.1, 1.5]),
        (stats.randint(1, 4), [1, 2, 3]),
        (stats.bernoulli(1), [1]),
        (SimpleNamespace(rvs=lambda random_state: 2 ** random_state.randint(3)), [1, 2, 4]),
        (SimpleNamespace(rvs=lambda random_state: (8,) * random_state.randint(1, 3)), [(8,), (8, 8)]),
    ],
)
def test_only_values_that_can_be_drawn_are_tried(distribution, values):
    assert repr(sorted(tried({"a": distribution}))) == repr(values)


def test_a_distribution_with_only_rvs_is_optimized():
    distribution = SimpleNamespace(rvs=lambda random_state: random_state.uniform())
    assert search({"a": distribution}, strategy="auto", n_iter=6).best_score_ > 0.99


@pytest.mark.parametrize("values", [[f"name {i}" for i in range(1001)], range(10**12)])
def test_long_lists(values):
    assert sum(value in values for value in set(tried({"a": values}))) == 12


def test_each_space_of_a_pair_has_its_own_budget():
    values = tried([({"a": (0.0, 1.0)}, 2), ({"a": (1.0, 2.0)}, 3), {"a": (2.0, 3.0)}], n_iter=1)
    assert list(map(int, values)) == [0, 0, 1, 1, 1, 2]


def test_an_empty_dict_is_the_estimator_as_it_is():
    assert tried({}) == [None]


def test_a_condition_on_a_list():
    results = search({"b": [1, 0, "text"], "a": Real(0, 1, when={"b": [0]})}).cv_results_
    assert {params["b"] for params in results["params"] if "a" in params} == {0}


@pytest.mark.parametrize("refit", [False, lambda results: results["mean_test_low"].argmax()])
def test_the_first_scorer_is_optimized_if_refit_names_none(refit):
    fitted = search({"a": Real(0, 1)}, scoring=TWO_SCORERS, refit=refit, strategy="auto", n_iter=5)
    assert fitted.cv_results_["mean_test_high"].max() > 0.95
    assert hasattr(fitted, "best_estimator_") == bool(refit)


def test_folds_from_a_generator_and_rounds_that_outrun_the_grid():
    assert sorted(tried({"a": range(7)}, cv=KFold(2).split(X), n_points=4)) == list(range(7))


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"a": 3}, "Cannot search 'a'"),
        ({"a": []}, "'a' is empty"),
        ([], "must be a dict"),
        ([("a", [1])], "must be a dict"),
        ([({"a": [1]}, 0)], "n_iter must be at least 1"),
    ],
)
def test_a_bad_space_is_named(space, message):
    with pytest.raises(ValueError, match=message):
        search(space)
