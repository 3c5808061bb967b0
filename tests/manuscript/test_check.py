"""`evidence check-manuscript` on real runs."""

import docx
import pytest

from verify.manuscript.check import check_manuscript


def statuses(found):
    return {item["name"]: item["status"] for item in found["items"]}


def test_a_seed_change_leaves_one_stale_figure_in_latex(own, study):
    own.write("paper/main.tex", r"\graphicspath{{figures/}} \input{results} \includegraphics{photo}")
    own.write(
        "paper/results.tex",
        "\\section{R}\\includegraphics{overview}\n\\includegraphics{interval}\\input{figures/counts}",
    )
    found = own.json("check-manuscript", "paper/main.tex", code=1)
    expected = {"overview": "current", "interval": "stale", "figures/counts": "current", "photo": "unknown"}
    assert statuses(found) == expected
    stale = found["items"][1]
    assert (stale["where"], stale["standing"]["run"]) == ("paper/results.tex:2", study.first)
    assert [(c["field"], c["was"], c["now"]) for c in stale["standing"]["changes"]] == [("seed", "1", "2")]

    own.write("paper/figures/interval.png", (own.root / "results/interval.png").read_bytes())
    assert "1 unknown, 3 current" in own.cli("check-manuscript", "paper/main.tex").stdout
    own.cli("check-manuscript", "paper/main.tex", "--strict", code=1)


def test_a_seed_change_leaves_one_stale_figure_in_word(study, tmp_path):
    document = docx.Document()
    for name in ("overview.png", "interval.png"):
        document.add_picture(str(study.root / "paper/figures" / name))
    document.add_table(1, 1)
    document.save(tmp_path / "paper.docx")
    found = study.json("check-manuscript", tmp_path / "paper.docx", code=1)
    assert statuses(found) == {"overview.png": "current", "interval.png": "stale"}
    assert found["unchecked"] == {"typed table": 1}


def test_a_missing_figure_fails(study, tmp_path):
    (tmp_path / "paper.qmd").write_text("![Lost](lost.png)")
    assert statuses(study.json("check-manuscript", tmp_path / "paper.qmd", code=1)) == {"lost.png": "missing"}


def test_a_stale_table_is_found_after_git_changed_its_line_ends(own):
    own.write("data.tsv", "c\t3\n")
    own.run()
    table = (own.root / "paper/figures/counts.tex").read_bytes()
    own.write("paper/table1.tex", table.replace(b"\n", b"\r\n"))
    (item,) = check_manuscript(
        str(own.write("paper/main.tex", r"\input{table1}")), store=str(own.store)
    ).items
    assert (item.kind, item.status, item.standing.changes[0].field) == ("table", "stale", "input data.tsv")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("paper.pdf", b"%PDF-", "not a kind of manuscript"),
        ("paper.docx", b"\xd0\xcf\x11\xe0", "not a readable Word document"),
        ("paper.tex", r"\includegraphics{a}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_the_wrong_file_is_named_as_such(study, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    assert cause in study.cli("check-manuscript", tmp_path / name, code=2).stderr
