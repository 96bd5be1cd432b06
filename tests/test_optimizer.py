import subprocess

import numpy as np
import pytest
import torch
from helpers import SQUARE, bowl, loop, points, python
from scipy.spatial.distance import pdist

from asktell import Allowed, AsktellError, AsktellWarning, Choice, Integer, Limit, Linear, Optimizer, Real
from asktell.strategies import EI, LCB


@pytest.fixture
def opt(storage):
    return Optimizer(SQUARE | {"c": Choice(["adam", "sgd"])}, strategy="random", seed=0, storage=storage)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Real(1, 0), "Swap"),
        (lambda: Real(-1, 1, log=True), "above zero"),
        (lambda: Real(0, np.inf), "finite"),
        (lambda: Real(0, 1, step=0), "positive"),
        (lambda: Integer(0.5, 3), "whole"),
        (lambda: Choice([]), "empty"),
        (lambda: Choice("abc"), "list"),
        (lambda: Choice([1, 1.0]), "twice"),
        (lambda: Linear({"x": 1}), "low="),
        (lambda: LCB(beta=-1), "negative"),
        (lambda: EI(device="cuda:99"), "device='cpu'"),
        (lambda: Optimizer({}), "1 to 500"),
        (lambda: Optimizer({f"x{i}": Real(0, 1) for i in range(501)}), "1 to 500"),
        (lambda: Optimizer({"x": (0, 1)}), "Real, Integer or Choice"),
        (lambda: Optimizer(SQUARE, direction="max"), "'maximize'"),
        (lambda: Optimizer(SQUARE, strategy="lbc"), "Did you mean 'lcb'.*'sobol'"),
        (lambda: Optimizer(SQUARE, strategy=LCB), r"LCB\(\)"),
        (lambda: Optimizer(SQUARE, seed=0.5), "whole"),
        (lambda: Optimizer(SQUARE).ask(10_001), "at most 10,000"),
        (lambda: Optimizer(SQUARE).best, "Tell a result"),
        (lambda: Optimizer(SQUARE, direction={"a": "minimize", "b": "minimize"}).best, "pareto"),
        (lambda: Optimizer(SQUARE, constraints=[Limit("cost", high=1)]), "name the objective"),
        (lambda: Optimizer(SQUARE, constraints=[Linear({"z": 1}, high=1)]), "Unknown parameter 'z'"),
        (lambda: Optimizer(SQUARE, constraints=[Linear({"x": 1, "y": 1}, low=3)]), "no point"),
        (lambda: Optimizer({"n": Integer(0, 9)}, constraints=[Linear({"n": 2}, low=3, high=3)]), "no point"),
        (lambda: Optimizer(SQUARE, constraints=[Allowed(lambda p: False)]), "no point"),
        (lambda: Optimizer({"x": Real(0, 1, when={"k": ["a"]})}), "Unknown parameter 'k'"),
        (lambda: Optimizer({"a": Choice([1], when={"b": [1]}), "b": Choice([1], when={"a": [1]})}), "circle"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(AsktellError, match=message) as caught:
        build()
    assert isinstance(caught.value, ValueError | TypeError)


def test_rejected_calls_change_nothing(opt):
    done, pending = opt.tell(opt.ask(), 1.0), opt.ask()
    foreign = Optimizer(SQUARE, seed=9).ask(2)[1]
    for call, message in [
        (lambda: opt.tell({"x": 0, "c": "sgd"}, 1), "Missing parameter 'y'"),
        (lambda: opt.tell({}, 1), "Missing parameter"),
        (lambda: opt.tell({"x": 0, "yy": 0, "c": "sgd"}, 1), "Did you mean 'y'"),
        (lambda: opt.tell({"x": 0, "y": 0, "c": "Adam"}, 1), "Did you mean 'adam'"),
        (lambda: opt.tell({"x": np.nan, "y": 0, "c": "sgd"}, 1), "finite"),
        (lambda: opt.tell(17, 1), "Unknown trial"),
        (lambda: opt.tell(None, 1), "Trial or its id"),
        (lambda: opt.tell(foreign, 1), "another study"),
        (lambda: opt.tell(pending, "1.5"), "must be a number"),
        (lambda: opt.tell(pending, [1, 2]), "must be a number"),
        (lambda: opt.tell(pending, {"loss": 1}), "named objective"),
        (lambda: opt.tell(pending, 1, sem=-1), "negative"),
        (lambda: opt.tell(pending, 1, notes={"file": object()}), "JSON"),
        (lambda: opt.tell(done, 2.0), "correct"),
        (lambda: opt.fail(done), "correct"),
        (lambda: opt.ask(fixed={"x": 7}), "outside"),
        (lambda: done.params.update(x=0), "cannot be changed"),
    ]:
        with pytest.raises(AsktellError, match=message):
            call()
        assert opt.trials == [done, pending]
    assert opt.ask().id == 2


def test_life_of_a_trial(opt):
    first, second, third = opt.ask(3)
    assert (first.status, first.value, first.feasible) == ("pending", None, False)
    told = opt.tell(second.id, np.float32(0.5), sem=0.1, notes={"run": np.int64(4)}, params={"x": torch.tensor(0.25)})
    assert (told.status, told.value, told.notes, told.sem) == ("complete", 0.5, {"run": 4}, {"value": 0.1})
    assert told.params == second.params | {"x": 0.25}
    assert opt.tell(second, torch.tensor(0.5)) == told
    assert opt.tell(third, float("inf")).status == "failed"
    assert opt.fail(first, "burnt").reason == "burnt"
    assert opt.correct(third, 0.2) == opt.best
    assert opt.discard(third, "spilt").status == "discarded"
    assert opt.best == told
    assert [trial.status for trial in opt.revisions(third)] == ["failed", "complete", "discarded"]
    assert [opt.tell(told.params, 0.5).id for _ in range(2)] == [3, 4]
    assert opt.to_pandas()["status"].tolist() == ["failed", "complete", "discarded", "complete", "complete"]


def test_a_discarded_point_can_be_asked_again():
    opt = Optimizer({"n": Integer(1, 3)})
    trials = opt.ask(3)
    opt.discard(trials[1])
    assert opt.ask().params == trials[1].params


def test_off_grid_value_warns_once_and_is_kept():
    opt = Optimizer({"t": Choice([90, 105, 120], ordered=True), "n": Integer(0, 3)})
    with pytest.warns(AsktellWarning) as caught:
        assert opt.tell({"t": 97.5, "n": 1.5}, 1).params == {"t": 97.5, "n": 1.5}
    assert len(caught) == 1
    assert {trial.params["t"] for trial in opt.ask(12)} == {90, 105, 120}


def test_fixed_values(strategy):
    opt = loop(Optimizer(SQUARE, strategy=strategy, seed=0), bowl, 15)
    held = opt.ask(fixed={"x": 0.1})
    assert held.params["x"] == 0.1
    assert [trial.params for trial in opt.ask(2, fixed=opt.best.params)] == [opt.best.params] * 2


def test_normalizer():
    opt = Optimizer({"rate": Real(1e-4, 1, log=True), "n": Integer(1, 4)}, direction={"loss": "minimize"})
    for value in (1, 2, 3, 4, 1e50):
        opt.tell(opt.ask(), value)
    normalizer = opt.normalizer
    assert normalizer.to_unit({"rate": 0.01, "n": 1}) == pytest.approx([0.5, 0.125])
    assert normalizer.from_unit([0.25, 0.9]) == {"rate": pytest.approx(1e-3), "n": 4}
    assert (normalizer.sign, normalizer.centre, normalizer.scale) == ({"loss": -1}, {"loss": 3}, {"loss": 1})
    assert normalizer.restore("loss", normalizer.normalize("loss", 7.0)) == 7


def test_drawn_seed_repeats_the_run():
    opt = loop(Optimizer(SQUARE), bowl, 7)
    assert loop(Optimizer(SQUARE, seed=opt.seed), bowl, 7).trials == opt.trials


def test_large_batch():
    asked = points(loop(Optimizer(SQUARE, seed=0), bowl, 10).ask(1000))
    assert len(asked) == 1000
    assert pdist(asked).min() > 1e-9


def test_more_results_than_are_modelled():
    opt = Optimizer(SQUARE, seed=0)
    for x, y in np.random.default_rng(0).random((3000, 2)):
        opt.tell({"x": x, "y": y}, bowl(x, y))
    before = opt.best.value
    assert loop(opt, bowl, 4).best.value < before / 10


def test_only_models_import_torch(tmp_path):
    code = """
import sys, asktell, asktell.cli, asktell.testing
heavy = lambda: {"torch", "scipy", "pandas", "matplotlib"} & set(sys.modules)
opt = asktell.Optimizer({"x": asktell.Real(0, 1)}, strategy="random")
opt.tell(opt.ask(), 1), opt.best
print(sorted(heavy()))
asktell.Optimizer({"x": asktell.Real(0, 1)}, storage=sys.argv[1]).tell({"x": 0}, 1)
print(sorted(heavy()))
"""
    assert python(code, tmp_path / "s.db", stdout=subprocess.PIPE).communicate()[0] == "[]\n[]\n"
