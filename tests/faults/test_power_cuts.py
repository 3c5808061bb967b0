"""A power cut keeps only what was synced, so the order of the calls decides what survives one."""

import os
import re

import pytest

from tests.faults import scenes
from tests.faults.injection import LIBRARY, watch

pytestmark = pytest.mark.needs(LIBRARY)


def calls_of(scene):
    (code, output), calls, _ = watch(scene.arguments, scene.project, scene.root)
    assert code == 0, output
    return calls


def unsynced(calls, root):
    """The contents and names under `root` that a power cut after these calls could lose or tear.

    Only a sync under `root` counts, since anything else may be on another device.
    """
    contents, names = set(), set()
    for kind, _, paths in calls:
        path = paths[-1]
        if not f"{path}/".startswith(f"{root}/"):
            continue
        if kind == "sync-all":
            contents, names = set(), set()
        elif kind == "sync":
            contents.discard(path)
            names = {name for name in names if os.path.dirname(name) != path}
        elif kind == "write":
            contents.add(path)
        elif kind == "rename":
            contents, names = ({_moved(item, *paths) for item in group} for group in (contents, names))
            names.add(path)
        elif kind in ("create", "link"):
            names.add(path)
    return contents, names


def _moved(path, old, new):
    return new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path


def evidence_among(paths):
    return {p for p in paths if re.search("/(runs|objects|executions)/", p) and "/.tmp-" not in p}


@pytest.mark.parametrize(
    "scene_type", [scenes.ColdRun, scenes.WarmRun, scenes.SharedCacheRun, scenes.Import, scenes.Checkout]
)
def test_a_manifest_appears_only_after_all_that_it_needs_is_on_the_disk(scene_type, tmp_path):
    calls = calls_of(scene := scene_type(tmp_path))
    finished = "|".join(run.name for run in scene.earlier) or "none"
    commits = [
        (at, call.paths[-1])
        for at, call in enumerate(calls)
        if call.kind == "rename" and re.search(rf"/runs/([^/]+/manifest.json$|({finished})/)", call.paths[-1])
    ]
    assert commits
    for at, path in commits:
        store = path.partition("/runs/")[0]
        contents, names = unsynced(calls[: at + 1], store)
        assert (evidence_among(contents), evidence_among(names)) == (set(), {path})
        assert not any(map(evidence_among, unsynced(calls, store)))


@pytest.mark.parametrize("scene_type", [scenes.TarExport, scenes.ZipExport, scenes.FolderExport])
def test_a_bundle_is_on_the_disk_before_it_has_its_name(scene_type, tmp_path):
    calls = calls_of(scene := scene_type(tmp_path))
    bundle, folder = str(scene.bundle), scene.bundle.parent
    (at,) = (at for at, call in enumerate(calls) if call.kind == "rename" and call.paths[-1] == bundle)
    contents, names = unsynced(calls[: at + 1], folder)
    assert not contents and not any(name.startswith(f"{bundle}/") for name in names)
    removal = next((n for n, call in enumerate(calls) if call.kind == "unlink"), len(calls))
    assert at < removal and bundle not in unsynced(calls[:removal], folder)[1]


@pytest.mark.parametrize("scene_type", [scenes.Collect, scenes.SharedCacheCollect])
def test_gc_removes_what_points_for_good_before_what_is_pointed_at(scene_type, tmp_path):
    calls = calls_of(scene_type(tmp_path))
    first = next(at for at, c in enumerate(calls) if re.search("/(objects|executions)/", c.paths[-1]))
    retired = [(at, call) for at, call in enumerate(calls) if re.search("/(runs|cache/..)/", call.paths[0])]
    assert len(retired) == 3  # one run and its two entries
    for at, call in retired:
        shelf = call.paths[-1].partition("/tmp/collect-")[0]
        assert call.kind == "rename"
        assert any(later.kind == "sync-all" and later.paths[0].startswith(shelf) for later in calls[at:first])
