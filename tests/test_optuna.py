import math

import optuna
import pytest
from helpers import bowl
from optuna.testing import pytest_samplers as shipped

from asktell.integrations.optuna import AsktellSampler
from asktell.strategies import Random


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


def run(objective, n_trials, sampler=None, **options):
    study = optuna.create_study(sampler=sampler or AsktellSampler(seed=0), **options)
    study.optimize(objective, n_trials)
    return study


def parabola(centre):
    return lambda trial: (trial.suggest_float("x", -10, 10) - centre) ** 2


def test_a_second_study_of_the_same_name_starts_afresh():
    used = AsktellSampler(seed=0)
    run(parabola(-5), 5, used, study_name="same")
    again = run(parabola(5), 5, used, study_name="same")
    fresh = run(parabola(5), 5, study_name="same")
    assert [trial.params for trial in again.trials] == [trial.params for trial in fresh.trials]


def test_a_range_that_depends_on_another_parameter():
    def objective(trial):
        a = trial.suggest_float("a", 0, 1)
        return (a - 0.3) ** 2 + (trial.suggest_float("b", 0, 1 + a) - 1.1) ** 2

    assert run(objective, 20).best_value < 1e-4


def test_moving_ranges_of_every_kind_are_kept():
    def objective(trial):
        n = trial.suggest_int("n", 1, 9)
        assert 1 <= trial.suggest_int("log", 1, n, log=True) <= n
        assert trial.suggest_int("even", 0, 2 * n, step=2) in range(0, 2 * n + 1, 2)
        assert n <= trial.suggest_float("real", n, n * n, log=True) <= n * n
        return n

    run(objective, 40, AsktellSampler("random", seed=0))


def test_an_edited_range_keeps_the_meaning_of_earlier_trials():
    study = run(parabola(2), 10)
    study.optimize(lambda trial: (trial.suggest_float("x", 0, 3) - 2) ** 2, 4)
    assert min(trial.value for trial in study.trials[10:]) < 1e-4


def test_workers_with_one_seed_try_different_points():
    storage = optuna.storages.InMemoryStorage()
    workers = [
        optuna.create_study(storage=storage, study_name="shared", sampler=AsktellSampler(seed=0), load_if_exists=True)
        for _ in range(2)
    ]
    for _ in range(4):  # the first round is random, then come the design and the model
        trials = [worker.ask() for worker in workers]
        xs = [trial.suggest_float("x", 0, 1) for trial in trials]
        ys = [trial.suggest_float("y", 0, 1) for trial in trials]
        assert math.dist(*zip(xs, ys, strict=True)) > 1e-3
        for worker, trial in zip(workers, trials, strict=True):
            worker.tell(trial, bowl(**trial.params))


def test_trials_that_lack_a_constraint_inform_the_objective():
    class Spy(Random):
        def propose(self, context, n):
            contexts.append(context)
            return super().propose(context, n)

    def objective(trial):
        if trial.number in (2, 3):
            trial.set_constraint("late", -1 if trial.number == 2 else 1)
        return trial.suggest_float("x", 0, 1)

    contexts = []
    run(objective, 6, AsktellSampler(Spy(), seed=0))
    assert len(contexts[-1].failed) == 0
    # Two older trials, which may break it; one that meets it; one that does not; one that it does not bind.
    assert contexts[-1].feasible.tolist() == [False, False, True, False, True]


@pytest.mark.filterwarnings("ignore:.*constraints_func:FutureWarning")  # Optuna has deprecated it
def test_constraints_func():
    sampler = AsktellSampler(seed=0, constraints_func=lambda trial: [0.4 - trial.params["x"]])
    study = run(lambda trial: trial.suggest_float("x", 0, 1), 10, sampler)
    assert 0.4 <= study.best_value < 0.42


def test_vast_distributions():
    def objective(trial):
        trial.suggest_categorical("name", [f"name {i}" for i in range(1001)])
        return trial.suggest_int("seed", 0, 2**63 - 1) / 2**63

    study = run(objective, 8, direction="maximize")
    assert 0.99 * 2**63 < study.best_params["seed"] < 2**63
