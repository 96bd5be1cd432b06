"""`asktell run` with folders, templates, result patterns and early stopping."""

import os
from pathlib import Path

import psutil
import pytest
from helpers import wait_until

from asktell import Choice, Optimizer, Real

RUNS = ["--workdir", "runs/{id}"]


def study(space=None, **options):
    return Optimizer(space or {"x": Real(0, 1)}, strategy="random", seed=0, storage="study.db", **options)


def run(cli, script, *options, budget=1, arguments=("{x}",), status=0):
    Path("solve").write_text(f"#!/bin/sh\n{script}\n")
    Path("solve").chmod(0o755)
    return cli("run", "study.db", "--budget", budget, *options, "--", "./solve", *arguments, status=status)


def test_a_template_is_copied_but_for_its_placeholders(cli):
    value = "../{id} $(touch x) \\1 é"
    opt = study({"x": Choice([value, "b"]), "off": Choice([1, 2], when={"x": ["b"]})})
    Path("in").mkdir()
    Path("in/deck").write_bytes(b"\xff\x00{{x}} {y} {{ {X}\r\n{id}:{off}.")
    Path("in/deck").chmod(0o700)
    run(cli, "echo $1; echo warned >&2", *RUNS, "--template", "in/deck", budget=3, arguments=["{id}"])
    (trial,) = [trial for trial in opt.trials if trial.params["x"] == value]
    folder = Path(f"runs/{trial.id}")
    assert (folder / "deck").read_bytes() == b"\xff\x00{%s} {y} {{ {X}\r\n%d:." % (value.encode(), trial.id)
    assert (folder / "deck").stat().st_mode & 0o777 == 0o700
    assert trial.value == trial.id
    assert (folder / "stdout.txt").read_text() == f"{trial.id}\n"
    assert (folder / "stderr.txt").read_text() == "warned\n"


def test_a_parameter_called_id_wins_but_not_in_a_path(cli):
    opt = study({"id": Choice(["../a", "../b"])})
    Path("deck").write_text("{id}")
    run(cli, "echo 1", *RUNS, "--template", "deck", arguments=[])
    assert Path("runs/0/deck").read_text() == opt.best.params["id"]
    assert os.listdir("runs") == ["0"]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--workdir runs", 1, "needs {id}"),
        ("--workdir runs/{id}-{x}", 1, "no other braces"),
        ("--template deck", 2, "Add --workdir"),
        ("--workdir runs/{id} --template missing", 2, "does not exist"),
        ("--workdir runs/{id} --template deck --template ./deck", 1, "two files called 'deck'"),
        ("--workdir old/{id} --template deck", 1, "not from this study"),
        ("--result (", 1, "no regular expression"),
        ("--result (?P<drag>.+)", 1, "no group for the objective 'value'"),
    ],
)
def test_bad_options_cost_no_trial(cli, options, status, message):
    opt = study()
    Path("deck").touch()
    Path("old/3").mkdir(parents=True)
    Path("old/3/deck").touch()
    assert message in run(cli, "echo 1", *options.split(), status=status)
    assert opt.trials == []
    assert not Path("runs").exists()


def test_a_resumed_trial_keeps_its_earlier_output_and_does_not_read_it(cli):
    def interrupted(x):
        raise KeyboardInterrupt

    opt = study()
    with pytest.raises(KeyboardInterrupt):
        opt.run(interrupted, 1, progress=False)
    assert opt.to_pandas()["trial duration (s)"].isna().all()  # nothing is running it
    Path("runs/0").mkdir(parents=True)
    Path("runs/0/stdout.txt").write_text("drag = 1\n")
    assert "Nothing in the output" in run(cli, "echo again", *RUNS, "--result", r"drag = (\S+)", status=1)
    assert Path("runs/0/stdout.txt").read_text() == "drag = 1\nagain\n"


@pytest.mark.parametrize(
    ("script", "pattern", "outcomes"),
    [
        ("echo y = 9; echo y = 2e-3; seq 400000", r"y = (\S+)", {"y": 0.002}),
        (r"printf 'y\r\n4\r\n\377 end'", r"^y\n(\d)$", {"y": 4}),
        ("echo 1 then 2.5 s", r"[\d.]+", {"y": 2.5}),
        ("echo y=1 cost=2", r"y=(?P<y>\S+) cost=(?P<cost>\S+)", {"y": 1, "cost": 2}),
    ],
)
def test_the_last_match_is_the_result(cli, script, pattern, outcomes):
    opt = study(direction={"y": "minimize"})
    run(cli, script, "--result", pattern)
    assert opt.best.outcomes == outcomes


@pytest.mark.parametrize(
    ("script", "options", "reason"),
    [
        ("echo no mesh; exit 3", [], "Exit status 3. no mesh"),
        ("echo log; echo no mesh >&2; exit 3", [], "Exit status 3. no mesh"),
        ("echo 'y = ***'", ["--result", "y = (.*)"], "found '***'"),
        ("""echo '{"step": 1, "value": 1}'; exit 3""", ["--stop-early"], "Exit status 3"),
        ("""echo '{"step": null, "value": 1}'""", ["--stop-early"], "must be a number"),
        ("""echo '{"step": 2, "value": 1}'; echo '{"step": 1, "value": 1}'""", ["--stop-early"], "must increase"),
        ("while :; do echo busy; done", ["--stop-early", "--trial-timeout", 0.2], "Timed out"),
    ],
)
def test_a_failure_says_why(cli, script, options, reason):
    study()
    assert reason in run(cli, script, *options, status=1)


@pytest.mark.parametrize(("ending", "value"), [("", 2), ("\\ndone", 2), ('\\n{"saved": "a"}', 2), ("\\n1.5", 1.5)])
def test_lines_with_a_step_are_reports(cli, ending, value):
    opt = study()
    script = """printf 'log\\r{"step": 0, "val'; sleep 0.1; printf 'ue": 3}\\n{"step": 5, "value": 2}%s'"""
    run(cli, script % ending, "--stop-early")
    assert opt.best.curve == ((0, {"value": 3}), (5, {"value": 2}))
    assert opt.best.value == value


def test_a_step_is_an_outcome_unless_asked(cli):
    opt = study(direction={"y": "minimize"})
    run(cli, """echo '{"step": 5, "y": 2}'""")
    assert opt.best.outcomes == {"step": 5, "y": 2}
    assert opt.best.curve == ()


def test_a_hopeless_program_is_ended_with_its_children(cli):
    opt = study()
    for level in (1, 2, 3):
        opt.tell(opt.ask(), level, curve=[(step, level) for step in range(1, 10)])
    script = """sleep 100 & echo $! > child; echo '{"step": 1, "value": 50}'; wait"""
    run(cli, script, "--stop-early", *RUNS, budget=4)
    assert opt.trials[3].status == "stopped"
    assert opt.trials[3].outcomes == {"value": 50}
    child = int(Path("runs/3/child").read_text())

    def is_gone():
        try:
            return psutil.Process(child).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(is_gone, 10)
