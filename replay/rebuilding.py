"""`--rebuild-env`: a throwaway environment that holds the recorded packages.

A stranger chose their names, so nothing in them runs outside the sandbox. uv installs only wheels, which
have no build step, and is never pointed at the environment again once it holds any. Conda packages do run
scripts as they are installed, so micromamba itself is sandboxed, though with the network.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Mapping, Sequence
from glob import glob
from importlib.metadata import version

import evidence
from evidence.store.files import names_in, remove
from evidence.wording import count, listing
from replay.installations import installation_of
from replay.pins import Pin, Pins
from replay.rebuilt import Rebuilt
from replay.sandbox import Sandbox

_STEPS_NEED = ("msgspec", "python-calamine")
"""What this product imports in a step's process."""
_CONNECTION = ("ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY")
_CERTIFICATES = ("CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERT_FILE")

Attempt = Callable[[Sequence[Pin], bool], str | None]
"""Installs these, or only tries to resolve them. Gives the reason if it fails."""


class Rebuilder:
    def __init__(self, folder: str, sandbox: Sandbox | None, notice: Callable[[str], None]) -> None:
        self._folder, self._sandbox, self._notice = folder, sandbox, notice
        self._folders = [folder]
        self._installed: list[Pin] = []
        self._beyond: list[str] = []

    def rebuild(self, wanted: Pins) -> Rebuilt:
        os.makedirs(self._folder)
        self._beyond += wanted.beyond
        from_conda, from_index = wanted.of("conda"), wanted.of("python")
        conda = self._conda(from_conda) if from_conda else None
        python = self._python(wanted.python, from_index) if wanted.python or from_index else None
        commands = names_in(os.path.dirname(python)) if python else []
        self._beyond += (
            f"{name} (of no known package)" for name in wanted.unpackaged if name not in commands
        )
        remarks = [f"Rebuilt in a throwaway environment: {_all(self._installed) or 'nothing'}."]
        if self._beyond:
            remarks.append(f"Not rebuilt, so this host's own is used if it has one: {_all(self._beyond)}.")
        return Rebuilt(python, conda, self._folders, remarks)

    def _python(self, minor: str | None, pins: list[Pin]) -> str | None:
        uv = shutil.which("uv", path=sysconfig.get_path("scripts")) or shutil.which("uv")
        if uv is None:
            self._beyond.append("the Python packages (they need uv: install evidence-replay[rebuild])")
            return None
        prefix, python = f"{self._folder}/python", f"{self._folder}/python/bin/python"
        if failure := self._create_environment(uv, prefix, minor):
            self._beyond.append(f"the Python packages ({failure})")
            return None
        self._folders += installation_of(python)
        (site,) = glob("lib/python*/site-packages", root_dir=prefix)

        def attempt(some: Sequence[Pin], is_trial: bool) -> str | None:
            options = ["--python", python, "--no-deps", "--only-binary", ":all:", "--no-compile-bytecode"]
            trial = ["--dry-run"] * is_trial
            return _failure_of([uv, "pip", "install", "--quiet", *options, *trial, "--", *map(str, some)])

        ours = [
            Pin("python", name, version(name)) for name in _STEPS_NEED if all(p.name != name for p in pins)
        ]
        self._install([*pins, *ours], "from the Python package index, with uv", attempt)
        remove(f"{prefix}/{site}/evidence")
        os.symlink(evidence.__path__[0], f"{prefix}/{site}/evidence")
        return python

    def _create_environment(self, uv: str, prefix: str, minor: str | None) -> str | None:
        """With that version of Python if this host has it, or else ours. Gives the reason if it fails."""
        create = [uv, "venv", "--quiet", "--no-project", "--no-python-downloads", prefix, "--python"]
        if minor and not sys.version.startswith(f"{minor}."):
            if not _failure_of([*create, minor]):
                return None
            self._beyond.append(f"Python {minor} (uv finds none on this host)")
        return _failure_of([*create, sys.executable])

    def _conda(self, pins: list[Pin]) -> str | None:
        micromamba = shutil.which("micromamba")
        if micromamba is None:
            self._beyond.append(f"{_all(pins)} (micromamba is not on PATH)")
            return None
        os.mkdir(root := f"{self._folder}/conda")
        variables = {n: v for n, v in os.environ.items() if n.upper() in (*_CONNECTION, *_CERTIFICATES)}
        mirror, sandbox = os.environ.get("CONDA_CHANNEL_ALIAS"), self._sandbox
        channel = f"{mirror.rstrip('/')}/conda-forge" if mirror else "conda-forge"
        if sandbox:
            files = ["/etc/resolv.conf", *(variables.get(name, "") for name in _CERTIFICATES)]
            sandbox = sandbox._replace(view=sandbox.view.showing(filter(None, files)))

        def attempt(some: Sequence[Pin], is_trial: bool) -> str | None:
            command = [micromamba, "create", "--yes", "--no-rc", *["--dry-run"] * is_trial]
            command += ["--root-prefix", root, "--prefix", f"{root}/env"]
            command += ["--override-channels", "--channel", channel, *map(str, some)]
            if sandbox:
                command = sandbox.command(command, ["--share-net", "--bind", root, root])
            return _failure_of(command, {**variables, "PATH": os.defpath, "HOME": root})

        self._install(pins, "from conda-forge, with micromamba", attempt)
        return f"{root}/env" if os.path.isdir(f"{root}/env/conda-meta") else None

    def _install(self, pins: list[Pin], source: str, attempt: Attempt) -> None:
        """One that cannot be had is left out, so that the rest still are."""
        self._notice(f"Installing {count(len(pins), 'package')} {source}: {_all(pins)}")
        if attempt(pins, True):
            failures = {pin: failure for pin in pins if (failure := attempt([pin], True))}
            self._beyond += (f"{pin} ({failure})" for pin, failure in failures.items())
            pins = [pin for pin in pins if pin not in failures]
        if pins and (failure := attempt(pins, False)):
            self._beyond.append(f"{_all(pins)} ({failure})")
        else:
            self._installed += pins


def _all(items: Sequence[object]) -> str:
    return listing(list(map(str, items)), len(items))


def _failure_of(command: list[str], variables: Mapping[str, str] | None = None) -> str | None:
    """From the root folder, as installers take settings from files in the current one, and above it."""
    done = subprocess.run(command, cwd="/", env=variables, stdin=subprocess.DEVNULL, capture_output=True)
    if not done.returncode:
        return None
    said = re.sub(r"[^ -~]|\s+", " ", done.stderr.decode(errors="replace"))
    return textwrap.shorten(said, 240) or f"exit status {done.returncode}"
