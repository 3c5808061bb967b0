"""Refuses source alignments, variants and references that meet in a step but are on different genomes."""

from collections.abc import Iterator
from itertools import combinations

from evidence.loading.messages import Loaded
from evidence.planning.sources import Sources
from evidence.records.node import Entry
from evidence.records.plan import node_values
from evidence.records.values import references
from evidence.store.memo import Memo

_EXTENSIONS = ("bam", "sam", "cram", "vcf", "bcf", "fa", "fasta", "fna")
_GENOMIC = tuple(f".{extension}{packed}" for extension in _EXTENSIONS for packed in ("", ".gz", ".bgz"))
_MOST_COMPARED = 50


def contig_clashes(loaded: Loaded, sources: Sources, memo: Memo) -> Iterator[str]:
    genomic = {
        source.id: sources.entries[source.id][0]
        for source in loaded.plan.sources
        if source.paths[0].lower().endswith(_GENOMIC) and source.kind != "SequenceAlignment"
    }
    for node in loaded.plan.nodes if len(genomic) > 1 else ():
        ids = {found[1] for value in node_values(node) for found in references(value) if found[0] == "source"}
        meeting = [genomic[source_id] for source_id in sorted(ids & genomic.keys())]
        must_agree = len(meeting) > 1 and not loaded.notes.steps[node.step].converts_to
        if must_agree and (clash := _first_clash(meeting, sources, memo)):
            yield f"{node.id} would mix genomes: {clash}"


def _first_clash(entries: list[Entry], sources: Sources, memo: Memo) -> str | None:
    from evidence.planning.contigs import Contigs, clash, read_contigs  # only genomic pipelines pay for it

    def header(entry: Entry) -> str:
        def read() -> str:
            contigs = read_contigs(sources.locations[entry.sha256 or ""])
            return contigs.dumps() if contigs else ""

        return memo.fact(f"contigs/1 {entry.sha256}", read)

    distinct = {header(entry): entry.path for entry in entries if entry.sha256}
    named = [(path, Contigs.loads(text)) for text, path in distinct.items() if text]
    # Headers without lengths can all differ; each is still compared with the first few.
    pairs = [
        *combinations(named[:_MOST_COMPARED], 2),
        *((named[0], other) for other in named[_MOST_COMPARED:]),
    ]
    return next(filter(None, (clash(*one, *other) for one, other in pairs)), None)
