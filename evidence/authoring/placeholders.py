"""Whether each `{name}` in a step's command stands for something."""

from collections.abc import Collection

from evidence.authoring.signatures import alternatives, is_kind, is_named_tuple
from evidence.authoring.steps import Declaration
from evidence.errors import StepDefinitionError, did_you_mean
from evidence.records.plan import SINGLE_PORT
from evidence.shell.template import parse

ALWAYS_THERE = (SINGLE_PORT, "threads", "label")


def check_placeholders(template: str, step: Declaration, extra: Collection[str], *, is_certain: bool) -> None:
    """`is_certain`: this is the step's only command, so it alone must write the outputs."""
    parameters = step.signature.annotations
    known = {*parameters, *extra, *ALWAYS_THERE}
    for name, *attributes in parse(template).fields:
        if name not in known:
            raise StepDefinitionError(
                f"its command has {{{name}}}, which is no parameter",
                f"{did_you_mean(name, known)} (for the braces themselves, write {{{{{name}}}}})",
            )
        options = alternatives(parameters.get(name)) if name not in extra else ()
        if name == SINGLE_PORT:
            if is_named_tuple(step.signature.returns):
                if not attributes or attributes[0] not in step.kinds:
                    fields = ", ".join(f"{{out.{port}}}" for port in step.kinds)
                    raise StepDefinitionError("its command must say which output it means", f"write {fields}")
                options, attributes = (step.kinds[attributes[0]],), attributes[1:]
            elif not step.kinds:
                raise StepDefinitionError("its command has {out}, but it returns None", "say what it returns")
            else:
                options = (step.kinds[SINGLE_PORT],)
        kinds = [option for option in options if is_kind(option)]
        if attributes and kinds and is_certain:
            offered = {"name", "stem", "path", "build"} | {
                a for k in kinds for a in ("r1", "r2") if hasattr(k, a)
            }
            if attributes[0] not in offered:
                raise StepDefinitionError(
                    f"its command has {{{name}…{attributes[0]}}}, which {kinds[0].__name__} does not offer",
                    did_you_mean(attributes[0], offered),
                )
