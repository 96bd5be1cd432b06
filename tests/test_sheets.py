import csv

import openpyxl
import pandas as pd
import pytest

from asktell import AsktellError, AsktellWarning, Choice, Optimizer, Pool, Real

SPACE = {"temp (°C)": Real(20, 2000), "ligand": Choice(["XPhos", "PPh3", "Müller"])}
CLEAN = "temp (°C),ligand,yield\n90.5,XPhos,12.25\n1200,Müller,0.5\n90.5,XPhos,12.25\n"
CONTENT = [(90.5, "XPhos", 12.25), (1200, "Müller", 0.5), (90.5, "XPhos", 12.25)]


@pytest.fixture
def opt():
    return Optimizer(SPACE, direction={"yield": "maximize"}, strategy="random", seed=0)


@pytest.fixture
def sheet(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "sheet.csv").write_bytes(text.encode(encoding))
        return tmp_path / "sheet.csv"

    return write


def content(opt):
    return [(*trial.params.values(), trial.value) for trial in opt.trials]


SAVED = {
    "clean": (CLEAN, "utf-8"),
    "BOM and CRLF": (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
    "German Excel": (CLEAN.replace(",", ";").replace(".", ","), "cp1252"),
    "Unicode text": (CLEAN.replace(",", "\t"), "utf-16"),
    "case and spaces": (CLEAN.upper().replace(",", " , "), "utf-8"),
    "title and gaps": ("Screen of 3 May\n\n" + CLEAN.replace("\n", "\n,,\n"), "utf-8"),
    "reordered": ("\n".join(",".join(row.split(",")[::-1]) for row in CLEAN.splitlines()), "utf-8"),
    "grouped digits": (CLEAN.replace("1200", '"1,200.0"'), "utf-8"),
}


@pytest.mark.parametrize("how", SAVED)
def test_sheets_as_people_save_them(opt, sheet, how):
    opt.tell_table(sheet(*SAVED[how]))
    assert content(opt) == CONTENT


@pytest.mark.parametrize("how", sorted(SAVED.keys() - {"case and spaces"}))
def test_pools_as_people_save_them(sheet, how):
    asked = Optimizer(Pool(sheet(*SAVED[how]), columns=list(SPACE)), strategy="random").ask(2)
    assert {tuple(trial.params.values()) for trial in asked} == {(90.5, "XPhos"), (1200, "Müller")}


def test_pool_written_by_pandas(sheet):
    pool = Pool(sheet(pd.DataFrame({"a": [1, 2, 2], "b": ["x", "y", "y"]}).to_csv()))
    assert repr(pool) == "Pool(2 rows of ['a', 'b'])"


@pytest.mark.parametrize(
    ("row", "message"),
    [("Total,3", "totals"), ("CO,3", "same as 'Co'"), ("Fe,", "empty"), ("Fe,n/a", "not a number")],
)
def test_doubtful_pool_rows(sheet, row, message):
    with pytest.raises(AsktellError, match=f"row 4.*{message}"):
        Pool(sheet(f"metal,load\nCo,1\nNi,2\n{row}\n"))


def test_workbook_with_a_cover_sheet(opt, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the screen"])
    page = book.create_sheet()
    for row in [["Screen"], [], [*SPACE, "Yield"], *CONTENT]:
        page.append(row)
    book.save(tmp_path / "book.xlsx")
    with pytest.warns(AsktellWarning, match="tab 'Sheet'.*not read"):
        opt.tell_table(tmp_path / "book.xlsx")
    assert content(opt) == CONTENT


def test_earlier_experiments_match_by_content_and_count(opt, sheet):
    assert len(opt.tell_table(sheet(CLEAN))) == 3
    assert opt.tell_table(sheet(CLEAN)) == []
    assert len(opt.tell_table(sheet(CLEAN + "90.5,XPhos,12.25\n"))) == 1
    opt.correct(1, 7.0)
    assert opt.tell_table(sheet(CLEAN)) == []


def test_what_the_cells_mean(opt):
    asked = opt.ask(5)
    table = opt.to_pandas().assign(who=["Ana", None, None, "Bo", None])
    table["yield"] = [1.0, None, None, 4.0, 5.0]
    table.loc[2, "status"], table.loc[4, "status"], table.loc[3, "temp (°C)"] = "Failed", "discarded", 77
    opt.tell_table(table)
    trials = opt.trials
    assert [trial.status for trial in trials] == ["complete", "pending", "failed", "complete", "discarded"]
    assert (trials[0].params, trials[0].notes) == (asked[0].params, {"who": "Ana"})
    assert trials[3].params == asked[3].params | {"temp (°C)": 77}
    assert opt.tell_table(table) == opt.tell_table(opt.to_pandas()) == []

    table.loc[0, "yield"] = 2.0
    with pytest.raises(AsktellError, match="row 1, column 'yield'.*1.0 on record.*--correct"):
        opt.tell_table(table)
    opt.tell_table(table, correct=True)
    assert [trial.value for trial in opt.revisions(0)] == [1, 2]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",50,XPhos,high", "row 3, column 'yield'.*not a number"),
        (",50,XPhoss,1", "row 3, column 'ligand'.*Did you mean 'XPhos'"),
        (",,XPhos,1", "row 3.*Missing parameter 'temp"),
        ("7,50,XPhos,1", "row 3, column 'id'.*Unknown trial 7"),
        (",50,XPhos,1,5", "row 3.*more cells"),
        (',"1,200",XPhos,1', "row 3, column 'temp.*could be 1.2 or 1200"),
    ],
)
def test_one_bad_row_stops_all(opt, sheet, row, message):
    with pytest.raises(AsktellError, match=message):
        opt.tell_table(sheet(f"id,temp (°C),ligand,yield\n,60,PPh3,3\n{row}\n"))
    assert opt.trials == []


