"""`evidence methods` on real runs."""

import subprocess

import pytest
from markdown_it import MarkdownIt

from bundle.export import export_bundle
from bundle.methods.compose import methods
from bundle.methods.styles import STYLES
from evidence.errors import EvidenceError, UsageError
from evidence.records.attachments import Audit, NodeAudit
from evidence.store.runs import attach
from tests.support import SARS_COV_2, Project

AWKWARD = r"a_b 5% R&D #1 $x^2$ {y} ~z \input{x} <i>*é*</i> [c](d) `e` β 中 --flag"

PIPELINE = rf'''
@ev.step()
def trim_reads(reads: Reads, note: str, seed: int = 5) -> Reads:
    return ev.sh("trimmer {{reads}} > {{out}}")


@ev.step(stochastic=True, seed="state", threads=2)
def simulate(state: int) -> File:
    return ev.sh("echo {{state}} > {{out}}")


@ev.step(stochastic=True, seed="state")
def permute(state: int) -> File:
    return ev.sh("echo {{state}} > {{out}}")


@ev.step(
    methods="Reads at Q{{quality}} & above were counted with {{trimmer}} ({{qualty}}).",
    citation="@li_2013; @doe:2020",
)
def tally(reads: list[Reads], quality: int = 20, window: int = 4) -> Table:
    return ev.sh("trimmer {{reads}} > {{out}}")


@ev.step(citation="Smith & Jones 2001")
def pool(files: list[File]) -> File:
    return ev.sh("sort {{files}} > {{out}}")


@ev.pipeline
def main():
    reads = [trim_reads(Reads(f"s{{n}}.fq"), r"""{AWKWARD}""") for n in range(96)]
    draws = []
    for n in range(1, 31):
        with ev.label(str(n)):
            draws += [permute(n), *([simulate(n * n)] if n <= 10 else [])]
    return {{"tally.tsv": tally(reads), "pool.txt": pool([*draws, File("50%_R&D.txt")])}}
'''


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("methods") / "project")
    project.pipeline(PIPELINE)
    project.tool("trimmer", 'if [ "$1" = --version ]; then echo trimmer 1.2.3; else echo "$@"; fi')
    for name in (*(f"s{n}.fq" for n in range(96)), "50%_R&D.txt"):
        project.write(name, name)
    project.run()
    return project


def text_of(project, ref=None, format="text", doi=""):
    return methods(ref, format=format, doi=doi, store=str(project.store)).text


