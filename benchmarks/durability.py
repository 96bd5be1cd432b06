"""Kills workers at random moments, and crowds a study: python -m benchmarks.durability [NEW_STUDY_URL]"""

import random
import subprocess
import sys
import tempfile
import time

from asktell import Optimizer

WORKER = """
import os, sys
from asktell import Integer, Optimizer
os.write(1, b"ready\\n")
opt = Optimizer({"n": Integer(0, 10**6)}, strategy="random", seed=0, storage=sys.argv[1])
for _ in range(int(sys.argv[2])):
    trial = opt.ask()
    opt.tell(trial, trial.params["n"])
    os.write(1, f"{trial.id} {trial.params['n']}\\n".encode())
"""


def start(storage, trials):
    process = subprocess.Popen([sys.executable, "-c", WORKER, storage, str(trials)], stdout=subprocess.PIPE, bufsize=0)
    process.stdout.readline()
    return process


def acknowledged(process):
    return [tuple(map(int, line.split())) for line in process.communicate()[0].splitlines()]


def check(storage, told):
    """Fails unless each acknowledged result is there exactly once, and no point was asked twice."""
    trials = Optimizer.open(storage).trials
    assert len(dict(told)) == len(told)
    assert set(told) <= {(trial.id, trial.value) for trial in trials}
    assert len({trial.params["n"] for trial in trials}) == len(trials)
    return len(told)


def kill(storage, kills):
    told, rng = acknowledged(start(storage, 1)), random.Random(0)
    for i in range(kills):
        process = start(storage, 10**6)
        if i % 4:  # the others may die while they open the study
            told.append(tuple(map(int, process.stdout.readline().split())))
        time.sleep(rng.uniform(0, 0.1 if i % 4 else 0.4))
        process.kill()
        told += acknowledged(process)
        check(storage, told)
    return len(told)


def share(storage, processes, each):
    workers = [start(storage, each) for _ in range(processes)]
    told = [pair for worker in workers for pair in acknowledged(worker)]
    assert len(told) == len(Optimizer.open(storage).trials) == processes * each
    return check(storage, told)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        study = sys.argv[1] if len(sys.argv) > 1 else f"{folder}/study.db"
        print(f"16 processes: {share(study, 16, 50)} results, each there once")
        print(f"200 kills: {kill(study, 200)} acknowledged results, none lost")
