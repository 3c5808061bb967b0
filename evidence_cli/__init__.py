"""The `evidence` command: arguments in, terminal output out."""
