"""`evidence check-manuscript`: is each figure and included table the one that the run made?"""

import os
from tempfile import TemporaryDirectory
from typing import Literal

from evidence.errors import UsageError
from evidence.records.canonical import Digest, Record
from verify.intact import open_intact
from verify.manuscript.docx import read_docx
from verify.manuscript.inclusions import NOT_FOLLOWED, Findings, Kind
from verify.manuscript.latex import LatexReader
from verify.manuscript.markdown import MarkdownReader
from verify.tracing.standing import Candidate, Judge, Standing, Status


class Item(Record, frozen=True):
    status: Status | Literal["missing"]
    kind: Kind
    name: str
    where: str
    standing: Standing | None
    """Null if the file is missing."""


class ManuscriptCheck(Record, frozen=True, kw_only=True):
    ok: bool
    manuscript: str
    run: str
    digest: Digest
    project_checked: bool
    items: list[Item]
    unchecked: dict[str, int]
    """What the manuscript holds that is not a file, such as typed tables."""


def check_manuscript(
    path: str, ref: str | None = None, *, strict: bool = False, store: str | None = None
) -> ManuscriptCheck:
    """Judge by the latest run, or by the run or bundle `ref`. If `strict`, unknown files fail too."""
    with TemporaryDirectory(prefix="evidence-") as scratch:
        findings = read_manuscript(path, scratch)
        # An empty chapter has the bytes of any empty output.
        inclusions = [
            i for i in findings.inclusions if i.kind != "text" or not i.path or os.path.getsize(i.path)
        ]
        files = {
            each.path: Candidate(_name(each.name, each.path, scratch), each.path)
            for each in inclusions
            if each.path
        }
        with open_intact(ref, store) as (run, _):
            judge = Judge(run, is_latest=ref is None)
            standings = dict(zip(files, (j.standing for j in judge.judge(list(files.values()))), strict=True))
    items = []
    for kind, name, where, file in inclusions:
        standing = standings.get(file or "")
        if kind != "text" or not standing or standing.status != "unknown" or standing.remarks:
            items.append(Item(standing.status if standing else "missing", kind, name, where, standing))
    return ManuscriptCheck(
        ok=all(_passes(item, strict) for item in items) and not (strict and findings.unchecked[NOT_FOLLOWED]),
        manuscript=path,
        run=run.id,
        digest=run.digest,
        project_checked=judge.looks_at_project,
        items=items,
        unchecked=dict(+findings.unchecked),
    )


def _passes(item: Item, strict: bool) -> bool:
    """A file that no run made may be a photograph, unless it is remarked to have a result's name."""
    is_unrelated = item.status == "unknown" and item.standing is not None and not item.standing.remarks
    return item.status == "current" or (is_unrelated and not strict)


def _name(written: str, path: str, scratch: str) -> str:
    return written if path.startswith(scratch) else path


def read_manuscript(path: str, scratch: str) -> Findings:
    """Files that the manuscript holds inside itself are copied into `scratch`."""
    findings, extension = Findings(path), os.path.splitext(path)[1].lower()
    if not os.path.isfile(path):
        raise UsageError(f"{path} is not a file", "give the manuscript's main .tex, .md, .qmd or .docx file")
    if extension in (".tex", ".ltx"):
        LatexReader(findings).read(path)
    elif extension in (".md", ".markdown", ".qmd", ".rmd"):
        MarkdownReader(findings).read(path)
    elif extension in (".docx", ".docm"):
        read_docx(path, findings, scratch)
    else:
        fix = "give the LaTeX (.tex), Markdown (.md, .qmd, .Rmd) or Word (.docx) file that it is written in"
        raise UsageError(f"{path} is not a kind of manuscript that can be checked", fix)
    return findings
