"""Which trial a row stands for."""

import numpy as np
import pytest
from sheet_helpers import HEADER, study, text_file, values, workbook

from asktell import AsktellError, AsktellWarning, Pool

pytestmark = pytest.mark.usefixtures("cli")  # for its working folder
OLD = "temp,ligand,yield\n50,XPhos,41\n60,PPh3,91\n70,dppf,63\n"


def test_results_on_several_tabs_are_all_read():
    opt = study()
    opt.ask(3)
    opt.tell_table(workbook([["id", "yield"], [0, 41], [1, None]], later=[["id", "yield"], [1, 63], [2, 12]]))
    assert values(opt) == [41, 63, 12]


def test_tabs_that_may_be_copies_are_named():
    rows = [HEADER, [50, "XPhos", 41]]
    for read in (study().tell_table, Pool):
        with pytest.raises(AsktellError, match="tab 'second'"):
            read(workbook(rows, second=rows))


@pytest.mark.parametrize("correct", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_a_numbering_of_its_own_does_not_take_over_pending_trials(seed, correct):
    opt = study(seed=seed)
    opt.ask(8)
    rng = np.random.default_rng(100 + seed)
    rows = [f"{i},{rng.integers(20, 120)},{rng.choice(['XPhos', 'PPh3', 'dppf'])},5" for i in range(1, 7)]
    with pytest.raises(AsktellError, match="nothing like.*rename it"):
        opt.tell_table(text_file("\n".join(["ID,temp,ligand,yield", *rows])), correct=correct)
    assert values(opt) == [None] * 8


@pytest.mark.parametrize("count", [1, 2, 8])
@pytest.mark.parametrize("edit", [lambda temp: 20, lambda temp: temp.round(-1)])
def test_a_whole_column_may_be_run_otherwise(count, edit):
    opt = study()
    opt.ask(count)
    table = opt.to_pandas().assign(**{"yield": 1})
    assert len(opt.tell_table(table.assign(temp=edit(table["temp"])))) == count


@pytest.mark.parametrize(("row", "temp", "result"), [("60,PPh3,19", 60, 19), ("66,PPh3,91", 66, 91)])
def test_correcting_a_sheet_without_ids(row, temp, result):
    opt = study()
    opt.tell_table(text_file(OLD))
    mended = text_file(OLD.replace("60,PPh3,91", row))
    with pytest.raises(AsktellError, match="row 3.*trial 1.*--correct"):
        opt.tell_table(mended)
    opt.tell_table(mended, correct=True)
    assert values(opt) == [41, result, 63]
    assert opt.trials[1].params["temp"] == temp
    assert opt.tell_table(mended) == []


def test_a_correction_that_fits_several_trials_or_none():
    opt = study()
    opt.tell_table(text_file(OLD + "60,PPh3,88\n"))
    with pytest.raises(AsktellError, match="trial 1 or 3.*show --out"):
        opt.tell_table(text_file("temp,ligand,yield\n60,PPh3,19\n"), correct=True)
    with pytest.warns(AsktellWarning, match="row 2.*added as a new trial"):
        opt.tell_table(text_file("temp,ligand,yield\n99,PPh3,19\n"), correct=True)


def test_a_replicate_in_another_sheet_is_no_correction():
    opt = study()
    opt.tell_table(text_file(OLD))
    opt.tell_table(text_file("temp,ligand,yield\n60,PPh3,19\n"))
    assert values(opt) == [41, 91, 63, 19]


def test_equal_runs_with_different_notes_are_two_trials():
    opt = study()
    monday = "temp,ligand,yield,who\n50,XPhos,0,Ana\n60,PPh3,7,Ana\n"
    opt.tell_table(text_file(monday))
    opt.tell_table(text_file("temp,ligand,yield,who\n50,XPhos,0,Bo\n90,dppf,8,Bo\n"))
    assert [trial.notes["who"] for trial in opt.trials] == ["Ana", "Ana", "Bo", "Bo"]
    assert opt.tell_table(text_file(monday, "copy.csv")) == []


@pytest.mark.parametrize("rows_edited", [1, 2])
def test_an_edited_note_is_not_another_run(rows_edited):
    opt = study()
    sheet = "temp,ligand,yield,who\n50,XPhos,0,Ana\n60,PPh3,7,Ana\n"
    opt.tell_table(text_file(sheet))
    edited = text_file(sheet.replace("Ana", "Anna", rows_edited))
    with pytest.raises(AsktellError, match="row 2.*--correct.*another run"):
        opt.tell_table(edited)
    opt.tell_table(edited, correct=True)
    assert [trial.notes["who"] for trial in opt.trials] == ["Anna", "Anna" if rows_edited == 2 else "Ana"]


def test_a_lone_repeat_in_another_sheet_is_named():
    opt = study()
    opt.tell_table(text_file(OLD))
    with pytest.warns(AsktellWarning, match="row 3.*taken for trial 0"):
        opt.tell_table(text_file("temp,ligand,yield\n20,dppf,1\n50,XPhos,41\n30,dppf,2\n"))


def test_remarks_are_kept_wherever_they_stand():
    opt = study()
    first, _ = opt.ask(2)
    opt.tell(first, 41)
    opt.tell_table(text_file("id,yield,reason,who\n0,,,Ana\n1,63,a control,\n"))
    assert [trial.notes for trial in opt.trials] == [{"who": "Ana"}, {"reason": "a control"}]
    assert values(opt) == [41, 63]


def test_ids_in_the_index_of_a_dataframe():
    opt = study()
    opt.ask(2)
    opt.tell_table(opt.to_pandas().set_index("id").assign(**{"yield": [41, 63]}))
    assert values(opt) == [41, 63]


def test_a_far_edit_is_named_in_a_sheet_that_the_study_did_not_write():
    opt = study()
    (trial,) = opt.ask(1)
    other = "PPh3" if trial.params["ligand"] == "XPhos" else "XPhos"
    with pytest.warns(match=f"row 2, column 'ligand': Trial 0 was asked with .* now has '{other}'"):
        opt.tell_table(text_file(f"ID,temp,ligand,yield\n0,{trial.params['temp']},{other},5\n"))


def test_an_equal_result_in_another_sheet_corrects_nothing():
    opt = study()
    opt.tell_table(text_file("temp,ligand,yield\n30,XPhos,0\n40,PPh3,0\n"))
    with pytest.warns(match="added as a new trial"):
        opt.tell_table(text_file("temp,ligand,yield\n50,PPh3,0\n"), correct=True)
    assert [trial.params["temp"] for trial in opt.trials] == [30, 40, 50]
