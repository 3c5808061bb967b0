"""`ro-crate-metadata.json`: the run as a Provenance Run Crate 0.5, for repositories and their tools."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

import msgspec

from bundle.citation import Citation
from bundle.crate_credit import Entity, Link, credit, links
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.node import Entry
from evidence.records.run import MANIFEST, PLAN
from evidence.records.values import Arguments, references, show
from verify.bundles import layout

_CONTEXT = ["https://w3id.org/ro/crate/1.1/context", "https://w3id.org/ro/terms/workflow-run/context"]
_WORKFLOW_CRATE = "https://w3id.org/workflowhub/workflow-ro-crate/1.0"
_PROFILES = {
    "https://w3id.org/ro/wfrun/process/0.5": "Process Run Crate",
    "https://w3id.org/ro/wfrun/workflow/0.5": "Workflow Run Crate",
    "https://w3id.org/ro/wfrun/provenance/0.5": "Provenance Run Crate",
    _WORKFLOW_CRATE: "Workflow RO-Crate",
}
_DATA_TYPES = {"int": "Integer", "float": "Float", "bool": "Boolean"}


def crate_of(run: Run, places: Mapping[Digest, str], citation: Citation) -> Iterator[bytes]:
    """In pieces, with one entity on each line. `places` gives the member that holds each carried payload."""
    lead = b'{"@context":%b,"@graph":[\n' % msgspec.json.encode(_CONTEXT)
    for entity in _Crate(run, places).entities(citation):
        yield lead + msgspec.json.encode(entity)
        lead = b",\n"
    yield b"\n]}\n"


def _local(*parts: str) -> str:
    return "#" + "/".join(quote(part, safe="") for part in parts)


def _path(member: str) -> str:
    return quote(member.removeprefix(layout.DATA))


def _status(succeeded: bool) -> Link:
    return Link(f"http://schema.org/{'Completed' if succeeded else 'Failed'}ActionStatus")


class _Crate:
    def __init__(self, run: Run, places: Mapping[Digest, str]) -> None:
        self._run, self._places = run, places
        self._artifacts: dict[str, Entry] = {}
        self._tools: dict[str, dict[str, Entity]] = {run.manifest.nodes[n].step: {} for n in run.traced()}
        pipeline = next((entry.sha256 for entry in run.code if entry.path == run.notes.file), None)
        self._workflow = _path(places.get(pipeline or "", layout.RUN + PLAN))

    def entities(self, citation: Citation) -> Iterator[Entity]:
        yield {
            "@id": _path(layout.CRATE),
            "@type": "CreativeWork",
            "about": Link("./"),
            "conformsTo": links(["https://w3id.org/ro/crate/1.1", _WORKFLOW_CRATE]),
        }
        yield from self._run_action()
        for node_id in self._run.traced():
            yield from self._node_actions(node_id)
        yield from self._definitions()
        self._refer(self._run.code)
        self._artifacts.pop(self._workflow, None)
        yield from (_artifact(name, entry) for name, entry in self._artifacts.items())
        yield from self._root(citation)

    def _root(self, citation: Citation) -> Iterator[Entity]:
        run, manifest = self._run, _path(layout.RUN + MANIFEST)
        properties, others = credit(citation, run)
        carried = [name for name in self._artifacts if not name.startswith("#")]
        yield properties | {
            "@id": "./",
            "@type": "Dataset",
            "conformsTo": links(_PROFILES),
            "mainEntity": Link(self._workflow),
            "mentions": Link("#run"),
            "hasPart": links([self._workflow, manifest, *carried]),
        }
        yield from others
        yield {
            "@id": manifest,
            "@type": "File",
            "name": "The run's manifest, whose SHA-256 is the run digest",
            "encodingFormat": "application/json",
            "sha256": run.digest,
        }
        for profile, name in _PROFILES.items():
            yield {"@id": profile, "@type": "CreativeWork", "name": name, "version": profile[-3:]}

    def _refer(self, entries: Iterable[Entry]) -> list[str]:
        """The ids of these files. A folder is one entity: the run's indexes list what is in it."""
        ids, folder = [], None
        for entry in entries:
            if folder and entry.path.startswith(folder):
                continue
            if entry.sha256 is None:
                folder = f"{entry.path}/"
                name = _local("folder", entry.node_id or "", entry.origin or entry.path)
            else:
                name = (
                    _path(self._places[entry.sha256])
                    if entry.sha256 in self._places
                    else f"#sha256/{entry.sha256}"
                )
            self._artifacts.setdefault(name, entry)
            ids.append(name)
        return list(dict.fromkeys(ids))

    def _run_action(self) -> Iterator[Entity]:
        run = self._run
        results = self._refer(run.results) if run.has_nodes else []
        sources = self._refer(entry for entry in run.sources if entry.role != "code")
        values = list(_values(run.notes.parameters, "parameter"))
        for value in values:
            yield value | {"exampleOfWork": Link(_local("input", value["name"]))}
        yield {
            "@id": "#run",
            "@type": "CreateAction",
            "name": f"Run {run.id}",
            "instrument": Link(self._workflow),
            "startTime": run.manifest.started,
            "endTime": run.manifest.finished,
            "actionStatus": _status(run.manifest.status == "succeeded"),
            "object": links([*sources, *(value["@id"] for value in values)]),
            "result": links(results),
        }
        yield {
            "@id": "#orchestration",
            "@type": "OrganizeAction",
            "instrument": Link("#engine"),
            "object": links(_local("control", node_id) for node_id in run.traced()),
            "result": Link("#run"),
        }
        engine = {"name": run.provenance.product, "version": run.provenance.version}
        yield {"@id": "#engine", "@type": "SoftwareApplication", **engine}

    def _node_actions(self, node_id: str) -> Iterator[Entity]:
        run, summary, name = self._run, self._run.manifest.nodes[node_id], _local("node", node_id)
        action: dict[str, Any] = {
            "@id": name,
            "@type": "CreateAction",
            "name": node_id,
            "instrument": Link(_local("tool", summary.step)),
            "actionStatus": _status(summary.status != "failed"),
        }
        if run.has_nodes:
            trace = run.trace(node_id)
            values = list(_values(trace.execution.parameters, "value", node_id))
            yield from values
            action["object"] = links([*self._refer(run.inputs(trace)), *(value["@id"] for value in values)])
            action["result"] = links(self._refer(run.outputs(trace)))
            action["startTime"] = trace.attempts[-1].started
            action |= {"description": trace.command} if trace.command else {}
            environment = run.environment(trace)
            versions = [(tool.name, tool.version) for tool in environment.tools]
            versions += [(package.name, package.version) for package in environment.packages]
            for program, version in versions:
                entity = {"@type": "SoftwareApplication", "name": program, "version": version}
                self._tools[summary.step].setdefault(f"{program} {version}", entity)
        yield action | ({"error": summary.reason} if summary.reason and summary.status == "failed" else {})
        yield {
            "@id": _local("control", node_id),
            "@type": "ControlAction",
            "instrument": Link(_local("step", summary.step)),
            "object": Link(name),
        }

    def _definitions(self) -> Iterator[Entity]:
        notes = self._run.notes
        plain = [(name, value) for name, value in notes.parameters if not any(references(value))]
        yield {
            "@id": self._workflow,
            "@type": ["File", "SoftwareSourceCode", "ComputationalWorkflow", "HowTo"],
            "name": notes.name,
            "programmingLanguage": Link("#language"),
            "input": links(_local("input", name) for name, _ in plain),
            "hasPart": links(_local("tool", step) for step in self._tools),
            "step": links(_local("step", step) for step in self._tools),
        }
        yield {"@id": "#language", "@type": "ComputerLanguage", "name": "evidence pipeline"}
        for name, value in plain:
            kind = _DATA_TYPES.get(value[0], "Text")
            yield {
                "@id": _local("input", name),
                "@type": "FormalParameter",
                "name": name,
                "additionalType": kind,
            }
        for step, programs in self._tools.items():
            needs = links(_local("program", program) for program in programs)
            yield {
                "@id": _local("tool", step),
                "@type": "SoftwareApplication",
                "name": step,
                "softwareRequirements": needs,
            }
            yield {
                "@id": _local("step", step),
                "@type": "HowToStep",
                "name": step,
                "workExample": Link(_local("tool", step)),
            }
        every = {name: program for programs in self._tools.values() for name, program in programs.items()}
        yield from ({"@id": _local("program", name), **program} for name, program in every.items())


def _values(arguments: Arguments, *scope: str) -> Iterator[Entity]:
    for name, value in arguments:
        if not any(references(value)):
            text = value[1] if value[0] == "str" else show(value)
            yield {"@id": _local(*scope, name), "@type": "PropertyValue", "name": name, "value": text}


def _artifact(name: str, entry: Entry) -> Entity:
    entity = {"@id": name, "name": entry.path if entry.origin is None or entry.path in name else entry.origin}
    if entry.sha256 is None:
        return entity | {"@type": "Collection", "description": "A folder; the run's indexes list its files."}
    entity |= {"sha256": entry.sha256, "contentSize": str(entry.size), "encodingFormat": entry.media_type}
    if name.startswith("#"):
        return entity | {"@type": "CreativeWork", "description": "A file that this bundle does not carry."}
    return entity | {"@type": "File"}
