"""A second reader of bundles, written from docs/spec alone, on the standard library alone.

Keep it so: it is evidence that the specification is enough. `python reader.py BUNDLE` prints the run digest,
or the first fault. It reads a zip or a folder, whole into memory. It checks no signature, and does not
follow the plan's arguments to each node's inputs.
"""

import hashlib
import json
import re
import sys
import unicodedata
import zipfile
from pathlib import Path

RECORDS = {
    "provenance.json": "evidence-provenance/1",
    "graph.snapshot.json": "evidence-graph/1",
    "plan.json": "evidence-plan/1",
    "sources/index.json": "evidence-index/1",
    "decisions.json": "evidence-decisions/1",
    "outputs/index.json": "evidence-index/1",
}
STRUCTURE = list(RECORDS)[:4]
PAYLOAD_MANIFEST = "manifest-sha256.txt"
TAG_MANIFEST = "tagmanifest-sha256.txt"
SIGNATURE = "tagmanifest-sha256.txt.sig"
TAG_FILES = {"bagit.txt", "bag-info.txt", "bundle.json", "README.md", PAYLOAD_MANIFEST}
NODE_FILE = r"(in|out)puts/index\.json|(attempt-\d+\.)?std(out|err)\.log"
UNCHAINED = r"data/ro-crate-metadata\.json|data/run/attachments/(audit|replay)-[^/]+\.json"
DEVICE = r"(?i)(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|\Z)"


class Rejected(Exception):
    """The bundle breaks a rule of the specification."""


def require(holds, fault):
    if not holds:
        raise Rejected(fault)


def digest(data):
    return hashlib.sha256(data).hexdigest()


def fingerprint(domain, record):
    text = json.dumps(
        [f"evidence/{domain}/1", record], sort_keys=True, separators=(",", ":"), ensure_ascii=False
    )
    return digest(text.encode())


def nfc(name):
    return unicodedata.normalize("NFC", name)


def node_folder(node):
    if re.fullmatch(r"\w([\w.+-]{0,118}\w)?", node, re.ASCII) and not re.match(DEVICE, node):
        return node
    return re.sub(r"[^A-Za-z0-9_]+", "_", node)[:80] + "-" + digest(node.encode())[:12]


# The container and the bag: IMPORT_EXPORT_CONTRACT.md


def read_members(path):
    """The bytes of each member, by its name below the top folder."""
    if path.is_dir():
        paths = [each for each in path.rglob("*") if each.is_symlink() or not each.is_dir()]
        require(
            all(each.is_file() and not each.is_symlink() for each in paths), "a member is not a plain file"
        )
        found = [(each.relative_to(path).as_posix(), each.read_bytes()) for each in paths]
    else:
        with zipfile.ZipFile(path) as archive:
            files = [info for info in archive.infolist() if not info.is_dir()]
            require(len({info.filename.partition("/")[0] for info in files}) == 1, "not one top folder")
            found = [(info.filename.partition("/")[2], archive.read(info)) for info in files]
    for name, _ in found:
        require("\\" not in name and not {"", ".", ".."} & set(name.split("/")), f"unsafe name {name}")
    members = {nfc(name): data for name, data in found}
    require(len(members) == len(found), "two members have one name")
    return members


def check_listing(members, listing, names):
    lines = "".join(f"{digest(members[name])}  {name}\n" for name in sorted(names))
    require(members.get(listing) == lines.encode(), f"{listing} does not list what is here")


def check_bag(members):
    """Check the BagIt layer, and give `bundle.json`."""
    data = {name for name in members if name.startswith("data/")}
    tags = members.keys() - data - {TAG_MANIFEST, SIGNATURE}
    require(tags - {"report.html"} == TAG_FILES, "the tag files are not the specified ones")
    header = json.loads(members["bundle.json"])
    require(header["bundle_version"] == "export-bundle/v0.1", "unknown bundle version")
    require(header["export_mode"] in ("with-files", "manifest-only", "without-artifacts"), "unknown mode")
    check_listing(members, TAG_MANIFEST, tags)
    check_listing(members, PAYLOAD_MANIFEST, data)
    require((SIGNATURE in members) == (header["signed_by"] is not None), "signature and signed_by disagree")
    require(
        members["bagit.txt"] == b"BagIt-Version: 1.0\nTag-File-Character-Encoding: UTF-8\n", "not BagIt 1.0"
    )
    info = dict(line.split(": ", 1) for line in members["bag-info.txt"].decode().splitlines())
    require(info["External-Identifier"] == "sha256:" + header["run_digest"], "bag-info names another run")
    require(info["Payload-Oxum"] == f"{sum(len(members[name]) for name in data)}.{len(data)}", "Payload-Oxum")
    return header


# The hash chain: RUN_EVIDENCE_LAYOUT.md


