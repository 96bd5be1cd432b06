import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import unprivileged

from asktell import Optimizer
from asktell.strategies import LCB


@pytest.fixture
def old(folder):
    return Path(shutil.copy(Path(__file__).parent / "fixtures/format-1.db", folder))


def state(path):
    with closing(sqlite3.connect(path)) as connection:
        return dict(connection.execute("SELECT * FROM asktell_state"))


def test_format_1_opens_whole(old):
    opt = Optimizer.open(old)
    assert [t.status for t in opt.trials] == ["complete"] * 6 + ["failed", "discarded", "pending", "complete"]
    assert opt.best.params == {"rate": 0.01, "layers": 3, "shape": (1, 2), "decay": 0.3}
    assert (opt.best.outcomes, opt.best.sem, opt.best.notes) == (
        {"gain": 9, "time": 1},
        {"gain": 0.5},
        {"by": "é"},
    )
    assert [t.value for t in opt.revisions(0)] == [0, 0.5]
    assert (opt.seed, opt.strategy, opt.ask().id) == (7, LCB(2), 10)


def test_only_a_write_migrates(old):
    before = old.read_bytes()
    opt = Optimizer.open(old)
    trials = opt.trials
    opt.tell(opt.best, opt.best.outcomes)  # no news
    with pytest.raises(ValueError, match="lacks"):
        opt.tell(8, {})
    assert old.read_bytes() == before

    told = opt.tell(8, {"gain": 1, "time": 1})
    assert state(old)["format"] == "2"
    assert [path.name for path in old.parent.glob("*.db*")] == [old.name]
    assert Optimizer.open(old).trials == [*trials[:8], told, *trials[9:]]


def test_results_that_a_crash_left_in_the_wal(old, tmp_path):
    crashed = tmp_path / "crashed.db"
    with closing(sqlite3.connect(old, isolation_level=None)) as writer:
        last = writer.execute("SELECT * FROM asktell_journal ORDER BY position DESC").fetchone()
        writer.execute("DELETE FROM asktell_journal WHERE position = ?", [last[0]])
        writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        writer.execute("INSERT INTO asktell_journal VALUES (?, ?, ?, ?)", last)
        shutil.copy(old, tmp_path / "without.db")
        shutil.copy(old, crashed)
        shutil.copy(f"{old}-wal", f"{crashed}-wal")
    whole = Optimizer.open(old).trials
    assert Optimizer.open(tmp_path / "without.db").trials != whole

    asked = Optimizer.open(crashed, strategy=LCB(2)).ask()
    assert Optimizer.open(shutil.copy(crashed, tmp_path / "copy.db")).trials == [*whole, asked]


def test_an_older_program_that_has_it_open_can_write_no_more(old, tmp_path):
    with closing(sqlite3.connect(old, isolation_level=None)) as older:
        needed_by_each_write = "SELECT value FROM asktell_state WHERE name = 'reserved'"
        assert older.execute(needed_by_each_write).fetchall()
        Optimizer.open(old).tell(8, {"gain": 1, "time": 1})
        assert not older.execute(needed_by_each_write).fetchall()
        assert Optimizer.open(shutil.copy(old, tmp_path / "copy.db")).trials[8].status == "complete"


def test_format_1_in_a_read_only_folder(old):
    with unprivileged(old.parent, 0o555):
        assert len(Optimizer.open(old).trials) == 10
