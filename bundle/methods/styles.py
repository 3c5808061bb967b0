"""Plain text, Markdown and LaTeX. Whatever comes from a run goes through one of these, and stays text."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

Format = Literal["markdown", "latex", "text"]


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in re.sub(r"\s+", " ", text))


class Style:
    def text(self, text: str) -> str:
        return _one_line(text)

    def code(self, text: str) -> str:
        return _one_line(text)

    def name(self, text: str) -> str:
        """A name that would otherwise read as a word of the sentence."""
        return f'"{_one_line(text)}"'

    def cite(self, keys: Sequence[str]) -> str:
        return f"[{', '.join(keys)}]"

    def heading(self, title: str) -> str:
        return f"{title}\n"


class Markdown(Style):
    def text(self, text: str) -> str:
        return re.sub(r"[\\`*\[\]<>|&~#$@^{}]|\b_|_\b", r"\\\g<0>", _one_line(text))

    def code(self, text: str) -> str:
        line = _one_line(text).strip()
        # Quarto acts on shortcodes and inline code even inside backticks.
        return self.text(line) if re.search(r"`|\{[{a-z]|^r ", line) or not line else f"`{line}`"

    name = code

    def cite(self, keys: Sequence[str]) -> str:
        return f"[{'; '.join(f'@{key}' for key in keys)}]"

    def heading(self, title: str) -> str:
        return f"## {title}\n"


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau phi chi psi omega"
)
_MATHS = {unicodedata.lookup(f"greek small letter {name}"): name for name in _GREEK.split()}
_MATHS |= {"λ": "lambda", "Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Σ": "Sigma", "Ω": "Omega"}
_MATHS |= {"µ": "mu", "\xd7": "times", "±": "pm", "≤": "leq", "≥": "geq", "≈": "approx", "→": "rightarrow"}
_NAMED = {"ß": "ss", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L"}
_NAMED |= {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "|": "textbar"}
_NAMED |= {"<": "textless", ">": "textgreater", "…": "ldots", "\u0131": "i"}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u"}
_ACCENTS |= {"\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c"}
_TEX = {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"\\{name}{{}}" for c, name in _NAMED.items()}
_TEX |= {c: f"$\\{name}$" for c, name in _MATHS.items()}
_TEX |= {"\u2013": "--", "\u2014": "---", "\u2018": "`", "\u2019": "'", "\u201c": "``", "\u201d": "''"}
_TEX |= {"°": r"$^\circ$", "²": "$^2$", "³": "$^3$", "\u2212": "$-$", '"': r"\texttt{\char34}", "`": r"\`{}"}
_LONGEST_UNBROKEN = 16


class Latex(Style):
    """Needs no package, and gives only ASCII, so that it compiles in any journal's template."""

    def text(self, text: str) -> str:
        line = unicodedata.normalize("NFC", _one_line(text))
        return "".join(
            _tex(c) + "{}" * (c == "-" and line[at + 1 : at + 2] == "-") for at, c in enumerate(line)
        )

    def code(self, text: str) -> str:
        line = unicodedata.normalize("NFC", _one_line(text))
        pieces = re.findall(".{1,8}", line) if len(line) > _LONGEST_UNBROKEN else [line]
        return r"\texttt{" + r"\allowbreak{}".join(map(self.text, pieces)) + "}"

    name = code

    def cite(self, keys: Sequence[str]) -> str:
        return f"\\cite{{{','.join(keys)}}}"

    def heading(self, title: str) -> str:
        return f"\\paragraph{{{title}}}"


def _tex(character: str) -> str:
    """A character that basic LaTeX cannot set is given by its number."""
    if character in _TEX or character.isascii():
        return _TEX.get(character, character)
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[0].isalpha() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"[U+{ord(character):04X}]"


STYLES: dict[Format, Style] = {"markdown": Markdown(), "latex": Latex(), "text": Style()}
