"""The table of rules, and how one is chosen for a file."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from evidence.errors import UsageError
from verify.compare.formats import cram, notebook, png, svg
from verify.compare.formats.binary import BAM, BCF
from verify.compare.formats.headed import Sam, Vcf
from verify.compare.streams import Line, Stream, starts_with

ENTRY_POINTS = "evidence.rules"


class Rule(NamedTuple):
    """How to compare two files of one format whose bytes differ."""

    name: str
    difference: Callable[[Stream, Stream], str | None]
    """Describes the first difference in content, or gives None for none. Raising means `different`."""
    suffixes: tuple[str, ...] = ()
    media_types: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    magic: bytes = b""
    """What the content starts with, where several formats go by the same names."""
    lines: Callable[[Stream], Iterator[Line]] | None = None
    """The content as text without its stamps, for a step's declaration to work on."""
    exact_columns: int = 0
    """How many leading columns say which record it is, and so are given no tolerance."""


class Label(NamedTuple):
    """What is known of a file without opening it."""

    name: str
    media_type: str = ""
    kind: str = ""


def _pdf_difference(was: Stream, now: Stream) -> str | None:
    try:
        from verify.compare.formats import pdf
    except ImportError:
        raise ValueError("PDFs need the pdf extra: pip install 'evidence-replay[pdf]'") from None
    return pdf.difference(was, now)


_ALIGNMENTS = (".sam", ".bam", ".cram"), ("application/x-bam",), ("Alignment",)
_VARIANTS = (".vcf", ".gvcf", ".bcf"), ("text/x-vcf",), ("Variants",)
_FIGURES = (".png", ".pdf"), ("image/png", "application/pdf")

BUILT_IN = (
    Rule("bam", BAM.difference, *_ALIGNMENTS, magic=BAM.magic),
    Rule("cram", cram.difference, *_ALIGNMENTS, magic=cram.MAGIC + b"\3"),
    Rule("sam", Sam.difference, *_ALIGNMENTS, magic=b"@", lines=Sam.lines, exact_columns=11),
    Rule("bcf", BCF.difference, *_VARIANTS, magic=BCF.magic),
    Rule("vcf", Vcf.difference, *_VARIANTS, magic=b"##fileformat=VCF", lines=Vcf.lines, exact_columns=5),
    Rule("png", png.difference, *_FIGURES, magic=png.SIGNATURE),
    Rule("pdf", _pdf_difference, *_FIGURES, magic=b"%PDF-"),
    Rule("svg", svg.difference, (".svg", ".svgz", ".png"), ("image/svg+xml",), magic=b"<", lines=svg.lines),
    Rule("notebook", notebook.difference, (".ipynb",), ("application/x-ipynb+json",), lines=notebook.lines),
)

_TAKEN_NAMES = {"gzip", "zip", "index", "ignore_lines", "tolerance", "not_compared"}
_TAKEN_NAMES |= {rule.name for rule in BUILT_IN}

_registered: dict[str, Rule] = {}


def register(rule: Rule) -> None:
    """Use `rule` in this process, ahead of the built-in ones. It replaces a registered rule of its name."""
    _registered[rule.name] = _checked(rule, "register()")


def _checked(rule: object, origin: str) -> Rule:
    if not isinstance(rule, Rule):
        raise UsageError(f"{origin} gave {rule!r}, which is not a rule", "give a verify.compare.Rule")
    selectors = (rule.suffixes, rule.media_types, rule.kinds)
    if not any(selectors) or any(isinstance(selector, str) for selector in selectors):
        raise UsageError(
            f"the rule {rule.name!r} does not say which files it is for",
            'give suffixes, media_types or kinds as a tuple, such as suffixes=(".nii",)',
        )
    if rule.name in _TAKEN_NAMES:
        raise UsageError(f"{rule.name!r} is the name of a built-in rule", "give yours another name")
    return rule


@cache
def _installed() -> list[Rule]:
    """The rules that installed packages offer. Nothing in a run or a bundle can add to them."""
    from importlib.metadata import entry_points  # slow to import

    rules = []
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: point.name):
        try:
            offered = point.load()
        except Exception as error:
            raise UsageError(
                f"the comparison rule {point.value} cannot be loaded: {error}",
                "mend or uninstall the package that offers it",
            ) from error
        rules.append(_checked(offered, point.value))
    return rules


def choose(label: Label, was: Stream, now: Stream) -> Rule | None:
    """Users' own rules come first, then the file's name, then its media type. Its first bytes break ties."""
    name = label.name.lower()
    names = (name, name.removesuffix(".gz").removesuffix(".bgz"))

    def by_name(rule: Rule) -> bool:
        return any(name.endswith(suffix.lower()) for name in names for suffix in rule.suffixes)

    def by_kind(rule: Rule) -> bool:
        return label.kind in rule.kinds or label.media_type in rule.media_types

    own = [rule for rule in (*_registered.values(), *_installed()) if by_name(rule) or by_kind(rule)]
    rules = own + (list(filter(by_name, BUILT_IN)) or list(filter(by_kind, BUILT_IN)))
    return next(
        (rule for rule in rules if starts_with(was, rule.magic) or starts_with(now, rule.magic)), None
    )
