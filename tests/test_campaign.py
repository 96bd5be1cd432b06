"""A laboratory campaign, through the command line and workbooks alone."""

import json
import math
from pathlib import Path

import openpyxl
import pytest

SPACE = """
seed = 0
[parameters]
temperature = { type = "real", low = 60, high = 120, step = 5 }
equivalents = { type = "real", low = 1, high = 3, step = 0.1 }
ligand = { type = "choice", values = ["XPhos", "SPhos", "PPh3"] }
[objectives]
yield = "maximize"
"""
VOCABULARY = """
[sheets.columns]
"T (°C)" = "temperature"
"Yield (%)" = "yield"
[sheets.marks]
"n.d." = 0
"<5" = 2.5
"burst" = "failed"
"""
OLD_ROWS = [
    ["Coupling screen, spring"],
    [],
    ["T (°C)", "Equivalents", "LIGAND", "yield (%)", "Who"],
    [80, "1,5", "xphos ", 37, "AB"],
    [100, 2, "SPhos", "49%", "AB"],
    [],
    [60, 1, "PPh3", "N. D.", "CD"],
    [65, 1.2, "PPh3", "< 5", "CD"],
    [120, 3, "XPhos", "burst", "CD"],
]
POTENCY = {"XPhos": 0.8, "SPhos": 0.6, "PPh3": 0.2, "RuPhos": 1.0}


def react(temperature, equivalents, ligand, hours=6, **_):
    conditions = math.exp(-(((temperature - 95) / 25) ** 2) - ((equivalents - 2) / 1.5) ** 2)
    return {
        "yield": round(100 * POTENCY[ligand] * conditions * (1 - math.exp(-hours / 3)), 1),
        "cost": equivalents * hours,
    }


def save(rows, name):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(name)


def fill(name, typos=()):
    """Runs a sheet's reactions, and returns its rows."""
    header, *cells = openpyxl.load_workbook(name).active.values
    rows = [dict(zip(header, row, strict=True)) for row in cells]
    rows = [row | {key: value for key, value in react(**row).items() if key in row} for row in rows]
    for row in typos:
        rows[row]["yield"] *= 10
    save([header, *(list(row.values()) for row in rows)], name)
    return rows


