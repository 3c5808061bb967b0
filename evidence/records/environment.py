"""What a node runs with: its declared environment, and the contract and policy that every node shares."""

from typing import ClassVar, Literal

from evidence.fixed_variables import FIXED_VARIABLES, THREAD_VARIABLES
from evidence.records.canonical import Digest, Hashed, Record

ABSENT: Digest = "0" * 64
"""Stands for the digest of an outside file that a step looked for in vain."""


class NamedDigest(Record, frozen=True):
    name: str
    sha256: Digest


class Tool(Record, frozen=True):
    name: str
    """As the step calls it."""
    version: str
    """Empty when the program does not say."""
    sha256: Digest
    """Of the real program, behind any links and shims."""
    libraries: list[NamedDigest] = []
    """Those it links directly, bar the C and C++ runtime."""
    helpers: list[NamedDigest] = []
    """For a wrapper script: its interpreter and the programs that it starts."""


class Package(Record, frozen=True):
    ecosystem: Literal["python", "r"]
    name: str
    version: str
    sha256: Digest | None = None
    """Of its source files, where a version number does not pin them (an editable install)."""


class Variable(Record, frozen=True):
    name: str
    value: str | None
    """Null when unset; masked when it holds a private path."""
    sha256: Digest | None = None
    """Of the real value, when the one above is masked."""


class Environment(Hashed, frozen=True):
    """Hashed to give the declared environment fingerprint. Every list is sorted by name."""

    domain: ClassVar[str] = "evidence/environment/1"

    tools: list[Tool] = []
    packages: list[Package] = []
    variables: list[Variable] = []
    files: list[NamedDigest] = []
    """Only ever observed: what was read, listed or looked for outside the step's folder."""
    python: str | None = None
    """The interpreter's minor version, for a Python step."""

    @property
    def files_read(self) -> list[NamedDigest]:
        """A node with any is not self-contained."""
        return [file for file in self.files if file.sha256 != ABSENT]


class Origin(Record, frozen=True):
    """The system package that a tool came from: advice on installing it, outside every fingerprint."""

    manager: Literal["debian", "conda"]
    package: str
    version: str
    build: str = ""


class Contract(Hashed, frozen=True):
    """What a step may assume."""

    domain: ClassVar[str] = "evidence/contract/1"

    shell: str
    staging: str
    variables: list[tuple[str, str]]
    thread_variables: list[str]


class Policy(Hashed, frozen=True):
    """What a step may touch."""

    domain: ClassVar[str] = "evidence/policy/1"

    files: str
    variables: str
    network: str


CONTRACT = Contract(
    shell="bash -euo pipefail",
    staging="in/1",
    variables=sorted(FIXED_VARIABLES.items()),
    thread_variables=THREAD_VARIABLES,
)
POLICY = Policy(files="own-folder", variables="declared-only", network="not-restricted")
