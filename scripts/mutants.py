"""Mutation testing of the code that decides what is trusted, by mutmut on a throwaway copy of the tree.

Prints a table of counts, and fails if a mutant survives that equivalent_mutants.toml does not account for.
"""

import ast
import difflib
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGETS = [
    "evidence/store/cache_checks.py",
    "evidence/reading/checks.py",
    "evidence/reading/flow.py",
    "evidence/reading/plan_checks.py",
    "evidence/reading/payloads.py",
    "evidence/reading/run.py",
    "verify/verification.py",
    "replay/classes.py",
    "replay/verdicts.py",
]
PACKAGES = ["evidence", "verify", "bundle", "replay"]
CAUGHT = (1, 3)
"""Pytest's exit codes for a test that fails or never ends, and for a crash. All else counts as survival."""


def with_plain_properties(source):
    """Mutmut passes over decorated functions, so write `@property def x` as `def x` and `x = property(x)`."""
    tree = ast.parse(source)
    for owner in (node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)):
        for method in [node for node in owner.body if isinstance(node, ast.FunctionDef)]:
            while method.decorator_list:
                decorator = ast.unparse(method.decorator_list.pop())
                owner.body += ast.parse(f"{method.name} = {decorator}({method.name})").body
    return ast.unparse(tree)


def prepare(copy, targets):
    for folder in (*PACKAGES, "tests", "fixtures"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for target in targets:
        (copy / target).write_text(with_plain_properties((copy / target).read_text()))
    settings = {
        "source_paths": PACKAGES,
        "only_mutate": targets,
        "also_copy": ["fixtures"],
        "pytest_add_cli_args_test_selection": ["tests/verifier"],
        "pytest_add_cli_args": ["--timeout=8", "--tb=no", "--assert=plain", "-p", "no:hypothesispytest"],
        "use_git_change_detection": False,
    }
    table = "".join(f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
    (copy / "pyproject.toml").write_text(f"{(ROOT / 'pyproject.toml').read_text()}\n[tool.mutmut]\n{table}")


def outcomes(mutated):
    """For each mutant of a file: None if it was caught, or else its function and the line that it changed."""
    exit_codes = json.loads(Path(f"{mutated}.meta").read_text())["exit_code_by_key"]
    tree = ast.parse(mutated.read_text())
    functions = {node.name: node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    for key, code in exit_codes.items():
        name = key.rpartition(".")[2]
        stem = name.rpartition("__mutmut_")[0]
        was, now = (
            ast.unparse(functions[each]).replace(each, "").splitlines()
            for each in (f"{stem}__mutmut_orig", name)
        )
        change = " ".join(line[2:].strip() for line in difflib.ndiff(was, now) if line.startswith("+ "))
        yield None if code in CAUGHT else f"{stem.removeprefix('x_').split('ǁ')[-1]}: {change}"


def main():
    targets = sys.argv[1:] or TARGETS
    judged = tomllib.loads((ROOT / "scripts/equivalent_mutants.toml").read_text())
    equivalent = {mutant for group in judged["equivalent"] for mutant in group["mutants"]}
    survivors = []
    with tempfile.TemporaryDirectory() as copy:
        prepare(Path(copy), targets)
        subprocess.run([sys.executable, "-m", "mutmut", "run"], cwd=copy, stdout=sys.stderr, check=True)
        print("| File | Mutants | Killed | Equivalent | Surviving |\n| --- | --- | --- | --- | --- |")
        for target in targets:
            found = list(outcomes(Path(copy, "mutants", target)))
            left = [f"{target}: {mutant}" for mutant in found if mutant and mutant not in equivalent]
            killed = found.count(None)
            print(
                f"| `{target}` | {len(found)} | {killed} | {len(found) - killed - len(left)} | {len(left)} |"
            )
            survivors += left
    print(*survivors, sep="\n")
    sys.exit(bool(survivors))


if __name__ == "__main__":
    main()
