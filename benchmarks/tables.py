"""Tables of real experiments and training runs as problems, by replay and by emulator.

They are read from the folder that ASKTELL_TABLES names; docs/development.md lists their sources.
"""

import os
from functools import cache, cached_property, partial
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from asktell import Choice, Integer, Optimizer, Real
from asktell.problems import Problem
from benchmarks.cases import Case

BUDGET = 50
FLOOR = 0.02  # of the way from a table's best to its median: about what replicates differ by
SHORT_RANGE = 20  # whole numbers that span at most this are an Integer


@cache
def read(name):
    if "ASKTELL_TABLES" not in os.environ:
        raise SystemExit("Set ASKTELL_TABLES to the folder with the tables (see docs/development.md).")
    return pd.read_csv(Path(os.environ["ASKTELL_TABLES"]) / name)


def _parameter(column, log):
    if column.dtype.kind not in "if":
        return Choice(sorted(set(column)))
    if set(column) == set(range(int(column.min()), int(column.max()) + 1)[: SHORT_RANGE + 1]):
        return Integer(column.min(), column.max())
    return Real(column.min(), column.max(), log=log)


class Table:
    """Settings and their losses, with replicates averaged. NaN marks a run that diverged."""

    def __init__(self, settings, losses, log=()):
        losses = losses.groupby([settings[name] for name in settings], sort=False).mean()
        self.settings = losses.index.to_frame(index=False)
        self.losses = losses.to_numpy()
        self.best = np.nanmin(self.losses)
        self.span = np.median(np.nan_to_num(self.losses, nan=np.inf)) - self.best  # up to the median
        self.space = {name: _parameter(column, name in log) for name, column in self.settings.items()}
        self.points = self.settings.to_dict("records")
        self._space = Optimizer(self.space, strategy="random").space
        self.features = self.features_of(self.points)
        self._rows = {tuple(point.values()): row for row, point in enumerate(self.points)}

    def features_of(self, points):
        """The unit cube, with different categories at distance 1."""
        X = self._space.encode(points)
        columns = [
            x[:, None] if p.ordered else np.eye(p.size)[(x * p.size).astype(int)] / 2**0.5
            for x, p in zip(X.T, self._space.parameters, strict=True)
        ]
        return np.hstack(columns)

    def nearest(self, params, tried):
        distances = ((self.features - self.features_of([params])) ** 2).sum(1)
        return np.where(tried, np.inf, distances).argmin()

    def row(self, params):
        return self._rows[tuple(params[name] for name in self.space)]

    def loss(self, **params):
        return self.losses[self.row(params)]

    @cached_property
    def _forest(self):
        # Diverged runs and huge losses would swamp the averages of their neighbours.
        cap = np.nanquantile(self.losses, 0.9)
        forest = ExtraTreesRegressor(30, min_samples_leaf=2, random_state=0)
        return forest.fit(self.features, np.fmin(self.losses, cap))

    def emulate(self, points):
        features = self.features_of(points).astype(np.float32)
        return np.mean([tree.predict(features, check_input=False) for tree in self._forest.estimators_], axis=0)

    @cached_property
    def emulated_range(self):
        """The emulator's best, at the rows and at random points, and its median at the rows."""
        rng = np.random.default_rng(0)
        random = self._space.decode(self._space.snap(self._space.quantile(rng.random((20_000, self._space.dim)))))
        at_rows = self.emulate(self.points)
        return min(at_rows.min(), self.emulate(random).min()), np.median(at_rows)


class Replay:
    """An optimizer whose points are moved to the nearest untried row, and told as what was really run."""

    def __init__(self, table, optimizer):
        self.table = table
        self.optimizer = optimizer
        self.tried = np.zeros(len(table.points), bool)

    def _moved(self, trial):
        row = self.table.nearest(trial.params, self.tried)
        self.tried[row] = True
        return attrs.evolve(trial, params=self.table.points[row])

    def ask(self, n=None, fixed=None):
        asked = self.optimizer.ask(n, fixed=fixed)
        return self._moved(asked) if n is None else list(map(self._moved, asked))

    def tell(self, trial, result):
        return self.optimizer.tell(trial.id, result, params=trial.params)


def replayed(make, seed):
    table = make()
    problem = Problem("table", table.loss, table.space, optimum=table.best)
    return Case(problem, BUDGET, FLOOR * table.span, table.span, wrap=partial(Replay, table))