def test_a_whole_campaign(cli):
    def init(text):
        Path("space.toml").write_text(text, encoding="utf-8")
        return cli("init", "study.db", "space.toml")

    def plate(name, **mistakes):
        cli("ask", "study.db", "-n", 8, "--shared", "temperature", "--out", name)
        rows = fill(name, **mistakes)
        assert len({row["temperature"] for row in rows}) == 1
        assert all(row["yield low"] <= row["yield predicted"] <= row["yield high"] for row in rows)
        assert "8 complete" in cli("tell", "study.db", name)
        return rows

    def shown():
        return json.loads(cli("show", "study.db", "--json"))

    # The old spreadsheet.
    save(OLD_ROWS, "old.xlsx")
    init(SPACE)
    assert "[sheets.columns]" in cli("tell", "study.db", "old.xlsx", "--dry-run", status=1)
    init(SPACE + VOCABULARY.replace('"<5" = 2.5', ""))
    assert "'< 5' is not a number" in cli("tell", "study.db", "old.xlsx", status=1)
    init(SPACE + VOCABULARY)
    rehearsal = cli("tell", "study.db", "old.xlsx", "--dry-run").splitlines()
    assert rehearsal[4].split() == ["8", "new", "3", "complete", "65", "1.2", "PPh3", "2.5", "CD"]
    assert shown()["trials"] == []
    assert "4 complete, 1 failed" in cli("tell", "study.db", "old.xlsx")

    # Plates, and a typo.
    plate("1.xlsx")
    mistyped = plate("2.xlsx", typos=[0])[0]
    assert f"Trial {mistyped['id']} looks wrong" in cli("show", "study.db")
    assert shown()["recommended"][0]["trial"]["id"] != mistyped["id"]
    fill("2.xlsx")
    assert "1 complete" in cli("tell", "study.db", "2.xlsx", "--correct")
    assert shown()["suspects"] == []

    # A ligand comes and one goes, and the time becomes a parameter.
    space = SPACE.replace('"PPh3"', '"RuPhos"')
    space = space.replace("[objectives]", 'hours = { type = "real", low = 1, high = 24, earlier = 6 }\n[objectives]')
    assert "ligand, hours" in init(space + VOCABULARY)
    rows = plate("3.xlsx") + plate("4.xlsx")
    assert "PPh3" not in {row["ligand"] for row in rows}
    best = shown()["recommended"][0]["trial"]
    assert (best["params"]["ligand"], best["value"] > 85) == ("RuPhos", True)
    (repeat,) = json.loads(cli("ask", "study.db", "--replicate", best["id"], "--fixed", "Hours=2,5", "--json"))
    assert repeat["params"] == best["params"] | {"hours": 2.5}
    assert "Unknown trial 999" in cli("discard", "study.db", repeat["id"], 999, status=1)
    assert shown()["trials"][-1]["status"] == "pending"
    assert "discarded" in cli("discard", "study.db", repeat["id"])

    # A second objective.
    init(space + 'cost = "minimize"\n' + VOCABULARY)
    for name in ("old.xlsx", "1.xlsx", "4.xlsx"):
        assert "Nothing new" in cli("tell", "study.db", name)
    plate("5.xlsx")
    study = shown()
    assert study["trials"][0]["params"]["hours"] == 6
    assert study["infeasible"]["0"] == ["cost not measured"]
    assert len(study["recommended"]) > 1
    assert not any(trial["notes"] for trial in study["trials"][5:])
    assert "8 more trials have a chance of" in cli("show", "study.db", "--ahead", 8)
    cli("report", "study.db", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Predicted front", "Outlook", "Model of cost", "cost not measured"))


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[sheets.columns]\n"Y" = "yeild"', "Did you mean 'yield'"),
        ('[sheets.columns]\n"ligand" = "yield"', "is a column of the study"),
        ("[sheets.marks]\nn.d = 0", "in quotes"),
        ('[sheets.mark]\n"x" = 0', "Did you mean 'marks'"),
        ("pH = 7.4", "target = 7.4"),
        ('[[constraints]]\ntype = "at most"\ncount = 1\nnames = ["temperature"]', "can be 0"),
    ],
)
def test_mistakes_in_the_space_file_are_named(cli, more, message):
    Path("space.toml").write_text(SPACE + more)
    assert message in cli("init", "study.db", "space.toml", status=1)
    assert not Path("study.db").exists()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("ligand", "NAME=VALUE"),
        ("ligand=XPhoss", "Did you mean"),
        ("temperature=1,200", "could be"),
        ("t=1", "Unknown"),
    ],
)
def test_a_mistyped_setting_asks_nothing(cli, setting, message):
    Path("space.toml").write_text(SPACE)
    cli("init", "study.db", "space.toml")
    assert message in cli("ask", "study.db", "--fixed", setting, status=1)
    assert "0 trials" in cli("show", "study.db")


def test_a_mark_for_results_is_no_setting_and_a_correction_revives_nothing(cli):
    Path("space.toml").write_text(SPACE + VOCABULARY + "[sheets.marks.temperature]\nreflux = 110", encoding="utf-8")
    cli("init", "study.db", "space.toml")
    save([OLD_ROWS[2], ["n.d.", 1, "PPh3", 3]], "old.xlsx")
    assert "not a number" in cli("tell", "study.db", "old.xlsx", status=1)
    save([OLD_ROWS[2], ["Reflux", 1, "PPh3", "n.d."]], "old.xlsx")
    assert json.loads(cli("tell", "study.db", "old.xlsx", "--json"))[0]["params"]["temperature"] == 110
    cli("ask", "study.db", "-n", 2, "--out", "1.xlsx")
    fill("1.xlsx", typos=[0])
    cli("tell", "study.db", "1.xlsx")
    cli("discard", "study.db", 2)
    fill("1.xlsx")
    assert [trial["id"] for trial in json.loads(cli("tell", "study.db", "1.xlsx", "--correct", "--json"))] == [1]
