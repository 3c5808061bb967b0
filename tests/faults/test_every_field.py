"""Delete, retype and revalue each field of each record: as plain damage, and resealed as a forger would."""

import json
import re
import traceback
from collections import Counter

import pytest
from click.testing import CliRunner

from evidence.records.attachments import Audit, Replay
from evidence.records.cache import Decisions
from evidence.records.canonical import decode
from evidence.records.node import Index, Trace
from evidence.records.plan import GraphFile, PlanFile
from evidence.records.run import Manifest, Provenance
from evidence_cli.main import main
from tests.bundles import making
from tests.faults.mutating import Mutation, mutations, resealed
from tests.faults.sampling import IS_EXHAUSTIVE, sample
from tests.faults.specimen import Specimen
from verify.verification import verify

RECORD_TYPES = {
    "manifest.json": Manifest,
    "provenance.json": Provenance,
    "plan.json": PlanFile,
    "graph.snapshot.json": GraphFile,
    "decisions.json": Decisions,
    "index.json": Index,
    "trace.json": Trace,
    "audit": Audit,
    "replay": Replay,
}
SAID_ONCE = re.compile(
    r"""attachments/ | provenance.json:/(?!planner|execution|schema) | decisions.json:/nodes($|/\*/(?!node))
    | manifest.json:/(started|finished|status|nodes/\*/(digests|reason))
    | node/trace.json:/(attempts|command|run|observed|proof/(adapter_version|output_schema))
    | node/trace.json:/execution/parameters/\d/1/ (?# what came through a branch or a fan-out)
    | plan.json:/notes | plan.json:/plan/(policy|results$|steps/\*/definition/)
    | plan.json:/plan/sources/\*/(build|companions|shape|media_type) | plan.json:/plan/nodes/\*/build
    | sources/index.json:/files$""",
    re.VERBOSE,
)
"""No second record can contradict these. Only the run digest, or a signature, vouches for them."""
PARTS = 8 if IS_EXHAUSTIVE else 1


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return Specimen(tmp_path_factory.mktemp("specimen"))


@pytest.fixture
def specimen(made, monkeypatch):
    monkeypatch.chdir(made.project.root)
    monkeypatch.setenv("PATH", made.project.env["PATH"])
    return made


