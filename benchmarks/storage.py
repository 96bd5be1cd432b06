"""Stored studies with random sampling, beside Optuna's SQLite storage: python -m benchmarks.storage"""

import os
import tempfile
import time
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
