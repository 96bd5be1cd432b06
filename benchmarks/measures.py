"""How two sets of regret curves compare."""

import numpy as np

FLOOR = 1e-3


def log_curves(curves):
    return np.log(np.maximum(curves, FLOOR))


def _evaluations_to(curve, level):
    """When the curve gets to `level` for good. (That of a noisy recommendation can rise again.)"""
    above = np.flatnonzero(curve > level + 1e-12)
    return above[-1] + 2 if len(above) else 1


def advantage(ours, theirs):
    """The logs of how many times lower our final regret is, and of how many times fewer evaluations we
    need to reach the worse of the two final regrets. Each argument is seeds x evaluations, in log regret."""
    ours, theirs = ours.mean(0), theirs.mean(0)
    level = max(ours[-1], theirs[-1])
    return theirs[-1] - ours[-1], np.log(_evaluations_to(theirs, level) / _evaluations_to(ours, level))


class Paired:
    """Two optimizers' log regrets (seeds x evaluations) by problem, wherever both have all the seeds."""

    def __init__(self, ours, theirs, problems, seeds):
        shared = [p for p in problems if all((p, seed) in side for side in (ours, theirs) for seed in seeds)]
        self.ours, self.theirs = (
            {p: log_curves([side[p, seed] for seed in seeds]) for p in shared} for side in (ours, theirs)
        )
        self.shape, self._seeds = f"{len(shared)} x {len(seeds)}", len(seeds)

    def advantage(self, draws=500):
        """For each measure, its mean over problems and a 90% interval, from resampling problems and seeds."""
        rng, names = np.random.default_rng(0), list(self.ours)

        def mean(problems, seeds):
            picked = [(name, seeds()) for name in problems]
            return np.mean([advantage(self.ours[p][rows], self.theirs[p][rows]) for p, rows in picked], axis=0)

        def resampled():
            return rng.integers(self._seeds, size=self._seeds)

        samples = [mean(rng.choice(names, len(names)), resampled) for _ in range(draws)]
        return np.vstack([mean(names, lambda: slice(None)), np.quantile(samples, [0.05, 0.95], axis=0)]).T

    def losses(self):
        """The log ratio of final regrets, where it is above both log 1.5 and its standard error."""
        gaps = {name: ours[:, -1] - self.theirs[name][:, -1] for name, ours in self.ours.items()}
        errors = {name: gap.std(ddof=1) / len(gap) ** 0.5 if len(gap) > 1 else 0 for name, gap in gaps.items()}
        return {name: gap.mean() for name, gap in gaps.items() if gap.mean() > max(np.log(1.5), errors[name])}
