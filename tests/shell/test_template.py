import os
import subprocess
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from evidence.errors import StepDefinitionError
from evidence.shell.commands import survey
from evidence.shell.syntax import MAX_NESTING
from evidence.shell.template import MAX_SHELLS, MAX_TEMPLATE_LENGTH, literal, parse

PIECES = [
    *"'\"\\$`(){}[]<>|&;#~*?!=,.-:/ \t\n\r\x02é\udcffa1",
    "$(echo hit)",
    "EOF",
    "\\\n",
    "..",
    "done",
]
values = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(
    st.characters(exclude_characters="\0\x01\x7f", exclude_categories=["Cs"]), max_size=8
)

# Each prints the value between < and >.
ANY_VALUE = [
    "printf '<%s>' {v}",
    "printf %s \\<{v}\\>",
    "printf %s '<{v}>'",
    'printf %s "<{v}>"',
    'printf %s $"<{v}>"',
    "printf %s $'<{v}>'",
    "printf %s $'\\x3c{v}\\x3e'",
    "x={v}; printf '<%s>' \"$x\"",
    "export x={v}; printf '<%s>' \"$x\"",
    "x=({v}); printf '<%s>' \"${x[@]}\"",
    "printf %s \"$(printf '<%s>' {v})\"",
    'printf %s "$(printf %s "$(printf %s "<{v}>")")"',
    "printf %s \"${unset:-$(printf %s '<{v}>')}\"",
    "printf %s \"$(case a in a) printf %s '<{v}>';; esac)\"",
    "printf %s \"$( # it's ) {v}\nprintf %s '<{v}>')\"",
    "# don't {v}\nprintf %s '<{v}>' # {v}",
    'printf %s "$(x=({v}); printf \'<%s>\' "${x[@]}")"',
    "cat <(printf '<%s>' {v})",
    "((printf '<%s>' {v}) | cat)",
    "for x in {v}; do printf '<%s>' \"$x\"; done",
    "x={v}; case $x in {v}) printf '<%s>' {v};; esac",
    "x={v}; [[ $x == {v} && a$x =~ ^a{v}$ ]] && printf '<%s>' {v}",
    "set -- {a,{v}}; printf '<%s>' \"$2\"",
    "set -- ~{v}; printf '<%s>' \"${1:1}\"",
    "printf '<%s>' {v}>&1",
    "(( $(printf %s x{v} | wc -c) > 0 )) && printf '<%s>' {v}",
    "x=$(( $(printf %s {v} | wc -c) + 1 )); printf '<%s>' {v}",
    "printf %s \"$(cat <<< '<'{v}'>')\"",
    "bash -c 'printf \"<%s>\" {v}'",
    "bash -euo pipefail -c \"printf %s '<{v}>'\"",
    "sh -c 'printf %s \"<{v}>\"'",
    'bash -c \'printf "<%s>" "$1"\' _ {v}',
    'bash -c "bash -c \'printf %s \\"<{v}>\\"\'"',
    "eval printf \"'<%s>'\" {v}",
    "(trap 'printf \"<%s>\" {v}' EXIT)",
]
MOST_VALUES = [
    "echo | xargs timeout 60 env A=1 bash -c 'printf \"<%s>\" {v}'",
    "find . -maxdepth 0 -exec sh -c 'printf \"<%s>\" {v}' \\;",
    "head -c -1 <<EOF\n<{v}>\nEOF",
    "head -c -1 <<'EOF'\n<{v}>\nEOF",
    "head -c -1 <<-EOF\n\t<{v}>\n\tEOF",
    "printf '<'; head -c -1 <<'EOF'; printf '>'\n{v}\nEOF",
    "cat <<A <<\\B | head -c -1\nit's\nA\n<{v}>\nB",
    "printf %s \"$(cat <<'EOF'\n<{v}>\nEOF\n)\"",
    'printf %s "$(cat <<EOF\n<{v}>\nEOF\n)"',
    "head -c -1 <<EOF\n$(printf '<%s>' {v})\nEOF",
    "bash <<EOF\nprintf '<%s>' {v}\nEOF",
    "bash <<'EOF'\nprintf %s \"<{v}>\"\nEOF",
]
PLAIN_VALUES = [
    "printf %s \"`printf '<%s>' {v}`\"",
    "printf '<%s>' \"${unset:-{v}}\"",
    "printf '<%s>' \\{v}",
    "echo \"printf '<%s>' {v}\" | bash",
    "$BASH -c \"printf '<%s>' {v}\"",
]


