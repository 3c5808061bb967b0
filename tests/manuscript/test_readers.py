"""What each reader finds in a manuscript, and the limits on them."""

import os
import re
import subprocess
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence.errors import UsageError
from verify.manuscript import docx, inclusions
from verify.manuscript.check import read_manuscript


def read(project, name, content):
    return read_manuscript(str(project.write(name, content)), str(project.root))


def found(project, name, content):
    """The path of each figure and table, or `?name` for one that is missing."""
    return [
        os.path.relpath(each.path, project.root) if each.path else f"?{each.name}"
        for each in read(project, name, content).inclusions
        if each.kind != "text" or not each.path
    ]


@pytest.fixture
def paper(project):
    for name in (
        "a.png",
        "b.png",
        "my fig_1.png",
        "figs/c.png",
        "figs/v1.2.png",
        "d.svg",
        "t.csv",
        "ch/e.png",
    ):
        project.write(name, "")
    project.write("table.tex", r"\begin{tabular}{l} x \end{tabular}")
    project.write("rows.tex", r"x \\")
    project.write("ch/one.tex", r"\section{One}\includegraphics{e}")
    project.write("ch/_part.qmd", "![](a.png)")
    project.write("_table.md", "| a | b |\n|---|---|\n| 1 | 2 |\n")
    return project


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"\includegraphics*[trim={1 2 3 4},alt={a]b}] {a}", ["a.png"]),
        ("\\includegraphics[width=1cm]%\n  {%\n a.png}", ["a.png"]),
        (r"\includegraphics<2->{a}", ["a.png"]),
        (r'\includegraphics{"my fig_1"}\includegraphics{{figs/v1.2}.png}', ["my fig_1.png", "figs/v1.2.png"]),
        (
            r"\graphicspath{ {none/} {./figs/} }\includegraphics{c}\includegraphics{v1.2}",
            ["figs/c.png", "figs/v1.2.png"],
        ),
        ("% \\includegraphics{b}\n5\\% \\includegraphics{a} \\\\% \\includegraphics{b}", ["a.png"]),
        (r"\url{x%20y} \verb|%\includegraphics{b}| \includegraphics{a}", ["a.png"]),
        (r"\begin{comment}\includegraphics{b}\end{comment}\includegraphics{a}", ["a.png"]),
        (r"\iffalse\ifx ab\fi\includegraphics{b}\else\includegraphics{a}\fi", ["a.png"]),
        (r"\let\ifdraft\iffalse \includegraphics{a}\fi", ["a.png"]),
        (r"\includegraphics{a}\end{document}\includegraphics{b}", ["a.png"]),
        (r"\def\figs{figs}\newcommand*\dir{\figs/}\includegraphics{\dir c}", ["figs/c.png"]),
        (r"\newcommand{\fig}[2][1cm]{\includegraphics[width=#1]{#2}}\fig{a}\fig[2cm]{b}", ["a.png", "b.png"]),
        (r"\def\boxed#1{\fbox{#1}}\boxed{\boxed{\includegraphics{a}}}", ["a.png"]),
        (r"\def\boxed#1{\fbox{#1}}\boxed{" + "long " * 2000 + r"\includegraphics{a}}", ["a.png"]),
        (r"\newcommand{\unused}{\includegraphics{b}}\def\loop{x\loop}\loop", []),
        (
            r"\let\old\includegraphics \renewcommand{\includegraphics}[1]{\old{#1}}\includegraphics{a}",
            ["a.png"],
        ),
        (r"\input table \begin{tabular}{l}\input{rows.tex}\end{tabular}", ["table.tex", "rows.tex"]),
        (r"\import{ch/}{one}\subfile{ch/one}", ["ch/e.png", "ch/e.png"]),
        (r"\newcommand{\cut}[1]{}\cut{\includegraphics{b}}\iffalse\begin{\includegraphics{a}", ["a.png"]),
        (r"\NewDocumentCommand\fig{O{x} m}{\includegraphics[#1]{#2}}\fig{a}", ["a.png"]),
        (r"\let\pic=\includegraphics \pic[scale=1]{a}", ["a.png"]),
        (r"\let\pic\includegraphics \let\plot\pic \plot{a}", ["a.png"]),
        (r"\def\fig#1{\includegraphics{#1}}\let\plot\fig \def\fig#1{}\plot{a}\fig{b}", ["a.png"]),
        (r"\includesvg{d}\begin{overpic}[scale=1]{a}\end{overpic}", ["d.svg", "a.png"]),
        (
            r"\csvautotabular{t.csv}\addplot+[red] table[x=a] {t.csv};\pgfplotstabletypeset{\read}",
            ["t.csv"] * 2,
        ),
        (r"\documentclass{x}\input{glyphtounicode}\begin{document}\input{lost}", ["?lost"]),
        (r"\includegraphics{\elsewhere/a}", [r"?\elsewhere/a"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_latex_includes(paper, source, expected):
    assert found(paper, "main.tex", source) == expected


@pytest.mark.needs("pdflatex")
def test_latex_picks_the_files_that_pdflatex_picks(project, study):
    for name in ("a.png", "one/a.png", "one/b.png", "two/b.png", "c.png", "ch/c.png", "ch/two/b.png"):
        project.write(name, (study.root / "results/interval.png").read_bytes())
    project.write("blank.tex", r"\documentclass{article}\begin{document}x\end{document}")
    project.write("ch/part.tex", r"\includegraphics{c}\includegraphics{b}")
    source = r"""\documentclass{article}\usepackage{graphicx}\graphicspath{{one/}{two/}}\begin{document}
        \includegraphics{a}\includegraphics{a.png}\input{ch/part}\end{document}"""
    pdflatex = ["pdflatex", "-interaction=batchmode", "-recorder"]
    subprocess.run([*pdflatex, "blank"], cwd=project.root, check=True, capture_output=True)
    project.write("two/a.pdf", (project.root / "blank.pdf").read_bytes())
    ours = found(project, "main.tex", source)
    subprocess.run([*pdflatex, "main"], cwd=project.root, check=True, capture_output=True)
    assert set(ours) == set(
        re.findall(r"INPUT (?:\./)?(\w\S*\.(?:png|pdf))\n", project.read("main.fls").replace("//", "/"))
    )


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('![A [b] c](a.png "title"){#fig-a width=50%}', ["a.png"]),
        ("a ` b ![x](a.png) <img alt='>' SRC=b.png>", ["b.png", "a.png"]),
        ("<!-- never closed\n\n![`x`](a.png)", ["a.png"]),
        ("![x][ref]\n\n[ref]: figs/c.png", ["figs/c.png"]),
        ("![](my fig_1.png) ![](<my fig_1.png>) ![](my%20fig_1.png)", ["my fig_1.png"] * 3),
        ("![](a) [![](b.png?raw=true)](elsewhere)", ["a.png", "b.png"]),
        (
            "`![](b.png)`\n\n```\n![](b.png)\n```\n\n<!-- ![](b.png)\n\n![](b.png) -->\n\n![](a.png)",
            ["a.png"],
        ),
        ("::: {#fig-a}\n\n    ![](a.png)\n\n:::", ["a.png"]),
        ("<div>\n<img width=3 src='a.png'>\n![](b.png)\n</div>", ["a.png", "b.png"]),
        ("| a |\n|---|\n| ![](a.png) |", ["a.png"]),
        ("{{< include ch/_part.qmd >}}\n\n{{< include _table.md >}}", ["a.png", "_table.md"]),
        ("`{{< include no.qmd >}}` {{< include lost.qmd >}}", ["?lost.qmd"]),
        ("5% \\includegraphics{a}\n\n```{=latex}\n\\input{table}\n```", ["a.png", "table.tex"]),
        (
            '```{r}\n# include_graphics("no")\nknitr::include_graphics(c("a.png", "b.png"))\n```',
            ["a.png", "b.png"],
        ),
        ('```{r}\ninclude_graphics(here::here("figs", "c.png"))\n```', ["figs/c.png"]),
        (b"\xef\xbb\xbf```\r\n![](b.png)\r\n```\r\ncaf\xe9 ![](a.png)", ["a.png"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_markdown_includes(paper, source, expected):
    assert found(paper, "main.qmd", source) == expected


def test_a_quarto_path_may_start_at_the_project(paper):
    paper.write("_quarto.yml", "")
    assert found(paper, "ch/main.qmd", "![](/figs/c.png)") == ["figs/c.png"]


def test_what_is_no_file_is_counted(paper):
    markdown = "![](https://example.org/a.png)\n\n```{r}\nplot(1)\n```"
    markdown += "\n\na | b\n--|--\n1 | 2\n\n{{< include _table.md >}}"
    assert +read(paper, "a.qmd", markdown).unchecked == {
        "image given by address": 1,
        "code chunk": 1,
        "typed table": 1,
    }
    latex = r"\begin{tabular}{l}\end{tabular}\input{table}\NewDocumentCommand\f{s m}{\includegraphics{#1}}"
    assert +read(paper, "a.tex", latex).unchecked == {
        "typed table": 1,
        inclusions.NOT_FOLLOWED: 1,
    }


def word(project, body, doctype=""):
    links = "".join(f'<Relationship Id="{name}" Target="media/{name}"/>' for name in ("png", "svg", "old"))
    links += '<Relationship Id="linked" Target="figs%5Cc.png" TargetMode="External"/>'
    links += '<Relationship Id="notes" Type="x/footnotes" Target="/word/footnotes.xml"/>'
    with zipfile.ZipFile(project.root / "a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "_rels/.rels", '<R><Relationship Type="x/officeDocument" Target="word/main.xml"/></R>'
        )
        archive.writestr("word/main.xml", f'{doctype}<document xmlns="w" xmlns:r="r">{body}</document>')
        archive.writestr("word/_rels/main.xml.rels", f"<R>{links}</R>")
        archive.writestr("word/footnotes.xml", "<footnotes/>")
        for name in ("png", "svg", "old"):
            archive.writestr(f"word/media/{name}", name * 100)
    return read_manuscript(str(project.root / "a.docx"), str(project.root))


def test_word_shows_only_what_the_reader_sees(paper):
    body = '<blip r:embed="png"><ext><svgBlip r:embed="svg"/></ext></blip><del><blip r:embed="old"/></del>'
    body += (
        '<Fallback><imagedata r:id="old"/></Fallback><blip r:link="linked"/><imagedata r:id="png"/><chart/>'
    )
    findings = word(paper, body)
    assert [each.name for each in findings.inclusions] == ["word/media/svg", "figs/c.png", "word/media/png"]
    assert all(each.path for each in findings.inclusions)
    assert findings.unchecked == {"Word chart": 1}


def test_word_in_an_encoding_that_cannot_be_parsed(paper):
    with pytest.raises(UsageError, match="not a readable Word document"):
        word(paper, "", '<?xml version="1.0" encoding="shift_jis"?>')


def test_word_limits(paper, monkeypatch):
    with pytest.raises(UsageError, match="document type"):
        word(paper, "&a;", '<!DOCTYPE d [<!ENTITY a "a">]>')
    with pytest.raises(UsageError, match="of XML"):
        word(paper, " " * docx.LARGEST_PART)
    monkeypatch.setattr(docx, "LARGEST_PICTURES", 500)
    with pytest.raises(UsageError, match="of pictures"):
        word(paper, '<blip r:embed="png"/><blip r:embed="old"/>')


def chain(length, body):
    names = [f"m{chr(97 + n // 26)}{chr(97 + n % 26)}" for n in range(length + 1)]
    macros = (rf"\def\{name}{{{body % {'next': names[n + 1]}}}}" for n, name in enumerate(names[:-1]))
    return "".join(macros) + rf"\def\{names[-1]}{{\includegraphics{{a}}}}\maa"


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("a.tex", r"\input{a}", "includes itself"),
        ("a.qmd", "{{< include a.qmd >}}", "includes itself"),
        ("a.tex", chain(inclusions.DEEPEST_INCLUSION, r"\%(next)s"), "more than 40 deep"),
        ("a.tex", chain(30, r"\%(next)s\%(next)s").replace(r"\includegraphics", ""), "of text"),
        ("a.tex", r"\includegraphics{a.png}" * (inclusions.MOST_INCLUSIONS + 1), "10,000 files"),
        ("a.md", "![" * 100_000, "of text"),
        ("a.md", b"x" * (inclusions.LARGEST_MANUSCRIPT + 1), "of text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_manuscript_past_a_limit_is_refused(paper, name, source, cause):
    with pytest.raises(UsageError, match=cause):
        read(paper, name, source)


def test_nesting_within_the_limit_is_followed(paper):
    assert found(paper, "a.tex", chain(inclusions.DEEPEST_INCLUSION - 2, r"\%(next)s")) == ["a.png"]


PIECES = [
    *"{}[]()<>%#\\`!\n \"'1",
    r"\def\a",
    r"\a",
    r"\input",
    r"\newcommand",
    r"\includegraphics",
    r"\iffalse",
]
PIECES += [
    r"\graphicspath",
    r"\import",
    "![](",
    "{{< include ",
    "```{r}\n",
    "<img src=",
    "<![",
    "<div>",
    "%00",
]


@pytest.mark.hypothesis
@pytest.mark.parametrize("name", ["a.tex", "a.md"])
def test_any_text_is_read_or_refused(paper, name):
    @given(st.lists(st.sampled_from(PIECES), max_size=30))
    def holds(pieces):
        with suppress(UsageError):
            findings = read(paper, name, "".join(pieces).encode())
            assert all(each.path is None or os.path.isfile(each.path) for each in findings.inclusions)

    holds()
