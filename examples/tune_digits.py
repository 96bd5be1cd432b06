"""Tuning a support vector machine on scikit-learn's digits, with conditional parameters."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from asktell import Choice, Integer, Optimizer, Real

X, y = load_digits(return_X_y=True)
space = {
    "C": Real(1e-2, 1e3, log=True),
    "gamma": Real(1e-5, 1e-2, log=True),
    "kernel": Choice(["rbf", "poly"]),
    "degree": Integer(2, 4, when={"kernel": ["poly"]}),
}


def accuracy(**params):
    return cross_val_score(SVC(**params), X, y, cv=3).mean()


opt = Optimizer(space, direction="maximize", seed=0)
opt.run(accuracy, budget=20)
print(opt.best.params, opt.best.value)
