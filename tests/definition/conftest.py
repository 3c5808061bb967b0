import importlib
import itertools
import sys
import textwrap

import pytest

from evidence.definition.analysis import ProjectCode
from evidence.definition.data import changed_data
from evidence.definition.location import namespace_of
from tests.support import HEADER


class Loaded:
    """A project, written to a folder of its own and imported."""

    def __init__(self, root):
        self.root = root
        self.pipeline = importlib.import_module("pipeline")
        self.code = ProjectCode(str(root), lambda path: (root / path).read_bytes(), self.mask)

    def mask(self, text):
        return text.replace(str(self.root), "<project>")

    def analyse(self, step="work"):
        return self.code.analyse(getattr(self.pipeline, step).__wrapped__)

    def changed_data(self, parts, step="work"):
        return changed_data(parts, str(self.root), self.mask, getattr(self.pipeline, step).__wrapped__)


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads `pipeline.py` and other files, each time in a new folder and after forgetting the last."""
    numbers = itertools.count()
    search_path = list(sys.path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name, module in list(sys.modules.items()):
            places = [namespace_of(module).get(key) for key in ("__file__", "__path__")]
            if str(tmp_path) in str(places):
                del sys.modules[name]
        importlib.invalidate_caches()

    def load(pipeline, files=None):
        forget()
        root = tmp_path / f"project{next(numbers)}"
        for name, text in {"pipeline.py": HEADER + textwrap.dedent(pipeline), **(files or {})}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        monkeypatch.setattr(sys, "path", [str(root), *search_path])
        return Loaded(root)

    yield load
    forget()


@pytest.fixture
def moved(load):
    """The parts of the step `work` that differ once `old` is replaced by `new` in every file."""

    def moved(pipeline, old, new, files=None):
        files = files or {}
        assert any(old in text for text in [pipeline, *files.values()])
        before = load(pipeline, files).analyse().parts
        edited = {name: text.replace(old, new) for name, text in files.items()}
        after = load(pipeline.replace(old, new), edited).analyse().parts
        return {f"{part.kind} {part.name}" for part in set(before) ^ set(after)}

    return moved
