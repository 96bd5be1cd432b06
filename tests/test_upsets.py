"""What happens to a stored study when its file, its server or its process is disturbed."""

import os
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import PureWindowsPath
from urllib.parse import quote, urlsplit

import numpy as np
import psycopg
import pytest
from helpers import SQUARE, bowl, loop, python, unprivileged

from asktell import AsktellWarning, Optimizer, StorageError
from asktell.loop import running
from asktell.study.storage.sqlite import file_uri


def new(storage):
    return Optimizer(SQUARE, strategy="random", seed=0, storage=storage)


def named(url):
    """The URL with an application name, by which `cut_connections` finds this test's connections and no other's."""
    return f"{url}&application_name={url[-32:]}"


def cut_connections(url):
    with psycopg.connect(url, autocommit=True) as connection:
        query = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = %s"
        assert connection.execute(query, [url[-32:]]).fetchall()


def test_the_one_file_is_the_study(tmp_path):
    opt = loop(new(tmp_path / "s.db"), bowl, 5)
    assert Optimizer.open(shutil.copy(tmp_path / "s.db", tmp_path / "copy.db")).trials == opt.trials


def test_a_backup_from_the_script_costs_no_later_result(tmp_path):
    code = """
import os, shutil, subprocess, sys, asktell
opt = asktell.Optimizer({"x": asktell.Real(0, 1)}, storage=sys.argv[1])
for i in range(25):
    opt.tell({"x": 0.5}, i)
    if i == 4:
        shutil.copytree(os.path.dirname(sys.argv[1]), sys.argv[2])
        subprocess.run([sys.executable, "-c", "import sys, asktell; asktell.Optimizer.open(sys.argv[1])", sys.argv[1]])
os._exit(0)
"""
    (tmp_path / "work").mkdir()
    python(code, tmp_path / "work/s.db", tmp_path / "backup").wait()
    assert len(Optimizer.open(tmp_path / "work/s.db").trials) == 25


@pytest.mark.parametrize("upset", ["moved", "replaced"])
def test_a_result_that_cannot_be_saved_is_in_the_error(tmp_path, upset):
    path = tmp_path / "s.db"
    opt = new(path)
    shutil.copy(path, tmp_path / "backup.db")
    trial = opt.ask()
    path.rename(tmp_path / "elsewhere.db")
    if upset == "replaced":
        shutil.copy(tmp_path / "backup.db", path)
    with pytest.raises(StorageError, match=f"(?s){upset}.*trial 0 .* gave 0.123"):
        opt.tell(trial, 0.123)
    (tmp_path / "elsewhere.db").rename(path)
    assert opt.tell(trial, 0.123) == Optimizer.open(path).best


def test_an_ask_that_loses_its_lock_overwrites_nothing(postgresql):
    class Overtaken:
        overtake = True

        def propose(self, context, n):
            if Overtaken.overtake:
                Overtaken.overtake = False
                cut_connections(postgresql)
                loop(Optimizer.open(postgresql, strategy=self), lambda x, y: 7, 1)
            return context.rng.random((n, context.dim))

    trial = Optimizer(SQUARE, strategy=Overtaken(), storage=named(postgresql)).ask()
    assert [(t.id, t.value) for t in Optimizer.open(postgresql).trials] == [(0, 7), (trial.id, None)]
    assert trial.id == 1


def test_a_live_run_keeps_its_trial_when_its_connections_drop(postgresql):
    def f(x, y):
        cut_connections(postgresql)
        new(postgresql).run(lambda x, y: pytest.fail("evaluated twice"), 1)
        return 7

    opt = new(named(postgresql))
    opt.run(f, 1)
    assert opt.best.value == 7


def test_a_run_outlasts_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "TICK", 0.02)
    path = tmp_path / "s.db"

    def f(x, y):
        threading.Timer(0.2, path.rename(tmp_path / "away").rename, [path]).start()
        return 0.123

    with pytest.warns(AsktellWarning, match=r"(?s)keeps trying.*gave 0\.123"):
        new(path).run(f, 2)
    assert [trial.value for trial in Optimizer.open(path).trials] == [0.123] * 2


