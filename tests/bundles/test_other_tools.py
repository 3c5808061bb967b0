"""Programs that we did not write accept our bundles."""

import io
import json
import re
import shutil
import subprocess

import bagit
import pytest
import requests
import requests_cache
import urllib3
from rocrate.rocrate import ROCrate

from bundle.citation import stated
from bundle.signing import Signer
from tests.bundles.making import MODES, export, make_key
from tests.support import BIN, SHARED, Project

ORCID = "https://orcid.org/0000-0002-1825-0097"
CONTEXTS = {
    "https://w3id.org/ro/crate/1.1/context": "ro-crate-1.1.jsonld",
    "https://w3id.org/ro/terms/workflow-run/context": "workflow-run.jsonld",
}


@pytest.mark.needs("tar", "zstd", "unzip", "sha256sum", "ssh-keygen")
@pytest.mark.parametrize(("name", "unpack"), [("b.tar.zst", "tar -xf"), ("b.zip", "unzip -q")])
def test_a_reviewer_can_follow_the_readme(finished, tmp_path, name, unpack):
    export(finished, tmp_path / name, signer=Signer(make_key(tmp_path / "author")))
    env = finished.env | {"LC_ALL": "C.UTF-8"}
    subprocess.run([*unpack.split(), name], cwd=tmp_path, env=env, check=True)
    (top,) = tmp_path.glob("evidence-*")
    bagit.Bag(str(top)).validate()

    blocks = re.findall(r"```sh\n(.*?)```", (top / "README.md").read_text(), re.DOTALL)
    script = "".join(block for block in blocks if "replay" not in block)
    script = script.replace("RUN_DIGEST", finished.outcome["digest"])
    done = subprocess.run(["sh", "-ec", script], cwd=top, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith(finished.outcome["digest"])
    assert 'Good "evidence-bundle" signature' in done.stdout
    assert "valid, by the key that you gave" in done.stdout


def test_ro_crate_py_reads_the_credit_and_the_provenance(finished, tmp_path):
    project = Project(tmp_path / "project")
    shutil.copytree(finished.store, project.store, symlinks=True)
    export(project, tmp_path / "bare")
    root = ROCrate(tmp_path / "bare/data").root_dataset
    assert (root["name"], root["license"], root.get("author")) == ("words", "no licence stated", None)
    assert root["datePublished"] == finished.record("manifest.json")["finished"][:10]

    project.write(
        "CITATION.cff", f"title: Words\nlicense: mit\nauthors:\n- family-names: Ada\n  orcid: {ORCID}\n"
    )
    export(project, tmp_path / "b", citation=stated(doi="10.5281/zenodo.1"))
    crate = ROCrate(tmp_path / "b/data")
    root = crate.root_dataset
    assert (root["name"], root["identifier"]) == ("Words", "https://doi.org/10.5281/zenodo.1")
    assert [entity.id for entity in (*root["author"], *root["license"])] == [
        ORCID,
        "https://spdx.org/licenses/MIT",
    ]
    assert crate.mainEntity.id == "project/pipeline.py"
    tally = crate.get("#node/tally")
    assert [entity.id for entity in tally["result"]] == ["project/results/tally.tsv"]
    assert crate.get("#node/shout.private")["result"][0] in tally["object"]
    listed = (tmp_path / "b/manifest-sha256.txt").read_text()
    for entity in crate.data_entities:
        assert (
            entity is crate.mainEntity
            or f"{entity['sha256']}  {entity.source.relative_to(tmp_path / 'b')}\n" in listed
        )


class LocalContexts(requests.adapters.HTTPAdapter):
    def send(self, request, **_):
        body = io.BytesIO((SHARED / "conformance/jsonld" / CONTEXTS[request.url]).read_bytes())
        headers = {"Content-Type": "application/ld+json"}
        raw = urllib3.HTTPResponse(body, headers, 200, preload_content=False, request_url=request.url)
        return self.build_response(request, raw)


@pytest.mark.shared("conformance/jsonld")
@pytest.mark.parametrize("mode", MODES)
def test_roc_validator_passes_every_check(finished, tmp_path, mode):
    citation = stated("Words", [f"Ada <{ORCID}>"], "Our own terms") if mode == "with-files" else None
    export(finished, tmp_path / "b", mode=mode, citation=citation, by_reference=["private.txt"])
    bagit.Bag(str(tmp_path / "b")).validate()
    with requests_cache.CachedSession(str(tmp_path / "cache")) as session:
        session.mount("https://", LocalContexts())
        for url in CONTEXTS:
            session.get(url)
    command = "-y validate --offline --cache-path cache -p provenance-run-crate -f json -o report.json b/data"
    subprocess.run([BIN / "rocrate-validator", *command.split()], cwd=tmp_path, capture_output=True)
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["passed"], report["issues"]
    assert report["statistics"]["total_checks"] >= 85
    assert report["skipped_checks"] == 0
