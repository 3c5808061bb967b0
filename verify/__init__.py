"""Judges evidence. Nothing here writes to what it inspects, or executes it."""
