"""The sources that a pipeline names, each under a name that says nothing of where the project is."""

import os
from collections import Counter

from evidence.authoring.signatures import shape_of
from evidence.errors import StepDefinitionError
from evidence.kinds import File
from evidence.records.names import ANY_MEDIA_TYPE, OUTSIDE, is_recordable, media_type_of
from evidence.records.plan import Shape, Source
from evidence.records.values import Value

_Description = tuple[tuple[str, ...], str, str, Shape, tuple[str, ...], str]


class Sources:
    """Gives out references at once, and fills in their ids when every source is known."""

    def __init__(self, project: str) -> None:
        self._project = project
        self._references: dict[_Description, Value] = {}

    def of_kind(self, source: File) -> Value:
        kind = type(source)
        paths = tuple(map(self.normalise, source.paths))
        shape = shape_of(kind)
        media_type = kind.media_type if shape == "folder" else media_type_of(paths[0], kind.media_type)
        return self._reference((paths, kind.__name__, media_type, shape, source.companions, source.build))

    def of_path(self, path: str) -> Value:
        """A file or a folder, whichever is there."""
        path = self.normalise(path)
        return self._reference(((path,), File.__name__, media_type_of(path, ANY_MEDIA_TYPE), "any", (), ""))

    def _reference(self, description: _Description) -> Value:
        return self._references.setdefault(description, ["source", len(self._references)])

    def normalise(self, path: str) -> str:
        """Relative for what is in the project, absolute for the rest."""
        if not path or not is_recordable(path):
            raise StepDefinitionError(f"{path!r} cannot name a source", "give the path of a file or folder")
        if path[0] not in "/~" and ".." not in path:
            relative = os.path.normpath(path)
        else:
            path = os.path.join(self._project, os.path.expanduser(path))
            folder, name = os.path.split(path.rstrip("/"))
            # `..` after a link leads elsewhere than the text suggests, so let the file system say where.
            path = os.path.normpath(os.path.join(os.path.realpath(folder), name) if ".." in path else path)
            if not f"{path}/".startswith(f"{self._project}/"):
                return path
            relative = os.path.relpath(path, self._project)
        if relative == ".":
            raise StepDefinitionError(
                "the whole project cannot be a source", "name the folders that are needed"
            )
        return relative

    def finish(self) -> tuple[list[Source], dict[str, str]]:
        """The sources, and the real path of each `<outside>/…` name."""
        public = public_names({path for each in self._references for path in each[0] if path[0] == "/"})
        sources = []
        uses: dict[str, int] = {}
        for description, reference in sorted(self._references.items()):
            paths, kind, media_type, shape, companions, build = description
            names = [public.get(path, path) for path in paths]
            use = uses[names[0]] = uses.get(names[0], 0) + 1
            source_id = reference[1] = names[0] if use == 1 else f"{names[0]}//{use}"
            sources.append(Source(source_id, kind, media_type, shape, names, list(companions), build))
        return sorted(sources, key=lambda source: source.id), {name: path for path, name in public.items()}


def public_names(outside: set[str]) -> dict[str, str]:
    """`<outside>/name`, with a number in between where two have the same name."""
    seen: Counter[str] = Counter()
    public = {}
    for path in sorted(outside):
        name = os.path.basename(path)
        seen[name] += 1
        public[path] = f"{OUTSIDE}/{name}" if seen[name] == 1 else f"{OUTSIDE}/{seen[name]}/{name}"
    return public
