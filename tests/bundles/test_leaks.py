import random

import pytest

from bundle import leaks
from bundle.leaks import LeakSearch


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
