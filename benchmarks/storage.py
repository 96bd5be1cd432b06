"""Stored studies with random sampling, beside Optuna's SQLite storage: python -m benchmarks.storage"""

import os
import sqlite3
import tempfile
import time
from contextlib import closing
from functools import partial

import numpy as np
import optuna
import pandas as pd

from asktell import Optimizer, Real
from benchmarks.speed import mean_time

NAMES = list("abcde")


def ours(path, n):
    optimizer = Optimizer(dict.fromkeys(NAMES, Real(0, 1)), strategy="random", seed=0, storage=path)
    for start in range(0, n, 10_000):
        ids = [trial.id for trial in optimizer.ask(min(10_000, n - start))]
        optimizer.tell_table(pd.DataFrame({"id": ids, "value": np.random.default_rng(0).random(len(ids))}))
    return optimizer.ask, optimizer.tell, lambda: [trial.value for trial in Optimizer.open(path).trials]


def theirs(path, n):
    options = {"storage": f"sqlite:///{path}", "study_name": "s", "sampler": optuna.samplers.RandomSampler(0)}
    distributions = dict.fromkeys(NAMES, optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study(**options)
    study.add_trials(
        optuna.trial.create_trial(params=dict(zip(NAMES, row, strict=True)), distributions=distributions, value=1)
        for row in np.random.default_rng(0).random((n, len(NAMES))).tolist()
    )

    def read():
        return [trial.value for trial in optuna.load_study(**options).get_trials(deepcopy=False)]

    return partial(study.ask, distributions), study.tell, read


def milliseconds(ask, tell, read):
    tell(ask(), 1.0)
    moments = []
    for _ in range(200):
        start, trial, asked = time.perf_counter(), ask(), time.perf_counter()
        tell(trial, 1.0)
        moments.append([time.perf_counter() - start, time.perf_counter() - asked])
    return [*1000 * np.mean(moments, axis=0), mean_time(read, 3)]


def curves(n):
    """n learning curves of 100 steps."""
    return (np.random.default_rng(0).random((n, 1)) + 1 / np.arange(1, 101)).tolist()


def our_reports(path, n):
    optimizer = Optimizer(dict.fromkeys(NAMES, Real(0, 1)), strategy="random", seed=0, storage=path)
    for trial, curve in zip(optimizer.ask(n), curves(n), strict=True):
        optimizer.tell(trial, curve[-1], curve=enumerate(curve, 1))
    return optimizer.ask, optimizer.report


def their_reports(path, n):
    study = optuna.create_study(storage=f"sqlite:///{path}", sampler=optuna.samplers.RandomSampler(0))
    study.add_trials(optuna.trial.create_trial(value=curve[-1]) for curve in curves(n))
    # Adding the curves through Optuna takes a statement and a look-up per step.
    rows = [(i, step, value) for i, curve in enumerate(curves(n), 1) for step, value in enumerate(curve, 1)]
    with closing(sqlite3.connect(path)) as connection, connection:
        columns = "trial_id, step, intermediate_value, intermediate_value_type"
        connection.executemany(f"INSERT INTO trial_intermediate_values ({columns}) VALUES (?, ?, ?, 'FINITE')", rows)
    study = optuna.load_study(study_name=study.study_name, storage=f"sqlite:///{path}")

    def report(trial, value, step):
        trial.report(value, step)
        return trial.should_prune()

    return study.ask, report


def report_time(ask, report):
    """Of a trial that is just behind the best, so that every rule is consulted and none stops it."""
    trial = ask()
    report(trial, 1.0, 1)
    steps = iter(range(2, 100))
    return mean_time(lambda: report(trial, 1 / (step := next(steps)), step), 60)


def reports(folder):
    print("\n| milliseconds per report | trials of 100 steps | asktell | Optuna |\n|---|---|---|---|")
    for n in (100, 2000):
        times = [report_time(*make(f"{folder}/{make.__name__}-{n}.db", n)) for make in (our_reports, their_reports)]
        print(f"| | {n:,} | {times[0]:.1f} | {times[1]:.1f} |", flush=True)


if __name__ == "__main__":
    print("| milliseconds | trials | ask and tell | tell | open and read all |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for n in (100, 10_000, 100_000):
            for label, make in {"asktell": ours, "Optuna": theirs}.items():
                if make is ours or n <= 10_000:
                    calls = make(f"{folder}/{label}-{n}.db", n)
                    os.sync()
                    cells = " | ".join(f"{value:.1f}" for value in milliseconds(*calls))
                    print(f"| {label} | {n:,} | {cells} |", flush=True)
        reports(folder)
