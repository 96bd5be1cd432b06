"""A cell means what its author sees, or the sheet is refused with all its errors."""

import datetime
import re

import pandas as pd
import pytest
from sheet_helpers import HEADER, SPACE, edit_xml, study, text_file, values, workbook

from asktell import AsktellError, AsktellWarning, Choice, Integer, Optimizer, Pool, Real

pytestmark = pytest.mark.usefixtures("cli")  # for its working folder


def rows_with(*results):
    return [HEADER, *([50 + i, "XPhos", result] for i, result in enumerate(results))]


@pytest.mark.parametrize("label", ["Cs₂CO₃", "H₂O"])
def test_utf8_is_utf8(cli, label):
    text_file(f'[parameters]\nbase = {{ type = "choice", values = ["{label}"] }}\n', "space.toml")
    cli("init", "study.db", "space.toml")
    assert Optimizer.open("study.db").normalizer.space.by_name["base"].values == (label,)
    assert Pool(text_file(f"base\n{label}\nKOH\n")).space.by_name["base"].values == (label, "KOH")


def test_a_percentage_is_the_number_shown():
    from_workbook = study()
    from_workbook.tell_table(workbook(rows_with(41, 0.85, 63), percent=["C3"]))
    from_text = study()
    from_text.tell_table(text_file("temp;ligand;yield\n50;XPhos;41\n51;XPhos;85,0 %\n52;XPhos;63\n"))
    assert values(from_workbook) == values(from_text) == [41, 85, 63]
    assert Pool("book.xlsx").space.by_name["yield"].bounds == (41, 85)


def test_a_percentage_among_fractions_is_refused():
    opt = study()
    with pytest.raises(AsktellError, match="row 3, column 'yield'.*85 or.*0.85"):
        opt.tell_table(workbook(rows_with(0.41, 0.85), percent=["C3"]))
    opt.tell({"temp": 30, "ligand": "PPh3"}, 0.41)
    with pytest.raises(AsktellError, match="85 or.*0.85"):
        opt.tell_table(workbook(rows_with(0.85), percent=["C2"]))
    with pytest.raises(AsktellError, match="35 or.*0.35"):
        study({"share": Real(0, 1)}).tell_table(workbook([["share", "yield"], [0.35, 7]], percent=["A2"]))


def test_merged_cells_hold_for_all_their_rows():
    opt = study()
    opt.ask(3)
    rows = [["Plate 1"], ["id", "status", "temp", "yield"], [0, None, 95, 1], [1, None, None, 2], [2, None, None, 3]]
    opt.tell_table(workbook(rows, merge=["A1:D1", "C3:C5"]))
    assert [trial.params["temp"] for trial in opt.trials] == [95, 95, 95]
    rows = [["Stock"], ["a", "b", "c"], [1, None, 5], [2, 3, None]]
    assert Pool(workbook(rows, merge=["A1:C1", "A3:B3", "C3:C4"])).space.table.tolist() == [[1, 1, 5], [2, 3, 5]]


def test_a_tall_row_is_one_experiment():
    assert len(study().tell_table(workbook(rows_with(41), merge=["A2:A3", "B2:B3", "C2:C3"]))) == 1


@pytest.mark.parametrize("last_note", ["fine", '"cloudy" again', 'a vial of 2"'])
@pytest.mark.parametrize("read", [lambda name: study().tell_table(name), lambda name: Pool(name, ["temp"])])
def test_an_unclosed_quote_is_refused(read, last_note):
    with pytest.raises(AsktellError, match="row 2.*quote"):
        read(text_file(f'temp,ligand,yield,note\n50,XPhos,1,"cloudy\n60,PPh3,2,\n70,PPh3,3,{last_note}\n'))


def test_a_note_may_have_several_lines():
    (trial,) = study().tell_table(text_file('temp,ligand,yield,note\n50,XPhos,1,"cloudy,\nthen clear"\n'))
    assert trial.notes == {"note": "cloudy,\nthen clear"}


def test_an_amount_of_a_switched_off_ingredient():
    opt = study({"salt": Choice(["none", "LiCl"]), "amount": Real(1, 5, when={"salt": ["LiCl"]})})
    with pytest.raises(AsktellError, match="row 2, column 'amount'.*only when 'salt'"):
        opt.tell_table(text_file("salt,amount,yield\nnone,2,50\n"))
    (trial,) = opt.tell_table(text_file("salt,amount,yield\nnone,0,50\n"))
    assert trial.params == {"salt": "none"}


def test_a_formula_that_shows_nothing_is_blank():
    opt = study()
    opt.ask(2)
    name = workbook([["id", "area", "yield"], [0, 4, 40], [1, None, '=IF(B3="","",B3*10)']])
    with pytest.raises(AsktellError, match="row 3.*never been calculated"):
        opt.tell_table(name)
    edit_xml(name, b'<c r="C3">', b'<c r="C3" t="str">')
    opt.tell_table(name)
    assert values(opt) == [40, None]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("=A2*2", "never been calculated"), (datetime.timedelta(hours=2), "duration"), ("#DIV/0!", "shows the error")],
)
def test_pool_cells_that_are_neither_numbers_nor_labels(cell, message):
    with pytest.raises(AsktellError, match=f"rows 2, 3, column 'b'.*{message}"):
        Pool(workbook([["a", "b"], [1, cell], [2, cell]]))


def test_labels_that_python_would_take_for_numbers():
    pool = Pool(text_file("well,dose\n1_1,10²\n1_2,10³\n"))
    assert [parameter.values for parameter in pool.space.parameters] == [("1_1", "1_2"), ("10²", "10³")]


