"""Reading space.toml."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import attrs

from asktell import registry
from asktell.errors import AsktellError, InvalidValue, unknown
from asktell.sheets.read import read_text
from asktell.space.constraints import Limit, Linear
from asktell.space.parameters import Choice, Integer, Real
from asktell.space.pool import Pool

PARAMETERS = {"real": Real, "integer": Integer, "choice": Choice}
CONSTRAINTS = {"linear": Linear, "limit": Limit}


def _word(given: Any, known: Iterable[str], what: str) -> str:
    word = str(given).strip().lower().replace("imise", "imize")
    if word not in known:
        raise unknown(what, given, known)
    return word


def _table(given: Any, what: str, keys: Iterable[str] | None = None) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise InvalidValue(f"{what} must be a table, like {{ key = value }}, not {given!r}.")
    return given if keys is None else {_word(key, keys, f"key of {what}"): value for key, value in given.items()}


def _build(given: Any, kinds: dict[str, Any], what: str) -> Any:
    fields = {key.lower(): value for key, value in _table(given, what).items()}
    try:
        kind = kinds[_word(fields.pop("type", None), kinds, "type")]
        fields = _table(fields, f"type {kind.__name__.lower()!r}", attrs.fields_dict(kind))
        if missing := [f.name for f in attrs.fields(kind) if f.default is attrs.NOTHING and f.name not in fields]:
            raise InvalidValue(f"Add {' and '.join(missing)}.")
        return kind(**fields)
    except AsktellError as error:
        raise InvalidValue(f"{what}: {error}") from None


def _arguments(data: dict[str, Any], folder: Path) -> dict[str, Any]:
    data = _table(data, "the file", ["seed", "strategy", "parameters", "pool", "objectives", "constraints"])
    if ("parameters" in data) == ("pool" in data):
        raise InvalidValue("Give either a [parameters] or a [pool] table.")
    space: Any
    if "pool" in data:
        pool = _table(data["pool"], "[pool]", ["file", "columns"])
        if not isinstance(pool.get("file"), str):
            raise InvalidValue('[pool] needs file = "candidates.csv".')
        space = Pool(folder / pool["file"], pool.get("columns"))
    else:
        listed = _table(data["parameters"], "[parameters]")
        space = {name: _build(fields, PARAMETERS, f"parameter {name!r}") for name, fields in listed.items()}
    objectives = _table(data.get("objectives", {}), "[objectives]")
    direction = {
        name: _word(way, ["minimize", "maximize"], f"direction of {name!r}") for name, way in objectives.items()
    }
    strategy, constraints = data.get("strategy"), data.get("constraints")
    if isinstance(strategy, dict):
        strategy = registry.create(str(strategy.pop("name", "")), strategy)
    if constraints is not None:
        tables = constraints if isinstance(constraints, list) else [constraints]
        constraints = [_build(fields, CONSTRAINTS, f"constraint {i}") for i, fields in enumerate(tables, 1)]
    return {
        "space": space,
        "direction": direction or None,
        "strategy": strategy,
        "constraints": constraints,
        "seed": data.get("seed"),
    }


def read_space_file(path: Path) -> dict[str, Any]:
    """The arguments for `Optimizer`."""
    text = read_text(path)
    try:
        return _arguments(tomllib.loads("\n".join(text.splitlines())), path.parent)
    except tomllib.TOMLDecodeError as error:
        raise InvalidValue(
            f"{path} is not valid TOML: {error}. Use straight quotes around text, and a point as the decimal mark."
        ) from None
    except AsktellError as error:
        raise InvalidValue(f"{path}: {error}") from None
