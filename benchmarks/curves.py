"""Regret curves: making one, and keeping it so that it is made once."""

import json
import warnings
from pathlib import Path

import moocore
import numpy as np
import torch
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.problems import PROBLEMS

HERE = Path(__file__).parent


def regret_curve(optimizer_name, problem_name, seed):
    """The regret after each evaluation. Under noise it is that of the recommendation, renewed every tenth."""
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    threadpool_limits(1)
    problem = PROBLEMS[problem_name](seed)
    optimizer = peers.create(optimizer_name, problem, seed)
    rng = np.random.default_rng([seed, 1])
    feasible, curve, regret = [], [], problem.worst
    while len(curve) < problem.budget:
        for handle, params in optimizer.ask(problem.batch):
            outcomes = np.atleast_1d(problem.f(params))
            optimizer.tell(handle, (outcomes + problem.noise * rng.standard_normal()).tolist())
            if problem.noise:
                if not curve or len(curve) % 10 == 9:
                    regret = problem.f(optimizer.recommend()) - problem.optimum
            elif (outcomes[problem.objectives :] <= 0).all():
                feasible.append(outcomes[: problem.objectives])
                best = -moocore.hypervolume(feasible, ref=problem.reference) if problem.reference else np.min(feasible)
                regret = best - problem.optimum
            curve.append(float(f"{regret:.4g}"))
    return curve


def _path(optimizer):
    """Peers' curves do not change and are committed. Our own are scratch."""
    return HERE / ("curves" if optimizer in peers.PEERS else "scratch") / f"{optimizer}.jsonl"


def save(optimizer, problem, seed, curve):
    changes = [[i, value] for i, value in enumerate(curve) if i == 0 or value != curve[i - 1]]
    _path(optimizer).parent.mkdir(exist_ok=True)
    with _path(optimizer).open("a") as file:
        file.write(json.dumps([problem, seed, len(curve), changes], separators=(",", ":")) + "\n")


def load(optimizer):
    """{(problem, seed): curve}"""
    curves = {}
    for line in _path(optimizer).read_text().splitlines() if _path(optimizer).exists() else []:
        problem, seed, length, changes = json.loads(line)
        starts, values = zip(*changes, strict=True)
        curves[problem, seed] = np.repeat(values, np.diff([*starts, length]))
    return curves
