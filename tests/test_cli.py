import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
from helpers import wait_until

from asktell import Choice, Optimizer, Real

SPACE = """
seed = 0
strategy = "random"
[parameters]
temperature = { type = "real", low = 90, high = 120, step = 5 }
ligand = { type = "choice", values = ["XPhos", "PPh3"] }
[objectives]
yield = "maximize"
"""


def init(cli, text=SPACE, **options):
    Path("space.toml").write_text(text)
    return cli("init", "study.db", "space.toml", **options)


def test_lab_round_trip(cli):
    init(cli)
    cli("ask", "study.db", "-n", 3, "--out", "next.csv")
    pd.read_csv("next.csv").assign(**{"yield": [40, 70, None]}).to_csv("next.csv", index=False)
    for command in ("ask", "show"):
        assert "untold" in cli(command, "study.db", "--out", "next.csv", status=1)
    assert "2 complete" in cli("tell", "study.db", "next.csv")
    assert "Nothing new" in cli("tell", "study.db", "next.csv")
    pd.read_csv("next.csv").assign(**{"yield": [80, 70, None]}).to_csv("next.csv", index=False)
    assert "--correct" in cli("tell", "study.db", "next.csv", status=1)
    cli("tell", "study.db", "next.csv", "--correct")

    init(cli, SPACE.replace('"PPh3"', '"PPh3", "SPhos"'))
    cli("ask", "study.db", "--pending", "--out", "next.csv")
    assert pd.read_csv("next.csv")["id"].tolist() == [2]
    shown = json.loads(cli("show", "study.db", "--json", "--out", "all.xlsx"))
    assert (shown["best"]["id"], shown["best"]["value"]) == (0, 80)
    assert pd.read_excel("all.xlsx")["status"].tolist() == ["complete", "complete", "pending"]
    assert len(json.loads(cli("ask", "study.db", "-n", 18, "--json"))) == 18
    assert "Too few untried" in cli("ask", "study.db", status=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("low = 90", "lo = 90", "'temperature'.*Did you mean 'low'"),
        ("low = 90,", "", "'temperature'.*Add low"),
        ("high = 120", "high = 12", "'temperature'.*low"),
        ('"real"', '"float"', "Unknown type"),
        ('"maximize"', "maximize", "not valid TOML.*line 8"),
        ('"random"', '"rondom"', "Did you mean 'random'"),
    ],
)
def test_bad_space_files(cli, old, new, message):
    assert re.search(message, init(cli, SPACE.replace(old, new), status=1))
    assert not Path("study.db").exists()


def test_pool_and_constraints_in_a_space_file(cli):
    Path("rows.csv").write_text("a;b\n1;0,5\n2;0,25\n3;0,75\n")
    init(
        cli,
        'strategy = { name = "lcb", beta = 2 }\n[pool]\nfile = "rows.csv"\n[Objectives]\ny = "Maximise"\n'
        '[[constraints]]\ntype = "linear"\nweights = { a = 1 }\nlow = 3\n'
        '[[constraints]]\ntype = "limit"\noutcome = "cost"\nhigh = 3\n',
    )
    assert json.loads(cli("ask", "study.db", "--json"))[0]["params"] == {"a": 3, "b": 0.75}
    assert Optimizer.open("study.db").strategy.beta == 2


def test_exit_codes(cli):
    assert "no study" in cli("show", "missing.db", status=1)
    assert "Missing argument" in cli("tell", status=2)
    assert list(Path().iterdir()) == []


def test_compare(cli):
    printed = cli("compare", "branin", "--strategies", "random,sobol", "--seeds", 2, "--plot", "b.png", "--json")
    assert len(json.loads(printed)["curves"]["sobol"][1]) == 22
    assert Path("b.png").read_bytes().startswith(b"\x89PNG")


def program(code):
    Path("program.py").write_text(f"import json, os, subprocess, sys, time\n{code}")
    return ["--", sys.executable, "-S", "program.py", "{kind}"]


def test_run_reads_results_and_failures(cli):
    kinds = ["number", "object", "crash", "slow", "mute", "$(touch x); y"]
    opt = Optimizer({"kind": Choice(kinds)}, direction={"y": "minimize"}, strategy="random", storage="study.db")
    command = program(
        "kind = sys.argv[1]\nprint('starting')\n"
        "if kind == 'crash': sys.exit('out of memory')\n"
        "if kind == 'slow': time.sleep(100)\n"
        "if kind == 'object': print(json.dumps({'y': 2, 'host': 'a'}))\n"
        "elif kind != 'mute': print(len(kind))"
    )
    cli("run", "study.db", "--budget", 9, "--workers", 3, "--trial-timeout", 3, *command)
    number, obj, crash, slow, mute, shell = sorted(opt.trials, key=lambda t: kinds.index(t.params["kind"]))
    assert (number.value, obj.value, obj.notes, shell.value) == (6, 2, {"host": "a"}, len(kinds[-1]))
    assert crash.reason == "Exit status 1. out of memory"
    assert "Timed out" in slow.reason
    assert "starting" in mute.reason
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [("echo {y}", "Did you mean 'x'"), ("echo 1", "never uses 'x'"), ("nothing {x}", "no such executable")],
)
def test_run_checks_its_command_first(cli, command, message):
    opt = Optimizer({"x": Real(0, 1)}, storage="study.db")
    assert message in cli("run", "study.db", "--budget", 3, "--", *command.split(), status=1)
    assert opt.trials == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_child_outlives_the_run(cli, how):
    opt = Optimizer({"kind": Real(0, 1)}, strategy="random", storage="study.db")
    command = program("subprocess.Popen(['sleep', '100'])\nopen('started', 'w')\ntime.sleep(100)")
    run = subprocess.Popen([sys.executable, "-m", "asktell", "run", "study.db", "--budget", "3", *command])
    wait_until(Path("started").exists)
    children = psutil.Process(run.pid).children(recursive=True)
    assert len(children) == 3
    run.send_signal(how)
    assert run.wait(60) == (-how if how == signal.SIGKILL else 130)

    def living():
        listed = psutil.process_iter(["status"])
        return [p for p in listed if p in children and p.info["status"] != psutil.STATUS_ZOMBIE]

    wait_until(lambda: not living())
    assert [trial.status for trial in opt.trials] == ["pending"]