def answer(*arguments):
    """The command's exit code. It may refuse, but only in words."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code in (0, 1, 2, 3) and result.output, arguments
    return result.exit_code


def is_accepted(specimen, run, node="copy"):
    """Put a run through every command. None that vouches for it may accept what `verify` refuses."""
    verdict, scratch = answer("verify", run), specimen.scratch
    assert verdict in (0, 3)
    answer("show", run)
    answer("show", run, "--node", node)
    answer("why-cache-missed", "tally", "--run", run)
    answer("trace", "results/tally.tsv", "--run", run)
    answer("diff", specimen.earlier, run)
    exported = answer("export-bundle", run, "-o", scratch / "again.zip")
    assert exported or verify(str(scratch / "again.zip")).ok
    codes = [exported, answer("methods", run), answer("report", run, "-o", scratch / "report.html")]
    codes.append(answer("replay", run))
    assert verdict == 0 or all(codes)
    return verdict == 0


def is_imported(specimen):
    store = specimen.scratch / "store"
    code = answer("import-bundle", specimen.bundle, "--store", store, "--checkout", specimen.scratch / "copy")
    assert code or (verify(str(specimen.bundle)).ok and verify(store=str(store)).ok)
    return code == 0


def is_same_content(name, before, after):
    record_type = next(RECORD_TYPES[key] for key in RECORD_TYPES if key in name)
    return decode(before, record_type) == decode(after, record_type)


def is_unused(mutation, data):
    """It is in a skipped node, or in a file that no node was fed, so there is no trace to repeat it."""
    record, path = json.loads(data), mutation.path
    if mutation.file == "plan.json" and len(path) > 3 and path[1] in ("nodes", "steps"):
        return path[2] == len(record["plan"][path[1]]) - 1  # `unwanted` sorts last
    if mutation.file == "sources/index.json" and len(path) > 1:
        return record["files"][path[1]]["port"] in ("<code>", "more")
    return bool(re.match("nodes/(decide|names)/outputs", mutation.file)) and path[-1] in (
        "path",
        "media_type",
    )


def try_each(cases, attempt, title, record_property):
    outcomes, problems = Counter(), []
    for mutation in cases:
        try:
            outcomes[attempt(mutation)] += 1
        except Exception:
            problems.append(f"{mutation}\n{traceback.format_exc(-3)}")
    assert not problems, f"{len(problems)} of {len(cases)}:\n" + "\n".join(problems)
    for outcome, count in outcomes.items():
        record_property(f"mutations of {title}: {outcome}", count)
    record_property("mutations, in all", len(cases))


@pytest.mark.parametrize("part", range(PARTS))
@pytest.mark.parametrize("reseal", [False, True], ids=["damaged", "resealed"])
def test_a_runs_records(specimen, reseal, part, record_property):
    def attempt(mutation):
        before = specimen.records[mutation.file]
        changed = {mutation.file: (after := mutation.apply(before))}
        records = resealed(specimen.records, changed) if reseal else changed
        node = mutation.file.split("/")[1] if mutation.file.startswith("nodes/") else "copy"
        with specimen.altered(specimen.run, records):
            accepted = is_accepted(specimen, specimen.run, node)
            answer("cache", "verify")
            answer("cache", "gc", "--dry-run")
        with specimen.altered(specimen.bundle, specimen.bag_with(records, reseal=reseal)):
            assert is_imported(specimen) <= (accepted and reseal)
        if not accepted:
            return "refused"
        if is_same_content(mutation.file, before, after):
            return "same content"
        # In a store, nothing holds the digest of a manifest or an attachment.
        assert reseal or mutation.file.startswith(("manifest.json", "attachments/")), "damage passes"
        assert SAID_ONCE.match(mutation.field) or is_unused(mutation, before), "a contradiction passes"
        if mutation.file.startswith("attachments/"):
            return "attachment, outside the run digest"
        with specimen.altered(specimen.run, records):
            assert not verify(str(specimen.run), expect=making.sha256(specimen.records["manifest.json"])).ok
        return "refused only by the run digest"

    cases = sample(mutations(specimen.records), 30)[part::PARTS]
    try_each(cases, attempt, f"run records, {'resealed' if reseal else 'damaged'}", record_property)


def test_a_cache_entrys_records(specimen, record_property):
    def attempt(mutation):
        changed = {mutation.file: mutation.apply(specimen.entry[mutation.file])}
        with specimen.altered(specimen.project.store, changed):
            code = answer("cache", "verify")
            answer("cache", "stats")
            answer("cache", "gc", "--dry-run")
            assert verify(str(specimen.run)).ok
            if code == 0:  # the entry now says that its bytes are gone, so it serves none
                assert mutation.field.endswith("/dropped")
                assert (
                    '"hit"'
                    not in CliRunner()
                    .invoke(main, ["why-cache-missed", "tally", "--set", "times=3", "--json"])
                    .output
                )
        return "refused" if code == 3 else "not reused"

    try_each(sample(mutations(specimen.entry), 30), attempt, "cache entries", record_property)


def test_what_an_import_says_is_left_out(specimen, record_property):
    before = (specimen.imported / "imported.json").read_bytes()
    honest = verify(str(specimen.imported))

    def attempt(mutation):
        with specimen.altered(specimen.imported, {mutation.file: mutation.apply(before)}):
            if not is_accepted(specimen, specimen.imported):
                return "refused"
            assert verify(str(specimen.imported)).present == honest.present
        return "same content"

    try_each(sample(mutations({"imported.json": before}), 3), attempt, "imported.json", record_property)


@pytest.mark.parametrize("reseal", [False, True], ids=["damaged", "resealed"])
def test_what_a_bundle_says_of_itself(specimen, reseal, record_property):
    honest = verify(str(specimen.bundle))

    def attempt(mutation):
        bag = specimen.bag | {mutation.file: mutation.apply(specimen.bag[mutation.file])}
        with specimen.altered(specimen.bundle, making.resealed(bag) if reseal else bag):
            accepted = is_accepted(specimen, specimen.bundle)
            assert is_imported(specimen) == accepted <= reseal
            if not accepted:
                return "refused"
            found = verify(str(specimen.bundle))
            assert (found.digest, found.present) == (honest.digest, honest.present)
        return "same content"

    cases = sample(mutations({"bundle.json": specimen.bag["bundle.json"]}), 5)
    try_each(cases, attempt, f"bundle.json, {'resealed' if reseal else 'damaged'}", record_property)


@pytest.mark.parametrize(
    ("file", "path", "complaint"),
    [
        ("nodes/copy/trace.json", ("execution", "parameters", 1, 1, 1), "not those that the plan gives it"),
        ("nodes/tally/trace.json", ("execution", "parameters", 2, 1, 1), "not those that the plan gives it"),
        ("nodes/tally/inputs/index.json", ("files", 0, "size"), "is not what copy gave"),
        ("nodes/tally/trace.json", ("attempts", 0, "exit_code"), "exit code"),
        ("outputs/index.json", ("files", 0, "path"), "results that the plan asks for"),
        ("plan.json", ("plan", "results", 0, 1, 1), "list of references"),
        ("plan.json", ("plan", "sources", 0, "paths", 0), "list of sources"),
        ("sources/index.json", ("files", -1, "size"), "size that the run records"),
        ("manifest.json", ("nodes", "copy", "status"), "its run"),
    ],
)
def test_a_resealed_contradiction_is_named(specimen, file, path, complaint):
    changed = {file: Mutation(file, path, "", "revalue").apply(specimen.records[file])}
    with specimen.altered(specimen.run, resealed(specimen.records, changed)):
        findings = verify(str(specimen.run)).findings
    assert {finding.code for finding in findings} == {"inconsistent"}
    assert any(complaint in finding.message for finding in findings)


def test_a_resealed_plan_with_a_cycle_is_named(specimen):
    record = json.loads(specimen.records["plan.json"])
    record["plan"]["nodes"][0]["arguments"][0][1] = ["output", "tally", "out"]
    with specimen.altered(
        specimen.run, resealed(specimen.records, {"plan.json": json.dumps(record).encode()})
    ):
        (finding,) = verify(str(specimen.run)).findings
    assert "order of nodes" in finding.message


def test_a_resealed_size_of_what_is_left_out_is_named(specimen):
    data = Mutation("", ("left_out", 0, "size"), "", "revalue").apply(specimen.bag["bundle.json"])
    with specimen.altered(specimen.bundle, making.resealed(specimen.bag | {"bundle.json": data})):
        assert making.named(verify(str(specimen.bundle))) == {("inconsistent", "bundle.json")}
