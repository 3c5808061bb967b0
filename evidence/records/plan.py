"""The lowered pipeline: `plan.json` and `graph.snapshot.json`."""

from collections.abc import Iterable
from operator import itemgetter
from typing import ClassVar, Literal

from evidence.records.canonical import Digest, Hashed, Record
from evidence.records.names import RelativePath
from evidence.records.values import Arguments, Value

Adapter = Literal["shell", "python"]
Trigger = Literal["all_success", "any_success", "all_done", "none_failed"]
Shape = Literal["file", "reads", "folder", "value", "any"]
"""`reads` is one file or a pair, `value` is JSON, and `any` is a file or a folder, as it turns out."""

VALUE_KIND = "Value"
SINGLE_PORT = "out"
OWN_NAME = "*"
_VALUE = itemgetter(1)


class Port(Record, frozen=True):
    """One declared output of a step."""

    name: str
    kind: str
    media_type: str
    shape: Shape
    extension: str
    path: RelativePath | None
    """The name given with `out=`. Without one, the node's id names the output."""


class Part(Record, frozen=True):
    """One piece of project code, or of module-level data, that a step reaches."""

    kind: Literal["code", "module", "data"]
    name: str
    """`file.py:name` for code and data; a path for a whole module, or for a file read on import."""
    sha256: Digest


class Definition(Hashed, frozen=True):
    """What a step is, apart from its arguments."""

    domain: ClassVar[str] = "evidence/definition/1"

    name: str
    adapter: Adapter
    template: str | None
    """The command of a lowered step, with `<project>` and `<home>` standing for those folders."""
    parts: list[Part]
    outputs: list[Port]
    seed: str | None
    """The seed parameter. A step is stochastic exactly when it has one."""
    tools: list[str]
    env: list[str]
    secrets: list[str]
    conda: str | None
    modules: list[str]


class Behaviour(Record, frozen=True):
    threads: int = 1
    retries: int = 0
    timeout_ms: int | None = None
    trigger: Trigger = "all_success"
    cache: bool = True


class Step(Record, frozen=True):
    definition: Definition
    behaviour: Behaviour


class Source(Record, frozen=True):
    """A file, pair of files or folder that no step makes. Its digests are in `sources/index.json`."""

    id: str
    kind: str
    media_type: str
    shape: Shape
    paths: list[RelativePath]
    """Relative to the project, or `<outside>/name`."""
    companions: list[str]
    build: str


class FanOut(Record, frozen=True):
    """Makes a node stand for one node per item of a list that another step returns."""

    over: Value
    parameter: str


class Node(Record, frozen=True):
    id: str
    step: str
    arguments: Arguments
    files: list[tuple[RelativePath, Value]]
    """Inputs that are staged at their project paths."""
    build: str
    """The genome build of its outputs, or empty."""
    fan_out: FanOut | None = None


def node_values(node: Node) -> list[Value]:
    """Everything that a node is given."""
    values = list(map(_VALUE, node.arguments + node.files))
    return [*values, node.fan_out.over] if node.fan_out else values


class Plan(Hashed, frozen=True):
    """Hashed to give the planner fingerprint. Every list is sorted by name or id."""

    domain: ClassVar[str] = "evidence/plan/1"

    steps: list[Step]
    sources: list[Source]
    nodes: list[Node]
    results: list[tuple[RelativePath, Value]]
    """Where in the project each result is put. A last part of `*` stands for the output's own name."""
    branches: list[Value] = []
    """The choices that nothing takes as an input or a result."""
    policy: str = "demand-driven/1"


def secret_names(steps: Iterable[Step]) -> list[str]:
    return [name for step in steps for name in step.definition.secrets]


class IgnoreLines(Record, frozen=True, tag="ignore_lines", tag_field="rule"):
    pattern: str


class Tolerance(Record, frozen=True, tag="tolerance", tag_field="rule"):
    rel: float
    abs: float


class NotCompared(Record, frozen=True, tag="not_compared", tag_field="rule"):
    reason: str


Comparison = IgnoreLines | Tolerance | NotCompared


class Resources(Record, frozen=True):
    """Requests to a scheduler."""

    memory_mb: int | None = None
    minutes: int | None = None
    partition: str | None = None


class StepNotes(Record, frozen=True, kw_only=True):
    """What is known of a step outside every fingerprint."""

    file: str
    line: int
    function: str | None = None
    """`module:name`, by which a Python step is found."""
    imports: list[str] = []
    """The installed modules that its code imports."""
    templates: list[str] = []
    """The literal `ev.sh` templates in a Python step."""
    paths: list[str] = []
    """The absolute paths that its code spells out, masked."""
    converts_to: str | None = None
    """The genome build that it converts to, so its inputs may be on any."""
    compare: dict[str, Comparison] = {}
    """By port."""
    resources: Resources = Resources()
    keep: bool = True
    methods: str | None = None
    citation: str | None = None


class PipelineNotes(Record, frozen=True, kw_only=True):
    name: str
    description: str = ""
    file: RelativePath
    parameters: Arguments = []
    """As the pipeline function received them, with private paths masked."""
    environment: list[RelativePath] = []
    """Lock files, kept among the run's code."""
    listed: list[RelativePath] = []
    """Names that the pipeline's modules saw when they listed a folder on import. Folders end in `/.dir`."""
    steps: dict[str, StepNotes]


class PlanFile(Record, frozen=True, kw_only=True):
    schema: Literal["evidence-plan/1"]
    planner_fingerprint: Digest
    plan: Plan
    notes: PipelineNotes


EdgeRole = Literal["input", "condition", "then", "otherwise", "fan-out"]


class Edge(Record, frozen=True):
    source: str
    """A node id or, when `port` is null, a source id."""
    port: str | None
    target: str
    """A node id; empty when a branch chooses for no node."""
    parameter: str
    role: EdgeRole


class GraphNode(Record, frozen=True):
    id: str
    step: str
    definition_fingerprint: Digest
    ports: list[str]


class Graph(Hashed, frozen=True):
    domain: ClassVar[str] = "evidence/graph/1"

    nodes: list[GraphNode]
    edges: list[Edge]


class GraphFile(Record, frozen=True, kw_only=True):
    schema: Literal["evidence-graph/1"]
    graph_fingerprint: Digest
    graph: Graph