def test_misspelt_columns_are_not_taken_for_notes(opt, sheet):
    opt.ask()
    with pytest.raises(AsktellError, match="'ligant' but no 'ligand'"):
        opt.tell_table(sheet("id,ligant,yield\n0,PPh3,3\n"))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_text_stays_text_and_comes_back(cli, tmp_path, suffix):
    values, out = (
        ["=1+1", "'=x", "-", "@home", "1", 1, None, True, (1, 2), " padded"],
        tmp_path / f"next.{suffix}",
    )
    opt = Optimizer({"=name": Choice(values)}, strategy="random", storage=tmp_path / "study.db")
    cli("ask", "study.db", "-n", len(values), "--out", out)
    asked = opt.trials
    if suffix == "csv":
        header, *rows = csv.reader(out.read_text("utf-8-sig").splitlines())
        assert not any(cell.startswith(tuple("=@-")) for row in (header, *rows) for cell in row)
        with out.open("w", newline="") as file:
            csv.writer(file).writerows([header, *([*row[:-1], 1] for row in rows)])
    else:
        book = openpyxl.load_workbook(out)
        assert all(cell.data_type != "f" for row in book.active for cell in row)
        for row in book.active.iter_rows(min_row=2):
            row[-1].value = 1
        book.save(out)
    assert len(opt.tell_table(out)) == len(values)
    assert repr([trial.params for trial in opt.trials]) == repr([trial.params for trial in asked])


def test_rounded_digits_are_no_edit(opt):
    asked = opt.ask()
    opt.tell_table(opt.to_pandas().assign(**{"yield": 1}).round(7))
    assert opt.best.params == asked.params


def test_a_study_moves_through_a_table(opt):
    opt.tell_table(pd.DataFrame(CONTENT, columns=[*SPACE, "yield"]).assign(**{"yield sem": 0.1}))
    other = Optimizer(SPACE, direction={"yield": "maximize"})
    other.tell_table(opt.to_pandas().drop(columns="id"))
    assert other.trials == opt.trials
    assert other.best.sem == {"yield": 0.1}
