import pytest

from evidence.shell.commands import Script, survey


@pytest.mark.parametrize(
    ("script", "programs"),
    [
        ("a x | b && c || d; e & f\ng |& h", "a b c d e f g h"),
        ("(a; { b; }) > c; ! d", "a b d"),
        ('x=$(a `b`) c "$(d)" <(e) >(f)', "b a d e f c"),
        ("if a; then b; elif c; then d; else e; fi", "a b c d e"),
        ("for x in p q $(a); do b; done; while c; do d; done < r", "a b c d"),
        ("for x\nin p q\ndo a; done; for ((i = 0; i < 2; i++)); do b; done", "a b"),
        ("case $x in p|q) a;; (r) b;& *) c\nesac; d", "a b c d"),
        ("[[ -f p && ( q < r ) ]] && a; (( p + q )); [ -f p ]", "a"),
        ("f() { a; }; function g { b; }; function h() { c; }; f; g; h", "a b c"),
        ("A=1 B='x y' a; x=(p q); 2>/dev/null b; &>p c", "a b c"),
        ("echo a; cd b; printf c; export D=$(d)", "d"),
        ("$TOOL x; ${DIR}/a; {tool} y; bin/{tool}", ""),
        ("'a' x; \\b; c\\\nx # e; f", "a b cx"),
        ("cat <<EOF | a\nb\n$(c)\nEOF\ncat <<'EOF'\n$(d)\nEOF\ne", "cat a c e"),
        ("env -u X A=1 nice -n 5 timeout -s KILL 10 a", "env nice timeout a"),
        ("time a; time -p b; /usr/bin/time -f %e c; exec d; exec > p", "a b /usr/bin/time c d"),
        ("command a; command -v b", "a"),
        ("xargs -n 1 -I {} a {}; xargs -0 -P4 b", "xargs a b"),
        ("find . -exec a {} \\; -execdir b {} +", "find a b"),
        ("parallel -j 2 'a {} | b' ::: p q; parallel c ::: r", "parallel a b c"),
        ("bash -euo pipefail -c 'a | b' p; sh q.sh; eval 'c x'; trap d EXIT", "bash a b sh c d"),
        ("trap - EXIT; trap '' INT", ""),
        ("bash <<'EOF'\na\nEOF", "bash a"),
        ("./fit.R; /opt/a", "./fit.R /opt/a"),
    ],
)
def test_programs(script, programs):
    assert survey(script).programs == programs.split()


def test_paths_are_the_literal_absolute_ones():
    script = "DB=/a/db tool --ref=/b/ref.fa -I/c '/d e' ~/f rel/g $HOME/h /i/{x} http://j/k < /l # /m"
    assert survey(script).paths == ["/a/db", "/b/ref.fa", "/c", "/d e", "~/f", "/l"]


def test_words_lose_their_quotes():
    assert Script("Rscript 'R/my fit.R' > out.csv").words == ["Rscript", "R/my fit.R", "out.csv"]
