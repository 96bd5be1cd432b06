"""Whatever is asked, resumed or judged goes by today's definition."""

import random
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import SQUARE, bowl, loop

from asktell import Allowed, AsktellError, AsktellWarning, Choice, Limit, Linear, Optimizer, Pool, Real, SpaceExhausted


def below(bound):
    return Allowed(lambda p: p["x"] < bound)


def new(storage, space=SQUARE, **options):
    return Optimizer(space, strategy="random", seed=0, storage=storage, **options)


@pytest.mark.filterwarnings("error")
def test_handing_rules_back_changes_nothing_else(database):
    stored = [Linear({"x": 1, "y": 1}, low=1, high=1), Limit("value", low=0)]
    new(database, constraints=[*stored, below(0.5)])
    opt = Optimizer.open(database, constraints=[below(0.5)])
    for trial in opt.ask(10):
        assert trial.params["x"] < 0.5
        assert sum(trial.params.values()) == pytest.approx(1)
    assert not Optimizer.open(database).tell(0, -1).feasible


def test_the_constructor_restates_all_constraints(database):
    new(database, constraints=[Limit("value", low=0), below(0.5)])
    with pytest.warns(AsktellWarning, match="Limit.* was removed"):
        opt = new(database, constraints=[below(0.5)])
    assert opt.tell(opt.ask(), -1).feasible


@pytest.mark.parametrize("before", [[], [below(0.9)]])
def test_new_rules_judge_old_trials_for_everyone(database, before):
    first = new(database, constraints=before)
    first.tell({"x": 0.8, "y": 0}, 0)
    first.tell({"x": 0.2, "y": 0}, 1)
    with pytest.warns(AsktellWarning, match="Allowed rules"):
        stricter = Optimizer.open(database, constraints=[below(0.5)])
    assert stricter.best.id == Optimizer.open(database).best.id == 1
    with pytest.warns(AsktellWarning, match="changed elsewhere"), pytest.raises(AsktellError, match="today's rules"):
        first.ask()
    assert first.best.id == 1


def test_a_point_told_without_the_rules_is_judged_by_those_who_have_them(database):
    owner = new(database, constraints=[below(0.5)])
    owner.tell({"x": 0.2, "y": 0}, 1)
    Optimizer.open(database).tell({"x": 0.8, "y": 0}, 0)
    assert owner.best.id == 0
    owner.ask()
    assert Optimizer.open(database).best.id == 0


def test_recommendation_lies_within_narrowed_bounds(tmp_path):
    loop(new(tmp_path / "s.db"), bowl, 15)
    with pytest.warns(AsktellWarning, match="'x' was Real"):
        opt = new(tmp_path / "s.db", SQUARE | {"x": Real(0.7, 1)})
    assert opt.best.params["x"] < 0.7 <= opt.recommend().params["x"]


@pytest.mark.parametrize("restated", [{"space": SQUARE | {"x": Real(0, 0.5)}}, {"constraints": [below(0.5)]}])
def test_an_interrupted_trial_that_is_now_ruled_out_is_not_run(database, restated):
    def interrupt(x, y):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        new(database).run(interrupt, 1, first=[{"x": 0.9}])
    with pytest.warns(AsktellWarning) as caught:
        new(database, **restated).run(lambda x, y: x, 1)
    assert "Trial 0 was discarded" in str(caught[-1].message)
    assert Optimizer.open(database).best.value <= 0.5


def test_every_change_is_announced_with_its_difference(database):
    older = new(database, {"c": Choice(["a", "b"]), "x": Real(0, 2)})
    difference = r"(?s)'c' gained 'z' and lost 'b'.*'x' was Real.*2\.0.* now Real.*1\.0"
    with pytest.warns(AsktellWarning, match=difference):
        new(database, {"c": Choice(["a", "z"]), "x": Real(0, 1)})
    with pytest.warns(AsktellWarning, match=difference):
        assert older.ask().params["x"] <= 1
    with warnings.catch_warnings(action="error"):
        new(database, {"x": Real(0, 1), "c": Choice(["a", "z"])})


