"""What is refused while a pipeline is read, each with its file, its line and a fix."""

import re

import pytest

import evidence as ev
from evidence.kinds import File
from tests.support import HEADER

PRELUDE = f"""{HEADER}
@ev.step()
def copy(text: File, word: object = "") -> File:
    return ev.sh("cp {{text}} {{out}}")

@ev.step()
def align(ref: Reference, reads: list[Reads] = [], other: Reference | None = None) -> Alignment:
    return ev.sh("touch {{out}}")

@ev.step(stochastic=True, seed="seed")
def draw(seed: int) -> list:
    return [seed]
"""
NEXT_LINE = PRELUDE.count("\n") + 1


def refusal(project, source):
    for name in ("a.txt", "b.txt", "sub/a.txt"):
        project.write(name, "")
    project.write("pipeline.py", PRELUDE + source)
    with pytest.raises(ev.StepDefinitionError) as raised:
        ev.preview(project.root)
    assert raised.value.fix
    return raised.value


@pytest.mark.parametrize(
    ("options", "signature", "message"),
    [
        ("stochastic=True", "(seed: int) -> File", "stochastic=True needs seed="),
        ("seed='seed'", "(seed: int) -> File", "without stochastic=True"),
        ("stochastic=True, seed='sede'", "(seed: int) -> File", "did you mean seed?"),
        ("stochastic=True, seed=42", "(seed: int) -> File", "not a parameter's name"),
        ("stochastic=True, seed='seed'", "(seed: bool) -> File", "is annotated bool"),
        ("stochastic=True, seed='seed'", "(seed: float) -> File", "is annotated float"),
        ("stochastic=True, seed='seed'", "(seed: int | None) -> File", "is annotated int | None"),
        ("", "(x) -> File", "x has no annotation"),
        ("", "(x: int)", "no return annotation"),
        ("", "(*xs: int) -> File", "cannot be passed by name"),
        ("", "(x: 'Nope') -> File", "annotations cannot be read"),
        ("", "(out: str) -> File", "named out"),
        ("", "() -> list[File]", "NamedTuple"),
        ("threads=0", "() -> File", "threads=0"),
        ("timeout='1h'", "() -> File", "number of seconds"),
        ("trigger='always'", "() -> File", "no trigger 'always'"),
        ("out='../x'", "() -> File", "cannot name an output"),
        ("env='TZ'", "() -> File", "TZ is set by evidence"),
        ("env='KEY', secrets='KEY'", "() -> File", "would record it"),
        ("resources={'mem': 1}", "() -> File", "did you mean memory?"),
        ("resources={'memory': 'lots'}", "() -> File", "not an amount"),
        ("compare='loose'", "() -> File", "not a rule"),
        ("compare=ev.ignore_lines('(')", "() -> File", "ignore_lines"),
        ("tools='bwa'", "() -> File", "'tools'"),
    ],
)
def test_a_bad_step(project, options, signature, message):
    error = refusal(project, f"@ev.step({options})\ndef bad{signature}: ...\n")
    assert error.problem.startswith(f"pipeline.py:{NEXT_LINE}: ")
    assert message in str(error)