def render(template, value):
    return parse(template).render(lambda field: value)


@pytest.fixture(scope="module")
def bash(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bash")

    def run(script):
        (folder / "script").write_bytes(os.fsencode(script))
        env = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "script"], cwd=folder, env=env, capture_output=True
        )
        assert done.returncode == 0, (script, done.stderr)
        return os.fsdecode(done.stdout)

    return run


def check_arrives(bash, scripts, value):
    printed = bash("".join(f"{script}\nprintf '\\0'\n" for script in scripts)).split("\0")[:-1]
    expected = os.fsdecode(os.fsencode(f"<{value}>"))
    assert [(s, text) for s, text in zip(scripts, printed, strict=True) if text != expected] == []


@given(values)
@example("")
@example("a b; $(echo hit) 'c' \"d\" \\")
@example("1")
@example("root")
def test_any_value_arrives_as_that_text(bash, value):
    check_arrives(bash, [render(template, value) for template in ANY_VALUE], value)


@given(values)
@example("x\nEOF\necho hit")
@example("x\nEOF) echo hit")
@example("EOF")
@example("{}")
@example("\n\tx")
def test_elsewhere_a_value_arrives_as_that_text_or_is_refused(bash, value):
    scripts = []
    for template in MOST_VALUES + PLAIN_VALUES:
        with suppress(StepDefinitionError):
            scripts.append(render(template, value))
    check_arrives(bash, scripts, value)


@pytest.mark.parametrize(
    ("templates", "value"), [(MOST_VALUES, "a b; $(x) 'c' \"d\" \\ `e`"), (PLAIN_VALUES, "in/a-1.fq")]
)
def test_ordinary_values_are_not_refused(bash, templates, value):
    check_arrives(bash, [render(template, value) for template in templates], value)


def test_plain_values_stay_unquoted():
    template = parse("seqtk sample -s{seed} {reads.r1} {fraction} > {out}; echo {seed}")
    known = {("seed",): "42", ("reads", "r1"): "in/a.fq", ("fraction",): "0.5", ("out",): "a b.fq"}
    assert template.fields == list(known)
    assert template.render(known.__getitem__) == "seqtk sample -s42 in/a.fq 0.5 > 'a b.fq'; echo 42"


@pytest.mark.parametrize(
    ("template", "items", "printed"),
    [
        ("printf '<%s>' {v}", ["a b", "", "c"], "<a b><><c>"),
        ("printf '<%s>' x {v} y", [], "<x><y>"),
        ("printf '<%s>' {v}#x", [], "<#x>"),
        ("printf '<%s>' \"{v}\" '{v}'", ["a", "$b"], "<a $b><a $b>"),
        ("x={v}; printf '<%s>' \"$x\"", ["a", "false"], "<a false>"),
        ("x=({v}); printf '<%s>' \"${x[@]}\"", ["a b", "c"], "<a b><c>"),
        ("for x in {v}; do printf '<%s>' \"$x\"; done", ["a b", "c"], "<a b><c>"),
        ("bash -c 'printf \"<%s>\" {v}'", ["a b", "c"], "<a b><c>"),
    ],
)
def test_a_list_is_separate_words_only_where_the_shell_takes_several(bash, template, items, printed):
    assert bash(render(template, items)) == printed


@pytest.mark.parametrize(
    "text",
    ["awk '{print $1}'", "echo ${HOME} {a,b} {1..3} {} { x }", "echo '{\"a\": 1}' \\${x}", "echo 'open"],
)
def test_other_braces_pass_through(text):
    assert parse(text).fields == []
    assert render(text, "unused") == text


def test_doubled_braces_are_literal():
    assert render("awk '{{print}}' {{a.b}} {v}", "x") == "awk '{print}' {a.b} x"


@given(st.lists(st.sampled_from([*"{}$a.1 '\\\n", "{a}", "{{a}}"]), max_size=12).map("".join))
def test_literal_text_passes_through_unchanged(text):
    assert render(literal(text), "unused") == text


