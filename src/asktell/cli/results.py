"""Finding the reports and the result in what a program prints."""

import json
import re
from collections.abc import Collection
from typing import Any

from asktell.cli.process import Log
from asktell.errors import EvaluationError, InvalidValue
from asktell.loop.calling import Result

STEP = "step"
C_NOT_FINITE = re.compile(r":\s*[+-]?(nan|inf)(?=\s*[,}])", re.IGNORECASE)  # as printf writes them
MAX_QUOTED = 200  # characters of the output in a message


def report_in(line: str) -> Result | None:
    """The report that the line is, if it is a JSON object with a step."""
    fields = _parsed(line)
    if fields is None and line.lstrip().startswith("{") and f'"{STEP}"' in line:
        raise EvaluationError(f"This looks like a report, but is no JSON: {line[:MAX_QUOTED]!r}.")
    if not isinstance(fields, dict) or STEP not in fields:
        return None
    step = fields.pop(STEP)
    if step is None:
        raise EvaluationError(f"A step must be a number, unlike that of {line[:MAX_QUOTED]!r}.")
    return Result(fields, step=step)


class ResultReader:
    """Reads a program's result: the last match of the pattern or, without one, the last line."""

    def __init__(self, pattern: str | None, objectives: Collection[str]) -> None:
        self._objectives = objectives
        self._pattern = None if pattern is None else _compiled(pattern, objectives)

    def read(self, stdout: Log, last_report: Result | None) -> Any:
        """The result. The last report serves where the last line holds no other."""
        if self._pattern:
            return _matched(_last_match(self._pattern, stdout))
        lines = stdout.tail().splitlines()
        line = lines[-1] if lines else ""
        result = _parsed(line)
        if last_report and not self._is_final(result):
            return last_report.result
        if result is None:
            raise EvaluationError(f"The last line of output is no number or JSON object: {line[:MAX_QUOTED]!r}.")
        return result

    def _is_final(self, result: Any) -> bool:
        if isinstance(result, dict):
            return STEP not in result and any(name in result for name in self._objectives)
        return result is not None


def _parsed(text: str) -> Any:
    """The number or the JSON object that the text is, or None."""
    try:
        return json.loads(C_NOT_FINITE.sub(": NaN", text)) if text.lstrip().startswith("{") else float(text)
    except ValueError:
        return None


def _compiled(pattern: str, objectives: Collection[str]) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise InvalidValue(f"--result '{pattern}' is no regular expression: {error}.") from None
    missing = [name for name in objectives if name not in compiled.groupindex]
    if missing and (compiled.groupindex or (len(objectives) > 1 and compiled.groups > 1)):
        raise InvalidValue(f"--result has no group for the objective {missing[0]!r}. Write (?P<{missing[0]}>...).")
    return compiled


def _last_match(pattern: re.Pattern[str], stdout: Log) -> re.Match[str]:
    last = None
    previous = ""
    for block in stdout.blocks():
        for match in pattern.finditer(previous + block):  # a match may span lines, and so blocks
            last = match
        previous = block
    if last is None:
        raise EvaluationError(f"Nothing in the output matches --result '{pattern.pattern}'.")
    return last


def _matched(match: re.Match[str]) -> Any:
    """The named groups as outcomes; or else the first group that took part, or the whole match."""
    if match.re.groupindex:
        return {name: None if text is None else _value(text) for name, text in match.groupdict().items()}
    return _value(next((text for text in match.groups() if text is not None), match[0]))


def _value(text: str) -> Any:
    value = _parsed(text)
    if value is None:
        raise EvaluationError(
            f"--result found {text[:MAX_QUOTED]!r}, which is no number or JSON object. Put ( ) around just the result."
        )
    return value