def test_a_lasting_outage_shows_every_result(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "OUTAGE_WAIT", 0)
    monkeypatch.setattr(running, "TICK", 0.02)
    started = threading.Barrier(2, action=(tmp_path / "s.db").unlink)

    def f(x, y):
        started.wait()
        time.sleep(0.2 * x)
        return 100 + x

    with ThreadPoolExecutor(2) as executor, pytest.raises(StorageError, match="(?s)gave 100.0.*gave 101.0"):
        new(tmp_path / "s.db").run(f, 2, executor=executor, first=[{"x": 0}, {"x": 1}])


def test_a_wait_for_another_writer_can_be_interrupted(database):
    code = """
import signal, sys, asktell
signal.signal(signal.SIGINT, signal.default_int_handler)
opt = asktell.Optimizer.open(sys.argv[1])
print(flush=True), input()
opt.tell(0, 1)
"""
    new(database).ask()
    is_server = "://" in database
    with python(code, database, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        with closing(psycopg.connect(database) if is_server else sqlite3.connect(database)) as writer:
            writer.execute("LOCK TABLE asktell_state" if is_server else "BEGIN EXCLUSIVE")
            print(file=process.stdin, flush=True)
            time.sleep(0.3)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=20)[1]


def test_read_only_folder(folder):
    told = loop(new(folder / "s.db"), bowl, 2).trials
    with unprivileged(folder, 0o555):
        opt = Optimizer.open(folder / "s.db")
        assert opt.trials == told
        with pytest.raises(StorageError, match="no permission"):
            opt.tell({"x": 0, "y": 0}, 1)
    assert opt.ask().id == 2


def test_folder_shared_by_a_group(folder):
    folder.chmod(0o775)
    umask = os.umask(0o002)
    try:
        new(folder / "s.db").run(bowl, 1)
    finally:
        os.umask(umask)
    with unprivileged(folder, 0o775):
        assert loop(Optimizer.open(folder / "s.db"), bowl, 1).trials[1].status == "complete"


def test_strict_server_defaults(postgresql):
    class Slow:
        def propose(self, context, n):
            time.sleep(0.12)
            return context.rng.random((n, context.dim))

    url = postgresql + quote(r" -cdefault_transaction_isolation=repeatable\ read -cstatement_timeout=200")
    Optimizer(SQUARE, strategy=Slow(), storage=url)

    def work(_):
        opt = loop(Optimizer.open(url, strategy=Slow()), bowl, 1)
        for x in np.linspace(0, 1, 5):
            opt.tell({"x": x, "y": x}, 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert [trial.status for trial in Optimizer.open(url).trials] == ["complete"] * 24


def test_only_the_first_schema_of_the_search_path_counts(postgresql):
    loop(new(postgresql), bowl, 1)
    with pytest.raises(StorageError, match="no study"):
        Optimizer.open(postgresql.replace("%3D", "%3Dmine,"))


def test_url_with_several_hosts(postgresql):
    host = urlsplit(postgresql).netloc.rpartition("@")[2]
    assert new(postgresql.replace(host, f"{host},{host}")).ask().id == 0


def test_no_statement_needs_a_recent_sqlite(tmp_path, monkeypatch):
    statements = []
    connect = sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    loop(new(tmp_path / "s.db"), bowl, 1)
    assert any("INSERT" in statement for statement in statements)
    assert not any("RETURNING" in statement for statement in statements)


@pytest.mark.parametrize(
    ("path", "uri"),
    [(r"\\server\share\s.db", "file:////server/share/s.db"), (r"C:\a b\#1.db", "file:///C:/a%20b/%231.db")],
)
def test_windows_paths_leave_the_authority_empty(path, uri):
    assert file_uri(PureWindowsPath(path)) == uri


def test_an_ask_does_not_make_a_moved_folder_anew(tmp_path):
    (tmp_path / "work").mkdir()
    opt = new(tmp_path / "work/s.db")
    (tmp_path / "work").rename(tmp_path / "moved")
    with pytest.raises(StorageError, match="moved"):
        opt.ask()
    assert not (tmp_path / "work").exists()
