"""Learning from earlier studies, and from descriptors."""

import json
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import torch
from helpers import SQUARE, bowl, loop
from scipy import optimize

from asktell import AsktellError, AsktellWarning, Choice, Limit, Optimizer, Real, Target
from asktell.acquisition import LogExpectedImprovement
from asktell.strategies import Bayes
from asktell.surrogate.inputs import InputTransform
from asktell.surrogate.likelihood import Assumptions, NegativeLogPosterior
from asktell.surrogate.outputs import LogWarp
from asktell.surrogate.transfer import source_means


def table(f=lambda x, y: 7 + 100 * bowl(x - 0.03, y), seed=0):
    points = pd.DataFrame(np.random.default_rng(seed).random((40, 2)), columns=["x", "y"])
    return points.assign(value=f(points["x"], points["y"]))


def test_the_first_ask_profits_and_sources_are_no_trials(strategy):
    opt = Optimizer(SQUARE, strategy=strategy, seed=0, learn_from=[table()])
    assert not opt.trials
    assert bowl(**opt.ask().params) < 0.01
    opt.run(bowl, 10, progress=False)
    assert opt.best.value < 1e-3


def test_every_kind_of_source_is_copied_once(tmp_path):
    other = {"x": Real(-1, 2), "y": Real(0, 1), "z": Real(0, 1)}
    earlier = Optimizer(other, direction={"gain": "maximize"}, strategy="sobol", seed=0, storage=tmp_path / "march.db")
    loop(earlier, lambda x, y, z: -bowl(x, y), 40)
    before = (tmp_path / "march.db").read_bytes()
    table().to_csv(tmp_path / "old.csv", sep=";", decimal=",", index=False)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda trial: bowl(trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)), 40)
    for source in (tmp_path / "march.db", earlier, tmp_path / "old.csv", study.trials_dataframe()):
        assert bowl(**Optimizer(SQUARE, seed=0, learn_from=source).ask().params) < 0.02
    assert (tmp_path / "march.db").read_bytes() == before

    options = {"seed": 0, "learn_from": [tmp_path / "old.csv", earlier]}
    steady = loop(Optimizer(SQUARE, **options), bowl, 7)
    loop(Optimizer(SQUARE, storage=tmp_path / "s.db", **options), bowl, 5)
    (tmp_path / "old.csv").unlink()
    loop(Optimizer.open(tmp_path / "s.db"), bowl, 1)
    assert loop(Optimizer(SQUARE, storage=tmp_path / "s.db", **options), bowl, 1).trials == steady.trials


def test_trust_is_learnt_and_shown(cli):
    def waves(x, y):  # a bowl would be explained by the model's own trend, and leave the weights at their prior
        return np.sin(7 * x) + np.cos(5 * y)

    table(waves).to_csv("good.csv", index=False)
    table(lambda x, y: -waves(x, y), 1).to_csv("reversed.csv", index=False)
    real = '{ type = "real", low = 0, high = 1 }'
    Path("space.toml").write_text(f'learn_from = ["good.csv", "reversed.csv"]\n[parameters]\nx = {real}\ny = {real}')
    cli("init", "s.db", "space.toml")
    assert "too few results" in cli("show", "s.db")
    loop(Optimizer.open("s.db"), waves, 14)
    trust = json.loads(cli("show", "s.db", "--json"))["trust"]
    assert trust["good.csv"]["value"] > 0 > trust["reversed.csv"]["value"]


def test_sources_serve_predictions():
    def f(x, y):
        return np.sin(7 * x) + np.cos(5 * y)

    errors = []
    for sources in (None, [table(f)]):
        opt = loop(Optimizer(SQUARE, strategy="sobol", seed=0, learn_from=sources), f, 6)
        errors.append(np.mean([abs(opt.predict(t)["value"].mean - f(**t.params)) for t in opt.ask(30)]))
    assert errors[1] < errors[0] / 2


def test_batches_limits_and_several_objectives():
    def f(x, y):
        return {"a": bowl(x, y), "b": bowl(x - 0.4, y), "c": x}

    points = table().drop(columns="value")
    options = {"direction": {"a": "minimize", "b": "minimize"}, "constraints": [Limit("c", high=0.5)], "seed": 0}
    opt = Optimizer(SQUARE, learn_from=points.assign(**f(points["x"], points["y"])), **options)
    for _ in range(3):
        for trial in opt.ask(4):
            opt.tell(trial, f(**trial.params))
    assert sum(trial.feasible and abs(trial.params["y"] - 0.7) < 0.15 for trial in opt.trials) >= 7


def test_derivatives_with_sources():
    def acquisition(model, context):
        function = LogExpectedImprovement(model, context.Y.max())
        assert torch.autograd.gradcheck(
            function, torch.rand(3, 1, 2, dtype=torch.float64, requires_grad=True), atol=1e-3
        )
        inputs = InputTransform(context.space).with_sources(source_means(context, "Y", 0, "cpu"))
        loss = NegativeLogPosterior(inputs, context.X, context.Y[:, 0], context.sem[:, 0], Assumptions(warp=LogWarp))
        numeric = optimize.approx_fprime(loss.fresh_start(), lambda theta: loss(theta).value, 1e-6)
        assert loss(loss.fresh_start()).gradient == pytest.approx(numeric, abs=1e-3, rel=1e-3)
        return function

    opt = Optimizer(SQUARE, strategy=Bayes(acquisition), seed=0, learn_from=[table(), table(np.hypot, 1)])
    assert len(loop(opt, bowl, 5).trials) == 5


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (table().rename(columns={"x": "p", "y": "q"}), "shares no parameter"),
        (table().rename(columns={"value": "score"}), "no column for the objective 'value'"),
        ([table()] * 51, "at most 50"),
        ([3], "takes paths"),
        ("nowhere.db", "no study"),
    ],
)
def test_unusable_sources_leave_nothing(tmp_path, source, message):
    with pytest.raises(AsktellError, match=message):
        Optimizer(SQUARE, learn_from=source, storage=tmp_path / "s.db")
    assert not list(tmp_path.iterdir())