@pytest.mark.parametrize(
    "template",
    [
        "echo $(( {v} + 1 ))",
        "echo $[{v} + 1]",
        "(( x = {v} + 1 )); echo $x",
        "let x={v}+1; echo $x",
        "for ((x = 0; x <= {v}; x++)); do :; done; echo $x",
        "[[ {v} -eq 2 ]] && echo 3",
        "x=1235; echo ${x:{v}:1}",
        "x[{v}]=3; echo ${x[{v}]}",
        "set -- {0..{v}}; [[ 2 -eq {v} ]]; echo $#",
    ],
)
def test_arithmetic_takes_only_whole_numbers(bash, template):
    assert bash(render(template, "2")) == "3\n"
    for value in ("a[$(echo hit)]", "PATH", ""):
        with pytest.raises(StepDefinitionError, match="in arithmetic"):
            render(template, value)


@pytest.mark.parametrize(
    "template",
    [
        *PLAIN_VALUES,
        "echo ${x%{v}}",
        "ssh host ls {v}",
        "parallel 'gzip {v}' ::: a",
        "conda run -n x bash -c 'ls {v}'",
        "bash -c 'cat <<E\n{v}\nE'",
        "declare {v}=1",
        "printf -v {v} x",
        "echo >&{v}",
    ],
)
def test_text_that_quoting_cannot_protect_is_refused_with_a_fix(template):
    assert "word_1" in render(template, "word_1")
    with pytest.raises(StepDefinitionError, match=r"\{v\} stands .* would not stay text\nFix: "):
        render(template, "a[$(echo hit)]")


@pytest.mark.parametrize(
    "template",
    [
        "echo $a{v}",
        'echo "$a{v}"',
        "echo $\\\n{v}",
        "echo $'\\x4{v}'",
        "echo $'\\{v}'",
        "cat <<{v}\n",
        "echo '{v}",
    ],
)
def test_places_that_are_never_safe_are_refused_when_parsed(template):
    with pytest.raises(StepDefinitionError) as refusal:
        parse(template)
    assert refusal.value.fix


@pytest.mark.parametrize("value", ["if", "a=b"])
def test_a_value_in_command_position_is_a_program_name(bash, value):
    assert bash(render("{v} 2>/dev/null || echo $?", value)) == "127\n"


@pytest.mark.parametrize("value", ["a\0b", "\x01", "\x7f", "\ud800"])
def test_a_value_that_bash_would_alter_is_refused(value):
    with pytest.raises(StepDefinitionError, match="cannot pass on intact"):
        render("echo {v}", value)


@pytest.mark.parametrize("value", ["a\0b", "\ud800"])
def test_a_template_that_is_not_text_is_refused(value):
    with pytest.raises(StepDefinitionError, match="bash cannot read"):
        parse(f"echo {value}")


@pytest.mark.parametrize(
    ("template", "starts"),
    [
        ("{tool} x", True),
        ("a | bin/{tool}", True),
        ("timeout 5 {tool}", True),
        ("bash -c '{tool} x'", True),
        ("X={v} sort {v} > {v}", False),
    ],
)
def test_starts_command(template, starts):
    assert parse(template).starts_command is starts


@pytest.mark.parametrize(
    "opener", ["$(", "(", '"$(', "${x:-", "$((", "<(", "x=(", "eval ", "env ", "cat <<E\n$("]
)
def test_deep_nesting_is_refused(opener):
    with pytest.raises(StepDefinitionError, match=f"more than {MAX_NESTING} levels"):
        parse(opener * 1000 + "x")


def test_stated_limits(bash):
    assert bash(render("echo " + "$(echo " * 20 + "{v}" + ")" * 20, "'")) == "'\n"
    assert bash(render("eval " * (MAX_SHELLS - 1) + "echo {v}", "'")) == "'\n"
    with pytest.raises(StepDefinitionError, match="nested too deeply"):
        parse("eval " * MAX_SHELLS + "echo {v}")
    with pytest.raises(StepDefinitionError, match="longer than 1,000,000"):
        parse("x" * (MAX_TEMPLATE_LENGTH + 1))


GRAMMAR = [*PIECES, "{v}", "$(", "$((", "${", "$'", "<<", "<<-", ";;", "[[", "]]", "x=", "()", "2>"]
GRAMMAR += [
    f"{word} " for word in ["case", "in", "esac", "for", "function", "time", "eval", "bash -c", "env"]
]


@settings(max_examples=max(500, settings().max_examples))
@given(st.lists(st.sampled_from(GRAMMAR), max_size=25).map("".join))
def test_any_template_is_rendered_or_refused(template):
    with suppress(StepDefinitionError):
        found = survey(template)
        assert "\ud800" not in "".join(found.programs + found.paths)
        assert render(template, "7").count("7") >= len(parse(template).fields)
