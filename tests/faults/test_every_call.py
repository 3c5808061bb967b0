"""Kill the command, fill the disk or fail the device at each call that changes a file, in turn."""

import signal
import traceback

import pytest

from tests.faults.injection import LIBRARY, Fault, watch
from tests.faults.sampling import sample
from tests.faults.scenes import SCENES

pytestmark = pytest.mark.needs(LIBRARY)

TRIES = 20
"""Where threads race, the last call that a fault fits may come earlier than it did when they were listed."""


def strike(scene, fault):
    def again(*more):
        code, output = watch([*scene.arguments, *more], scene.project, scene.root).ending
        assert code == 0, f"the next command does not recover: {output}"
        return output

    for _ in range(TRIES):
        scene.reset()
        if (watched := watch(scene.arguments, scene.project, scene.root, fault)).struck:
            break
    code, output = watched.ending
    try:
        assert watched.struck, "the fault never struck"
        assert code in ([-signal.SIGKILL] if fault.kind == "kill" else [0, 1])
        assert "/evidence/" not in output, "a traceback of ours"
        # A step that cannot write to its log has nowhere to say so.
        if code == 1 and not watched.struck.paths[-1].endswith(".log"):
            assert ("Input/output error" if fault.kind == "error" else "No space left") in output
        scene.check(watched, again)
    except Exception:
        return f"{fault} {watched.struck} exit {code}\n{output}\n{traceback.format_exc(-1)}"


@pytest.mark.parametrize("scene_type", SCENES)
def test_every_fault_is_survived(scene_type, tmp_path, record_property):
    scene = scene_type(tmp_path)
    scene.reset()
    (code, output), calls, _ = watch(scene.arguments, scene.project, scene.root)
    assert code == 0, output
    faults = sample((Fault(kind, at) for at, call in enumerate(calls) for kind in call.faults), 6)
    problems = [problem for fault in faults if (problem := strike(scene, fault))]
    assert not problems, f"{len(problems)} of {len(faults)}:\n" + "\n".join(problems)
    record_property(f"calls that change a file: {scene_type.__name__}", len(calls))
    record_property(f"faults survived: {scene_type.__name__}", len(faults))
    record_property("faults survived, in all", len(faults))
