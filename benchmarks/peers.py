"""Other optimizers, at their defaults, behind the part of `Optimizer`'s interface that the loop uses."""

import logging
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import optuna
import pandas as pd
import torch

import asktell
from asktell.comparison.runs import new_optimizer, objectives_of, sign_of

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Peer:
    """A subclass gives `suggest(n)` and `learn(params, losses, violations)`, with None for a failure's losses.

    Its trials are recorded in an `Optimizer` that never suggests anything, so that both sides are judged alike.
    """

    def __init__(self, problem, seed):
        self.problem = problem
        self.signs = {name: sign_of(way) for name, way in objectives_of(problem).items()}
        self.record = new_optimizer(problem, "random", seed)

    def ask(self, n=None, fixed=None):
        points = [fixed] if fixed else self.suggest(1 if n is None else n) if n != 0 else []
        trials = [self.record.ask(fixed=point) for point in points]
        return trials[0] if n is None else trials

    def tell(self, trial, result, params=None):
        told = self.record.tell(trial, result, params=params)
        if told.status == "failed":
            self.learn(told.params, None, None)
            return told
        losses = [-sign * told.outcomes[name] for name, sign in self.signs.items()]
        violations = [
            max(limit.interval[0] - told.outcomes[limit.outcome], told.outcomes[limit.outcome] - limit.interval[1])
            for limit in self.problem.constraints
        ]
        self.learn(told.params, losses, violations)
        return told


def distribution(parameter):
    if isinstance(parameter, asktell.Choice):
        return optuna.distributions.CategoricalDistribution(parameter.values)
    whole = isinstance(parameter, asktell.Integer)
    kind = optuna.distributions.IntDistribution if whole else optuna.distributions.FloatDistribution
    return kind(parameter.low, parameter.high, log=parameter.log, step=parameter.step)


class Optuna(Peer):
    def __init__(self, problem, seed, sampler):
        super().__init__(problem, seed)
        self.distributions = {name: distribution(p) for name, p in problem.space.items()}
        options = {"constraints_func": lambda trial: trial.user_attrs["limits"]} if problem.constraints else {}
        if sampler is optuna.samplers.RandomSampler:
            options = {}
        self.study = optuna.create_study(
            directions=["minimize"] * len(self.signs), sampler=sampler(seed=seed, **options)
        )
        self.running = []

    def suggest(self, n):
        for _ in range(n):
            trial = self.study.ask()
            self.running.append(trial)
            for name, parameter in self.problem.space.items():
                if all(trial.params.get(parent) in values for parent, values in parameter.when.items()):
                    trial._suggest(name, self.distributions[name])
        return [trial.params for trial in self.running[-n:]]

    def learn(self, params, losses, violations):
        # What was run may differ from what was asked, and only a new trial can say so. Samplers ignore failed ones.
        if self.running:
            self.study.tell(self.running.pop(0), state=optuna.trial.TrialState.FAIL)
        if losses:
            trial = optuna.trial.create_trial(
                params=dict(params),
                distributions={name: self.distributions[name] for name in params},
                values=losses,
                system_attrs={"constraints": violations} if violations else {},
            )
            self.study.add_trial(trial)


class Egobox(Peer):
    """egobox's Egor at its defaults, for real parameters. It must be told some results first."""

    def __init__(self, problem, seed):
        import egobox

        super().__init__(problem, seed)
        self.egor = egobox.Egor([list(parameter.bounds) for parameter in problem.space.values()], seed=seed)
        self.X = []
        self.Y = []

    def suggest(self, n):
        (x,) = self.egor.suggest(np.array(self.X), np.array(self.Y))
        return [dict(zip(self.problem.space, x.tolist(), strict=True))]

    def learn(self, params, losses, violations):
        self.X.append(list(params.values()))
        self.Y.append(losses)