def test_a_bad_step_is_refused_as_it_is_defined():
    with pytest.raises(ev.StepDefinitionError, match=r"test_refusals.py:\d+: step bad: stochastic"):

        @ev.step(stochastic=True)
        def bad(seed: int) -> File: ...


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("draw(4.0)", "is 4.0, not an int"),
        ("draw(True)", "is True, not an int"),
        ("draw(None)", "not an int"),
        ("draw()", "it lacks seed"),
        ("draw(1, sede=2)", "no parameter sede"),
        ("align(Table('a.txt'))", "takes Reference, but is given Table('a.txt')"),
        ("align(copy(File('a.txt')))", "is given File from copy"),
        ("align(Reference('a.txt'), [Table('b.txt')])", "takes list[Reads]"),
        ("copy(draw(1))", "is given a value from draw"),
        ("copy('a.txt')", "wrap the path in its kind"),
        ("copy(File('a.txt'), __file__)", "as plain text"),
        ("copy(File('a.txt'), object())", "a value of type object cannot be recorded"),
        ("copy(File('a.txt'), eval('[' * 40 + ']' * 40))", "nested more than 32"),
        ("align(Reference('a.txt', build='hg19'), other=Reference('b.txt', build='hg38'))", "hg19"),
        ("copy(File('a.txt', build='hg38'), align(Reference('b.txt', build='hg19')))", "mix genome builds"),
        ("[x for x in draw(1)]", "ev.map(step, over="),
        ("1 if draw(1) else 2", "ev.branch(condition"),
        ("draw(1) == [1]", "ev.branch(condition"),
        ("f'{draw(1)}'", "does not exist yet"),
        ("draw(1), draw(2)", "ev.label"),
        ("copy(File('a.txt')), copy(File('sub/a.txt'))", "copy.a would have the same id"),
        ("[ev.map(draw, over={name: 1}, as_='seed') for name in 'aA']", "only by letter case"),
        ("ev.map(draw, over=[1], as_='sede')", "did you mean seed?"),
        ("ev.branch(copy(File('a.txt')), 1, 2)", "-> bool"),
        ("ev.label('').__enter__()", "cannot be a label"),
        ("undefined", "NameError"),
    ],
)
def test_a_bad_call(project, body, message):
    error = refusal(project, f"@ev.pipeline\ndef main():\n    {body}\n")
    assert error.problem.startswith(f"pipeline.py:{NEXT_LINE + 2}: ")
    assert message in str(error)


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("cat {txet} > {out}", "did you mean text?"),
        ("awk '{print}' {text} > {out}", "write {{print}}"),
        ("cat {text.r1} > {out}", "File does not offer"),
    ],
)
def test_a_bad_command(project, template, message):
    source = f"@ev.step()\ndef bad(text: File) -> File:\n    return ev.sh({template!r})\n"
    error = refusal(project, source + "@ev.pipeline\ndef main():\n    bad(File('a.txt'))\n")
    assert error.problem.startswith(f"pipeline.py:{NEXT_LINE}: step bad")
    assert message in str(error)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "has no pipeline"),
        ("def broken(:\n", "SyntaxError"),
        ("@ev.pipeline\ndef a(): ...\n@ev.pipeline\ndef b(): ...\n", "several pipelines"),
        ("@ev.pipeline\ndef main(): return 3\n", "which no step made"),
        ("@ev.pipeline\ndef main(): return {'../x': draw(1)}\n", "cannot name a result"),
        ("@ev.pipeline\ndef main(): return {'a': draw(1), 'A': draw(1)}\n", "would collide"),
        ("@ev.pipeline\ndef main():\n @ev.step()\n def a() -> int: return 1\n a()\n", "outside the pipeline"),
    ],
)
def test_a_bad_file(project, source, message):
    assert message in str(refusal(project, source))


def test_all_missing_sources_and_tools_are_listed_at_once(project):
    project.write("folder/x", "")
    project.pipeline("""
        @ev.step(tool="no-such-tool")
        def work(texts: list[File]) -> File:
            return ev.sh("cat {texts} | no-such-filter > {out}")

        @ev.pipeline
        def main():
            return work([File("gone.txt"), Reads("r1.fq", "r2.fq"), File("folder")])
    """)
    told = project.cli("run", code=2).stderr
    for missing in ("gone.txt", "r1.fq", "r2.fq", "folder is a folder", "no-such-tool", "no-such-filter"):
        assert missing in told
    assert not project.store.exists()


def test_source_files_on_different_references_are_refused_unless_the_step_converts(project):
    project.write("ref.fa", ">chr1\nACGT\n")
    project.write("calls.vcf", "##fileformat=VCFv4.2\n##contig=<ID=1,length=4>\n#CHROM\n")
    project.pipeline("""
        @ev.step()
        def check(ref: Reference, calls: Variants) -> Variants:
            return ev.sh("cp {calls} {out}")

        @ev.pipeline
        def main():
            return check(Reference("ref.fa"), Variants("calls.vcf"))
    """)
    assert re.search("check would mix genomes.* 1 .* chr1", project.cli("run", code=2).stderr)
    project.edit("pipeline.py", "@ev.step()", "@ev.step(converts_to='hg38')")
    assert project.ran() == {"check"}


def test_a_node_is_named_by_its_step_and_its_source_or_labels(project):
    project.write("reads/a.1.fq.gz", "")
    project.write("b.txt", "")
    body = """
@ev.pipeline
def main():
    copy(File("b.txt")), copy(File("./b.txt")), copy(File("reads/a.1.fq.gz")), draw(1)
    with ev.label("x"), ev.label(7):
        draw(1), draw(1)
"""
    project.write("pipeline.py", PRELUDE + body)
    assert set(ev.preview(project.root).nodes) == {"copy.a.1", "copy.b", "draw", "draw.x.7"}


def test_a_literal_command_is_lowered_into_the_plan(project):
    project.write("a.txt", "")
    project.write("pipeline.py", PRELUDE + "@ev.pipeline\ndef main(): copy(File('a.txt')), draw(1)\n")
    project.run()
    steps = [step["definition"] for step in project.record("plan.json")["plan"]["steps"]]
    assert [(s["adapter"], s["template"]) for s in steps] == [("shell", "cp {text} {out}"), ("python", None)]


def test_outside_a_pipeline_a_step_is_a_plain_function():
    @ev.step
    def double(n: int) -> int:
        return 2 * n

    assert double(4) == 8
