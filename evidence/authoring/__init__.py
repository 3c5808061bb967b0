"""What a pipeline file uses, and the lowering of what it builds to a plan."""