class Chain:
    """Gives out a run's files only against their digests, and remembers which it gave."""

    def __init__(self, members):
        self.members = members
        self.reached = set()

    def file(self, name, expected):
        member = f"data/run/{name}"
        require(member in self.members, f"{name} is missing")
        require(digest(self.members[member]) == expected, f"{name} is altered")
        self.reached.add(member)
        return self.members[member]

    def record(self, name, expected, schema):
        record = json.loads(self.file(name, expected))
        require(record["schema"] == schema, f"{name} has an unknown schema")
        return record

    def execution(self, node, expected):
        """A node's trace, inputs and outputs."""
        folder = f"nodes/{node_folder(node)}/"
        trace = self.record(folder + "trace.json", expected, "evidence-trace/1")
        for name, sha256 in trace["files"].items():
            require(re.fullmatch(NODE_FILE, name), f"{folder}{name} has no place")
            self.file(folder + name, sha256)
        inputs, outputs = (
            self.record(folder + name, trace["files"][name], "evidence-index/1")["files"]
            for name in ("inputs/index.json", "outputs/index.json")
        )
        return trace, inputs, outputs


# Identities: IDENTITY.md


def references(value, role):
    """The source, port and role of each reference in a value, in order of appearance."""
    match value:
        case ["source", source]:
            yield source, None, role
        case ["output" | "gather", node, port]:
            yield node, port, role
        case ["choice", *sides]:
            for side, inner in zip(sides, ("condition", "then", "otherwise"), strict=True):
                yield from references(side, inner)
        case ["list" | "tuple" | "set", items]:
            for item in items:
                yield from references(item, role)
        case ["dict", pairs]:
            for _, item in pairs:
                yield from references(item, role)


def graph_of(plan):
    definitions = {step["definition"]["name"]: step["definition"] for step in plan["steps"]}
    nodes, edges = [], []
    for node in plan["nodes"]:
        definition = definitions[node["step"]]
        ports = [port["name"] for port in definition["outputs"]]
        sha256 = fingerprint("definition", definition)
        nodes.append(
            {"id": node["id"], "step": node["step"], "definition_fingerprint": sha256, "ports": ports}
        )
        uses = [(name, value, "input") for name, value in node["arguments"] + node["files"]]
        if fan_out := node["fan_out"]:
            uses.append((fan_out["parameter"], fan_out["over"], "fan-out"))
        edges += [
            (*found, node["id"], name) for name, value, role in uses for found in references(value, role)
        ]
    for value in [value for _, value in plan["results"]] + plan["branches"]:
        edges += [(*found, "", "") for found in references(value, "input") if found[2] != "input"]
    fields = ("source", "port", "role", "target", "parameter")
    return {"nodes": nodes, "edges": [dict(zip(fields, edge, strict=True)) for edge in edges]}


def check_identities(manifest, records):
    plan, graph, provenance = records["plan.json"], records["graph.snapshot.json"], records["provenance.json"]
    nodes = sorted([node, summary.get("node_fingerprint")] for node, summary in manifest["nodes"].items())
    for field, expected, holders in (
        ("planner_fingerprint", fingerprint("plan", plan["plan"]), (manifest, plan, provenance)),
        ("graph_fingerprint", fingerprint("graph", graph["graph"]), (manifest, graph)),
        ("execution_fingerprint", fingerprint("execution", {"nodes": nodes}), (manifest, provenance)),
    ):
        require(all(holder[field] == expected for holder in holders), f"{field} does not recompute")
    require(graph["graph"] == graph_of(plan["plan"]), "the graph is not the plan's")
    for key, environment in provenance["environments"].items():
        require(fingerprint("environment", environment) == key, "an environment does not recompute")


def check_roster(manifest, plan):
    planned = {node["id"]: node for node in plan["nodes"]}
    fan_outs = [node for node in plan["nodes"] if node["fan_out"]]
    for node in plan["nodes"]:
        require(node["fan_out"] or node["id"] in manifest["nodes"], f"the manifest lacks {node['id']}")
    for node, summary in manifest["nodes"].items():
        owners = (
            [planned[node]] if node in planned else [f for f in fan_outs if node.startswith(f["id"] + ".")]
        )
        require(summary["step"] in [owner["step"] for owner in owners], f"{node} is not in the plan")
        require(
            (summary["status"] == "skipped") == (summary.get("trace") is None), f"{node}: status and trace"
        )
        require(
            (manifest["status"], summary["status"]) != ("succeeded", "failed"), "a success with a failed node"
        )


