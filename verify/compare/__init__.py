"""Judging whether two outputs are the same: by their bytes, by a format's rule, or as a step declared."""

from verify.compare.outputs import compare_files, compare_outputs
from verify.compare.rules import Rule, register

__all__ = ["Rule", "compare_files", "compare_outputs", "register"]
