"""Journal entries as JSON. docs/storage.md describes the format; a change to it needs a new VERSION."""

import base64
import json
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np

from asktell.definition import Definition
from asktell.space.constraints import Allowed, Limit, Linear
from asktell.space.parameters import Choice, Integer, Real
from asktell.space.space import Space
from asktell.storage.base import Entry
from asktell.trial import NOTHING, Trial
from asktell.values import FrozenDict, pack, unpack

VERSION = 1
KINDS: dict[str, Any] = {kind.__name__.lower(): kind for kind in (Real, Integer, Choice, Linear, Limit)}
TRIAL_DEFAULTS = {field.name: field.default for field in attrs.fields(Trial)}


def _fields(item: Any) -> dict[str, Any]:
    fields = {"type": type(item).__name__.lower(), **attrs.asdict(item, recurse=False)}
    if "values" in fields:
        fields["values"] = [pack(value) for value in fields["values"]]
    if "when" in fields:
        fields["when"] = {name: [pack(value) for value in values] for name, values in fields["when"].items()}
    return fields


def _from_fields(fields: dict[str, Any]) -> Any:
    if "values" in fields:
        fields["values"] = [unpack(value) for value in fields["values"]]
    if "when" in fields:
        fields["when"] = {name: [unpack(value) for value in values] for name, values in fields["when"].items()}
    return KINDS[fields.pop("type")](**fields)


def dump(entry: Entry) -> str:
    if isinstance(entry, Trial):
        data = {name: value for name, usual in TRIAL_DEFAULTS.items() if (value := getattr(entry, name)) != usual}
        data["params"] = {name: pack(value) for name, value in entry.params.items()}
    else:
        table = entry.space.table
        data = {
            "parameters": {name: _fields(parameter) for name, parameter in entry.space.by_name.items()},
            "pool": None if table is None else base64.b64encode(table.astype("<f8").tobytes()).decode(),
            "direction": entry.direction,
            "constraints": [_fields(item) for item in entry.constraints if not isinstance(item, Allowed)],
            "rule_count": entry.rule_count,
            "seed": entry.seed,
            "strategy": entry.strategy,
        }
    return json.dumps(data, separators=(",", ":"))


def _trial(data: dict[str, Any]) -> Trial:
    params = data["params"]
    if dict in map(type, params.values()):
        params = {name: unpack(value) for name, value in params.items()}
    data["params"] = FrozenDict(params)
    for name in ("outcomes", "notes", "sem"):
        data[name] = FrozenDict(data[name]) if name in data else NOTHING
    return Trial(**data)


def _definition(data: dict[str, Any]) -> Definition:
    parameters = {name: _from_fields(fields) for name, fields in data.pop("parameters").items()}
    pool = data.pop("pool")
    table = None if pool is None else np.frombuffer(base64.b64decode(pool), "<f8").reshape(-1, len(parameters))
    constraints = [_from_fields(fields) for fields in data.pop("constraints")]
    return Definition(space=Space(parameters, table), constraints=constraints, **data)


def load(texts: Iterable[str]) -> list[Entry]:
    return [_trial(data) if "id" in data else _definition(data) for data in json.loads(f"[{','.join(texts)}]")]
