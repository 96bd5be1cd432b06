"""The progress bar of runs and comparisons."""

from tqdm.auto import tqdm
from tqdm.std import TqdmDefaultWriteLock


class ProgressBar(tqdm):
    """With only tqdm's lock between threads: its lock between processes would settle the caller's start method."""


ProgressBar.set_lock(TqdmDefaultWriteLock.th_lock)
