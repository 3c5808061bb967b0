import os
import shutil
import subprocess
from pathlib import Path

import pytest

from bundle.citation import stated
from bundle.export import export_bundle
from bundle.importing import import_bundle
from evidence.errors import Refused, UsageError
from tests.bundles.making import CONTAINERS, MODES, export, files_of, make_key, named, sha256, small_project
from tests.support import EVIDENCE, Project, overwrite_quietly
from verify.opening import open_run
from verify.verification import verify

PRIVATE = b"patient seventeen\n"


def payloads_in(path):
    return [
        data for name, data in files_of(path).items() if name.startswith(("data/project/", "data/objects/"))
    ]


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_carries_what_it_says_and_the_same_bytes_each_time(finished, out, mode):
    done = export(finished, out, mode=mode)
    files, result = files_of(out), verify(str(out))
    assert result.ok
    assert (
        sha256(files["data/run/manifest.json"]) == result.digest == done.digest == finished.outcome["digest"]
    )
    assert (PRIVATE in files.values()) == (mode == "with-files") == (result.verdict == "intact, not re-run")
    assert ("data/project/helper.py" in files) == (mode != "manifest-only")
    assert any(name.endswith("stderr.log") for name in files) == (mode != "without-artifacts")
    assert done.payloads == result.answers.recomputed == len(set(payloads_in(out))) == len(payloads_in(out))

    again, repacked = out.with_name(f"again-{out.name}"), out.with_name(f"repacked-{out.name}")
    export(finished, again, mode=mode)
    export_bundle(str(out), str(repacked), mode=mode)
    for other in (again, repacked):
        assert files_of(other) == files
        assert out.is_dir() or other.read_bytes() == out.read_bytes()


def test_the_commands_as_a_user_types_them(finished, tmp_path):
    said = finished.cli("export-bundle", "-o", tmp_path / "b.tar.zst").stdout
    assert finished.outcome["digest"] in said
    assert "title, authors and licence" in said
    export(finished, tmp_path / "same.tar.zst")
    assert (tmp_path / "same.tar.zst").read_bytes() == (tmp_path / "b.tar.zst").read_bytes()
    for place in ([], [finished.outcome["run"][:12]], [finished.outcome["path"]], [tmp_path / "b.tar.zst"]):
        lines = finished.cli("verify", *place).stdout.splitlines()
        assert lines[0].endswith("intact, not re-run.")
        assert [line.split()[0] for line in lines[-6:]] == [
            "Compared",
            "Supported",
            "Payloads",
            "Environment",
            "Not",
            "Artifacts",
        ]
    os.truncate(tmp_path / "b.tar.zst", 900)
    refusal = finished.json("verify", tmp_path / "b.tar.zst", code=3)
    assert (refusal["ok"], refusal["findings"][0]["code"]) == (False, "truncated")
    finished.cli("export-bundle", "-o", tmp_path / "c", "--manifest-only", "--with-files", code=2)


def test_nothing_is_replaced_unasked_and_only_a_bundle_when_asked(finished, out):
    export(finished, out, mode="manifest-only")
    with pytest.raises(UsageError, match="already exists"):
        export(finished, out)
    export(finished, out, force=True)
    assert verify(str(out)).answers.mode == "with-files"
    assert os.listdir(out.parent) == [out.name]
    with pytest.raises(UsageError, match="not a bundle"):
        export(finished, out.parent, force=True)
    with pytest.raises(UsageError, match="do not come in"):
        export(finished, out.with_name("b.tar.gz"))


def test_an_empty_folder_takes_a_bundle_and_is_found_from_above(finished, tmp_path):
    (tmp_path / "b").mkdir()
    export(finished, f"{tmp_path}/b/")
    assert verify(str(tmp_path)).ok
    with pytest.raises(UsageError, match="no run or bundle"):
        verify(str(tmp_path / "absent.zip"))


def test_a_disk_that_fills_leaves_nothing_behind(finished, out):
    command = ["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", EVIDENCE, "export-bundle", "-o", out]
    done = subprocess.run(command, cwd=finished.root, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[0]) == (1, "Error: File too large")
    assert os.listdir(out.parent) == []


def test_a_damaged_run_is_not_exported_and_an_earlier_bundle_survives(finished, project, out):
    shutil.copytree(finished.store, project.store, symlinks=True)
    export(project, out)
    project.stored(PRIVATE).unlink()
    overwrite_quietly(project.stored(PRIVATE.upper()), PRIVATE.title())
    with pytest.raises(Refused) as raised:
        export(project, out, force=True)
    assert raised.value.findings == verify(store=str(project.store)).findings
    assert {finding.code for finding in raised.value.findings} == {"missing", "altered"}
    assert verify(str(out)).ok
    assert sorted(os.listdir(out.parent)) == [out.name, "project"]

    # Manifest-only reads no payload, and says so; but it does check the records.
    done = export(project, out, force=True, mode="manifest-only")
    assert (done.payloads, done.not_carried) == (0, 7)
    next(project.store.glob("executions/*/*/stderr.log")).unlink()
    with pytest.raises(Refused, match=r"stderr\.log"):
        export(project, out, force=True, mode="manifest-only")


