"""What may be said of a run as a whole: where its evidence is, and which checks are on record."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from bundle.methods.english import MOST_LISTED, MOST_NAMED, counted, joined, number
from bundle.methods.styles import Style
from evidence import wording
from evidence.reading.run import Run
from evidence.records.attachments import Replay
from verify.bundles.reader import BundleReader

NO_DOI = "[DOI to be added]"

_AUDIT_VERDICTS = ("deterministic", "reproducible", "not reproducible")


def availability(run: Run, doi: str, style: Style) -> str:
    """Only a bundle shows which files are handed out, so only for a bundle is that stated."""
    place = style.code(f"https://doi.org/{doi}") if doi else style.text(NO_DOI)
    if not isinstance(run.reader, BundleReader):
        what = (
            "The evidence of this analysis, which identifies its code, input data and results by checksum, is"
        )
    elif run.reader.mode == "manifest-only":
        what = (
            "A record of every step, with checksums of the code, input data and results but not the files, is"
        )
    else:
        opening = "Except as noted here, the" if run.reader.left_out else "The"
        what = f"{opening} code, input data and results, with a record of every step, are"
    sentences = [f"{what} available at {place}.", *_left_out(run, style)]
    observed = (run.trace(node_id).observed for node_id in run.traced())
    if outside := {file.name for each in observed if each for file in each.files_read}:
        sentences.append(
            f"The analysis also read {counted(len(outside), 'file')} that the evidence does not hold."
        )
    git = run.provenance.git
    if git and git.commit and git.remote and not git.dirty:
        sentences.append(f"The code is commit {style.code(git.commit)} of {style.code(git.remote)}.")
    sentences.append(f"The run is identified by the SHA-256 digest {style.code(run.digest)}.")
    return " ".join(sentences)


def _left_out(run: Run, style: Style) -> Iterator[str]:
    items = run.reader.contents.left_out if isinstance(run.reader, BundleReader) else []
    by_url = defaultdict(list)
    for item in items:
        if item.reason == "by-reference":
            by_url[item.url].append(item.path.rpartition("/")[2])
    for url, names in by_url.items():
        which = counted(len(names), "file")
        which += f" ({joined([style.code(name) for name in names])})" if len(names) <= MOST_NAMED else ""
        source = f" and can be obtained from {style.code(url)}" if url else ""
        verb = "is" if len(names) == 1 else "are"
        yield f"The archive leaves out {which}, which {verb} identified by checksum{source}."
    if remade := len(items) - sum(map(len, by_url.values())):
        yield f"It omits {counted(remade, 'output file')} that the pipeline makes from the rest."


def replays_that_ran(run: Run) -> list[Replay]:
    return [each for each in run.replays() if each.replay_class.startswith(("equivalent", "diverged"))]


def checks(run: Run, style: Style) -> Iterator[str]:
    """A later success never hides an earlier failure."""
    replays = replays_that_ran(run)
    if replays:
        latest = max(reversed(replays), key=lambda replay: replay.scope == "full")
        yield _replayed(latest, style)
        if diverged := sum(r.replay_class == "diverged" for r in replays if r is not latest):
            yield f"The outputs differed in {counted(diverged, 'other replay')} on record."
    verdicts: dict[str, int] = {}
    for audit in run.audits():
        for node_id, found in audit.nodes.items():
            verdicts[node_id] = max(verdicts.get(node_id, 0), _AUDIT_VERDICTS.index(found.verdict))
    if verdicts:
        yield _audited({node_id: _AUDIT_VERDICTS[rank] for node_id, rank in verdicts.items()}, run, style)


def _replayed(replay: Replay, style: Style) -> str:
    verdicts = Counter(node.verdict for node in replay.nodes.values())
    ran = verdicts.total() - verdicts["not-run"]
    what = (
        "A replay of every step"
        if replay.scope == "full"
        else f"A partial replay, of {counted(ran, 'task')},"
    )
    opening = f"{what} on {style.text(replay.finished[:10])}"
    if replay.replay_class == "diverged":
        names = [style.code(name) for name, node in replay.nodes.items() if node.verdict == "different"]
        whose = f" of {wording.listing(names, MOST_NAMED)}" if names else ""
        return f"{opening} did not reproduce the outputs{whose}."
    drift = ", in a different software environment" * any(each.declared for each in replay.drift)
    if replay.replay_class != "equivalent-under-rules":
        return f"{opening} reproduced the outputs byte for byte{drift}."
    equal = [node.rule for node in replay.nodes.values() if node.verdict == "equal" and node.rule]
    rules = sorted({style.code(name) for rule in equal for name in rule.split(", ")})
    parts = []
    if verdicts["identical"]:
        parts.append(f"byte-identical outputs for {counted(verdicts['identical'], 'task')}")
    if verdicts["equal"]:
        under = f"the comparison rule{'s' * (len(rules) > 1)} {joined(rules)}"
        parts.append(f"outputs equal under {under} for {counted(verdicts['equal'], 'task')}")
    if verdicts["not-compared"]:
        parts.append(f"outputs that were not compared for {counted(verdicts['not-compared'], 'task')}")
    return f"{opening} gave {', and '.join(parts)}{drift}."


def _audited(verdicts: dict[str, str], run: Run, style: Style) -> str:
    total, counts = len(run.traced()), Counter(verdicts.values())
    which = (
        "every task" if len(verdicts) == total else f"{number(len(verdicts))} of the {number(total)} tasks"
    )
    found = [f"{number(counts[verdict])} {verdict}" for verdict in _AUDIT_VERDICTS if counts[verdict]]
    failing = [style.code(name) for name, verdict in verdicts.items() if verdict == "not reproducible"]
    names = f" ({wording.listing(failing, MOST_LISTED)})" if failing else ""
    return f"An audit that ran {which} twice found {joined(found)}{names}."
