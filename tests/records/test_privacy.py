import pytest

from evidence.privacy import Masker, mask_location, without_credentials


@pytest.mark.parametrize(
    ("remote", "public"),
    [
        ("https://me:token@example.org/lab/repo.git", "https://example.org/lab/repo.git"),
        ("https://to@ken@example.org/repo?access_token=x", "https://example.org/repo"),
        ("git@example.org:lab/repo.git", "example.org:lab/repo.git"),
        ("ssh://me@example.org:22/repo", "ssh://example.org:22/repo"),
        ("/home/me/repo", None),
        ("../repo", None),
        ("file:///home/me/repo", None),
        ("", None),
    ],
)
def test_a_git_remote_loses_what_is_private(remote, public):
    assert without_credentials(remote) == public


def test_names_and_folders_are_masked_only_where_they_stand_whole():
    masker = Masker(
        [("/data/ann", "<home>"), ("/data/ann/work", "<project>")], {"ann": "<user>"}, {"s3": "<key>"}
    )
    text = "/data/ann/work/x /data/ann/y /data/anna annotate ann@host xs3x"
    assert masker.text(text) == "<project>/x <home>/y /data/anna annotate <user>@host x<key>x"
    assert masker.data(b"\xff /data/ann") == b"\xff <home>"


@pytest.mark.parametrize(
    ("text", "public"),
    [
        ("/p/data/a", "data/a"),
        ("/mnt/lab/reads", "<outside>/reads"),
        ("../x/y", "<outside>/y"),
        ("a/b", "a/b"),
    ],
)
def test_a_location_keeps_only_its_name(text, public):
    assert mask_location(text, "/p") == public
