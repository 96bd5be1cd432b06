"""A study's export reads back as no change, and replaces nothing of the user's."""

import errno
import math
import random
from pathlib import Path

import openpyxl
import pytest
from openpyxl.chart import BarChart
from openpyxl.comments import Comment
from sheet_helpers import edit_xml, study, text_file

from asktell import Choice, Integer, Limit, Optimizer, Real, StorageError
from asktell.loop.asking import Asker

TEXTS = [
    *["", " ", " padded ", "padded", "=1+1", "'=x", " '=x", "-", "007", "7", "1,2", "1.234", "85%", "True", "None"],
    *["nan", "#N/A", 'say "', '"open', "a;b|c\td", "a\nb", "a\r\nb\r", "\x00\x1b[0m", "\ud800", "\uffff", "_x000D_"],
    *["Co", "CO", "Cs₂CO₃", "'7'", "failed", "x" * 40_000, "a\n" + "\n".join("1," * n + "1" for n in range(20))],
]
FLOATS = [0.1 + 0.2, 0.3, 1.234, -1 / 3, 5e-324, 1.7976931348623157e308, 123456789.12345679, 1e22, -0.0]
NOTES = [*TEXTS, *FLOATS, "y" * 140_000, math.nan, math.inf, 10**400, 2**63 + 1, True, None, [1, "é"], {"a": [0.1]}]
NAMES = ["who", "Who", " who", "", "id", "Status", "Reason", "yield", "Yield", "yield sem", "x", "=a", "a\x01\nb"]
NAMES += ["started", "duration", "trial step", "Trial started (UTC)"]
LABELS = [*TEXTS, *FLOATS, None, True, 1, 2**63 + 1, (1, "a")]


def odd_study(rng, note_names=NAMES):
    labels = rng.sample(LABELS, 10)
    space = {
        "x": Real(1e-9, 1e9, log=True),
        "kind": Choice(labels),
        "n": Integer(0, 2**52, when={"kind": labels[:4]}),
        "ID": Choice([None, "a", 0.5], when={"kind": labels[2:7]}),
    }
    opt = study(space, "study.db", seed=rng.randrange(100))
    for trial in opt.ask(12):
        notes = {name: rng.choice(NOTES) for name in rng.sample(note_names, 4)}
        result = {"yield": rng.choice([*FLOATS, None]), rng.choice(["cost", "Who"]): rng.choice([*FLOATS, None])}
        fate = rng.choice(["pending", "failed", "told", "told", "imported", "stopped", "stopped", "running"])
        if fate == "failed":
            opt.fail(trial, rng.choice(TEXTS))
        elif fate == "stopped":
            opt.stop(rng.choice([trial, trial.params]), curve=[(0.5, 1), (2**40, result)])
        elif fate == "running":
            opt.report(trial, result, step=1)
        elif fate != "pending":
            told = trial if fate == "told" else trial.params
            opt.tell(told, result, sem=rng.choice([None, 0.1 + 0.2]), notes=notes)
        if rng.random() < 0.2:
            opt.discard(trial, rng.choice(TEXTS))
    if rng.random() < 0.5:  # the trials need not fit today's definition
        narrowed = space | {"x": Real(1, 10), "kind": Choice(labels[:7])}
        Optimizer(narrowed, direction={"yield": "maximize"}, constraints=[Limit("mass", high=1)], storage="study.db")
    return Optimizer.open("study.db")


@pytest.mark.filterwarnings("ignore::asktell.AsktellWarning")
@pytest.mark.parametrize("seed", range(12))
def test_any_export_reads_back_as_no_change(cli, seed):
    opt = odd_study(random.Random(seed))
    assert opt.tell_table(opt.to_pandas()) == []
    for name in ("all.csv", "all.xlsx"):
        cli("show", "study.db", "--json", "--out", name)
        assert opt.tell_table(name, correct=bool(seed % 2)) == []
        cli("ask", "study.db", "--json", "--pending", "--out", name)
        assert opt.tell_table(name) == []


@pytest.mark.filterwarnings("ignore::asktell.AsktellWarning")
@pytest.mark.parametrize("seed", range(6))
def test_any_export_moves_to_a_new_study(cli, seed):
    own_names = ["started", "finished", "duration", "step"]
    opt = odd_study(random.Random(seed), own_names)
    ended = [trial for trial in opt.trials if trial.status != "pending"]
    space = dict(opt.space.by_name)
    kinds = {repr(value): value for value in [*space["kind"].values, *(trial.params["kind"] for trial in ended)]}
    other = study(space | {"kind": Choice(list(kinds.values()))})
    opt.to_sheet("all.xlsx")
    edit_xml("all.xlsx", b">id<", b">old id<")
    moved = other.tell_table("all.xlsx")
    assert [trial.status for trial in moved] == [trial.status for trial in ended]
    assert {name for trial in moved for name in trial.notes} - {"old id", "cost", "Who", "mass"} == set(own_names)
    assert other.tell_table("all.xlsx") == []


