"""Milliseconds per ask and tell, beside Optuna's GPSampler in the same run: python -m benchmarks.speed"""

import argparse
import re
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
from asktell import AtMost, Choice, Limit, Linear, Optimizer, Pool, Real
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


def beside_optuna(label, problem, n, steps, peer_steps, first=False, batch=1, others=()):
    runs, deadline = [], time.monotonic() + 30
    for seed in range(8 if n <= 100 else 1):  # short runs are repeated in turns, as the machine's pace drifts
        results = history(problem, n, seed)
        counts = {"optuna-gp": peer_steps} | dict.fromkeys(STRATEGIES, steps) | dict(others)
        runs.append([step_time(name, problem, results, count, batch) for name, count in counts.items()])
        if time.monotonic() > deadline:
            break
    theirs, *ours = np.mean(runs, axis=0)
    for i, title in [(1, label), (0, "first ask")][: 1 + first]:
        cells = " | ".join(f"{times[i]:.1f} ({theirs[i] / times[i]:.1f}x)" for times in ours)
        print(f"| {title} | {n} x {len(problem.space)} | {theirs[i]:.0f} | {cells} |", flush=True)


def heading(*names):
    print(f"\n| case | results x parameters | GPSampler | {' | '.join(names)} |\n{'|---' * (len(names) + 3)}|")


def sizes():
    heading(*STRATEGIES, "TPE", "egobox")
    # Enough steps to hold several refits; Optuna refits at every step, so fewer serve for it at large sizes.
    for n, dim, steps, peer_steps in [(20, 2, 20, 20), (100, 6, 30, 30), (300, 20, 40, 10), (1000, 10, 70, 4)]:
        others = {"optuna-tpe": steps} | ({"egobox": 3 if n > 20 else steps} if n <= 100 else {})  # it is slow beyond
        beside_optuna("plain", plain(dim), n, steps, peer_steps, first=n == 1000, others=others)


def features():
    heading(*STRATEGIES)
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


def _table(count, seed):
    X = np.random.default_rng(seed).random((count, 10))
    return pd.DataFrame(X, columns=list(CUBE))


def _sources(count, results):
    return [(X := _table(results, seed)).assign(value=list(map(levy, X.to_numpy()))) for seed in range(count)]


def _described():
    table = pd.DataFrame(np.random.default_rng(0).random((50, 2000)))
    table.insert(0, "name", np.arange(50) / 50)
    return CUBE | {"x9": Choice(table["name"], descriptors=table)}


def _choices(count):
    return {f"x{i}": Choice(np.arange(1000) / 1000) for i in range(count)}


CUBE = box([(0, 1)] * 10)
TOTAL = Linear(dict.fromkeys(CUBE, 1), low=1, high=1)
ALONE = {  # the arguments of each case's Optimizer, and the numbers of results
    "plain": (dict, (30, 300, 1000, 10_000, 100_000)),
    "a mixture and an inequality": (lambda: {"constraints": [TOTAL, Linear({"x0": 1, "x1": -1}, high=0.1)]}, (30, 300)),
    "a mixture of at most 3": (lambda: {"constraints": [TOTAL, AtMost(3, list(CUBE))]}, (30, 300)),
    "conditional": (
        lambda: {
            "space": {"kind": Choice([0, 1, 2])} | {f"x{i}": Real(0, 1, when={"kind": [i % 3]}) for i in range(9)}
        },
        (30, 300),
    ),
    "batches of 8, per point": (dict, (30, 300)),
    "shared, per point": (dict, (30, 300)),
    "nine in ten stopped": (dict, (30, 300)),
    "2,000 descriptors of 50 choices": (lambda: {"space": _described()}, (30, 300)),
    "5 sources of 50": (lambda: {"learn_from": _sources(5, 50)}, (30, 300)),
    "20 sources of 1,000": (lambda: {"learn_from": _sources(20, 1000)}, (30, 300)),
    "pool of 1,000 rows": (lambda: {"space": Pool(_table(1000, 0))}, (30, 300)),
    "pool of 1,000,000 rows": (lambda: {"space": Pool(_table(10**6, 0))}, (30, 300)),
    "100 choices of 1,000 levels": (lambda: {"space": _choices(100)}, (30, 300)),
    "500 choices of 1,000 levels": (lambda: {"space": _choices(500)}, (30, 300)),
    "predict": (dict, (30, 300)),
    "outlook": (dict, (30, 300)),
}


