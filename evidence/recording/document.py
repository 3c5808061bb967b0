"""`evidence.toml` as typed records, or an error with the line and the fix."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec

from evidence.errors import StepDefinitionError, did_you_mean
from evidence.records.canonical import Record
from evidence.wording import size

FILE_NAME = "evidence.toml"
LARGEST_DOCUMENT = 8 << 20
"""Bytes."""

_CAUSES = {
    "[“”‘’]": "a word processor has curled the quotes: type them again as \" or '",  # noqa: RUF001
    r"\r": "save it with Unix or Windows line ends",
    "^```": "delete this line",
    r"[\xa0\u200b\u3000\ufeff]": "the line holds an invisible character or a special space: type it again",
    r"\\": "write paths with /, and put a command that needs backslashes in 'single quotes'",
    r"= *(?:True|False|TRUE|FALSE)\b": "write true and false in lower case",
    r"^\s*[\w-]+\s*:": "write it as name = value",
    r"= *\[? *(?!true|false)[A-Za-z]": 'put text in quotes: name = "text"',
}
_TYPE_NAMES = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false"}
_TYPE_NAMES |= {"array": "a list", "object": "a table"}

T = TypeVar("T", bound=Record)
Names = str | list[str]


class RecordedStep(Record, frozen=True, kw_only=True):
    """One `[steps.NAME]` table. Its paths start at the project's root, wherever the command runs."""

    command: str
    inputs: Names = []
    outputs: Names
    folder: str = "."
    stochastic: bool = False
    seed: str | None = None
    tool: Names = []
    env: Names = []
    secrets: Names = []
    threads: int = 1
    retries: int = 0
    timeout: float | None = None
    cache: bool = True
    trigger: str = "all_success"
    conda: str | None = None
    modules: Names = []
    resources: dict[str, Any] = {}
    compare: dict[str, Any] = {}
    keep: bool = True
    converts_to: str | None = None
    methods: str | None = None
    citation: str | None = None


class _Top(Record, frozen=True):
    name: str = "analysis"
    description: str = ""
    environment: Names = []
    parameters: dict[str, Any] = {}
    steps: dict[str, Any] = {}


class Document:
    def __init__(self, data: bytes, file: str) -> None:
        self.file, self.data = file, data
        self.text = _decoded(data, file)
        self._lines = _step_lines(self.text)
        tables = _parsed(self.text, file)
        with self.about():
            top = typed(tables, _Top)
        self.name, self.description = top.name, top.description
        self.environment, self.parameters = top.environment, top.parameters
        self.steps: dict[str, RecordedStep] = {}
        for name, table in top.steps.items():
            with self.about(name):
                self.steps[name] = typed(table, RecordedStep)

    def line(self, step: str) -> int:
        return self._lines.get(step, 1)

    @contextmanager
    def about(self, step: str | None = None) -> Iterator[None]:
        """Start each refusal with the place that it concerns."""
        try:
            yield
        except StepDefinitionError as error:
            place = self.file if step is None else f"{self.file}:{self.line(step)}: step {step}"
            raise StepDefinitionError(f"{place}: {error.problem}", error.fix) from None


def _decoded(data: bytes, file: str) -> str:
    if len(data) > LARGEST_DOCUMENT:
        raise StepDefinitionError(
            f"{file} is larger than {size(LARGEST_DOCUMENT)}", "write it as pipeline.py"
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise StepDefinitionError(f"{file}:{line}: the text is not UTF-8", "save it as UTF-8") from None


def _parsed(text: str, file: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise StepDefinitionError(f"{file} is nested too deeply", "close its brackets") from None
    except ValueError as error:
        lines = text.rstrip().split("\n")
        found = re.search(r" \(at line (\d+), column \d+\)", str(error))
        number = min(int(found[1]), len(lines)) if found else len(lines)
        line = lines[number - 1].strip()[:200]
        fix = next((fix for sign, fix in _CAUSES.items() if re.search(sign, line)), "mend the TOML there")
        problem = str(error).replace(found[0], "") if found else error
        raise StepDefinitionError(f"{file}:{number}: {problem}\n    {line}", fix) from None


def _step_lines(text: str) -> dict[str, int]:
    header = re.compile(r"""\s*\[\s*steps\s*\.\s*["']?([\w-]+)["']?\s*\]""")
    return {
        found[1]: number for number, line in enumerate(text.split("\n"), 1) if (found := header.match(line))
    }


def typed(table: object, record: type[T]) -> T:
    known = record.__struct_fields__
    for key in table if isinstance(table, dict) else ():
        if key not in known:
            raise StepDefinitionError(f"there is no setting {key!r}", _advice(key, known))
    try:
        return msgspec.convert(table, record)
    except msgspec.ValidationError as error:
        raise StepDefinitionError(*_explained(str(error))) from None


def _advice(key: str, known: tuple[str, ...]) -> str:
    if key in ("description", "environment", "name"):
        return "move it to the top of the file, above every [table]"
    if "steps" in known and key in RecordedStep.__struct_fields__:
        return "put it under a line such as [steps.fit]"
    return did_you_mean(key.lower(), known, most_listed=len(known))


def _explained(message: str) -> tuple[str, str]:
    """msgspec's complaint, in the words of someone who edits TOML."""
    if missing := re.match(r"Object missing required field `(\w+)`", message):
        return f"{missing[1]} is missing", f'add {missing[1]} = "…"'
    wrong = re.fullmatch(r"Expected `(.+)`, got `(.+?)`(?: - at `\$\.(.+)`)?", message)
    if not wrong:
        return message, "mend that value"
    wanted = " or ".join(_TYPE_NAMES.get(name, name) for name in wrong[1].split(" | ") if name != "null")
    problem = f"{wrong[3] or 'it'} must be {wanted}, not {_TYPE_NAMES.get(wrong[2], wrong[2])}"
    if wrong[3] in ("steps", None):
        return problem, "start each step with a line such as [steps.fit]"
    if wrong[3] == "seed":
        return problem, 'name a parameter, seed = "seed", and give its value under [parameters]'
    return problem, "write text in quotes, and numbers, true and false without"
