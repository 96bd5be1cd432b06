import optuna
import pytest
from helpers import bowl
from optuna.testing import pytest_samplers as shipped

from asktell.integrations.optuna import AsktellSampler


class TestShippedWithOptuna(
    shipped.BasicSamplerTestCase, shipped.RelativeSamplerTestCase, shipped.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return AsktellSampler


def test_converges_and_repeats():
    def optimize():
        study = optuna.create_study(sampler=AsktellSampler(seed=0), direction="maximize")
        study.optimize(lambda t: -bowl(t.suggest_float("x", 0, 1), t.suggest_float("y", 0, 1)), 25)
        return study.best_value

    assert optimize() == optimize() > -1e-4


def test_conditional_parameters_and_pruning():
    def objective(trial):
        if trial.suggest_categorical("kind", ["good", "bad"]) == "bad":
            raise optuna.TrialPruned
        return (trial.suggest_float("x", 0, 1) - 0.3) ** 2 + trial.suggest_int("n", 0, 3)

    study = optuna.create_study(sampler=AsktellSampler(seed=0))
    study.optimize(objective, 40)
    assert study.best_value < 1e-3


def test_constraints():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_constraint("floor", 0.4 - x)
        return x

    study = optuna.create_study(sampler=AsktellSampler(seed=0))
    study.optimize(objective, 15)
    assert 0.4 <= study.best_value < 0.41
