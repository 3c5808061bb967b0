"""Pipelines without Python: `evidence.toml`, and the command that writes it."""
