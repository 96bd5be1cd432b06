"""Stopped trials and times, in tables and in what the commands show."""

import json
from datetime import timedelta
from pathlib import Path

import pandas as pd
import pytest
from sheet_helpers import study, text_file

from asktell import AsktellError
from asktell.tables import times


@pytest.fixture
def opt(cli):
    """Its trials are complete, stopped and pending."""
    opt = study(storage="study.db")
    complete, stopped, pending = opt.ask(3)
    opt.tell(complete, 50)
    opt.stop(stopped, curve=[(1, 5), (2, 7)])
    opt.report(pending, 9, step=40)
    return opt


def test_a_hung_trial_shows(cli, opt, monkeypatch):
    hung = opt.trials[2]
    monkeypatch.setattr(times, "now", lambda: hung.started + timedelta(hours=3))
    frame = opt.to_pandas()
    assert frame.loc[2, ["trial step", "trial duration (s)"]].tolist() == [40, 10800]
    assert frame.loc[2, "trial started (UTC)"] == hung.started.replace(tzinfo=None, microsecond=0)
    assert frame["trial finished (UTC)"].notna().tolist() == [True, True, False]
    frame.to_excel("mine.xlsx")

    complete, _, pending = json.loads(cli("show", "study.db", "--json"))["trials"]
    assert complete["finished"] == opt.best.finished.isoformat()
    assert complete["duration"] == pytest.approx((opt.best.finished - opt.best.started).total_seconds(), abs=1e-3)
    assert [pending[key] for key in ("step", "finished", "duration")] == [40, None, 10800]
    cli("report", "study.db", "page.html")
    assert "<td>10800</td>" in Path("page.html").read_text()
    assert "Learning curves of yield" in Path("page.html").read_text()

    opt.ask(25)
    (line,) = [line for line in cli("show", "study.db").splitlines() if line.startswith("2 ")]
    assert " 40 " in line
    assert line.endswith("3:00:00")


def test_only_an_export_has_times(cli, opt):
    cli("ask", "study.db", "--pending", "--out", "next.csv")
    assert list(pd.read_csv("next.csv")) == ["id", "status", "temp", "ligand", "yield"]
    cli("show", "study.db", "--out", "all.csv")
    assert list(pd.read_csv("all.csv")) == list(opt.to_pandas())


def test_the_users_own_times_stay_notes(opt):
    own = {"started": "Monday", "finished": "Friday", "duration": "4 d"}
    (trial,) = opt.tell_table(opt.to_pandas().head(1).assign(**own))
    assert trial.notes == own
    (trial,) = opt.tell_table(text_file("id,yield,trial step\n2,60,washing\n"))
    assert trial.notes == {"trial step": "washing"}
    assert opt.tell_table(opt.to_pandas()) == []


@pytest.mark.parametrize(
    ("row", "status", "result"),
    [
        ("1,,7", "stopped", 7),
        ("1,,70", "complete", 70),
        ("1,complete,7", "complete", 7),
        ("2,Stopped,", "stopped", 9),
        ("2,stopped,11", "stopped", 11),
    ],
)
def test_a_sheet_stops_and_finishes_trials(opt, row, status, result):
    sheet = text_file(f"id,status,yield\n{row}\n")
    opt.tell_table(sheet)
    trial = opt.trials[int(row[0])]
    assert trial.status == status
    assert trial.outcomes == {"yield": result}
    assert opt.tell_table(sheet) == []


@pytest.mark.parametrize("row", ["0,stopped,50", "1,stopped,70"])
def test_a_stopped_row_replaces_no_result_unasked(opt, row):
    sheet = text_file(f"id,status,yield\n{row}\n")
    with pytest.raises(AsktellError, match="--correct"):
        opt.tell_table(sheet)
    assert [trial.status for trial in opt.tell_table(sheet, correct=True)] == ["stopped"]


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_stopped_trials_move_to_a_new_study(opt, name):
    opt.to_sheet(name)
    read = pd.read_csv if name.endswith("csv") else pd.read_excel
    table = read(name).drop(columns="id")
    other = study()
    moved = [(trial.status, trial.outcomes, trial.reason, trial.notes) for trial in other.tell_table(table)]
    assert moved == [("complete", {"yield": 50}, "", {}), ("stopped", {"yield": 7}, "stopped at step 2", {})]
    assert other.tell_table(table) == []
    assert other.ask().id == 2
