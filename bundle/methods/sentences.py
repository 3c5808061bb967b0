"""One sentence for each step: the author's own wording, or ours."""

import re
from collections.abc import Collection, Sequence

from bundle.methods.english import MOST_LISTED, MOST_NAMED, counted, joined, noun_for, number, times
from bundle.methods.styles import Style
from bundle.methods.work import Feed, Software, Work
from evidence.errors import did_you_mean
from evidence.reading.run import Run
from evidence.records.names import OUTSIDE
from evidence.wording import clipped
from verify.facts import versioned

MOST_SEEDS = 20
MOST_PACKAGES = 8
LONGEST_VALUE = 80

_PLACEHOLDER = re.compile(r"\{(\{[^\W\d][\w.-]*\})\}|\{([^\W\d][\w.-]*)\}")
_CITATION_KEY = r"@(\w(?:[\w:./-]*\w)?)"


class Sentences:
    def __init__(self, run: Run, style: Style) -> None:
        self.remarks: list[str] = []
        self._run, self._style = run, style
        self._builds = {source.id: source.build for source in run.plan.sources}
        self._last_version: dict[str, str] = {}

    def about(self, work: Work, opener: str) -> str:
        notes = self._run.notes.steps[work.step]
        sentence = self._worded(work, notes.methods) if notes.methods else self._generated(work, opener)
        return f"{sentence}{self._citation(notes.citation)}."

    def _generated(self, work: Work, opener: str) -> str:
        subject = f"{opener}, the" if opener else "The"
        sentence = (
            f"{subject} {self._style.name(work.step)} step ran {self._software(work, (), '{} (with {})')}"
        )
        each = [feed for feed in work.feeds if feed.one_each]
        if len(work.labels) > 1 and not each:
            sentence += f" {times(len(work.labels))}"
        others = self._feeds([feed for feed in work.feeds if feed not in each[:1]])
        if each:
            sentence += f" on each of {self._each(each[0], work)}"
            sentence += f", together with {others}" if others else ""
        elif others:
            sentence += f" on {others}"
        if settings := self._settings(work, ()):
            sentence += f", with {joined(settings)}"
        if conditions := self._conditions(work):
            sentence += f", {', '.join(conditions)}"
        return sentence

    def _worded(self, work: Work, wording: str) -> str:
        """What the wording leaves unsaid follows it in brackets, so that it cannot drift from the facts."""
        values = {name: self._text(versioned(name, v)) for name, v in work.every_version.items()}
        values |= {"threads": str(work.threads), "count": number(len(work.labels))}
        values |= {name: self._values(each) for name, each in work.parameters.items()}
        if seed := self._run.steps[work.step].definition.seed:
            values[seed] = self._seeds(work.seeds)
        pieces, used, end = [], set(), 0
        wording = wording.strip().removesuffix(".")
        for match in _PLACEHOLDER.finditer(wording):
            name = match[2]
            pieces += [self._text(wording[end : match.start()])]
            pieces += [values[name] if name in values else self._text(match[1] or match[0])]
            if name and name not in values:
                advice = did_you_mean(name, values)
                self.remarks.append(f"the wording of {work.step} has {match[0]}, which is unknown; {advice}")
            used.add(name)
            end = match.end()
        facts = [self._software(work, used, "{} with {}")]
        facts += [f"run {times(len(work.labels))}"] * (len(work.labels) > 1 and "count" not in used)
        facts += [joined(self._settings(work, used)), ", ".join(self._conditions(work))]
        said = "; ".join(filter(None, facts))
        return "".join(pieces) + self._text(wording[end:]) + f" ({said})" * bool(said)

    def _text(self, text: str) -> str:
        return self._style.text(text)

    def _software(self, work: Work, said: Collection[str], with_packages: str) -> str:
        programs = [self._named(tool) for tool in work.tools if tool[0] not in said]
        if work.python:
            programs.append(f"{self._named(('Python', work.python))} code")
        packages = [package for package in work.packages if package[0] not in said]
        if len(packages) > MOST_PACKAGES:
            using = f"{counted(len(packages), 'package')} whose versions are on record"
        else:
            using = joined([self._named(package) for package in packages])
        if not programs:
            return using or ("" if work.tools else "shell commands")
        return with_packages.format(joined(programs), using) if using else joined(programs)

    def _named(self, software: Software) -> str:
        """A version is given at the first mention, and again only where it changes."""
        name, version = software
        is_known = self._last_version.get(name) == version
        self._last_version[name] = version
        return self._text(name if is_known else versioned(name, version))

    def _each(self, feed: Feed, work: Work) -> str:
        if feed.step:
            return f"the {number(len(feed.items))} outputs of {self._style.name(feed.step)}"
        labels = f" ({self._values(work.labels)})" if len(work.labels) <= MOST_LISTED else ""
        return self._sources(feed) + labels

    def _feeds(self, feeds: Sequence[Feed]) -> str:
        whole = [self._style.name(feed.step) for feed in feeds if feed.step and not feed.one_each]
        if len(whole) > 1:
            feeds = [feed for feed in feeds if not feed.step or feed.one_each]
        phrases = [phrase for feed in feeds for phrase in self._feed(feed)]
        return joined(phrases + [f"the outputs of {joined(whole)}"] * (len(whole) > 1))

    def _feed(self, feed: Feed) -> list[str]:
        if feed.step:
            amount = f"{number(len(feed.items))} outputs" if len(feed.items) > 1 else "output"
            return [f"the {'matching output' if feed.one_each else amount} of {self._style.name(feed.step)}"]
        if feed.one_each:
            return [f"the matching {self._text(noun_for(feed.kind))}"]
        if len(feed.items) > MOST_NAMED:
            return [self._sources(feed)]
        return [
            self._style.code(item.removeprefix(f"{OUTSIDE}/")) + self._build([item]) for item in feed.items
        ]

    def _sources(self, feed: Feed) -> str:
        return self._text(counted(len(feed.items), noun_for(feed.kind))) + self._build(feed.items)

    def _build(self, source_ids: Sequence[str]) -> str:
        build, *others = {self._builds.get(source_id) for source_id in source_ids}
        return f" (build {self._text(build)})" if build and not others else ""

    def _settings(self, work: Work, said: Collection[str]) -> list[str]:
        """The fixed ones first, so that a list of values ends the phrase."""
        unsaid = sorted((p for p in work.parameters.items() if p[0] not in said), key=lambda p: len(p[1]) > 1)
        return [self._setting(self._style.code(name), values) for name, values in unsaid]

    def _setting(self, name: str, values: Sequence[str]) -> str:
        if len(values) > MOST_LISTED:
            return f"{len(values):,} values of {name}"
        return f"{name} {'=' if len(values) == 1 else 'set in turn to'} {self._values(values)}"

    def _values(self, values: Sequence[str]) -> str:
        if len(values) > MOST_LISTED:
            return f"{len(values):,} different values"
        return joined([self._text(clipped(value, LONGEST_VALUE)) for value in values])

    def _conditions(self, work: Work) -> list[str]:
        seeded = [f"seeded with {self._seeds(work.seeds)}"] if work.seeds else []
        return seeded + [f"using {counted(work.threads, 'thread')}"] * bool(seeded or work.threads > 1)

    def _seeds(self, seeds: Sequence[str]) -> str:
        if len(seeds) <= MOST_SEEDS:
            return self._text(joined(seeds))
        if re.fullmatch("[0-9]{1,30}", seeds[0]):
            first = int(seeds[0])
            if list(seeds) == [str(first + offset) for offset in range(len(seeds))]:
                return f"each of {seeds[0]} to {seeds[-1]}"
        return f"{len(seeds):,} different seeds, which are on record"

    def _citation(self, citation: str | None) -> str:
        if not citation:
            return ""
        if re.fullmatch(rf"\[?(?:{_CITATION_KEY}(?:[;,\s]+|(?=\]?$)))+\]?", citation.strip()):
            return f" {self._style.cite(re.findall(_CITATION_KEY, citation))}"
        return f" ({self._text(citation.strip())})"
