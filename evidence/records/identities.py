"""How each identity follows from the records beneath it, for the runner and the checker alike."""

from collections.abc import Iterable, Iterator, Mapping
from operator import itemgetter

from evidence.records.canonical import Digest, Record, fingerprint
from evidence.records.environment import CONTRACT, POLICY
from evidence.records.node import ADAPTER_VERSIONS, BACKEND, OUTPUT_SCHEMA, Entry, Execution, Lineage, Proof
from evidence.records.plan import Edge, EdgeRole, Graph, GraphNode, Node, Plan, Step
from evidence.records.run import NodeSummary, RunExecution
from evidence.records.values import Arguments, Value, leaves

_PATH = itemgetter(0)
_CONTRACT_FINGERPRINT = fingerprint(CONTRACT)
_POLICY_FINGERPRINT = fingerprint(POLICY)


class Identity(Record, frozen=True):
    """A node's cache key, with the records that were hashed to reach it."""

    key: Digest
    proof: Proof
    execution: Execution


def identify(
    node_id: str,
    step: Step,
    parameters: Arguments,
    inputs: Iterable[Entry],
    definition_fingerprint: Digest,
    environment_fingerprint: Digest,
) -> Identity:
    adapter, lineage = step.definition.adapter, lineage_fingerprint(inputs)
    execution = Execution(
        node_id=node_id,
        parameters=parameters,
        input_lineage=lineage,
        behaviour=step.behaviour,
        adapter=adapter,
        backend=BACKEND,
        contract_fingerprint=_CONTRACT_FINGERPRINT,
        policy_fingerprint=_POLICY_FINGERPRINT,
    )
    proof = Proof(
        node_id=node_id,
        node_fingerprint=fingerprint(execution),
        definition_fingerprint=definition_fingerprint,
        declared_environment_fingerprint=environment_fingerprint,
        input_lineage=lineage,
        adapter=adapter,
        adapter_version=ADAPTER_VERSIONS[adapter][-1],
        output_schema=OUTPUT_SCHEMA,
        ports=[port.name for port in step.definition.outputs],
        backend=BACKEND,
        contract_fingerprint=_CONTRACT_FINGERPRINT,
        policy_fingerprint=_POLICY_FINGERPRINT,
    )
    return Identity(fingerprint(proof), proof, execution)


def lineage_fingerprint(inputs: Iterable[Entry]) -> Digest:
    lineage = [(entry.path, entry.sha256, entry.executable) for entry in inputs]
    return fingerprint(Lineage(sorted(lineage, key=_PATH)))


def execution_fingerprint(nodes: Mapping[str, NodeSummary]) -> Digest:
    return fingerprint(
        RunExecution([(node_id, nodes[node_id].node_fingerprint) for node_id in sorted(nodes)])
    )


def graph_of(plan: Plan) -> Graph:
    """The plan's shape, without its parameter values."""
    steps = {
        step.definition.name: (fingerprint(step.definition), [port.name for port in step.definition.outputs])
        for step in plan.steps
    }
    choices = [value for _, value in plan.results] + plan.branches
    return Graph(
        nodes=[GraphNode(node.id, node.step, *steps[node.step]) for node in plan.nodes],
        edges=[edge for node in plan.nodes for edge in edges_into(node)]
        + [edge for value in choices for edge in _edges(value, "", "", "input") if edge.role != "input"],
    )


def edges_into(node: Node) -> Iterator[Edge]:
    for parameter, value in (*node.arguments, *node.files):
        yield from _edges(value, node.id, parameter, "input")
    if node.fan_out:
        yield from _edges(node.fan_out.over, node.id, node.fan_out.parameter, "fan-out")


def _edges(value: Value, target: str, parameter: str, role: EdgeRole) -> Iterator[Edge]:
    for leaf in leaves(value):
        if leaf[0] == "source":
            yield Edge(leaf[1], None, target, parameter, role)
        elif leaf[0] in ("output", "gather"):
            yield Edge(leaf[1], leaf[2], target, parameter, role)
        elif leaf[0] == "choice":
            yield from _edges(leaf[1], target, parameter, "condition")
            yield from _edges(leaf[2], target, parameter, "then")
            yield from _edges(leaf[3], target, parameter, "otherwise")