def test_a_manifest_only_bundle_alone_with_the_right_data_and_with_altered_data(finished, project, out):
    export(finished, out, mode="manifest-only")
    assert "payloads not checked" in verify(str(out)).verdict
    project.write("renamed", PRIVATE)
    right = verify(str(out), from_dirs=[str(project.root)])
    assert (right.ok, right.supplied) == (True, {sha256(PRIVATE): str(project.root / "renamed")})
    project.write("café.txt", "two coffee\n")
    assert named(verify(str(out), from_dirs=[str(project.root)])) == {("differs", "data/café.txt")}
    assert verify(str(out), from_dirs=[str(finished.root)]).verdict == "intact, not re-run"


def test_omitted_outputs_are_told_from_lost_ones(finished, out):
    done = export(finished, out, omit=["shout.*"])
    assert [item.reason for item in done.left_out] == ["omitted", "omitted"]
    assert PRIVATE.upper() not in payloads_in(out)
    assert verify(str(out)).answers.absent == {"omitted": 2}
    with pytest.raises(UsageError, match="matches no node"):
        export(finished, out, omit=["shuot.*"], force=True)


@pytest.mark.parametrize("pattern", ["data/priv*", "private.txt", "./data/private.txt"])
def test_a_file_by_reference(finished, out, pattern):
    done = export(finished, out, by_reference=[f"{pattern}=https://example.org/get?id=7"])
    assert not any(PRIVATE in data for data in files_of(out).values())
    assert b"https://example.org/get?id=7" in files_of(out)["README.md"]
    assert [name for name in done.derived if not name.startswith("nodes/")] == [
        "shout.private.txt",
        "tally.tsv",
    ]
    assert verify(str(out)).answers.absent == {"by-reference": 1}
    with open_run(str(out), from_dirs=[str(finished.root / "data")]) as run:
        assert run.payload(next(e for e in run.sources if e.path == "data/private.txt")) == PRIVATE
        assert list(run.reader.supplied) == [sha256(PRIVATE)]


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [
        ("data/privat.txt", "matches no file"),
        ("data=https://me:pw@example.org", "credential"),
        ("data=https://t0ken@example.org", "credential"),
        ("data=EGA1", "scheme"),
    ],
)
def test_a_bad_reference_is_refused(finished, tmp_path, pattern, problem):
    with pytest.raises(UsageError, match=problem):
        export(finished, tmp_path / "b", by_reference=[pattern])


def test_by_reference_takes_copies_and_companions_and_will_not_leak_through_a_log(project, tmp_path):
    project.pipeline("""
        @ev.step()
        def copy(data: File, echo: File) -> File:
            return ev.sh("cp {data} {out}; cat {echo}")

        @ev.pipeline
        def main():
            return {"copy.txt": copy(File("a.txt", companions=[".idx"]), File("b.txt"))}
    """)
    for name in ("a.txt", "a.txt.idx", "b.txt"):
        project.write(name, f"secret of {name}\n")
    project.run()
    export(project, tmp_path / "b", by_reference=["a.txt"])
    assert not any(b"secret of a" in data for data in files_of(tmp_path / "b").values())
    with pytest.raises(UsageError, match=r"stdout\.log is a copy"):
        export(project, tmp_path / "c", by_reference=["b.txt"])


AWKWARD = [
    "a.txt",
    "A.txt",
    "50%.txt",
    "12:30.txt",
    "nul.txt",
    "dot.",
    "back\\slash",
    "sub/x",
    "SUB/y",
    "a b é.txt",
]


def test_awkward_names_survive_on_any_file_system(project, tmp_path):
    project.pipeline("""
        @ev.step()
        def copy(folder: Directory) -> Directory:
            return ev.sh("cp -rL {folder} {out}")

        @ev.pipeline
        def main():
            return {"all": copy(Directory("files"))}
    """)
    for name in AWKWARD:
        project.write(f"files/{name}", name.encode())
    project.write("files/tool.sh", "true", mode=0o755)
    (project.root / "files/empty").mkdir()
    project.run()
    for name in CONTAINERS:
        export(project, tmp_path / name)
        kept = {member.removeprefix("data/project/results/all/") for member in files_of(tmp_path / name)}
        assert len(kept & {"a.txt", "A.txt"}) == len(kept & {"sub/x", "SUB/y"}) == 1
        assert not any(character in member for member in kept for character in "%:\\")
        assert "a b é.txt" in kept
        checkout = tmp_path / f"checkout-{name}"
        import_bundle(str(tmp_path / name), store=str(tmp_path / "store"), checkout=str(checkout))
        assert (
            files_of(checkout / "results/all")
            == files_of(checkout / "files")
            == files_of(project.root / "files")
        )
        assert (checkout / "files/empty").is_dir()
        assert os.access(checkout / "files/tool.sh", os.X_OK)


def test_omitted_and_referenced_files_come_back_in_a_replay(finished, project, out):
    export(finished, out, omit=["shout.*"], by_reference=["private.txt"])
    assert project.json("replay", out, "--trust", code=3)["class"] == "incomplete-evidence"
    assert project.json("replay", out, "--trust", "--from", finished.root / "data")["class"] == "equivalent"


