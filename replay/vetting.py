"""Whether intact records can be acted on: they may be of another version, or written to mislead.

Digests show only that records are as their author left them. What this process does with them outside the
sandbox is safe because they pass here first.
"""

import re
from collections.abc import Iterator

from evidence.reading.checks import NodeEvidence
from evidence.reading.run import Run
from evidence.records import run as layout
from evidence.records.canonical import encode
from evidence.records.environment import CONTRACT, POLICY, Environment
from evidence.records.findings import Finding
from evidence.records.node import ADAPTER_VERSIONS, BACKEND, OUTPUT_SCHEMA, TRACE
from evidence.records.values import Value, untag
from evidence.version import VERSION
from replay.scope import Scope

_PRODUCT = "evidence-replay"
_MODULE = re.compile(r"(?!__)\w+(?:\.(?!__)\w+)*")
"""Importing a `__main__` would run a program."""
_VARIABLE = re.compile(r"[^=\0]+")


def vet(run: Run, scope: Scope) -> list[Finding]:
    findings = [*_incompatibilities(run, scope), *_malformed_steps(run, scope)]
    for node_id, node in scope.nodes.items():
        if problem := _parameter_problem(node, run.steps[node.trace.step].definition.seed):
            findings.append(Finding("malformed", f"{layout.node_folder(node_id)}/{TRACE}", problem))
    environments = [*run.provenance.environments.values()]
    environments += filter(None, (node.trace.observed for node in scope.nodes.values()))
    if not all(map(_is_usable, environments)):
        findings.append(
            Finding("malformed", layout.PROVENANCE, "holds a name that no system could have given")
        )
    return findings


def _incompatibilities(run: Run, scope: Scope) -> Iterator[Finding]:
    provenance, proofs = run.provenance, [node.trace.proof for node in scope.nodes.values()]
    agreements = {
        "producer": provenance.product == _PRODUCT,
        "execution contract": provenance.contract == CONTRACT,
        "policy": provenance.policy == POLICY,
        "adapter version": all(p.adapter_version in ADAPTER_VERSIONS.get(p.adapter, ()) for p in proofs),
        "output schema": all(proof.output_schema == OUTPUT_SCHEMA for proof in proofs),
        "backend": all(proof.backend == BACKEND for proof in proofs),
    }
    maker = f"{provenance.product[:40]} {provenance.version[:40]}"
    for what in (what for what, holds in agreements.items() if not holds):
        message = f"has another {what} than {_PRODUCT} {VERSION}; replay it with {maker}, which made it"
        yield Finding("unsupported", layout.PROVENANCE, message)


def _malformed_steps(run: Run, scope: Scope) -> Iterator[Finding]:
    for name in sorted({node.trace.step for node in scope.nodes.values()}):
        step = run.steps[name]
        agreements = {
            "a list of imports": all(map(_MODULE.fullmatch, run.notes.steps[name].imports)),
            "names of variables": all(
                map(_VARIABLE.fullmatch, step.definition.env + step.definition.secrets)
            ),
            "a thread count": step.behaviour.threads > 0,
        }
        for what in (what for what, holds in agreements.items() if not holds):
            yield Finding("malformed", layout.PLAN, f"gives {name} {what} that no pipeline could have")


def _parameter_problem(node: NodeEvidence, seed: str | None) -> str | None:
    """The bench opens a value's file, so a parameter may name only what is staged."""
    staged = {entry.path for entry in node.inputs}

    def check(reference: Value) -> object:
        if reference[0] != "input" or not staged.issuperset(reference[2]):
            raise ValueError
        return object()

    for name, value in node.trace.execution.parameters:
        try:
            untag(value, check)
        except (ValueError, TypeError):
            return f"has a parameter, {name}, that is neither plain data nor one of the node's inputs"
    if seed and dict(node.trace.execution.parameters).get(seed, ["none"])[0] != "int":
        return f"has no whole number for its seed, {seed}"
    return None


def _is_usable(environment: Environment) -> bool:
    """JSON can hold a null character, which no path, argument or variable can."""
    return b"\\u0000" not in encode(environment).replace(b"\\\\", b"") and all(
        _VARIABLE.fullmatch(variable.name) for variable in environment.variables
    )
