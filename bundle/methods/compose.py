"""`evidence methods`: text that an author can paste, and that says only what the evidence shows."""

from bundle.citation import stated
from bundle.credit import citation_of
from bundle.methods.english import counted
from bundle.methods.sentences import Sentences
from bundle.methods.statements import availability, checks
from bundle.methods.styles import STYLES, Format
from bundle.methods.work import work_of
from bundle.outline import outline
from evidence import wording
from evidence.errors import EvidenceError, UsageError, did_you_mean
from evidence.reading.run import Run
from evidence.records.canonical import Digest, Record
from verify.bundles.reader import BundleReader
from verify.intact import open_intact, require_nodes


class Methods(Record, frozen=True, kw_only=True):
    run: str
    digest: Digest
    format: Format
    text: str
    """The two that follow, with a heading between them."""
    methods: str
    availability: str
    remarks: list[str]
    """For the author, not for the paper."""


def methods(
    ref: str | None = None, *, format: Format = "markdown", doi: str = "", store: str | None = None
) -> Methods:
    """Describe the latest run, or the run or bundle `ref`. `doi` defaults to that of its citation."""
    if format not in STYLES:
        raise UsageError(f"{format!r} is not a format", did_you_mean(format, STYLES))
    doi, style = stated(doi=doi).doi, STYLES[format]
    with open_intact(ref, store) as (run, _):
        require_nodes(run)
        if run.manifest.status != "succeeded":
            raise EvidenceError(
                f"run {run.id} did not succeed ({run.manifest.status}), so there is no finished analysis",
                "mend it and run again, or name an earlier run; `evidence runs` lists them",
            )
        traced = set(run.traced())
        stages = {stage.step: traced.intersection(stage.nodes) for stage in outline(run)}
        works = [work_of(run, step, nodes) for step, nodes in stages.items() if nodes]
        sentences = Sentences(run, style)
        openers = {len(works) - 1: "Finally", 0: "First"} if len(works) > 2 else {}
        steps = [sentences.about(work, openers.get(at, "")) for at, work in enumerate(works)]
        provenance, ambient = run.provenance, run.provenance.ambient
        tasks = f" ({counted(len(traced), 'task')} in all)" if len(traced) > len(works) else ""
        opening = (
            f"The analysis was run as a pipeline of {counted(len(works), 'step')}{tasks} with "
            + style.text(f"{provenance.product} {provenance.version} on {ambient.os}, {ambient.machine}.")
        )
        paragraph = " ".join([opening, *steps, *checks(run, style)])
        doi = doi or citation_of(run).doi
        statement = availability(run, doi, style)
    return Methods(
        run=run.id,
        digest=run.digest,
        format=format,
        text=f"{paragraph}\n\n{style.heading('Data and code availability')}\n{statement}",
        methods=paragraph,
        availability=statement,
        remarks=sentences.remarks + _remarks(run, doi, [step for step, nodes in stages.items() if not nodes]),
    )


def _remarks(run: Run, doi: str, skipped: list[str]) -> list[str]:
    remarks = [f"left out, as this run skipped them: {wording.listing(skipped)}"] if skipped else []
    if not doi:
        remarks.append("the statement has a gap for the DOI; give it with --doi")
    if not isinstance(run.reader, BundleReader):
        remarks.append("name the exported bundle to have the statement say which files it carries")
    return remarks