class BoTorch(Peer):
    """The loop of BoTorch's documentation: 2d Sobol points, then SingleTaskGP, LogEI and optimize_acqf."""

    def __init__(self, problem, seed):
        super().__init__(problem, seed)
        torch.manual_seed(seed)
        self.X = []
        self.Y = []
        self.bounds = torch.tensor([(p.low, p.high) for p in problem.space.values()], dtype=torch.float64).T
        self.sobol = torch.quasirandom.SobolEngine(len(problem.space), scramble=True, seed=seed)

    def suggest(self, n):
        from botorch import acquisition, optim

        if len(self.X) < max(5, 2 * len(self.problem.space)):
            x = self.bounds[0] + self.sobol.draw(1)[0] * (self.bounds[1] - self.bounds[0])
        else:
            Y = -torch.tensor(self.Y, dtype=torch.float64)
            model = stock_model(torch.tensor(self.X, dtype=torch.float64), Y, self.bounds)
            log_ei = acquisition.LogExpectedImprovement(model, Y.max())
            x = optim.optimize_acqf(log_ei, self.bounds, q=1, num_restarts=10, raw_samples=512)[0][0]
        return [dict(zip(self.problem.space, x.clamp(*self.bounds).tolist(), strict=True))]

    def learn(self, params, losses, violations):
        self.X.append(list(params.values()))
        self.Y.append(losses)


def stock_model(X, Y, bounds):
    from botorch import fit_gpytorch_mll, models
    from gpytorch.mlls import ExactMarginalLogLikelihood

    model = models.SingleTaskGP(X, Y, input_transform=models.transforms.Normalize(X.shape[1], bounds=bounds))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def within(space, point):
    """A peer's point, less any rounding error that puts it outside the bounds."""
    return {
        name: point[name] if isinstance(p, asktell.Choice) else min(max(point[name], p.low), p.high)
        for name, p in space.items()
    }


class Ax(Peer):
    def __init__(self, problem, seed):
        from ax import ChoiceParameterConfig, Client, RangeParameterConfig

        super().__init__(problem, seed)
        logging.disable(logging.WARNING)
        self.names = {name: f"p{i}" for i, name in enumerate(problem.space)}  # Ax refuses some characters

        def config(name, p):
            if isinstance(p, asktell.Choice):
                return ChoiceParameterConfig(name, list(p.values), "str", is_ordered=False)
            kind = "int" if isinstance(p, asktell.Integer) else "float"
            return RangeParameterConfig(name, (p.low, p.high), kind, scaling="log" if p.log else "linear")

        self.client = Client(random_seed=seed)
        self.client.configure_experiment([config(self.names[name], p) for name, p in problem.space.items()])
        self.client.configure_optimization(objective="-y")
        self.client.configure_generation_strategy(initialize_with_center=False)  # it is given the centre, as all are
        self.running = []

    def suggest(self, n):
        asked = self.client.get_next_trials(n)
        points = [
            within(self.problem.space, {name: p[own] for name, own in self.names.items()}) for p in asked.values()
        ]
        self.running += zip(asked, points, strict=True)
        return points

    def learn(self, params, losses, violations):
        index, asked = self.running.pop(0) if self.running else (None, None)
        if asked != params:
            if index is not None:
                self.client.mark_trial_failed(index)
            index = self.client.attach_trial({self.names[name]: value for name, value in params.items()})
        if losses:
            self.client.complete_trial(index, {"y": losses[0]})
        else:
            self.client.mark_trial_failed(index)


class Hebo(Peer):
    def __init__(self, problem, seed):
        from hebo.design_space.design_space import DesignSpace
        from hebo.optimizers.hebo import HEBO

        super().__init__(problem, seed)
        np.random.seed(seed)
        torch.manual_seed(seed)

        def config(p):
            if isinstance(p, asktell.Choice):
                return {"type": "cat", "categories": list(p.values)}
            return {
                "type": "int" if isinstance(p, asktell.Integer) else "pow" if p.log else "num",
                "lb": p.low,
                "ub": p.high,
            }

        space = DesignSpace().parse([{"name": name, **config(p)} for name, p in problem.space.items()])
        self.hebo = HEBO(space, scramble_seed=seed)

    def suggest(self, n):
        with redirect_stdout(None):  # it prints each time that it adds jitter
            points = self.hebo.suggest(n).to_dict("records")
        return [within(self.problem.space, point) for point in points]

    def learn(self, params, losses, violations):
        self.hebo.observe(pd.DataFrame([dict(params)]), np.array([losses or [np.nan]]))


PEERS = {
    "egobox": Egobox,
    "optuna-gp": partial(Optuna, sampler=optuna.samplers.GPSampler),
    "optuna-tpe": partial(Optuna, sampler=optuna.samplers.TPESampler),
    "random-search": partial(Optuna, sampler=optuna.samplers.RandomSampler),
    "botorch": BoTorch,
    "ax": Ax,
    "hebo": Hebo,
}


def create(name, problem, seed):
    """A peer, or asktell with the strategy of that name."""
    return PEERS[name](problem, seed) if name in PEERS else new_optimizer(problem, name, seed)
