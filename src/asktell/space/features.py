"""What a model sees of unordered choices: a row of features for each value, with withdrawn ones last."""

import math
from functools import lru_cache

import numpy as np

from asktell.space.choice import Choice
from asktell.space.parameters import Parameter
from asktell.values import Array

MAX_FEATURES = 4096  # of all choices together, as every score costs their number
LEAST_WIDTH = 16  # of one choice's codes; in fewer dimensions, some values would seem alike


def feature_tables(parameters: list[Parameter]) -> dict[int, Array]:
    """By column, the table (values x features) of each unordered choice. Any descriptors are blended in."""
    choices = {column: p for column, p in enumerate(parameters) if isinstance(p, Choice) and not p.ordered}
    is_affordable = sum(choice.size for choice in choices.values()) <= MAX_FEATURES
    width = None if is_affordable else max(MAX_FEATURES // len(choices), LEAST_WIDTH)
    tables = {}
    for column, choice in choices.items():
        codes = _codes(choice.size, len(choice.withdrawn), width)
        tables[column] = choice.descriptors.blended(codes) if choice.descriptors else codes
    return tables


@lru_cache(maxsize=32)  # choices of one size share a table
def _codes(size: int, withdrawn: int, width: int | None) -> Array:
    """Centred rows, any two at distance 1: indicators or, if they would be too wide, fixed random directions."""
    count = size + withdrawn
    if width is None or count <= width:
        return (np.eye(count) - 1 / size) / math.sqrt(2)
    directions = np.random.default_rng(0).standard_normal((count, width))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True) / math.sqrt(2)