def _alone(label, n):
    torch.set_num_threads(1)
    step_time("auto", plain(2), history(plain(2), 12), 2)
    arguments = {"space": CUBE} | ALONE[label][0]()
    start = time.perf_counter()
    optimizer = Optimizer(**arguments, seed=0)
    opening = 1000 * (time.perf_counter() - start)
    sampler = Optimizer(arguments["space"], constraints=arguments.get("constraints"), strategy="random", seed=1)
    for start in range(0, n, 10_000):
        for trial in sampler.ask(min(10_000, n - start)):
            value = levy(list(trial.params.values()))
            curve = [(step, value + 1 / step) for step in range(1, 21)] if "stopped" in label else None
            if curve and trial.id % 10:
                optimizer.stop(trial.params, curve=curve[: 1 + trial.id % 3])
            else:
                optimizer.tell(trial.params, value, curve=curve)
    batch = 8 if "per point" in label else 1

    def step():
        for trial in optimizer.ask(batch, shared=["x0"] if "shared" in label else []):
            optimizer.tell(trial, levy(list(trial.params.values())))

    action = {"predict": partial(optimizer.predict, optimizer.best.params), "outlook": optimizer.outlook}.get(
        label, step
    )
    first = opening + mean_time(action, 1) / batch
    later = mean_time(action, 5 if first > 300 or batch > 1 or label == "outlook" else 40) / batch
    return first, later, _peak_gigabytes()


def _peak_gigabytes():
    """Of this process alone: `ru_maxrss` starts at the parent's."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e6


def alone():
    """What Optuna lacks or cannot reach. Each case has a process of its own, for its peak memory."""
    print("\n| `auto` | results | opening and first call, ms | later calls, ms | peak GB |\n|---|---|---|---|---|")
    for label, (_, counts) in ALONE.items():
        rows = []
        for n in counts:
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                rows.append(process.submit(_alone, label, n).result())
        first, later, peaks = zip(*rows, strict=True)
        cells = [
            [f"{n:,}" for n in counts],
            *([f"{ms:.0f}" if ms > 2 else f"{ms:.1f}" for ms in c] for c in (first, later)),
        ]
        print(f"| {label} | {' | '.join(' / '.join(cell) for cell in cells)} | {max(peaks):.2f} |", flush=True)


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


def ask_over_torch(folder):
    """The two are timed in turns, as the machine's pace drifts."""
    ask = partial(seconds, "-m", "asktell", "ask", "s.db", folder=folder)
    return np.median([ask() / seconds("-c", "import torch") for _ in range(9)])


def commands():
    print("\n| start-up | seconds |\n|---|---|")
    for label, arguments in [("import torch", None), ("import asktell", None), ("asktell --help", "-m asktell --help")]:
        print(f"| `{label}` | {seconds(*arguments.split() if arguments else ('-c', label), repeats=5):.2f} |")
    lines = {
        "ask": "ask s.db",
        "ask -n 8 --out": "ask s.db -n 8 --out next.csv",
        "tell": "tell s.db next.csv",
        "show": "show s.db",
        "show --out": "show s.db --out all.xlsx",
        "run, 10 trials": "run s.db --budget BUDGET -- echo {x0}\n{x1}\n{x2}\n{x3}",
        "report": "report s.db report.html",
    }
    titles = ["seconds, with this many trials", *lines, "ask over `import torch`"]
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    for n in (30, 10_000):
        with tempfile.TemporaryDirectory() as folder:
            rows = [params | {"value": value} for params, value in history(plain(4), n)]
            asktell.Optimizer(plain(4).space, seed=0, storage=Path(folder, "s.db")).tell_table(pd.DataFrame(rows))
            times = []
            for label, line in lines.items():
                if label == "tell":
                    pd.read_csv(sheet := Path(folder, "next.csv")).assign(value=1.0).to_csv(sheet, index=False)
                arguments = line.replace("BUDGET", str(n + 18)).split(" ")
                times.append(seconds("-m", "asktell", *arguments, folder=folder, repeats=5 if label == "ask" else 1))
            ratio = ask_over_torch(folder)
        print(f"| {n:,} | {' | '.join(f'{t:.2f}' for t in times)} | {ratio:.2f}x |", flush=True)


def warm_up():
    """Imports and first calls are not counted."""
    for name in ("optuna-gp", "optuna-tpe", *STRATEGIES):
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
    for name in chosen:
        parts[name]()
