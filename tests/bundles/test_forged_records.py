"""A forger can write any records at all and hash them correctly. No command may crash on them."""

import random
from contextlib import suppress

from hypothesis import settings

from bundle.export import export_bundle
from bundle.importing import import_bundle
from evidence.errors import EvidenceError
from tests.bundles.forging import with_an_odd_value
from tests.bundles.making import export, files_of, repack
from verify.verification import verify


def test_forged_records_are_refused_or_handled(finished, tmp_path):
    export(finished, tmp_path / "b")
    files, chance, verdicts = files_of(tmp_path / "b"), random.Random(1), set()
    for number in range(2 * settings().max_examples):
        path = repack(tmp_path / f"{number}.tar.zst", with_an_odd_value(files, chance))
        verdicts.add(accepted := verify(path, from_dirs=[str(finished.root / "data")]).ok)
        if accepted:
            with suppress(EvidenceError):
                export_bundle(path, f"{path}.zip", by_reference=["private.txt"])
                assert verify(f"{path}.zip").ok
            with suppress(EvidenceError):
                import_bundle(path, store=f"{path}-store", checkout=f"{path}-project")
    assert verdicts == {True, False}
