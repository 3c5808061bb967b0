"""How recorded steps depend on each other, worked out from their paths alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from evidence.errors import StepDefinitionError


class Paths(NamedTuple):
    """One step's project paths, without `.`, `..` or a slash at the end."""

    inputs: Sequence[str]
    outputs: Sequence[str]


class Feed(NamedTuple):
    """What one step is given."""

    made: dict[str, str]
    """Outputs of other steps, each with the step that makes it."""
    given: list[str]
    """The inputs that no step makes. A folder among them may hold outputs, which are no part of it."""


class Cycle(StepDefinitionError):
    """Steps wait for each other."""


def folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


class Outputs:
    """Every step's outputs. Refuses two that would overwrite each other, on any file system."""

    def __init__(self, steps: Mapping[str, Paths]) -> None:
        self.makers: dict[str, str] = {}
        self.below: dict[str, list[str]] = {}
        """The outputs in each folder that holds any, however deep."""
        self._inputs = {name: paths.inputs for name, paths in steps.items()}
        folded: dict[str, str] = {}
        for path, step in sorted(((p, s) for s in steps for p in steps[s].outputs), key=lambda o: len(o[0])):
            for place in (path, *folders_above(path)):
                if other := folded.get(place.casefold()):
                    raise StepDefinitionError(
                        f"step {step} writes {path}, and step {self.makers[other]} writes {other}",
                        "give each output its own place: name the files, not the folder that they share",
                    )
            folded[path.casefold()] = path
            self.makers[path] = step
            for folder in folders_above(path):
                self.below.setdefault(folder, []).append(path)

    def holding(self, path: str) -> str | None:
        """The output that is `path`, a folder above it, or the file that it is a companion of."""
        for place in (path, *folders_above(path)):
            if place in self.makers:
                return place
        owner = path
        while "." in (owner := owner.rpartition(".")[0])[path.rfind("/") + 1 :]:
            # `a.bam.bai` comes with `a.bam`, but `a.csv.gz` may be what `a.csv` is made from.
            if owner in self.makers and path not in self._inputs[self.makers[owner]]:
                return owner
        return None


def link(steps: Mapping[str, Paths], outputs: Outputs) -> dict[str, Feed]:
    """An input folder brings the outputs in it, bar the step's own and those of steps that need this one."""
    feeds = named_feeds(steps, outputs)
    consumers = consumers_in(feeds)
    for name, feed in feeds.items():
        feed.made.update(made_in_folders(name, feed, outputs, consumers))
    _refuse_cycles(feeds)
    return feeds


def named_feeds(steps: Mapping[str, Paths], outputs: Outputs) -> dict[str, Feed]:
    feeds = {}
    for name, paths in steps.items():
        feed = feeds[name] = Feed({}, [])
        for path in sorted(set(paths.inputs)):
            if (output := outputs.holding(path)) is None:
                feed.given.append(path)
            elif outputs.makers[output] != name:
                feed.made[output] = outputs.makers[output]
            else:
                raise StepDefinitionError(
                    f"step {name} reads {path} and writes {output}, so it would replace its own input",
                    "write the result under another name",
                )
    return feeds


def consumers_in(feeds: Mapping[str, Feed]) -> Mapping[str, set[str]]:
    consumers: dict[str, set[str]] = defaultdict(set)
    for name, feed in feeds.items():
        for maker in feed.made.values():
            consumers[maker].add(name)
    return consumers


def made_in_folders(
    name: str, feed: Feed, outputs: Outputs, consumers: Mapping[str, set[str]]
) -> dict[str, str]:
    inside = [path for folder in feed.given for path in outputs.below.get(folder, ())]
    downstream, waiting = {name}, [name] if inside else []
    while waiting:
        found = consumers.get(waiting.pop(), set()) - downstream
        downstream |= found
        waiting += found
    return {path: outputs.makers[path] for path in inside if outputs.makers[path] not in downstream}


def _refuse_cycles(feeds: Mapping[str, Feed]) -> None:
    try:
        TopologicalSorter({name: feed.made.values() for name, feed in feeds.items()}).prepare()
    except CycleError as error:
        through = {(maker, user): path for user, feed in feeds.items() for path, maker in feed.made.items()}
        needs = [f"{user} reads {through[by, user]} from {by}" for by, user in pairwise(error.args[1])]
        raise Cycle(
            f"the steps form a cycle: {'; '.join(needs)}",
            "name the files that each step reads, in place of a folder that holds another's output",
        ) from None
