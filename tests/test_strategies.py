import json

import attrs
import numpy as np
import pytest
from click.testing import CliRunner
from helpers import SQUARE, bowl, loop

from asktell import AsktellError, Limit, Optimizer, StrategyError
from asktell.cli import main
from asktell.testing import check_strategy


@pytest.mark.parametrize("name", ["auto", "ei", "lcb", "random", "sobol", "cmaes"])
def test_conformance(name, plugin):
    check_strategy(name)


def test_cmaes_plugin_optimizes(plugin):
    assert loop(Optimizer(SQUARE, strategy="cmaes", seed=0), bowl, 200).best.value < 1e-5


@attrs.define
class Custom:
    function: object
    calls: int = 0

    def propose(self, context, n):
        self.calls += 1
        return self.function(self, context, (n, context.dim))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda self, context, shape: np.random.random(shape), "np.random"),
        (lambda self, context, shape: np.full(shape, 1 / self.calls), "reopened"),
        (lambda self, context, shape: np.full(shape, 2), "unit cube"),
        (lambda self, context, shape: np.zeros(shape[1]), "shape"),
        (lambda self, context, shape: np.resize(context.X[-1], shape), "IndexError"),
    ],
)
def test_conformance_suite_catches(function, message):
    with pytest.raises(AssertionError, match=message):
        check_strategy(Custom(function))


def test_undeclared_support_and_bad_output_are_refused():
    nans = Custom(lambda self, context, shape: np.full(shape, np.nan))
    with pytest.raises(AsktellError, match="several objectives"):
        Optimizer(SQUARE, strategy=nans, direction={"a": "minimize", "b": "minimize"})
    with pytest.raises(AsktellError, match="limits"):
        Optimizer(SQUARE, strategy=nans, direction={"a": "minimize"}, constraints=[Limit("b", low=0)])
    with pytest.raises(StrategyError, match="finite numbers"):
        Optimizer(SQUARE, strategy=nans).ask()


def test_broken_and_clashing_plugins_harm_no_other(tmp_path, monkeypatch):
    (info := tmp_path / "bad-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[asktell.strategies]\nbroken = missing:Thing\nsobol = json:loads\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(StrategyError, match="'broken' from bad.*No module named 'missing'"):
        Optimizer(SQUARE, strategy="broken")
    with pytest.raises(StrategyError, match="claimed by bad .* and by asktell"):
        Optimizer(SQUARE, strategy="sobol")
    assert len(Optimizer(SQUARE).ask(2)) == 2
    listed = json.loads(CliRunner().invoke(main, ["strategies", "--json"]).stdout)
    assert [item["name"] for item in listed if not item["works"]] == ["broken", "sobol"]
