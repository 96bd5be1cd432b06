import os
import shutil
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SQUARE, bowl, loop, python

from asktell import Allowed, AsktellError, Choice, Integer, Limit, Linear, Optimizer, Pool, Real, StorageError
from asktell.acquisition import LowerConfidenceBound
from asktell.strategies import LCB, Bayes
from benchmarks import durability


def campaign(get):
    for step in range(14):
        for trial in get().ask(1 + (step % 4 == 0)):
            if step == 6:
                get().fail(trial)
            elif step != 8:
                get().tell(trial, bowl(**trial.params))
        if step == 10:
            get().correct(0, 5.0), get().discard(1), get().tell({"x": 0.5, "y": 0.1}, 0.4)
    return get().trials


@pytest.mark.parametrize("name", ["auto", "ei", "lcb", "random", "sobol", "cmaes"])
def test_reopening_after_every_operation(database, name, plugin):
    Optimizer(SQUARE, strategy=name, seed=1, storage=database)
    uninterrupted = Optimizer(SQUARE, strategy=name, seed=1)
    assert campaign(lambda: Optimizer.open(database)) == campaign(lambda: uninterrupted)


def test_definition_is_restored(database):
    constraints = [Linear({"x": 1, "y": 1}, high=1), Limit("time", high=3)]
    options = {"direction": {"gain": "maximize"}, "constraints": constraints, "strategy": LCB(2.5), "seed": 4}
    Optimizer(SQUARE, **options, storage=database)
    expected = Optimizer(SQUARE, **options)
    for opt in (Optimizer.open(database), Optimizer(dict(reversed(SQUARE.items())), storage=database)):
        assert (opt.seed, opt.strategy, opt.objectives) == (4, LCB(2.5), {"gain": "maximize"})
        assert opt.ask(3) == expected.ask(3)
    assert not opt.tell(0, {"gain": 1, "time": 4}).feasible


def test_code_must_be_passed_again_to_ask(database):
    rule, bayes = (
        Allowed(lambda p: p["x"] < 0.2),
        Bayes(lambda model, context: LowerConfidenceBound(model, 2)),
    )
    trial = Optimizer(SQUARE, constraints=[rule], strategy=bayes, storage=database).ask()
    assert Optimizer.open(database).tell(trial, 1).feasible
    with pytest.raises(AsktellError, match="strategy=Bayes"):
        Optimizer.open(database).ask()
    with pytest.raises(AsktellError, match=r"constraints=\[Allowed"):
        Optimizer.open(database, strategy=bayes).ask()
    assert all(t.params["x"] < 0.2 for t in Optimizer.open(database, strategy=bayes, constraints=[rule]).ask(5))


def test_space_changes_between_sittings(database):
    def f(x, c):
        return (x - 1.5) ** 2 + (c != "new")

    first = loop(Optimizer({"x": Real(0, 1), "c": Choice(["old", "kept"])}, seed=0, storage=database), f, 10)
    history = first.trials
    second = Optimizer({"x": Real(0.5, 2), "c": Choice(["new", "kept"])}, strategy="ei", storage=database)
    assert loop(second, f, 15).trials[:10] == history
    assert second.best.value < 0.01
    assert first.ask().params["c"] != "old"
    with pytest.raises(AsktellError, match="(?s)'c' was removed.*'x' was Real.*direction was"):
        Optimizer({"x": Choice(["a"]), "z": Real(0, 1)}, direction="maximize", storage=database)
    assert len(Optimizer.open(database).trials) == 26


def test_pool_grows(database):
    table = pd.DataFrame({"x": [0.1, 0.2, 1 / 3, 5.0], "c": list("abac")})
    Optimizer(Pool(table[:2]), storage=database).ask(2)
    Optimizer(Pool(table), storage=database)
    assert sorted(tuple(t.params.values()) for t in Optimizer.open(database).ask(2)) == [
        (1 / 3, "a"),
        (5.0, "c"),
    ]


