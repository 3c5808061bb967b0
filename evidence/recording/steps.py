"""One recorded step as the plan's records. Its options get the same checks as those of `@ev.step`."""

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evidence.authoring import comparisons, options
from evidence.errors import StepDefinitionError, did_you_mean
from evidence.kinds import Figure, File, Table
from evidence.recording.document import Document, RecordedStep, typed
from evidence.recording.links import Paths
from evidence.recording.parameters import BUILT_IN
from evidence.recording.paths import project_path, project_paths
from evidence.records.canonical import Record
from evidence.records.names import media_type_of
from evidence.records.plan import Comparison, Definition, Port, Step, StepNotes
from evidence.shell.template import literal, parse

_NAME = re.compile(r"\w[\w-]{0,99}")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
_KINDS = dict.fromkeys(("csv", "tsv", "xlsx"), Table.__name__)
_KINDS |= dict.fromkeys(("eps", "jpeg", "jpg", "pdf", "png", "svg", "tif", "tiff"), Figure.__name__)


class LoweredStep(NamedTuple):
    step: Step
    notes: StepNotes
    paths: Paths
    parameters: list[str]
    """Those that its command uses."""


class _Tolerance(Record, frozen=True):
    rel: float = 0.0
    abs: float = 0.0


def lower_step(name: str, document: Document, parameters: Mapping[str, object]) -> LoweredStep:
    recorded = document.steps[name]
    if not _NAME.fullmatch(name):
        raise StepDefinitionError("that cannot name a step", "use letters, digits, - and _")
    paths = Paths(project_paths("inputs", recorded.inputs), project_paths("outputs", recorded.outputs))
    if not paths.outputs or document.file in paths.outputs:
        raise StepDefinitionError("it has no output of its own", "name the files or folders that it writes")
    template = _template(recorded)
    used = _parameters_in(template, parameters)
    _check_seed(recorded, used, parameters)
    definition = Definition(
        name=name,
        adapter="shell",
        template=template,
        parts=[],
        outputs=[_port(path) for path in paths.outputs],
        seed=recorded.seed,
        tools=sorted(options.names("tool", recorded.tool)),
        env=options.variables("env", recorded.env),
        secrets=options.variables("secrets", recorded.secrets),
        conda=options.text("conda", recorded.conda),
        modules=options.names("modules", recorded.modules),
    )
    if both := set(definition.env) & set(definition.secrets):
        raise StepDefinitionError(f"{min(both)} is a secret, but env would record it", "take it out of env")
    behaviour = options.behaviour(
        recorded.threads, recorded.retries, recorded.timeout, recorded.trigger, recorded.cache
    )
    notes = StepNotes(
        file=document.file,
        line=document.line(name),
        compare=_comparisons(recorded.compare, paths.outputs),
        resources=options.resources(recorded.resources),
        keep=recorded.keep,
        converts_to=recorded.converts_to,
        methods=recorded.methods,
        citation=recorded.citation,
    )
    return LoweredStep(Step(definition, behaviour), notes, paths, used)


def _port(path: str) -> Port:
    """An output is known by its path."""
    kind = _KINDS.get(path.rpartition(".")[2].lower(), File.__name__)
    return Port(path, kind, media_type_of(path), "any", "", path)


def _template(recorded: RecordedStep) -> str:
    command = recorded.command.strip()
    if not command:
        raise StepDefinitionError("its command is empty", 'write one, such as "Rscript R/fit.R"')
    if found := _CONTROL.search(command):
        raise StepDefinitionError(
            f"its command holds {found[0]!r}: in double quotes, TOML reads a backslash as an escape",
            "write paths with /, and put a command that needs backslashes in 'single quotes'",
        )
    if recorded.folder in ("", ".", "./"):
        return command
    folder = literal(shlex.quote(f"./{project_path(recorded.folder)}"))
    return f"mkdir -p {folder}; cd {folder}\n{command}"


def _parameters_in(template: str, parameters: Mapping[str, object]) -> list[str]:
    names = {".".join(field) for field in parse(template).fields}
    for name in sorted(names - {*parameters, *BUILT_IN}):
        raise StepDefinitionError(
            f"its command has {{{name}}}, which is not under [parameters]",
            f"add it there; or, for the braces themselves, write {{{{{name}}}}}",
        )
    return sorted(names & parameters.keys())


def _check_seed(recorded: RecordedStep, used: Sequence[str], parameters: Mapping[str, object]) -> None:
    seed = recorded.seed
    example = "with `evidence record`: --stochastic --seed seed --set seed=42"
    if recorded.stochastic != (seed is not None):
        raise StepDefinitionError("a random step needs both stochastic and seed", f"give both; {example}")
    if seed is None:
        return
    if seed not in parameters:
        raise StepDefinitionError(
            f"its seed, {seed!r}, names no parameter", f"add it to [parameters]; {example}"
        )
    if type(parameters[seed]) is not int:
        raise StepDefinitionError(f"its seed is {parameters[seed]!r}, not an int", "give a whole number")
    if seed not in used:
        raise StepDefinitionError(
            f"its command does not contain {{{seed}}}, so the seed would never reach the program",
            f"pass {{{seed}}} as an argument, and seed the generator with it",
        )


def _comparisons(table: Mapping[str, Any], outputs: Sequence[str]) -> dict[str, Comparison]:
    """One rule for all outputs, or a rule under each output's path."""
    if not any(key.rstrip("/") in outputs for key in table):
        return dict.fromkeys(outputs, _comparison(table, outputs)) if table else {}
    by_path = {path.rstrip("/"): _comparison(rule, ()) for path, rule in table.items()}
    return options.by_port("compare", by_path, outputs)


def _comparison(table: object, outputs: Sequence[str]) -> Comparison:
    rules = ("tolerance", "ignore_lines", "not_compared")
    match list(table.items()) if isinstance(table, dict) else []:
        case [("ignore_lines", str(pattern))]:
            return comparisons.ignore_lines(pattern)
        case [("not_compared", str(reason))]:
            return comparisons.not_compared(reason)
        case [("tolerance", dict(bounds))]:
            tolerance = typed(bounds, _Tolerance)
            return comparisons.tolerance(tolerance.rel, tolerance.abs)
        case [(name, _)] if name not in rules:
            raise StepDefinitionError(
                f"compare names {name!r}, which is no rule or output", did_you_mean(name, [*rules, *outputs])
            )
    raise StepDefinitionError(
        "compare is not one rule",
        'write { tolerance = { rel = 1e-6 } }, { ignore_lines = "^#" } or { not_compared = "why" }',
    )
