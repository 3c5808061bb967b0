"""The six cache checks as a pure function: what each says, and that one failure hides no other."""

import json

import pytest
from msgspec.structs import replace

from evidence.records.environment import Environment, NamedDigest
from evidence.store.cache_checks import EntryFiles, Reusable, check_entry, check_outputs
from evidence.store.executions import Executions
from evidence.store.memo import Found
from tests.second_reader.forging import put
from tests.second_reader.reader import fingerprint
from tests.verifier.frozen import FROZEN, OTHER, digest_made_by, record

NAMES = META, MANIFEST, INDEX = "meta.json", "manifest.json", "outputs/index.json"
NODES = record("manifest.json")["nodes"]
EXECUTIONS = Executions(str(FROZEN / "store/executions"))
NO_EXECUTION = (6, "the evidence of the execution that made it is missing or altered")
NOT_THE_PRODUCERS = (6, "its outputs are not those that the producer's trace records")
DISAGREE = (4, "the entry's files disagree on the declared outputs")


def entry(node="split"):
    key = NODES[node]["key"]
    return {name: (FROZEN / "store/cache" / key[:2] / key / name).read_bytes() for name in NAMES}


def edited(name, change, files=None):
    files = files or entry()
    content = json.loads(files[name])
    change(content)
    return files | {name: json.dumps(content).encode()}


def check(files, key=NODES["split"]["key"], found=lambda digest: Found(digest, False)):
    return check_outputs(check_entry(key, EntryFiles(*map(files.get, NAMES)), EXECUTIONS.load), found)


def check_rekeyed(change):
    """With the proof changed, and the entry filed under the key that this gives."""
    files = edited(META, lambda meta: change(meta["proof"]))
    key = fingerprint("key", json.loads(files[META])["proof"])
    return check(edited(META, put("key", key), edited(MANIFEST, put("key", key), files)), key)


@pytest.mark.parametrize("remembered", [False, True])
def test_a_whole_entry(remembered):
    result = check(entry(), found=lambda digest: Found(digest, remembered))
    assert [output.path for output in result.outputs] == ["split", "split/empty", "split/sorted.txt"]
    trace = EXECUTIONS.load(NODES["split"]["trace"]).trace
    assert (result.trace, result.inputs) == (NODES["split"]["trace"], trace.files["inputs/index.json"])
    assert (result.run, result.observed) == (trace.run, trace.observed)
    assert (result.dropped, result.remembered) == (False, remembered)


def test_what_its_execution_was_seen_to_depend_on_comes_with_an_entry():
    observed = Environment(files=[NamedDigest("/data/a.txt", OTHER)])
    folder = EXECUTIONS.load(NODES["split"]["trace"])
    folder = replace(folder, trace=replace(folder.trace, observed=observed))
    files = EntryFiles(*map(entry().get, NAMES))
    assert check_entry(NODES["split"]["key"], files, lambda trace: folder).observed == observed


def test_dropped_outputs_are_not_looked_for():
    result = check(entry("lower"), NODES["lower"]["key"], found=lambda digest: None)
    assert isinstance(result, Reusable)
    assert (result.dropped, result.remembered) == (True, False)


@pytest.mark.parametrize("name", [META, MANIFEST])
def test_check_1_names_a_record_that_is_unreadable_or_has_another_key(name):
    for data in (None, b"", b"[]"):
        assert check(entry() | {name: data}) == [(1, f"{name} is missing or unreadable")]
    assert check(edited(name, put("key", OTHER))) == [(1, f"{name} names another key")]


@pytest.mark.parametrize(
    ("name", "field", "value", "failure"),
    [
        (META, "proof/backend", "other", (2, "the stored proof does not hash to the key")),
        (META, "schema", "v2", (3, "metadata version 'v2' is not supported")),
        (MANIFEST, "schema", None, (3, "manifest version None is not supported")),
        (MANIFEST, "outputs", ["split"], DISAGREE),
        (INDEX, "files/0/port", "other", DISAGREE),
        (INDEX, "files/0/node_id", "other", (6, "split names another producer than the proof does")),
        (INDEX, "files/0/node_fingerprint", OTHER, (6, "split names another producer than the proof does")),
        (MANIFEST, "trace", OTHER, NO_EXECUTION),
        (MANIFEST, "trace", NODES["count"]["trace"], NOT_THE_PRODUCERS),
        (INDEX, "files/2/sha256", digest_made_by("count"), NOT_THE_PRODUCERS),
    ],
)
def test_one_changed_field(name, field, value, failure):
    assert check(edited(name, put(field, value))) == [failure]


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        (put("adapter_version", 99), (3, "adapter version 99 is not supported")),
        (put("adapter", "container"), (3, "adapter version 1 is not supported")),
        (
            lambda proof: proof.update(adapter="container", adapter_version=None),
            (3, "adapter version None is not supported"),
        ),
        (put("output_schema", "v2"), (3, "output schema 'v2' is not supported")),
        (put("input_lineage", OTHER), NOT_THE_PRODUCERS),
    ],
)
def test_a_proof_that_hashes_to_its_key(change, failure):
    assert check_rekeyed(change) == [failure]


@pytest.mark.parametrize("field", ["adapter", "adapter_version", "output_schema"])
def test_an_absent_field_is_incomplete_rather_than_foreign(field):
    (failure,) = check_rekeyed(lambda proof: proof.pop(field))
    assert failure == (4, f"a record is incomplete: Object missing required field `{field}`")


def test_checks_4_and_5_name_what_is_lost():
    assert check(entry() | {INDEX: None}) == [(4, "outputs/index.json is missing")]
    assert check(entry(), found=lambda digest: None) == [(5, "stored output split/sorted.txt is missing")]
    assert check(entry(), found=lambda digest: Found(OTHER, False)) == [
        (5, "stored output split/sorted.txt is corrupt: its bytes do not match its digest")
    ]


@pytest.mark.parametrize(
    ("name", "field", "value", "number"),
    [(META, "schema", "v2", 3), (INDEX, "files", None, 4), (MANIFEST, "trace", OTHER, 6)],
)
def test_a_failure_that_ends_the_checks_keeps_the_earlier_ones(name, field, value, number):
    files = edited(name, put(field, value), edited(META, put("key", OTHER)))
    assert [failure.check for failure in check(files)] == [1, number]


def test_one_remembered_digest_among_several_is_owned_up_to():
    outputs = json.loads(entry()[INDEX])["files"]
    outputs.append(outputs[-1] | {"path": "split/more.txt", "sha256": OTHER})
    files = edited(INDEX, put("files", outputs))
    files = edited(MANIFEST, put("outputs", [output["path"] for output in outputs]), files)
    folder = replace(EXECUTIONS.load(NODES["split"]["trace"]), files=files)
    checked = check_entry(NODES["split"]["key"], EntryFiles(*map(files.get, NAMES)), lambda trace: folder)
    assert check_outputs(checked, lambda digest: Found(digest, remembered=digest != OTHER)).remembered


def test_failures_of_records_and_payloads_come_together_in_order():
    files = edited(MANIFEST, put("trace", OTHER), edited(META, put("key", OTHER)))
    assert [failure.check for failure in check(files, found=lambda digest: None)] == [1, 5, 6]
    dropped = edited(MANIFEST, put("dropped", True), files)
    assert [failure.check for failure in check(dropped, found=lambda digest: None)] == [1, 6]