@pytest.mark.filterwarnings("ignore::asktell.AsktellWarning")
@pytest.mark.parametrize("seed", range(6))
def test_random_sequences_keep_every_constraint_and_result(tmp_path, seed):
    rng = random.Random(seed)
    path = tmp_path / "s.db"
    told = {}
    today = {}

    def rule():
        ceiling = today["ceiling"]
        return Allowed(lambda p: p.get("mode") != "hot" or p["b"] < ceiling)

    def restate():
        today.update(high=rng.choice([0.6, 1.0]), total=rng.choice([0.8, 1.0]), ceiling=rng.choice([0.5, 0.7]))
        space = {
            "a": Real(0, today["high"]),
            "b": Real(0, 1),
            "c": Real(0, 1),
            "heat": Choice([False, True]),
            "mode": Choice(["hot", "warm"], when={"heat": [True]}),
        }
        mixture = Linear({"a": 1, "b": 1, "c": 1}, low=today["total"], high=today["total"])
        return new(path, space, constraints=[mixture, rule(), Limit("value", low=0.1)])

    def meets_constraints(params):
        total = params["a"] + params["b"] + params["c"]
        return total == pytest.approx(today["total"]) and rule().rule(params)

    opt = restate()
    for _ in range(40):
        action = rng.choice(["ask", "ask", "tell", "tell", "correct", "restate", "reopen"])
        pending = [trial for trial in opt.trials if trial.status == "pending"]
        if action == "ask":
            fixed = rng.choice([{}, {"mode": "hot"}, {"heat": False}, {"b": rng.random()}])
            try:
                asked = opt.ask(2, fixed=fixed)
            except SpaceExhausted:
                assert fixed["b"] > today["total"]
                continue
            for trial in asked:
                assert meets_constraints(trial.params)
                assert trial.params["a"] <= today["high"]
                assert trial.params | fixed == trial.params
        elif action == "tell" and pending:
            trial = rng.choice([opt, Optimizer.open(path)]).tell(rng.choice(pending), rng.random())
            told[trial.id] = trial.value
        elif action == "correct" and told:
            trial = opt.correct(rng.choice(list(told)), rng.random())
            told[trial.id] = trial.value
        elif action == "restate":
            opt = restate()
        elif action == "reopen":
            opt = Optimizer.open(path, constraints=[rule()])
        for reader in (opt, Optimizer.open(path)):
            complete = [trial for trial in reader.trials if trial.status == "complete"]
            assert {trial.id: trial.value for trial in complete} == told
            assert all(t.feasible == (meets_constraints(t.params) and t.value >= 0.1) for t in complete)
    assert told


def test_a_run_whose_rules_were_replaced_takes_over_nothing(tmp_path):
    def interrupt(x, y):
        raise KeyboardInterrupt

    def f(x, y):
        assert x < 0.9
        with pytest.raises(KeyboardInterrupt):
            Optimizer.open(path, constraints=[below(2)]).run(interrupt, 9, first=[{"x": 0.99}])
        Optimizer.open(path, constraints=[below(0.9)])
        return x

    path = tmp_path / "s.db"
    with pytest.warns(AsktellWarning), pytest.raises(AsktellError, match="today's rules"):
        new(path, constraints=[below(2)]).run(f, 9, first=[{"x": 0.1}])
    assert [trial.status for trial in Optimizer.open(path).trials] == ["complete", "pending"]


def test_banning_one_recipe_is_not_undone_by_an_older_process(database):
    older = new(database, constraints=[below(2)])
    older.tell({"x": 0.5, "y": 0.5}, 0)
    with pytest.warns(AsktellWarning, match=r"verdict on the trials \[0\]"):
        Optimizer.open(database, constraints=[Allowed(lambda p: p != {"x": 0.5, "y": 0.5})])
    with pytest.warns(AsktellWarning, match="changed elsewhere"):
        older.tell({"x": 0.1, "y": 0.1}, 1)
    assert older.best.id == Optimizer.open(database).best.id == 1


