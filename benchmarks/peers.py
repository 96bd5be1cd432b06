"""Every optimizer, at its defaults, behind `ask(n) -> [(handle, params)]` and `tell(handle, outcomes)`."""

import logging
from functools import partial

import numpy as np
import optuna
import pandas as pd
import torch

import asktell

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Asktell:
    def __init__(self, problem, seed, strategy):
        objectives = [f"y{i}" for i in range(problem.objectives)]
        limited = [f"c{i}" for i in range(problem.limits)]
        self.names = objectives + limited
        self.optimizer = asktell.Optimizer(
            problem.space,
            direction=dict.fromkeys(objectives, "minimize"),
            constraints=[asktell.Limit(name, high=0) for name in limited],
            strategy=strategy,
            seed=seed,
        )

    def ask(self, n):
        return [(trial, trial.params) for trial in self.optimizer.ask(n)]

    def tell(self, trial, outcomes):
        self.optimizer.tell(trial, dict(zip(self.names, outcomes, strict=True)))

    def load(self, results):
        for params, outcomes in results:
            self.tell(params, outcomes)

    def recommend(self):
        return self.optimizer.recommend().params


def distribution(parameter):
    if isinstance(parameter, asktell.Choice):
        return optuna.distributions.CategoricalDistribution(parameter.values)
    whole = isinstance(parameter, asktell.Integer)
    kind = optuna.distributions.IntDistribution if whole else optuna.distributions.FloatDistribution
    return kind(parameter.low, parameter.high, log=parameter.log, step=parameter.step)


class Optuna:
    def __init__(self, problem, seed, sampler):
        self.problem = problem
        self.distributions = {name: distribution(p) for name, p in problem.space.items()}
        options = {"constraints_func": lambda trial: trial.user_attrs["limits"]} if problem.limits else {}
        if sampler is optuna.samplers.RandomSampler:
            options = {}
        directions = ["minimize"] * problem.objectives
        self.study = optuna.create_study(directions=directions, sampler=sampler(seed=seed, **options))

    def ask(self, n):
        return [self._ask_one() for _ in range(n)]

    def _ask_one(self):
        trial, params = self.study.ask(), {}
        for name, parameter in self.problem.space.items():
            if all(params.get(parent) in values for parent, values in parameter.when.items()):
                params[name] = trial._suggest(name, self.distributions[name])
        return trial, params

    def tell(self, trial, outcomes):
        if self.problem.limits:
            trial.set_user_attr("limits", outcomes[self.problem.objectives :])
        self.study.tell(trial, outcomes[: self.problem.objectives])

    def load(self, results):
        for params, outcomes in results:
            self.study.add_trial(
                optuna.trial.create_trial(
                    params=params,
                    distributions={name: self.distributions[name] for name in params},
                    values=outcomes[: self.problem.objectives],
                    system_attrs={"constraints": outcomes[self.problem.objectives :]} if self.problem.limits else {},
                )
            )

    def recommend(self):
        return self.study.best_params


class BoTorch:
    """The loop of BoTorch's documentation: 2d Sobol points, then SingleTaskGP, LogEI and optimize_acqf."""

    def __init__(self, problem, seed):
        torch.manual_seed(seed)
        self.names, self.X, self.Y = list(problem.space), [], []
        self.bounds = torch.tensor([(p.low, p.high) for p in problem.space.values()], dtype=torch.float64).T
        self.sobol = torch.quasirandom.SobolEngine(len(self.names), scramble=True, seed=seed)

    def ask(self, n):
        from botorch import acquisition, fit_gpytorch_mll, models, optim
        from gpytorch.mlls import ExactMarginalLogLikelihood

        dim = len(self.names)
        if len(self.X) < max(5, 2 * dim):
            x = self.bounds[0] + self.sobol.draw(1)[0] * (self.bounds[1] - self.bounds[0])
        else:
            X, Y = torch.stack(self.X), -torch.tensor(self.Y, dtype=torch.float64)
            model = models.SingleTaskGP(X, Y, input_transform=models.transforms.Normalize(dim, bounds=self.bounds))
            fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
            log_ei = acquisition.LogExpectedImprovement(model, Y.max())
            x = optim.optimize_acqf(log_ei, self.bounds, q=1, num_restarts=10, raw_samples=512)[0][0]
        return [(x, dict(zip(self.names, x.tolist(), strict=True)))]

    def tell(self, x, outcomes):
        self.X.append(x)
        self.Y.append(outcomes)


class Ax:
    def __init__(self, problem, seed):
        from ax import Client, RangeParameterConfig

        logging.disable(logging.WARNING)
        self.client = Client(random_seed=seed)
        self.client.configure_experiment(
            [RangeParameterConfig(name, (p.low, p.high), "float") for name, p in problem.space.items()]
        )
        self.client.configure_optimization(objective="-y")

    def ask(self, n):
        return list(self.client.get_next_trials(n).items())

    def tell(self, index, outcomes):
        self.client.complete_trial(index, {"y": outcomes[0]})


class Hebo:
    def __init__(self, problem, seed):
        from hebo.design_space.design_space import DesignSpace
        from hebo.optimizers.hebo import HEBO

        np.random.seed(seed)
        torch.manual_seed(seed)
        ranges = [{"name": name, "type": "num", "lb": p.low, "ub": p.high} for name, p in problem.space.items()]
        self.hebo = HEBO(DesignSpace().parse(ranges), scramble_seed=seed)

    def ask(self, n):
        return [(params, params) for params in self.hebo.suggest(n).to_dict("records")]

    def tell(self, params, outcomes):
        self.hebo.observe(pd.DataFrame([params]), np.array([outcomes]))


PEERS = {
    "optuna-gp": partial(Optuna, sampler=optuna.samplers.GPSampler),
    "optuna-tpe": partial(Optuna, sampler=optuna.samplers.TPESampler),
    "random-search": partial(Optuna, sampler=optuna.samplers.RandomSampler),
    "botorch": BoTorch,
    "ax": Ax,
    "hebo": Hebo,
}


def create(name, problem, seed):
    """A peer, or asktell with the strategy of that name."""
    return PEERS[name](problem, seed) if name in PEERS else Asktell(problem, seed, name)