def execute(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: execute(path, "UPDATE asktell_state SET value = '99' WHERE name = 'format'"), "upgrade"),
        (
            lambda path: execute(path, "UPDATE asktell_journal SET entry = replace(entry, '0.5', '0.6')"),
            "damaged",
        ),
        (lambda path: execute(path, "DELETE FROM asktell_journal WHERE position = 2"), "damaged"),
        (lambda path: os.truncate(path, 9000), "malformed"),
        (lambda path: path.write_text("id,x\n1,2\n" * 50), "not a database"),
        (lambda path: (path.unlink(), execute(path, "CREATE TABLE other (x)")), "not an asktell study"),
    ],
)
def test_unusable_files_are_left_untouched(tmp_path, spoil, message):
    path = Path(shutil.copy(Path(__file__).parent / "fixtures/format-1.db", tmp_path))
    spoil(path)
    before = path.read_bytes()
    for attempt in (lambda: Optimizer.open(path), lambda: Optimizer(SQUARE, storage=path)):
        with pytest.raises(StorageError, match=message):
            attempt()
    assert path.read_bytes() == before


def test_refusals_create_nothing(tmp_path):
    with pytest.raises(StorageError, match="no study"):
        Optimizer.open(tmp_path / "s.db")
    with pytest.raises(AsktellError, match="cannot be stored"):
        Optimizer({"f": Choice([min, max])}, storage=tmp_path / "s.db")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@/db?host={folder}",
        "postgresql://me@/db?host={folder}&password=hunter2",
        "postgresql://me:hunter2@@/db?host={folder}",
        "postgresql:/me:hunter2@/db",
        "other://me:hunter2@/db",
    ],
)
def test_passwords_stay_out_of_messages(url, tmp_path):
    with pytest.raises(AsktellError) as caught:
        Optimizer.open(url.format(folder=tmp_path))  # a socket folder with no server in it
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None


def test_threads_share_a_study(storage):
    opt = Optimizer({"n": Integer(1, 60)}, strategy="random", storage=storage)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: loop(opt, lambda n: n, 10), range(6)))
    assert [trial.id for trial in opt.trials] == list(range(60))
    assert sorted(trial.value for trial in opt.trials) == list(range(1, 61))


def test_slow_ask_blocks_no_tell_and_keeps_its_ids(storage):
    started, release, promised = threading.Event(), threading.Event(), []

    class Slow:
        def propose(self, context, n):
            promised.append(context.next_id)
            started.set()
            assert release.wait(30)
            return np.zeros((n, context.dim))

    opt = Optimizer(SQUARE, strategy=Slow(), storage=storage)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(opt.ask, 2)
        assert started.wait(30)
        told = (Optimizer.open(storage) if storage else opt).tell({"x": 0.5, "y": 0.5}, 1)
        release.set()
    assert (promised, [trial.id for trial in asking.result()], told.id) == ([0], [0, 1], 2)


def test_processes_share_a_study_through_upsets(database, tmp_path):
    with durability.Crowd(database, tmp_path, size=2) as crowd:
        for upset in (crowd.kill, crowd.interrupt) if "://" in database else (crowd.kill, crowd.interrupt, crowd.copy):
            crowd.repeat(upset, times=2)
    assert crowd.check(database) > 0


def test_locks_die_with_their_process(database):
    code = """
import sys, time, asktell
class Stuck:
    def propose(self, context, n):
        print(flush=True), time.sleep(60)
asktell.Optimizer({"x": asktell.Real(0, 1)}, strategy=Stuck(), storage=sys.argv[1]).ask()
"""
    with python(code, database, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    start = time.monotonic()
    assert Optimizer.open(database, strategy="random").ask().id == 0
    assert time.monotonic() - start < 30


def test_full_disk(tmp_path):
    code = """
import resource, sys, asktell
opt = asktell.Optimizer({"x": asktell.Real(0, 1)}, storage=sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
try:
    for i in range(1000):
        opt.tell({"x": 0.5}, i, notes={"padding": "x" * 3000})
except asktell.StorageError as error:
    print(i, len(opt.trials), error)
"""
    told, held, message = python(code, tmp_path / "s.db", stdout=subprocess.PIPE).communicate()[0].split(" ", 2)
    assert "disk is not full" in message
    assert told == held
    assert [trial.value for trial in Optimizer.open(tmp_path / "s.db").trials] == list(range(int(told)))
