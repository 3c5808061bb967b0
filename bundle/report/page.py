"""The page itself. The same evidence gives the same bytes: it holds no clock and no path of this machine."""

from base64 import b64encode
from functools import cache
from hashlib import sha256
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined, Template

from bundle.citation import Citation
from bundle.methods.statements import checks, replays_that_ran
from bundle.methods.styles import STYLES
from bundle.outline import outline
from bundle.report import picture
from bundle.report.nodes import nodes_json
from bundle.report.previews import Preview, Previews, is_figure, is_table
from bundle.report.replayed import Replaying, replayed
from bundle.report.steps import boxes_of, step_rows
from evidence import wording
from evidence.reading.run import Run
from evidence.records.node import Entry
from evidence.records.values import show
from verify.answers import in_words
from verify.verification import Verification

LONGEST_TITLE = 140
LONGEST_VALUE = 200
MOST_PREVIEWS = 60
MOST_LISTED = 500
"""Rows in a list of files."""
OPEN_AT_FIRST = 6
"""Previews that are not figures. The rest start folded."""

_DATA_ELEMENT = b'<script id="data" type="application/json">'
_QUESTIONS = {
    "Compared": "Which identities were compared?",
    "Supported by": "Which files support them?",
    "Payloads": "Were the digests of the data recomputed?",
    "Environment": "Which environment and backend took part?",
    "Not covered": "What lies outside the evidence?",
    "Artifacts": "Are the artifacts present?",
}


class Result(NamedTuple):
    entry: Entry
    preview: Preview
    is_open: bool


class Occasion(NamedTuple):
    """Why the page is written, and what that adds to it."""

    citation: Citation = Citation()
    is_bundled: bool = False
    replay: Replaying | None = None


def page_of(run: Run, verification: Verification, occasion: Occasion) -> bytes:
    """For a run that has verified."""
    assert verification.answers and verification.ok
    stages, replay = outline(run), occasion.replay
    previews = Previews(run, draws_pdfs=not occasion.is_bundled)
    rows = step_rows(run, stages)
    again = replayed(run, replay, previews) if replay else None
    results = [entry for entry in run.results if entry.sha256] if run.has_nodes else []
    results.sort(key=lambda entry: (not is_figure(entry), not is_table(entry), entry.role == "companion"))
    shown = _previewed(results[:MOST_PREVIEWS], previews)
    previewed = {result.entry.path for result in shown}
    title, about = _heading(run, occasion.citation)
    style, script = _asset("report.css"), _asset("report.js")
    page = _template().render(
        run=run,
        title=title,
        about=about,
        occasion=occasion,
        verdict=verification.verdict,
        parameters=[
            (name, wording.clipped(show(value), LONGEST_VALUE)) for name, value in run.notes.parameters
        ],
        results=shown,
        other_results=[entry for entry in results if entry.path not in previewed],
        present=verification.present,
        supplied=verification.supplied,
        sources=[entry for entry in run.sources if entry.sha256],
        replayed=again,
        on_record=list(checks(run, STYLES["text"])) if run.has_nodes else [],
        earlier=list(dict.fromkeys((each.replay_class, each.scope) for each in replays_that_ran(run))),
        rows=rows,
        picture=picture.draw(boxes_of(run, stages, rows)),
        box_height=picture.HEIGHT,
        answers={_QUESTIONS.get(name, name): text for name, text in in_words(verification.answers).items()},
        most_listed=MOST_LISTED,
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_allowed(style)}; "
        f"script-src {_allowed(script)}; base-uri 'none'; form-action 'none'",
    )
    # The data is most of a large page. As text in the template, it would be held several times over.
    before, element, after = page.encode(errors="replace").partition(_DATA_ELEMENT)
    data, whole = nodes_json(run, stages, replay.record.nodes if replay else {}), BytesIO()
    whole.writelines(chain((before, element), data, (after,)))
    return whole.getvalue()


def _heading(run: Run, citation: Citation) -> tuple[str, str]:
    """Without a stated title, the first line of the pipeline's description says more than its name."""
    first, _, rest = run.notes.description.partition("\n\n")
    if citation.title or not 0 < len(first) <= LONGEST_TITLE:
        return citation.title or run.notes.name, citation.abstract or run.notes.description
    return first.removesuffix("."), citation.abstract or rest


def _previewed(entries: list[Entry], previews: Previews) -> list[Result]:
    results: list[Result] = []
    others = 0
    for entry in entries:
        preview = previews.of(entry)
        others += preview.form in ("table", "text")
        if preview.form != "none":
            is_main = preview.form in ("image", "download") or (is_table(entry) and others <= OPEN_AT_FIRST)
            results.append(Result(entry, preview, is_main or len(results) < 2))
    return results


def _allowed(source: str) -> str:
    return f"'sha256-{b64encode(sha256(source.encode()).digest()).decode()}'"


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"size": wording.size, "counted": wording.count, "short": wording.short}
    return environment.from_string(_asset("report.html"))