def emulated(make, seed):
    table = make()
    best, median = table.emulated_range
    problem = Problem("emulator", lambda **params: table.emulate([params])[0], table.space, optimum=best)
    return Case(problem, BUDGET, FLOOR * (median - best), median - best)


@cache
def plain(file, inputs, outcome, sign, log=(), where=None):
    """`inputs` is the range of the settings' columns, and `where` a column and the value that picks one task."""
    rows = read(file)
    if where:
        rows = rows[rows[where[0]] == where[1]]
    return Table(rows.iloc[:, inputs], sign * rows[outcome], log)


LCBENCH_LOG = ("batch_size", "learning_rate", "momentum", "max_units")


def lcbench(task):
    rows = read("tasks/lcbench_final.csv")
    return plain("tasks/lcbench_final.csv", range(7), rows.columns[7 + task], -1, LCBENCH_LOG)


def taskset_settings(rows):
    return rows.iloc[:, :8].assign(beta1=1 - rows["beta1"], beta2=1 - rows["beta2"])


@cache
def taskset(name):
    rows = read(f"curves/taskset_{name}.csv")
    settings = taskset_settings(rows)
    return Table(settings, rows["y50"], log=list(settings))


def xgboost(name):
    return plain(f"tasks/xgboost_{name}.csv", range(8), "metric_error", 1)


def oer(index):
    plate = sorted(set(read("tasks/oer_plates.csv")["plate"]))[index]
    return plain("tasks/oer_plates.csv", range(1, 7), "overpotential", 1, where=("plate", plate))


def amidation(nucleophile):
    return plain("tasks/amidation.csv", range(1, 4), "yield", -1, where=("nucleophile_id", f"n{nucleophile}"))


def suzuki(number):
    return plain("tasks/reizman_suzuki.csv", range(1, 5), "yld", -1, where=("case", number))


def _named(make, tasks):
    return {f"{make.__name__}-{task}": partial(make, task) for task in tasks}


TASKSETS = {
    "tune": [
        "patch128_LSTM128_avg_bs64",
        "patch32_GRU128_bs128",
        "patch32_IRNN64_relu_last_bs128",
        "patch32_VRNN128_tanh_bs128",
    ],
    "report": [
        "patch128_LSTM128_bs64",
        "patch32_GRU64_avg_bs128",
        "patch32_LSTM128_E128_bs128",
        "patch32_VRNN64_relu_avg_bs128",
    ],
}
TABLES = {  # part -> family -> name -> a function that makes the table
    "tune": {
        "lcbench": _named(lcbench, range(0, 24, 2)),
        "xgboost": _named(xgboost, ["a6a", "heart", "spambase"]),
        "taskset": _named(taskset, TASKSETS["tune"]),
        "oer": _named(oer, [0, 2]),
        "laboratory": {
            "arylation": partial(plain, "edboplus_arylation_yield_cost.csv", range(1, 6), "yield", -1),
            "crossed-barrel": partial(plain, "pvlab_crossed_barrel.csv", range(4), "toughness", -1),
            "silver": partial(plain, "pvlab_agnp.csv", range(5), "loss", 1),
            "fullerenes": partial(plain, "single/fullerenes.csv", range(3), "product", -1),
            "printing": partial(plain, "single/autoam.csv", range(4), "score", -1),
            **_named(amidation, [1, 2]),
            **_named(suzuki, [1]),
        },
    },
    "report": {
        "lcbench": _named(lcbench, range(1, 24, 2)),
        "xgboost": _named(xgboost, ["australian", "ijcnn1", "skin_nonskin", "w6a"]),
        "taskset": _named(taskset, TASKSETS["report"]),
        "oer": _named(oer, [1, 3]),
        "laboratory": {
            "hplc": partial(plain, "single/hplc.csv", range(6), "peak_area", -1),
            "p3ht": partial(plain, "single/p3ht.csv", range(5), "conductivity", -1),
            "perovskite": partial(plain, "pvlab_perovskite.csv", range(3), "Instability index", 1),
            "band-gaps": partial(plain, "descriptors/perovskites.csv", range(3), "hse_gap", 1),
            "lda": partial(plain, "single/lda_grid.csv", range(3), "perplexity", 1, ("tau0", "batch_size")),
            **_named(amidation, [6, 7]),
            **_named(suzuki, [3]),
        },
    },
}
