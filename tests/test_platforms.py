"""Worker processes and external programs, with stand-ins for the ways in which Windows differs."""

import io
import multiprocessing
import os
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import click
import pytest

from asktell import Choice, Optimizer, Real
from asktell.cli import guard, main
from asktell.cli.placeholders import Command
from asktell.cli.program import Program
from asktell.cli.results import ResultReader
from asktell.errors import EvaluationError
from asktell.loop import workers

ACCESS_VIOLATION = 0xC0000005


def evaluate(*words, x=0):
    opt = Optimizer({"x": Choice([x, "other"])}, strategy="random")
    program = Program(["x"], Command([*words, "{x}"], ["x"]), ResultReader(None, opt.objectives))
    opt.run(program, 1, first=[{"x": x}], progress=False)
    return opt.best.value


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def test_a_worker_can_start_processes_as_a_data_loader_does():
    def f(x):
        child = multiprocessing.Process(target=sys.exit, args=(7,))
        child.start()
        child.join()
        return child.exitcode

    opt = Optimizer({"x": Real(0, 1)}, strategy="random")
    opt.run(f, 1, workers=2)
    assert opt.best.value == 7


@pytest.mark.parametrize("method", [None, "forkserver"])  # any use of multiprocessing settles on the latter
def test_a_workers_processes_get_what_the_script_defined(method):
    code = f"""
import multiprocessing, sys
from asktell import Optimizer, Real

def load():
    sys.exit(7)

def f(x):
    child = multiprocessing.Process(target=load)
    child.start()
    child.join()
    return child.exitcode

multiprocessing.set_start_method({method!r}, force=True)
opt = Optimizer(dict(x=Real(0, 1)), strategy="random")
opt.run(f, 1, workers=2)
print(opt.best.value, multiprocessing.get_start_method(allow_none=True))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["7.0", str(method)]


def test_a_child_that_imports_an_unguarded_script_does_not_join_its_run(tmp_path):
    (tmp_path / "script.py").write_text("""
import multiprocessing, os
from asktell import Optimizer, Real

def f(x):
    open(f"evaluated by {os.getpid()}", "w").close()
    child = multiprocessing.get_context("spawn").Process(target=print)
    child.start()
    child.join()
    return None if child.exitcode else x

Optimizer({"x": Real(0, 1)}, strategy="random", storage="s.db").run(f, 2)
""")
    ended = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 1
    assert 'under `if __name__ == "__main__":`' in ended.stderr
    assert len(list(tmp_path.glob("evaluated by *"))) == 1
    assert {trial.status for trial in Optimizer.open(tmp_path / "s.db").trials} == {"discarded"}


def test_a_function_that_cannot_be_sent_names_the_cause():
    def f(x) -> ForTypeCheckersOnly:  # noqa: F821
        return x

    with pytest.raises(EvaluationError, match="ForTypeCheckersOnly.*module that can be imported"):
        Optimizer({"x": Real(0, 1)}, strategy="random").run(f, 2, workers=2)


def test_a_worker_sees_its_parent_end_though_getppid_never_changes(monkeypatch):
    ended = threading.Event()
    exited = threading.Event()
    monkeypatch.setattr(multiprocessing, "parent_process", lambda: SimpleNamespace(sentinel=1, join=ended.wait))
    monkeypatch.setattr(workers, "os", SimpleNamespace(getppid=lambda: 42, _exit=lambda status: exited.set()))
    workers._exit_with(42)
    assert not exited.wait(0.05)
    ended.set()
    assert exited.wait(5)


def test_the_program_that_runs_is_the_one_that_was_found(tmp_path, monkeypatch):
    found = script(tmp_path / "found", "echo 1")
    script(tmp_path / "python", "echo 2")  # Windows looks beside the running Python before it looks in PATH
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("shutil.which", lambda name: found)
    assert evaluate("python") == 1


def test_a_batch_file_gets_no_value_that_its_shell_would_run(tmp_path):
    batch = script(tmp_path / "simulate.BAT", "echo 1")
    assert evaluate(batch, x="a b") == 1
    with pytest.raises(EvaluationError, match="batch file"):
        evaluate(batch, x="R&D")


def test_a_windows_crash_status_passes_the_guard():
    status = guard.exit_status(ACCESS_VIOLATION)
    assert -(2**31) <= status < 2**31  # os._exit takes a C int
    assert status % 2**32 == ACCESS_VIOLATION


def test_a_windows_crash_status_is_shown_as_windows_documents_it(monkeypatch):
    crashed = SimpleNamespace(stdin=io.BytesIO(), wait=lambda timeout=None: ACCESS_VIOLATION)
    crashed.returncode = ACCESS_VIOLATION
    monkeypatch.setattr(subprocess, "Popen", lambda *arguments, **options: crashed)
    with pytest.raises(EvaluationError, match="Exit status 0xC0000005"):
        evaluate(sys.executable)


def test_the_guard_ends_a_whole_tree_on_windows(monkeypatch):
    commands = []
    monkeypatch.setattr(guard, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(subprocess, "run", lambda command, **options: commands.append(command))
    guard.kill_tree(SimpleNamespace(pid=42, returncode=None, kill=lambda: commands.append("kill")))
    assert commands == [["taskkill", "/F", "/T", "/PID", "42"], "kill"]


def test_arguments_are_not_expanded_on_windows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opt = Optimizer({"x": Real(0, 1)}, strategy="random", storage="study.db")
    count = script(Path("count").absolute(), "echo $#")
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr(sys, "argv", ["asktell", "run", "study.db", "--budget", "1", "--", count, "{x}", "*"])
    main(standalone_mode=False)
    assert opt.best.value == 2


def test_redirected_output_holds_any_character(tmp_path, monkeypatch):
    study = str(tmp_path / "study.db")
    Optimizer({"form": Choice(["\N{GREEK SMALL LETTER ALPHA}"])}, strategy="random", storage=study)
    redirected = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", redirected)
    main(["ask", study], standalone_mode=False)
    assert "\N{GREEK SMALL LETTER ALPHA}" in redirected.buffer.getvalue().decode()


def test_a_python_program_can_print_any_character(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    with pytest.raises(EvaluationError, match="\N{GREEK SMALL LETTER ALPHA}"):
        evaluate(sys.executable, "-S", "-c", r"print('\u03b1')")