def check_node(node, summary, execution, records):
    """Rebuild the node's proof from the other records, and give its cache key."""
    trace, inputs, outputs = execution
    provenance, stored = records["provenance.json"], trace["proof"]
    step = next(
        s for s in records["plan.json"]["plan"]["steps"] if s["definition"]["name"] == summary["step"]
    )
    rows = sorted([entry["path"], entry["sha256"], entry.get("executable", False)] for entry in inputs)
    shared = {
        "node_id": node,
        "input_lineage": fingerprint("lineage", {"inputs": rows}),
        "adapter": step["definition"]["adapter"],
        "backend": "host",
        "contract_fingerprint": fingerprint("contract", provenance["contract"]),
        "policy_fingerprint": fingerprint("policy", provenance["policy"]),
    }
    identity = shared | {"parameters": trace["execution"]["parameters"], "behaviour": step["behaviour"]}
    require(identity == trace["execution"], f"{node}: the execution record does not follow from the run")
    require(
        stored["declared_environment_fingerprint"] in provenance["environments"], f"{node}: no environment"
    )
    require(stored["adapter_version"] in (1, 2), f"{node}: an unknown adapter version")
    proof = shared | {
        "node_fingerprint": fingerprint("node", identity),
        "definition_fingerprint": fingerprint("definition", step["definition"]),
        "declared_environment_fingerprint": stored["declared_environment_fingerprint"],
        "adapter_version": stored["adapter_version"],
        "output_schema": "evidence-index/1",
        "ports": [port["name"] for port in step["definition"]["outputs"]],
    }
    key = fingerprint("key", proof)
    require(proof == stored, f"{node}: the proof does not follow from the run")
    require(key == trace["key"] == summary["key"], f"{node}: the key does not recompute")
    require(summary["node_fingerprint"] == proof["node_fingerprint"], f"{node}: node fingerprint")
    require((trace["node_id"], trace["step"]) == (node, summary["step"]), f"{node}: the trace is another's")
    failed = summary["status"] == "failed"
    require(trace["status"] == ("failed" if failed else "succeeded"), f"{node}: statuses disagree")
    require({entry["port"] for entry in outputs} == set([] if failed else proof["ports"]), f"{node}: ports")
    for entry in outputs:
        producer = entry.get("node_id"), entry.get("node_fingerprint")
        require(producer == (node, proof["node_fingerprint"]), f"{node}: an output names another producer")
    return key


def check_origins(used, made):
    def identity(entry, path):
        return entry.get("node_id"), entry.get("node_fingerprint"), path, entry["sha256"], entry["size"]

    known = {identity(entry, entry["path"]) for entry in made}
    for entry in used:
        require(identity(entry, entry.get("origin")) in known, f"{entry['path']} comes from nowhere")


def check_payloads(members, header, manifest, made, results):
    """Check that exactly the payloads of the mode are here, and give their members' names."""
    files = [entry for entry in made if entry["sha256"]]
    carried = {
        "with-files": files,
        "manifest-only": [],
        "without-artifacts": [entry for entry in files if entry["role"] == "code"],
    }[header["export_mode"]]
    for absent in header["left_out"]:
        producers = [entry.get("node_id") for entry in files if entry["sha256"] == absent["sha256"]]
        allowed = {
            "omitted": all(producers),
            "dropped": all(node and manifest["nodes"][node].get("dropped") for node in producers),
            "by-reference": True,
        }
        require(
            producers and allowed.get(absent["reason"]), f"left_out is not borne out for {absent['path']}"
        )
    names = [name for name in members if name.startswith(("data/project/", "data/objects/"))]
    stored = {digest(members[name]): name for name in names}
    wanted = {entry["sha256"] for entry in carried} - {absent["sha256"] for absent in header["left_out"]}
    require(wanted <= stored.keys(), "a payload is lost")
    require(len(names) == len(wanted), "a payload is here that should not be")
    for entry in files:
        if entry["sha256"] in stored:
            require(
                len(members[stored[entry["sha256"]]]) == entry["size"], f"{entry['path']} has another size"
            )
    placed = results + [entry for entry in files if entry.get("node_id") is None]
    places = {(entry["sha256"], "data/project/" + nfc(entry["path"])) for entry in placed}
    for sha256, name in stored.items():
        require(name == f"data/objects/{sha256}" or (sha256, name) in places, f"{name} is not the run's")
    return set(names)


def check_members(members):
    """Give the run digest and each node's cache key, or raise `Rejected`."""
    header = check_bag(members)
    whole = header["export_mode"] != "without-artifacts"
    chain = Chain(members)
    manifest = chain.record("manifest.json", header["run_digest"], "evidence-run/1")
    require(manifest["run"] == header["run"], "bundle.json names another run")
    require(manifest["files"].keys() == RECORDS.keys(), "the manifest does not name the six files")
    records = {
        name: chain.record(name, manifest["files"][name], RECORDS[name])
        for name in (RECORDS if whole else STRUCTURE)
    }
    check_identities(manifest, records)
    check_roster(manifest, records["plan.json"]["plan"])
    results = records["outputs/index.json"]["files"] if whole else []
    keys, made, used = {}, list(records["sources/index.json"]["files"]), list(results)
    for node, summary in manifest["nodes"].items():
        if whole and summary["status"] != "skipped":
            execution = chain.execution(node, summary["trace"])
            keys[node] = check_node(node, summary, execution, records)
            used += execution[1]
            made += execution[2]
    check_origins(used, made)
    payloads = check_payloads(members, header, manifest, made, results)
    for name in members.keys() - chain.reached - payloads:
        require(not name.startswith("data/") or re.fullmatch(UNCHAINED, name), f"{name} has no place")
    return header["run_digest"], keys


def check(path):
    return check_members(read_members(Path(path)))


if __name__ == "__main__":
    try:
        print(check(sys.argv[1])[0])
    except Rejected as fault:
        sys.exit(f"rejected: {fault}")
