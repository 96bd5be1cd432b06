"""The ask/tell loop on the Branin function."""

from asktell import Optimizer, Real
from asktell.problems import branin

opt = Optimizer({"x1": Real(-5, 10), "x2": Real(0, 15)}, strategy="lcb", seed=0)
for _ in range(30):
    trial = opt.ask()
    opt.tell(trial, branin(**trial.params))
print(opt.best.params, opt.best.value)
