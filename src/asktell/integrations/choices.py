"""Other libraries' lists of values, which may be of any length."""

from asktell import Choice, Integer, Parameter
from asktell.space.space import MAX_CATEGORIES


def index_parameter(length: int, ordered: bool = False) -> Parameter:
    """A parameter whose values are the indices of a list. A very long list is searched in the order given."""
    if length > MAX_CATEGORIES:
        return Integer(0, length - 1)
    return Choice(range(length), ordered=ordered)
