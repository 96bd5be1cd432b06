"""The trust region of `auto`, and its switching between global and local steps."""

import numpy as np
import pytest
from helpers import SQUARE, bowl

from asktell import Choice, Optimizer, Real
from asktell.search.trust_region import TrustRegion
from asktell.strategies.auto import local_steps


class Spy:
    """Proposes at random, and notes what `auto` would have done."""

    def __init__(self):
        self.steps = ""

    def propose(self, context, n):
        self.context = context
        if len(context.X):
            is_local = local_steps(context, context.observations, n)
            self.steps += "".join("GL"[is_local(context.next_id + i)] for i in range(n))
        return context.region.sample(n, context.rng)


def told(X, f, space=SQUARE):
    spy = Spy()
    opt = Optimizer(space, strategy=spy, seed=0)
    for x in X:
        opt.tell(
            {"c": "a"} | dict(zip("xy", x, strict=True)) if "c" in space else dict(zip("xy", x, strict=True)), f(*x)
        )
    return opt, spy


def trust_region(X, f):
    opt, spy = told(X, f)
    opt.ask()
    return TrustRegion.around_best(spy.context.observations, opt.space), opt


@pytest.mark.parametrize("angle", [0.4, 1.2, 2.5])
def test_the_region_lies_along_a_slanted_valley(angle):
    along = np.array([np.cos(angle), np.sin(angle)])
    across = along[::-1] * [1, -1]
    X = 0.5 + np.random.default_rng(0).normal(size=(40, 2)) @ [0.1 * along, 0.005 * across]
    region, opt = trust_region(X, lambda *x: np.subtract(x, 0.5) @ along * 1e-3 + (np.subtract(x, 0.5) @ across) ** 2)
    short, long = sorted(region.box.axes, key=np.linalg.norm)
    assert region.box.centre == pytest.approx(list(opt.best.params.values()))
    assert abs(long @ along) > 0.99 * np.linalg.norm(long)
    assert np.linalg.norm(long) > 4 * np.linalg.norm(short)
    assert np.sqrt((((region.neighbours.X - region.box.centre) @ region.basis) ** 2).mean(0)) == pytest.approx(
        12**-0.5, rel=0.15
    )


def test_the_region_closes_in_as_results_gather_but_not_on_replicates():
    rng = np.random.default_rng(0)
    spread = [*rng.random((20, 2)), (0.3, 0.7)]
    wide, replicated, gathered = (
        trust_region([*spread, *more], bowl)[0].box.widths
        for more in ([], [(0.3, 0.7)] * 30, (0.3, 0.7) + 0.01 * rng.normal(size=(20, 2)))
    )
    assert (gathered < wide / 5).all()
    assert (replicated >= wide).all()


def test_a_kind_of_step_goes_on_while_it_finds_a_new_best():
    opt, spy = told(np.random.default_rng(0).random((12, 2)), bowl)
    for improves in [True, False, False, True, False, False, False, False]:
        opt.tell(opt.ask(), opt.best.value - 1 if improves else 9)
    assert spy.steps == "GGLLLLGL"


def test_steps_alternate_in_a_batch():
    opt, spy = told(np.random.default_rng(0).random((12, 2)), bowl)
    opt.ask(3)
    opt.ask()
    assert spy.steps == "GLGL"


@pytest.mark.parametrize(
    ("count", "space"), [(11, SQUARE), (40, {"x": Real(0, 1), "y": Real(0, 1), "c": Choice(["a", "b"])})]
)
def test_no_local_steps_among_few_results_or_choices(count, space):
    opt, spy = told(np.random.default_rng(0).random((count, 2)), bowl, space)
    opt.ask(4)
    assert spy.steps == "GGGG"
