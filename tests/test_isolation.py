"""The caller's torch settings do not reach the models. The meta device stands in for a GPU."""

import pytest
import torch
from helpers import SQUARE, bowl, loop

from asktell import Optimizer


def predicted():
    opt = loop(Optimizer(SQUARE, seed=0), bowl, 5)
    return opt.predict({"x": 0.2, "y": 0.2}), opt.recommend()


def traded_off():
    opt = Optimizer(SQUARE, direction={"a": "minimize", "b": "minimize"}, seed=0)
    return loop(opt, lambda x, y: {"a": bowl(x, y), "b": bowl(y, x)}, 5).trials


@pytest.mark.parametrize("work", [predicted, traded_off])
def test_default_device(work):
    torch.set_default_device("meta")
    try:
        on_another_device = work()
        assert torch.empty(0).is_meta
    finally:
        torch.set_default_device(None)
    assert on_another_device == work()
