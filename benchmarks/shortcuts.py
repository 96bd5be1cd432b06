"""What two shortcuts cost and save: python -m benchmarks.shortcuts"""

from functools import partial
from unittest import mock

import numpy as np
import torch
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning

from asktell.acquisition.hypervolume import open_boxes
from benchmarks import peers
from benchmarks.functions import classic
from benchmarks.speed import history, mean_time


def log_regret(name, seed, limit):
    problem = classic(name, seed).problem
    optimizer = peers.create("auto", problem, seed)
    for params, value in history(problem, 2500):
        optimizer.tell(params, value)
    with mock.patch("asktell.surrogate.training.MAX_MODELLED", limit):
        optimizer.run(problem.f, 2515, progress=False)
    return np.log(max(optimizer.best.value - problem.optimum, 1e-3))


def subsets():
    print("| regret after 2,500 random results and 15 asks | 1,000 modelled | all modelled |\n|---|---|---|")
    for name in ("hartmann6", "rosenbrock4", "ackley5", "levy8", "styblinski4", "griewank6"):
        runs = [[log_regret(name, seed, limit) for seed in range(100, 103)] for limit in (1000, 10**6)]
        print("| {} | {:.3g} | {:.3g} |".format(name, *np.exp(np.mean(runs, axis=1))), flush=True)


def boxes():
    print("\n| splitting the space above a front of 50, ms | ours | BoTorch |\n|---|---|---|")
    for count in (2, 3, 4):
        front = np.abs(np.random.default_rng(0).standard_normal((50, count)))
        front, corner = front / np.linalg.norm(front, axis=1, keepdims=True), np.zeros(count)
        ours = mean_time(partial(open_boxes, front, corner), 5)
        theirs = mean_time(partial(FastNondominatedPartitioning, torch.tensor(corner), torch.tensor(front)), 5)
        print(f"| {count} objectives | {ours:.1f} | {theirs:.1f} |")


if __name__ == "__main__":
    subsets()
    boxes()
