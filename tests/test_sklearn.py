import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import load_iris
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, RandomizedSearchCV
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
        AskTellSearchCV(LogisticRegression(), {"C": [0.1, 1.0]}, **QUICK),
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