def test_a_pool_label_with_a_control_character():
    with pytest.raises(AsktellError, match="row 3.*control character"):
        Pool(text_file("ligand\nXPhos\nXPhos\x00\n"))


def test_whole_numbers_in_a_pool_however_they_are_saved():
    name = workbook([["n"], [1], [2]])
    edit_xml(name, b"<v>2</v>", b"<v>2.0</v>")
    assert Pool(name).space.parameters == [Integer(1, 2)]


def test_none_as_a_choice_in_a_data_frame():
    opt = study({"salt": Choice([None, "LiCl"])})
    opt.tell_table(pd.DataFrame({"salt": ["LiCl", None], "yield": [1, 2]}))
    assert [trial.params["salt"] for trial in opt.trials] == ["LiCl", None]


@pytest.mark.parametrize("other", ["Hu\u0308nig", "\uff28ünig"])
def test_one_label_in_two_unicode_forms(other):
    composed = "Hünig"
    frame = pd.DataFrame({"base": [composed, other], "n": [1, 2]})
    for table in (frame, text_file(frame.to_csv(index=False))):
        assert Pool(table).space.by_name["base"].values == (composed,)
    assert study({"base": Choice([composed])}).tell({"base": other}, 1).params == {"base": composed}


def test_a_note_does_not_settle_the_decimal_mark():
    opt = study()
    opt.tell_table(text_file('temp,ligand,yield,wells\n50,XPhos,1.234,"1,2"\n'))
    assert values(opt) == [1.234]


def test_a_new_choice_is_not_taken_for_a_typing_error():
    with pytest.raises(AsktellError, match="'RuPhos'.*add it") as caught:
        study().tell_table(text_file("temp,ligand,yield\n50,RuPhos,1\n"))
    assert "Did you mean" not in str(caught.value)


def test_a_missing_column_is_called_missing():
    with pytest.raises(AsktellError, match=r"'yield' is missing. If it is 'Yield \(%\)'"):
        study().tell_table(text_file("temp,ligand,Yield (%)\n50,XPhos,1\n"))


def test_a_parameter_with_its_unit_is_not_taken_for_a_note():
    opt = study()
    opt.ask()
    with pytest.raises(AsktellError, match="but no 'temp'"):
        opt.tell_table(text_file("id,temp (°C),yield\n0,50,1\n"))


def test_all_errors_come_at_once():
    rows = [",hot,XPhos,high", ",50,RuPhos,1", "9,50,XPhos,1", ",,XPhos,1", ",50,XPhos,1,5", ",60,RuPhos,1"]
    with pytest.raises(AsktellError) as caught:
        study().tell_table(text_file("\n".join(["id,temp,ligand,yield", *rows])))
    assert re.findall(r"^sheet.csv, (.*?):", str(caught.value), re.MULTILINE) == [
        "row 2, column 'temp'",
        "row 2, column 'yield'",
        "rows 3, 7, column 'ligand'",
        "row 4, column 'id'",
        "row 5",
        "row 6",
    ]


def test_all_errors_of_a_pool_and_a_space_file_come_at_once(cli):
    with pytest.raises(AsktellError, match="(?s)row 3, column 'a'.*row 4, column 'b'"):
        Pool(text_file("a,b\n1,1\n,2\n3,x\n4,4\n"))
    lines = [
        "[parameters]",
        'a = { type = "real", low = 1, Low = 2, high = 3 }',
        'b = { type = "choice", values = [1, 2], ordered = "false" }',
        "[objectives]",
        'y = "up"',
    ]
    message = cli("init", "study.db", text_file("\n".join(lines), "space.toml"), status=1)
    assert re.search("(?s)'a'.*twice.*'b'.*ordered.*'y'", message)


def test_a_value_out_of_bounds_is_named_once_it_is_saved(recwarn):
    opt = study(SPACE)
    with pytest.raises(AsktellError):
        opt.tell_table(text_file("temp,ligand,yield\n950,XPhos,1\n50,XPhos,high\n"))
    assert not recwarn
    with pytest.warns(AsktellWarning, match="row 3.*'temp' = 950"):
        opt.tell_table(text_file("temp,ligand,yield\n50,XPhos,1\n950,XPhos,1\n"))


def test_a_formula_is_zero_only_once_it_has_been_calculated():
    opt = study()
    name = workbook([["temp", "ligand", "yield"], [50, "XPhos", "=A2-50"]])
    edit_xml(name, b"</f><v", b"</f><v>0</v><v")
    with pytest.raises(AsktellError, match="row 2.*never been calculated"):
        opt.tell_table(name)
    edit_xml(name, b' fullCalcOnLoad="1"', b"")
    opt.tell_table(name)
    assert values(opt) == [0]


@pytest.mark.parametrize("choices", [[0.05, 0.1], [5, 10], ["5%", "10%"]])
def test_a_percentage_finds_its_choice(choices):
    (trial,) = study({"load": Choice(choices)}).tell_table(workbook([["load", "yield"], [0.05, 3]], percent=["A2"]))
    assert trial.params == {"load": choices[0]}


def test_a_first_column_without_a_name_is_kept_unless_it_numbers_the_rows():
    assert len(Pool(text_file(",load\nCo,1\nNi,1\n"))) == 2
    assert len(Pool(text_file(",load\n1,1\n2,1\n"))) == 1
    (trial,) = study().tell_table(text_file(",temp,ligand,yield\nA1,50,XPhos,41\n"))
    assert trial.notes == {"column 1": "A1"}
