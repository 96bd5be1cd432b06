"""Milliseconds per ask and tell, beside Optuna's GPSampler in the same run: python -m benchmarks.speed"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import greenlet  # noqa: F401  (Optuna is slower without it)
import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import asktell
from asktell import Choice, Limit, Linear, Optimizer, Pool, Real
from asktell.problems import Problem
from benchmarks import peers
from benchmarks.cases import box, vector

STRATEGIES = ("auto", "ei", "lcb")


def levy(x):
    w = 1 + (20 * np.asarray(x) - 11) / 4
    inner = (w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)
    return float(np.sin(np.pi * w[0]) ** 2 + inner.sum() + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2))


def plain(dim):
    return Problem("plain", lambda **p: levy(vector(p)), box([(0, 1)] * dim))


def noisy(dim):
    rng = np.random.default_rng(0)
    return Problem("noisy", lambda **p: levy(vector(p)) + 5 * rng.standard_normal(), box([(0, 1)] * dim))


def mixed(dim):
    levels = np.random.default_rng(0).random(50)
    space = box([(0, 1)] * (dim - 2)) | {f"x{i}": Choice(levels.tolist()) for i in (dim - 2, dim - 1)}
    return Problem("mixed", lambda **p: levy(vector(p)), space)


def limited(dim):
    def f(**params):
        x = vector(params)
        return {"y": levy(x), "mean": x.mean(), "gap": x[0] ** 2 - x[1]}

    return Problem(
        "limited", f, box([(0, 1)] * dim), {"y": "minimize"}, [Limit("mean", high=0.5), Limit("gap", high=0)]
    )


def objectives(count, dim):
    centres = {f"y{i}": centre for i, centre in enumerate(np.random.default_rng(0).random((count, dim)))}

    def f(**params):
        return {name: ((vector(params) - centre) ** 2).sum() for name, centre in centres.items()}

    return Problem("objectives", f, box([(0, 1)] * dim), dict.fromkeys(centres, "minimize"))


def history(problem, n, seed=1):
    sampler = Optimizer(problem.space, strategy="random", seed=seed)
    points = [trial.params for start in range(0, n, 10_000) for trial in sampler.ask(min(10_000, n - start))]
    return [(params, problem.f(**params)) for params in points]


def step_time(name, problem, results, steps, batch=1):
    """Milliseconds per point for the first ask, and for the `steps` after it, refits included."""
    optimizer = peers.create(name, problem, 0)
    for params, result in results:
        optimizer.tell(params, result)
    times = []
    for _ in range(steps + 1):
        start = time.perf_counter()
        for trial in optimizer.ask(batch):
            optimizer.tell(trial, problem.f(**trial.params))
        times.append(1000 * (time.perf_counter() - start) / batch)
    return times[0], np.mean(times[1:])


def beside_optuna(label, problem, n, steps, peer_steps, first=False, batch=1):
    runs, deadline = [], time.monotonic() + 30
    for seed in range(8 if n <= 100 else 1):  # short runs are repeated in turns, as the machine's pace drifts
        results = history(problem, n, seed)
        counts = {"optuna-gp": peer_steps} | dict.fromkeys(STRATEGIES, steps)
        runs.append([step_time(name, problem, results, count, batch) for name, count in counts.items()])
        if time.monotonic() > deadline:
            break
    theirs, *ours = np.mean(runs, axis=0)
    for i, title in [(1, label), (0, "first ask")][: 1 + first]:
        cells = " | ".join(f"{times[i]:.1f} ({theirs[i] / times[i]:.1f}x)" for times in ours)
        print(f"| {title} | {n} x {len(problem.space)} | {theirs[i]:.0f} | {cells} |", flush=True)


def sizes():
    # Enough steps to hold several refits; Optuna refits at every step, so fewer serve for it at large sizes.
    for n, dim, steps, peer_steps in [(20, 2, 20, 20), (100, 6, 30, 30), (300, 20, 40, 10), (1000, 10, 70, 4)]:
        beside_optuna("plain", plain(dim), n, steps, peer_steps, first=n == 1000)


def features():
    cases = {
        "batches of 16": plain,
        "two 50-level choices": mixed,
        "two limits": limited,
        "2 objectives": partial(objectives, 2),
        "4 objectives": partial(objectives, 4),
        "noise": noisy,
    }
    for label, make in cases.items():
        for n, dim, steps, peer_steps in [(30, 4, 16, 16), (300, 10, 30, 4)]:
            batch = 16 if label.startswith("batches") else 1
            beside_optuna(label, make(dim), n, max(2, steps // batch), max(1, peer_steps // batch), batch=batch)


def mean_time(action, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        action()
    return 1000 * (time.perf_counter() - start) / repeats


def _alone(label, n):
    torch.set_num_threads(1)
    space, constraints = box([(0, 1)] * 10), []
    if label == "a mixture and an inequality":
        constraints = [Linear(dict.fromkeys(space, 1), low=1, high=1), Linear({"x0": 1, "x1": -1}, high=0.1)]
    if label == "conditional":
        space = {"kind": Choice([0, 1, 2])} | {f"x{i}": Real(0, 1, when={"kind": [i % 3]}) for i in range(9)}
    if label.startswith("pool"):
        rows = np.random.default_rng(0).random((int(label.split()[2].replace(",", "")), 10))
        space = Pool(pd.DataFrame(rows, columns=list(space)))
    optimizer = Optimizer(space, constraints=constraints, seed=0)
    sampler = Optimizer(space, constraints=constraints, strategy="random", seed=1)
    for start in range(0, n, 10_000):
        for trial in sampler.ask(min(10_000, n - start)):
            optimizer.tell(trial.params, levy(list(trial.params.values())))

    def step():
        trial = optimizer.ask()
        optimizer.tell(trial, levy(list(trial.params.values())))

    point = optimizer.best.params
    action = partial(optimizer.predict, point) if label == "predict" else step
    warm_up()
    return (mean_time(action, 1), mean_time(action, 40), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)


def alone():
    """What Optuna lacks or cannot reach. Each case has a process of its own, for its peak memory."""
    print("\n| `auto`, 10 parameters | results | first call, ms | later calls, ms | peak GB |\n|---|---|---|---|---|")
    labels = ["a mixture and an inequality", "conditional", "pool of 1,000 rows", "pool of 1,000,000 rows", "predict"]
    cases = [(label, n) for label in labels for n in (30, 300)] + [("plain", n) for n in (1000, 10_000, 100_000)]
    for label, n in cases:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            first, later, peak = process.submit(_alone, label, n).result()
        print(f"| {label} | {n:,} | {first:.0f} | {later:.1f} | {peak:.2f} |", flush=True)


def _run_time(n, workers, threads):
    if threads:
        torch.set_num_threads(threads)
        threadpool_limits(threads)
    warm_up()
    optimizer = Optimizer(box([(0, 1)] * 10), seed=0)

    def f(**params):
        end = time.process_time() + 0.05 * (workers > 1)
        while time.process_time() < end:
            pass
        return 10 * sum((x - 0.55) ** 2 for x in params.values())

    for params, _ in history(plain(10), n):
        optimizer.tell(params, 10 * sum((x - 0.55) ** 2 for x in params.values()))
    return mean_time(lambda: optimizer.run(f, n + 60, workers=workers, progress=False), 1) / 60


def threads():
    print("\n| `run`, 10 parameters | results | one thread, ms | default threads, ms |\n|---|---|---|---|")
    for workers in (1, 4):
        for n in (100, 1000):
            times = []
            for count in (1, None):
                with ProcessPoolExecutor(1, get_context("spawn")) as process:
                    times.append(process.submit(_run_time, n, workers, count).result())
            label = "serial" if workers == 1 else "4 workers that compute for 50 ms, start-up included"
            print(f"| {label} | {n:,} | {times[0]:.1f} | {times[1]:.1f} |", flush=True)


def seconds(*arguments, folder=None, repeats=1):
    run = partial(subprocess.run, [sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return min(mean_time(run, 1) for _ in range(repeats)) / 1000


def commands():
    print("\n| start-up | seconds |\n|---|---|")
    for label, arguments in [("import torch", None), ("import asktell", None), ("asktell --help", "-m asktell --help")]:
        print(f"| `{label}` | {seconds(*arguments.split() if arguments else ('-c', label), repeats=5):.2f} |")
    lines = {
        "ask": "ask s.db -n 8 --out next.csv",
        "tell": "tell s.db next.csv",
        "show": "show s.db",
        "show --out": "show s.db --out all.xlsx",
        "run, 10 trials": "run s.db --budget BUDGET -- echo {x0}\n{x1}\n{x2}\n{x3}",
        "report": "report s.db report.html",
    }
    print(f"\n| seconds, with this many trials | {' | '.join(lines)} |\n{'|---' * (len(lines) + 1)}|")
    for n in (30, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            rows = [params | {"value": value} for params, value in history(plain(4), n)]
            asktell.Optimizer(plain(4).space, seed=0, storage=Path(folder, "s.db")).tell_table(pd.DataFrame(rows))
            times = []
            for label, line in lines.items():
                if label == "tell":
                    pd.read_csv(sheet := Path(folder, "next.csv")).assign(value=1.0).to_csv(sheet, index=False)
                times.append(seconds("-m", "asktell", *line.replace("BUDGET", str(n + 18)).split(" "), folder=folder))
        print(f"| {n:,} | {' | '.join(f'{t:.2f}' for t in times)} |", flush=True)


def warm_up():
    """Imports and first calls are not counted."""
    for name in ("optuna-gp", *STRATEGIES):
        step_time(name, plain(2), history(plain(2), 12), 2)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, features, alone, threads, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=f"some of {', '.join(parts)}")
    chosen = parser.parse_args().parts
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    threadpool_limits(1)
    warm_up()
    if {"sizes", "features"} & set(chosen):
        print(f"| case | results x parameters | Optuna | {' | '.join(STRATEGIES)} |\n|---|---|---|---|---|---|")
    for name in chosen:
        parts[name]()
