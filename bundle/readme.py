"""The README at the top of a bundle, for a reviewer who has never heard of this program."""

import re
from collections.abc import Iterator, Mapping, Sequence

from bundle.citation import Citation
from bundle.crate_credit import NO_LICENCE
from evidence import wording
from evidence.reading.run import Run
from evidence.records.canonical import Digest
from evidence.records.node import Entry
from evidence.records.values import show
from verify.bundles import layout, sshsig

MOST_ROWS = 40

_MODES = {
    "with-files": "It holds the code, the inputs and the outputs, with a record of every step.",
    "manifest-only": "It holds a record of every step and the SHA-256 of every file, but **not the files "
    "themselves**. It can be inspected, and files that you get elsewhere can be checked against it.",
    "without-artifacts": "It holds the code and the plan, but **no data, no results and no record of the "
    "single steps**. It shows how the analysis is built, and cannot be replayed.",
}
_REASONS = {
    "omitted": "left out; replay makes it again",
    "dropped": "not kept by the run; replay makes it again",
    "by-reference": "left out; ask the authors for it",
}


def readme_of(run: Run, contents: layout.Contents, places: Mapping[Digest, str], citation: Citation) -> bytes:
    sections = [
        _introduction(run, contents, citation),
        _results(run, places),
        _left_out(contents),
        _checking(contents),
        _guide(run, places),
    ]
    return "\n".join(line for section in sections for line in section).encode()


def _shown(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _text(text: str) -> str:
    """Users' words stay words, in Markdown and in a terminal."""
    escaped = re.sub(r"[\\`*\[\]<>|&~#]|\b_|_\b", r"\\\g<0>", _shown(" ".join(text.split())))
    return re.sub(r"^(\d*)([-+=.)])", r"\1\\\2", escaped)


def _code(text: str) -> str:
    return _text(text) if "`" in text or "|" in text else f"`{_shown(text)}`"


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]], total: int, rest: str) -> Iterator[str]:
    for row in (heading, ["---"] * len(heading), *rows):
        yield f"| {' | '.join(row)} |"
    yield ""
    if total > len(rows):
        yield f"{total - len(rows):,} more are listed in `{rest}`.\n"


def _introduction(run: Run, contents: layout.Contents, citation: Citation) -> Iterator[str]:
    yield f"# {_text(citation.title or run.notes.name)}\n"
    if about := citation.abstract or run.notes.description:
        yield f"{_text(about)}\n"
    yield "This folder is the evidence of one run of a data analysis."
    yield _MODES[contents.export_mode]
    if run.has_nodes:
        yield f"For an overview, open `{layout.REPORT}` in a browser."
    yield "Some files were left out on purpose; they are listed below.\n" if contents.left_out else ""
    if run.manifest.status != "succeeded":
        failed = [_code(name) for name, node in run.manifest.nodes.items() if node.status == "failed"]
        where = f" at {wording.listing(failed)}" if failed else ""
        yield f"**The run did not succeed:** it {'failed' if failed else 'was interrupted'}{where}.\n"
    if citation.authors:
        authors = (_text(a.name) + (f" ({a.orcid})" if a.orcid else "") for a in citation.authors)
        yield f"- Authors: {', '.join(authors)}"
    yield f"- Licence: {' or '.join(map(_text, citation.licences)) or NO_LICENCE}"
    if citation.doi:
        yield f"- DOI: {_text(citation.doi)}"
    steps = wording.count(len(run.traced()), "step")
    yield f"- Run: {_code(run.id)}, {steps}, finished on {_code(run.manifest.finished[:10])}"
    if settings := [_code(f"{name} = {show(value)}"[:200]) for name, value in run.notes.parameters]:
        yield f"- Parameters: {wording.listing(settings, MOST_ROWS)}"
    tools = {f"{t.name} {t.version}".strip() for e in run.provenance.environments.values() for t in e.tools}
    if tools:
        yield f"- Programs: {wording.listing(sorted(map(_text, tools)), MOST_ROWS)}"
    yield f"- Run digest: `{run.digest}`\n"


def _where(entry: Entry, places: Mapping[Digest, str]) -> str:
    if entry.sha256 in places:
        return _code(places[entry.sha256 or ""])
    return f"not included; its SHA-256 is `{entry.sha256}`"


