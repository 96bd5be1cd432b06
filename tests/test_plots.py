import base64
import re
from pathlib import Path

import numpy as np
import pytest
from helpers import SQUARE, bowl, loop

from asktell import AsktellError, AtMost, Choice, Integer, Limit, Linear, Optimizer, Real, plots
from asktell.plots.report import report

HOSTILE = "<script>$\\x$"


@pytest.fixture(scope="module")
def opt():
    space = {"idle": Real(0, 1), "x": Real(0, 1), "y": Real(0, 1)}
    return loop(Optimizer(space, strategy="sobol", seed=0), lambda idle, x, y: 2 * x + y, 32)


def test_progress_shows_the_best_so_far(opt):
    assert plots.progress(opt).axes[0].lines[-1].get_ydata()[-1] == opt.best.value


def test_importance_is_the_share_of_variance(opt):
    ax = plots.importance(opt).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["idle", "y", "x"]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([0, 0.2, 0.8], abs=0.04)


def test_slices_pass_through_the_best_trial(opt):
    x, mean = plots.slices(opt).axes[1].lines[1].get_data()
    assert mean == pytest.approx(2 * x + opt.best.params["y"], abs=0.02)


def test_contour_takes_the_important_parameters(opt):
    ax = plots.contour(opt).axes[0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")


def test_cross_validation_leaves_each_result_out():
    opt = loop(Optimizer(SQUARE, strategy="sobol", seed=0), bowl, 30)
    opt.tell({"x": 0.3, "y": 0.7}, 0.5, sem=0.3)
    observed, predicted = plots.cross_validation(opt).axes[0].lines[0].get_data()
    assert observed[-1] == pytest.approx(0.5)
    assert predicted[-1] < 0.1


def test_pictures_that_do_not_apply(opt):
    with pytest.raises(AsktellError, match="several objectives"):
        plots.pareto_front(opt)
    with pytest.raises(AsktellError, match="Tell a result"):
        plots.slices(Optimizer(SQUARE))


@pytest.mark.parametrize(("count", "pictures"), [(0, 2), (14, 10)])
def test_report_keeps_text_as_text(cli, count, pictures):
    space = {
        HOSTILE: Choice([HOSTILE, None]),
        "n": Integer(1, 99, log=True, when={HOSTILE: [None]}),
        **SQUARE,
    }
    opt = Optimizer(space, direction={"a" + HOSTILE: "minimize", "b": "maximize"}, strategy="sobol", storage="s.db")
    for trial in opt.ask(count):
        opt.tell(trial, {"a" + HOSTILE: trial.params["x"], "b": trial.params["y"]}, notes={HOSTILE: HOSTILE})
    opt.fail(opt.ask(), HOSTILE)
    cli("report", "s.db", "report.html")
    page = Path("report.html").read_text()
    assert page.count('src="data:image/svg+xml') == page.count("src=") == pictures
    for html in (page, opt._repr_html_()):
        assert "&lt;script&gt;" in html
        assert "<script" not in html


def test_curves_are_told_apart():
    opt = Optimizer(SQUARE, direction={"loss": "minimize"}, strategy="random")
    with pytest.raises(AsktellError, match="No trial has reported"):
        plots.learning_curves(opt)
    opt.report(opt.ask(), {"loss": 8, "accuracy": 0.5}, step=1)
    opt.tell(opt.ask(), 1, curve=[(1, 4), (2, 1)])
    opt.tell(opt.ask(), 2, curve=[(1, 5), (2, None), (3, 2)])
    opt.stop(opt.ask(), curve=[(1, 6), (2, 1e30)])
    opt.discard(opt.stop(opt.ask(), curve=[(1, 7)]))

    def drawn(ax):
        return {lines.get_label(): [path.vertices.tolist() for path in lines.get_paths()] for lines in ax.collections}

    ax = plots.learning_curves(opt).axes[0]
    assert drawn(ax) == {
        "running": [[[1, 8]]],
        "best": [[[1, 4], [2, 1]]],
        "finished": [[[1, 5], [3, 2]]],
        "stopped": [[[1, 6], [2, 1e30]]],
    }
    assert 8 < ax.get_ylim()[1] < 20
    assert drawn(plots.learning_curves(opt, "accuracy").axes[0]) == {"running": [[[1, 0.5]]]}
    with pytest.raises(AsktellError, match="Did you mean 'accuracy'"):
        plots.learning_curves(opt, "acuracy")
    (marks,) = [line for line in plots.progress(opt).axes[0].lines if line.get_label() == "stopped"]
    assert list(marks.get_xdata()) == [3]


def formulation(names, *constraints, part):
    total = Linear(dict.fromkeys(names, 1), low=1, high=1)
    opt = Optimizer(dict.fromkeys(names, part), constraints=[total, *constraints], strategy="random", seed=0)
    return loop(opt, lambda **parts: np.dot(list(parts.values()), np.arange(len(names))), 20)


@pytest.mark.parametrize(
    ("names", "more", "part"),
    [
        ("abc", [], Real(0, 1, step=0.1)),
        ("abcd", [], Real(0.05, 0.6)),
        ("abcde", [AtMost(3, list("abcde"))], Real(0, 1)),
    ],
)
def test_pictures_of_a_mixture_hold_only_true_mixtures(names, more, part):
    opt = formulation(names, *more, part=part)
    least = sum(i * share for i, share in enumerate([0.6, 0.3, 0.05, 0.05])) if part.low else 0
    for figure in (plots.triangle(opt), plots.contour(opt)):
        assert figure.axes[0].collections[0].zmin >= least - 0.03
    panels = plots.slices(opt).axes
    assert all(np.nanmin(ax.lines[1].get_ydata()) >= least - 0.03 for ax in panels)
    if more:
        assert [ax.get_xlabel() for ax in panels] == [name for name, share in opt.recommend().params.items() if share]
    assert plots.contour(opt).axes[0].axison == (len(names) > 3)


def test_what_a_constraint_forbids_is_blank():
    opt = Optimizer(
        SQUARE, direction="maximize", constraints=[Linear({"x": 1, "y": 1}, high=1)], strategy="random", seed=0
    )
    loop(opt, lambda x, y: x + y, 15)
    assert plots.contour(opt).axes[0].collections[0].zmax <= 1.01


def test_the_front_is_labelled_and_the_report_states_the_constraints():
    goals = {"強度": "maximize", "cost": "minimize"}
    opt = Optimizer(SQUARE, direction=goals, constraints=[Limit("haze", high=0.5)], strategy="random", seed=0)
    loop(opt, lambda x, y: {"強度": x, "cost": x**2, "haze": y}, 8)
    assert {label.get_text() for label in plots.pareto_front(opt).axes[0].texts} == {str(t.id) for t in opt.pareto}
    page = report(opt)
    assert all(part in page for part in ("<li>haze &lt;= 0.5", "breaks haze", "Model of haze"))
    assert "強度" in base64.b64decode(re.search('base64,([^"]*)', page)[1]).decode()
    table = page.partition("as measured")[2].partition("</table>")[0]
    strengths = list(map(float, re.findall(r"<tr><td>\d+</td><td>([^<]*)", table)))
    assert len(strengths) > 1
    assert strengths == sorted(strengths, reverse=True)


def test_the_report_draws_long_series_as_pixels():
    opt = Optimizer({"x": Real(0, 1)}, strategy="random", seed=0)
    for trial in opt.ask(2500):
        opt.tell(trial, trial.params["x"])
    pictures = re.findall(r'svg\+xml;base64,([^"]+)', report(opt))
    assert max(base64.b64decode(picture).count(b"<use") for picture in pictures) < 2000  # one for each vector marker