def test_an_old_run_with_a_linked_input_exports_after_the_project_moved_on(project, tmp_path):
    small_project(project)
    (project.root / "data/private.txt").rename(tmp_path / "elsewhere.txt")
    (project.root / "data/private.txt").symlink_to(tmp_path / "elsewhere.txt")
    old, code = project.run()["run"], project.read("pipeline.py")
    project.edit("pipeline.py", "a-z A-Z", "a-z b-za")
    (tmp_path / "elsewhere.txt").write_text("changed")
    project.run()
    (tmp_path / "elsewhere.txt").unlink()
    for name in CONTAINERS:
        export(project, tmp_path / name, old)
        assert {PRIVATE, code.encode()} <= set(payloads_in(tmp_path / name))
        assert verify(str(tmp_path / name)).ok
    assert project.json("replay", tmp_path / CONTAINERS[0], "--trust")["class"] == "equivalent"


def test_a_failed_run_and_dropped_outputs_are_said_to_be_so(project, tmp_path):
    project.pipeline("""
        @ev.step(keep=False)
        def first() -> File:
            return ev.sh("echo passing through > {out}")

        @ev.step()
        def second(text: File) -> File:
            return ev.sh("wc -c < {text} > {out}")

        @ev.step()
        def third(text: File) -> File:
            return ev.sh("cat {text}; exit 7")

        @ev.pipeline
        def main():
            return {"x": third(second(first()))}
    """)
    project.run(code=1)
    assert [item.reason for item in export(project, tmp_path / "b").left_out] == ["dropped"]
    assert "did not succeed:** it failed at `third`" in (tmp_path / "b/README.md").read_text()
    said = project.cli("verify", tmp_path / "b").stdout
    assert "failed: the run is not recorded as a success" in said
    assert "1 dropped" in said


def test_a_bundle_without_the_nodes_records_says_so_though_it_names_no_absent_file(project, tmp_path):
    project.pipeline("""
        @ev.step()
        def greet() -> File:
            return ev.sh("echo hello > {out}")

        @ev.pipeline
        def main():
            return {"x": greet()}
    """)
    project.run()
    export(project, tmp_path / "a", mode="without-artifacts")
    said = project.cli("export-bundle", tmp_path / "a", "-o", tmp_path / "b", "--without-artifacts").stdout
    assert "the nodes' records (not checked)" in said


def test_a_users_words_stay_text_in_the_readme(finished, tmp_path):
    export(finished, tmp_path / "b", citation=stated("<script>\x1b[2J\n# [a](b)"))
    assert (tmp_path / "b/README.md").read_text().splitlines()[0] == r"# \<script\>\\x1b\[2J \# \[a\](b)"


@pytest.mark.needs("git", "ssh-keygen")
def test_nothing_private_gets_into_records_and_payloads_are_pointed_to(tmp_path):
    private = ["s3cr3t-value-9", "t0ken-in-remote", "zebedee", "quokka7", "burrow-home"]
    token = "gh" + "p_" + "a1B2" * 9
    project = Project(tmp_path / "burrow-home/project")
    project.env |= {
        "API": private[0],
        "USER": "zebedee",
        "HOSTNAME": "quokka7",
        "HOME": str(project.root.parent),
    }
    project.env["EVIDENCE_KEY_PASSPHRASE"] = "open sesame"
    key = make_key(tmp_path / "key", "-N", "open sesame", "-a", "1", "-C", "zebedee@quokka7")
    project.write("settings.ini", f"github {token}\n")
    project.write("who.txt", f"zebedee on quokka7 in {project.root}\n")
    project.pipeline("""
        @ev.step(secrets=["API"])
        def chatty(settings: File, who: File) -> File:
            return ev.sh('echo "$API $PWD $HOME"; cat {who} >&2; wc -l < {settings} > {out}')

        @ev.pipeline
        def main():
            return {"n.txt": chatty(File("settings.ini"), File("who.txt"))}
    """)
    for command in (
        ["init", "-q"],
        ["remote", "add", "origin", f"https://zebedee:{private[1]}@example.org/r.git"],
    ):
        subprocess.run(["git", *command], cwd=project.root, check=True)
    project.run()

    written = {str(file): file.read_bytes() for file in project.store.rglob("*") if file.is_file()}
    for mode in MODES:
        done = project.cli("export-bundle", "-o", tmp_path / f"{mode}.zip", f"--{mode}", "--sign", key)
        written |= files_of(tmp_path / f"{mode}.zip")
        assert token not in done.stdout + done.stderr
        for pointer in (
            "settings.ini seems to hold a credential",
            "who.txt seems to hold this machine's name",
            "home",
        ):
            assert (pointer in done.stdout.partition("\n")[2]) == (mode == "with-files")
    project.cli("export-diagnostics", "-o", tmp_path / "help.zip")
    written |= files_of(tmp_path / "help.zip")
    for name, data in written.items():
        if data != Path(project.root, "who.txt").read_bytes():
            assert not [word for word in private if word.encode() in data], name
