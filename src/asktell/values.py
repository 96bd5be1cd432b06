"""Users' values as plain Python objects, and as JSON."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from asktell.errors import InvalidType, InvalidValue

type Array = NDArray[Any]
LEVEL_TEXT = re.compile("[^\u00b2\u00b3\u00b9\u2070-\u2089]+")  # all but raised and lowered digits


class FrozenDict(dict[str, Any]):
    """A dict that cannot be edited, so that no caller can rewrite a study's record."""

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InvalidType("A trial cannot be changed. Edit a copy, such as dict(trial.params).")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def plain(value: Any) -> Any:
    """A NumPy or torch scalar as the Python object that it holds; anything else as it is."""
    shape = getattr(value, "shape", None)
    if not isinstance(shape, tuple) or math.prod(shape) != 1:
        return value
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        return math.nan  # item() would give whatever lies under the mask
    return value.item()


def normal_text(text: str) -> str:
    """One form for texts that look the same: composed accents, usual widths, mu for micro. Raised digits stay."""
    return LEVEL_TEXT.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)


def is_number(value: object) -> bool:
    """Whether it is a real number of any type. A boolean is not."""
    return isinstance(value, float | int | Real | Decimal) and not isinstance(value, bool)


def number(value: Any, what: str) -> float:
    """`value` as a float, which may be NaN or infinite."""
    value = plain(value)
    if not is_number(value):
        raise InvalidType(f"{what} must be a number, not {value!r:.80}.")
    try:
        return float(value)
    except OverflowError:
        return math.inf


def finite(value: Any, what: str) -> float:
    """`value` as a finite float. `what` names it in an error."""
    result = number(value, what)
    if not math.isfinite(result):
        raise InvalidValue(f"{what} must be finite, not {result}.")
    return result


def whole(value: Any, what: str, least: float = -math.inf) -> int:
    """`value` as an int of at least `least`. `what` names it in an error."""
    if not finite(value, what).is_integer():
        raise InvalidValue(f"{what} must be a whole number, not {value}.")
    if value < least:
        raise InvalidValue(f"{what} must be at least {least}, not {value}.")
    return int(value)


def to_json(value: Any, what: str) -> str:
    """`value` as JSON, with arrays as lists. `what` names it in an error."""

    def convert(item: Any) -> Any:
        if isinstance(item, Mapping):
            return dict(item)
        if hasattr(item, "tolist"):
            return item.tolist()
        raise TypeError(f"it holds a {type(item).__name__}")

    try:
        return json.dumps(value, default=convert)
    except (TypeError, ValueError) as error:
        raise InvalidType(
            f"{what} must be JSON data (text, numbers, booleans, None, lists and dicts): {error}."
        ) from error


def pack(value: Any) -> Any:
    """A choice's value as JSON data. Containers are tagged, since JSON has no tuples."""
    value = plain(value)
    if type(value) in (tuple, list):
        return {type(value).__name__: [pack(item) for item in value]}
    if type(value) is dict:
        return {"dict": [[pack(key), pack(item)] for key, item in value.items()]}
    if value is None or type(value) in (str, int, float, bool):
        return value
    raise InvalidType(
        f"The choice {value!r:.80} cannot be stored. Use text, numbers, booleans, None or tuples of them, "
        "and look the object up by that name in your function."
    )


def unpack(data: Any) -> Any:
    """The inverse of `pack`."""
    if not isinstance(data, dict):
        return data
    ((tag, items),) = data.items()
    if tag == "dict":
        return {unpack(key): unpack(item) for key, item in items}
    container = {"tuple": tuple, "list": list}[tag]
    return container(unpack(item) for item in items)
