"""Upsets a crowded study at random moments, and checks that nothing acknowledged is lost.

python -m benchmarks.durability
python -m benchmarks.durability NEW_STUDY_URL 'COMMAND THAT RESTARTS THE SERVER'
"""

import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from asktell import Integer, Optimizer

TIMES = 200
HANG = 60  # seconds without an exit or a new result that count as a hang

# Each line of the log is "asked ID N", "began N" or "told N", where N is a trial's parameter and its result.
WORKER = """
import os, signal, sys, time
from asktell import Optimizer
signal.signal(signal.SIGINT, signal.default_int_handler)
storage, log, style = sys.argv[1], os.open(sys.argv[2], os.O_WRONLY | os.O_APPEND), sys.argv[3]
print(flush=True)
opt = Optimizer.open(storage)
previous = []

def note(*words):
    os.write(log, (" ".join(map(str, words)) + "\\n").encode())

def f(n):
    if previous:  # a run stores a result before it starts the next evaluation
        note("told", previous.pop())
    previous.append(n)
    note("began", n)
    time.sleep(0.005)
    return n

if style == "run":
    opt.run(f, 10**9, progress=False)
while True:
    trial = opt.ask()
    note("asked", trial.id, trial.params["n"])
    time.sleep(0.005)
    opt.tell(trial, trial.params["n"])
    note("told", trial.params["n"])
"""


class Crowd:
    """Worker processes on one new study: half with a loop of ask and tell, half with `run`."""

    def __init__(self, storage, folder, size):
        Optimizer({"n": Integer(0, 10**9)}, strategy="random", seed=0, storage=storage)
        self.storage = storage
        self.folder = Path(folder)
        self.log = self.folder / "acknowledged.log"
        self.log.write_text("")
        self.rng = random.Random(0)
        self.workers = [self._start(place) for place in range(size)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for worker in self.workers:
            worker.kill()
            worker.communicate()

    def _start(self, place):
        command = [sys.executable, "-c", WORKER, self.storage, self.log, ["loop", "run"][place % 2]]
        with (self.folder / "errors.log").open("a") as errors:
            worker = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors)
        worker.stdout.readline()
        return worker

    def repeat(self, upset, times):
        """Upsets the crowd at random moments. It must go on working after each."""
        for _ in range(times):
            size = self.log.stat().st_size
            deadline = time.monotonic() + HANG
            while self.log.stat().st_size == size:
                assert time.monotonic() < deadline, "no progress"
                time.sleep(0.01)
            time.sleep(self.rng.uniform(0, 0.2))
            assert all(worker.poll() is None for worker in self.workers), (self.folder / "errors.log").read_text()
            upset()

    def _replace(self, signal_number):
        place = self.rng.randrange(len(self.workers))
        worker = self.workers[place]
        worker.send_signal(signal_number)
        try:
            worker.communicate(timeout=HANG / 6)
        except subprocess.TimeoutExpired:
            # Python drops a Ctrl-C that strikes inside a finalizer. A second must be heard.
            worker.send_signal(signal_number)
            worker.communicate(timeout=HANG)
        self.workers[place] = self._start(place)

    def kill(self):
        self._replace(signal.SIGKILL)

    def interrupt(self):
        self._replace(signal.SIGINT)

    def copy(self):
        """Freezes the workers at a moment when no write is under way, and checks a copy of the one file."""
        while True:
            for worker in self.workers:
                worker.send_signal(signal.SIGSTOP)
                os.waitpid(worker.pid, os.WUNTRACED)
            is_quiet = not os.path.exists(f"{self.storage}-journal")
            if is_quiet:
                self.check(shutil.copy(self.storage, self.folder / "copy.db"))
            for worker in self.workers:
                worker.send_signal(signal.SIGCONT)
            if is_quiet:
                return
            time.sleep(0.003)

    def lines(self, word):
        rows = [line.split() for line in self.log.read_text().splitlines()]
        return [tuple(map(int, numbers)) for first, *numbers in rows if first == word]

    def check(self, storage):
        """Fails if an acknowledged result is missing, or an id or a point was given twice. Counts the results."""
        asked = self.lines("asked")
        told = {n for (n,) in self.lines("told")}
        trials = Optimizer.open(storage).trials
        assert len(dict(asked)) == len(asked)
        assert set(asked) <= {(trial.id, trial.params["n"]) for trial in trials}
        assert told <= {trial.value for trial in trials if trial.value == trial.params["n"]}
        assert len({trial.params["n"] for trial in trials}) == len(trials)
        return len(told)


def main(storage=None, restart=None):
    with tempfile.TemporaryDirectory() as folder:
        storage = storage or f"{folder}/study.db"
        with Crowd(storage, folder, size=4) as crowd:
            upsets = {"kills": crowd.kill, "Ctrl-C": crowd.interrupt}
            if restart:
                # First, while no run has died, so that every evaluation must be the only one of its trial.
                upsets = {"restarts": lambda: subprocess.run(shlex.split(restart), check=True), **upsets}
            else:
                upsets = {"copies": crowd.copy, **upsets}
            for name, upset in upsets.items():
                crowd.repeat(upset, TIMES)
                began = crowd.lines("began")
                assert name in ("kills", "Ctrl-C") or len(set(began)) == len(began), "a live trial ran twice"
                print(f"{TIMES} {name}: {crowd.check(storage):,} acknowledged results so far, none lost", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
