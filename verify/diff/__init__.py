"""`evidence diff`: what moved between two runs, and why."""

from verify.diff.report import Diff
from verify.diff.runs import diff

__all__ = ["Diff", "diff"]
