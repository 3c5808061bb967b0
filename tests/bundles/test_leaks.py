import json
import os
import random

import pytest

from bundle import leaks
from bundle.diagnostics import export_diagnostics
from bundle.leaks import LeakSearch
from tests.bundles.making import files_of, make_key

SECRET = "made-up/s3cr3t value"
KEY = "-----BEGIN PRIVATE" + " KEY-----\n" + "a1B/" * 16 + "\n"


def suspected(*chunks, search=None):
    search = search or LeakSearch()
    assert b"".join(search.watch("file", chunks)) == b"".join(chunks)
    return [suspicion.holds for suspicion in search.suspicions]


@pytest.mark.parametrize(
    "text",
    [
        "gh" + "p_" + "a1B2" * 9,
        "github" + "_pat_" + "a1B2" * 20,
        "gl" + "pat-" + "a1B2" * 5,
        "AK" + "IA" + "IOSFODNN7EXAMPLE",
        "-----BEGIN OPENSSH PRIVATE" + " KEY-----",
        "postgres://ada:hunter2@db.example.org/x",
        'API_KEY = "abcdefghij"',
        "password <- 'correct-horse'",
        '{"access_token": "abcdefghijkl"}',
        "AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG",
    ],
)
def test_credentials_are_pointed_to_even_across_chunks(text):
    data = f"before\n{text}\nafter".encode()
    for found in (suspected(data), suspected(data[:15], data[15:])):
        assert found
        assert all(holds.startswith("a credential") for holds in found)


@pytest.mark.parametrize(
    "text",
    [
        'token = os.environ["TOKEN"]',
        "password = read_password2(prompt)",
        'secret="${SECRET_VALUE}"',
        "https://example.org:8080/a@b",
        ">peptide\nAKIAEELLKKAGVDPEKLLA\n",
        'sorted(rows, key="sample_name")',
        "task-" + "a1" * 20,
    ],
)
def test_ordinary_code_and_data_are_not(text):
    assert suspected(text.encode()) == []


def test_host_and_home_count_as_whole_words_in_text_and_in_binary_files(monkeypatch):
    monkeypatch.setenv("HOME", "/home/zebedee")
    monkeypatch.setenv("HOSTNAME", "quokka7.lab.example")
    assert suspected(b"\0\1/home/zebedee/x") == ["the path of your home folder"]
    assert suspected(b"ran on quokka7.") == ["this machine's name"]
    assert suspected(b"/home/zebedee2 quokka77" + random.Random(1).randbytes(1 << 20)) == []


def test_past_the_budget_the_start_of_each_file_is_searched_and_the_rest_is_counted(monkeypatch):
    monkeypatch.setattr(leaks, "SEARCHED_WHOLE", 10)
    search = LeakSearch()
    assert suspected(b"x" * (leaks.SEARCHED_START + 7), b"more", search=search) == []
    assert suspected(b"password='abcdefghij'", search=search)
    assert search.unsearched == 11


def test_binary_data_does_not_count_as_searched_for_credentials():
    search = LeakSearch()
    assert suspected(b"\0password='abcdefghij'", search=search) == []
    assert search.unsearched == 22


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        (KEY, ["a private key"]),
        (json.dumps({"private_key": KEY}), ["a private key"]),
        (KEY.replace("KEY-----", "KEY BLOCK-----\r\nComment: mine\r\n"), ["a private key"]),
        (f"if line == {KEY.splitlines()[0]!r}: ...", []),
        (KEY.replace("PRIVATE", "PUBLIC"), []),
        (SECRET, ["the value of the secret API"]),
        ("?key=made-up%2Fs3cr3t+value", ["the value of the secret API"]),
        ("0123456789" * 99, ["the value of the secret LONG"]),
        ("pin 1234", []),
    ],
)
def test_secrets_are_found_past_the_budget_in_binary_data_however_it_is_cut(monkeypatch, text, holds):
    monkeypatch.setattr(leaks, "SEARCHED_WHOLE", 0)
    for name, value in {"API": SECRET, "LONG": "0123456789" * 99, "PIN": "1234"}.items():
        monkeypatch.setenv(name, value)
    data = bytes(2 * leaks.SEARCHED_START) + text.encode() + b"\0"
    for size in (7, len(data) - 5, len(data)):
        search = LeakSearch(["API", "LONG", "PIN", "NOT_SET_HERE"])
        suspected(*(data[at : at + size] for at in range(0, len(data), size)), search=search)
        assert [leak.holds for leak in search.secrets] == holds
        assert search.unsought == ["NOT_SET_HERE", "PIN"]


def test_a_declared_secret_in_a_payload_is_not_exported_unasked(project, tmp_path, out):
    project.env["API"] = SECRET
    project.pipeline("""
        @ev.step(secrets=["API"])
        def fetch() -> File:
            return ev.sh('echo "fetched with $API" > {out}')

        @ev.pipeline
        def main():
            return {"answer.txt": fetch()}
    """)
    project.run()
    said = project.cli("export-bundle", "-o", out, code=2).stderr
    assert "(output of fetch) holds the value of the secret API" in said
    assert SECRET not in said
    assert os.listdir(tmp_path) == ["project"]

    project.cli("export-bundle", "-o", out, "--by-reference", "answer.txt")
    assert not any(SECRET.encode() in data for data in files_of(out).values())
    allowed = project.json("export-bundle", "-o", out, "--force", "--allow-secrets")
    assert [leak["holds"] for leak in allowed["secrets"]] == ["the value of the secret API"]
    del project.env["API"]
    assert "not searched for API" in project.cli("export-bundle", "-o", out, "--force").stdout


@pytest.mark.needs("ssh-keygen")
def test_a_private_key_gets_into_neither_a_bundle_nor_diagnostics(project, tmp_path):
    project.pipeline("""
        @ev.step()
        def careless(key: File) -> File:
            return ev.sh("cat {key} >&2; wc -c < {key} > {out}")

        @ev.pipeline
        def main():
            return {"n.txt": careless(File("id"))}
    """)
    make_key(project.root / "id")
    project.run()
    said = project.cli("export-bundle", "-o", tmp_path / "b.zip", code=2).stderr
    assert "stderr.log holds a private key\nid holds a private key\n" in said
    done = export_diagnostics(None, str(tmp_path / "help.zip"), store=str(project.store))
    assert [leak.subject for leak in done.withheld] == ["nodes/careless/stderr.log"]
    assert not any(b"PRIVATE KEY" in data for data in files_of(tmp_path / "help.zip").values())


def test_the_log_of_an_earlier_attempt_cannot_leak_a_file_that_is_left_out(project):
    project.write("private.txt", "patient seventeen\n")
    project.pipeline(
        """
        @ev.step(retries=1)
        def count(text: File) -> File:
            return ev.sh("test -e TRIED || { touch TRIED; cat {text}; exit 1; }; wc {text} > {out}")

        @ev.pipeline
        def main():
            return count(File("private.txt"))
    """.replace("TRIED", str(project.root.parent / "tried"))
    )
    project.run()
    refusal = project.cli("export-bundle", "-o", "b.zip", "--by-reference", "private.txt", code=2)
    assert "attempt-1.stdout.log is a copy" in refusal.stderr
