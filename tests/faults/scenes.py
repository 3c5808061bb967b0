"""The situations in which a command is struck, and what must be true of each afterwards."""

import json
import shutil

from bundle.export import export_bundle
from evidence.store.files import remove
from evidence.store.store import Store
from tests.faults.forking import succeed
from tests.support import Project
from verify.verification import verify

RECORDED = """
    [steps.first]
    command = "echo noted >&2; read -r word < word.txt; echo $word! > results/first.txt"
    inputs = ["word.txt"]
    outputs = ["results/first.txt"]

    [steps.second]
    command = "read -r word < results/first.txt; echo $word? > results/second.txt"
    inputs = ["results/first.txt"]
    outputs = ["results/second.txt"]
"""
PYTHON = """
    @ev.step()
    def first(word: File) -> File:
        with open("first.txt", "w") as out:
            print(word.path.read_text().strip() + "!", file=out)
        return File("first.txt")


    @ev.step(out="second.txt")
    def second(text: File) -> File:
        return ev.sh("echo noted >&2; read -r word < {text}; echo $word? > {out}")


    @ev.pipeline
    def main():
        text = first(File("word.txt"))
        return {"first.txt": text, "second.txt": second(text)}
"""
EDIT = "a night's work by hand\n"


def recorded_project(root, word="old"):
    project = Project(root)
    project.write("evidence.toml", RECORDED)
    project.write("word.txt", f"{word}\n")
    return project


def results_of(word):
    return {"first.txt": f"{word}!\n", "second.txt": f"{word}!?\n"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("*")}


def finished_runs(project):
    return sorted(manifest.parent for manifest in project.store.glob("runs/*/manifest.json"))


def assert_intact(*places):
    for place in places:
        assert verify(str(place)).findings == []


class Scene:
    """Made once, and put back as it was before each fault."""

    def __init__(self, folder):
        self.root, self._saved = folder / "scene", folder / "saved"
        self.project = recorded_project(self.root / "project")
        self.arrange()
        self.earlier = finished_runs(self.project)
        shutil.copytree(self.root, self._saved, symlinks=True)

    def reset(self):
        remove(str(self.root))
        shutil.copytree(self._saved, self.root, symlinks=True)


class Run(Scene):
    arguments = ("run", "-j1")
    kept = ()

    def check(self, watched, again):
        results, expected = self.project.root / "results", results_of("new")
        assert_intact(*{*self.earlier, *finished_runs(self.project)})
        for name, text in contents(results).items():
            assert name.startswith(".") or text in (expected.get(name), results_of("old").get(name), EDIT)
        assert watched.ending.code or expected.items() <= contents(results).items()

        report = json.loads((output := again("--json"))[output.index("{\n") :])
        if any("/tmp/write-" in c.paths[-1] and c.paths[-1].endswith("/second.txt") for c in watched.calls):
            assert report["nodes"]["first"]["status"] == "reused", "a dependent started without a record"
        assert_intact(report["path"])
        found = contents(results)
        assert {name: found.pop(name) for name in expected} == expected
        assert tuple(found.values()) == self.kept
        assert not any(self.root.glob("**/tmp/write-*"))


class ColdRun(Run):
    def arrange(self):
        self.project.pipeline(PYTHON)
        self.project.write("word.txt", "new\n")


class WarmRun(Run):
    kept = (EDIT,)

    def arrange(self):
        succeed(self.project, "run")
        self.project.write("word.txt", "new\n")
        self.project.write("results/first.txt", EDIT)


class SharedCacheRun(Run):
    """It takes the first node from another project, and gives the second."""

    arguments = (*Run.arguments, "--cache-dir", "../cache")

    def arrange(self):
        self.project.write("word.txt", "new\n")
        self.other = recorded_project(self.root / "other", "new")
        succeed(self.other, *self.arguments, "--until", "first")

    def check(self, watched, again):
        super().check(watched, again)
        assert_intact(*finished_runs(self.other))
        succeed(self.project, "cache", "verify", "--cache-dir", "../cache")


class Export(Scene):
    """Over an older bundle, which must outlive any export that does not replace it."""

    name = None

    def arrange(self):
        self.arguments = ("export-bundle", "-o", f"../out/{self.name}", "--force")
        self.bundle = self.root / "out" / self.name
        succeed(self.project, "run")
        export_bundle(None, str(self.bundle), store=str(self.project.store), mode="without-artifacts")

    def check(self, watched, again):
        assert_intact(*self.earlier)
        if watched.ending.code and not self.bundle.exists():  # two folders cannot be swapped at a stroke
            assert_intact(*self.bundle.parent.iterdir())
        else:
            assert_intact(self.bundle)
        if watched.ending.code:
            again()
        assert verify(str(self.bundle)).verdict == "intact, not re-run"


class TarExport(Export):
    name = "bundle.tar.zst"


class ZipExport(Export):
    name = "bundle.zip"


class FolderExport(Export):
    name = "bundle"


class Import(Scene):
    """Into a store that has the same run without its payloads."""

    arguments = ("import-bundle", "../bundle.zip")

    def arrange(self):
        author = recorded_project(self.root / "author", "new")
        succeed(author, "run")
        succeed(author, "export-bundle", "-o", "../bundle.zip")
        succeed(author, "export-bundle", "-o", "../records.zip", "--manifest-only")
        self.run = finished_runs(author)[0].name
        self.furnish()

    def furnish(self):
        succeed(self.project, "import-bundle", "../records.zip")

    def check(self, watched, again):
        assert_intact(*{*self.earlier, *finished_runs(self.project)})
        if watched.ending.code:
            again()
        assert verify(self.run, store=str(self.project.store)).verdict == "intact, not re-run"


class Checkout(Import):
    """Into a store with a run of its own, and into a new project."""

    arguments = (*Import.arguments, "--checkout", "../copy")

    def furnish(self):
        succeed(self.project, "run")

    def check(self, watched, again):
        super().check(watched, again)
        copy = Project(self.root / "copy")
        assert_intact(copy.store / "runs" / self.run)
        assert contents(copy.root / "results") == results_of("new")
        assert {path.name for path in copy.root.iterdir()} == {
            ".evidence",
            "evidence.toml",
            "results",
            "word.txt",
        }


class Collect(Scene):
    arguments = ("cache", "gc", "--keep-last", "1")
    cache = ()

    def arrange(self):
        succeed(self.project, "run", *self.cache)
        self.project.write("word.txt", "new\n")
        succeed(self.project, "run", *self.cache)

    def check(self, watched, again):
        assert_intact(self.earlier[-1], *finished_runs(self.project))
        succeed(self.project, "cache", "verify", *self.cache)
        again()
        assert Store(self.project.store).runs.ids() == [self.earlier[-1].name]
        assert not any(b"old" in path.read_bytes() for path in self.root.glob("**/objects/*/*"))
        assert contents(self.project.root / "results") == results_of("new")
        assert '"current": true' in succeed(self.project, "run", "--json", *self.cache)


class SharedCacheCollect(Collect):
    cache = ("--cache-dir", "../cache")
    arguments = (*Collect.arguments, *cache)


SCENES = [
    ColdRun,
    WarmRun,
    SharedCacheRun,
    TarExport,
    ZipExport,
    FolderExport,
    Import,
    Checkout,
    Collect,
    SharedCacheCollect,
]
