import numpy as np
import pytest
from helpers import SQUARE, bowl, loop

from asktell import Choice, Integer, Limit, Optimizer, Real, Target


@pytest.fixture(scope="module")
def young():
    return loop(Optimizer(SQUARE, strategy="random", seed=0), bowl, 6)


def test_a_young_study_has_more_to_gain_than_a_converged_one(young):
    converged = loop(Optimizer(SQUARE, seed=0), bowl, 30)
    assert young.outlook(margin=0.005).chance > 0.5
    assert converged.outlook(margin=0.005).chance < 0.05
    assert converged.outlook().gain < young.outlook().gain / 100


def test_more_trials_and_a_smaller_margin_are_likelier(young):
    by_margin = [young.outlook(10, margin).chance for margin in (0, 0.01, 0.1, 100)]
    assert by_margin == sorted(by_margin, reverse=True)
    assert by_margin[-1] < 0.001
    assert young.outlook(1).chance < young.outlook(20).chance


def test_the_gain_is_in_the_objectives_units_and_no_ask_is_changed(young):
    scaled = loop(Optimizer(SQUARE, direction="maximize", strategy="random", seed=0), lambda **p: -1000 * bowl(**p), 6)
    assert scaled.outlook().gain == pytest.approx(1000 * young.outlook().gain, rel=0.05)
    watched, plain = (loop(Optimizer(SQUARE, seed=0), bowl, 5) for _ in range(2))
    watched.advice()
    assert watched.ask() == plain.ask()


def test_nothing_is_gained_where_nothing_is_left():
    grid = loop(Optimizer({"k": Integer(1, 4)}, seed=0), lambda k: k, 4)
    assert (grid.outlook().chance, grid.outlook().gain) == (0, 0)
    aimed = loop(Optimizer(SQUARE, direction=Target(0.2), strategy="random", seed=0), bowl, 6)
    distance = abs(aimed.best.value - 0.2)
    assert aimed.outlook(margin=1.01 * distance).chance == 0
    assert 0 < aimed.outlook().gain < distance


def test_a_lucky_replicate_is_not_on_the_predicted_front():
    opt = Optimizer({"x": Real(0, 1)}, direction={"a": "maximize", "b": "maximize"}, constraints=[Limit("c", high=1)])
    rng = np.random.default_rng(0)
    for x in np.repeat(np.linspace(0, 1, 6), 4):
        opt.tell({"x": x}, {"a": min(x, 0.6) + rng.normal(0, 0.04), "b": 1 - x, "c": x / 2})
    lucky = opt.tell({"x": 1}, {"a": 1.0, "b": 0, "c": 0.5})
    advice = opt.advice()
    assert lucky in opt.pareto
    assert lucky not in [trial for trial, _ in advice.recommended]
    assert 0 < advice.outlook.gain < 1
    assert "hypervolume" in str(advice.outlook)


def test_what_cannot_be_foreseen_is_refused(young):
    early = loop(Optimizer(SQUARE), bowl, 2)
    assert early.advice().outlook is None
    for call, message in (
        (early.outlook, "at least 3"),
        (lambda: young.outlook(0), "at least 1"),
        (lambda: young.outlook(margin=-1), "least gain"),
    ):
        with pytest.raises(ValueError, match=message):
            call()


def test_a_lone_result_far_beyond_all_others_is_suspect():
    opt = loop(Optimizer(SQUARE | {"k": Choice(list("abc"))}, strategy="sobol", seed=0), lambda x, y, k: bowl(x, y), 9)
    assert opt.advice().suspects == []
    typo = opt.tell(opt.ask(), -8)
    assert [suspect.id for suspect in opt.advice().suspects] == [typo.id]


def test_a_flat_start_is_no_reason_to_stop():
    assert loop(Optimizer(SQUARE, seed=0), lambda x, y: 0, 4).outlook(50, margin=2).chance > 0.5


def test_an_early_recommendation_claims_no_exactness():
    held = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        opt = loop(
            Optimizer(SQUARE, strategy="sobol", seed=seed), lambda x, y, rng=rng: bowl(x, y) + rng.normal(0, 0.02), 8
        )
        ((trial, predicted),) = opt.advice().recommended
        repeats = bowl(**trial.params) + rng.normal(0, 0.02, 100)
        held.append((predicted["value"].low < repeats) & (repeats < predicted["value"].high))
    assert np.mean(held) > 0.7


def test_a_model_checks_its_points(young):
    X = young.space.encode([trial.params for trial in young.trials])
    assert young.model().predict(X[::-1]).mean == pytest.approx(young.model().predict(X.tolist()).mean[::-1])
    with pytest.raises(ValueError, match="n x 2 points"):
        young.model().predict(X[0])