LIGANDS = pd.DataFrame({"name": list("abcdefgh"), "size": [1e6, 8e6, 2e6, 7e6, 3e6, 6e6, 4e6, 5e6]}).assign(
    constant=3, smiles=list("stuvwxyz"), family=["small", "large"] * 4, patchy=[None, 8, 2, 7, None, 6, 4, 5]
)


@pytest.mark.parametrize("as_file", [False, True])
def test_a_new_choice_starts_from_its_neighbours(tmp_path, as_file):
    def study(names):
        descriptors = tmp_path / "d.csv" if as_file else LIGANDS
        return Optimizer({"c": Choice(list(names), descriptors=descriptors)}, seed=0, storage=tmp_path / "s.db")

    LIGANDS.to_csv(tmp_path / "d.csv", sep=";", decimal=",", index=False)
    sizes = LIGANDS.set_index("name")["size"]
    loop(study("cdefgh"), lambda c: sizes[c], 6)
    with pytest.warns(AsktellWarning, match="gained"):
        study("abcdefgh")
    opt = Optimizer.open(tmp_path / "s.db")
    assert opt.predict({"c": "a"})["value"].mean < 4e6 < 5e6 < opt.predict({"c": "b"})["value"].mean
    assert opt.ask().params == {"c": "a"}


def test_a_choice_without_a_row_is_named():
    with pytest.raises(AsktellError, match="no row for 'XPhos'"):
        Choice(["a", "XPhos"], descriptors=LIGANDS)


@pytest.fixture
def rows():
    X = np.random.default_rng(0).random((30, 2))
    return pd.DataFrame({"x": X[:, 0], "y": X[:, 1], "value": bowl(*X.T)})


def test_a_sources_cells_are_never_guessed(rows):
    with pytest.raises(ValueError, match="row 1, column 'x': '3 mm' is not a number"):
        Optimizer(SQUARE, learn_from=rows.assign(x=["3 mm", *rows["x"][1:]]))
    clean = Optimizer(SQUARE, learn_from=rows, seed=0).ask()
    assert Optimizer(SQUARE, learn_from=pd.concat([rows, pd.DataFrame({"value": [-9]})]), seed=0).ask() == clean
    own = rows.set_axis(["X (mm)", "y", "Loss"], axis=1).astype(object)
    own.loc[own["Loss"].idxmin(), "Loss"] = "n.d."
    sheets = {"columns": {"X (mm)": "x", "Loss": "value"}, "marks": {"n.d.": 0}}
    assert Optimizer(SQUARE, learn_from=own, sheets=sheets, seed=0).ask().params == clean.params


def test_a_path_is_known_by_any_spelling_and_read_again_for_a_new_parameter(rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows.to_csv("old.csv")
    Optimizer({"x": Real(0, 1)}, storage="s.db", learn_from="old.csv", seed=0)
    with pytest.warns(AsktellWarning, match="'y' was added"):
        Optimizer(SQUARE, storage="s.db", learn_from="./old.csv")
    (tmp_path / "old.csv").unlink()
    opt = Optimizer(SQUARE, storage="s.db", learn_from=tmp_path / "moved/old.csv")
    assert bowl(**opt.ask().params) < 0.02
    assert list(opt.trust) == ["old.csv"]


@pytest.mark.parametrize(
    ("direction", "told"), [("minimize", lambda pH: abs(pH - 7.4)), (Target(74), lambda pH: 10 * pH)]
)
def test_a_target_learns_from_what_was_better_on_another_scale(direction, told):
    source = loop(
        Optimizer(SQUARE, direction=direction, strategy="sobol", seed=0), lambda x, y: told(5 + 4 * x + y), 40
    )
    first = Optimizer(SQUARE, direction={"pH": Target(7.4)}, learn_from=source, seed=0).ask().params
    assert 5 + 4 * first["x"] + first["y"] == pytest.approx(7.4, abs=0.3)


def test_descriptors_may_be_indexed_and_say_what_was_not_read():
    table = pd.DataFrame({"id": [3, 1, 2], "mass": [9.0, 1.0, 2.0]})
    plain = Choice([1, 2, 3], descriptors=table)
    for indexed in (table.set_index("id"), table.set_index("id", drop=False)):
        assert Choice([1, 2, 3], descriptors=indexed).is_described_like(plain)
    with pytest.warns(AsktellWarning, match="'4 K' is not a number"):
        Choice([1, 2, 3], descriptors=table.assign(melts=["3 K", "4 K", "5 K"]))
    with pytest.warns(AsktellWarning, match="by name only"):
        Choice([1, 2, 3], descriptors=table.assign(mass=1))
