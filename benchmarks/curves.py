"""Loss curves: making one, and keeping it so that it is made once."""

import json
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

import attrs
import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from asktell.comparison.runs import curve, new_optimizer, objective_values, objectives_of, run, sign_of, true_trials
from asktell.insight.front import reference_point
from benchmarks import peers

HERE = Path(__file__).parent
PACKAGES = {"optuna": "optuna", "random-search": "optuna", "botorch": "botorch", "ax": "ax-platform", "hebo": "HEBO"}
RECOMMEND_EVERY = 5  # evaluations, under noise


def one_thread():
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    threadpool_limits(1)


def trials_of(name, case, seed):
    """One run. Every optimizer starts where `auto` does: at the centre."""
    centre = new_optimizer(case.problem, "auto", seed).ask().params
    problem = attrs.evolve(case.problem, first=[dict(centre)])
    return run(problem, case.wrap(peers.create(name, problem, seed)), case.budget, case.batch, seed)


def _recommended(problem, trials, observed, true):
    """The true values of the trials that one neutral recommender picks: the best by BoTorch's stock model."""
    X = torch.tensor([list(trial.params.values()) for trial in trials], dtype=torch.float64)
    bounds = X.new_tensor([parameter.bounds for parameter in problem.space.values()]).T
    values = curve(observed, true, None, len(trials))
    for count in range(2 * RECOMMEND_EVERY, len(trials) + 1, RECOMMEND_EVERY):
        torch.manual_seed(0)
        model = peers.stock_model(X[:count], torch.tensor(observed[:count]), bounds)
        values[count - 1 :] = true[model.posterior(X[:count]).mean.argmax(), 0]
    return values


def losses_of(case, trials):
    """log(regret + floor) after each evaluation."""
    problem = case.problem
    objectives = objectives_of(problem)
    observed = objective_values(trials, objectives)
    true = objective_values(true_trials(problem, trials), objectives)
    if problem.reference:
        regret = problem.optimum - curve(observed, true, reference_point(objectives, problem.reference), case.budget)
    else:
        values = (
            _recommended(problem, trials, observed, true) if problem.noise else curve(observed, true, None, case.budget)
        )
        regret = sign_of(next(iter(objectives.values()))) * problem.optimum - values
    return np.log(np.fmin(regret, case.worst).clip(0) / case.floor + 1)


def loss_curve(name, make, seed):
    one_thread()
    case = make(seed)
    return losses_of(case, trials_of(name, case, seed))


class Store:
    """One optimizer's curves, by problem and seed. Peers' are committed, each with its package's version."""

    def __init__(self, name, label=None):
        self.name = name
        label = label or name
        kept = HERE / "curves" / f"{label}.jsonl"
        self.package = next((package for peer, package in PACKAGES.items() if name.startswith(peer)), "asktell")
        self.path = kept if self.package != "asktell" or kept.exists() else HERE / "scratch" / kept.name
        self.curves = {}
        self.versions = set()
        for line in self.path.read_text().splitlines() if self.path.exists() else []:
            problem, seed, made_by, length, changes = json.loads(line)
            starts, values = zip(*changes, strict=True)
            self.curves[problem, seed] = np.repeat(values, np.diff([*starts, length]))
            self.versions.add(made_by)

    def save(self, problem, seed, losses):
        losses = losses.round(3)
        changes = [[i, value] for i, value in enumerate(losses.tolist()) if i == 0 or value != losses[i - 1]]
        made_by = version(self.package)
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("a") as file:
            file.write(json.dumps([problem, seed, made_by, len(losses), changes], separators=(",", ":")) + "\n")
        self.curves[problem, seed] = losses
        self.versions.add(made_by)

    def complete(self, runs, workers, minutes=np.inf, measure=loss_curve):
        """Makes the missing curves, in order, until the time is up. `runs` maps (problem, seed) to the case's maker."""
        missing = [key for key in runs if key not in self.curves]
        if not missing:
            return
        deadline = time.monotonic() + 60 * minutes
        with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
            started = {pool.submit(measure, self.name, runs[key], key[1]): key for key in missing}
            try:
                for future in tqdm(as_completed(started), self.name, total=len(started), disable=None):
                    self.save(*started[future], future.result())
                    if time.monotonic() > deadline:
                        break
            finally:
                pool.shutdown(cancel_futures=True)
