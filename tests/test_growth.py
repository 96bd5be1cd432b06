"""A study that gains a parameter or an objective."""

import pandas as pd
import pytest

from asktell import Allowed, Choice, Optimizer, Real

pytestmark = pytest.mark.filterwarnings("ignore::asktell.AsktellWarning")
SPACE = {"heat": Real(20, 100), "base": Choice(["a", "b"])}
GOAL = {"yield": "maximize"}
OLD_SHEET = pd.DataFrame({"heat": [30, 50, 70], "base": list("aba"), "yield": [10, 40, 20]})


@pytest.fixture
def path(tmp_path):
    opt = Optimizer(SPACE, direction=GOAL, storage=tmp_path / "s.db", seed=0)
    opt.tell_table(OLD_SHEET)
    return tmp_path / "s.db"


def test_earlier_trials_get_the_earlier_value(path):
    running = Optimizer.open(path)
    pending = running.ask()
    grown = {"dose": Real(0.05, 0.2, earlier=0.1), **SPACE, "salt": Choice([None, "KI"], earlier=None)}
    opt = Optimizer(grown, storage=path)
    assert running.tell(pending, 30).params == {"dose": 0.1, **pending.params, "salt": None}
    assert opt.best.params == {"dose": 0.1, "heat": 50, "base": "b", "salt": None}
    assert {trial.params["dose"] for trial in opt.ask(4)} != {0.1}
    assert Optimizer.open(path).trials == opt.trials


def test_old_sheets_can_still_be_told(path, tmp_path):
    asked = Optimizer.open(path).ask_sheet(tmp_path / "plate.csv", 2)
    opt = Optimizer(
        {**SPACE, "dose": Real(0.05, 0.2, earlier=0.1)}, direction=GOAL | {"cost": "minimize"}, storage=path
    )
    assert opt.tell_table(OLD_SHEET) == []
    told = opt.tell_table(pd.read_csv(tmp_path / "plate.csv").assign(**{"yield": [5, 6]}))
    assert [trial.params for trial in told] == [trial.params | {"dose": 0.1} for trial in asked]
    (found,) = opt.tell_table(pd.DataFrame({"heat": [90], "base": ["b"], "yield": [3]}))
    assert (found.params["dose"], found.outcomes) == (0.1, {"yield": 3, "cost": None})
    with pytest.raises(ValueError, match="Missing parameter 'dose'"):
        opt.tell_table(pd.DataFrame({"heat": [91], "base": ["b"], "dose": [None], "yield": [4]}))


def test_a_mistyped_earlier_value_can_be_corrected(path):
    opt = Optimizer({**SPACE, "dose": Real(0, 2, earlier=1)}, storage=path)
    opt.correct(0, 10, params={"dose": 0.5})
    opt.tell({"heat": 25, "base": "a", "dose": 1}, 7)
    Optimizer({**SPACE, "dose": Real(0, 2, earlier=0.1)}, storage=path)
    Optimizer({**SPACE, "dose": Real(0, 3)}, storage=path)
    assert [trial.params["dose"] for trial in Optimizer.open(path).trials] == [0.5, 0.1, 0.1, 1]


def test_an_added_objective_is_unmeasured_until_it_is_told(path):
    opt = Optimizer(direction=GOAL | {"cost": "minimize"}, storage=path)
    assert opt.pareto == []
    assert opt.violations(opt.trials[0]) == ["cost not measured"]
    opt.tell(opt.ask(), {"yield": 15, "cost": 1})
    assert [trial.id for trial in opt.tell_table(OLD_SHEET.assign(cost=[2, 3, None]))] == [0, 1]
    assert [trial.id for trial in opt.pareto] == [1, 3]
    assert len(opt.ask(2)) == 2


def test_only_a_parameter_that_earlier_trials_had_needs_an_earlier_value(path):
    with pytest.raises(ValueError, match=r"'dose' was added.*earlier="):
        Optimizer({**SPACE, "dose": Real(0, 1)}, storage=path)
    with pytest.raises(ValueError, match="Unknown 'earlier' choice"):
        Choice(["a"], earlier="A")
    opt = Optimizer({**SPACE, "base": Choice(list("abc")), "dose": Real(0, 1, when={"base": "c"})}, storage=path)
    assert all("dose" not in trial.params for trial in opt.trials)
    with pytest.raises(ValueError, match="'dose' was removed"):
        Optimizer(SPACE, storage=path)


def test_rules_judge_earlier_trials_with_their_earlier_values(path):
    rule = Allowed(lambda params: params["dose"] * params["heat"] < 45)
    Optimizer({**SPACE, "dose": Real(0, 2, earlier=1)}, constraints=[rule], storage=path)
    assert [trial.feasible for trial in Optimizer.open(path).trials] == [True, False, False]


def test_a_sheet_is_known_again_after_its_earlier_value_is_corrected_or_its_note_becomes_a_parameter(path):
    sheet = pd.DataFrame({"heat": [91, 92], "base": ["a", "b"], "yield": [1, 2], "Hours": ["2", "4,5"]})
    space = {**SPACE, "dose": Real(0, 2, earlier=1)}
    Optimizer(space, storage=path).tell_table(sheet)
    opt = Optimizer(space | {"dose": Real(0, 2, earlier=0.1), "hours": Real(1, 24, earlier=12)}, storage=path)
    assert opt.tell_table(sheet) == []
    assert [(t.params["dose"], t.params["hours"]) for t in opt.trials[2:]] == [(0.1, 12), (0.1, 2), (0.1, 4.5)]


def test_the_earlier_choice_need_not_be_offered(path):
    opt = Optimizer({**SPACE, "solvent": Choice(["water", "ethanol"], earlier="DMF")}, storage=path)
    assert opt.best.params["solvent"] == "DMF"
    assert "DMF" not in {trial.params["solvent"] for trial in Optimizer.open(path).ask(6)}
    assert "within today's space" in opt.advice().obstacle
