"""Repeats a run, and says what came out the same."""