def test_other_rules_are_noticed_after_a_restatement_without_them(tmp_path):
    new(tmp_path / "s.db", constraints=[below(0.5)])
    with pytest.warns(AsktellWarning):
        new(tmp_path / "s.db", SQUARE | {"y": Real(0, 2)})
    with pytest.warns(AsktellWarning, match="rules admit other points"):
        Optimizer.open(tmp_path / "s.db", constraints=[below(0.2)])


@pytest.mark.filterwarnings("ignore:This changes")
def test_a_row_taken_out_of_the_pool_is_not_recommended(tmp_path):
    table = pd.DataFrame({"x": [0.1, 0.4, 0.5, 0.7, 0.9]})
    loop(new(tmp_path / "s.db", Pool(table)), lambda x: (x - 0.48) ** 2, 5)
    assert new(tmp_path / "s.db", Pool(table.drop(2))).recommend().params == {"x": 0.4}


@pytest.mark.filterwarnings("ignore:This changes")
def test_pending_trials_that_are_ruled_out_are_not_handed_out_again(tmp_path):
    for x in (0.2, 0.9):
        new(tmp_path / "s.db").ask(fixed={"x": x})
    with pytest.warns(AsktellWarning, match="Trial 1: x=0.9 is outside"):
        assert [trial.id for trial in new(tmp_path / "s.db", SQUARE | {"x": Real(0, 0.5)}).pending] == [0]


@pytest.mark.filterwarnings("ignore::asktell.AsktellWarning")
@pytest.mark.parametrize("ordered", [False, True])
def test_a_withdrawn_choice_still_teaches_and_can_be_told(tmp_path, strategy, ordered):
    def study(*values):
        space = {"x": Real(0, 1), "c": Choice(values, ordered)}
        return Optimizer(space, strategy=strategy, seed=0, storage=tmp_path / "s.db")

    opt = study("a", "gone", "b")
    for x in np.linspace(0, 1, 12):
        opt.tell({"x": x, "c": "gone"}, (x - 0.77) ** 2)
    for c, x in [("a", 0), ("b", 0.1), ("a", 0.2)]:
        opt.tell({"x": x, "c": c}, (x - 0.77) ** 2)
    late = opt.ask(fixed={"c": "gone"})
    study("a", "b")
    opt = study("a", "b", "new")
    sheet = opt.to_pandas()
    sheet.loc[late.id, "value"] = (late.params["x"] - 0.77) ** 2
    assert [trial.id for trial in opt.tell_table(sheet)] == [late.id]
    opt.tell({"x": 0.1, "c": "gone"}, 0.67**2)
    assert opt.predict({"x": 0.77, "c": "a"})["value"].mean == pytest.approx(0, abs=0.05)
    asked = loop(opt, lambda x, c: (x - 0.77) ** 2, 4).trials[-4:]
    assert "gone" not in {trial.params["c"] for trial in asked}
    assert min(trial.value for trial in asked) < 0.003


@pytest.mark.filterwarnings("ignore:This changes")
def test_trials_older_than_a_limit_do_not_draw_local_steps_to_the_first_of_them(tmp_path):
    options = {"direction": {"loss": "minimize"}, "seed": 0, "storage": tmp_path / "s.db"}
    Optimizer(SQUARE, **options).tell({"x": 1, "y": 0}, {"loss": bowl(1, 0)})
    opt = Optimizer(SQUARE, constraints=[Limit("cost", high=9)], **options)
    later = loop(opt, lambda x, y: {"loss": bowl(x, y), "cost": x}, 22).trials[13:]
    assert not any(trial.params["x"] > 0.6 and trial.params["y"] < 0.4 for trial in later[1::2])
    assert opt.best.value < 1e-5