def compile_latex(folder, body):
    (folder / "m.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{body}\n\\end{{document}}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-mktex=pk", "-draftmode", "m"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout


@pytest.mark.needs("seqtk", "bwa", "samtools", "bcftools", "iqtree2", "pdflatex")
@pytest.mark.shared("data/sarscov2")
def test_the_variants_example(tmp_path):
    project = Project(tmp_path / "variants").copy_example("variants")
    project.run("--set", f"data={SARS_COV_2}")
    text = text_of(project)
    versions = {
        tool["name"]: tool["version"]
        for node in ("subsample.wuhan", "align.wuhan", "call.wuhan", "tree")
        for tool in project.json("show", "--node", node)["environment"]["tools"]
    }
    places = [text.index(f"{name} {versions[name]}") for name in ("seqtk", "bwa", "bcftools", "iqtree2")]
    assert places == sorted(places)
    assert text.count("seeded with 42, using one thread") == 2
    assert all(fact in text for fact in ("0.5", "HKY", "three"))
    compile_latex(tmp_path, project.cli("methods", "--format", "latex").stdout)


def test_96_samples_make_one_sentence_and_an_undeclared_seed_is_no_seed(cohort):
    sentence = (
        f'First, the "trim_reads" step ran trimmer 1.2.3 on each of 96 read sets, with note = {AWKWARD}'
    )
    assert f"{sentence} and seed = 5. " in text_of(cohort)


def test_seeds_are_listed_with_the_thread_count(cohort):
    assert "ten times, seeded with 1, 4, 9, 16, 25, 36, 49, 64, 81 and 100, using two threads." in text_of(
        cohort
    )
    assert "30 times, seeded with each of 1 to 30, using one thread." in text_of(cohort)


def test_a_steps_own_wording_is_filled_in_and_completed(cohort):
    written = methods(format="latex", store=str(cohort.store))
    sentence = r"Reads at Q20 \& above were counted with trimmer 1.2.3 (\{qualty\}) (\texttt{window} = 4)"
    assert rf"{sentence} \cite{{li_2013,doe:2020}}." in written.methods
    assert r"(Smith \& Jones 2001)." in written.methods
    assert "{qualty}, which is unknown; did you mean quality?" in written.remarks[0]


@pytest.mark.needs("pdflatex")
def test_latex_compiles_whatever_the_names(cohort, tmp_path):
    style = STYLES["latex"]
    characters = "".join(map(chr, [*range(0x500), *range(0x1E00, 0x2300), 0x1F427]))
    text = text_of(cohort, format="latex", doi="10.5281/a_b%c")
    assert text.isascii()
    compile_latex(tmp_path, f"{text}\n\n{style.text(characters)}\n\n{style.code(characters)}")


def test_markdown_renders_names_as_text(cohort):
    paragraph = MarkdownIt().parse(text_of(cohort, format="markdown"))[1]
    assert {token.type for token in paragraph.children} == {"text", "code_inline"}
    assert AWKWARD in "".join(token.content for token in paragraph.children)


def test_the_statement_follows_what_a_bundle_carries(study, tmp_path):
    store = str(study.store)
    in_store = methods(store=store)
    assert "[DOI to be added]" in in_store.availability.replace("\\", "")
    assert in_store.digest in in_store.availability
    private = ["data.tsv=https://example.org/study"]
    full = export_bundle(None, str(tmp_path / "a.zip"), by_reference=private, store=store)
    text = text_of(study, full.path, doi="doi:10.5281/zenodo.1")
    assert "available at https://doi.org/10.5281/zenodo.1. The archive leaves out one file (data.tsv)" in text
    assert "Except as noted here, the code, input data and results" in text
    assert "obtained from https://example.org/study." in text
    study.cli("export-bundle", "-o", tmp_path / "b.zip", "--manifest-only", "--doi", "10.5281/zenodo.2")
    assert "but not the files, is available at https://doi.org/10.5281/zenodo.2." in text_of(
        study, str(tmp_path / "b.zip")
    )


def test_checks_are_claimed_only_when_on_record(own):
    assert not {"replay", "audit"} & set(text_of(own).split())
    own.cli("replay", "--node", "clean")
    assert "A partial replay, of one task, on " in text_of(own)
    own.cli("replay")
    assert "A replay of every step" in text_of(own)
    assert "reproduced the outputs byte for byte." in text_of(own)
    run = own.run("--set", "seed=2")
    for number, verdict in enumerate(("not reproducible", "deterministic")):
        nodes = {"clean": NodeAudit(verdict, "")}
        attach(
            run["path"],
            Audit(
                schema="evidence-audit/1",
                id=str(number),
                finished="",
                run=run["run"],
                run_digest=run["digest"],
                nodes=nodes,
            ),
        )
    assert "one of the five tasks twice found one not reproducible (clean)." in text_of(own)
    own.run("--set", "seed=3")
    assert not {"replay", "audit"} & set(text_of(own).split())


def test_a_file_read_behind_the_evidences_back_is_admitted(project, tmp_path):
    (tmp_path / "hidden.txt").write_text("3")
    project.pipeline(f"""
        @ev.step()
        def peek() -> str:
            import os

            return open(os.sep + {str(tmp_path / "hidden.txt")[1:]!r}).read()

        @ev.pipeline
        def main():
            return {{"seen": peek()}}
        """)
    project.run()
    assert "also read one file that the evidence does not hold." in text_of(project)


def test_a_failed_run_has_no_methods(own):
    own.edit("pipeline.py", "sort {raw}", "false {raw}")
    own.run(code=1)
    with pytest.raises(EvidenceError, match="did not succeed"):
        text_of(own)


def test_an_unknown_format_is_a_usage_error():
    with pytest.raises(UsageError, match="did you mean latex"):
        methods(format="latx")