def test_a_long_number_in_a_note_can_be_edited(cli):
    opt = study()
    opt.tell(opt.ask(), 1, notes={"barcode": 4006381333931})
    (trial,) = opt.tell_table(text_file("id,yield,barcode\n0,1,4006381333932\n"))
    assert trial.notes == {"barcode": "4006381333932"}


def add_title(book):
    book.active.insert_rows(1)
    book.active["A1"] = "Screen of 3 May"


def add_row_numbers(book):
    book.active.insert_cols(1)
    book.active["A2"] = 7


ADDITIONS = {
    "several tabs": lambda book: book.create_sheet("stock").append(["XPhos", "2 g"]),
    "above the header": add_title,
    "without a name": add_row_numbers,
    "comments": lambda book: setattr(book.active["C2"], "comment", Comment("check the probe", "")),
    "charts": lambda book: book.active.add_chart(BarChart(), "H2"),
    "row 4": lambda book: book.active.append([None, None, 50, "XPhos"]),
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_what_the_user_added_is_never_overwritten(cli, addition):
    opt = study(storage="study.db")
    cli("ask", "study.db", "-n", 2, "--out", "next.xlsx")
    book = openpyxl.load_workbook("next.xlsx")
    book.active["E2"] = 41
    ADDITIONS[addition](book)
    book.save("next.xlsx")
    saved = Path("next.xlsx").read_bytes()
    cli("tell", "study.db", "next.xlsx")
    assert addition in cli("ask", "study.db", "--out", "next.xlsx", status=1)
    assert Path("next.xlsx").read_bytes() == saved
    assert [trial.value for trial in opt.trials] == [41, None]


def test_formulas_and_sheets_of_the_users_own_are_kept(cli):
    study(storage="study.db")
    cli("ask", "study.db", "--out", "next.xlsx")
    book = openpyxl.load_workbook("next.xlsx")
    book.active["E2"] = 41
    book.save("next.xlsx")
    edit_xml("next.xlsx", b"<v>41</v>", b"<f>82/2</f><v>41</v>")
    for name, message in [("next.xlsx", "formulas"), (text_file("temp,ligand,yield\n50,XPhos,1\n"), "not a sheet")]:
        cli("tell", "study.db", name)
        assert message in cli("show", "study.db", "--out", name, status=1)


def test_a_file_that_is_held_open_strands_no_trials(cli, monkeypatch):
    def held_open(draft, target):
        raise PermissionError(errno.EACCES, "Access is denied")  # as on Windows

    opt = study(storage="study.db")
    monkeypatch.setattr(Path, "replace", held_open)
    assert "close it" in cli("ask", "study.db", "-n", 8, "--out", "next.xlsx", status=1)
    assert opt.trials == []
    assert not list(Path().glob("*next*"))


def test_results_saved_during_an_ask_are_kept(cli, monkeypatch):
    opt = study(storage="study.db")
    cli("ask", "study.db", "--out", "next.csv")
    ask = Asker.ask

    def slow_ask(*arguments, **options):
        text_file("id,yield\n0,41\n", "next.csv")
        return ask(*arguments, **options)

    monkeypatch.setattr(Asker, "ask", slow_ask)
    assert "saved just now" in cli("ask", "study.db", "--out", "next.csv", status=1)
    assert [trial.value for trial in opt.tell_table("next.csv")] == [41]


def test_no_sheet_is_left_of_trials_that_were_not_saved(cli, monkeypatch):
    study(storage="study.db")
    trials = study().ask(2)

    def failing_ask(asker, request):
        request.deliver(trials)
        raise StorageError("The disk is full.")

    monkeypatch.setattr(Asker, "ask", failing_ask)
    assert "disk is full" in cli("ask", "study.db", "--out", "next.csv", status=1)
    assert not Path("next.csv").exists()


def test_a_sheet_with_a_link_is_kept(cli):
    study(storage="study.db")
    cli("ask", "study.db", "--out", "next.xlsx")
    book = openpyxl.load_workbook("next.xlsx")
    book.active["A2"].hyperlink = "traces/0.pdf"
    book.save("next.xlsx")
    assert "It holds links" in cli("ask", "study.db", "--out", "next.xlsx", status=1)


@pytest.mark.parametrize("name", ["page.html", "plot.png", "plot.svg", "plot.pdf"])
def test_reports_and_plots_replace_only_their_like(cli, name):
    study(storage="study.db")
    compare = ["compare", "branin", "--strategies=random", "--budget=2", "--seeds=1", "--plot"]
    command = ["report", "study.db", name] if name.endswith("html") else [*compare, name]
    cli(*command)
    cli(*command)
    text_file("%PDF-1.4 <!doctype html> my thesis", name)
    assert "was kept" in cli(*command, status=1)
    assert Path(name).read_text().endswith("my thesis")
