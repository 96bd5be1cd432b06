"""A GPU suggests what the CPU does. These tests are skipped where there is none."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SQUARE, bowl, points

from asktell import AtMost, Choice, Integer, Limit, Linear, Optimizer, Pool, Real, Target
from asktell.strategies import EI, LCB, Auto
from asktell.testing import check_strategy

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

ROWS = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["x", "y"])
DESCRIPTORS = pd.DataFrame({"name": [1, 2, 3, 4], "mass": [3.0, 1.0, 8.0, 4.0], "charge": [0.1, 0.5, 0.2, 0.9]})
STUDIES = {
    "plain": {},
    "mixed": {"space": SQUARE | {"n": Integer(1, 9), "c": Choice([1, 2, 3]), "z": Real(0, 1, when={"c": [1]})}},
    "descriptors": {"space": SQUARE | {"c": Choice([1, 2, 3, 4], descriptors=DESCRIPTORS)}},
    "pool": {"space": Pool(ROWS)},
    "mixture": {
        "space": SQUARE | {"z": Real(0, 1)},
        "constraints": [Linear({"x": 1, "y": 1, "z": 1}, low=1, high=1), AtMost(2, ["x", "y", "z"])],
    },
    "limit": {"constraints": [Limit("cost", high=0.8)]},
    "objectives": {"direction": {"loss": "minimize", "cost": "minimize"}},
    "target": {"direction": {"loss": Target(0.2), "cost": "minimize"}},
    "sources": {"learn_from": [ROWS.assign(loss=bowl(ROWS.x, ROWS.y))]},
}


def suggestions(strategy, options, results):
    """A batch after random results, of which some failed, some were stopped early and one is far off."""
    options = {"space": SQUARE, "direction": {"loss": "minimize"}} | options
    opt = Optimizer(**options, strategy=strategy, seed=0)
    sampler = Optimizer(**options, strategy="random", seed=1)
    rng = np.random.default_rng(0)
    for trial in sampler.ask(results):
        x, y, *others = trial.params.values()
        loss = bowl(x, y) + sum(others) / 50 + 0.02 * rng.standard_normal() + 100 * (trial.id == 12)
        outcomes = {"loss": loss, "cost": x + y}
        if trial.id % 10 == 7:
            opt.fail(trial.params)
        elif trial.id % 10 == 9:
            opt.stop(trial.params, curve=[(1, outcomes)])
        else:
            opt.tell(trial.params, outcomes, curve=[(1, outcomes), (2, outcomes)])
    return [points([trial])[0] for trial in opt.ask(3)]


def allocations():
    return torch.cuda.memory_stats().get("allocation.all.allocated", 0)


@pytest.mark.parametrize(("study", "results"), [*((study, 30) for study in STUDIES), ("plain", 3), ("sources", 1)])
@pytest.mark.parametrize("kind", [Auto, EI, LCB])
def test_suggestions_are_those_of_the_cpu(kind, study, results):
    on_gpu = kind(device="cuda")
    before = allocations()
    expected = suggestions(kind(), STUDIES[study], results)
    assert allocations() == before
    found = suggestions(on_gpu, STUDIES[study], results)
    assert allocations() > before
    assert np.concatenate(found) == pytest.approx(np.concatenate(expected), abs=1e-3)


def test_a_study_on_a_gpu_is_reproducible():
    check_strategy(Auto(device="cuda"))
