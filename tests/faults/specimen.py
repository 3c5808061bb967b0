"""One run with every type of record, in its store and as a bundle, whose files can be swapped."""

from contextlib import contextmanager

from evidence.store.files import remove
from tests.bundles.making import files_of, resealed, sha256
from tests.faults.forking import succeed
from tests.support import Project

PIPELINE = """
    @ev.step(compare=ev.ignore_lines("^#"), stochastic=True, seed="seed")
    def copy(text: File, seed: int) -> File:
        return ev.sh("echo noted >&2; read -r word < {text}; echo $word {seed} > {out}")


    @ev.step()
    def decide(text: File) -> bool:
        return ev.sh("echo true > {out}")


    @ev.step()
    def names() -> list[str]:
        return ev.sh("echo {listed} > {out}", listed='["a"]')


    @ev.step()
    def label(name: str, text: File) -> File:
        return ev.sh("echo {name} > {out}")


    @ev.step()
    def unwanted(more: Directory) -> File:
        return ev.sh("echo > {out}")


    @ev.step()
    def tally(chosen: File, labels: dict[str, File], times: int) -> Table:
        with open("tally.tsv", "w") as table:
            print(len(labels) * times, file=table)
        return Table("tally.tsv")


    @ev.pipeline
    def main(times: int = 2):
        text = copy(File("word.txt"), 1)
        chosen = ev.branch(decide(File("more/a.txt")), text, unwanted(Directory("more")))
        return {"tally.tsv": tally(chosen, ev.map(label, over=names(), as_="name", text=text), times)}
"""
IN_BUNDLE = "data/run/"


class Specimen:
    def __init__(self, folder):
        self.project = project = Project(folder / "project")
        project.pipeline(PIPELINE)
        project.write("word.txt", "word\n")
        project.write("more/a.txt", "more\n")
        succeed(project, "run")
        succeed(project, "run", "--set", "times=3")
        succeed(project, "replay", "--node", "copy")
        succeed(project, "audit", "decide")
        self.earlier, self.run = sorted((project.store / "runs").iterdir())
        self.bundle, self.scratch = folder / "bundle", folder / "scratch"
        succeed(project, "export-bundle", "-o", self.bundle, "--omit", "decide")
        succeed(project, "import-bundle", self.bundle, "--store", folder / "imported")
        self.imported = folder / "imported" / "runs" / self.run.name
        self.bag = files_of(self.bundle)
        self.records = {
            name.removeprefix(IN_BUNDLE): data
            for name, data in self.bag.items()
            if name.startswith(IN_BUNDLE) and name.endswith(".json")
        }
        entry = project.entry("tally")
        self.entry = {
            str(path.relative_to(project.store)): path.read_bytes() for path in sorted(entry.rglob("*.json"))
        }

    def bag_with(self, records, *, reseal):
        bag = self.bag | {IN_BUNDLE + name: data for name, data in records.items()}
        return resealed(bag, run_digest=sha256(bag[f"{IN_BUNDLE}manifest.json"])) if reseal else bag

    @contextmanager
    def altered(self, folder, files):
        before = {path: path.read_bytes() for path in map(folder.joinpath, files)}
        attachments = set(folder.glob("attachments/*"))
        self.scratch.mkdir(exist_ok=True)
        try:
            for name, data in files.items():
                if data != before[folder / name]:
                    (folder / name).write_bytes(data)
            yield
        finally:
            for path, data in before.items():
                path.write_bytes(data)
            for path in (self.scratch, *set(folder.glob("attachments/*")) - attachments):
                remove(str(path))
