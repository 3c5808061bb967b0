"""A step's conda environment file is part of its definition, and is kept with the run's code."""

import os

from msgspec.structs import replace

from evidence.errors import StepDefinitionError
from evidence.loading.messages import Loaded
from evidence.records.canonical import digest_of
from evidence.records.names import is_relative_path
from evidence.records.plan import Part, Step

_SUFFIXES = (".yml", ".yaml")


def with_conda_files(loaded: Loaded, project: str) -> Loaded:
    code = dict(loaded.code)

    def completed(step: Step) -> Step:
        definition = step.definition
        if definition.conda is None:
            return step
        path = os.path.relpath(os.path.join(project, definition.conda), project)
        if not (is_relative_path(path) and path.endswith(_SUFFIXES) and os.path.isfile(f"{project}/{path}")):
            notes = loaded.notes.steps[definition.name]
            raise StepDefinitionError(
                f"{notes.file}:{notes.line}: step {definition.name}: "
                f"conda={definition.conda!r} is no .yml file of the project",
                "give its path from the pipeline file's folder; `conda env export` writes such a file",
            )
        if path not in code:
            with open(f"{project}/{path}", "rb") as file:
                code[path] = file.read()
        parts = [*definition.parts, Part("module", path, digest_of(code[path]))]
        return replace(step, definition=replace(definition, conda=path, parts=parts))

    plan = replace(loaded.plan, steps=[completed(step) for step in loaded.plan.steps])
    return replace(loaded, plan=plan, code=code, opened=[path for path in loaded.opened if path not in code])
