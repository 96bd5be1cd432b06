"""Published experiments, replayed through ask and tell: python -m benchmarks.campaigns"""

import numpy as np
import torch

from asktell import Choice, Optimizer, Pool, compare
from benchmarks.tables import read

FIRST_SEED = 100  # lower ones are for tuning
STRATEGIES = ("auto", "random")
POOLS = {
    "pvlab_crossed_barrel.csv": ("maximize", 100),
    "pvlab_agnp.csv": ("minimize", 40),
    "pvlab_perovskite.csv": ("minimize", 25),
}


def arylation_curves(strategies, described=False):
    """By strategy, the best yield so far (50 seeds x 50 experiments, in batches of 5)."""
    rows = read("edboplus_arylation_yield_cost.csv")
    space = {
        name: Choice(
            sorted(set(rows[name])), descriptors=read(f"descriptors/arylation_{name}_dft.csv") if described else None
        )
        for name in ("base", "ligand", "solvent")
    }
    space |= {name: Choice(sorted(set(rows[name])), ordered=True) for name in ("concentration", "temperature")}
    yields = rows.set_index(list(space))["yield"].to_dict()
    protocol = {"budget": 50, "batch": 5, "seeds": range(FIRST_SEED, FIRST_SEED + 50), "first": [], "progress": False}
    return compare(
        lambda **p: yields[tuple(p.values())], strategies, space=space, direction="maximize", **protocol
    ).curves


def arylation():
    after = np.array([10, 20, 30, 50])
    print(f"| mean best yield of 50 seeds, after | {' | '.join(map(str, after))} |\n|---|---|---|---|---|")
    published = read("edbo_arylation_published_bo_runs.csv").iloc[:, 1:].cummax(axis=1).to_numpy()
    described = arylation_curves(["auto"], described=True)["auto"]
    for name, best in {
        "published": published,
        "auto, with descriptors": described,
        **arylation_curves(STRATEGIES),
    }.items():
        cells = [f"{column.mean():.1f} ± {column.std(ddof=1) / len(column) ** 0.5:.1f}" for column in best.T[after - 1]]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def top_found(file, strategy, seed):
    """How many of the best 5% of a pool's designs are found, with replicates averaged; and of how many."""
    rows, (direction, budget) = read(file), POOLS[file]
    *columns, outcome = rows.columns
    means = rows.groupby(columns)[outcome].mean().sort_values(ascending=direction == "minimize")
    top = set(means.index[: round(len(means) / 20)])
    optimizer = Optimizer(Pool(rows, columns), direction=direction, strategy=strategy, seed=seed)
    optimizer.run(lambda **params: means[tuple(params.values())], budget, progress=False)
    return sum(tuple(trial.params.values()) in top for trial in optimizer.trials), len(top)


def pools():
    print(f"\n| top designs found, median of 20 seeds | {' | '.join(STRATEGIES)} |\n|---|---|---|")
    for file, (_, budget) in POOLS.items():
        seeds = range(FIRST_SEED, FIRST_SEED + 20)
        found = np.median([[top_found(file, name, seed) for seed in seeds] for name in STRATEGIES], axis=1)
        cells = " | ".join(f"{count:g}" for count in found[:, 0])
        print(f"| {file}: of {found[0, 1]:g}, in {budget} experiments | {cells} |", flush=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    arylation()
    pools()
