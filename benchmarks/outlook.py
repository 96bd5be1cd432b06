"""Whether `outlook` is calibrated on real tables: python -m benchmarks.outlook

Half of the runs are replayed in the box, and half choose from the table as a `Pool`. At several points of each run, the
outlook for the next ten trials is set beside what those then gained on the recommendation.
"""

import argparse
import math
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from asktell import Optimizer, Pool
from benchmarks import tables
from benchmarks.curves import one_thread
from benchmarks.quality import FIRST_SEED

AHEAD = 10
CHECKPOINTS = (10, 20, 30, 40)
MARGINS = (0, 0.05, 0.2)  # as shares of the way from a table's best to its median
BINS = (0, 0.1, 0.3, 0.5, 0.7, 1)


def forecasts(make, seed):
    """A row for each checkpoint and margin of one run."""
    one_thread()
    table = make()
    is_pool = seed % 2
    optimizer = Optimizer(Pool(table.settings) if is_pool else table.space, seed=seed)
    loop = optimizer if is_pool else tables.Replay(table, optimizer)
    losses = []
    rows = []
    for count in range(min(CHECKPOINTS[-1] + AHEAD, len(table.points))):
        if count in CHECKPOINTS and (advice := optimizer.advice(AHEAD)).outlook:
            held = advice.recommended[0][0].value
            for margin in MARGINS:
                outlook = optimizer.outlook(AHEAD, margin * table.span)
                known = {"count": count, "since": count - np.nanargmin(losses), "margin": margin, "held": held}
                rows.append(known | {"chance": outlook.chance, "expected": outlook.gain / table.span})
        trial = loop.ask()
        losses.append(table.loss(**trial.params))
        loop.tell(trial, losses[-1])
    for row in rows:
        row["gain"] = max(row["held"] - np.fmin.reduce(losses[row["count"] : row["count"] + AHEAD]), 0) / table.span
    return rows


def gather(part, runs, workers):
    jobs = [
        (make, FIRST_SEED[part] + i)
        for tasks in tables.TABLES[part].values()
        for make in tasks.values()
        for i in range(math.ceil(runs / len(tasks)))
    ]
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        frame = pd.DataFrame([row for rows in pool.map(forecasts, *zip(*jobs, strict=True)) for row in rows])
    print(f"{len(jobs)} runs, {len(frame)} forecasts")
    return frame.assign(gained=frame["gain"] > frame["margin"])


def rule_of_thumb(rows):
    """A logistic rule on the number of trials and the time since the last gain, fitted to these very rows."""
    features = np.log(rows[["count", "since"]])
    return LogisticRegression().fit(features, rows["gained"]).predict_proba(features)[:, 1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", action="store_true", help="use the tables and seeds that are for tuning")
    parser.add_argument("--runs", type=int, default=24, help="per family")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    frame = gather("tune" if options.tune else "report", options.runs, options.workers)
    bins = frame.groupby(pd.cut(frame["chance"], BINS, include_lowest=True), observed=True)
    print(bins.agg(forecasts=("gained", "size"), said=("chance", "mean"), happened=("gained", "mean")).round(3))
    for margin, rows in frame.groupby("margin"):
        ours, rule = (np.mean((chance - rows["gained"]) ** 2) for chance in (rows["chance"], rule_of_thumb(rows)))
        print(f"Margin {margin}: Brier score {ours:.3f}, and {rule:.3f} by a rule for that margin")
    ours, rule = (np.mean((chance - frame["gained"]) ** 2) for chance in (frame["chance"], rule_of_thumb(frame)))
    print(f"All margins: Brier score {ours:.3f}, and {rule:.3f} by one rule for all")
    print(f"Mean gain: {frame['expected'].mean():.3f} expected, {frame['gain'].mean():.3f} real")


if __name__ == "__main__":
    main()
