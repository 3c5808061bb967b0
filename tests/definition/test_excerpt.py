from evidence.definition.excerpt import MOST_LINES, source_diff
from evidence.records.plan import Part

OLD = b'''
import random
random.seed(1)

def helper(x):
    """Says little."""
    y = x + 1
    return y

def make():
    def inner():
        return 1
    return 1
'''
NEW = OLD.replace(b"1", b"2").replace(b"little", b"more").replace(b"    y =", b"    # Why.\n    y =")


def diff(name, old=OLD, new=NEW, kind="code"):
    return source_diff(Part(kind, name, "0" * 64), old, new).splitlines()


def test_only_the_code_of_the_named_definition_is_shown():
    assert diff("p.py:helper") == [" def helper(x):", "-    y = x + 1", "+    y = x + 2", "     return y"]
    assert diff("p.py:<module>") == ["-random.seed(1)", "+random.seed(2)"]
    assert diff("p.py:make.<locals>.inner")[1:] == ["-        return 1", "+        return 2"]


def test_a_new_definition_is_all_additions():
    assert diff("p.py:N", new=b"N = 1") == ["+N = 1"]


def test_a_long_difference_is_cut_short():
    old, new = (b"".join(b"x%d = '%s'\n" % (n, c * 500) for n in range(50)) for c in (b"a", b"b"))
    lines = diff("p.py", old, new, "module")
    assert (len(lines), lines[-1]) == (MOST_LINES, "… 89 more lines")
    assert max(map(len, lines)) < 200


def test_what_is_not_python_shows_nothing():
    assert diff("p.so", b"\x7fELF\0", b"\xff\xfe", "module") == []
