"""Journal entries as JSON. docs/storage.md describes the format; a change to a released one needs a new VERSION."""

import base64
import json
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, NamedTuple

import attrs
import numpy as np

from asktell.space.choice import Choice
from asktell.space.constraints import AtMost, Limit, Linear
from asktell.space.descriptors import Descriptors
from asktell.space.parameters import Integer, Real, Unset
from asktell.space.space import Space
from asktell.study.curves import Report
from asktell.study.definition import Definition, Ruling
from asktell.study.directions import Target, Way
from asktell.study.sources import StoredSource
from asktell.study.storage.base import Entry
from asktell.study.storage.migration import upgrade_entry
from asktell.study.trial import NOTHING, Claim, Trial
from asktell.study.vocabulary import Vocabulary
from asktell.values import Array, FrozenDict, pack, unpack

VERSION = 2
type Data = dict[str, Any]
PARTS: dict[str, Any] = {part.__name__.lower(): part for part in (Real, Integer, Choice, Linear, AtMost, Limit)}
POOL_DTYPE = "<f8"  # little-endian float64, whatever the machine
TRIAL_DEFAULTS = {field.name: field.default for field in attrs.fields(Trial) if field.name != "curve"}
TIMES = ("started", "finished")


def _convert_values(fields: Data, convert: Callable[[Any], Any]) -> Data:
    """Packs or unpacks, in place, the choices among a parameter's fields."""
    if "values" in fields:
        fields["values"] = list(map(convert, fields["values"]))
    if "earlier" in fields:
        fields["earlier"] = convert(fields["earlier"])
    if "when" in fields:
        fields["when"] = {name: list(map(convert, values)) for name, values in fields["when"].items()}
    return fields


def _dump_part(part: Any) -> Data:
    stored = attrs.filters.exclude("withdrawn")  # replaying the journal finds those
    fields = attrs.asdict(part, recurse=False, filter=stored)
    if fields.get("earlier") is Unset.UNSET:
        del fields["earlier"]
    if descriptors := fields.pop("descriptors", None):
        fields["descriptors"] = descriptors.coordinates
    return _convert_values({"type": type(part).__name__.lower(), **fields}, pack)


def _load_part(fields: Data) -> Any:
    if "descriptors" in fields:
        fields["descriptors"] = Descriptors(fields["descriptors"])
    kind = PARTS[fields.pop("type")]
    return kind(**_convert_values(fields, unpack))


def _dump_pool(table: Array) -> str:
    return base64.b64encode(table.astype(POOL_DTYPE).tobytes()).decode()


def _load_pool(text: str, dim: int) -> Array:
    return np.frombuffer(base64.b64decode(text), POOL_DTYPE).reshape(-1, dim)


def _convert_source(fields: Data, convert: Callable[[Any], Any]) -> Data:
    """A source's fields, with its parameters' values packed or unpacked."""

    def converted(values: list[Any]) -> list[Any]:
        return values if set(map(type, values)) <= {float, int, str} else list(map(convert, values))

    return fields | {"params": {name: converted(values) for name, values in fields["params"].items()}}


def _convert_ways(direction: Any, convert: Callable[[Any], Any]) -> Any:
    return (
        {name: convert(way) for name, way in direction.items()} if isinstance(direction, dict) else convert(direction)
    )


def _dump_way(way: Way) -> Any:
    return way.value if isinstance(way, Target) else way


def _load_way(data: Any) -> Way:
    return data if isinstance(data, str) else Target(data)


def _dump_definition(definition: Definition) -> Data:
    table = definition.space.table
    return {
        "parameters": {name: _dump_part(parameter) for name, parameter in definition.space.by_name.items()},
        "pool": None if table is None else _dump_pool(table),
        "direction": _convert_ways(definition.direction, _dump_way),
        "constraints": [_dump_part(item) for item in definition.stored_constraints],
        "rule_count": definition.rule_count,
        "seed": definition.seed,
        "strategy": definition.strategy,
        "sources": [_convert_source(attrs.asdict(source, recurse=False), pack) for source in definition.sources],
        "vocabulary": attrs.asdict(definition.vocabulary),
    }


def _load_definition(data: Data) -> Definition:
    parameters = {name: _load_part(fields) for name, fields in data.pop("parameters").items()}
    pool = data.pop("pool")
    table = None if pool is None else _load_pool(pool, len(parameters))
    constraints = [_load_part(fields) for fields in data.pop("constraints")]
    sources = tuple(StoredSource(**_convert_source(fields, unpack)) for fields in data.pop("sources", ()))
    data["vocabulary"] = Vocabulary(**data.get("vocabulary", {}))
    data["direction"] = _convert_ways(data["direction"], _load_way)
    return Definition(space=Space(parameters, table), constraints=constraints, sources=sources, **data)


def _dump_ruling(ruling: Ruling) -> Data:
    return {"fingerprint": ruling.fingerprint, "forbidden": sorted(ruling.forbidden)}


def _load_ruling(data: Data) -> Ruling:
    return Ruling(data["fingerprint"], frozenset(data["forbidden"]))


def _dump_trial(trial: Trial) -> Data:
    data = {name: value for name, usual in TRIAL_DEFAULTS.items() if (value := getattr(trial, name)) != usual}
    data["params"] = {name: pack(value) for name, value in trial.params.items()}
    if trial.claim:
        data["claim"] = attrs.asdict(trial.claim)
    data |= {name: data[name].isoformat() for name in TIMES if name in data}
    return data


def _load_trial(data: Data) -> Trial:
    params = data["params"]
    if dict in map(type, params.values()):  # few trials hold a packed choice, and looking is quicker
        params = {name: unpack(value) for name, value in params.items()}
    data["params"] = FrozenDict(params)
    for name in ("outcomes", "notes", "sem"):
        data[name] = FrozenDict(data[name]) if name in data else NOTHING
    if "assumed" in data:
        data["assumed"] = tuple(data["assumed"])
    if "claim" in data:
        data["claim"] = Claim(**data["claim"])
    data |= {name: datetime.fromisoformat(data[name]) for name in TIMES if name in data}
    return Trial(**data)


def _load_report(data: Data) -> Report:
    result = data["result"]
    return Report(data["id"], data["step"], FrozenDict(result) if isinstance(result, dict) else result)


class _Codec(NamedTuple):
    dump: Callable[[Any], Data]
    load: Callable[[Data], Entry]


# By the entry's kind, which is the name of its class in lower case.
CODECS = {
    "definition": _Codec(_dump_definition, _load_definition),
    "ruling": _Codec(_dump_ruling, _load_ruling),
    "trial": _Codec(_dump_trial, _load_trial),
    "report": _Codec(lambda report: attrs.asdict(report, recurse=False), _load_report),
}


def dump(entry: Entry) -> str:
    """One entry as JSON."""
    kind = type(entry).__name__.lower()
    return json.dumps({"kind": kind, **CODECS[kind].dump(entry)}, separators=(",", ":"))


def load(texts: Iterable[str]) -> list[Entry]:
    """Entries from their JSON, in this format or an older one."""
    entries = []
    for data in json.loads(f"[{','.join(texts)}]"):  # one call is several times faster than one per entry
        upgrade_entry(data)
        codec = CODECS[data.pop("kind")]
        entries.append(codec.load(data))
    return entries
