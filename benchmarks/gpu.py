"""Milliseconds per ask and tell on a GPU, beside the CPU of the same machine: python -m benchmarks.gpu"""

import warnings

import torch
from botorch.acquisition import qLogNoisyExpectedImprovement

from asktell.strategies import EI, Auto, Bayes
from benchmarks.speed import history, objectives, plain, step_time


def noisy_improvement(device):
    return Bayes(lambda model, context: qLogNoisyExpectedImprovement(model, context.train_X), device=device)


CASES = [  # the label, the strategy, the problem, and the numbers of results and of steps
    ("`auto`", Auto, plain(2), 20, 20),
    ("`auto`", Auto, plain(6), 100, 30),
    ("`auto`", Auto, plain(20), 300, 40),
    ("`auto`", Auto, plain(10), 1000, 70),
    ("`ei`", EI, plain(10), 1000, 70),
    ("`auto`, 4 objectives", Auto, objectives(4, 10), 300, 20),
    ("`Bayes` with qLogNEI", noisy_improvement, plain(6), 100, 5),
    ("`Bayes` with qLogNEI", noisy_improvement, plain(10), 1000, 5),
]


def main():
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| strategy | results x parameters | CPU, ms | GPU, ms |\n|---|---|---|---|")
    for label, make, problem, n, steps in CASES:
        results = history(problem, n)
        times = []
        for device in ("cpu", "cuda"):
            step_time(make(device=device), problem, results, 1)  # loads the libraries and the GPU's kernels
            times.append(step_time(make(device=device), problem, results, steps)[1])
        print(f"| {label} | {n} x {len(problem.space)} | {times[0]:.0f} | {times[1]:.0f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
