"""How many times fewer evaluations a strategy needs than each peer: python -m benchmarks.quality SUITE

Each finished run is saved at once, so an interrupted benchmark goes on where it stopped.
"""

import argparse
import math
from functools import partial

import numpy as np

from asktell.comparison.measures import bootstrap, log_saving
from benchmarks import functions, tables
from benchmarks.curves import Store

FIRST_SEED = {"tune": 0, "report": 100}
RUNS = {"replay": 84, "emulator": 36}  # per family of tables
SEEDS = dict.fromkeys(functions.FAMILIES, 4) | {"bbob2": 2, "bbob5": 2, "noisy": 10, "high-dimensional": 1}
LEVEL = 0.9
CLEAR_LOSS = np.log(1.5)  # in final regret


def plan(suite, part, families):
    """family -> (problem, seed) -> the maker of the case."""
    first = FIRST_SEED[part]
    if suite == "functions":
        return {
            family: {(name, first + i): make for i in range(SEEDS[family]) for name, make in problems.items()}
            for family, problems in functions.FAMILIES.items()
            if not families or family in families
        }
    way = tables.replayed if suite == "replay" else tables.emulated
    return {
        family: {
            (f"{suite} {name}", first + i): partial(way, make)
            for i in range(math.ceil(RUNS[suite] / len(tasks)))
            for name, make in tasks.items()
        }
        for family, tasks in tables.TABLES[part].items()
        if not families or family in families
    }


def interleaved(families):
    """All runs, in an order in which any first part is spread evenly over the families."""
    placed = [(i / len(runs), key, make) for runs in families.values() for i, (key, make) in enumerate(runs.items())]
    return {key: make for _, key, make in sorted(placed, key=lambda run: run[0])}


def ratio(estimate):
    return "{:.2f} ({:.2f}-{:.2f})".format(*np.exp(estimate))


def pooled_saving(pairs):
    """Over families of tables, each a pair of runs x evaluations arrays. Runs are resampled within each family."""

    def saving(rows):
        return np.mean([log_saving(a[r].mean(0), b[r].mean(0)) for (a, b), r in zip(pairs, rows, strict=True)])

    return bootstrap(saving, [len(ours) for ours, _ in pairs], LEVEL)


def paired(ours, theirs, keys):
    shared = [key for key in keys if key in ours.curves and key in theirs.curves]
    return tuple(np.array([store.curves[key] for key in shared]) for store in (ours, theirs))


def print_tables(families, ours, others, what="evaluations"):
    print(f"| Fewer {what} than | Runs | {' | '.join(families)} | All |\n{'|---' * (len(families) + 3)}|")
    for label, theirs in others.items():
        pairs = [paired(ours, theirs, runs) for runs in families.values()]
        if all(len(a) for a, _ in pairs):
            cells = [ratio(pooled_saving(group)) for group in [*([pair] for pair in pairs), pairs]]
            runs = sum(len(a) for a, _ in pairs)
            print(f"| {label} {'/'.join(sorted(theirs.versions))} | {runs} | {' | '.join(cells)} |")


def print_functions(families, ours, others):
    print("| Family | Peer | Problems, runs | Fewer evaluations | Lower final regret | Clearly worse on |")
    print("|---" * 6 + "|")
    for family, runs in families.items():
        for label, theirs in others.items():
            pairs = {name: paired(ours, theirs, [key for key in runs if key[0] == name]) for name, _ in runs}
            pairs = {name: pair for name, pair in pairs.items() if len(pair[0])}
            if not pairs:
                continue
            savings = np.array([log_saving(a.mean(0), b.mean(0)) for a, b in pairs.values()])
            leads = np.array([(b - a)[:, -1].mean() for a, b in pairs.values()])
            cells = [ratio(bootstrap(lambda rows, v=v: v[rows[0]].mean(), [len(v)], LEVEL)) for v in (savings, leads)]
            worse = [
                name.removeprefix(f"{family}-") for name, lead in zip(pairs, leads, strict=True) if lead < -CLEAR_LOSS
            ]
            size = f"{len(pairs)}, {sum(len(a) for a, _ in pairs.values())}"
            print(f"| {family} | {label} | {size} | {' | '.join(cells)} | {', '.join(worse)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["replay", "emulator", "functions"])
    parser.add_argument("families", nargs="*", help="by default, all of the suite's")
    parser.add_argument("--tune", action="store_true", help="use the tables and seeds that are for tuning")
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--label", help="keep our curves under this name, as for a variant")
    parser.add_argument("--fresh", action="store_true", help="forget our own curves, as after a change")
    parser.add_argument("--against", nargs="*", help="peers or labels; by default, all that have kept curves")
    parser.add_argument("--make", metavar="PEER", help="only make this peer's missing curves")
    parser.add_argument("--minutes", type=float, default=np.inf, help="start no run after this long")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    families = plan(options.suite, "tune" if options.tune else "report", options.families)
    ours = Store(options.make or options.strategy, options.label)
    if options.fresh and not options.make:
        ours.path.unlink(missing_ok=True)
        ours = Store(options.strategy, options.label)
    ours.complete(interleaved(families), options.workers, options.minutes)
    if not options.make:
        kept = sorted(path.stem for path in (ours.path.parent.parent / "curves").glob("*.jsonl"))
        others = {label: Store(label) for label in options.against or kept}
        (print_functions if options.suite == "functions" else print_tables)(families, ours, others)


if __name__ == "__main__":
    main()
