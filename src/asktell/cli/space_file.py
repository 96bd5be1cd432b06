"""Reading space.toml."""

import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import attrs

from asktell.errors import AsktellError, InvalidValue, unknown
from asktell.space.choice import Choice
from asktell.space.constraints import AtMost, Limit, Linear
from asktell.space.parameters import Integer, Real
from asktell.strategies import registry
from asktell.study.directions import Target, Way
from asktell.study.vocabulary import PARTS
from asktell.tables.formats.files import read_text
from asktell.tables.pool import Pool

KEYS = ["seed", "strategy", "parameters", "pool", "objectives", "constraints", "learn_from", "sheets"]
PARAMETERS = {"real": Real, "integer": Integer, "choice": Choice}
CONSTRAINTS = {"linear": Linear, "at_most": AtMost, "limit": Limit}
DIRECTIONS = ["minimize", "maximize"]


def read_space_file(path: Path) -> dict[str, Any]:
    """The arguments for `Optimizer`. An error lists every entry that is wrong."""
    text = re.sub(r"\r\n?", "\n", read_text(path))
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidValue(
            f"{path} is not valid TOML: {error}. Use straight quotes around text, and a point as the decimal mark."
        ) from None
    reader = _Reader(path.parent)
    arguments = reader.attempt(reader.arguments, data)
    if reader.faults:
        raise InvalidValue("\n".join(f"{path}: {fault}" for fault in reader.faults))
    return arguments


class _Reader:
    """Reads each entry on its own, so that one fault does not hide the next."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.faults: list[str] = []

    def attempt(self, read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except AsktellError as error:
            self.faults.append(str(error))
            return None

    def arguments(self, data: dict[str, Any]) -> dict[str, Any]:
        data = _fields(data, "the file", KEYS)
        return {
            "space": self.attempt(self._space, data),
            "direction": self.attempt(self._direction, data.get("objectives", {})),
            "strategy": self.attempt(_strategy, data.get("strategy")),
            "constraints": self._constraints(data.get("constraints")),
            "seed": data.get("seed"),
            "learn_from": self.attempt(self._sources, data.get("learn_from")),
            "sheets": self.attempt(_fields, data["sheets"], "[sheets]", PARTS) if "sheets" in data else None,
        }

    def _space(self, data: dict[str, Any]) -> Any:
        if ("parameters" in data) == ("pool" in data):
            raise InvalidValue("Give either a [parameters] or a [pool] table.")
        if "pool" in data:
            pool = _fields(data["pool"], "[pool]", ["file", "columns"])
            if not isinstance(pool.get("file"), str):
                raise InvalidValue('[pool] needs file = "candidates.csv".')
            return Pool(self._folder / pool["file"], pool.get("columns"))
        return {
            name: self.attempt(_build, self._located(fields), PARAMETERS, f"parameter {name!r}")
            for name, fields in _table(data["parameters"], "[parameters]").items()
        }

    def _located(self, fields: Any) -> Any:
        """A parameter's fields, with its descriptors' path taken from the file's folder."""
        if not isinstance(fields, dict):
            return fields
        return {
            key: self._folder / str(value) if key.lower() == "descriptors" else value for key, value in fields.items()
        }

    def _sources(self, given: Any) -> list[Any] | None:
        if given is None:
            return None
        names = given if isinstance(given, list) else [given]
        if not all(isinstance(name, str) for name in names):
            raise InvalidValue('learn_from takes the names of studies or sheets, like ["march.db", "old.xlsx"].')
        return [name if "://" in name else self._folder / name for name in names]

    def _direction(self, objectives: Any) -> dict[str, Way] | None:
        direction = {name: self.attempt(_way, way, name) for name, way in _table(objectives, "[objectives]").items()}
        return direction or None

    def _constraints(self, given: Any) -> list[Any] | None:
        if given is None:
            return None
        tables = given if isinstance(given, list) else [given]
        return [self.attempt(_build, fields, CONSTRAINTS, f"constraint {i}") for i, fields in enumerate(tables, 1)]


def _way(given: Any, name: str) -> Way:
    what = f"direction of {name!r}"
    if isinstance(given, dict) and given:
        return Target(*_fields(given, f"the {what}", ["target"]).values())
    if not isinstance(given, str) or "target" in given.lower():
        raise InvalidValue(f'The {what} must be "minimize", "maximize" or like {{ target = 7.4 }}, not {given!r}.')
    return _word(given, DIRECTIONS, what)


def _word(given: Any, known: Iterable[str], what: str) -> str:
    word = str(given).strip().lower().replace("imise", "imize")
    for name in known:
        if re.sub("[-_ ]", "", word) == name.replace("_", ""):
            return name
    raise unknown(what, given, known)


def _table(given: Any, what: str) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InvalidValue(f"{what} must be a table, like {{ key = value }}, not {given!r}.")
    return given


def _fields(given: Any, what: str, keys: Iterable[str]) -> dict[str, Any]:
    """A table whose keys are among the known ones, in any letter case."""
    fields = {}
    for key, value in _table(given, what).items():
        word = _word(key, keys, f"key of {what}")
        if word in fields:
            raise InvalidValue(f"The key {word!r} of {what} is given twice. Remove one.")
        fields[word] = value
    return fields


def _build(given: Any, kinds: dict[str, Any], what: str) -> Any:
    """A parameter or a constraint of the type that the table names."""
    named = next((value for key, value in _table(given, what).items() if key.lower() == "type"), None)
    try:
        word = _word(named, kinds, "type")
        kind = kinds[word]
        fields = _fields(given, f"type {word!r}", ["type", *attrs.fields_dict(kind).keys() - {"withdrawn"}])
        del fields["type"]
        required = [field.name for field in attrs.fields(kind) if field.default is attrs.NOTHING]
        if missing := [name for name in required if name not in fields]:
            raise InvalidValue(f"Add {' and '.join(missing)}.")
        return kind(**fields)
    except AsktellError as error:
        raise InvalidValue(f"{what}: {error}") from None


def _strategy(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    options = dict(given)
    name = str(options.pop("name", ""))
    return registry.create(name, options)
