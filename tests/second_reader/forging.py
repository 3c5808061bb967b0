"""Damage that keeps every digest right, so that only a deeper check can find it."""

import json

from tests.bundles.making import resealed, sha256

RUN = "data/run/"


def rewritten(files, name, change):
    """A run's files with one record changed, and the chain of digests above it brought up to date."""
    record = json.loads(files[name])
    change(record)
    return replaced(files, name, json.dumps(record).encode())


def replaced(files, name, data):
    files, digest = files | {name: data}, sha256(data)
    match name.split("/", 2):
        case ["manifest.json"]:
            return files
        case ["nodes", node, "trace.json"]:
            return rewritten(files, "manifest.json", lambda run: run["nodes"][node].update(trace=digest))
        case ["nodes", node, inner]:
            trace = f"nodes/{node}/trace.json"
            return rewritten(files, trace, lambda trace: trace["files"].update({inner: digest}))
    return rewritten(files, "manifest.json", lambda run: run["files"].update({name: digest}))


def run_files(members):
    return {name.removeprefix(RUN): data for name, data in members.items() if name.startswith(RUN)}


def sealed(members, **contents):
    """With the whole bag made to fit its members, and unsigned."""
    digest = sha256(members[RUN + "manifest.json"])
    sizes = [len(data) for name, data in members.items() if name.startswith("data/")]
    info = f"External-Identifier: sha256:{digest}\nPayload-Oxum: {sum(sizes)}.{len(sizes)}\n"
    unsigned = {name: data for name, data in members.items() if name != "tagmanifest-sha256.txt.sig"}
    return resealed(unsigned | {"bag-info.txt": info.encode()}, run_digest=digest, signed_by=None, **contents)


def forged(members, name, change):
    """A bundle's members, with one record of its run changed."""
    files = rewritten(run_files(members), name, change)
    return sealed(members | {RUN + name: data for name, data in files.items()})


def put(path, value):
    """A change that sets the field at a path such as `files/0/sha256`."""

    def change(record):
        *above, last = (int(part) if part.isdigit() else part for part in path.split("/"))
        for part in above:
            record = record[part]
        record[last] = value

    return change
