"""Strategies by name, through the `asktell.strategies` entry points. Each is imported only when asked for."""

import dataclasses
import json
import sys
from collections.abc import Iterable
from functools import lru_cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import attrs

from asktell.context import Strategy
from asktell.errors import InvalidType, InvalidValue, StrategyError, unknown
from asktell.values import pack, unpack

FEATURES = {"objectives": "several objectives", "limits": "limits on outcomes"}


@lru_cache(maxsize=1)
def _scan(path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    """Reads the installed packages. `path` is only the cache's key, so that a new `sys.path` is read anew."""
    found: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group="asktell.strategies"):
        namesakes = found.setdefault(entry.name, [])
        if all(other.value != entry.value for other in namesakes):
            namesakes.append(entry)
    return dict(sorted(found.items()))


def registered() -> dict[str, list[EntryPoint]]:
    """The entry points by name. A name has several if packages clash."""
    return _scan(tuple(sys.path))


def origin(entry: EntryPoint) -> str:
    """Where an entry point comes from, in words."""
    package = entry.dist.name if entry.dist else "unknown package"
    return f"{package} ({entry.value})"


def _entry(name: str) -> EntryPoint:
    if name not in registered():
        _scan.cache_clear()  # it may have been installed since
    if name not in registered():
        raise unknown("strategy", name, registered())
    entries = registered()[name]
    if len(entries) > 1:
        raise StrategyError(
            f"The strategy name {name!r} is claimed by {' and by '.join(map(origin, entries))}. "
            "Uninstall one, or pass an instance of the class that you want."
        )
    return entries[0]


def create(name: str, fields: dict[str, Any] | None = None) -> Strategy:
    """The strategy of that name, with stored settings if any are given."""
    entry = _entry(name)
    try:
        make = entry.load()
        settings = {key: unpack(value) for key, value in (fields or {}).items()}
        strategy = make(**settings)
    except Exception as error:
        raise StrategyError(
            f"The strategy {name!r} from {origin(entry)} cannot be loaded: {type(error).__name__}: {error}. "
            "Repair or reinstall that package, or choose another strategy."
        ) from error
    if not callable(getattr(strategy, "propose", None)):
        raise StrategyError(f"The strategy {name!r} from {origin(entry)} has no propose(context, n) method.")
    return strategy


def resolve(strategy: str | Strategy) -> Strategy:
    """The strategy that a user's argument stands for."""
    if isinstance(strategy, str):
        return create(strategy)
    if isinstance(strategy, type):
        raise InvalidType(f"strategy takes an instance, not a class: write {strategy.__name__}().")
    if not callable(getattr(strategy, "propose", None)):
        raise InvalidType(f"strategy must be a name or have a propose(context, n) method, unlike {strategy!r}.")
    return strategy


def _fields(strategy: Any) -> dict[str, Any]:
    if attrs.has(type(strategy)):
        return {field.alias: getattr(strategy, field.name) for field in attrs.fields(type(strategy)) if field.init}
    if dataclasses.is_dataclass(strategy):
        return {field.name: getattr(strategy, field.name) for field in dataclasses.fields(strategy) if field.init}
    return getattr(strategy, "__dict__", {})


def describe(strategy: Strategy) -> dict[str, Any]:
    """`{"name", "fields"}` if they are enough to make the strategy again, and otherwise `{"code"}`."""
    kind = type(strategy)
    try:
        packed = {key: pack(value) for key, value in _fields(strategy).items()}
    except InvalidType:
        return {"code": kind.__name__}
    fields = json.loads(json.dumps(packed))  # as they will be when read back
    for name, (entry, *rivals) in registered().items():
        module = sys.modules.get(entry.module)  # one that is not imported cannot have made this strategy
        if not rivals and getattr(module, entry.attr or "", None) is kind:
            return {"name": name, "fields": fields}
    return {"code": kind.__name__, "fields": fields}


def restore(description: dict[str, Any]) -> Strategy:
    """The inverse of `describe`."""
    if "code" in description:
        raise StrategyError(
            f"This study's strategy, {description['code']}, is code and was not stored. To ask, pass it again: "
            f"Optimizer.open(storage, strategy={description['code']}(...))."
        )
    return create(description["name"], description["fields"])


def check_supports(strategy: Strategy, needs: Iterable[str]) -> None:
    """Refuses a strategy that lacks a feature that the study needs."""
    for feature in needs:
        if feature not in getattr(strategy, "supports", ()):
            raise InvalidValue(
                f"The strategy {type(strategy).__name__} does not support {FEATURES[feature]} "
                f"(its `supports` lacks {feature!r}). Use one that does, such as 'auto'."
            )