def _results(run: Run, places: Mapping[Digest, str]) -> Iterator[str]:
    results = [entry for entry in run.results if entry.sha256] if run.has_nodes else []
    if results:
        yield "## Results\n"
        rows = [
            (_code(e.path), wording.size(e.size), _code(e.node_id or "(an input)"), _where(e, places))
            for e in results[:MOST_ROWS]
        ]
        yield from _table(
            ("Result", "Size", "Made by", "Where"), rows, len(results), "data/run/outputs/index.json"
        )


def _left_out(contents: layout.Contents) -> Iterator[str]:
    if items := sorted(contents.left_out, key=lambda item: (item.reason, item.path)):
        yield "## Left out on purpose\n"
        rows = [
            (
                _code(i.path),
                wording.size(i.size),
                f"get it from {_code(i.url)}" if i.url else _REASONS[i.reason],
            )
            for i in items[:MOST_ROWS]
        ]
        yield from _table(("File", "Size", "Why"), rows, len(items), layout.CONTENTS)


def _checking(contents: layout.Contents) -> Iterator[str]:
    yield f"""\
## Check it with standard tools

In this folder, these commands show that no listed file was damaged or lost. The first two print
nothing if all is well. The third prints the run digest: compare it with the one in the paper.

```sh
sha256sum --quiet -c {layout.MANIFEST}
sha256sum --quiet -c {layout.TAG_MANIFEST}
sha256sum {layout.RUN}manifest.json
```

On macOS, write `shasum -a 256` for `sha256sum`. Any BagIt validator makes the first two checks too.
"""
    if contents.signed_by:
        yield f"""\
The bundle is signed with the key `{sshsig.fingerprint(sshsig.parse_key(contents.signed_by))}`.
That says who made it only if you get the author's public key **from somewhere else**.
With that key in `../author.pub`:

```sh
echo "author $(cat ../author.pub)" > ../allowed_signers
ssh-keygen -Y verify -f ../allowed_signers -I author -n {sshsig.NAMESPACE} \\
  -s {layout.SIGNATURE} < {layout.TAG_MANIFEST}
```
"""
    signer = " --signer ../author.pub" if contents.signed_by else ""
    yield f"""\
## Check it with `evidence`

The bundle was made by {contents.producer}, a Python package that installs the command `evidence`.
`verify` runs nothing. It follows the digests from the run digest down to every record, input and
output, so it also notices a file that was replaced together with its line in the lists above.
Give it the paper's digest:

```sh
evidence verify . --expect RUN_DIGEST{signer}
```
"""
    if contents.export_mode != "without-artifacts":
        needs = contents.export_mode != "with-files" or any(
            i.reason == "by-reference" for i in contents.left_out
        )
        outside = "\nPut the files that are not included in a folder, here `../files`." if needs else ""
        yield f"""\
`replay` runs every step again, in a sandbox, and says file by file what came out the same. It needs the
programs that the analysis used, and lists any that you lack.{outside}

```sh
evidence replay .{" --from ../files" if needs else ""}
```
"""
    yield """\
Passing checks show that these are the files that the run recorded. Only a replay shows that the code
gives these results, and nothing here shows that the data or the method are sound.
The run digest does not cover this README or the report.
"""


def _guide(run: Run, places: Mapping[Digest, str]) -> Iterator[str]:
    pipeline = layout.PROJECT + run.notes.file
    start = f"; start with {_code(run.notes.file)}" if pipeline in places.values() else ""
    parts = {
        layout.PROJECT: f"The project's files under their own names{start}",
        layout.OBJECTS: "Other files, by SHA-256; the `index.json` files under `data/run/` name them",
    }
    rows = [(f"`{at}`", what) for at, what in parts.items() if any(n.startswith(at) for n in places.values())]
    nodes = "; `nodes/` has each step's command, inputs, outputs and logs"
    rows += [
        (f"`{layout.RUN}`", f"The run's records, in JSON{nodes if run.has_nodes else ''}"),
        (f"`{layout.CRATE}`", "The same run described as an RO-Crate"),
        (f"`{layout.CONTENTS}`", f"The format (`{layout.VERSION}`), and what was left out on purpose"),
    ]
    if run.has_nodes:
        rows.insert(0, (f"`{layout.REPORT}`", "The results and the steps, as a page for your browser"))
    yield "## What is where\n"
    yield from _table(("Path", "Content"), rows, 0, "")
    yield "Add nothing to this folder: `verify` refuses files that are not listed.\n"
    if places:
        yield """\
Files with the same bytes are stored once. For a copy of the project to edit, with each file in its place:

```sh
evidence import-bundle . --checkout ../project
```
"""
