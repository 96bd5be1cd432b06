"""Tuning a small network in two processes, with checkpoints, and with hopeless trials stopped early.

Interrupt it and run it again: the study resumes, and each unfinished trial goes on from its checkpoint.
"""

from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from asktell import Integer, Optimizer, Real, Result, current_trial, plots

FOLDER = Path("network")
EPOCHS = 12


def made_up_data(count, seed):
    """Points on a plane, and the height of a wave at each."""
    points = 4 * torch.rand(count, 2, generator=torch.Generator().manual_seed(seed)) - 2
    heights = torch.sin(2 * points[:, :1]) * points[:, 1:]
    return TensorDataset(points, heights)


def checkpoint_of(trial):
    return FOLDER / f"{trial.id}.pt"


def save(state, path):
    """In one step, so that an interruption leaves the last checkpoint whole."""
    draft = path.with_suffix(".draft")
    torch.save(state, draft)
    draft.replace(path)


@torch.no_grad()
def validation_loss(model):
    points, heights = made_up_data(256, seed=1).tensors
    return nn.functional.mse_loss(model(points), heights).item()


def train(rate, width):
    torch.set_num_threads(1)  # the workers share the cores
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, width), nn.Tanh(), nn.Linear(width, width), nn.Tanh(), nn.Linear(width, 1))
    adam = torch.optim.Adam(model.parameters(), lr=rate)
    loader = DataLoader(made_up_data(512, seed=0), batch_size=64, shuffle=True)

    checkpoint = checkpoint_of(current_trial())
    epochs_done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        model.load_state_dict(state["model"])
        adam.load_state_dict(state["adam"])
        epochs_done = state["epoch"]

    for epoch in range(epochs_done + 1, EPOCHS + 1):
        for points, heights in loader:
            adam.zero_grad()
            nn.functional.mse_loss(model(points), heights).backward()
            adam.step()
        save({"model": model.state_dict(), "adam": adam.state_dict(), "epoch": epoch}, checkpoint)
        yield Result(validation_loss(model), step=epoch)  # a trial that is stopped never comes back from here
    return validation_loss(model)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    space = {"rate": Real(1e-4, 1, log=True), "width": Integer(4, 64, log=True)}
    opt = Optimizer(space, seed=0, storage=FOLDER / "study.db")
    opt.run(train, budget=16, workers=2)
    plots.learning_curves(opt).savefig(FOLDER / "curves.png")
    print(opt.best.params, opt.best.value, checkpoint_of(opt.best))
