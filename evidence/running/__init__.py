"""A whole run: scheduling its nodes, writing its evidence, and delivering its results."""
