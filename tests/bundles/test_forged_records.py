"""A forger can write any records at all and hash them correctly. No command may crash on them."""

import json
import random
from contextlib import suppress

from hypothesis import settings

from bundle.export import export_bundle
from bundle.importing import import_bundle
from evidence.errors import EvidenceError
from tests.bundles.making import export, files_of, repack, resealed, sha256
from verify.verification import verify

ODD = [None, -1, 2**62, True, "", "0" * 64, "a/b", "pipeline.py/x", "data", "\x1b[2J\n", "x" * 300, [], {}]


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def forged(files, name, chance):
    """With one value of one record replaced, and every digest that leads to it brought up to date."""
    record = json.loads(files[name])
    holder, key = chance.choice(list(places_in(record)))
    holder[key] = chance.choice(ODD)
    files, data = dict(files), json.dumps(record).encode()
    while name:
        old, files[name] = sha256(files[name]).encode(), data
        name = next(
            (n for n in files if n.endswith(("/trace.json", "/manifest.json")) and old in files[n]), None
        )
        data = name and files[name].replace(old, sha256(data).encode())
    return resealed(files, run_digest=sha256(files["data/run/manifest.json"]))


def test_forged_records_are_refused_or_handled(finished, tmp_path):
    export(finished, tmp_path / "b")
    files, chance, verdicts = files_of(tmp_path / "b"), random.Random(1), set()
    records = [name for name in files if name.startswith("data/run/") and name.endswith(".json")]
    for number in range(2 * settings().max_examples):
        path = repack(tmp_path / f"{number}.tar.zst", forged(files, chance.choice(records), chance))
        verdicts.add(accepted := verify(path, from_dirs=[str(finished.root / "data")]).ok)
        if accepted:
            with suppress(EvidenceError):
                export_bundle(path, f"{path}.zip", by_reference=["private.txt"])
                assert verify(f"{path}.zip").ok
            with suppress(EvidenceError):
                import_bundle(path, store=f"{path}-store", checkout=f"{path}-project")
    assert verdicts == {True, False}
