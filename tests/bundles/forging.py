"""A bundle's members with one record changed, and every digest that leads to it brought up to date."""

import json

from tests.bundles.making import resealed, sha256

ODD = [None, -1, 2**62, True, "", "0" * 64, "a/b", "pipeline.py/x", "data", "\x1b[2J\n", "x" * 300, [], {}]


def with_record_changed(files, name, change):
    change(record := json.loads(files[name]))
    files, data = dict(files), json.dumps(record).encode()
    while name:
        old, files[name] = sha256(files[name]).encode(), data
        name = next(
            (n for n in files if n.endswith(("/trace.json", "/manifest.json")) and old in files[n]), None
        )
        data = name and files[name].replace(old, sha256(data).encode())
    return resealed(files, run_digest=sha256(files["data/run/manifest.json"]))


def with_an_odd_value(files, chance):
    def change(record):
        holder, key = chance.choice(list(places_in(record)))
        holder[key] = chance.choice(ODD)

    records = [name for name in files if name.startswith("data/run/") and name.endswith(".json")]
    return with_record_changed(files, chance.choice(records), change)


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])
